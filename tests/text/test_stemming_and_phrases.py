import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import topicflow as tf
from topicflow_text import join_phrases, lemmatize, phrases, stem, tokenize


def tokenize_texts(texts, **options):
    return tokenize(tf.Corpus.of(texts), tf.Context(), **options)


def apply_tokenizer(fitted, texts):
    return tokenize.apply(fitted, tf.Corpus.of(texts), tf.Context())


@pytest.mark.parametrize("stemmer", ["snowball", "nltk-snowball", "porter", "lancaster"])
def test_stem_uses_most_frequent_surface_form(stemmer):
    tokens = tokenize_texts(["connected connections connections connecting"])
    stems = stem(tokens, tf.Context(), stemmer=stemmer)
    assert stems.row(0) == ["connections"] * 4
    applied = stem.apply(stems, apply_tokenizer(tokens, ["the connects zebras"]), stemmer=stemmer)
    assert (applied.row(0), applied.spans.tolist()) == (["connections", "zebras"], [[4, 12], [13, 19]])


def test_stem_uses_language_of_tokens():
    assert stem(tokenize_texts(["Häuser Haus Haus"], language="de"), tf.Context()).row(0) == ["haus"] * 3
    with pytest.raises(tf.UserError, match="no stemmer for Chinese"):
        stem(tokenize_texts(["主题模型"]), tf.Context())


def test_lemmatize_returns_dictionary_forms():
    pytest.importorskip("simplemma")
    assert lemmatize(tokenize_texts(["mice studies flew"]), tf.Context()).row(0) == ["mouse", "study", "fly"]


def has_nltk_data(name):
    import nltk

    try:
        return bool(nltk.data.find(name))
    except LookupError:
        return False


def test_wordnet_lemmatizes_or_names_install_command():
    tokens = tokenize_texts(["mice flew"])
    if has_nltk_data("corpora/wordnet.zip") or has_nltk_data("corpora/wordnet"):
        assert lemmatize(tokens, tf.Context(), lemmatizer="wordnet").row(0) == ["mouse", "fly"]
    else:
        with pytest.raises(tf.UserError, match=r"python -m nltk\.downloader wordnet"):
            lemmatize(tokens, tf.Context(), lemmatizer="wordnet")


def test_missing_punkt_error_names_install_command(monkeypatch):
    monkeypatch.setattr("nltk.data.path", [])
    with pytest.raises(tf.UserError, match=r"python -m nltk\.downloader punkt_tab"):
        tokenize_texts(["cats purr"], nltk="word")


@pytest.mark.parametrize(
    ("tokenizer", "expected"),
    [
        ("treebank", "ann well-known cats purr nlp bob"),
        ("tweet", "ann well-known cats purr #nlp @bob"),
        ("wordpunct", "ann known cats don purr nlp bob"),
    ],
)
def test_nltk_tokenizers_split_cleaned_text_and_keep_spans(tokenizer, expected):
    text = "Ann's <b>well-known</b> \"cats\" don't purr. #NLP @bob"
    tokens = apply_tokenizer(tokenize_texts([text], nltk=tokenizer), [text])
    assert tokens.row(0) == expected.split()
    assert [text[start:end].lower().removesuffix("'s") for start, end in tokens.spans] == expected.split()


@pytest.fixture(scope="module")
def planted_tokens():
    rng = random.Random(0)
    units = [f"word{n}" for n in range(60)] + ["new york times", "oil prices"]
    return tokenize_texts([" ".join(rng.choices(units, k=20)) for _ in range(150)])


@pytest.mark.parametrize("scoring", ["npmi", "likelihood-ratio"])
def test_phrases_recovers_and_applies_planted_phrases(planted_tokens, scoring):
    fitted = join_phrases(planted_tokens, tf.Context(), scoring=scoring)
    assert {word for word in fitted.vocabulary.take(fitted.words) if "_" in word} == {"new_york_times", "oil_prices"}
    texts = ["Zebra reads the New York Times on oil", "prices of oil prices"]
    applied = join_phrases.apply(fitted, apply_tokenizer(planted_tokens, texts), tf.Context())
    assert [applied.row(0), applied.row(1)] == [["zebra", "reads", "new_york_times", "oil"], ["prices", "oil_prices"]]
    assert applied.spans[[2, 5]].tolist() == [[16, 30], [10, 20]]


def test_phrases_has_bounded_scores_and_exact_counts(planted_tokens, monkeypatch):
    monkeypatch.setattr(phrases, "_MAX_PAIRS_PER_PARTITION", 500)
    passes = join_phrases(planted_tokens, tf.Context(), threshold=-1.0, min_count=3).learned["passes"]
    assert len(passes) == 2
    assert all(np.abs(fitted["scores"]).max() <= 1 and fitted["counts"].min() >= 3 for fitted in passes)
    rows = np.split(planted_tokens.words.astype(int), planted_tokens.offsets[1:-1])
    counts = Counter(a << 32 | b for row in rows for a, b in pairwise(row) if a != b)
    assert dict(zip(passes[0]["pairs"], passes[0]["counts"], strict=True)) == {
        k: n for k, n in counts.items() if n >= 3
    }


def test_likelihood_ratio_matches_nltk():
    from nltk.metrics import BigramAssocMeasures

    scores = phrases.compute_likelihood_ratio(np.array([20, 7]), np.array([42, 7]), np.array([30, 7]), 14_000)
    expected = [BigramAssocMeasures.likelihood_ratio(n, pair, 14_000) for n, pair in [(20, (42, 30)), (7, (7, 7))]]
    assert scores == pytest.approx(expected)


def test_phrases_leaves_corpus_without_collocations_unchanged():
    assert join_phrases(tokenize_texts(["cats purr", "dogs"]), tf.Context()).row(0) == ["cats", "purr"]
