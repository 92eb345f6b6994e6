"""Parallel parsing of large, regular CSV and JSON Lines files by Arrow, which releases the GIL.

A shard parser returns None for anything that it might read differently from the general reader, which then takes over.
"""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import xxhash
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.csv as arrow_csv
lazy import pyarrow.json as arrow_json

import topicflow as tf

from . import limits
from .batches import Batch, LocatedRecord, NumberedLocations, batch_records
from .column_names import ID_COLUMN_NAMES, match_column
from .files import InputFile, wrap_read_errors
from .header_detection import TOTAL_LABELS
from .options import ReadOptions

SHARD_BYTES = 2 << 20
_MAX_LINE_BRACKETS = 1_000
_QUOTE, _NEWLINE, _SPACE = b'"\n '

# The rows as text, each row's line index within the shard, and the shard's line count.
type ParsedShard = tuple[pa.Table, tf.Array, int] | None
type ShardParser = Callable[[bytes, list[str]], ParsedShard]


@dataclass(frozen=True)
class _FileRange:
    """A shard that a worker reads by itself. The digest shows whether the worker's file is the same."""

    path: str
    offset: int
    size: int
    digest: int

    def read(self) -> bytes | None:
        with suppress(OSError), Path(self.path).open("rb") as stream:
            stream.seek(self.offset)
            content = stream.read(self.size)
            return content if xxhash.xxh3_64_intdigest(content) == self.digest else None
        return None


def read_sharded(
    file: InputFile, options: ReadOptions, records: Iterator[LocatedRecord], parse: ShardParser, *, has_header: bool
) -> Iterator[Batch]:
    """Yield the rows that `parse` accepts, and the remaining ones from `records`, the output of the general reader."""
    first = list(islice(records, 1))
    row_count, line_number = 0, 1 + has_header
    is_plain = first and first[0][0] == f"{file.name}, line {line_number}"
    if is_plain and not (options.encoding or options.learned.get("encoding")):
        names = list(first[0][1])
        for parsed in _parse_shards(file, options.ctx, parse, names, has_header=has_header):
            if parsed is None:
                break
            table, line_indices, line_count = parsed
            columns = {name: table[name].combine_chunks() for name in table.column_names}
            yield Batch(file.name, NumberedLocations(f"{file.name}, line", line_number + line_indices), columns)
            row_count, line_number = row_count + len(table), line_number + line_count
        else:
            return
    yield from batch_records(file.name, islice(chain(first, records), row_count, None))


def _parse_shards(
    file: InputFile, ctx: tf.Context, parse: ShardParser, names: list[str], *, has_header: bool
) -> Iterator[ParsedShard]:
    shards = _split_shards(file, has_header=has_header)
    first_shards = list(islice(shards, 1))
    if not first_shards or len(first_shards[0][1]) < SHARD_BYTES // 8:  # Importing Arrow would take longer.
        yield None
        return
    path = file.local_path if ctx.executor.remote and not file.is_compressed else None
    pending: deque[bytes] = deque()

    def iterate_tasks() -> Iterator[bytes | _FileRange]:
        for offset, content in chain(first_shards, shards):
            pending.append(content)
            yield _FileRange(path, offset, len(content), xxhash.xxh3_64_intdigest(content)) if path else content

    for is_read, parsed in ctx.map(_run_parser, iterate_tasks(), parse, names):
        content = pending.popleft()
        yield parsed if is_read else _run_parser(content, parse, names)[1]


def _run_parser(task: bytes | _FileRange, parse: ShardParser, names: list[str]) -> tuple[bool, ParsedShard]:
    """Return whether the shard was available, and its rows."""
    if (content := task.read() if isinstance(task, _FileRange) else task) is None:
        return False, None
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
    with suppress(pa.ArrowException, UnicodeError):
        if content and not content.startswith(b"\xef\xbb\xbf"):
            return True, parse(content if content.endswith(b"\n") else content + b"\n", names)
    return True, None


