"""The Numba kernel that splits UTF-8 text into passages."""

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.simd import bitmask, load_lanes

_WORD, _LINE, _SENTENCE, _PARAGRAPH = 1, 2, 3, 4  # boundary types, by ascending preference
_SCAN_BYTES = 32
_MAX_TAG_BYTES = 4096
_COMMENT, _COMMENT_END, _SCRIPT, _SCRIPT_END, _STYLE, _STYLE_END, _TAG_END = (
    np.frombuffer(pattern, np.uint8)
    for pattern in (b"<!--", b"-->", b"<script", b"</script>", b"<style", b"</style>", b">")
)


@jit(allocates=False)
def split_ranges(
    utf8: tf.Array, bounds: tf.Array, size: int, starts: tf.Array, character_offsets: tf.Array, counts: tf.Array
) -> int:
    """Split each nonempty range `bounds[r]:bounds[r + 1]` into passages of about `size` bytes.

    Writes each passage's offset in bytes to `starts` and in characters to `character_offsets`, and the number of
    passages of each range to `counts`. Returns the total number of passages.
    """
    passage_count, character_count = 0, 0
    for index in range(len(bounds) - 1):
        start, stop = bounds[index], bounds[index + 1]
        while start < stop:
            starts[passage_count], character_offsets[passage_count] = start, character_count
            passage_count += 1
            counts[index] += 1
            parts = (stop - start + size // 2) // size
            end = stop if parts < 2 else _find_boundary(utf8, start, stop, start + (stop - start) // parts, size // 4)
            character_count += _count_characters(utf8[start:end])
            start = end
    return passage_count


@jit(allocates=False)
def _count_characters(utf8: tf.Array) -> int:
    """Return the number of bytes that are not continuation bytes. As a separate kernel, this loop is vectorized."""
    count = np.int64(0)
    for i in range(len(utf8)):
        count += np.int8(utf8[i]) >= np.int8(-0x40)
    return int(count)


@inline
def _find_boundary(utf8: tf.Array, start: int, stop: int, target: int, radius: int) -> int:
    """Return the best boundary outside markup within `radius` of `target`, or else the next one, or else `stop`."""
    best, best_score, i = stop, 0, start
    while i < stop:
        while i + _SCAN_BYTES <= target - radius and not bitmask(
            load_lanes(utf8, i, _SCAN_BYTES) == np.uint8(ord("<"))
        ):
            i += _SCAN_BYTES
        while i < target - radius and utf8[np.uint64(i)] != ord("<"):
            i += 1
        if best_score and i > target + radius:
            break
        if i >= target - radius and not ord(" ") < utf8[np.uint64(i - 1)] < 0x80:  # no boundary follows visible ASCII
            boundary_type = _classify_boundary(utf8, i)
            score = boundary_type * (radius + 1) - min(abs(i - target), radius)
            if score > best_score:
                best, best_score = i, score
        if utf8[np.uint64(i)] == ord("<"):
            i = _skip_markup(utf8, i, stop)
        else:
            i += 1
    return best


@inline
def _classify_boundary(utf8: tf.Array, i: int) -> int:
    """Return the type of the boundary before byte `i`, or 0 if there is none."""
    last, before = utf8[i - 1], utf8[i - 2]
    if last > ord(" "):  # the ideographic full stop, and the full-width comma
        if last == 0x82 and before == 0x80 and utf8[i - 3] == 0xE3:
            return _SENTENCE
        return _WORD if last == 0x8C and before == 0xBC and utf8[i - 3] == 0xEF else 0
    if utf8[i] <= ord(" "):
        return 0
    if last == ord("\n") and (before == ord("\n") or utf8[i - 3] == ord("\n")):
        return _PARAGRAPH
    if before <= ord(" "):
        before = utf8[i - 3]
    if before == ord("-"):  # a word may be hyphenated across lines
        return 0
    if before == ord(".") or before == ord("?") or before == ord("!"):
        return _SENTENCE
    return _LINE if last == ord("\n") else _WORD


@inline
def _skip_markup(utf8: tf.Array, i: int, stop: int) -> int:
    """Return the offset after the comment, script, style sheet or tag at `i`, or `i + 1` if there is none."""
    if _starts_with(utf8, i, stop, _COMMENT):
        return _skip_past(utf8, i, stop, _COMMENT_END, stop)
    if _starts_with(utf8, i, stop, _SCRIPT):
        return _skip_past(utf8, i, stop, _SCRIPT_END, stop)
    if _starts_with(utf8, i, stop, _STYLE):
        return _skip_past(utf8, i, stop, _STYLE_END, stop)
    if i + 1 < stop and ord("a") <= utf8[i + 1] | 0x20 <= ord("z"):
        return _skip_past(utf8, i, min(stop, i + _MAX_TAG_BYTES), _TAG_END, i + 1)
    return i + 1


@inline
def _skip_past(utf8: tf.Array, start: int, stop: int, pattern: tf.Array, default: int) -> int:
    for i in range(start, stop):
        if _starts_with(utf8, i, stop, pattern):
            return i + len(pattern)
    return default


@inline
def _starts_with(utf8: tf.Array, start: int, stop: int, pattern: tf.Array) -> bool:
    """Return whether the lower-case `pattern` is at `start`, ignoring letter case."""
    i = 0
    while i < len(pattern) and start + i < stop and utf8[start + i] | 0x20 == pattern[i]:
        i += 1
    return i == len(pattern)
