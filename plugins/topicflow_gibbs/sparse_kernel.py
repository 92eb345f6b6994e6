"""The sparse sampler's kernels. Up to MAX_CURSORS rows are sampled in lockstep, each with its own n_dk and a."""

from typing import Any

import numpy as np
from numpy import uint64

import topicflow as tf
from topicflow_gibbs import categorical, sparse_word_table
from topicflow_gibbs.shard import allocate_scratch
from topicflow_kernels import simd
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.random import draw_uniform_vector
from topicflow_kernels.simd import LANES, convert, load, load_lanes, select_branchless, store

MAX_CURSORS = categorical.LANES
SMOOTHING_STEP_SIZE = 4 * LANES
_STEP_SIZE = categorical.LANES
_STEP_SIZE_BITS = _STEP_SIZE.bit_length() - 1

_RANGE_FIELDS = ["token", "token_stop", "row", "row_start", "row_stop"]
_TOKEN_FIELDS = ["word", "list_start", "list_length", "old_topic", "old_slot", "new_topic", "new_slot"]
CURSOR_DTYPE = np.dtype([(name, np.int64) for name in _RANGE_FIELDS + _TOKEN_FIELDS])
"""A cursor over a range of tokens: its current row with that row's bounds in z, and its current token's state."""


def allocate_scratch_arrays(width: int) -> list[tf.Array]:
    """Return the arguments of `sample_tokens` from `scale` to `a_sums`, for a padded topic count of `width`."""
    return [
        allocate_scratch(width, np.float32),
        allocate_scratch(MAX_CURSORS * width, np.float32),
        allocate_scratch((MAX_CURSORS + 1) * (width + _STEP_SIZE), np.float32),
        allocate_scratch(MAX_CURSORS * _STEP_SIZE, np.float32),
        allocate_scratch(2 * MAX_CURSORS, np.float32),
        allocate_scratch(MAX_CURSORS * width, np.int32),
        allocate_scratch(MAX_CURSORS, np.int32),
        allocate_scratch(MAX_CURSORS, np.float64),
    ]


