"""Invariants for arbitrary text, tested on seeded random concatenations of edge cases."""

import random
import subprocess
import sys

import numpy as np
import pytest

import topicflow as tf
import topicflow_text
from topicflow.testing import check_stage
from topicflow_text import build_bag_of_words, corpus_tokenizer, extract_search_terms, scanner, tokenize
from topicflow_text.cleaning import (
    DOTTED_ACRONYM_RULE,
    MARKUP_RULES,
    NOISE_RULES,
    PUNCTUATION_RULE,
    REFERENCE_RULES,
    SENTENCE_END_RULE,
    clean_text,
)
from topicflow_text.normalization import CHUNK_PATTERN, build_byte_table, normalize_word
from topicflow_text.rule_prefilter import select_rules
from topicflow_text.search_words import encode_search_terms, find_search_terms, located_terms, query_terms

_WORDS = """cat Dogs THE und Ii İ ß é e\u0301 ΣΟΣ мир भारत 主题 模型 的 カメラ です 한국을 ภาษา น้ำ
    ﬁ ½ ² 😀 12 3rd c++ a&b 's n't l' ’ `"""
_NOISE = r"<b> </p> < > &amp; &#233; &eacute; &#x10FFFF; &x; http://a.b/c www. .com a@b.org wrote: From: - . ! 。 _ # +"
_MORE_NOISE = r"\n \emph{ } :ref: EMAIL XX / [name] <unk> @ab RT u/abc U.S. WHO 5G"
_INVISIBLE = ["\u200b", "\xad", "\u0301", "\ufe0f", "\x00", "\x7f", "\x1b[0m", "\r\n", "\n", "\n> ", "-\n", ". "]
_FRAGMENTS = [*f"{_WORDS} {_NOISE} {_MORE_NOISE}".split(), *_INVISIBLE, "w" * 300, *" " * 25]


def make_random_texts(seed, count=300):
    rng = random.Random(seed)
    return ["".join(rng.choices(_FRAGMENTS, k=rng.randrange(40))) for _ in range(count)]


def get_document_words(tokens):
    rows, offsets = tokens.rows.get_document_rows()
    return [[word for row in group for word in tokens.row(row)] for group in np.split(rows, offsets[1:-1])]


def test_scanner_matches_chunk_pattern(monkeypatch):
    monkeypatch.setattr(scanner, "_BYTES_PER_SLOT", 10**6)
    texts = make_random_texts(0)
    scan = scanner.scan_texts(scanner.TextBatch.of(texts), build_byte_table(False))
    expected = [
        (match[0].encode().lower().decode(), match.start()) for text in texts for match in CHUNK_PATTERN.finditer(text)
    ]
    assert (
        list(
            zip(
                scan.distinct.decode(scan.chunk_ids),
                scan.get_character_offsets(np.arange(len(scan.chunk_ids))).tolist(),
                strict=True,
            )
        )
        == expected
    )
    assert np.diff(scan.segment_offsets[scan.text_offsets]).tolist() == [
        len(CHUNK_PATTERN.findall(text)) for text in texts
    ]
    assert len(set(scan.distinct.decode())) == len(scan.distinct_sizes)


def test_rule_prefilter_selects_every_matching_rule():
    rare = [
        "Ã©",
        "Ãœ",
        "Ã–",
        "Â°",
        "â€™",
        "XX/XX/XXXX",
        ".. note::",
        "Doe et al",
        "(Doe et al.)",
        "ibid",
        *"\u2010—“”„…«»\xa0",
        "To: a\nFrom: b\nCc: c\n\n",
    ]
    texts, rules = (
        [*make_random_texts(1, 2000), *rare],
        (*MARKUP_RULES, *NOISE_RULES, *REFERENCE_RULES, PUNCTUATION_RULE, DOTTED_ACRONYM_RULE, SENTENCE_END_RULE),
    )
    selected_rules = select_rules(scanner.TextBatch.of(texts), rules)
    assert not [
        text
        for index, text in enumerate(texts)
        for rule in rules
        if rule not in selected_rules.get(index, ()) and rule.pattern.search(text)
    ]
    assert all(len(clean_text(text, rules)) == len(text) for text in texts)
    assert select_rules(scanner.TextBatch.of(["Plain prose, without triggers."]), rules) == {}


@pytest.mark.parametrize(
    "options", [{}, {"language": ["en", "de", "zh"], "passage_words": 10}, {"language": "tr"}, {"nltk": "tweet"}]
)
def test_apply_is_independent_of_batch(options):
    texts = [*make_random_texts(2, 100), " ".join(make_random_texts(3, 50))]
    fitted = tokenize(tf.Corpus.of(texts), tf.Context(), **options)
    expected = get_document_words(fitted)
    assert get_document_words(tokenize.apply(fitted, tf.Corpus.of(texts[::-1]), tf.Context())) == expected[::-1]
    individually = [get_document_words(tokenize.apply(fitted, tf.Corpus.of([text]), tf.Context()))[0] for text in texts]
    assert individually == expected
    assert len(tokenize.apply(fitted, tf.Corpus.of([]), tf.Context()).words) == 0


