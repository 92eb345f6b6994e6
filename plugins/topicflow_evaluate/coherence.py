"""Topic coherence measures. A measure has shape (topics,); docs/evaluation.md gives the formulas."""

import numpy as np

import topicflow as tf
from topicflow_evaluate.cooccurrence import CooccurrenceStats

EPSILON = 1e-12


def compute_npmi(stats: CooccurrenceStats) -> tf.Array:
    """Return the mean normalized pointwise mutual information (Bouma), in [-1, 1].

    A pair with a word that never occurs scores -1.
    """
    return stats.average_pairs(_compute_pairwise_npmi(stats, absent_score=-1))


def compute_positive_npmi(stats: CooccurrenceStats) -> tf.Array:
    """Return the mean NPMI with negative pairs clipped to 0.

    In short texts many pairs of a coherent topic never co-occur, and those pairs dominate plain NPMI.
    """
    return stats.average_pairs(_compute_pairwise_npmi(stats, absent_score=0).clip(0))


def compute_umass(stats: CooccurrenceStats) -> tf.Array:
    """Return the mean of log p(i | j) over higher-ranked words j (Mimno et al.).

    A pair with a word that never occurs scores log(EPSILON).
    """
    marginal = stats.marginal
    denominator = np.where((marginal[:, :, None] > 0) & (marginal[:, None, :] > 0), marginal[:, None, :], 1)
    return stats.average_pairs(np.log((stats.joint + EPSILON) / denominator))


def compute_uci(stats: CooccurrenceStats) -> tf.Array:
    """Return the mean pointwise mutual information (Newman et al.).

    A pair with a word that never occurs scores log(EPSILON).
    """
    independent = stats.marginal[:, :, None] * stats.marginal[:, None, :]
    return stats.average_pairs(np.log((stats.joint + EPSILON) / np.where(independent > 0, independent, 1)))


def compute_c_v(stats: CooccurrenceStats) -> tf.Array:
    """Return the mean of `compute_c_v_by_word` (Röder, Both and Hinneburg)."""
    return compute_c_v_by_word(stats).sum(1) / np.maximum(stats.word_counts, 1)


def compute_c_v_by_word(stats: CooccurrenceStats) -> tf.Array:
    """Return the cosine between each word's NPMI vector and the sum of them; shape (topics, words).

    A word that never occurs scores 0.
    """
    word_vectors = _compute_pairwise_npmi(stats, absent_score=0)
    topic_vectors = word_vectors.sum(1, keepdims=True)
    norms = np.linalg.norm(word_vectors, axis=2) * np.linalg.norm(topic_vectors, axis=2)
    return np.divide((word_vectors * topic_vectors).sum(2), norms, out=np.zeros_like(norms), where=norms > 0)


def _compute_pairwise_npmi(stats: CooccurrenceStats, absent_score: float) -> tf.Array:
    independent = stats.marginal[:, :, None] * stats.marginal[:, None, :]
    joint = stats.joint + EPSILON
    with np.errstate(divide="ignore"):
        scores = np.log(joint / independent) / -np.log(joint)
    return np.where(independent == 0, absent_score, np.where(stats.joint == 1, 1, scores.clip(-1, 1)))
