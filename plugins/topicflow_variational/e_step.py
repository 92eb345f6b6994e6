"""The E-steps. Each fits rows to fixed topics and adds the expected counts to one thread's sufficient statistics."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels.cvb0 import (
    GROUP_SIZE,
    PREFETCH_DISTANCE,
    Float32Array,
    RowBuffers,
    TopicParameters,
    load_row,
    run_cvb0_sweeps,
    sum_four_vectors,
)
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.simd import (
    LANES,
    convert,
    fma,
    lane_indices,
    load,
    load_lanes,
    max_lanes,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    sum_lanes,
    where,
)
from topicflow_variational.special_functions import (
    INVERSE_GOLDEN_RATIO,
    digamma_difference,
    exp_digamma,
    log,
    log_gamma,
)
from topicflow_variational.sufficient_statistics import SufficientStatistics

_QUANTUM = 2.0**-14  # per-row terms are rounded to multiples of this, so that their sum is exact in any order


class RowSelection(NamedTuple):
    """The rows `row_indices` of a CSR matrix, with a dither value in [0, 1) for each."""

    offsets: NDArray[np.int64]
    words: NDArray[np.int32]
    weights: NDArray[Any]
    row_indices: NDArray[np.int64]
    dither: Float32Array


class ConvergenceCriteria(NamedTuple):
    """A row's fit stops after `max_sweeps`, or when its topic shares change by at most `tolerance` in L1 norm."""

    max_sweeps: int
    tolerance: float


class EStepStatistics(NamedTuple):
    """Sums over rows, accumulated in place by the kernels.

    Attributes:
        log_likelihood: The objective, of shape (1,).
        alpha_denominator: The denominator of Minka's fixed-point update, of shape (1,).
        alpha_numerator: Its numerator, of shape (padded topics,), or empty if alpha is not being learned.
    """

    log_likelihood: NDArray[np.float64]
    alpha_denominator: NDArray[np.float64]
    alpha_numerator: NDArray[np.float64]

    @classmethod
    def combine(cls, parts: Iterable[Self]) -> Self:
        """Return the elementwise sum of `parts`."""
        return cls(*(np.sum(field, 0) for field in zip(*parts, strict=True)))

    def estimate_alpha(self, topic_count: int) -> NDArray[np.float64]:
        """Return the next alpha. A weak prior at 1 / topic_count keeps it positive for unused topics."""
        return (self.alpha_numerator[:topic_count] + 1) / (self.alpha_denominator + topic_count)


@jit(allocates=False)
def run_collapsed_e_step(
    rows: RowSelection,
    topics: TopicParameters,
    criteria: ConvergenceCriteria,
    buffers: RowBuffers,
    word_statistics: SufficientStatistics,
    thread_index: int,
    statistics: EStepStatistics,
) -> None:
    """Run CVB0 on each row. The objective is the log probability of each word given the row's other words."""
    words, c, norm, gamma = buffers.words, buffers.c, buffers.norm, buffers.gamma
    alpha_sum = _sum_array(topics.alpha)
    for i in range(len(rows.row_indices)):
        entry_count, length = _load_selected_row(rows, i, buffers)
        sweep_count = min(criteria.max_sweeps, _get_sweep_count(max(entry_count, length)))
        run_cvb0_sweeps(entry_count, topics, sweep_count, criteria.tolerance * length, buffers)
        dither = _compute_topic_dither(rows.dither[i], buffers.a)
        for j in range(entry_count):
            w = words[j]
            next_word = words[j + PREFETCH_DISTANCE]
            units = c[j] * norm[j] * word_statistics.units[words[j]]
            word_statistics.is_touched[thread_index, w] = True
            for k in range(0, len(dither), LANES):
                _accumulate_units(
                    word_statistics, thread_index, w, next_word, k, fma(load(gamma, (j, k)), units, load(dither, k))
                )
        denominator = alpha_sum + max(length - 1, 0)
        _add_quantized(
            statistics.log_likelihood, -_sum_weighted_logs(entry_count, c, norm) - length * math.log(denominator)
        )
        _accumulate_alpha_statistics(statistics, topics.alpha, alpha_sum, buffers.n)


