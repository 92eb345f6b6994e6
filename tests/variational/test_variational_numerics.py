"""The kernels and the evidence lower bound, compared with SciPy, enumeration and scikit-learn."""

from itertools import product

import numpy as np
import pytest
from scipy.special import digamma, gammaln, logsumexp

from topicflow_kernels.jit import jit
from topicflow_kernels.simd import LANES, load, splat, store
from topicflow_variational.special_functions import digamma_difference, exp_digamma, log, log_gamma
from topicflow_variational.sufficient_statistics import (
    BLOCK_SIZE,
    allocate_statistics,
    pack_statistics,
    unpack_statistics,
)


@jit(allocates=False)
def evaluate_special_functions(x, out):
    for i in range(0, len(x), LANES):
        store(out, (0, i), log(load(x, i)))
        store(out, (1, i), log_gamma(load(x, i)))
        store(out, (2, i), exp_digamma(load(x, i), np.float32(0)))
        store(out, (3, i), digamma_difference(load(x, i), splat(np.float32(3))))


def test_special_functions_agree_with_scipy():
    x = np.geomspace(1e-10, 1e8, 40 * LANES, dtype=np.float32)
    evaluate_special_functions(x, out := np.empty((4, len(x)), np.float32))
    x = x.astype(np.float64)
    assert out[0] == pytest.approx(np.log(x), rel=1e-6, abs=1e-6)
    assert out[1] == pytest.approx(gammaln(x), rel=1e-5, abs=1e-5)
    assert out[2] == pytest.approx(np.exp(digamma(x)), rel=1e-3, abs=1e-11)
    assert out[3] == pytest.approx(digamma(x + 3) - digamma(x), rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("width", [16, 64, 112])
def test_packed_statistics_round_trip(width):
    rng, words = np.random.default_rng(0), 2 * BLOCK_SIZE + 7
    cells = rng.choice([0, 0, 0, 1, 254, 255, 256, 2**29], (words, width)) * rng.integers(0, 2, (words, 1))
    sufficient_statistics = allocate_statistics(2, np.ones(words, np.float32), width)
    sufficient_statistics.cells[1], sufficient_statistics.is_touched[1] = cells, cells.any(1)
    packed = pack_statistics(sufficient_statistics, 1)
    assert not sufficient_statistics.cells.any()
    for start, stop in (BLOCK_SIZE, words), (0, BLOCK_SIZE), (0, words):
        unpack_statistics(start, stop, packed, sufficient_statistics)
    assert np.array_equal(sufficient_statistics.cells[0], 2 * cells)
    assert np.array_equal(sufficient_statistics.is_touched[0], cells.any(1))


def compute_log_polya(counts, prior):
    """Return the log probability of sequences with the counts in each row, under a symmetric Dirichlet prior."""
    prior_sum = prior * counts.shape[1]
    return (gammaln(counts + prior) - gammaln(prior)).sum() - (
        gammaln(counts.sum(1) + prior_sum) - gammaln(prior_sum)
    ).sum()


def compute_log_evidence(counts, topics, alpha, beta):
    """Return log p(words), summed over all topic assignments."""
    documents, words = (np.repeat(axis, counts[counts > 0]) for axis in np.nonzero(counts))
    by_document, by_word = np.eye(len(counts))[documents], np.eye(counts.shape[1])[words]
    assignments = (np.eye(topics)[list(z)] for z in product(range(topics), repeat=len(words)))
    return logsumexp(
        [compute_log_polya(by_document.T @ z, alpha) + compute_log_polya(z.T @ by_word, beta) for z in assignments]
    )


@pytest.mark.parametrize(("topics", "max_gap"), [(1, 1e-3), (2, 2.5)])
def test_bound_is_slightly_below_enumerated_evidence(train_variational, topics, max_gap):
    counts = np.array([[3, 1, 0, 0], [0, 0, 2, 2], [1, 1, 0, 0]])
    model = train_variational(counts, topics=topics, method="batch", passes=40, alpha=0.3, beta=0.2)
    evidence = compute_log_evidence(counts, topics, 0.3, 0.2)
    assert evidence - max_gap < model.trace["log_likelihood"][-1] * counts.sum() < evidence + 1e-3


def test_bound_matches_scikit_learn(planted_corpus, train_variational):
    decomposition = pytest.importorskip("sklearn.decomposition")
    counts = planted_corpus[0].counts.matrix[:300]
    model = train_variational(counts, topics=10, method="batch", passes=40, alpha=0.2, beta=0.1)
    peer = decomposition.LatentDirichletAllocation(10, doc_topic_prior=0.2, topic_word_prior=0.1, max_iter=0)
    topic_parameters = peer.fit(counts).components_ = model.word_counts.dense().T + 0.1
    peer.exp_dirichlet_component_ = np.exp(digamma(topic_parameters) - digamma(topic_parameters.sum(1, keepdims=True)))
    assert model.trace["log_likelihood"][-1] == pytest.approx(peer.score(counts) / counts.sum(), abs=0.003)


@pytest.mark.parametrize("options", [{}, {"alpha": 0.01, "beta": 0.001}, {"seeds": {"a": ["3", "5"], "b": ["400"]}}])
def test_batch_bound_never_decreases(planted_corpus, train_variational, options):
    bound = train_variational(
        planted_corpus[0].take(range(300)), topics=12, method="batch", passes=40, **options
    ).trace["log_likelihood"]
    assert len(bound) == 40
    assert (np.diff(bound) >= 0).all()
    assert (np.diff(bound[:8]) > 0).all()
