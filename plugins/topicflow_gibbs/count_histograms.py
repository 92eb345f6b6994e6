"""Histograms of one sample's counts: the sufficient statistics for its likelihood and for learning the priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import digamma, gammaln

import topicflow as tf
from topicflow_kernels import priors

_MAX_BINS_PER_VALUE = 8  # with more, sorting is faster than counting


class Histogram(NamedTuple):
    """Sorted distinct values and the number of occurrences of each."""

    values: tf.Array
    frequencies: tf.Array


def build_histogram(values: tf.Array, weights: tf.Array | None = None) -> Histogram:
    """Return the histogram of a 1-D array of non-negative integers, each of which occurs `weights` times or once."""
    if values.max(initial=0) > _MAX_BINS_PER_VALUE * len(values):
        distinct_values, indices = np.unique(values, return_inverse=True)
        return Histogram(distinct_values, np.bincount(indices, weights))
    frequencies = np.bincount(values, weights)
    return Histogram(distinct_values := np.flatnonzero(frequencies), frequencies[distinct_values])


def build_topic_histogram(counts: csr_array) -> Histogram:
    """Return the histogram of `count * K + topic` over the stored entries of `counts`, of shape (rows, K)."""
    return build_histogram(counts.data.astype(np.int64, copy=False) * counts.shape[1] + counts.indices)


def merge_histograms(histograms: Sequence[Histogram]) -> Histogram:
    """Return the sum of `histograms`."""
    return build_histogram(*map(np.concatenate, zip(*histograms, strict=True)))


@dataclass(frozen=True)
class CountHistograms:
    """The count histograms of one sample. In every method, `alpha` has shape (K,).

    Attributes:
        row_counts: Histogram of `n_dk * K + k` over the nonzero n_dk.
        word_counts: Histogram of the nonzero n_wk.
        row_lengths: Histogram of n_d, the number of tokens per row.
        n_k: Number of tokens per topic, of shape (K,).
        vocabulary_size: V.
    """

    row_counts: Histogram
    word_counts: Histogram
    row_lengths: Histogram
    n_k: tf.Array
    vocabulary_size: int

    def estimate_alpha(self, alpha: tf.Array) -> tf.Array:
        """Return the result of Minka's fixed-point iteration from `alpha`."""
        n_dk, k = np.divmod(self.row_counts.values, len(alpha))
        count_histogram = coo_array((self.row_counts.frequencies, (k, n_dk)), shape=(len(alpha), n_dk.max() + 1))
        n_d = self.row_lengths.values
        length_histogram = coo_array((self.row_lengths.frequencies, (n_d,)), shape=(n_d.max() + 1,))
        return priors.estimate_alpha(alpha, count_histogram, length_histogram)

    def estimate_beta(self, beta: float) -> float:
        """Return the result of Minka's fixed-point iteration from `beta`."""
        return priors.estimate_beta(beta, *self.word_counts, self.n_k, self.vocabulary_size)

    def compute_expected_table_counts(self, alpha: tf.Array) -> tf.Array:
        """Return m_k = sum_d alpha_k (psi(alpha_k + n_dk) - psi(alpha_k)), of shape (K,)."""
        n_dk, k = np.divmod(self.row_counts.values, len(alpha))
        terms = self.row_counts.frequencies * (digamma(alpha[k] + n_dk) - digamma(alpha)[k])
        return alpha * np.bincount(k, terms, len(alpha))

    def compute_log_likelihood(self, alpha: tf.Array, beta: float) -> float:
        """Return log p(words, z | alpha, beta) per token."""
        n_dk, k = np.divmod(self.row_counts.values, len(alpha))
        topic_term = _sum_log_rising_factorials(alpha[k], n_dk, self.row_counts.frequencies)
        topic_term -= _sum_log_rising_factorials(alpha.sum(), *self.row_lengths)
        word_term = _sum_log_rising_factorials(beta, *self.word_counts)
        word_term -= _sum_log_rising_factorials(self.vocabulary_size * beta, self.n_k, 1)
        return (topic_term + word_term) / int(self.n_k.sum())


def _sum_log_rising_factorials(prior: tf.Array | float, counts: tf.Array, frequencies: tf.Array | int) -> float:
    return float((frequencies * (gammaln(prior + counts) - gammaln(prior))).sum())
