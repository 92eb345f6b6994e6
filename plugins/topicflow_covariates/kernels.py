"""The E-step of one row under its own prior. `table` is phi, of shape (words, padded topics), zero in the padding."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels.cvb0 import Float32Array, RowBuffers, TopicParameters, load_row, pad_to_lanes, run_cvb0_sweeps
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.random import draw_uniform
from topicflow_kernels.simd import (
    LANES,
    count_true,
    fma,
    lane_indices,
    load,
    maximum,
    prefix_sum,
    splat,
    store,
    sum_lanes,
    where,
)

_HALF, _ONE = np.float32(0.5), np.float32(1)
_BELOW_ONE = np.float32(1 - 1e-6)  # keeps a draw out of the padding despite rounding errors
_MIN_LOG = np.float32(-30)


class RowState(NamedTuple):
    """The arrays that an E-step reads and overwrites.

    Attributes:
        row_counts: The expected topic counts of each row, of shape (rows, padded topics).
        row_statistics: What the prior's M-step needs of each row, in the same shape.
        assignments: For the sampler, the topic of each unit of each entry, in order.
        word_counts: The expected topic counts of each word, in the shape of the table; empty to skip them.
        likelihoods: The predictive probability of each entry.
    """

    row_counts: Float32Array
    row_statistics: Float32Array
    assignments: NDArray[np.uint16]
    word_counts: Float32Array
    likelihoods: Float32Array

    @classmethod
    def create(cls, row_counts: NDArray[Any], entry_count: int) -> Self:
        """Return the state that starts from `row_counts`, of shape (rows, topics)."""
        padded = pad_to_lanes(row_counts)
        empty = np.zeros(0, np.uint16), np.zeros((0, padded.shape[1]), np.float32)
        return cls(padded, np.zeros_like(padded), *empty, np.zeros(entry_count, np.float32))


@jit(allocates=False)
def infer_dirichlet_rows(
    entries: tuple[Any, Any, Any],
    topics: TopicParameters,
    alphas: Float32Array,
    convergence: tuple[int, float],
    buffers: RowBuffers,
    row_counts: Float32Array,
) -> None:
    """Run CVB0 on each row r with the prior `alphas[r]`."""
    offsets, words, weights = entries
    for row in range(len(offsets) - 1):
        length = load_row(words, weights, offsets[row], offsets[row + 1], buffers)
        for k in range(0, len(topics.alpha), LANES):
            store(topics.alpha, k, load(alphas, (row, k)))
        run_cvb0_sweeps(offsets[row + 1] - offsets[row], topics, convergence[0], convergence[1] * length, buffers)
        for k in range(0, len(topics.alpha), LANES):
            store(row_counts, (row, k), load(buffers.n, k))


@jit(allocates=False)
def sample_dirichlet_rows(
    entries: tuple[Any, Any, Any],
    units: NDArray[np.int32],
    table: Float32Array,
    alphas: Float32Array,
    key: np.uint64,
    is_first_sweep: bool,
    buffers: Float32Array,
    state: RowState,
) -> None:
    """Run one Gibbs sweep with fixed topics, P(z_i = k) ∝ phi_wk (alpha_k + n_k without i). Its statistics are n.

    Entry j is sampled as `units[j]` tokens of equal weight. The expected counts are sums of these probabilities.
    The first sweep samples each token independently, with n from `state.row_counts`. `buffers` has three rows.
    """
    offsets, words, weights = entries
    width, token = table.shape[1], np.uint64(0)
    n, p, cumulative = buffers[0], buffers[1], buffers[2]
    zeros = splat(np.float32(0))
    for row in range(len(offsets) - 1):
        total_weight = np.float32(0)
        for k in range(0, width, LANES):
            store(n, k, load(state.row_counts if is_first_sweep else state.row_statistics, (row, k)))
            total_weight += sum_lanes(load(n, k) + load(alphas, (row, k)))
            store(state.row_counts, (row, k), zeros)
        for j in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            word, weight = words[j], weights[j] / np.float32(units[j])
            moved, z = np.float32(0) if is_first_sweep else weight, _ONE
            for _ in range(units[j]):
                previous, z = np.int32(state.assignments[token]), np.float32(0)
                for k in range(0, width, LANES):
                    others = maximum(load(n, k) - where(lane_indices() == previous - k, splat(moved), 0), 0)
                    products = (others + load(alphas, (row, k))) * load(table, (word, k))
                    sums = prefix_sum(products) + z
                    store(n, k, others)
                    store(p, k, products)
                    store(cumulative, k, sums)
                    z = sums[LANES - 1]
                threshold, topic = draw_uniform(key, token) * _BELOW_ONE * z, 0
                for k in range(0, width, LANES):
                    topic += count_true(load(cumulative, k) <= threshold)
                    counts = load(p, k) * (weight / z)
                    store(state.word_counts, (word, k), load(state.word_counts, (word, k)) + counts)
                    store(state.row_counts, (row, k), load(state.row_counts, (row, k)) + counts)
                for k in range(0, width, LANES):
                    store(n, k, load(n, k) + where(lane_indices() == topic - k, splat(moved), 0))
                if is_first_sweep:
                    state.row_statistics[row, topic] += weight
                state.assignments[token] = topic
                token += np.uint64(1)
            state.likelihoods[j] = z / max(total_weight - moved, z)
        for k in range(0, 0 if is_first_sweep else width, LANES):
            store(state.row_statistics, (row, k), load(n, k))


@jit(allocates=False)
def fit_logistic_normal_rows(
    entries: tuple[Any, Any, Any],
    table: Float32Array,
    means: Float32Array,
    precision: Float32Array,
    convergence: tuple[int, float],
    buffers: Float32Array,
    state: RowState,
) -> None:
    """Fit q(eta) = N(m, diag v) to each row by coordinate ascent (Blei and Lafferty 2007). Its statistics are m.

        gamma_jk ∝ phi_wk exp(m_k),  n = t + P (m - mu),  1 / v_k = P_kk + t_k,  t_k = exp(m_k + v_k / 2)

    P is `precision`, whose rows sum to 0, so t sums to the row's length and is proportional to its expected shares.
    `state.row_counts` holds t, from which the ascent starts. `buffers` has shape (4, padded topics).
    """
    offsets, words, weights = entries
    topic_count, width = precision.shape
    a, n, residuals, log_t = buffers[0], buffers[1], buffers[2], buffers[3]
    scales = state.likelihoods
    for row in range(len(offsets) - 1):
        start, stop, t, m = offsets[row], offsets[row + 1], state.row_counts[row], state.row_statistics[row]
        length = np.float32(0)
        for j in range(start, stop):
            length += weights[j]
        residuals[:] = 0
        for k in range(topic_count):
            log_t[k] = math.log(t[k] + np.float32(1e-6))
            m[k] = max(log_t[k] - _HALF / (precision[k, k] + t[k]), _MIN_LOG)
            _add_scaled_row(residuals, precision, k, m[k] - means[row, k])
        for sweep in range(convergence[0]):
            for k in range(topic_count):
                a[k] = math.exp(m[k])
            _compute_expected_counts(words, weights, start, stop, table, a, scales, n)
            change = np.float32(0)
            for k in range(topic_count):
                v = _ONE / (precision[k, k] + t[k])
                step = (n[k] - t[k] - residuals[k]) / (t[k] + precision[k, k] * (_ONE + _HALF * t[k] * v * v))
                log_t[k] = max(log_t[k] + step / (_ONE + _HALF * max(step, -_HALF * step)), _MIN_LOG)
                new_t = math.exp(log_t[k])
                new_m = max(log_t[k] - _HALF / (precision[k, k] + new_t), _MIN_LOG)
                _add_scaled_row(residuals, precision, k, new_m - m[k])
                change += abs(new_t - t[k])
                t[k], m[k] = new_t, new_m
            if sweep and change <= convergence[1] * length:
                break
        a_sum = t_sum = np.float32(0)
        for k in range(0, width, LANES):
            a_sum, t_sum = a_sum + sum_lanes(load(a, k)), t_sum + sum_lanes(load(t, k))
        for k in range(0, width, LANES):
            store(t, k, load(t, k) * (length / t_sum))
        for j in range(start, stop):
            word = words[j]
            for k in range(0, width if len(state.word_counts) else 0, LANES):
                counts = load(table, (word, k)) * load(a, k)
                store(state.word_counts, (word, k), fma(counts, scales[j], load(state.word_counts, (word, k))))
            scales[j] = weights[j] / (scales[j] * a_sum)


@inline
def _compute_expected_counts(
    words: Any, weights: Any, start: int, stop: int, table: Float32Array, a: Float32Array, scales: Any, n: Any
) -> None:
    """Set scales_j = c_j / sum_k phi_wk a_k, and n_k = a_k sum_j scales_j phi_wk."""
    for j in range(np.uint64(start), np.uint64(stop)):
        products = splat(np.float32(0))
        for k in range(0, len(a), LANES):
            products = fma(load(table, (words[j], k)), load(a, k), products)
        scales[j] = weights[j] / sum_lanes(products)
    for k in range(0, len(a), LANES):
        total = splat(np.float32(0))
        for j in range(np.uint64(start), np.uint64(stop)):
            total = fma(load(table, (words[j], k)), scales[j], total)
        store(n, k, total * load(a, k))


@inline
def _add_scaled_row(vector: Float32Array, matrix: Float32Array, row: int, scale: Any) -> None:
    for k in range(0, len(vector), LANES):
        store(vector, k, fma(load(matrix, (row, k)), scale, load(vector, k)))


@jit(allocates=False)
def sum_posterior_covariances(precision: Float32Array, counts: Float32Array, matrix: Float32Array, total: Any) -> None:
    """Add (P + diag t)^-1 to `total` for each row t of `counts`, by Gauss-Jordan elimination in the buffer `matrix`."""
    topic_count, width = precision.shape
    for row in range(len(counts)):
        for i in range(topic_count):
            for k in range(0, width, LANES):
                store(matrix, (i, k), load(precision, (i, k)))
            matrix[i, i] += counts[row, i]
        for pivot in range(topic_count):
            reciprocal, matrix[pivot, pivot] = _ONE / matrix[pivot, pivot], _ONE
            for k in range(0, width, LANES):
                store(matrix, (pivot, k), load(matrix, (pivot, k)) * reciprocal)
            matrix[pivot, pivot] += _ONE  # so that the elimination leaves -factor * reciprocal in the pivot's column
            for i in range(topic_count):
                if i != pivot:
                    factor = -matrix[i, pivot]
                    for k in range(0, width, LANES):
                        store(matrix, (i, k), fma(load(matrix, (pivot, k)), factor, load(matrix, (i, k))))
            matrix[pivot, pivot] = reciprocal
        for i in range(topic_count):
            for k in range(0, width, LANES):
                store(total, (i, k), load(total, (i, k)) + load(matrix, (i, k)))


@jit(allocates=False)
def add_rows(source: Float32Array, rows: NDArray[np.int64], target: Float32Array) -> None:
    """Compute `target[rows] += source` without temporary arrays."""
    for i in range(len(rows)):
        _add_scaled_row(target[rows[i]], source, i, _ONE)
