"""The E-step of pLSI. One kernel serves both updates: on the counts for theta, and on their transpose for phi."""

import math
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_kernels.cvb0 import PREFETCH_DISTANCE, Float32Array
from topicflow_kernels.jit import jit
from topicflow_kernels.simd import LANES, aligned_zeros, fma, load, prefetch, splat, store, sum_lanes

_MIN_PROBABILITY = 1e-15  # keeps a product of two a normal float32; subnormals are a hundred times slower
_SHARD_CELLS = 1 << 23


def compute_expected_counts(
    counts: tf.Csr, row_factors: Float32Array, column_factors: Float32Array, ctx: tf.Context
) -> Float32Array:
    """Compute n_rk = sum_c counts_rc a_rk b_ck / p_rc, where p_rc = sum_k a_rk b_ck.

    Args:
        counts: Shape (rows, columns).
        row_factors: a, shape (rows, padded topics).
        column_factors: b, shape (columns, padded topics).
        ctx: Gives the number of threads.

    Returns:
        n, shape (rows, padded topics).
    """
    return _run_e_step(counts, row_factors, column_factors, ctx, with_likelihood=False)[0]


def compute_scored_counts(
    counts: tf.Csr, row_factors: Float32Array, column_factors: Float32Array, ctx: tf.Context
) -> tuple[Float32Array, float]:
    """Return the result of `compute_expected_counts`, and the mean of log p_rc over the tokens."""
    expected, log_likelihoods = _run_e_step(counts, row_factors, column_factors, ctx, with_likelihood=True)
    return expected, float(log_likelihoods.sum() / counts.data.sum(dtype=np.float64))


def normalize_counts(counts: Float32Array, topic_count: int, axis: int, power: float = 1) -> Float32Array:
    """Return `counts` normalized along `axis` and raised to `power`. Columns from `topic_count` on are zero."""
    totals = counts.sum(axis, np.float64, keepdims=True)
    probabilities = aligned_zeros(counts.shape, np.float32)
    np.multiply(counts, (1 / np.maximum(totals, 1e-30)).astype(np.float32), out=probabilities)
    np.maximum(probabilities, _MIN_PROBABILITY, out=probabilities)
    if power != 1:
        probabilities **= np.float32(power)
    probabilities[:, topic_count:] = 0
    return probabilities


def _run_e_step(
    counts: tf.Csr, row_factors: Float32Array, column_factors: Float32Array, ctx: tf.Context, with_likelihood: bool
) -> tuple[Float32Array, tf.Array]:
    expected, log_likelihoods = aligned_zeros(row_factors.shape, np.float32), np.zeros(len(row_factors))
    csr_arrays = counts.indptr, counts.indices, counts.data

    def process_shard(bounds: tuple[int, int]) -> None:
        _accumulate_rows(*bounds, *csr_arrays, row_factors, column_factors, with_likelihood, expected, log_likelihoods)

    # Each row is summed by one thread, so the result is independent of the thread count. The context is local because
    # a cluster would have to receive both factor matrices in every pass.
    shards = tf.compute_shard_bounds(counts.indptr, _SHARD_CELLS // row_factors.shape[1])
    list(tf.Context(min(ctx.threads, len(shards))).map(process_shard, shards))
    return expected, log_likelihoods


@jit(allocates=False)
def _accumulate_rows(
    start: int,
    stop: int,
    indptr: Any,
    indices: Any,
    data: Any,
    row_factors: Any,
    column_factors: Any,
    with_likelihood: bool,
    expected: Any,
    log_likelihoods: Any,
) -> None:
    width = row_factors.shape[1]
    for row in range(start, stop):
        log_likelihood = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            column, prefetch_column = indices[entry], indices[min(entry + PREFETCH_DISTANCE, len(indices) - 1)]
            terms = splat(np.float32(0))
            for k in range(0, width, LANES):
                prefetch(column_factors, (prefetch_column, k))
                terms = fma(load(row_factors, (row, k)), load(column_factors, (column, k)), terms)
            probability = sum_lanes(terms)
            ratio = data[entry] / probability
            for k in range(0, width, LANES):
                products = load(column_factors, (column, k)) * load(row_factors, (row, k))
                store(expected, (row, k), fma(products, ratio, load(expected, (row, k))))
            if with_likelihood:
                log_likelihood += np.float64(data[entry]) * math.log(probability)
        log_likelihoods[row] = log_likelihood
