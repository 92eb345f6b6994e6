"""Multiplication of sparse or dense rows by a dense table.

Unlike with BLAS, a row's result is bit-identical in any batch and on any thread.
"""

from typing import Any, NamedTuple, Self

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.simd import aligned_zeros, fma, load_lanes, prefetch, splat_lanes, store

PANEL_WIDTH = 64  # output columns whose accumulators fit in registers
_PREFETCH_DISTANCE = 20  # sparse entries
_CACHE_LINE_FLOATS = 16


class MatmulOperands(NamedTuple):
    """CSR rows and a table. Column c is multiplied by `table[slots[c]]`, or skipped if `slots[c]` is negative."""

    indptr: tf.Array
    indices: tf.Array
    """Empty for dense rows, whose column c is multiplied by `table[c]`."""
    data: tf.Array
    slots: tf.Array
    table: tf.Array

    @classmethod
    def of(cls, rows: tf.Csr | tf.Array, table: tf.Array, slots: tf.Array | None = None) -> Self:
        """Return the kernel layout of the arguments of `multiply_rows`."""
        if isinstance(rows, tf.Csr):
            slots = np.arange(len(table), dtype=np.int32) if slots is None else slots
            return cls(rows.indptr, rows.indices, rows.data, slots, table)
        empty = np.empty(0, np.int32)
        return cls(np.arange(len(rows) + 1, dtype=np.int64) * rows.shape[1], empty, rows.ravel(), empty, table)


def multiply_rows(
    rows: tf.Csr | tf.Array, table: tf.Array, slots: tf.Array | None = None, out: tf.Array | None = None
) -> tf.Array:
    """Return `rows @ table`.

    Args:
        rows: A sparse or dense matrix, of shape (rows, columns).
        table: A float32 matrix whose width is a multiple of PANEL_WIDTH.
        slots: For sparse `rows`, each column's row in `table`, or a negative value to skip it. Default: the identity.
        out: A C-contiguous array to overwrite with the result.

    Returns:
        A float32 array of shape (rows, table width).
    """
    out = aligned_zeros((len(rows), table.shape[1]), np.float32) if out is None else out
    _multiply_rows(MatmulOperands.of(rows, table, slots), out)
    return out


def multiply_transposed(left: tf.Array, right: tf.Array) -> tf.Array:
    """Return `left @ right.T` in float32. For small matrices, BLAS can spend milliseconds on waking its threads."""
    table = aligned_zeros((right.shape[1], -(-len(right) // PANEL_WIDTH) * PANEL_WIDTH), np.float32)
    table[:, : len(right)] = right.T
    return multiply_rows(np.ascontiguousarray(left, np.float32), table)[:, : len(right)]


@jit(allocates=False)
def _multiply_rows(operands: MatmulOperands, out: tf.Array) -> None:
    for row in range(len(out)):
        for column in range(0, out.shape[1], PANEL_WIDTH):
            zeros = splat_lanes(np.float32(0), PANEL_WIDTH)
            store(out, (row, column), accumulate_row_product(operands, row, column, zeros, True))


@inline
def accumulate_row_product(operands: MatmulOperands, row: int, column: int, sums: Any, prefetches: bool) -> Any:
    """Return `sums` plus the product of `row` with the PANEL_WIDTH table columns that start at `column`.

    `prefetches` is for a table that exceeds the CPU cache.
    """
    indptr, indices, data, slots, table = operands
    start = indptr[row]
    for i in range(start, indptr[row + 1]):
        if prefetches and i + _PREFETCH_DISTANCE < len(indices):
            upcoming_slot = slots[np.uint64(indices[np.uint64(i + _PREFETCH_DISTANCE)])]
            for offset in range(0, PANEL_WIDTH, _CACHE_LINE_FLOATS):
                prefetch(table, (upcoming_slot, column + offset))
        slot = slots[np.uint64(indices[np.uint64(i)])] if len(indices) else i - start
        if slot >= 0:
            sums = fma(data[np.uint64(i)], load_lanes(table, (slot, column), PANEL_WIDTH), sums)
    return sums
