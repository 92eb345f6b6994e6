"""Compact storage of sparse term counts, and their TF-IDF weights."""

import numpy as np

import topicflow as tf
from topicflow_kernels.tfidf import compute_term_weights
from topicflow_similarity.passages import narrow_integers
from topicflow_similarity.row_operations import get_local_context
lazy from topicflow_similarity.sparse_kernels import pack_rows, unpack_rows, weight_rows

_SHARD_ENTRIES = 1 << 17
_MAX_ENTRY_BYTES = 10  # two varints of 32 bits


class PackedCounts(tf.Artifact, stored_name="topicflow_similarity.PackedCounts"):
    """A sparse matrix of positive counts as variable-length integers."""

    entry_counts: tf.Array
    """The number of entries of each row."""
    data: tf.Array
    columns: int

    @classmethod
    def of(cls, counts: tf.Csr, ctx: tf.Context) -> PackedCounts:
        """Pack `counts`, whose indices ascend in each row."""
        data = tf.concatenate(ctx.map(_pack_shard, counts.split_shards(_SHARD_ENTRIES)), np.uint8)
        return cls(entry_counts=narrow_integers(np.diff(counts.indptr)), data=data, columns=counts.columns)

    def unpack(self) -> tf.Csr:
        """Return the matrix, with int32 counts."""
        indptr = tf.compute_offsets(self.entry_counts)
        indices, counts = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.int32)
        unpack_rows(self.data, indptr, indices, counts)
        return tf.Csr(indptr=indptr, indices=indices, data=counts, columns=self.columns)


def _pack_shard(counts: tf.Csr) -> tf.Array:
    buffer = np.empty(_MAX_ENTRY_BYTES * len(counts.data), np.uint8)
    return buffer[: pack_rows(counts.indptr, counts.indices, counts.data.astype(np.int32, copy=False), buffer)]


def weight_counts(counts: tf.Csr, idf: tf.Array, out: tf.Array, ctx: tf.Context) -> tf.Csr:
    """Return the unit TF-IDF rows of int32 `counts`, with the float32 array `out` as their data."""
    count_weights = compute_term_weights(
        np.arange(counts.data.max(initial=0) + 1, dtype=np.float32), np.ones(1, np.float32)
    )
    shards = (counts.indptr[start : stop + 1] for start, stop in tf.compute_shard_bounds(counts.indptr, _SHARD_ENTRIES))
    list(get_local_context(ctx).map(weight_rows, shards, counts.indices, counts.data, count_weights, idf, out))
    return counts.replace(data=out)
