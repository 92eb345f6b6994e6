"""The variational parameters of the topics. Each process holds one copy, shared by its threads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy.special import digamma, gammaln

import topicflow as tf
from topicflow_kernels.cvb0 import Float32Array, TopicParameters, prune_small_counts
from topicflow_kernels.simd import aligned_zeros, round_up_to_lanes
from topicflow_variational import m_step
from topicflow_variational.beta_estimation import CountHistogram, compute_count_histogram
from topicflow_variational.sufficient_statistics import (
    BLOCK_SIZE,
    MAX_UNITS,
    Message,
    allocate_statistics,
    unpack_statistics,
)

_PRUNE_THRESHOLD = 0.1  # relative to beta
_MIN_TOPIC_TOTAL = 0.05  # exp(psi(total)) leaves the range of float32 below this


@dataclass(frozen=True)
class CorpusStatistics:
    """The quantities that are constant during a fit."""

    word_totals: Float32Array
    units: Float32Array
    """The fixed-point value of one occurrence of each word in the sufficient statistics."""
    pseudo_counts: tf.Csr
    """Float32, of shape (words, topics)."""
    pseudo_totals: tf.Array
    vocabulary_size: int
    """V, including any words that the counts omit."""

    @classmethod
    def of(cls, counts: tf.Csr, pseudo_counts: tf.Csr, resolution: float = MAX_UNITS) -> Self:
        """Compute the statistics of `counts`.

        Args:
            counts: The corpus, of shape (rows, words).
            pseudo_counts: Prior counts, of shape (words, topics).
            resolution: Fixed-point units per mean nonzero count of a word. A lower value shortens network messages.
        """
        word_totals = counts.sum_columns()
        row_frequencies = sum(np.bincount(shard.indices, minlength=counts.columns) for shard in counts.split_shards())
        units = np.minimum(resolution * np.maximum(row_frequencies, 1), MAX_UNITS) / np.maximum(word_totals, 1e-20)
        pseudo_counts = pseudo_counts.replace(data=pseudo_counts.data.astype(np.float32))
        per_word = word_totals.astype(np.float32), units.astype(np.float32)
        return cls(*per_word, pseudo_counts, pseudo_counts.sum_columns(), counts.columns)

    @cached_property
    def token_count(self) -> float:
        return float(self.word_totals.sum(dtype=np.float64))


class VariationalState:
    """The word-topic counts N. A method with a `words` parameter handles that slice, in parallel with others."""

    def __init__(self, corpus_statistics: CorpusStatistics) -> None:
        word_count, self.topic_count = corpus_statistics.pseudo_counts.shape
        self.corpus_statistics = corpus_statistics
        self.thread_count = 0
        self.width = round_up_to_lanes(self.topic_count)
        self.counts, self.weights = (aligned_zeros((word_count, self.width), np.float32) for _ in range(2))
        block_totals = aligned_zeros((-(-word_count // BLOCK_SIZE), self.width), np.float32)
        pseudo = corpus_statistics.pseudo_counts
        self.table = m_step.CountTable(
            self.counts, block_totals, corpus_statistics.word_totals, pseudo.indptr, pseudo.indices, pseudo.data
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the arrays: the state is sent to workers only before the fit, when they are all zero."""
        return VariationalState, (self.corpus_statistics,)

    def register_thread(self) -> int:
        """Allocate sufficient statistics for one more thread, and return its index."""
        self.thread_count += 1
        self.sufficient_statistics = allocate_statistics(self.thread_count, self.corpus_statistics.units, self.width)
        return self.thread_count - 1

    def get_word_slice(self, part_index: int, part_count: int) -> slice:
        """Return slice `part_index` of `part_count` nearly equal slices of the words, aligned to blocks."""
        block_count = len(self.table.block_totals)
        start, stop = (block_count * index // part_count * BLOCK_SIZE for index in (part_index, part_index + 1))
        return slice(min(start, len(self.counts)), min(stop, len(self.counts)))

    def get_smoothed_totals(self, beta: float) -> tf.Array:
        """Return N_k + V * beta, including pseudo-counts, of shape (topics,)."""
        totals = np.empty(self.topic_count)
        m_step.sum_topic_totals(self.table.block_totals, self.get_prior_totals(beta), totals)
        return totals

    def get_prior_totals(self, beta: float) -> tf.Array:
        """Return each topic's pseudo-counts plus V * beta, of shape (topics,)."""
        return self.corpus_statistics.pseudo_totals[: self.topic_count] + beta * self.corpus_statistics.vocabulary_size

    def get_posterior_means(self, alpha: tf.Array, beta: float) -> TopicParameters:
        """Return E[phi], for the collapsed E-step."""
        return self.create_topics(1 / self.get_smoothed_totals(beta), alpha, beta)

    def create_topics(self, scale: tf.Array, alpha: tf.Array, beta: float) -> TopicParameters:
        """Return the topics (N + beta) * scale."""
        return TopicParameters(self.counts, self._pad_topics(scale), self._pad_topics(alpha), np.float32(beta))

    def get_geometric_means(self, alpha: tf.Array, beta: float) -> TopicParameters:
        """Return exp(E[log phi]) = exp(psi(N_wk + beta) - psi(N_k + V beta)). Call `update_weights` first."""
        scale = np.exp(-digamma(np.maximum(self.get_smoothed_totals(beta), _MIN_TOPIC_TOTAL)))
        return TopicParameters(self.weights, self._pad_topics(scale), self._pad_topics(alpha), np.float32(0))

    def initialize_counts(
        self, words: slice, mean: Float32Array, shares: Float32Array, noise: float, key: np.uint64
    ) -> None:
        """Add `mean[w] * shares[k]` to N_wk, and multiply it by a uniform factor in 1 ± `noise`."""
        m_step.initialize_counts(words.start, words.stop, self.table, np.empty_like(shares), mean, shares, noise, key)

    def restore_arrays(self, words: slice, counts: Float32Array, block_totals: Float32Array) -> None:
        """Copy the slice `words` from a checkpoint's full arrays."""
        self.counts[words] = counts[words]
        self.table.block_totals[_get_block_slice(words)] = block_totals[_get_block_slice(words)]

    def update_counts(self, words: slice, rho: float, gain: float, messages: list[Message]) -> None:
        """Set N <- (1 - rho) N + gain * S, where S sums the local statistics and the received `messages`."""
        for message in messages:
            unpack_statistics(words.start, words.stop, message.value, self.sufficient_statistics)
        m_step.update_counts(
            words.start, words.stop, self.table, self.sufficient_statistics, np.float32(1 - rho), np.float32(gain)
        )

    def merge_topics(self, words: slice, topic_mapping: tf.Array) -> None:
        """Add each topic k to topic `topic_mapping[k]`."""
        self.topic_count = int(topic_mapping.max()) + 1
        for table in self.get_arrays(words):
            previous, table[:] = table.copy(), 0
            for source, target in enumerate(topic_mapping):
                table[:, target] += previous[:, source]

    def get_word_rows(self, words: slice, word_indices: tf.Array) -> Float32Array:
        """Return the rows of N for those `word_indices` that lie in `words`."""
        is_in_slice = (words.start <= word_indices) & (word_indices < words.stop)
        return self.counts[word_indices[is_in_slice], : self.topic_count]

    def clear_statistics(self, words: slice) -> None:
        """Discard the sufficient statistics without applying them."""
        self.sufficient_statistics.cells[:, words], self.sufficient_statistics.is_touched[:, words] = 0, False

    def update_weights(self, words: slice, beta: float) -> None:
        """Set `weights` to exp(psi(N + beta))."""
        m_step.compute_weights(words.start, words.stop, self.counts, beta, self.weights)

    def get_arrays(self, words: slice) -> tuple[Float32Array, Float32Array]:
        """Return views of the counts and block totals."""
        return self.counts[words], self.table.block_totals[_get_block_slice(words)]

    def export_word_counts(self, words: slice, beta: float) -> tf.Csr:
        """Return sparse counts without pseudo-counts, rescaled so that each word's sum is its corpus frequency."""
        counts = self._subtract_pseudo_counts(words)
        pruned = prune_small_counts(counts, self.topic_count, _PRUNE_THRESHOLD * beta)
        row_sums = np.maximum(counts[:, : self.topic_count].sum(1), np.float32(1e-30))
        ratio = self.corpus_statistics.word_totals[words] / row_sums
        return pruned.replace(data=pruned.data * np.repeat(ratio, np.diff(pruned.indptr)))

    def compute_histogram(self, words: slice) -> CountHistogram:
        """Return the histogram of the rounded counts, without pseudo-counts."""
        return compute_count_histogram(self._subtract_pseudo_counts(words), self.topic_count, words.start)

    def compute_bound_terms(self, words: slice, beta: float) -> tf.Array:
        """Return each word's term of E[log p(phi) - log q(phi)]. Word 0 also carries the terms of the topic totals."""
        terms = np.zeros(words.stop - words.start)
        m_step.compute_word_bound_terms(self.counts[words], self.weights[words], self.topic_count, beta, terms)
        pseudo = self.corpus_statistics.pseudo_counts.slice(words.start, words.stop)  # part of the prior
        rows, pseudo_weights = pseudo.get_entry_rows(), pseudo.data.astype(np.float64)
        seed_terms = (
            gammaln(beta + pseudo_weights)
            - gammaln(beta)
            - pseudo_weights * np.log(self.weights[words][rows, pseudo.indices])
        )
        terms -= np.bincount(rows, seed_terms, len(terms))
        if words.start == 0 < words.stop:
            totals = self.get_smoothed_totals(beta)
            prior = self.get_prior_totals(beta)
            scale = self.get_geometric_means(totals, beta).scale[: self.topic_count].astype(np.float64)
            terms[0] -= (gammaln(totals) - gammaln(prior) + (totals - prior) * np.log(scale)).sum()
        return terms

    def _pad_topics(self, values: tf.Array) -> Float32Array:
        """Zero-pad one value per topic to `width`, which does not shrink when topics are merged."""
        padded = np.zeros(self.width, np.float32)
        padded[: self.topic_count] = values
        return padded

    def _subtract_pseudo_counts(self, words: slice) -> Float32Array:
        pseudo = self.corpus_statistics.pseudo_counts.slice(words.start, words.stop)
        if not len(pseudo.data):
            return self.counts[words]
        counts = self.counts[words].copy()
        counts[pseudo.get_entry_rows(), pseudo.indices] -= pseudo.data
        return np.maximum(counts, 0, out=counts)


def _get_block_slice(words: slice) -> slice:
    return slice(-(-words.start // BLOCK_SIZE), -(-words.stop // BLOCK_SIZE))
