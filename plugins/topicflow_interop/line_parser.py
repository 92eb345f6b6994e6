"""Vectorized parsing of text files in chunks of lines, with the line number in every error."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

import topicflow as tf

_CHARACTERS_PER_CHUNK = 1 << 20
_INITIAL_LINES_PER_CHUNK = 64


class LineReader:
    """Reads a file's lines in chunks and tracks the number of the last line read."""

    def __init__(self, file_name: str, lines: Iterator[str]) -> None:
        self.file_name = file_name
        self.line_number = 0
        self._lines = lines

    def read_lines(self, max_count: int) -> list[str]:
        """Return the next `max_count` lines, or fewer at the end of the file."""
        lines = list(islice(self._lines, max_count))
        self.line_number += len(lines)
        return lines

    def parse_chunks[T](self, parse: Callable[[list[str]], T], expected: str) -> Iterator[T]:
        """Yield `parse(chunk)` for consecutive chunks of the remaining lines.

        Args:
            parse: Must raise ValueError if and only if the chunk contains an invalid line.
            expected: Description of a valid line, for the error message.

        Raises:
            UserError: For the first invalid line.
        """
        line_count = _INITIAL_LINES_PER_CHUNK
        while chunk := self.read_lines(line_count):
            try:
                parsed = parse(chunk)
            except ValueError:
                index = _find_invalid_line(parse, chunk)
                raise self.create_error(self.line_number - len(chunk) + index + 1, chunk[index], expected) from None
            yield parsed
            character_count = sum(map(len, chunk)) + len(chunk)
            line_count = 1 + min(_CHARACTERS_PER_CHUNK * len(chunk) // character_count, 4 * line_count)

    def create_error(self, line_number: int, line: str, expected: str) -> tf.UserError:
        """Return the error for an invalid line."""
        return tf.UserError(f"{self.file_name}, line {line_number}: expected {expected}, but found {line[:80]!r}")


def strip_lines(chunk: list[str]) -> pa.Array:
    """Return the non-blank lines, without leading and trailing whitespace."""
    lines = pc.ascii_trim_whitespace(pc.split_pattern(tf.Strings.of(["\n".join(chunk)]).to_arrow(), "\n").flatten())
    return lines.filter(pc.binary_length(lines).cast("bool"))


def cast_to_numpy(values: pa.Array, dtype: str) -> tf.Array:
    """Convert an Arrow array to `dtype`, raising ValueError if a value cannot be parsed."""
    return np.from_dlpack(values.cast(dtype))


def check_all(is_valid: tf.Array | bool) -> None:
    """Raise ValueError, which marks the current chunk as invalid, unless all elements are true."""
    if not np.all(is_valid):
        raise ValueError


def _find_invalid_line(parse: Callable[[list[str]], object], chunk: list[str]) -> int:
    """Return the index of the first line that `parse` rejects, by bisection."""
    low, high = 0, len(chunk)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            parse(chunk[low:middle])
            low = middle
        except ValueError:
            high = middle
    return low
