"""The sparse word-topic table: for each word, an unordered list of its topics and their counts.

A word slice is `[list_headers, list_topics, n_wk]`. The list of word w starts at `list_headers[2 * w]` in the other
two arrays, and has length `list_headers[2 * w + 1]`. A slot is an index within one list.
"""

from typing import Any

import numpy as np
from numpy import uint64
from scipy.sparse import csr_array

import topicflow as tf
from topicflow_gibbs.categorical import LANES as STEP_SIZE
from topicflow_kernels import simd
from topicflow_kernels.jit import inline
from topicflow_kernels.simd import LANES, convert, load, store

EMPTY_SLOT_OFFSET = 1
"""An empty slot holds topic K + EMPTY_SLOT_OFFSET, which has zero weight."""


def compute_capacities(word_frequencies: tf.Array, topic_count: int) -> tf.Array:
    """Return the number of slots of each list. One is extra, since `move_token` inserts before it removes."""
    return (np.minimum(word_frequencies, topic_count) // LANES + 1) * LANES


def convert_from_csr(counts: csr_array, capacities: tf.Array) -> list[tf.Array]:
    """Return the word slice that holds `counts`, of shape (words, K), in lists with the given `capacities`."""
    list_headers = np.stack([np.cumsum(capacities) - capacities, np.diff(counts.indptr)], axis=1).ravel()
    list_topics, n_wk = simd.aligned_zeros(capacities.sum(), np.uint16), simd.aligned_zeros(capacities.sum(), np.int32)
    list_topics[:] = counts.shape[1] + EMPTY_SLOT_OFFSET
    occupied = _get_occupied_indices(list_headers)
    list_topics[occupied], n_wk[occupied] = counts.indices, counts.data
    return [list_headers, list_topics, n_wk]


def convert_to_csr(word_slice: list[tf.Array], topic_count: int) -> csr_array:
    """Return the counts of `word_slice`, of shape (words, topic_count)."""
    list_headers, list_topics, n_wk = word_slice
    occupied, indptr = _get_occupied_indices(list_headers), tf.compute_offsets(list_headers[1::2])
    shape = len(indptr) - 1, topic_count
    return csr_array((n_wk[occupied].astype(np.int64), list_topics[occupied], indptr), shape=shape)


def _get_occupied_indices(list_headers: tf.Array) -> tf.Array:
    starts, lengths = list_headers[::2], list_headers[1::2]
    return np.repeat(starts - tf.compute_offsets(lengths)[:-1], lengths) + np.arange(lengths.sum())


@inline
def prefetch_lists(
    list_headers: tf.Array, list_topics: tf.Array, n_wk: tf.Array, next_word: int, later_word: int
) -> None:
    """Prefetch the list of `next_word` and the header of `later_word`."""
    start = list_headers[uint64(2 * next_word)]
    simd.prefetch(list_topics, start)
    simd.prefetch(n_wk, start)
    simd.prefetch(n_wk, start + LANES)
    simd.prefetch(list_headers, 2 * later_word)


@inline
def accumulate_weights(list_topics: tf.Array, n_wk: tf.Array, cursor: Any, a: tf.Array, partial_sums: tf.Array) -> Any:
    """Return the lane totals of a_k n_wk over the list of the cursor's token, excluding the token itself.

    This also fills `partial_sums` and sets `cursor.old_slot`.
    """
    start, length, old_topic = cursor.list_start, cursor.list_length, cursor.old_topic
    total, old_slot, slot = simd.splat_lanes(np.float32(0), STEP_SIZE), 0, 0
    while slot == 0 or slot < length:
        a_k = simd.gather_indirect(a, list_topics, start + slot)
        is_old = load(list_topics, start + slot) == old_topic
        low, high = simd.split_halves(a_k * convert(load(n_wk, start + slot) - convert(is_old, np.int32), np.float32))
        store(partial_sums, slot, total + low)
        total += low + high
        store(partial_sums, slot + STEP_SIZE, total)
        old_slot = simd.select_branchless(
            simd.bitmask(is_old) != 0, slot + simd.count_trailing_zeros(simd.bitmask(is_old)), old_slot
        )
        slot += LANES
    cursor.old_slot = old_slot
    return total


@inline
def move_token(list_headers: tf.Array, list_topics: tf.Array, n_wk: tf.Array, cursor: Any, topic_count: int) -> None:
    """Increment the count of `cursor.new_topic`, and decrement that of `cursor.old_topic` if it was assigned."""
    start, length = cursor.list_start, list_headers[uint64(2 * cursor.word + 1)]
    index = _find_topic(list_topics, start, length, cursor.new_topic, cursor.new_slot)
    list_topics[index] = cursor.new_topic
    length += n_wk[index] == 0
    n_wk[index] += 1
    if cursor.old_topic < topic_count:
        index = _find_topic(list_topics, start, length, cursor.old_topic, cursor.old_slot)
        n_wk[index] -= 1
        if n_wk[index] == 0:
            length -= 1
            last_index = uint64(start + length)
            list_topics[index], n_wk[index] = list_topics[last_index], n_wk[last_index]
            list_topics[last_index], n_wk[last_index] = topic_count + EMPTY_SLOT_OFFSET, 0
    list_headers[uint64(2 * cursor.word + 1)] = length


@inline
def _find_topic(list_topics: tf.Array, start: int, length: int, topic: int, slot_hint: int) -> Any:
    """Return the array index of `topic` in a list, or of the list's first empty slot if it is absent.

    `slot_hint` is checked first. It is stale if another cursor has since modified the same list.
    """
    if list_topics[uint64(start + slot_hint)] == topic:
        return uint64(start + slot_hint)
    for index in range(start, start + length, LANES):
        match_mask = simd.bitmask(load(list_topics, index) == topic)
        if match_mask != 0:
            return uint64(index + simd.count_trailing_zeros(match_mask))
    return uint64(start + length)
