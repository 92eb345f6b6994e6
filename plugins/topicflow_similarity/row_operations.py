"""Operations on dense and sparse matrices."""

import numpy as np

import topicflow as tf
lazy from topicflow_similarity.sparse_kernels import increment_counts, scatter_columns

_MIN_SHARD_ENTRIES = 1 << 17
_DENSE_ROW_COST = 64  # in sparse entries


def get_local_context(ctx: tf.Context) -> tf.Context:
    """Return a context whose tasks share this process's memory: `ctx`, unless it runs them on a cluster."""
    return tf.Context(ctx.threads) if ctx.executor.remote else ctx


def split_product_shards(rows: tf.Csr) -> list[tf.Csr]:
    """Return shards of `rows` whose products with a dense table fit in the CPU cache, however short the rows are."""
    costs = rows.indptr + _DENSE_ROW_COST * np.arange(len(rows) + 1)
    return [rows.slice(start, stop) for start, stop in tf.compute_shard_bounds(costs, _MIN_SHARD_ENTRIES)]


def compute_row_norms(vectors: tf.Array) -> tf.Array:
    """Return the L2 norm of each row, with a last axis of length 1."""
    return np.sqrt(np.einsum("...j,...j->...", vectors, vectors))[..., None]


def normalize_l2(vectors: tf.Array, out: tf.Array | None = None) -> tf.Array:
    """Return `vectors` scaled to unit L2 norm along the last axis. A zero vector stays zero."""
    return np.divide(vectors, np.maximum(compute_row_norms(vectors), np.float32(1e-12)), out=out)


def count_indices(indices: tf.Array, size: int) -> tf.Array:
    """Return `np.bincount(indices, minlength=size)` as int32, without a copy of `indices` and without the GIL."""
    counts = np.zeros(size, np.int32)
    increment_counts(indices, counts)
    return counts


class ColumnCounts:
    """The number of entries in each column of `matrix`, by shard, so that the shards can be transposed in parallel.

    Attributes:
        totals: The number of rows that contain each column.
    """

    def __init__(self, matrix: tf.Csr, ctx: tf.Context) -> None:
        self._matrix, self._ctx = matrix, get_local_context(ctx)
        shard_entries = max(_MIN_SHARD_ENTRIES, matrix.columns, len(matrix.data) // ctx.threads + 1)
        self._bounds = tf.compute_shard_bounds(matrix.indptr, shard_entries)
        shards = (matrix.slice(*bounds).indices for bounds in self._bounds)
        self._counts = np.stack(list(self._ctx.map(count_indices, shards, matrix.columns)))
        self.totals = self._counts.sum(0)

    def transpose(self, columns: tf.Array) -> tf.Csr:
        """Return the transpose of the distinct `columns` of the matrix, with ascending indices in each row."""
        matrix, indptr = self._matrix, tf.compute_offsets(self.totals[columns])
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], matrix.data.dtype)
        starts = np.full(matrix.columns, -len(matrix) - 1)  # stays negative when a column's counts are added
        starts[columns] = indptr[:-1]

        def scatter_shard(shard: int) -> None:
            cursors = starts + self._counts[:shard].sum(0, dtype=np.int32)
            scatter_columns(matrix.indptr, matrix.indices, matrix.data, *self._bounds[shard], cursors, indices, data)

        list(self._ctx.map(scatter_shard, range(len(self._bounds))))
        return tf.Csr(indptr=indptr, indices=indices, data=data, columns=len(matrix))


def invert_indices(indices: tf.Array, size: int) -> tf.Array:
    """Return an int32 array of shape (size,) with the position of each value in `indices`, or -1 if it is absent."""
    positions = np.full(size, -1, np.int32)
    positions[indices] = np.arange(len(indices))
    return positions
