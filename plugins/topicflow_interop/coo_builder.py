"""Conversion between count matrices and (row, column, count) entries, the coordinate format that other tools use."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

import topicflow as tf
lazy from topicflow_kernels.tfidf import iter_document_counts

# Without this limit, a header of a few bytes could request an arbitrarily large allocation.
MAX_UNUSED_INDICES = 2_000_000
_MAX_INT32 = 2**31 - 1
_ENTRIES_PER_SHARD = 1 << 20


class CooBuilder:
    """Builds a sparse matrix from zero-based entries in any order. Duplicate entries are summed."""

    def __init__(self, source_name: str) -> None:
        self._source_name = source_name
        self._rows = tf.ArrayBuilder(np.int32)
        self._columns = tf.ArrayBuilder(np.int32)
        self._counts = tf.ArrayBuilder(np.float64)
        self._is_sorted = self._is_integer = True
        self._row_count = 0
        self.column_count = 0
        """The largest column index so far, plus one."""

    def __len__(self) -> int:
        return len(self._counts)

    def add_entries(self, rows: tf.Array, columns: tf.Array, counts: tf.Array) -> None:
        """Append entries, given as three arrays of equal length."""
        if not len(counts):
            return
        self._is_sorted &= bool(rows[0] >= self._row_count - 1 and (np.diff(rows) >= 0).all())
        self._is_integer &= bool((np.floor(counts) == counts).all())
        self._row_count = max(self._row_count, int(rows.max()) + 1)
        self.column_count = max(self.column_count, int(columns.max()) + 1)
        self._rows.append(rows)
        self._columns.append(columns)
        self._counts.append(counts)

    def build_matrix(self, row_count: int, column_count: int) -> tf.Csr:
        """Return the matrix of shape (row_count, column_count): int32 if all counts are integers, else float32."""
        check_dimension(self._source_name, max(row_count, column_count), len(self))
        rows, columns, counts = self._rows.finish(), self._columns.finish(), self._counts.finish()
        if not self._is_sorted:
            order = np.argsort(rows, kind="stable")
            rows, columns, counts = rows[order], columns[order], counts[order]
        indptr = np.searchsorted(rows, np.arange(row_count + 1, dtype=np.int32))
        matrix = tf.Csr(indptr=indptr, indices=columns, data=counts, columns=column_count)
        return tf.Csr.concat(map(self._sum_duplicates, matrix.split_shards(_ENTRIES_PER_SHARD)))

    def _sum_duplicates(self, shard: tf.Csr) -> tf.Csr:
        summed = tf.Csr.of(shard.matrix)
        if not is_valid_count(summed.data).all():
            raise tf.UserError(f"{self._source_name}: a word's counts in one document sum to more than 2^31 - 1")
        return summed.replace(data=summed.data.astype(np.int32 if self._is_integer else np.float32))


def check_dimension(source_name: str, dimension: int, entry_count: int) -> None:
    """Raise UserError if `dimension` exceeds `entry_count` by more than MAX_UNUSED_INDICES."""
    if dimension > entry_count + MAX_UNUSED_INDICES:
        raise tf.UserError(
            f"{source_name} has document or word indices up to {dimension:,} but only {entry_count:,} entries; "
            f"the limit is {MAX_UNUSED_INDICES:,} more than the entry count. Use consecutive indices."
        )


def is_valid_count(values: tf.Array) -> tf.Array:
    """Return a mask of the values in [0, 2^31)."""
    return (values >= 0) & (values < 2**31)


def is_valid_index(values: tf.Array, size: int = _MAX_INT32) -> tf.Array:
    """Return a mask of the values that are integers in [0, size)."""
    return (values >= 0) & (values < min(size, _MAX_INT32)) & (np.floor(values) == values)


def to_unique_strings(values: Iterable[object], source_name: str) -> tf.Strings:
    """Convert `values` to strings, raising UserError on a duplicate."""
    positions: dict[str, int] = {}
    for position, value in enumerate(map(str, values), 1):
        if (first_position := positions.setdefault(value, position)) != position:
            raise tf.UserError(
                f"{source_name} has {value[:80]!r} twice, at positions {first_position} and {position} (1-based)"
            )
    return tf.Strings.of(positions)


def iter_documents(bow: tf.Bow) -> Iterator[list[tuple[int, float]]]:
    """Yield each document as a list of (word index, count), summed over its passages."""
    for counts in iter_document_counts(bow):
        pairs = list(zip(counts.indices.tolist(), counts.data.tolist(), strict=True))
        yield from (pairs[start:stop] for start, stop in pairwise(counts.indptr.tolist()))
