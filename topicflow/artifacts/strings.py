"""A sequence of strings as two flat arrays."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import batched, chain, pairwise, starmap
from typing import overload

import numpy as np
from numpy.typing import ArrayLike
lazy import pyarrow as pa

from topicflow.artifacts.arrays import (
    Array,
    ArrayBuilder,
    ConcatenatedArray,
    LazyArray,
    compute_offsets,
    compute_shard_bounds,
    concatenate,
    gather_ranges,
)
from topicflow.artifacts.base import Artifact

BATCH_SIZE = 4096
FINGERPRINT_BITS = 18
MAX_SCANS = 4
"""`find` scans the strings this many times before it builds a dict, which costs about ten scans."""
MIN_GATHERED_COUNT = 256
MAX_GATHERED_LENGTH = 48
"""For many strings of up to this mean length, processing all bytes at once is faster than slicing each string."""


class Strings(Artifact, stored_name="topicflow.Strings"):
    """A sequence of str: string i is `utf8[offsets[i]:offsets[i + 1]]`, and `offsets` (int64) starts at 0."""

    utf8: LazyArray
    offsets: Array

    @classmethod
    def of(cls, strings: Iterable[str] | Strings) -> Strings:
        """Encode `strings`. A lone surrogate, which has no UTF-8 form, becomes `?`."""
        if isinstance(strings, Strings):
            return strings
        batches = map(cls._encode, batched(strings, BATCH_SIZE, strict=False))
        first = next(batches, None) or cls._encode([])
        return first if len(first) < BATCH_SIZE else cls.concat(chain([first], batches))

    @classmethod
    def _encode(cls, strings: Iterable[str]) -> Strings:
        encoded = [string.encode(errors="replace") for string in strings]
        utf8 = LazyArray(np.frombuffer(b"".join(encoded), np.uint8))
        return cls(utf8=utf8, offsets=compute_offsets(list(map(len, encoded))))

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray) -> Strings:
        """Convert an Arrow column of strings. A null becomes the empty string."""
        if isinstance(column, pa.ChunkedArray):
            return cls.concat(map(cls.from_arrow, column.chunks))
        if len(column) == 0 or column.null_count:
            return cls.of(text or "" for text in column.to_pylist())
        column = column if column.type == pa.large_string() else column.cast(pa.large_string())
        _, offset_buffer, utf8_buffer = column.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[column.offset : column.offset + len(column) + 1]
        utf8 = np.frombuffer(utf8_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
        return cls(utf8=LazyArray(utf8), offsets=offsets - offsets[0])

    @classmethod
    def concat(cls, parts: Iterable[Strings]) -> Strings:
        """Concatenate `parts` as they are produced, in bounded memory."""
        utf8, lengths = ArrayBuilder(np.uint8), ArrayBuilder(np.int64)
        for part in parts:
            lengths.append(part.byte_lengths)
            for chunk in part.utf8.iterate_chunks():
                utf8.append(chunk)
        return cls(utf8=LazyArray(utf8.finish()), offsets=compute_offsets(lengths.finish()))

    @classmethod
    def concat_lazily(cls, parts: list[Strings]) -> Strings:
        """Concatenate `parts` without reading their bytes."""
        lengths = np.concatenate([part.byte_lengths for part in parts])
        return cls(utf8=ConcatenatedArray([part.utf8 for part in parts]), offsets=compute_offsets(lengths))

    @property
    def byte_lengths(self) -> Array:
        """The length of each string in bytes."""
        return np.diff(self.offsets)

    @cached_property
    def index_by_string(self) -> dict[str, int]:
        """The index of each string. Of equal strings, the last one counts."""
        return dict(zip(self, range(len(self)), strict=True))

    def find(self, strings: Iterable[str]) -> Array:
        """Return the int32 index of each of `strings`, or -1 if it is absent."""
        strings, state = list(strings), vars(self)
        state["_find_count"] = state.get("_find_count", 0) + 1
        is_scan_cheaper = len(self) > max(BATCH_SIZE, 8 * len(strings)) and state["_find_count"] <= MAX_SCANS
        indices = self._scan(strings) if is_scan_cheaper and "index_by_string" not in state else self.index_by_string
        return np.array([indices.get(string, -1) for string in strings], np.int32)

    def _scan(self, strings: list[str]) -> dict[str, int]:
        """Return a part of `index_by_string` that includes those of `strings` that are present."""
        is_requested = np.zeros(1 << FINGERPRINT_BITS, bool)
        is_requested[Strings.of(strings)._compute_fingerprints()] = True
        candidates = np.flatnonzero(is_requested[self._compute_fingerprints()])
        return dict(zip(self.take(candidates), candidates.tolist(), strict=True))

    def _compute_fingerprints(self) -> Array:
        """Return a hash of the length and the last 8 bytes of each string."""
        padded, lengths = np.concatenate([np.zeros(8, np.uint8), self.utf8.read_all()]), self.byte_lengths
        suffixes = np.ndarray(len(padded) - 7, "<u8", padded, strides=1)[self.offsets[1:]]
        keys = (suffixes >> (64 - 8 * np.minimum(lengths, 8)).astype(np.uint64)) + lengths.astype(np.uint64)
        return (keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - FINGERPRINT_BITS)).astype(np.intp)

    def take(self, indices: ArrayLike) -> Strings:
        """Return the strings at `indices`."""
        indices = np.asarray(indices, np.int64)
        starts, stops = self.offsets[indices], self.offsets[indices + 1]
        offsets = compute_offsets(stops - starts)

        def read_shard(low: int, high: int) -> Array:
            if offsets[high] - offsets[low] < MAX_GATHERED_LENGTH * (high - low) and high - low > MIN_GATHERED_COUNT:
                utf8 = self.utf8.get_verified(starts[low:high], stops[low:high])
                return utf8[gather_ranges(self.offsets, indices[low:high])[0]]
            is_run_start = np.ones(high - low + 1, bool)  # adjacent strings are read as one range
            is_run_start[1:-1] = starts[low:high][1:] != stops[low:high][:-1]
            ranges = self.utf8.read_ranges(starts[low:high][is_run_start[:-1]], stops[low:high][is_run_start[1:]])
            return np.frombuffer(b"".join(ranges), np.uint8)

        bounds = compute_shard_bounds(offsets, 1 << 22)
        utf8 = read_shard(*bounds[0]) if len(bounds) == 1 else concatenate(starmap(read_shard, bounds), np.uint8)
        return Strings(utf8=LazyArray(utf8), offsets=offsets)

    def tolist(self) -> list[str]:
        """Return the strings as a list."""
        return list(self)

    def to_arrow(self) -> pa.Array:
        """Return an Arrow `large_string` view of the same buffers."""
        buffers = [None, pa.py_buffer(np.ascontiguousarray(self.offsets)), pa.py_buffer(self.utf8.read_all())]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def equals(self, other: Strings) -> bool:
        """Return whether `other` holds the same strings in the same order."""
        return self is other or (
            np.array_equal(self.offsets, other.offsets) and np.array_equal(self.utf8.read_all(), other.utf8.read_all())
        )

    def format_summary(self) -> str:
        return f"{len(self):,} strings"

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[str]:
        batches = (self[start : start + BATCH_SIZE] for start in range(0, len(self), BATCH_SIZE))
        return chain.from_iterable(map(Strings._decode, batches))

    def _decode(self) -> list[str]:
        utf8 = self.utf8.read_all()
        if len(self) > MIN_GATHERED_COUNT and len(utf8) < MAX_GATHERED_LENGTH * len(self) and utf8.all():
            return np.insert(utf8, self.offsets[1:-1], 0).tobytes().decode().split("\0")
        data = utf8.tobytes()
        return [data[low:high].decode() for low, high in pairwise(self.offsets.tolist())]

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Strings: ...
    def __getitem__(self, index: int | slice) -> str | Strings:
        if not isinstance(index, slice):
            index = range(len(self))[index]
            return self.utf8[int(self.offsets[index]) : int(self.offsets[index + 1])].tobytes().decode()
        start, stop, step = index.indices(len(self))
        if step != 1 or stop < start:
            return self.take(range(start, stop, step))
        offsets = self.offsets[start : stop + 1]
        return Strings(utf8=LazyArray(self.utf8[int(offsets[0]) : int(offsets[-1])]), offsets=offsets - offsets[0])
