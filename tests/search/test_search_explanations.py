import pytest

import topicflow as tf


def get_marked_words(hit):
    return [hit.passage[start:end] for start, end in hit.marks]


@pytest.mark.parametrize("ranker", ["hybrid", "bm25", "likelihood"])
def test_search_reports_and_ignores_unknown_words(build_index, ranker):
    result = build_index(["cats purr", "the of", "dogs bark at a cat"], ranker=ranker)
    for query, unknown in ("zzzz", ["zzzz"]), ("", []), ("?!", []), ("the Zzzzs", ["Zzzzs"]):
        hits = result.search(query)
        assert (hits, hits.unknown) == ([], unknown)
    mixed_hits = result.search("cat zzzz")
    assert (len(mixed_hits), mixed_hits.unknown) == (2, ["zzzz"])
    assert mixed_hits == result.search("cat")


def test_search_handles_two_documents(build_index):
    assert [hit.id for hit in build_index(["red fox", "blue hen"]).search("fox")] == ["0"]


@pytest.mark.parametrize("texts", [["", " "], ["the", ""], ["fox"]])
def test_search_handles_nearly_empty_corpus(build_index, texts):
    assert len(build_index(texts).search("fox")) == texts.count("fox")


TEXTS = [
    "COVID-19 closed the schools",
    "A B-52 flew over 19 towns",
    "It was built in 1993",
    "To be or not to be",
    "Un café à İstanbul",
    "Plan B is to build_index 52 schools",
    "भारत की राजधानी दिल्ली",
]


@pytest.mark.parametrize(
    ("query", "document", "marks"),
    [
        ("covid-19", 0, ["COVID", "19"]),
        ("B-52", 1, ["B", "52"]),
        ("1993", 2, ["1993"]),
        ("not to be", 3, ["To", "be", "not", "to", "be"]),
        ("cafe\u0301", 4, ["café"]),
        ("istanbul", 4, ["İstanbul"]),
        ("the closing school", 0, ["closed", "schools"]),
        ("दिल्ली", 6, ["दिल्ली"]),
    ],
)
def test_search_marks_codes_numbers_and_inflections(build_index, query, document, marks):
    hit = build_index(TEXTS, language="en").search(query)[0]
    assert (hit.document, get_marked_words(hit)) == (document, marks)


def test_search_matches_chinese_without_spaces(build_index):
    result = build_index(["我们研究主题模型", "主题模型很有用", "今天下雨"])
    hits = result.search("主题")
    assert {hit.id: get_marked_words(hit) for hit in hits} == {"0": ["主题"], "1": ["主题"]}
    assert [hit.words for hit in result.search("主题模型")] == [["主题模型"]] * 2
    assert result.search("下雨主题 熊猫").unknown == ["熊猫"]


def test_search_finds_word_merged_into_phrase():
    texts = [f"oil prices rose in town{n}" for n in range(30)] + [f"wheat harvest fell on farm{n}" for n in range(30)]
    steps = {
        "docs": tf.Corpus.of(texts),
        "tokens": {"use": "tokenize"},
        "phrases": {"use": "phrases"},
        "bow": {"use": "bag-of-words"},
        "model": {"use": "lda-gibbs", "topics": 2, "sweeps": 30},
        "search": {"use": "search-index"},
    }
    result = tf.run({"steps": steps}, threads=1, cache=False)
    assert "oil" not in result.vocabulary
    for ranker in "hybrid", "topics":
        assert {hit.document for hit in result.search("oil", 30, ranker=ranker)} == set(range(30))


def test_passage_covers_most_query_terms(build_index):
    filler = "Nothing much happened that day. " * 40
    text = f"Comet comet comet. {filler} The <b>comet</b> had a bright tail. {filler}"
    hit = build_index([text, "blue hen"]).search("comet tails")[0]
    assert get_marked_words(hit) == ["comet", "tail"]
    assert hit.words == ["comet", "tail"]
    assert 200 < len(hit.passage) <= 240
    assert f" {hit.passage} " in text


def test_hit_topics_include_query_topic(result):
    for hit in result.search("mortgage"):
        assert hit.topics == [result.topic_word[:, result.vocabulary.index("mortgage")].argmax()]


def test_search_rejects_non_string_query(result):
    with pytest.raises(tf.UserError, match="must be text"):
        result.search(None)
