"""CVB0 inference for one row at a time with fixed topics. Inference and collapsed training share this kernel."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import topicflow as tf
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.simd import (
    LANES,
    aligned_zeros,
    fma,
    lane_indices,
    load,
    load_lanes,
    maximum,
    minimum,
    prefetch,
    round_up_to_lanes,
    splat,
    splat_lanes,
    split_halves,
    store,
    sum_lanes,
    where,
)

type Float32Array = NDArray[np.float32]

PREFETCH_DISTANCE = 8  # in entries
GROUP_SIZE = 4  # entries processed together, which hides the latency of their reductions
_HALF_LANES = LANES // 2
_MIN_WEIGHT = np.float32(1e-9)  # keeps weights positive despite rounding errors


class TopicParameters(NamedTuple):
    """Topics in kernel layout: phi_wk = (table[w, k] + beta) * scale[k].

    The topic axis is padded to a multiple of LANES, and `scale` is zero in the padding.
    """

    table: Float32Array
    scale: Float32Array
    alpha: Float32Array
    beta: np.float32


class RowBuffers(NamedTuple):
    """Working memory for one row, in the notation of `run_cvb0_sweeps`. `width` is the padded topic count.

    Attributes:
        words: The word index of each entry j.
        c: The count of each entry.
        norm: The reciprocal of the sum of `gamma[j]`.
        gamma: Unnormalized topic probabilities, of shape (capacity, width).
        group_counts: The expected topic counts of each group of GROUP_SIZE entries, of shape (groups, width).
        a: alpha + n, updated after each group, of shape (width,).
        n: The row's expected topic counts, of shape (width,).
    """

    words: NDArray[np.int32]
    c: Float32Array
    norm: Float32Array
    gamma: Float32Array
    group_counts: Float32Array
    a: Float32Array
    n: Float32Array


def allocate_row_buffers(rows: tf.Csr, width: int) -> RowBuffers:
    """Return buffers with capacity for the longest of `rows` and for `width` padded topics."""
    capacity = int(np.diff(rows.indptr).max(initial=0)) + LANES
    storage = aligned_zeros((capacity + capacity // GROUP_SIZE + 2, width), np.float32)
    c, norm = np.ones((2, capacity), np.float32)
    return RowBuffers(
        np.zeros(capacity + PREFETCH_DISTANCE, np.int32),
        c,
        norm,
        storage[:capacity],
        storage[capacity:-2],
        storage[-2],
        storage[-1],
    )


def pad_to_lanes(values: ArrayLike) -> Float32Array:
    """Return an aligned float32 copy of `values` whose last axis is zero-padded to a multiple of LANES."""
    values = np.asarray(values)
    padded = aligned_zeros((*values.shape[:-1], round_up_to_lanes(values.shape[-1])), np.float32)
    padded[..., : values.shape[-1]] = values
    return padded


def fit_rows(
    rows: tf.Csr,
    word_counts: tf.Csr,
    totals: tf.Array,
    alpha: tf.Array,
    beta: float,
    convergence: tuple[int, float],
    per_entry: bool = False,
) -> Float32Array:
    """Run CVB0 on each row. Only the rows of `word_counts` for words that occur in `rows` are read.

    Args:
        rows: Counts, of shape (rows, words).
        word_counts: The model's counts, of shape (words, topics).
        totals: The smoothed topic totals N_k + V * beta, of shape (topics,).
        alpha: The document-topic prior, of shape (topics,).
        beta: The topic-word prior.
        convergence: The maximum number of sweeps, and the tolerance per token.
        per_entry: Whether to return topic probabilities per entry instead of counts per row.

    Returns:
        Expected counts of shape (rows, padded topics), or probabilities of shape (entries, padded topics).
    """
    is_used = np.zeros(len(word_counts), bool)
    indices = rows.indices.astype(np.intp)
    is_used[indices] = True
    words, table_rows = np.flatnonzero(is_used), np.empty(len(word_counts), np.int32)
    table_rows[words] = np.arange(len(words))
    width = round_up_to_lanes(len(alpha))
    topics = TopicParameters(
        aligned_zeros((len(words), width), np.float32), pad_to_lanes(1 / totals), pad_to_lanes(alpha), np.float32(beta)
    )
    _densify_rows(word_counts.indptr, word_counts.indices, word_counts.data, words, topics.table)
    counts = aligned_zeros((len(rows), width), np.float32)
    gamma = np.empty((len(rows.data) if per_entry else 0, width), np.float32)
    entries = rows.indptr, table_rows.take(indices), rows.data.astype(np.float32)
    _fold_in(*entries, topics, *convergence, allocate_row_buffers(rows, width), counts, gamma)
    return gamma if per_entry else counts


@inline
def load_row(words: Any, weights: Any, start: int, end: int, buffers: RowBuffers) -> Any:
    """Copy entries `start:end` into `buffers`, pad the last group with zero weights, and return the total weight."""
    length = np.float32(0)
    for j in range(end - start):
        entry, position = np.uint64(start + j), np.uint64(j)
        buffers.words[position], buffers.c[position] = words[entry], weights[entry]
        length += buffers.c[position]
    store(buffers.c, end - start, splat(np.float32(0)))
    return length


@inline
def run_cvb0_sweeps(
    entry_count: int, topics: TopicParameters, max_sweeps: int, tolerance: float, buffers: RowBuffers
) -> None:
    """Update the row in `buffers` until a sweep changes n by at most `tolerance` in L1 norm, or for `max_sweeps`.

        gamma_jk ∝ phi_wk * (alpha_k + n_k - gamma_jk),  n_k = sum_j c_j * gamma_jk

    This is the per-document update of CVB0 (Asuncion et al. 2009, "On smoothing and inference for topic models").
    The first sweep starts from n = 0.
    """
    table, scale, alpha, beta = topics
    words, c, norm, gamma, group_counts, a, n = buffers
    zeros = splat(np.float32(0))
    for k in range(0, len(a), LANES):
        store(a, k, load(alpha, k))
        store(n, k, zeros)
    for sweep in range(max_sweeps):
        previous_sign = np.float32(-1 if sweep else 0)
        for j in range(0, entry_count + GROUP_SIZE, GROUP_SIZE):
            if j < entry_count:
                w, next_words = load_lanes(words, j, GROUP_SIZE), load_lanes(words, j + PREFETCH_DISTANCE, GROUP_SIZE)
                self_weight = minimum(load_lanes(c, j, GROUP_SIZE), 1) * load_lanes(norm, j, GROUP_SIZE) * previous_sign
                z0 = z1 = z2 = z3 = splat_lanes(np.float32(0), _HALF_LANES)
                for k in range(0, len(a), LANES):
                    if sweep == 0:
                        for lane in range(GROUP_SIZE):
                            prefetch(table, (next_words[lane], k))
                    a_k, scale_k = load(a, k), load(scale, k)
                    z0 += _update_gamma(
                        gamma, j, k, fma(load(table, (w[0], k)), scale_k, scale_k * beta), a_k, self_weight[0]
                    )
                    z1 += _update_gamma(
                        gamma, j + 1, k, fma(load(table, (w[1], k)), scale_k, scale_k * beta), a_k, self_weight[1]
                    )
                    z2 += _update_gamma(
                        gamma, j + 2, k, fma(load(table, (w[2], k)), scale_k, scale_k * beta), a_k, self_weight[2]
                    )
                    z3 += _update_gamma(
                        gamma, j + 3, k, fma(load(table, (w[3], k)), scale_k, scale_k * beta), a_k, self_weight[3]
                    )
                store(norm, j, 1 / sum_four_vectors(z0, z1, z2, z3))
            if j:  # accumulate the previous group, whose normalizers are available without a stall
                i = j - GROUP_SIZE
                entry_scale = load_lanes(c, i, GROUP_SIZE) * load_lanes(norm, i, GROUP_SIZE)
                for k in range(0, len(a), LANES):
                    n_k = load(gamma, (i, k)) * entry_scale[0]
                    for lane in range(1, GROUP_SIZE):
                        n_k = fma(load(gamma, (i + lane, k)), entry_scale[lane], n_k)
                    store(a, k, fma(load(group_counts, (i // GROUP_SIZE, k)), previous_sign, load(a, k)) + n_k)
                    store(group_counts, (i // GROUP_SIZE, k), n_k)
        change = zeros
        for k in range(0, len(a), LANES):
            n_k = maximum(load(a, k) - load(alpha, k), 0)
            difference = n_k - load(n, k)
            change += maximum(difference, difference * -1)
            store(n, k, n_k)
        if sum_lanes(change) <= tolerance:
            break


@inline
def _update_gamma(gamma: Float32Array, j: int, k: int, phi: Any, a: Any, self_weight: Any) -> Any:
    """Store the unnormalized gamma of entry `j` from topic `k` on, and return the sum of its two halves."""
    weights = maximum(fma(load(gamma, (j, k)), self_weight, a), _MIN_WEIGHT) * phi
    store(gamma, (j, k), weights)
    low, high = split_halves(weights)
    return low + high


@inline
def sum_four_vectors(z0: Any, z1: Any, z2: Any, z3: Any) -> Any:
    """Return a vector of four lanes whose lane i is the sum of the lanes of argument i."""
    lane = split_halves(split_halves(lane_indices())[0])[0]
    first_two = where(lane == 0, splat_lanes(sum_lanes(z0), GROUP_SIZE), sum_lanes(z1))
    return where(lane < 2, first_two, where(lane == 2, splat_lanes(sum_lanes(z2), GROUP_SIZE), sum_lanes(z3)))


@jit(allocates=False)
def _fold_in(
    offsets: NDArray[np.int64],
    words: NDArray[np.int32],
    weights: Float32Array,
    topics: TopicParameters,
    max_sweeps: int,
    tolerance: float,
    buffers: RowBuffers,
    counts: Float32Array,
    gamma: Float32Array,
) -> None:
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        length = load_row(words, weights, start, end, buffers)
        run_cvb0_sweeps(end - start, topics, max_sweeps, tolerance * length, buffers)
        for k in range(0, counts.shape[1], LANES):  # recomputed, because `a` accumulates rounding errors
            n_k = splat(np.float32(0))
            for group in range((end - start + GROUP_SIZE - 1) // GROUP_SIZE):
                n_k += load(buffers.group_counts, (group, k))
            store(counts, (row, k), n_k)
        for j in range(end - start if len(gamma) else 0):
            for k in range(0, gamma.shape[1], LANES):
                store(gamma, (start + j, k), load(buffers.gamma, (j, k)) * buffers.norm[j])


@jit(allocates=False)
def _densify_rows(indptr: Any, indices: Any, data: Any, rows: NDArray[np.int64], table: Float32Array) -> None:
    """Copy the given `rows` of a CSR matrix into the zero-initialized `table`."""
    for i in range(len(rows)):
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            table[i, np.uint32(indices[np.uint64(entry)])] = data[np.uint64(entry)]


def prune_small_counts(counts: Float32Array, topic_count: int, max_threshold: float) -> tf.Csr:
    """Convert expected counts, which are never exactly zero, to a sparse matrix with the same row sums.

    Args:
        counts: Dense counts, of shape (rows, padded topics).
        topic_count: The number of columns without the padding.
        max_threshold: A count is dropped if it exceeds neither this value nor 1% of its row's mean.

    Returns:
        A float32 matrix of shape (rows, topic_count).
    """
    indptr = np.zeros(len(counts) + 1, np.int64)
    indices, data = np.empty(len(counts) * topic_count, np.int32), np.empty(len(counts) * topic_count, np.float32)
    _prune_rows(counts, topic_count, np.float32(max_threshold), indptr, indices, data)
    return tf.Csr(indptr=indptr, indices=indices[: indptr[-1]], data=data[: indptr[-1]], columns=topic_count)


@jit(allocates=False)
def _prune_rows(
    counts: Float32Array, topic_count: int, max_threshold: Any, indptr: Any, indices: Any, data: Any
) -> None:
    end = np.uint64(0)
    for row in range(len(counts)):
        row_total = _sum_above(counts, row, topic_count, np.float32(0))
        threshold = np.float32(0.01 / topic_count) * row_total
        threshold = max_threshold if threshold > max_threshold else threshold
        rescale = row_total / _sum_above(counts, row, topic_count, threshold)
        for k in range(topic_count):
            n = counts[row, np.uint64(k)]
            indices[end], data[end] = k, n * rescale
            end += np.uint64(n > threshold)
        indptr[row + 1] = end


@inline
def _sum_above(counts: Float32Array, row: int, topic_count: int, threshold: Any) -> Any:
    total = splat(np.float32(0))
    for k in range(0, topic_count, LANES):
        n = where(lane_indices() < topic_count - k, load(counts, (row, k)), 0)
        total += where(n > threshold, n, 0)
    return sum_lanes(total)
