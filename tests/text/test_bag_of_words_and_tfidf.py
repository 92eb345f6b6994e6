import gzip
import json
import random
from collections import Counter

import numpy as np
import pytest

import topicflow as tf
from tests.peers import call_in_gensim
from topicflow_text import build_bag_of_words, compute_tfidf, tokenize


def make_tokens(texts):
    return tf.Tokens.of(map(str, range(len(texts))), [text.split() for text in texts])


def make_bow(texts, **options):
    return build_bag_of_words(make_tokens(texts), tf.Context(), **options)


def make_zipf_texts(count, length=40):
    rng = random.Random(0)
    words, weights = [f"w{rank}" for rank in range(3000)], 1 / np.arange(20, 3020)
    return [" ".join(rng.choices(words, cum_weights=weights.cumsum(), k=length)) for _ in range(count)]


def load_corpus_bow(corpora_directory, name):
    with gzip.open(corpora_directory / name / "docs.jsonl.gz", "rt", encoding="utf-8") as lines:
        corpus = tf.Corpus.of(json.loads(line)["text"] for line, _ in zip(lines, range(6000), strict=False))
    return build_bag_of_words(tokenize(corpus, tf.Context()), tf.Context())


def test_counts_match_count_vectorizer():
    text = pytest.importorskip("sklearn.feature_extraction.text")
    texts = [*make_zipf_texts(200), ""]
    peer = text.CountVectorizer(min_df=3, max_df=0.2)
    expected, bow = peer.fit_transform(texts), make_bow(texts, min_docs=3, max_share=0.2 * 201 / 200)
    assert bow.vocabulary.tolist() == peer.get_feature_names_out().tolist()
    assert np.array_equal(bow.counts.dense(), expected.toarray())


@pytest.mark.parametrize(("document_count", "min_docs"), [(3, 1), (10, 1), (200, 2), (2000, 5)])
def test_auto_min_docs_adapts_to_corpus_size(document_count, min_docs):
    texts = make_zipf_texts(document_count)
    frequencies = Counter(word for text in texts for word in set(text.split()))
    assert set(make_bow(texts).vocabulary) == {word for word, count in frequencies.items() if count >= min_docs}


def test_auto_max_share_drops_common_words_unless_dominant():
    texts = ["movie " + text for text in make_zipf_texts(200)]
    assert "movie" not in make_bow(texts).vocabulary.index_by_string
    assert "movie" in make_bow(texts, keep_words=["Movie"]).vocabulary.index_by_string
    assert make_bow(["cat dog", "cat dog hen"] * 100).vocabulary.tolist() == ["cat", "dog", "hen"]


def test_auto_max_share_drops_unlisted_function_words():
    texts = ["ja on ei " * 8 + text for text in make_zipf_texts(200)]
    assert not {"ja", "on", "ei"} & make_bow(texts).vocabulary.index_by_string.keys()


def test_auto_min_docs_drops_singletons_except_in_small_corpus():
    texts = [f"{text} {' '.join(f'x{row}y{n}' for n in range(15))}" for row, text in enumerate(make_zipf_texts(200))]
    assert "x0y0" not in make_bow(texts).vocabulary.index_by_string
    assert "x0y0" in make_bow(texts[:50]).vocabulary.index_by_string


def test_max_words_keeps_highest_document_frequencies():
    assert make_bow(["z b c c c", "z b", "z a"], min_docs=1, max_words=2).vocabulary.tolist() == ["b", "z"]


def test_min_docs_counts_documents_not_passages():
    tokens = tokenize(tf.Corpus.of(["whale sea " * 100, "sea ship"]), tf.Context(), passage_words=10)
    assert build_bag_of_words(tokens, tf.Context(), min_docs=2).vocabulary.tolist() == ["sea"]


