"""The dense sampler's kernel. Every topic is evaluated, for a batch of tokens at a time."""

from typing import Any

import numpy as np

import topicflow as tf
from topicflow_gibbs.categorical import (
    LANES,
    apply_over_relaxation,
    compute_cumulative_weight,
    get_lane_indices,
    select_lanes,
    sum_lane_totals,
)
from topicflow_kernels import simd
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.random import draw_uniform_vector
from topicflow_kernels.simd import convert, fma, load_lanes, store

MAX_BATCH_SIZE = simd.LANES
_ENTRIES_PER_CACHE_LINE = 32
_MAX_CACHED_ENTRIES = 1 << 18  # prefetching does not speed up a smaller n_dk
_STEP_STRIDE = MAX_BATCH_SIZE * LANES  # partial_sums is laid out as [step, token, lane]
_STEP_STRIDE_BITS = _STEP_STRIDE.bit_length() - 1


@jit(allocates=False)
def sample_tokens(
    row_offsets: tf.Array,
    word_offsets: tf.Array,
    z: tf.Array,
    start: int,
    stop: int,
    batch_size: int,
    is_assigned: bool,
    n_dk: tf.Array,
    n_wk: tf.Array,
    n_k: tf.Array,
    denominator_offsets: tf.Array,
    topic_count: int,
    alpha: tf.Array,
    beta: np.float32,
    key: np.uint64,
    relaxation: np.float32,
    factors: tf.Array,
    partial_sums: tf.Array,
) -> None:
    """Resample `z[start:stop]`, and update `n_dk`, `n_wk` and `n_k` in place.

    This is collapsed Gibbs sampling (Griffiths and Steyvers, "Finding scientific topics"). With the token excluded
    from the counts,

        p(z = k) is proportional to (n_dk + alpha_k) (n_wk + beta) / (n_k + V beta)

    One draw is a long dependency chain. Running each step for a whole batch lets the processor overlap the chains.
    `SweepParameters` describes the parameters that are not listed here.

    Args:
        row_offsets: Offset of each token's row in `n_dk`.
        word_offsets: Offset of each token's row in `n_wk`.
        batch_size: Tokens per batch, at most MAX_BATCH_SIZE.
        key: Key of the counter-based random number generator.
        factors: Scratch of shape (2 * width,), for 1 / (n_k + V beta) and alpha_k / (n_k + V beta).
        partial_sums: Scratch of shape (MAX_BATCH_SIZE * width,).
    """
    _acquire_cache_lines(n_wk, stop - start)
    width, batches_since_refresh, size = len(alpha), batch_size, _get_batch_size(start, stop, batch_size)
    _update_counts(row_offsets, word_offsets, z, n_dk, n_wk, n_k, start, size * is_assigned, -1)
    while size:
        if batches_since_refresh == batch_size:
            batches_since_refresh = 0
            for k in range(0, width, LANES):
                scale = 1 / (_load_floats(n_k, k) + load_lanes(denominator_offsets, k, LANES))
                store(factors, 2 * k, scale)
                store(factors, 2 * k + LANES, scale * load_lanes(alpha, k, LANES))
        for index in range(0, MAX_BATCH_SIZE, 4):
            _prefetch_rows(word_offsets, start + MAX_BATCH_SIZE + index, n_wk, width)
            if len(n_dk) > _MAX_CACHED_ENTRIES:
                _prefetch_rows(row_offsets, start + MAX_BATCH_SIZE + index, n_dk, width)
            _accumulate_weights(
                row_offsets, word_offsets, start + index, n_dk, n_wk, factors, beta, partial_sums, index
            )
        old_topics = simd.load(z, start)
        new_topics = _draw_topics(partial_sums, width, draw_uniform_vector(key, start), old_topics, relaxation)
        new_topics = simd.minimum(new_topics, topic_count - 1)
        store(z, start, simd.where(simd.lane_indices() < size, convert(new_topics, np.uint16), old_topics))
        # Decrement for the next batch first, since that does not depend on the draws.
        next_size = _get_batch_size(start + size, stop, batch_size)
        removed_count = next_size * is_assigned
        _update_counts(row_offsets, word_offsets, z, n_dk, n_wk, n_k, start + size, removed_count, -1)
        _update_counts(row_offsets, word_offsets, z, n_dk, n_wk, n_k, start, size, 1)
        start, size, batches_since_refresh = start + size, next_size, batches_since_refresh + 1


@inline
def _get_batch_size(start: int, stop: int, batch_size: int) -> int:
    """The tokens after the last full batch are not interleaved and may share a row, so they are sampled singly."""
    return batch_size if start + batch_size <= stop else int(start < stop)