@jit(allocates=False)
def run_mean_field_e_step(
    rows: RowSelection,
    topics: TopicParameters,
    criteria: ConvergenceCriteria,
    buffers: RowBuffers,
    word_statistics: SufficientStatistics,
    thread_index: int,
    statistics: EStepStatistics,
) -> None:
    """Run the E-step of Blei, Ng and Jordan 2003, "Latent Dirichlet allocation", with B = table * scale.

        n_k = sum_j c_j e_k B_wk / Z_j,  Z_j = sum_k e_k B_wk,  e_k ∝ exp(psi(alpha_k + n_k))

    The objective is the rows' part of the evidence lower bound.
    """
    table, _, alpha, _ = topics
    words, c, norm, n = buffers.words, buffers.c, buffers.norm, buffers.n
    e, weighted = buffers.gamma[0], buffers.gamma[1]
    alpha_sum = _sum_array(alpha)
    for i in range(len(rows.row_indices)):
        entry_count, length = _load_selected_row(rows, i, buffers)
        run_mean_field_sweeps(entry_count, topics, criteria.max_sweeps, criteria.tolerance * length, buffers)
        dither = _compute_topic_dither(rows.dither[i], buffers.a)
        for j in range(entry_count):
            w, next_word, units = words[j], words[j + PREFETCH_DISTANCE], c[j] * word_statistics.units[words[j]]
            word_statistics.is_touched[thread_index, w] = True
            for k in range(0, len(e), LANES):
                gamma = load(table, (w, k)) * load(weighted, k) * norm[j]
                _accumulate_units(word_statistics, thread_index, w, next_word, k, fma(gamma, units, load(dither, k)))
        theta_terms = _compute_theta_bound_terms(alpha, n, e) - math.lgamma(alpha_sum + length) + math.lgamma(alpha_sum)
        _add_quantized(statistics.log_likelihood, theta_terms - _sum_weighted_logs(entry_count, c, norm))
        _accumulate_alpha_statistics(statistics, alpha, alpha_sum, n)


@inline
def run_mean_field_sweeps(
    entry_count: int, topics: TopicParameters, max_sweeps: int, tolerance: float, buffers: RowBuffers
) -> None:
    """Update the row in `buffers` until a sweep changes n by at most `tolerance` in L1 norm, or for `max_sweeps`.

    `buffers.gamma` needs two rows. They receive e and e * scale, in the notation of `run_mean_field_e_step`.
    """
    table, scale, alpha, _ = topics
    n, e, weighted = buffers.n, buffers.gamma[0], buffers.gamma[1]
    for k in range(0, len(e), LANES):
        store(e, k, splat(np.float32(1)))
        store(n, k, splat(np.float32(0)))
    for sweep in range(max_sweeps):
        if sweep:
            _compute_topic_weights(alpha, n, e)
        for k in range(0, len(e), LANES):
            store(weighted, k, load(e, k) * load(scale, k))
        if _update_topic_counts(entry_count, table, weighted, buffers, sweep == 0) <= tolerance:
            break


@inline
def _load_selected_row(rows: RowSelection, i: int, buffers: RowBuffers) -> Any:
    start, end = rows.offsets[rows.row_indices[i]], rows.offsets[rows.row_indices[i] + 1]
    return end - start, load_row(rows.words, rows.weights, start, end, buffers)


@inline
def _get_sweep_count(token_count: Any) -> int:
    """Return the sweeps for a row. Two condition each word on all the others; only longer rows benefit from more."""
    return 2 + (token_count >= 16) + (token_count >= 32) + int(token_count / 256)


@inline
def _sum_array(values: Float32Array) -> Any:
    total = splat(np.float32(0))
    for k in range(0, len(values), LANES):
        total += load(values, k)
    return np.float64(sum_lanes(total))


@inline
def _add_quantized(total: Any, value: Any) -> None:
    total[0] += np.rint(value / _QUANTUM) * _QUANTUM


@inline
def _accumulate_alpha_statistics(
    statistics: EStepStatistics, alpha: Float32Array, alpha_sum: Any, n: Float32Array
) -> None:
    """Add a row's terms of Minka's fixed-point update.

        numerator_k = alpha_k (psi(alpha_k + n_k) - psi(alpha_k)),  denominator = psi(A + N) - psi(A)

    n is rounded to integers. Otherwise every topic would have a small count in every row, and alpha would diverge.
    """
    if len(statistics.alpha_numerator):
        length = splat(np.float32(0))
        for k in range(0, len(n), LANES):
            alpha_k, n_k = maximum(load(alpha, k), 1e-12), _truncate(minimum(load(n, k), 2.0**30) + 0.5)
            alpha_numerator = (
                _truncate(minimum(fma(alpha_k * digamma_difference(alpha_k, n_k), 1 / _QUANTUM, 0.5), 2.0**30))
                * _QUANTUM
            )
            store(
                statistics.alpha_numerator,
                k,
                load(statistics.alpha_numerator, k) + convert(alpha_numerator, np.float64),
            )
            length += n_k
        _add_quantized(
            statistics.alpha_denominator, digamma_difference(splat(np.float32(alpha_sum)), splat(sum_lanes(length)))[0]
        )