@jit(allocates=False)
def sample_tokens(
    cursors: tf.Array,
    row_offsets: tf.Array,
    positions: tf.Array,
    words: tf.Array,
    z: tf.Array,
    is_exact: bool,
    list_headers: tf.Array,
    list_topics: tf.Array,
    n_wk: tf.Array,
    n_k: tf.Array,
    denominator_offsets: tf.Array,
    topic_count: int,
    alpha: tf.Array,
    beta: np.float32,
    key: np.uint64,
    draw_count: int,
    relaxation: np.float32,
    scale: tf.Array,
    a: tf.Array,
    partial_sums: tf.Array,
    list_totals: tf.Array,
    old_entries: tf.Array,
    n_dk: tf.Array,
    slots: tf.Array,
    a_sums: tf.Array,
) -> None:
    """Resample the tokens of `cursors`, and update `z`, the word slice and `n_k` in place.

    The distribution is the dense sampler's, split into two terms as in SparseLDA (Yao, Mimno and McCallum 2009):

        p(z = k) is proportional to a_k n_wk + a_k beta,  a_k = (n_dk + alpha_k) / (n_k + V beta)

    The list term is zero outside the word's list. The smoothing term is small, and its sum is updated incrementally.
    `SweepParameters` and `sparse_word_table` describe the parameters that are not listed here.

    Args:
        cursors: Ranges of tokens that share no row, of dtype CURSOR_DTYPE.
        row_offsets: Offset of each row in `z`, of shape (rows + 1,).
        positions: Index of each token in `z`.
        words: Index of each token's word in the word slice.
        is_exact: Refresh `scale` after every count update. This requires a single cursor.
        key: Key of the counter-based random number generator.
        draw_count: Its first counter.
        scale: Scratch for 1 / (n_k + V beta).
        a: Scratch for each cursor's a_k.
        partial_sums: Scratch for the partial sums of each cursor's list term, and of one smoothing term.
        list_totals: Scratch for the lane totals of each cursor's list term.
        old_entries: Scratch for the lane of each cursor's old topic, followed by the n_wk of each.
        n_dk: Scratch for each cursor's row counts.
        slots: Scratch for each cursor's list length, and then its selected slot.
        a_sums: Scratch for each cursor's sum of a_k.
    """
    width, cursor_count = len(scale), len(cursors)
    sums_stride = width + _STEP_SIZE
    for start in range(0, width, LANES):
        store(scale, start, 1 / (convert(load(n_k, start), np.float32) + load(denominator_offsets, start)))
    while cursor_count:
        # Remove each cursor's token from n_dk and n_k.
        for i in range(cursor_count):
            cursor, offset = cursors[i], uint64(i * width)
            token = uint64(cursor.token)
            if positions[token] >= cursor.row_stop:
                a_sums[i] = _advance_row(
                    cursor, positions[token], row_offsets, z, n_dk[offset:], alpha, scale, a[offset:], a_sums[i]
                )
            word, k = words[token], z[positions[token]]
            list_start, list_length = list_headers[uint64(2 * word)], list_headers[uint64(2 * word + 1)]
            cursor.word, cursor.list_start, cursor.list_length, cursor.old_topic = word, list_start, list_length, k
            next_word, later_word = words[token + uint64(1)], words[token + uint64(3)]
            sparse_word_table.prefetch_lists(list_headers, list_topics, n_wk, next_word, later_word)
            a_sums[i] -= _update_counts(k, -1, offset, n_dk, n_k, alpha, scale, a)
            if is_exact:
                a_sums[i] = _refresh_scale(k, n_dk, n_k, denominator_offsets, alpha, scale, a)

        # Accumulate the list terms.
        store(slots, 0, simd.splat_lanes(np.int32(0), MAX_CURSORS))
        for i in range(cursor_count):
            cursor = cursors[i]
            total = sparse_word_table.accumulate_weights(
                list_topics, n_wk, cursor, a[uint64(i * width) :], partial_sums[uint64(i * sums_stride + _STEP_SIZE) :]
            )
            store(list_totals, i * _STEP_SIZE, total)
            slots[i] = cursor.list_length
            old_entries[i] = cursor.old_slot & (_STEP_SIZE - 1)
            old_entries[MAX_CURSORS + i] = n_wk[uint64(cursor.list_start + cursor.old_slot)] - 1

        # Draw from the list terms, and redraw from the smoothing term where u is past the list.
        lane_totals = simd.load_columns(list_totals, 0, MAX_CURSORS)
        list_weight = categorical.sum_lane_totals(lane_totals)
        smoothing_weight = convert(load_lanes(a_sums, 0, MAX_CURSORS), np.float32) * beta
        draws = simd.split_halves(draw_uniform_vector(key, draw_count))[0]
        draw_count += cursor_count
        if relaxation:
            old_u = _draw_old_weight(lane_totals, smoothing_weight, old_entries, beta, draws)
            u = categorical.apply_over_relaxation(old_u, list_weight + smoothing_weight, relaxation)
        else:
            u = (list_weight + smoothing_weight) * draws
        _select_slots(partial_sums, sums_stride, lane_totals, u, slots)
        for i in range(cursor_count):
            cursor = cursors[i]
            cursor.new_slot = max(0, min(slots[i], cursor.list_length - 1))
            cursor.new_topic = list_topics[uint64(cursor.list_start + cursor.new_slot)]
        smoothing_mask = simd.bitmask(u >= list_weight) & ((1 << cursor_count) - 1)
        while smoothing_mask:
            j = simd.count_trailing_zeros(smoothing_mask)
            smoothing_sums = partial_sums[uint64(MAX_CURSORS * sums_stride) :]
            topic = _select_smoothing_topic(a[uint64(j * width) :], width, smoothing_sums, (u - list_weight)[j] / beta)
            cursors[j].new_topic = min(topic, topic_count - 1)
            smoothing_mask &= smoothing_mask - 1

        # Add each token to its new topic.
        any_finished = False
        for i in range(cursor_count):
            cursor = cursors[i]
            k = z[positions[uint64(cursor.token)]] = np.uint16(cursor.new_topic)
            a_sums[i] += _update_counts(k, 1, uint64(i * width), n_dk, n_k, alpha, scale, a)
            if is_exact:
                a_sums[i] = _refresh_scale(k, n_dk, n_k, denominator_offsets, alpha, scale, a)
            sparse_word_table.move_token(list_headers, list_topics, n_wk, cursor, topic_count)
            cursor.token += 1
            any_finished |= cursor.token == cursor.token_stop
        if any_finished:
            cursor_count = _remove_finished_cursors(cursors, cursor_count)


