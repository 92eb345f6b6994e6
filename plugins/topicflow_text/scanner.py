"""Compiled loops over every byte and every token. They release the GIL.

A chunk is a maximal run of word bytes (see `normalization.CHUNK_PATTERN`). A segment is a line or a sentence.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

import topicflow as tf
from topicflow_kernels.jit import inline, jit
from topicflow_text.lines import Lines, encode_lines

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NEWLINE, _SPACE, _PERIOD, _EXCLAMATION_MARK, _QUESTION_MARK, _ZERO, _NINE = b"\n .!?09"
_LOW_BITS, _GATHER_MULTIPLIER = np.uint64(0x7F7F7F7F7F7F7F7F), np.uint64(0x0002040810204081)
_BLOCK_SIZE = 64
_PREFIX_MASKS = np.frombuffer(b"".join((b"\xff" * n).ljust(8, b"\0") for n in range(9)), np.uint64)
_LINE_BYTE_TABLE = bytes(range(256)).replace(b"\n", b"\0")
_BYTES_PER_SLOT = 32  # for the first attempt; a shard of prose has a new chunk in every 60 bytes or more


class TextBatch(NamedTuple):
    """Texts as UTF-8: text i is `data[starts[i]:stops[i]]`."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Sequence[str]) -> TextBatch:
        """Encode `texts`."""
        return cls.join([text.encode() for text in texts])

    @classmethod
    def join(cls, encoded: Sequence[bytes]) -> TextBatch:
        """Concatenate texts that are already `encoded`."""
        offsets = tf.compute_offsets(list(map(len, encoded)))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets[:-1], offsets[1:])

    def decode_texts(self, indices: NDArray[np.int64]) -> list[str]:
        """Return the texts at `indices`."""
        spans, utf8 = zip(self.starts[indices].tolist(), self.stops[indices].tolist(), strict=True), self.data.data
        return [str(utf8[start:stop], "utf-8") for start, stop in spans]

    def map_texts(self, indices: NDArray[np.int64], transform: Callable[[int, str], str]) -> TextBatch:
        """Return a batch in which the text at each of `indices` is `transform(index, text)`."""
        if not len(indices):
            return self
        data, starts, stops = bytearray(self.data.data), self.starts.copy(), self.stops.copy()
        for index, start, stop in zip(
            *(array.tolist() for array in (indices, starts[indices], stops[indices])), strict=True
        ):
            if (new_text := transform(index, text := data[start:stop].decode())) is text:
                continue
            if len(encoded := new_text.encode()) == stop - start:
                data[start:stop] = encoded
            else:
                starts[index], stops[index] = len(data), len(data) + len(encoded)
                data += encoded
        return TextBatch(np.frombuffer(data, np.uint8), starts, stops)