def _split_shards(file: InputFile, *, has_header: bool) -> Iterator[tuple[int, bytes]]:
    """Yield (offset, content) for runs of whole records. An empty shard means that no record boundary was found."""
    with file.open() as stream, wrap_read_errors(file.name):
        offset = len(header := stream.readline(SHARD_BYTES) if has_header else b"")
        if has_header and (b"\r" in header[:-2] or not header.endswith(b"\n")):
            return
        while content := stream.read(SHARD_BYTES):
            parts, size = [content], len(content)
            quote_count = int(np.count_nonzero(np.frombuffer(content, np.uint8) == _QUOTE)) if has_header else 0
            while line := stream.readline(limits.MAX_DOCUMENT_BYTES):
                parts.append(line)
                size += len(line)
                quote_count += line.count(b'"') if has_header else 0
                if size > limits.MAX_DOCUMENT_BYTES:
                    yield offset, b""
                    return
                if quote_count % 2 == 0:
                    break
            yield offset, b"".join(parts)
            offset += size


def parse_csv_shard(content: bytes, names: list[str], *, separator: str) -> ParsedShard:
    """Parse rows that follow RFC 4180, have no padded field, and do not start like a row that is skipped."""
    data = np.frombuffer(content, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE)
    neighbours = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
    boundaries = np.flatnonzero((data == _NEWLINE) | (data == ord(separator)))
    is_outside, is_newline = np.searchsorted(quotes, boundaries) % 2 == 0, data[boundaries] == _NEWLINE
    is_padded = (data[(boundaries[is_outside] + 1) % len(data)] == _SPACE).any()
    if len(quotes) % 2 or is_padded or not np.isin(neighbours, (_QUOTE, _NEWLINE, ord(separator))).all():
        return None
    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    skipped_labels = "|".join(map(re.escape, (names[0], *TOTAL_LABELS)))
    if pc.any(pc.match_substring_regex(table[0], f"(?i)^[\\s\\pZ\ufeff]*(?:{skipped_labels}|):?\\s*$")).as_py():
        return None
    row_ends = np.flatnonzero(is_outside[is_newline]) + 1
    return table, np.concatenate([[0], row_ends[:-1]]), int(row_ends[-1])


def parse_json_shard(content: bytes, names: list[str], *, exact_columns: tuple[str, ...]) -> ParsedShard:
    """Parse lines that are flat objects. Fractions lose their notation, so `exact_columns` must have none."""
    with suppress(ValueError, AttributeError, RecursionError):
        first_record = json.loads(first_line := content[: content.index(b"\n")])
        schema = pa.schema({name: pa.large_string() for name, value in first_record.items() if type(value) is str})
        line_ends = np.flatnonzero(np.frombuffer(content, np.uint8) == _NEWLINE)
        if _is_nested(first_line) or _has_deep_line(content, line_ends):
            return None
        table = arrow_json.read_json(
            pa.BufferReader(content),
            arrow_json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            arrow_json.ParseOptions(explicit_schema=schema),
        )
        table.validate(full=True)
        if len(table) == len(line_ends) and all(_is_exact(table, field, exact_columns) for field in table.schema):
            ordered = dict.fromkeys([*first_record, *table.column_names])
            texts = table.select(list(ordered)).cast(pa.schema(dict.fromkeys(ordered, pa.large_string())))
            return texts, np.arange(len(table)), len(table)
    return None


def _is_nested(line: bytes) -> bool:
    return any(isinstance(value, dict | list) for value in json.loads(line).values())


def _has_deep_line(content: bytes, line_ends: tf.Array) -> bool:
    """Return whether a line is nested, with so many brackets that Arrow's recursive parser might overflow its stack."""
    is_bracket = np.frombuffer(content, np.uint8) | 0x20 == ord("{")  # [ and { differ in one bit.
    bounds = np.append(0, line_ends)
    suspects = np.flatnonzero(np.diff(np.searchsorted(np.flatnonzero(is_bracket), bounds)) > _MAX_LINE_BRACKETS)
    return any(_is_nested(content[bounds[index] : bounds[index + 1]]) for index in suspects)


def _is_exact(table: pa.Table, field: pa.Field, exact_columns: tuple[str, ...]) -> bool:
    if field.type == pa.float64():
        is_small = pc.max(pc.abs(table[field.name])).as_py() < 1e15
        return is_small and not match_column(field.name, (*exact_columns, *ID_COLUMN_NAMES))
    return not (pa.types.is_nested(field.type) or pa.types.is_temporal(field.type))
