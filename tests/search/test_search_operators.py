import re

import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf
from topicflow_search.query_syntax import MAX_DEPTH, MAX_TOKENS

RECORDS = {
    "a": ("Chelsea win", "Mourinho praised the new signing"),
    "b": ("Chelsea lose", "A poor night in New York"),
    "c": ("York minster", "The new roof is finished, said Chelsea"),
    "d": ("Computers", "Computation and computing at the university"),
    "e": ("", "To be or not to be; the B-52 flew over 主题模型"),
    "f": ("Welcome to New", "York has a compass"),
}


@pytest.fixture(scope="module")
def indexed(build_index):
    texts = ["\n\n".join(filter(None, record)) for record in RECORDS.values()]
    ends = {"title": [len(title) for title, _ in RECORDS.values()], "Body text": [len(t.encode()) for t in texts]}
    metadata = pa.table({"section": ["sport", "sport", "city", None, "city", "city"]})
    return build_index(tf.Corpus.of(texts, RECORDS, metadata).replace(field_ends=pa.table(ends)), language="en")


def search_ids(result, query, **options):
    return "".join(sorted(hit.id for hit in result.search(query, 1000, syntax="operators", **options)))


@pytest.mark.parametrize("ranker", ["hybrid", "bm25", "likelihood"])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("chelsea -mourinho", "bc"),
        ("chelsea NOT mourinho", "bc"),
        ('"new york"', "b"),
        ("“New York”", "b"),
        ('"york new"', ""),
        ('"not to be"', "e"),
        ('york -"new york"', "cf"),
        ("+york chelsea", "bcf"),
        ("york AND chelsea", "bc"),
        ("+york +zzzz", ""),
        ("roof -zzzz", "c"),
        ("roof OR mourinho", "ac"),
        ('"new york" OR "new roof"', "bc"),
        ("+chelsea -(roof OR night)", "a"),
        ("comp*", "df"),
        ("computat*", "d"),
        ("universi*", "d"),
        ("zz*", ""),
        ("title:chelsea", "ab"),
        ("chelsea -TITLE:chelsea", "c"),
        ("body_text:york", "bf"),
        ("title:(win OR york)", "ac"),
        ('title:"chelsea lose"', "b"),
        ("title:che*", "ab"),
        ("+B-52", "e"),
        ("+主题", "e"),
        ("+the york", "acde"),
    ],
)
def test_operators_select_documents(indexed, query, expected, ranker):
    hits = indexed.search(query, 1000, syntax="operators", ranker=ranker)
    found = "".join(sorted(hit.id for hit in hits))
    assert found == expected
    assert hits.total == len(found)


@pytest.mark.parametrize(
    ("query", "position", "cause"),
    [
        ('roof "new york', 6, "quotation mark"),
        ("roof (york", 6, "never closed"),
        ("roof) york", 5, "never opened"),
        ("roof OR", 6, "must be followed"),
        ("OR roof", 1, "must follow"),
        ("roof - york", 6, "directly followed"),
        ("roof ro*f", 8, "only at the end"),
        ('"new yor*"', 9, "cannot have a prefix"),
        ("-roof", 1, "only exclusions"),
        ("roof OR -york", 9, "cannot join"),
        ("roof titel:york", 6, "did you mean 'title'"),
        ('roof ""', 6, "no word"),
        ("(" * 99 + "a", MAX_DEPTH + 1, "nested"),
        ("a " * 9999, 2 * MAX_TOKENS + 1, "at most"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_syntax_error_names_position(indexed, query, position, cause):
    with pytest.raises(tf.UserError, match=f"position {position} .*{cause}"):
        indexed.search(query, syntax="operators")


def test_random_queries_return_hits_or_located_error(indexed):
    rng, pieces = (
        np.random.default_rng(0),
        [*'"()+-*: ', " ", " ", "OR", "AND", "NOT", "title:", "new", "york", "主", "é"],
    )
    outcomes = set()
    for _ in range(1500):
        query = "".join(rng.choice(pieces, rng.integers(0, 9)))
        try:
            hits = indexed.search(query, syntax="operators", ranker="bm25", unit=rng.choice(["document", "passage"]))
            outcomes.add(bool(hits))
        except tf.UserError as error:
            is_located = 1 <= int(re.search(r"position (\d+)", str(error))[1]) <= len(query)
            outcomes.add("error" if is_located else query)
    assert outcomes == {True, False, "error"}


def test_phrases_match_brute_force_across_passages(build_index):
    rng = np.random.default_rng(1)
    texts = [" ".join(f"w{word}" for word in rng.integers(0, 12, 900)) for _ in range(30)]
    result = build_index(texts, latent=False)
    for text in texts[:3]:
        words = text.split()
        assert len(result.search(f'"{" ".join(words[100:800])}"', syntax="operators", ranker="bm25")) == 1
        for start in range(280, 330, 2):  # spans the first passage boundary
            phrase = " ".join(words[start : start + 3])
            hits = result.search(f'"{phrase}"', 99, syntax="operators", ranker="bm25", details=False)
            assert {hit.document for hit in hits} == {i for i, t in enumerate(texts) if f" {phrase} " in f" {t} "}


@pytest.mark.parametrize(
    ("query", "has_hint"),
    [
        ("chelsea -mourinho", True),
        ('"new york"', True),
        ("title:york", True),
        ('He said "no". ' * 30, False),
        ("B-52 at 12:30 - note: -5", False),
    ],
)
def test_plain_query_with_operators_gets_hint(indexed, query, has_hint):
    assert ("operators" in indexed.search(query).hint) == has_hint


def test_field_weights_follow_bm25f(indexed):
    hits = indexed.search("chelsea", ranker="bm25", fields={"title": 3})
    passages, collection = indexed["search"].collection.passages, indexed["search"].collection
    lengths = np.bincount(collection.passage_documents, collection.passage_lengths * np.where(passages.fields, 1, 3))
    counts = np.array([3, 3, 1])
    expected = np.log(7 / 3.5) * 2.5 * counts / (counts + 1.5 * (0.2 + 0.8 * lengths[:3] / lengths.mean()))
    assert {hit.id: hit.score for hit in hits} == pytest.approx(dict(zip("abc", expected, strict=True)))
    assert search_ids(indexed, "chelsea", fields={"title": 0}) == "c"
    with pytest.raises(tf.UserError, match="weight of 'title' must be from 0"):
        indexed.search("chelsea", fields={"title": -1})


def test_facets_count_all_matches(indexed):
    hits = indexed.search("new", 1, ranker="bm25", facets=["section"])
    assert (len(hits), hits.total, hits.facets) == (1, 4, {"section": {"sport": 2, "city": 2}})
    with pytest.raises(tf.UserError, match="did you mean 'section'"):
        indexed.search("new", facets="sektion")


def test_suggestions_correct_unknown_words(indexed):
    assert indexed.search("Chelsae minstre roof").suggestions == ["chelsea minster roof"]
    assert indexed.search('+"new yrok" -rooof', syntax="operators").suggestions == ['+"new york" -rooof']
    assert indexed.search("zzzz").suggestions == indexed.search("chelsea").suggestions == []