@inline
def _remove_finished_cursors(cursors: tf.Array, cursor_count: int) -> int:
    """Compact the unfinished cursors to the front of `cursors`, and return their number."""
    active_count = 0
    for i in range(cursor_count):
        if cursors[i].token < cursors[i].token_stop:
            cursors[active_count] = cursors[i]
            cursors[active_count].row_stop = 0  # forces a recount of n_dk at the cursor's new index
            active_count += 1
    return active_count


@inline
def _advance_row(
    cursor: Any,
    position: int,
    row_offsets: tf.Array,
    z: tf.Array,
    n_dk: tf.Array,
    alpha: tf.Array,
    scale: tf.Array,
    a: tf.Array,
    a_sum: float,
) -> float:
    """Move `cursor` to the row that contains `z[position]`, update `n_dk` and `a`, and return the new sum of `a`."""
    row, previous_tokens = cursor.row, range(uint64(cursor.row_start), uint64(cursor.row_stop))
    while row_offsets[uint64(row + 1)] <= position:
        row += 1
    start, stop = row_offsets[uint64(row)], row_offsets[uint64(row + 1)]
    recompute_all = cursor.row_stop == 0 or (cursor.row_stop - cursor.row_start + stop - start) * _STEP_SIZE > len(
        scale
    )
    cursor.row, cursor.row_start, cursor.row_stop = row, start, stop
    if recompute_all:
        for k in range(0, len(scale), LANES):
            store(n_dk, k, simd.splat(np.int32(0)))
        for token in range(uint64(start), uint64(stop)):
            n_dk[z[token]] += 1
        return _compute_row_weights(n_dk, alpha, scale, a)
    for token in previous_tokens:
        topic = z[token]
        n_dk[topic], a[topic] = 0, alpha[topic] * scale[topic]
        a_sum -= scale[topic]
    for token in range(uint64(start), uint64(stop)):
        topic = z[token]
        n_dk[topic] += 1
        a[topic] += scale[topic]
        a_sum += scale[topic]
    return a_sum


@inline
def _update_counts(
    k: Any, delta: int, offset: Any, n_dk: tf.Array, n_k: tf.Array, alpha: tf.Array, scale: tf.Array, a: tf.Array
) -> Any:
    """Add `delta` tokens to topic `k` of the row at `offset`, and return the change in a_k per token."""
    count, topic_scale = n_dk[offset + k] + delta, scale[k]
    n_dk[offset + k], a[offset + k] = count, (np.float32(count) + alpha[k]) * topic_scale
    n_k[k] += delta
    return topic_scale


@inline
def _refresh_scale(
    k: Any, n_dk: tf.Array, n_k: tf.Array, denominator_offsets: tf.Array, alpha: tf.Array, scale: tf.Array, a: tf.Array
) -> Any:
    """Recompute `scale[k]` and `a`, and return the sum of `a`."""
    scale[k] = np.float32(1) / (np.float32(n_k[k]) + denominator_offsets[k])
    return _compute_row_weights(n_dk, alpha, scale, a)


@inline
def _compute_row_weights(n_dk: tf.Array, alpha: tf.Array, scale: tf.Array, a: tf.Array) -> Any:
    """Set every a_k, and return their sum."""
    total = simd.splat(np.float32(0))
    for k in range(0, len(scale), LANES):
        weights = (convert(load(n_dk, k), np.float32) + load(alpha, k)) * load(scale, k)
        store(a, k, weights)
        total += weights
    return np.float64(simd.sum_lanes(total))


