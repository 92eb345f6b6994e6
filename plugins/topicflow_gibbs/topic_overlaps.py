"""The overlap of each pair of topics, which decides the merges."""

import numpy as np
from numpy import uint64
from scipy.sparse import csr_array

import topicflow as tf
from topicflow_kernels.jit import jit


def compute_overlaps(counts: csr_array) -> tf.Array:
    """Return sum_i sqrt(counts[i, j] * counts[i, k]), of shape (K, K), for `counts` of shape (n, K)."""
    pair_sums = np.zeros((counts.shape[1], counts.shape[1]), np.float32)
    indptr, topics = counts.indptr.astype(np.int64), counts.indices.astype(np.uint16)
    _accumulate_pairs(indptr, topics, np.sqrt(counts.data, dtype=np.float32), pair_sums)
    return pair_sums + pair_sums.T - np.diag(pair_sums.diagonal())


@jit(allocates=False)
def _accumulate_pairs(indptr: tf.Array, topics: tf.Array, roots: tf.Array, pair_sums: tf.Array) -> None:
    """Add each unordered pair of a row's entries once."""
    for row in range(len(indptr) - 1):
        for first in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            topic, root = topics[first], roots[first]
            for second in range(first, uint64(indptr[row + 1])):
                pair_sums[topic, topics[second]] += root * roots[second]
