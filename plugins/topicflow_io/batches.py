"""`Batch`, the output type of every reader."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

import numpy as np
lazy import pyarrow as pa

import topicflow as tf

from . import limits

BATCH_ROWS = 4_096
LIST_SEPARATOR = "; "
_BATCH_CHARACTERS = 4_000_000
_LIST_SAMPLE_ROWS = 5
_LIST_LITERAL_PATTERN = re.compile(r"""|\[(?:(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(?:, ?|(?=\])))*+\]""")

type Cell = str | list[str]
type Record = Mapping[str, Cell]
type LocatedRecord = tuple[str, Record]
type Column = list[Any] | pa.Array


@dataclass(frozen=True)
class NumberedLocations:
    """Locations such as `news.csv, line 7`, each formatted only when a message needs it."""

    prefix: str
    numbers: tf.Array

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> str:
        return f"{self.prefix} {self.numbers[index]}"


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one source.

    Attributes:
        source_name: The name of the file, directory or table, for messages.
        locations: The location of each row, such as `news.csv, line 7`.
        columns: Lists of cells ("" for a missing value), or Arrow arrays.
        default_ids: The ids to use if there is no id column. None means the row numbers.
        named_ids: Whether each of `default_ids` is a name that the user gave, such as a file name. None means none is.
        is_plain_text: Whether the source has no columns of its own. Its documents are then in the column `text`.
        is_typed: Whether the source declares its types, so that a column of strings does not hold numbers.
        text_columns: The columns that hold the text according to the format. Those present are used by default.
    """

    source_name: str
    locations: list[str] | NumberedLocations
    columns: dict[str, Column]
    default_ids: Sequence[str] | None = None
    named_ids: list[bool] | None = None
    is_plain_text: bool = False
    is_typed: bool = False
    text_columns: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.locations)

    def get_default_ids(self, row_offset: int) -> Sequence[str]:
        """Return `default_ids`, or else the 1-based row numbers, given that `row_offset` rows precede the batch."""
        return self.default_ids or list(map(str, range(row_offset + 1, row_offset + len(self) + 1)))

    def get_cells(self, column_name: str, max_count: int | None = None) -> list[str]:
        """Return the first `max_count` cells of a column as text. A column that the batch lacks gives empty strings."""
        return format_cells(self.columns.get(column_name, [""] * len(self))[:max_count])

    def get_strings(self, column_name: str) -> tf.Strings:
        """Return a column as text, without a copy if it is an Arrow array of strings."""
        column = self.columns.get(column_name)
        if column is None or isinstance(column, list) or not is_string_type(column.type):
            return tf.Strings.of(self.get_cells(column_name))
        if not column.null_count:
            return tf.Strings.from_arrow(column)
        strings = tf.Strings.from_arrow(column.drop_null())
        byte_lengths = np.zeros(len(column), np.int64)
        byte_lengths[np.from_dlpack(column.is_valid().cast("uint8")) > 0] = strings.byte_lengths
        return tf.Strings(utf8=strings.utf8, offsets=tf.compute_offsets(byte_lengths))

    def get_lists(self, column_name: str) -> list[list[str] | None] | None:
        """Return the cells of a column that are lists, with None for the others, or None if no cell is a list."""
        column = self.columns.get(column_name, [])
        if isinstance(column, list):
            return [cell if type(cell) is list else None for cell in column] if list in map(type, column) else None
        if not isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            return None
        return [items and format_cells([item for item in items if item is not None]) for items in column.to_pylist()]

    def parse_lists(self, column_name: str) -> list[list[str] | None] | None:
        """Return a column of cells such as `['a', 'b']`, as pandas writes lists, or None if any cell is not one."""
        if not all(map(_LIST_LITERAL_PATTERN.fullmatch, self.get_cells(column_name, _LIST_SAMPLE_ROWS))):
            return None
        cells = self.get_cells(column_name)
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            if any(cell[1:-1] for cell in cells) and all(map(_LIST_LITERAL_PATTERN.fullmatch, cells)):
                return [ast.literal_eval(cell) if cell else None for cell in cells]
        return None


def is_string_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is one of Arrow's types for text."""
    return data_type in (pa.string(), pa.large_string())


def batch_records(source_name: str, located_records: Iterable[LocatedRecord]) -> Iterator[Batch]:
    """Group (location, record) pairs into batches that are bounded in rows and in characters."""
    locations: list[str] = []
    records: list[Record] = []
    character_count = 0
    for location, record in located_records:
        locations.append(location)
        records.append(record)
        character_count += sum(map(len, record.values()))
        if len(records) == BATCH_ROWS or character_count > _BATCH_CHARACTERS:
            yield _build_batch(source_name, locations, records)
            locations, records, character_count = [], [], 0
    if records:
        yield _build_batch(source_name, locations, records)


def _build_batch(source_name: str, locations: list[str], records: list[Record]) -> Batch:
    merged: dict[str, Cell] = {}
    for record in records:
        merged.update(record)
    limits.check_column_count(source_name, len(merged))
    return Batch(source_name, locations, {name: [record.get(name, "") for record in records] for name in merged})


def format_cells(column: Column) -> list[str]:
    """Return each value of `column` as `format_cell` does."""
    values = column if isinstance(column, list) else column.to_pylist()
    return [value if type(value) is str else format_cell(value) for value in values]


def format_cell(value: Any) -> str:
    """Return a typed value as the text that a user would enter for it."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float():
            # Spreadsheets and data frames store the id 7 as 7.0, and a missing text as NaN.
            return "" if value != value else repr(value).removesuffix(".0")
        case datetime() if value.tzinfo is None and value.time() == time():
            return value.date().isoformat()
        case date():
            return value.isoformat()
        case bytes():
            return value.decode(errors="backslashreplace")
        case list():
            return LIST_SEPARATOR.join(map(format_cell, value))
        case dict():
            return "{" + ", ".join(f"{key}: {format_cell(item)}" for key, item in value.items()) + "}"
    return str(value)
