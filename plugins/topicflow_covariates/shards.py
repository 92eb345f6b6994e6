"""Rows of one group, with their own compact vocabulary: the unit of work of training and inference."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

import topicflow as tf
from topicflow_covariates.wording import Wording
lazy from topicflow_kernels.simd import aligned_zeros, round_up_to_lanes

_MIN_SHARD_ENTRIES, _MAX_SHARD_ENTRIES, _SHARD_COUNT = 1 << 17, 1 << 21, 32


class Shard(NamedTuple):
    """Some rows of a corpus.

    Attributes:
        rows: The index of each row in the corpus.
        group: The group of all the rows, or -1 if they use the pooled topics.
        words: The vocabulary index of each column of `counts`.
        counts: float32 counts, of shape (rows, words).
        pairs: The entries of `Wording.pairs` for `words`; empty for the pooled topics.
        cells: The flat index of each of `pairs` in a table of shape (words, padded topics).
    """

    rows: tf.Array
    group: int
    words: tf.Array
    counts: tf.Csr
    pairs: tf.Array
    cells: tf.Array


class GroupTopics(NamedTuple):
    """phi of any group. `pooled` has shape (vocabulary, padded topics), and `normalizers` (groups, topics)."""

    pooled: tf.Array
    wording: Wording | None
    normalizers: tf.Array | None

    @classmethod
    def of(cls, pooled: tf.Array, wording: Wording | None) -> Self:
        """Return the topics with their normalizers."""
        normalizers = wording.compute_normalizers(pooled[:, : wording.pairs.columns]) if wording else None
        return cls(pooled, wording, normalizers)

    def build_table(self, shard: Shard) -> tf.Array:
        """Return phi in the group of `shard`, of shape (its words, padded topics)."""
        table = aligned_zeros((len(shard.words), self.pooled.shape[1]), np.float32)
        self.pooled.take(shard.words, 0, table, "clip")
        if self.wording is not None and self.normalizers is not None and shard.group >= 0:
            scales = np.ones(table.shape[1], np.float32)
            scales[: self.normalizers.shape[1]] /= self.normalizers[shard.group]
            table *= self.wording.word_ratios[shard.group].take(shard.words)[:, None]
            table *= scales
            table.reshape(-1)[shard.cells] *= self.wording.pair_ratios[shard.group].take(shard.pairs)
        return table


def split_shards(
    counts: tf.Csr, row_groups: tf.Array, wording: Wording | None, mask: tf.Array | bool = True
) -> Iterator[Shard]:
    """Yield the rows of `counts` in `mask` that are not empty, by group. The shards depend only on the corpus."""
    shard_size = int(np.clip(len(counts.data) // _SHARD_COUNT, _MIN_SHARD_ENTRIES, _MAX_SHARD_ENTRIES))
    lengths = np.diff(counts.indptr) * mask
    for group in np.unique(row_groups[lengths > 0]).tolist():
        group_rows = np.flatnonzero((row_groups == group) & (lengths > 0))
        offsets = tf.compute_offsets(lengths[group_rows])
        for start, stop in tf.compute_shard_bounds(offsets, -(-offsets[-1] // -(-offsets[-1] // shard_size))):
            yield create_shard(counts.take(group_rows[start:stop]), group_rows[start:stop], group, wording)


def create_shard(counts: tf.Csr, rows: tf.Array, group: int, wording: Wording | None) -> Shard:
    """Return the shard of `counts`, which holds the `rows` of a corpus."""
    is_used = np.zeros(counts.columns, bool)
    is_used[counts.indices] = True
    words, columns = np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int32) - 1
    compact = counts.replace(indices=columns[counts.indices], data=counts.data.astype(np.float32), columns=len(words))
    pairs = cells = np.empty(0, np.int64)
    if wording is not None and group >= 0:
        pairs, cells = wording.find_pairs(words, round_up_to_lanes(wording.pairs.columns))
    return Shard(rows, group, words, compact, pairs, cells)


def compute_pooled_topics(word_counts: tf.Array, beta: float, topic_count: int) -> tf.Array:
    """Return phi in the shape of `word_counts`, (vocabulary, padded topics), with zeros in the padding."""
    smoothed = word_counts + np.float32(max(beta, tf.MIN_PRIOR))
    is_topic = np.arange(word_counts.shape[1]) < topic_count
    smoothed *= (is_topic / smoothed.sum(0, np.float64)).astype(np.float32)
    return smoothed