@inline
def _acquire_cache_lines(n_wk: tf.Array, token_count: int) -> None:
    """Write to the cache lines of `n_wk` sequentially, which is the fastest way to move them from another core."""
    opaque_zero = n_wk.dtype.type(token_count < 0)  # the compiler would eliminate a literal zero
    for line in range(min(len(n_wk) // _ENTRIES_PER_CACHE_LINE, token_count)):
        n_wk[np.uint64(line * _ENTRIES_PER_CACHE_LINE)] += opaque_zero


@inline
def _prefetch_rows(token_offsets: tf.Array, token: int, table: tf.Array, width: int) -> None:
    """Prefetch the rows of tokens `token:token + 4`. Larger bursts would stall on the processor's miss buffers."""
    offsets, k = _load_four_offsets(token_offsets, token), 0
    while k < width + _ENTRIES_PER_CACHE_LINE - LANES:
        for index in range(4):
            simd.prefetch(table, offsets[index] + k)
        k += _ENTRIES_PER_CACHE_LINE


@inline
def _load_floats(counts: tf.Array, offset: Any) -> Any:
    return convert(load_lanes(counts, offset, LANES), np.float32)


@inline
def _update_counts(
    row_offsets: tf.Array,
    word_offsets: tf.Array,
    z: tf.Array,
    n_dk: tf.Array,
    n_wk: tf.Array,
    n_k: tf.Array,
    start: int,
    token_count: int,
    delta: int,
) -> None:
    for token in range(np.uint64(start), np.uint64(start + token_count)):
        k = np.uint64(z[token])
        n_dk[row_offsets[token] + k] += n_dk.dtype.type(delta)
        n_wk[word_offsets[token] + k] += n_wk.dtype.type(delta)
        n_k[k] += delta


@inline
def _accumulate_weights(
    row_offsets: tf.Array,
    word_offsets: tf.Array,
    token: int,
    n_dk: tf.Array,
    n_wk: tf.Array,
    factors: tf.Array,
    beta: np.float32,
    partial_sums: tf.Array,
    index_in_batch: int,
) -> None:
    """Accumulate the weights of tokens `token:token + 4` per lane, and store every partial sum."""
    width = len(factors) // 2
    row0, row1, row2, row3 = _load_four_offsets(row_offsets, token)
    word0, word1, word2, word3 = _load_four_offsets(word_offsets, token)
    sum0 = sum1 = sum2 = sum3 = simd.splat_lanes(np.float32(0), LANES)
    k = 0
    while True:  # LLVM would unroll a `for` loop, whose prologue costs more than that saves
        scale, prior = load_lanes(factors, 2 * k, LANES), load_lanes(factors, 2 * k + LANES, LANES)
        sum0 = fma(fma(_load_floats(n_dk, row0 + k), scale, prior), _load_floats(n_wk, word0 + k) + beta, sum0)
        sum1 = fma(fma(_load_floats(n_dk, row1 + k), scale, prior), _load_floats(n_wk, word1 + k) + beta, sum1)
        sum2 = fma(fma(_load_floats(n_dk, row2 + k), scale, prior), _load_floats(n_wk, word2 + k) + beta, sum2)
        sum3 = fma(fma(_load_floats(n_dk, row3 + k), scale, prior), _load_floats(n_wk, word3 + k) + beta, sum3)
        offset = k * MAX_BATCH_SIZE + index_in_batch * LANES
        store(partial_sums, offset, sum0)
        store(partial_sums, offset + LANES, sum1)
        store(partial_sums, offset + 2 * LANES, sum2)
        store(partial_sums, offset + 3 * LANES, sum3)
        k += LANES
        if k >= width:
            return


@inline
def _load_four_offsets(token_offsets: tf.Array, token: int) -> tuple[Any, Any, Any, Any]:
    index, one = np.uint64(token), np.uint64(1)  # unsigned indices skip Numba's wraparound check
    return (
        np.int64(token_offsets[index]),
        np.int64(token_offsets[index + one]),
        np.int64(token_offsets[index + one + one]),
        np.int64(token_offsets[index + one + one + one]),
    )


@inline
def _draw_topics(partial_sums: tf.Array, width: int, draws: Any, old_topics: Any, relaxation: np.float32) -> Any:
    """Return the new topics of a batch. The 4-ary searches of its two halves are interleaved."""
    draws = simd.split_halves(
        draws + convert(convert(old_topics & (LANES - 1), np.int32), np.float32) if relaxation else draws
    )
    low, low_u = _start_search(partial_sums, width, draws[0], relaxation, 0)
    high, high_u = _start_search(partial_sums, width, draws[1], relaxation, LANES)
    step_count = width // LANES
    while step_count > 3:
        jump = step_count // 4 * _STEP_STRIDE
        low = _advance_search(partial_sums, low, low_u, jump, 3)
        high = _advance_search(partial_sums, high, high_u, jump, 3)
        step_count -= step_count // 4 * 3
    low = _advance_search(partial_sums, low, low_u, _STEP_STRIDE, step_count - 1)
    high = _advance_search(partial_sums, high, high_u, _STEP_STRIDE, step_count - 1)
    indices = simd.concatenate(low, high)
    return (indices >> _STEP_STRIDE_BITS) * LANES + (indices & (LANES - 1))


@inline
def _start_search(
    partial_sums: tf.Array, width: int, draws: Any, relaxation: np.float32, index_in_batch: int
) -> tuple[Any, Any]:
    """Select each token's lane, and return the index of its first partial sum and the target weight within it."""
    lane_totals = simd.load_columns(partial_sums, (width - LANES) * MAX_BATCH_SIZE + index_in_batch * LANES, LANES)
    total = sum_lane_totals(lane_totals)
    if relaxation:
        u = apply_over_relaxation(compute_cumulative_weight(lane_totals, draws), total, relaxation)
    else:
        u = total * draws
    lanes, u = select_lanes(lane_totals, u)
    return (get_lane_indices() + index_in_batch) * LANES + lanes, u


@inline
def _advance_search(partial_sums: tf.Array, indices: Any, u: Any, jump: int, max_jumps: int) -> Any:
    """Advance each index by the most jumps whose preceding partial sum is at most `u`. The gathers are independent."""
    start_indices = convert(indices, np.uint32)
    for jump_count in range(1, max_jumps + 1):
        preceding_sums = simd.gather(partial_sums[np.uint64(jump_count * jump - _STEP_STRIDE) :], start_indices)
        indices += convert(preceding_sums <= u, np.int32) * jump
    return indices