def test_token_span_contains_its_word():
    texts = [text for text in make_random_texts(4, 1000) if not any(part in text for part in ("&", "-", "U.S."))]
    tokens = tokenize.apply(tokenize(tf.Corpus.of(texts), tf.Context()), tf.Corpus.of(texts), tf.Context())
    document_indices = np.repeat(tokens.rows.document, np.diff(tokens.offsets))
    remove_invisible = str.maketrans("", "", "\u200b\xad\ufe0f\x7f")
    actual = [
        normalize_word(texts[document][start:end].translate(remove_invisible))
        for document, (start, end) in zip(document_indices, tokens.spans, strict=True)
    ]
    assert len(actual) > 300
    assert actual == [normalize_word(word) for word in tokens.vocabulary.take(tokens.words)]


def test_counts_are_independent_of_shards_and_threads(monkeypatch):
    corpus = tf.Corpus.of(make_random_texts(5))
    unsharded = build_bag_of_words(tokenize(corpus, tf.Context()), tf.Context())
    monkeypatch.setattr(corpus_tokenizer, "_MIN_SHARD_BYTES", 500)
    monkeypatch.setattr("topicflow_text.counting._SHARD_TOKENS", 50)
    sharded = build_bag_of_words(tokenize(corpus, tf.Context(3)), tf.Context(3))
    assert sharded.vocabulary.tolist() == unsharded.vocabulary.tolist()
    assert np.array_equal(sharded.counts.dense(), unsharded.counts.dense())


@pytest.mark.parametrize("language", ["en", "tr", "zh"])
def test_query_terms_match_corpus_terms(language):
    texts = make_random_texts(6)
    terms = extract_search_terms(tf.Corpus.of(texts), tf.Context(), language=language)
    assert query_terms(texts, [language]) == get_document_words(terms)
    assert [[term for term, _, _ in located_terms(text, [language])] for text in texts] == get_document_words(terms)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_encoded_terms_and_matches_agree_with_located_terms(language):
    targets = {"CAT", "_THE", "主题", "12"}
    match_count = 0
    for text in make_random_texts(7):
        located = [(start, end, term.upper()) for term, start, end in located_terms(text, [language])]
        assert encode_search_terms([text], [language], str.upper) == [[term for _, _, term in located]]
        expected = sorted(match for match in located if match[2] in targets)
        assert find_search_terms(text, targets, [language], str.upper) == expected
        match_count += len(expected)
    assert match_count > 20


def test_search_terms_include_every_visible_word():
    text = "<p class='x'>COVID-19, B-52s in 1993: see https://nasa.gov/Apollo. Résumés of 主题</p>"
    expected = "covid 19 b 52s _in 1993 see https nasa gov apollo resum _of 主 主题 题"
    assert query_terms([text], ["en"]) == [expected.split()]
    assert [text[start:end] for term, start, end in located_terms(text, ["en"]) if term == "resum"] == ["Résumés"]


def test_search_terms_store_most_frequent_surface_form():
    terms = extract_search_terms(tf.Corpus.of(["prices priced prices", "prices priced prices"]), tf.Context())
    assert (terms.vocabulary.tolist(), terms.learned["surface"].tolist()) == (["price"], ["prices"])
    assert len(terms.rows) == 2


def test_query_terms_imports_no_heavy_library():
    code = "import sys, topicflow_text.search_words as s; s.query_terms(['a café'], ['en']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "nltk", "pandas", "scipy"} & set(loaded)


@pytest.mark.parametrize(
    "unit",
    [
        *("<script>", "<!--", "<a b='", "<a ", "a@", "@a.", "a's", "\u0301\u0316", "a-", ": ", "1A", "www.", "&amp;"),
        *(":  ", "XX/", "X", r"\ref{", ":a", "\x1b[1", "Ab: c\n"),
    ],
)
def test_tokenize_terminates_on_pathological_repetition(unit):
    """At this length a quadratic pattern would run for minutes."""
    corpus = tf.Corpus.of(["cats purr\na" + unit * (200_000 // len(unit))])
    assert tokenize(corpus, tf.Context()).row(0)[0] == "cats"
    assert extract_search_terms(corpus, tf.Context()).row(0)[0] == "cat"


@pytest.mark.parametrize("stage", topicflow_text.topicflow_stages(), ids=lambda stage: stage.name)
def test_stage_satisfies_contract(stage):
    if stage.name == "lemmatize":
        pytest.importorskip("simplemma")
    check_stage(stage)
