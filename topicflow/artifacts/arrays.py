"""Arrays that need not fit in memory, and operations on offset arrays."""

import math
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

type Array = NDArray[Any]

SPILL_BYTES = 16 << 20
"""Larger scratch arrays are backed by a temporary file."""


class LazyArray:
    """A large array whose stored blocks are read and checksummed on access.

    Args:
        array: The data, usually memory-mapped.
        verify: Called with the start and stop indices of row ranges before they are read.
    """

    def __init__(self, array: Array, verify: Callable[[ArrayLike, ArrayLike], None] | None = None) -> None:
        self._array, self._verify = array, verify
        self.shape, self.dtype = array.shape, array.dtype

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice | ArrayLike) -> Array:
        """Return the rows selected by a slice or by non-negative indices."""
        if isinstance(rows, slice):
            return self.get_verified(*rows.indices(len(self))[:2])[rows]
        rows = np.asarray(rows)
        return self.get_verified(rows, rows + 1)[rows]

    def get_verified(self, starts: ArrayLike, stops: ArrayLike) -> Array:
        """Return the entire array, for a kernel that reads only rows `starts[i]:stops[i]`."""
        if self._verify:
            self._verify(starts, stops)
        return self._array

    def read_ranges(self, starts: Array, stops: Array) -> Iterator[Any]:
        """Yield rows `starts[i]:stops[i]` as objects with the buffer protocol."""
        rows = self.get_verified(starts, stops).data
        return (rows[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True))

    def read_all(self) -> Array:
        """Return all rows."""
        return self[:]

    def iterate_chunks(self) -> Iterator[Array]:
        """Yield the rows in order, at most `SPILL_BYTES` at a time."""
        chunk_rows = max(1, SPILL_BYTES // max(1, self.dtype.itemsize * math.prod(self.shape[1:])))
        return (self[start : start + chunk_rows] for start in range(0, len(self), chunk_rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyArray, (self.read_all(),)


class ConcatenatedArray(LazyArray):
    """A view of several lazy arrays as one, without copying them."""

    def __init__(self, parts: list[LazyArray]) -> None:
        self._parts, self._offsets = parts, compute_offsets([len(part) for part in parts])
        self.shape, self.dtype = (int(self._offsets[-1]), *parts[0].shape[1:]), parts[0].dtype

    def __getitem__(self, rows: slice | ArrayLike) -> Array:
        if not isinstance(rows, slice):
            return self.read_all()[np.asarray(rows)]
        start, stop, _ = rows.indices(len(self))
        parts = zip(self._parts, self._offsets, strict=False)
        chunks = [
            part[max(0, start - offset) : stop - offset] for part, offset in parts if start - len(part) < offset < stop
        ]
        return chunks[0] if len(chunks) == 1 else concatenate(chunks, self.dtype)

    def get_verified(self, starts: ArrayLike, stops: ArrayLike) -> Array:
        return self.read_all()

    def read_ranges(self, starts: Array, stops: Array) -> Iterator[Array]:
        return (self[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True))


class ArrayBuilder:
    """Builds an array by appending rows. The data moves to a temporary file once it exceeds `SPILL_BYTES`."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._file = tempfile.SpooledTemporaryFile(SPILL_BYTES)  # noqa: SIM115 - closed by `finish`
        self._row_count, self._row_shape = 0, tuple[int, ...]()

    def __len__(self) -> int:
        return self._row_count

    def append(self, rows: ArrayLike) -> None:
        """Append `rows`, converted to the builder's dtype."""
        rows = np.ascontiguousarray(rows, self._dtype)
        self._file.write(rows.reshape(-1).view(np.uint8).data)
        self._row_count, self._row_shape = self._row_count + len(rows), rows.shape[1:]

    def finish(self) -> Array:
        """Close the builder and return all appended rows as a read-only array."""
        with self._file as file:
            size = file.tell()
            file.seek(0)
            buffer = (
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
                if size > SPILL_BYTES
                else file.read()
            )
        return np.frombuffer(buffer, self._dtype).reshape(self._row_count, *self._row_shape)


def concatenate(parts: Iterable[ArrayLike], dtype: DTypeLike) -> Array:
    """Concatenate `parts` along the first axis as they are produced, in bounded memory."""
    builder = ArrayBuilder(dtype)
    for part in parts:
        builder.append(part)
    return builder.finish()


def allocate_scratch_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return writable zeros, backed by a temporary file if they exceed `SPILL_BYTES`."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size <= SPILL_BYTES:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        # On a full disk, writing to the map of a sparse file would raise SIGBUS instead of OSError.
        for start in range(0, size, SPILL_BYTES):
            file.write(bytes(min(SPILL_BYTES, size - start)))
        file.flush()
        return np.frombuffer(mmap.mmap(file.fileno(), size, trackfd=False), dtype).reshape(shape)


def compute_offsets(lengths: ArrayLike) -> Array:
    """Return the int64 offsets of consecutive ranges with these `lengths`: 0, then the cumulative sums."""
    lengths = np.asarray(lengths)
    offsets = np.zeros(lengths.size + 1, np.int64)
    lengths.cumsum(dtype=np.int64, out=offsets[1:])
    return offsets


def gather_ranges(offsets: Array, ranges: ArrayLike) -> tuple[Array, Array]:
    """Select some of the ranges `offsets[i]:offsets[i + 1]`.

    Returns:
        The indices of the elements of the selected `ranges`, in order, and the offsets of those ranges among them.
    """
    ranges = np.asarray(ranges, np.int64)
    lengths = offsets[ranges + 1] - offsets[ranges]
    packed = compute_offsets(lengths)
    return np.arange(packed[-1]) + np.repeat(offsets[ranges] - packed[:-1], lengths), packed


def compute_shard_bounds(offsets: Array, shard_size: int) -> list[tuple[int, int]]:
    """Group consecutive ranges into shards of about `shard_size` elements.

    Returns:
        The start and stop index of each shard's ranges. Without ranges there is one empty shard.
    """
    range_count = len(offsets) - 1
    if offsets[-1] - offsets[0] <= shard_size:
        return [(0, range_count)]
    boundaries = np.searchsorted(offsets, np.arange(offsets[0] + shard_size, offsets[-1], shard_size))
    return list(pairwise([0, *np.unique(boundaries[boundaries < range_count]).tolist(), range_count]))
