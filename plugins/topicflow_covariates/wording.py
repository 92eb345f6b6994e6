"""How each group's topics deviate from the pooled topics: the content model of STM, and the drift of DTM."""

from typing import NamedTuple, Self

import numpy as np
lazy from scipy.sparse import csr_array

import topicflow as tf
from topicflow_covariates.groups import Groups
from topicflow_covariates.smoothing import Series, update_ratios

MIN_PAIR_COUNT = 1.0
"""A word with a lower count in a topic has no deviation of its own there."""
_INITIAL_VARIANCE = 0.3


class GroupCounts(NamedTuple):
    """Expected counts, each of shape (folds, groups, columns), by topic, by word and by entry of `Wording.pairs`."""

    topics: tf.Array
    words: tf.Array
    pairs: tf.Array

    @classmethod
    def create_zeros(cls, wording: Wording) -> Self:
        """Return two folds of zeros."""
        sizes = wording.pairs.columns, len(wording.pairs), len(wording.pairs.data)
        return cls(*(np.zeros((2, len(wording.word_ratios), size), np.float32) for size in sizes))

    def merge_folds(self) -> GroupCounts:
        """Return the counts with the validation fold added to the training fold."""
        return GroupCounts(*(counts.sum(0, keepdims=True) for counts in self))


class Wording(tf.Artifact):
    """phi[g, k, w] ∝ phi[k, w] * word_ratios[g, w] * pair_ratios[g, p], where p is the entry (w, k) of `pairs`."""

    groups: Groups
    pairs: tf.Csr
    """Vocabulary x topics. Only the positions of its entries are used."""
    word_ratios: tf.Array
    """Groups x vocabulary."""
    pair_ratios: tf.Array
    """Groups x entries of `pairs`."""
    variances: list[float]
    """The prior variances of the logarithms of `word_ratios` and `pair_ratios`."""

    @classmethod
    def from_counts(cls, groups: Groups, word_counts: tf.Array) -> Self:
        """Return the wording without any deviation for the dense `word_counts`, of shape (vocabulary, topics)."""
        pairs, group_count = tf.Csr.of(word_counts >= MIN_PAIR_COUNT), len(groups.labels)
        return cls(
            groups=groups,
            pairs=pairs,
            word_ratios=np.ones((group_count, len(pairs)), np.float32),
            pair_ratios=np.ones((group_count, len(pairs.data)), np.float32),
            variances=[_INITIAL_VARIANCE] * 2,
        )

    def find_pairs(self, words: tf.Array, width: int) -> tuple[tf.Array, tf.Array]:
        """Return the entries of `pairs` for `words`, and their flat indices in a table of shape (words, `width`)."""
        entries, offsets = tf.gather_ranges(self.pairs.indptr, words)
        return entries, np.repeat(np.arange(len(words)) * width, np.diff(offsets)) + self.pairs.indices[entries]

    def compute_normalizers(self, phi: tf.Array) -> tf.Array:
        """Return groups x topics: the sums over the words of the deviated `phi`, of shape (vocabulary, topics)."""
        words, topics = self.pairs.get_entry_rows(), self.pairs.indices
        excess = (self.pair_ratios - 1) * self.word_ratios.take(words, 1) * phi[words, topics]
        return self.word_ratios @ phi + _sum_columns(excess, topics, phi.shape[1])

    def update(self, phi: tf.Array, counts: GroupCounts, ctx: tf.Context) -> Self:
        """Return the wording after a Newton step on each type of ratio, and with two folds on its variance."""
        words, topics = self.pairs.get_entry_rows(), self.pairs.indices
        exposures = (counts.topics / self.compute_normalizers(phi)).astype(np.float32)
        word_expected, pair_expected = exposures @ phi.T, exposures.take(topics, 2) * phi[words, topics]
        word_totals, pair_totals = word_expected.sum((0, 1)), pair_expected.sum((0, 1))
        for fold, expected in enumerate(pair_expected):
            word_expected[fold] += _sum_columns(expected * (self.pair_ratios - 1), words, len(phi))
        word_series = Series(counts.words, np.maximum(word_expected, 0), self.word_ratios, word_totals)
        word_ratios, word_variance = update_ratios(word_series, self.groups, self.variances[0], ctx)
        pair_expected *= word_ratios.take(words, 1)
        pair_series = Series(counts.pairs, pair_expected, self.pair_ratios, pair_totals)
        pair_ratios, pair_variance = update_ratios(pair_series, self.groups, self.variances[1], ctx)
        return self.replace(word_ratios=word_ratios, pair_ratios=pair_ratios, variances=[word_variance, pair_variance])

    def select_words(self, words: tf.Array) -> Self:
        """Return the wording of the words at these indices."""
        entries = tf.gather_ranges(self.pairs.indptr, words)[0]
        return self.replace(
            pairs=self.pairs.take(words),
            word_ratios=self.word_ratios[:, words],
            pair_ratios=self.pair_ratios[:, entries],
        )

    def combine_topics(self, weights: tf.Array, word_counts: tf.Array) -> Self:
        """Return the wording of combined topics: the mean of their ratios, weighted by the dense `word_counts`."""
        words, topics = self.pairs.get_entry_rows(), self.pairs.indices
        parts = tf.Csr.of(weights).take(topics)
        entries = parts.get_entry_rows()
        pairs = tf.Csr.of(
            csr_array((parts.data > 0, (words[entries], parts.indices)), (len(self.pairs), parts.columns))
        )
        cells = words[entries] * parts.columns + parts.indices
        masses = word_counts[words, topics][entries] * parts.data / ((word_counts @ weights).ravel()[cells] + 1e-6)
        targets = np.searchsorted(pairs.get_entry_rows() * parts.columns + pairs.indices, cells)
        mixture = csr_array((masses.astype(np.float32), (entries, targets)), (len(topics), len(pairs.data)))
        return self.replace(pairs=pairs, pair_ratios=np.ascontiguousarray(1 + (self.pair_ratios - 1) @ mixture))


def _sum_columns(values: tf.Array, targets: tf.Array, target_count: int) -> tf.Array:
    """Return the matrix whose column j is the sum of the columns i of `values` with `targets[i] == j`."""
    return np.array([np.bincount(targets, row, target_count) for row in values], np.float32)