class ScanResult(NamedTuple):
    """The chunks and segments of a batch of texts."""

    texts: TextBatch
    distinct: Lines  # the distinct chunks, in order of first use
    distinct_sizes: NDArray[np.int32]  # in bytes
    distinct_hashes: NDArray[np.uint64]
    chunk_ids: NDArray[np.int32]  # each chunk's index in `distinct`
    byte_starts: NDArray[np.int32]  # each chunk's offset in `texts.data`
    segment_offsets: NDArray[np.int64]  # into the chunks
    text_offsets: NDArray[np.int64]  # into the segments
    source_starts: NDArray[np.int32] | None = None  # each chunk's character offset, if `texts` are not the source

    def mask_chunks(self, chunks: frozenset[str]) -> NDArray[np.bool_]:
        """Return a mask of the distinct chunks that are in `chunks`."""
        return is_in_sorted(self.distinct_hashes, _hash_chunks(chunks))

    def get_character_offsets(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the offset in its text, in characters, of the chunk at each of `positions`."""
        if self.source_starts is not None:
            return self.source_starts[positions].astype(np.int64)
        text_indices = np.searchsorted(self.segment_offsets[self.text_offsets], positions, "right") - 1
        return count_characters(
            TextBatch(self.texts.data, self.texts.starts[text_indices], self.byte_starts[positions].astype(np.int64))
        )


class Segments(NamedTuple):
    """The lines and sentences of a batch of texts, without the chunks that begin with a digit."""

    hashes: NDArray[np.uint64]
    sizes: NDArray[np.int32]  # in bytes
    text_offsets: NDArray[np.int64]


def scan_lines(*parts: bytes) -> ScanResult:
    """Return a scan in which each non-empty line of `parts` is a chunk."""
    return scan_texts(TextBatch.join(parts), _LINE_BYTE_TABLE)


def intern_lines(parts: Iterable[bytes]) -> tuple[tf.Strings, NDArray[np.int32]]:
    """Return the distinct non-empty lines of `parts` in order of first use, and the index of each line in them."""
    scan = scan_lines(*parts)
    utf8 = tf.LazyArray(scan.distinct.utf8[scan.distinct.utf8 != _NEWLINE])
    return tf.Strings(utf8=utf8, offsets=tf.compute_offsets(scan.distinct_sizes)), scan.chunk_ids


@functools.lru_cache(64)
def _hash_chunks(chunks: frozenset[str]) -> NDArray[np.uint64]:
    return np.sort(scan_lines(encode_lines(chunks)).distinct_hashes)


def is_in_sorted(hashes: NDArray[np.uint64], sorted_hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Return `np.isin(hashes, sorted_hashes)`. A filter on the top 16 bits avoids most binary searches."""
    has_prefix = np.zeros(1 << 16, bool)
    has_prefix[(sorted_hashes >> 48).view(np.int64)] = True
    is_member = has_prefix.take((hashes >> 48).view(np.int64))
    candidates = hashes[is_member]
    is_member[is_member] = sorted_hashes.take(np.searchsorted(sorted_hashes, candidates), mode="clip") == candidates
    return is_member


def scan_texts(texts: TextBatch, byte_table: bytes) -> ScanResult:
    """Split `texts` at each byte that `byte_table` maps to 0, and translate the other bytes through it."""
    sizes = texts.stops - texts.starts + 1
    max_chunk_count, buffer_size = int(sizes.sum()) // 2 + 2, int(sizes.max(initial=0)) + 2 * _BLOCK_SIZE
    translated, segment_ends = np.empty((2, buffer_size), np.uint8)
    # Each of these views has the eight bytes at each offset.
    windows, end_windows = (
        np.ndarray(buffer_size - 7, np.uint64, array, strides=(1,)) for array in (translated, segment_ends)
    )
    buffers = (
        translated,
        segment_ends,
        windows,
        end_windows,
        np.empty(buffer_size, np.uint32),
        np.empty(buffer_size // 2, np.uint64),
    )
    distinct_utf8, distinct_hashes = np.empty(2 * max_chunk_count, np.uint8), np.empty(max_chunk_count, np.uint64)
    chunk_ids, byte_starts = np.empty(max_chunk_count, np.int32), np.empty(max_chunk_count, np.int32)
    segment_offsets, text_offsets = np.empty(max_chunk_count + 1, np.int64), np.empty(len(sizes) + 1, np.int64)
    inputs = *texts, np.frombuffer(byte_table, np.uint8), *buffers
    outputs = distinct_utf8, distinct_hashes, chunk_ids, byte_starts, segment_offsets, text_offsets
    slot_count = 16 << (int(sizes.sum()) // (16 * _BYTES_PER_SLOT)).bit_length()
    while (size := _intern_chunks(*(*inputs, np.zeros(slot_count, np.uint32), *outputs))) < 0:
        slot_count *= 8
    segment_offsets = segment_offsets[: text_offsets[-1] + 1]
    distinct = Lines.parse(distinct_utf8[:size])
    return ScanResult(
        texts=texts,
        distinct=distinct,
        distinct_sizes=distinct.sizes.astype(np.int32),
        distinct_hashes=distinct_hashes[: len(distinct.offsets) - 1],
        chunk_ids=chunk_ids[: segment_offsets[-1]],
        byte_starts=byte_starts[: segment_offsets[-1]],
        segment_offsets=segment_offsets,
        text_offsets=text_offsets,
    )


def count_characters(texts: TextBatch) -> NDArray[np.int64]:
    """Return the length of each text in characters."""
    continuations = np.flatnonzero(texts.data.view(np.int8) < -64)
    skipped = np.searchsorted(continuations, texts.stops) - np.searchsorted(continuations, texts.starts)
    return texts.stops - texts.starts - skipped


@inline
def _translate_text(
    text: NDArray[np.uint8],
    byte_table: NDArray[np.uint8],
    translated: NDArray[np.uint8],
    segment_ends: NDArray[np.uint8],
) -> None:
    """Translate `text`, and mark the bytes that end a segment. Both outputs are padded with a block of zeros."""
    for i in range(len(text)):
        translated[i] = byte_table[text[i]]
    segment_ends[0] = 0
    for i in range(len(text) - 1):
        is_after_punctuation = (text[i] == _PERIOD) | (text[i] == _EXCLAMATION_MARK) | (text[i] == _QUESTION_MARK)
        segment_ends[i + 1] = (text[i + 1] == _NEWLINE) | (is_after_punctuation & (text[i + 1] == _SPACE))
    for i in range(_BLOCK_SIZE):
        translated[len(text) + i] = segment_ends[len(text) + i] = 0


@inline
def _get_nonzero_bits(windows: NDArray[np.uint64], start: int) -> np.uint64:
    """Return a bit for each byte of the block at `start`, which is set if the byte is not zero."""
    bits = np.uint64(0)
    for offset in range(0, _BLOCK_SIZE, 8):
        window = windows[np.uint64(start + offset)]
        high_bits = (((window & _LOW_BITS) + _LOW_BITS) | window) & ~_LOW_BITS
        bits |= (high_bits * _GATHER_MULTIPLIER) >> np.uint64(56) << np.uint64(offset)
    return bits


@inline
def _count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:  # LLVM compiles this loop to one instruction
        bits, count = bits & (bits - np.uint64(1)), count + 1
    return count


@inline
def _mix_window(key: np.uint64, windows: NDArray[np.uint64], start: int, size: int) -> np.uint64:
    key = (key ^ (windows[np.uint64(start)] & _PREFIX_MASKS[np.uint64(min(size, 8))])) * _HASH_MULTIPLIER
    return (key ^ (key >> np.uint64(29))) * _HASH_MULTIPLIER


@inline
def _hash_chunk(windows: NDArray[np.uint64], start: int, size: int) -> np.uint64:
    """Return a 64-bit hash. Every step is invertible, so chunks of up to eight bytes never collide."""
    key = _mix_window(np.uint64(0), windows, start, size)
    longer_key = _mix_window(key, windows, start + 8, max(size - 8, 0))
    key ^= (key ^ longer_key) & -np.uint64(size > 8)  # a branch would often be mispredicted
    for offset in range(16, size, 8):
        key = _mix_window(key, windows, start + offset, size - offset)
    return key


@jit(allocates=False)
def _intern_chunks(
    data: NDArray[np.uint8],
    text_starts: NDArray[np.int64],
    text_stops: NDArray[np.int64],
    byte_table: NDArray[np.uint8],
    translated: NDArray[np.uint8],
    segment_ends: NDArray[np.uint8],
    windows: NDArray[np.uint64],
    end_windows: NDArray[np.uint64],
    boundaries: NDArray[np.uint32],
    keys: NDArray[np.uint64],
    hash_table: NDArray[np.uint32],
    distinct_utf8: NDArray[np.uint8],
    distinct_hashes: NDArray[np.uint64],
    chunk_ids: NDArray[np.int32],
    byte_starts: NDArray[np.int32],
    segment_offsets: NDArray[np.int64],
    text_offsets: NDArray[np.int64],
) -> int:
    """Fill the arrays of a `ScanResult`. `hash_table` holds each id + 1, with linear probing.

    Returns:
        The number of bytes written to `distinct_utf8`, or -1 as soon as `hash_table` is over half full.
    """
    one, slot_mask = np.uint64(1), np.uint64(len(hash_table) - 1)
    chunk = segment = distinct_count = distinct_size = 0
    segment_offsets[0] = text_offsets[0] = 0
    for text in range(len(text_starts)):
        text_start, text_stop = text_starts[text], text_stops[text]
        _translate_text(data[text_start:text_stop], byte_table, translated, segment_ends)
        boundary_count, carry = 0, np.uint64(0)
        for block in range(0, text_stop - text_start + 1, _BLOCK_SIZE):
            chunk_bits, end_bits = _get_nonzero_bits(windows, block), _get_nonzero_bits(end_windows, block)
            edge_bits, carry = chunk_bits ^ (chunk_bits << one | carry), chunk_bits >> np.uint64(63)
            while end_bits:
                started_count = (boundary_count + _count_bits(edge_bits & ~end_bits & (end_bits - one)) + 1) >> 1
                segment_offsets[segment + 1] = chunk + started_count
                segment += chunk + started_count > segment_offsets[segment]
                end_bits &= end_bits - one
            while edge_bits:
                boundaries[np.uint64(boundary_count)] = block + np.int64(trailing_zeros(edge_bits))  # type: ignore[call-arg]
                edge_bits, boundary_count = edge_bits & (edge_bits - one), boundary_count + 1
        for index in range(boundary_count >> 1):
            start: Any = np.int64(boundaries[np.uint64(2 * index)])
            keys[np.uint64(index)] = _hash_chunk(windows, start, boundaries[np.uint64(2 * index + 1)] - start)
            byte_starts[np.uint64(chunk + index)] = text_start + start
        for index in range(boundary_count >> 1):
            key = keys[np.uint64(index)]
            slot = (key >> np.uint64(32)) & slot_mask
            while hash_table[slot] and distinct_hashes[hash_table[slot] - one] != key:
                slot = (slot + one) & slot_mask
            if not hash_table[slot]:
                distinct_hashes[distinct_count], distinct_count = key, distinct_count + 1
                if 2 * distinct_count > len(hash_table):
                    return -1
                hash_table[slot] = distinct_count
                for offset in range(boundaries[2 * index], boundaries[2 * index + 1]):
                    distinct_utf8[np.uint64(distinct_size)] = translated[np.uint64(offset)]
                    distinct_size += 1
                distinct_utf8[distinct_size], distinct_size = _NEWLINE, distinct_size + 1
            chunk_ids[np.uint64(chunk)], chunk = hash_table[slot] - one, chunk + 1
        segment_offsets[segment + 1] = chunk
        segment += chunk > segment_offsets[segment]
        text_offsets[text + 1] = segment
    return distinct_size


def hash_segments(scan: ScanResult) -> Segments:
    """Return the segments of `scan`. Stored results hold these hashes, so their definition is fixed."""
    first_bytes = scan.distinct.utf8[scan.distinct.offsets[:-1]]
    chunk_sizes = scan.distinct_sizes * ((first_bytes < _ZERO) | (first_bytes > _NINE))
    hashes, sizes = np.empty(scan.text_offsets[-1], np.uint64), np.empty(scan.text_offsets[-1], np.int32)
    _hash_segments(scan.chunk_ids, scan.segment_offsets, scan.distinct_hashes, chunk_sizes, hashes, sizes)
    return Segments(hashes, sizes, scan.text_offsets)


@jit(allocates=False)
def _hash_segments(
    chunk_ids: NDArray[np.int32],
    segment_offsets: NDArray[np.int64],
    chunk_hashes: NDArray[np.uint64],
    chunk_sizes: NDArray[np.int32],
    hashes: NDArray[np.uint64],
    sizes: NDArray[np.int32],
) -> None:
    for segment in range(len(hashes)):
        key, size = np.uint64(0), 0
        for chunk in range(segment_offsets[segment], segment_offsets[segment + 1]):
            chunk_id = np.uint64(chunk_ids[np.uint64(chunk)])
            if chunk_sizes[chunk_id]:
                key, size = (key ^ chunk_hashes[chunk_id]) * _HASH_MULTIPLIER, size + chunk_sizes[chunk_id]
        hashes[segment], sizes[segment] = key, size
