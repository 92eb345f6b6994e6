"""Kernels for dense count tables, which are flat arrays of padded rows."""

import numpy as np

import topicflow as tf
from topicflow_gibbs.categorical import LANES
from topicflow_kernels import simd
from topicflow_kernels.jit import jit
from topicflow_kernels.simd import load_lanes


@jit(allocates=False)
def compress_rows(table: tf.Array, width: int, indptr: tf.Array, indices: tf.Array, data: tf.Array) -> None:
    """Write the nonzero entries of `table`, a flat array of rows of length `width`, in CSR format."""
    entry_count = 0
    for row in range(len(indptr) - 1):
        for start in range(0, width, 64):
            nonzero_mask = 0
            for k in range(start, min(start + 64, width), LANES):
                nonzero_mask |= simd.bitmask(load_lanes(table, row * width + k, LANES) != 0) << (k - start)
            while nonzero_mask:
                k = start + simd.count_trailing_zeros(nonzero_mask)
                indices[np.uint64(entry_count)] = k
                data[np.uint64(entry_count)] = table[np.uint64(row * width + k)]
                entry_count += 1
                nonzero_mask &= nonzero_mask - 1
        indptr[row + 1] = entry_count


@jit(allocates=False)
def count_row_topics(rows: tf.Array, z: tf.Array, n_dk: tf.Array) -> None:
    """Add each token to `n_dk`, given the offset of its row."""
    for token in range(len(z)):
        n_dk[rows[token] + z[token]] += 1


@jit(allocates=False)
def add_table(table: tf.Array, sums: tf.Array) -> None:
    """Add `table` to `sums`. NumPy would convert between their dtypes through a buffer."""
    for index in range(len(table)):
        sums[index] += table[index]