def test_pruning_reports_dropped_words():
    ctx = tf.Context()
    build_bag_of_words(make_tokens(["cat dog", "cat", "hen"]), ctx, min_docs=2)
    assert ctx.notes == [
        "Kept 1 word. Dropped 2 words in fewer than 2 documents (50.0% of the tokens: dog, hen).",
        "1 document is empty after pruning: '2'.",
    ]
    with pytest.raises(tf.UserError, match="bag-of-words dropped 2 words in fewer than 5 documents"):
        make_bow(["cat", "dog"], min_docs=5)


def test_apply_counts_known_words():
    applied = build_bag_of_words.apply(make_bow(["cat dog"]), make_tokens(["dog zebra dog", "zebra"]), tf.Context())
    assert applied.counts.dense().tolist() == [[0, 2], [0, 0]]


def compute_gensim_tfidf(counts, smartirs):
    import gensim

    corpus = gensim.matutils.Dense2Corpus(counts, documents_columns=False)
    weights = gensim.models.TfidfModel(corpus, smartirs=smartirs)[corpus]
    return gensim.matutils.corpus2dense(weights, counts.shape[1]).T


@pytest.mark.parametrize(("frequency", "letter"), [("raw", "n"), ("binary", "b")])
def test_tfidf_matches_gensim(frequency, letter):
    bow = make_bow(make_zipf_texts(30))
    expected = call_in_gensim(compute_gensim_tfidf, bow.counts.dense(), f"{letter}tc")
    assert compute_tfidf(bow, tf.Context(), frequency=frequency).weights.dense() == pytest.approx(expected, abs=1e-6)


def test_tfidf_has_row_and_keywords_per_document():
    corpus = tf.Corpus.of(["whale sea " * 100, "sea ship", "sea ship", ""])
    bow = build_bag_of_words(tokenize(corpus, tf.Context(), passage_words=10), tf.Context(), min_docs=1)
    weights = compute_tfidf(bow, tf.Context(), normalize=False)
    sea, ship, whale = np.log([5 / 3, 5 / 2, 5])
    log_frequency = 1 + np.log(100)
    expected = [[log_frequency * sea, 0, log_frequency * whale], [sea, ship, 0], [sea, ship, 0], [0, 0, 0]]
    assert weights.weights.dense() == pytest.approx(np.array(expected))
    assert weights.tables("terms", None)["terms"]["keywords"].to_pylist() == ["whale sea", "ship sea", "ship sea", ""]


def test_speeches_keep_topical_words(corpora_directory):
    bow = load_corpus_bow(corpora_directory, "sotu")
    assert {"war", "peace", "government"} <= bow.vocabulary.index_by_string.keys()
    assert len(bow.rows) > 20 * len(bow.rows.ids)


def test_reviews_have_no_html_tags(corpora_directory):
    assert "br" not in load_corpus_bow(corpora_directory, "imdb").vocabulary.index_by_string


def test_newsgroups_have_no_encoded_blocks_or_attributions(corpora_directory):
    bow = load_corpus_bow(corpora_directory, "20newsgroups")
    totals = Counter(dict(zip(bow.vocabulary, bow.counts.sum_columns(), strict=True)))
    assert not {"max", "giz", "ax", "writes"} & {word for word, _ in totals.most_common(300)}
    assert totals["email"] + totals["e-mail"] < totals["time"], "the corpus has EMAIL for each address"


def test_model_quality_is_independent_of_row_order(corpora_directory):
    metrics = pytest.importorskip("sklearn.metrics")
    corpus = tf.call("read", path=str(corpora_directory / "bbc" / "docs.jsonl.gz"))
    bows, scores = [], []
    for ordered in (corpus, corpus.take(np.random.default_rng(0).permutation(len(corpus)))):
        bows.append(build_bag_of_words(tokenize(ordered, tf.Context()), tf.Context()))
        main_topics = tf.train(bows[-1], topics=5).doc_topic.argmax(1)
        scores.append(metrics.normalized_mutual_info_score(ordered.metadata["label"].to_pylist(), main_topics))
    assert bows[0].vocabulary.equals(bows[1].vocabulary)
    assert scores[0] > max(scores[1] - 0.04, 0.8)
