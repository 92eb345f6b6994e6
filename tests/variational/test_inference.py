"""Topic inference for new rows and their words."""

from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln

import topicflow as tf
from topicflow.testing import sample_corpus
from topicflow_kernels.inference import infer_topics, word_topic_probabilities

ALPHA = 0.1


def infer_reference_weights(phi):
    """Return alpha + n after 30 sweeps of per-token CVB0 in float64, for `phi` of shape (tokens, topics)."""
    gamma, weights = np.zeros_like(phi, float), np.full(phi.shape[1], ALPHA)
    for _, token in product(range(30), range(len(phi))):
        weights -= gamma[token]
        gamma[token] = phi[token] * weights / (phi[token] @ weights)
        weights += gamma[token]
    return weights


@pytest.fixture(scope="module")
def model(planted_corpus):
    bow, topic_word, _ = planted_corpus
    return tf.TopicModel.of(bow, topic_word, np.ones((len(bow.rows), 10)), alpha=ALPHA)


@pytest.fixture(scope="module", params=["lda-variational", "lda-gibbs"])
def result(request):
    return tf.fit(sample_corpus(150), 3, set={"model.use": request.param, "bow.max_share": 1.0})


def test_inference_matches_converged_reference_implementation(planted_corpus, model):
    bow = planted_corpus[0].take(range(100))
    reference = np.array(
        [infer_reference_weights(model.topic_word.T[np.repeat(np.arange(600), row)]) for row in bow.counts.dense(int)]
    )
    distances = (
        np.abs(infer_topics(model, bow, tf.Context()).doc_topic - reference / reference.sum(1, keepdims=True)).sum(1)
        / 2
    )
    assert distances.mean() < 0.005
    assert distances.max() < 0.03


@pytest.mark.parametrize(("row", "tolerance"), [([0, 1, 0, 0], 1e-5), ([1, 1, 0, 1], 0.05), ([2, 1, 3, 1], 0.08)])
def test_word_topic_probabilities_approximate_enumerated_posterior(row, tolerance):
    phi, bow = np.array([[0.5, 0.3, 0.1, 0.1], [0.1, 0.2, 0.3, 0.4], [0.1, 0.1, 0.7, 0.1]]), tf.Bow.of([row])
    model = tf.TopicModel.of(bow, phi, np.ones((1, 3)), alpha=0.7)
    words, exact = np.repeat(np.arange(4), row), np.zeros((4, 3))
    for z in product(range(3), repeat=len(words)):
        np.add.at(exact, (words, z), phi[z, words].prod() * np.exp(gammaln(np.bincount(z, minlength=3) + 0.7).sum()))
    exact = exact[np.flatnonzero(row)]
    assert word_topic_probabilities(model, bow) == pytest.approx(exact / exact.sum(1, keepdims=True), abs=tolerance)


def test_inference_is_independent_of_batch_and_thread_count(planted_corpus, model):
    bow, order = planted_corpus[0], np.random.default_rng(0).permutation(1200)
    expected = infer_topics(model, bow, tf.Context()).doc_topic
    assert np.array_equal(infer_topics(model, bow.take(order), tf.Context(3)).doc_topic, expected[order])
    assert np.array_equal(infer_topics(model, bow.take([7]), tf.Context()).doc_topic, expected[[7]])


def test_inference_is_identical_after_reload(result, tmp_path):
    texts = ["a boat on the river", "rose", "tax and profit"]
    result.save(tmp_path / "saved")
    assert np.array_equal(tf.load(tmp_path / "saved").infer(texts[::-1]), result.infer(texts)[::-1])
    assert sorted(result.infer(texts).argmax(1)) == [0, 1, 2]


def test_inference_returns_prior_for_empty_row(model):
    inferred = infer_topics(model, tf.Bow.of(np.zeros((2, 600))), tf.Context())
    assert inferred.document_lengths.tolist() == [0, 0]
    assert inferred.doc_topic == pytest.approx(np.full((2, 10), 0.1))


def test_assignments_disambiguate_word_by_context(result):
    replayed = result.workflow.replay(
        tf.Corpus.of(["the boat reached the bank of the stream", "the bank gave a loan on credit"])
    )
    counts = replayed["bow"].counts
    is_bank = np.repeat(counts.indices, counts.data) == result.vocabulary.index("bank")
    assert (
        replayed["model"].assignments[is_bank].tolist() == result.infer(["river fish", "tax profit"]).argmax(1).tolist()
    )


def test_inference_matches_different_vocabulary_by_word(planted_corpus, model):
    bow, ctx = planted_corpus[0].take(range(20)), tf.Context()
    counts = np.column_stack([bow.counts.dense()[:, ::-1], np.ones(20)])
    other = tf.Bow.of(counts, [*bow.vocabulary.tolist()[::-1], "zebra"])
    assert np.array_equal(infer_topics(model, other, ctx).doc_topic, infer_topics(model, bow, ctx).doc_topic)
    assert "zebra" in ctx.notes[0]
    with pytest.raises(tf.UserError, match="share no word"):
        infer_topics(model, tf.Bow.of([[1]], ["zebra"]), ctx)
