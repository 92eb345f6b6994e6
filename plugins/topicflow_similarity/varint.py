"""Variable-length integers (LEB128) for Numba kernels: 7 bits per byte, with the high bit set on all but the last."""

from typing import Any

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import inline


@inline
def write_varint(out: tf.Array, offset: int, value: Any) -> int:
    """Write `value` at `offset`, and return the offset after it. If `out` is empty, only the offset is computed."""
    if not len(out):
        return offset + 1 + (value >= 1 << 7) + (value >= 1 << 14) + (value >= 1 << 21) + (value >= 1 << 28)
    while value >= 0x80:
        out[np.uint64(offset)] = value & 0x7F | 0x80
        offset, value = offset + 1, value >> 7
    out[np.uint64(offset)] = value
    return offset + 1


@inline
def read_varint(data: tf.Array, offset: int) -> tuple[int, int]:
    """Return the value at `offset`, and the offset after it."""
    value: Any = 0
    shift = 0
    while data[np.uint64(offset)] >= 0x80:
        value |= (np.int64(data[np.uint64(offset)]) & 0x7F) << shift
        offset, shift = offset + 1, shift + 7
    return value | np.int64(data[np.uint64(offset)]) << shift, offset + 1


@inline
def write_entry(out: tf.Array, offset: int, gap: int | np.int64, count: int) -> int:
    """Write an entry of a sparse list: the `gap` from the previous index, then `count` unless it is 1."""
    offset = write_varint(out, offset, gap << 1 | (count > 1))
    return write_varint(out, offset, np.int64(count)) if count > 1 else offset


@inline
def read_entry(data: tf.Array, offset: int) -> tuple[int, int, int]:
    """Return the gap and the count that `write_entry` wrote at `offset`, and the offset after them."""
    code, offset = read_varint(data, offset)
    count = 1
    if code & 1:
        count, offset = read_varint(data, offset)
    return code >> 1, count, offset