@inline
def _truncate(x: Any) -> Any:
    return convert(convert(x, np.int32), np.float32)


@inline
def _compute_topic_dither(dither: Any, out: Float32Array) -> Float32Array:
    """Fill `out` with a different dither per topic, so that the rounding errors of a word cancel."""
    for k in range(0, len(out), LANES):
        x = fma(convert(lane_indices() + k, np.float32), INVERSE_GOLDEN_RATIO, dither)
        store(out, k, x - _truncate(x))
    return out


@inline
def _accumulate_units(
    word_statistics: SufficientStatistics, thread_index: int, w: int, next_word: int, k: int, units: Any
) -> None:
    """Add `units` to the statistics of word `w`. They include a uniform dither in [0, 1), so truncation is unbiased."""
    prefetch(word_statistics.cells, (thread_index, next_word, k))
    store(
        word_statistics.cells,
        (thread_index, w, k),
        load(word_statistics.cells, (thread_index, w, k)) + convert(units, np.int32),
    )


@inline
def _sum_weighted_logs(entry_count: int, c: Float32Array, values: Float32Array) -> Any:
    total = splat(np.float32(0))
    for j in range(0, entry_count, LANES):
        total = fma(load(c, j), log(load(values, j)), total)
    return sum_lanes(total)


@inline
def _update_topic_counts(
    entry_count: int, table: Float32Array, weighted: Float32Array, buffers: RowBuffers, should_prefetch: bool
) -> Any:
    """Set norm_j = 1 / Z_j, recompute n, and return the L1 norm of its change."""
    words, c, norm, total, n = buffers.words, buffers.c, buffers.norm, buffers.a, buffers.n
    zeros = splat(np.float32(0))
    for k in range(0, len(n), LANES):
        store(total, k, zeros)
    for j in range(0, entry_count + GROUP_SIZE, GROUP_SIZE):
        if j < entry_count:
            w, next_words = load_lanes(words, j, GROUP_SIZE), load_lanes(words, j + PREFETCH_DISTANCE, GROUP_SIZE)
            z0 = z1 = z2 = z3 = zeros
            for k in range(0, len(n), LANES):
                if should_prefetch:
                    for lane in range(GROUP_SIZE):
                        prefetch(table, (next_words[lane], k))
                e_k = load(weighted, k)
                z0, z1 = fma(load(table, (w[0], k)), e_k, z0), fma(load(table, (w[1], k)), e_k, z1)
                z2, z3 = fma(load(table, (w[2], k)), e_k, z2), fma(load(table, (w[3], k)), e_k, z3)
            store(norm, j, 1 / sum_four_vectors(z0, z1, z2, z3))
        if j:  # accumulate the previous group, whose normalizers are available without a stall
            w = load_lanes(words, j - GROUP_SIZE, GROUP_SIZE)
            entry_scale = load_lanes(c, j - GROUP_SIZE, GROUP_SIZE) * load_lanes(norm, j - GROUP_SIZE, GROUP_SIZE)
            for k in range(0, len(n), LANES):
                total_k = load(total, k)
                for lane in range(GROUP_SIZE):
                    total_k = fma(load(table, (w[lane], k)), entry_scale[lane], total_k)
                store(total, k, total_k)
    change = zeros
    for k in range(0, len(n), LANES):
        n_k = load(total, k) * load(weighted, k)
        difference = n_k - load(n, k)
        change += maximum(difference, difference * -1)
        store(n, k, n_k)
    return sum_lanes(change)


@inline
def _compute_topic_weights(alpha: Float32Array, n: Float32Array, e: Float32Array) -> None:
    """Set e ∝ exp(psi(alpha + n)), scaled so that it does not underflow in a short row."""
    largest = splat(np.float32(0))
    for k in range(0, len(e), LANES):
        largest = maximum(largest, load(alpha, k) + load(n, k))
    shift = np.float32(1) / max_lanes(largest)
    for k in range(0, len(e), LANES):
        store(e, k, exp_digamma(load(alpha, k) + load(n, k), shift))


@inline
def _compute_theta_bound_terms(alpha: Float32Array, n: Float32Array, e: Float32Array) -> Any:
    """Return sum_k log Gamma(alpha_k + n_k) - log Gamma(alpha_k) - n_k log e_k."""
    total = splat(np.float32(0))
    for k in range(0, len(n), LANES):
        alpha_k, n_k = load(alpha, k), load(n, k)
        total += where(n_k > 0, log_gamma(alpha_k + n_k) - log_gamma(alpha_k) - n_k * log(load(e, k)), 0)
    return sum_lanes(total)