@inline
def _draw_old_weight(
    lane_totals: Any, smoothing_weight: Any, old_entries: tf.Array, beta: np.float32, draws: Any
) -> Any:
    """Draw a cumulative weight in the old topic's lane or in the smoothing term, at odds n_wk:beta."""
    old_lane, old_count = load_lanes(old_entries, 0, MAX_CURSORS), load_lanes(old_entries, MAX_CURSORS, MAX_CURSORS)
    u = draws * (old_count + beta)
    in_list = u < old_count
    lane_positions = simd.where(in_list, old_lane + u / old_count, _STEP_SIZE)
    list_weight = categorical.compute_cumulative_weight(lane_totals, lane_positions)
    return list_weight + simd.where(in_list, 0, smoothing_weight * (u - old_count) / beta)


@inline
def _select_slots(partial_sums: tf.Array, stride: int, lane_totals: Any, u: Any, slots: tf.Array) -> None:
    """Replace each list length in `slots` with the slot that contains the cumulative weight `u`."""
    lanes, u = categorical.select_lanes(lane_totals, u)
    starts = categorical.get_lane_indices() * stride + _STEP_SIZE
    indices = starts + lanes
    step_counts = (load_lanes(slots, 0, MAX_CURSORS) + (_STEP_SIZE - 1)) >> _STEP_SIZE_BITS
    while simd.bitmask(step_counts > 1) != 0:
        indices = categorical.advance_binary_search(
            partial_sums, indices, u, (step_counts >> 1) * _STEP_SIZE, _STEP_SIZE
        )
        step_counts -= step_counts >> 1
    store(slots, 0, indices - starts)


@inline
def _select_smoothing_topic(a: tf.Array, width: int, partial_sums: tf.Array, u: np.float32) -> int:
    """Return the topic at cumulative weight `u` in `a`, by selecting a lane, a step of four vectors, and a vector."""
    total = simd.splat(np.float32(0))
    for step in range(width // SMOOTHING_STEP_SIZE):
        start = step * SMOOTHING_STEP_SIZE
        store(partial_sums, step * LANES, total)
        total += (load(a, start) + load(a, start + LANES)) + (load(a, start + 2 * LANES) + load(a, start + 3 * LANES))
    cumulative_totals = simd.prefix_sum(total)
    lane = min(simd.count_true(cumulative_totals <= u), LANES - 1)
    u -= (cumulative_totals - total)[lane]
    step, step_count = 0, width // SMOOTHING_STEP_SIZE
    while step_count > 1:
        middle = step + step_count // 2
        step = select_branchless(partial_sums[uint64(middle * LANES + lane)] <= u, middle, step)
        step_count -= step_count // 2
    k = first_topic = step * SMOOTHING_STEP_SIZE + lane
    cumulative = partial_sums[uint64(step * LANES + lane)]
    for vector in range(3):
        cumulative += a[uint64(first_topic + vector * LANES)]
        k += select_branchless(cumulative <= u, LANES, 0)
    return k


@jit(allocates=False)
def count_row_topics(
    row_offsets: tf.Array, z: tf.Array, n_dk: tf.Array, indptr: tf.Array, indices: tf.Array, data: tf.Array
) -> None:
    """Write each row's topic counts in CSR format, without unassigned tokens. `n_dk` is K + 1 zeros of scratch."""
    entry_count = 0
    for row in range(len(row_offsets) - 1):
        for token in range(uint64(row_offsets[row]), uint64(row_offsets[row + 1])):
            indices[uint64(entry_count)] = z[token]
            entry_count += (n_dk[z[token]] == 0) & (z[token] < len(n_dk) - 1)
            n_dk[z[token]] += 1
        for entry in range(uint64(indptr[row]), uint64(entry_count)):
            data[entry], n_dk[uint64(indices[entry])] = n_dk[uint64(indices[entry])], 0
        indptr[row + 1] = entry_count
