"""The expected word-topic counts S of a round, and their compressed form for transfer between machines.

S is accumulated in fixed point. Integer addition is associative, so the model does not depend on how rows are
distributed among threads or machines.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import topicflow as tf
from topicflow_kernels.cvb0 import Float32Array
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.simd import LANES, aligned_zeros, bitmask, count_trailing_zeros, load, splat, store

MAX_UNITS = 2.0**30  # per word, over all its occurrences; half the int32 range is headroom for rounding
BLOCK_SIZE = 256  # a block of words is never split between threads
_ESCAPE_BYTE = 255


class SufficientStatistics(NamedTuple):
    """`cells[t, w, k] / units[w]` is thread t's expected count. It is zero unless `is_touched[t, w]`."""

    cells: NDArray[np.int32]
    is_touched: NDArray[np.bool_]
    units: Float32Array


class PackedStatistics(NamedTuple):
    """Sparse statistics: a mask bit per cell, and a byte in `small` per nonzero cell. 255 escapes to `large`."""

    masks: NDArray[np.uint16]
    small: NDArray[np.uint8]
    large: NDArray[np.int32]
    block_offsets: NDArray[np.int64]
    """The offsets of each block of words in `small` and `large`, of shape (blocks + 1, 2)."""


type Message = tf.Resident[PackedStatistics]
"""Packed statistics that pass from worker to worker."""


def allocate_statistics(thread_count: int, units: Float32Array, width: int) -> SufficientStatistics:
    """Return zeroed statistics whose `cells` has shape (thread_count, len(units), width)."""
    return SufficientStatistics(
        aligned_zeros((thread_count, len(units), width), np.int32), np.zeros((thread_count, len(units)), bool), units
    )


def pack_statistics(statistics: SufficientStatistics, thread_index: int) -> PackedStatistics:
    """Return the statistics of thread `thread_index` in packed form, and reset them to zero."""
    _, word_count, width = statistics.cells.shape
    capacity = int(statistics.is_touched[thread_index].sum()) * width
    block_offsets = np.zeros((-(-word_count // BLOCK_SIZE) + 1, 2), np.int64)
    masks = np.zeros((word_count, width // LANES), np.uint16)
    small = np.empty(capacity, np.uint8)
    large = np.empty(capacity, np.int32)
    _pack_statistics(statistics, thread_index, PackedStatistics(masks, small, large, block_offsets))
    return PackedStatistics(masks, small[: block_offsets[-1, 0]], large[: block_offsets[-1, 1]], block_offsets)


@jit(allocates=False)
def _pack_statistics(statistics: SufficientStatistics, thread_index: int, packed: PackedStatistics) -> None:
    masks, small, large, block_offsets = packed
    one, small_offset, large_offset = np.uint64(1), np.uint64(0), np.uint64(0)
    for w in range(len(masks)):
        if statistics.is_touched[thread_index, w]:
            statistics.is_touched[thread_index, w], row = False, statistics.cells[thread_index, w]
            for k in range(0, len(row), LANES):
                masks[w, k // LANES] = bitmask(load(row, k) != 0)
            for k in range(0, len(row), 64):
                nonzero_bits = _load_64_mask_bits(masks, w, k)
                while nonzero_bits:
                    n: Any = row[np.uint64(k + count_trailing_zeros(nonzero_bits))]
                    small[small_offset], large[large_offset] = min(n, _ESCAPE_BYTE), n
                    small_offset = small_offset + one
                    large_offset = large_offset + np.uint64(n >= _ESCAPE_BYTE)
                    nonzero_bits = nonzero_bits & (nonzero_bits - 1)
            for k in range(0, len(row), LANES):
                store(row, k, splat(np.int32(0)))
        block_offsets[w // BLOCK_SIZE + 1, 0], block_offsets[w // BLOCK_SIZE + 1, 1] = small_offset, large_offset


@jit(allocates=False)
def unpack_statistics(start: int, stop: int, packed: PackedStatistics, statistics: SufficientStatistics) -> None:
    """Add words `start:stop` of `packed` to the statistics of thread 0. `start` must be a multiple of BLOCK_SIZE."""
    masks, small, large, block_offsets = packed
    one = np.uint64(1)
    small_offset = np.uint64(block_offsets[start // BLOCK_SIZE, 0])
    large_offset = np.uint64(block_offsets[start // BLOCK_SIZE, 1])
    for w in range(start, stop):
        row, row_start = statistics.cells[0, w], small_offset
        for k in range(0, len(row), 64):
            nonzero_bits = _load_64_mask_bits(masks, w, k)
            while nonzero_bits:
                n = np.int32(small[small_offset])
                if n == _ESCAPE_BYTE:
                    n, large_offset = large[large_offset], large_offset + one
                row[np.uint64(k + count_trailing_zeros(nonzero_bits))] += n
                small_offset, nonzero_bits = small_offset + one, nonzero_bits & (nonzero_bits - 1)
        statistics.is_touched[0, w] |= small_offset != row_start


@inline
def _load_64_mask_bits(masks: Any, w: int, k: int) -> Any:
    """Return the mask bits of 64 cells. Fewer, longer loops over set bits cause fewer branch mispredictions."""
    bits = np.int64(0)
    for column in range(k, min(k + 64, masks.shape[1] * LANES), LANES):
        bits |= np.int64(masks[w, column // LANES]) << (column - k)
    return bits
