"""A sparse matrix that is stored and read without importing SciPy."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
lazy from scipy.sparse import csr_array

from topicflow.artifacts.arrays import Array, ArrayBuilder, compute_offsets, compute_shard_bounds, gather_ranges
from topicflow.artifacts.base import Artifact

SHARD_ENTRIES = 1 << 20


class Csr(Artifact, stored_name="topicflow.Csr"):
    """Compressed sparse rows: int64 `indptr` from 0, and in each row ascending, distinct int32 `indices`."""

    indptr: Array
    indices: Array
    data: Array
    columns: int

    @classmethod
    def of(cls, matrix: Any) -> Csr:
        """Convert a 2-d NumPy array or a `scipy.sparse` matrix, without modifying it."""
        if isinstance(matrix, np.ndarray):
            nonzero = matrix != 0
            indices = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)[nonzero]
            indptr = compute_offsets(nonzero.sum(1))
            return cls(indptr=indptr, indices=indices, data=matrix[nonzero], columns=matrix.shape[1])
        matrix = matrix.tocsr()
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        return cls(indptr=indptr, indices=indices, data=matrix.data, columns=int(matrix.shape[1]))

    @classmethod
    def concat(cls, parts: Iterable[Csr]) -> Csr:
        """Stack one or more `parts` as they are produced, in bounded memory. The result is as wide as the widest."""
        first = next(parts := iter(parts))
        lengths, indices, data = ArrayBuilder(np.int64), ArrayBuilder(np.int32), ArrayBuilder(first.data.dtype)
        columns = 0
        for part in chain([first], parts):
            lengths.append(np.diff(part.indptr))
            indices.append(part.indices)
            data.append(part.data)
            columns = max(columns, part.columns)
        indptr = compute_offsets(lengths.finish())
        return cls(indptr=indptr, indices=indices.finish(), data=data.finish(), columns=columns)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self), self.columns

    @property
    def matrix(self) -> csr_array:
        """A SciPy view of the same arrays, which may be read-only."""
        # With an int64 `indptr`, SciPy would copy `indices` to int64.
        indptr = self.indptr.astype(np.int32) if self.indptr[-1] < 2**31 else self.indptr
        return csr_array((self.data, self.indices, indptr), shape=self.shape)

    def get_entry_rows(self) -> Array:
        """Return the row index of each stored entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))

    def dense(self, dtype: DTypeLike = np.float64) -> Array:
        """Return the matrix as a dense array."""
        dense = np.zeros(self.shape, dtype)
        dense[self.get_entry_rows(), self.indices] = self.data
        return dense

    def take(self, rows: ArrayLike) -> Csr:
        """Return a copy of the rows at these indices."""
        entries, indptr = gather_ranges(self.indptr, rows)
        return Csr(indptr=indptr, indices=self.indices[entries], data=self.data[entries], columns=self.columns)

    def slice(self, start: int, stop: int) -> Csr:
        """Return a view of rows `start:stop`."""
        indptr = self.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Csr(
            indptr=indptr - indptr[0], indices=self.indices[entries], data=self.data[entries], columns=self.columns
        )

    def split_shards(self, entries: int = SHARD_ENTRIES) -> list[Csr]:
        """Return views of consecutive rows with about `entries` stored entries each; always at least one."""
        return [self.slice(start, stop) for start, stop in compute_shard_bounds(self.indptr, entries)]

    def sum_rows(self) -> Array:
        """Return the float64 sum of each row."""
        sums = [np.bincount(shard.get_entry_rows(), shard.data, len(shard)) for shard in self.split_shards()]
        return np.concatenate(sums)

    def sum_columns(self) -> Array:
        """Return the float64 sum of each column."""
        sums = (np.bincount(shard.indices, shard.data, self.columns) for shard in self.split_shards())
        return sum(sums, np.zeros(self.columns))

    def format_summary(self) -> str:
        return f"{len(self):,} x {self.columns:,}, {len(self.data):,} entries"

    def __len__(self) -> int:
        return len(self.indptr) - 1
