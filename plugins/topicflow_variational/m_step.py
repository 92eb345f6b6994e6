"""Kernels that update the word-topic counts N, each for the words `start:stop`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels.cvb0 import PREFETCH_DISTANCE, Float32Array
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.random import draw_bits, fill_uniform
from topicflow_kernels.simd import (
    LANES,
    convert,
    fma,
    lane_indices,
    load,
    maximum,
    prefetch,
    splat,
    store,
    sum_lanes,
    where,
)
from topicflow_variational.special_functions import exp_digamma, log, log_gamma
from topicflow_variational.sufficient_statistics import BLOCK_SIZE, SufficientStatistics

_MIN_RELATIVE_COUNT = 1e-15  # relative to the word's frequency; keeps decaying counts out of the slow subnormal range


class CountTable(NamedTuple):
    """N, of shape (words, padded topics): the expected counts plus pseudo-counts, which are also held in CSR form."""

    counts: Float32Array
    block_totals: Float32Array
    """The column sums of each block of words, excluding pseudo-counts."""
    word_totals: Float32Array
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    pseudo_counts: Float32Array


@jit(allocates=False)
def initialize_counts(
    start: int,
    stop: int,
    table: CountTable,
    uniforms: Float32Array,
    mean: Float32Array,
    shares: Float32Array,
    noise: float,
    key: Any,
) -> None:
    """Add mean_w * shares_k to N_wk, and multiply it by a uniform factor in 1 ± `noise`. `uniforms` is a buffer."""
    for w in range(start, stop):
        _add_pseudo_counts(table, w, np.float32(-1))
        fill_uniform(draw_bits(key, w), uniforms)
        for k in range(0, len(uniforms), LANES):
            n = fma(load(shares, k), mean[w], maximum(load(table.counts, (w, k)), 0))
            store(table.counts, (w, k), n * fma(load(uniforms, k), 2 * noise, 1 - noise))
        _finalize_word(table, w)


@jit(allocates=False)
def update_counts(
    start: int,
    stop: int,
    table: CountTable,
    word_statistics: SufficientStatistics,
    retention: np.float32,
    gain: np.float32,
) -> None:
    """Set N <- retention * N + gain * S, where S sums the statistics of all threads, and reset those to zero."""
    counts, cells, is_touched = table.counts, word_statistics.cells, word_statistics.is_touched
    zeros = splat(np.int32(0))
    for w in range(start, stop):
        _add_pseudo_counts(table, w, np.float32(-1))
        for thread_index in range(len(cells) if w + PREFETCH_DISTANCE < stop else 0):
            for k in range(0, counts.shape[1] if is_touched[thread_index, w + PREFETCH_DISTANCE] else 0, LANES):
                prefetch(cells, (thread_index, w + PREFETCH_DISTANCE, k))
        gain_w = gain / word_statistics.units[w]
        min_count = table.word_totals[w] * np.float32(_MIN_RELATIVE_COUNT)
        for k in range(0, counts.shape[1], LANES):
            units_sum = zeros
            for thread_index in range(len(cells)):
                if is_touched[thread_index, np.uint64(w)]:
                    units_sum += load(cells, (thread_index, w, k))
                    store(cells, (thread_index, w, k), zeros)
            n = fma(convert(units_sum, np.float32), gain_w, load(counts, (w, k)) * retention)
            store(counts, (w, k), maximum(n, min_count))
        for thread_index in range(len(cells)):
            is_touched[thread_index, w] = False
        _finalize_word(table, w)


@jit(allocates=False)
def sum_topic_totals(
    block_totals: Float32Array, prior_totals: NDArray[np.float64], totals: NDArray[np.float64]
) -> None:
    """Set `totals` to the column sums of `block_totals` plus `prior_totals`."""
    for k in range(len(totals)):
        totals[k] = prior_totals[k]
    for block in range(len(block_totals)):
        for k in range(len(totals)):
            totals[k] += block_totals[block, k]


@jit(allocates=False)
def compute_weights(start: int, stop: int, counts: Float32Array, beta: float, weights: Float32Array) -> None:
    """Set weights = exp(psi(N + beta))."""
    for w in range(start, stop):
        for k in range(0, counts.shape[1], LANES):
            store(weights, (w, k), exp_digamma(load(counts, (w, k)) + beta, np.float32(0)))


@jit(allocates=False)
def compute_word_bound_terms(
    counts: Float32Array, weights: Float32Array, topic_count: int, beta: float, terms: NDArray[np.float64]
) -> None:
    """Set terms[w] = sum_k log Gamma(N_wk + beta) - log Gamma(beta) - N_wk log weights_wk."""
    prior = log_gamma(splat(np.float32(beta)))
    for w in range(len(counts)):
        total = splat(np.float32(0))
        for k in range(0, topic_count, LANES):
            n = load(counts, (w, k))
            total += where(
                lane_indices() < topic_count - k, log_gamma(n + beta) - prior - n * log(load(weights, (w, k))), 0
            )
        terms[w] = sum_lanes(total)


@inline
def _finalize_word(table: CountTable, w: int) -> None:
    """Add word `w` to its block's totals, then restore its pseudo-counts."""
    counts, totals, carry = table.counts, table.block_totals, np.float32(w % BLOCK_SIZE > 0)
    for k in range(0, counts.shape[1], LANES):
        store(totals, (w // BLOCK_SIZE, k), fma(load(totals, (w // BLOCK_SIZE, k)), carry, load(counts, (w, k))))
    _add_pseudo_counts(table, w, np.float32(1))


@inline
def _add_pseudo_counts(table: CountTable, w: int, sign: Any) -> None:
    for entry in range(table.indptr[w], table.indptr[w + 1]):
        table.counts[w, table.indices[entry]] += sign * table.pseudo_counts[entry]
