"""Type inference for metadata columns that were read as text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

import topicflow as tf

from .batches import format_cells, is_string_type
from .column_names import format_names
from .date_parsing import MAX_YEAR, DateParseError, is_date, parse_dates, parse_numeric_dates
from .number_parsing import find_decimal_marks, is_number, parse_numbers
from .options import DecimalMark, ReadOptions

_MISSING_VALUE_PATTERN = re.compile(
    r"|-+|\.+|[–—?*]|n[./]?[ad]\.?|nan|nat|null|none|[-+]?inf(inity)?|#(n/a|div/0!|name\?|(null|num|ref|value)!)"
    r"|unknown|missing|tb[acd]|not (applicable|available|known)|0000-00-00( 00:00:00)?",
    re.IGNORECASE,
)
_DATE_COLUMN_PATTERN = re.compile(
    r"(^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z])))(date|datum|fecha|timestamp|(created|published|updated)_?(at|utc))($|[\W_])",
    re.IGNORECASE,
)
_DIGIT_PATTERN = re.compile(r"\d")
_DECIMAL_PATTERN = re.compile(r"[0-9]+(\.[0-9]+)?")
_CANONICAL_TYPES = (
    (r"0|-?[1-9]\d{0,17}", "int64"),
    (r"[12]\d{3}-\d\d-\d\d", "date32"),
    (r"[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+]\d\d:\d\d)", "utc"),
)
_SAMPLE_ROWS = 200

# Values in the notation that Arrow can cast, and the type to cast them to.
type Conversion = tuple[list[str], pa.DataType | str]


def to_nullable_array(strings: tf.Strings) -> pa.Array:
    """Return `strings` as an Arrow array in which empty strings are null."""
    validity = pa.py_buffer(np.packbits(strings.byte_lengths > 0, bitorder="little"))
    return pa.Array.from_buffers(pa.large_string(), len(strings), [validity, *strings.to_arrow().buffers()[1:]])


def infer_decimal_mark(columns: Iterable[pa.Array]) -> DecimalMark | None:
    """Return the decimal mark that some columns require, or None if none does or they disagree."""
    required_marks = {marks[0] for column in columns if len(marks := find_decimal_marks(_sample_values(column))) == 1}
    return required_marks.pop() if len(required_marks) == 1 else None


@dataclass(frozen=True)
class ColumnConverter:
    """Converts one column from text, and records its notation in `options.learned`. Each value is parsed once.

    Attributes:
        name: The column name, which appears in notices and can mark a numeric column as dates.
        options: Supplies `day_first`, `decimal`, the remembered notation and the notice callback.
        table_mark: The decimal mark that the table's other columns require, if any.
    """

    name: str
    options: ReadOptions
    table_mark: DecimalMark | None

    def infer(self, texts: pa.Array, *, dates_only: bool) -> pa.Array:
        """Return `texts` in the type that fits all of its values except placeholders, or unchanged if none does.

        Args:
            texts: The column, with nulls for empty cells.
            dates_only: Whether the source declares the column as text, so that only dates are converted.
        """
        sample = set(_sample_values(texts))
        if 2 * sum(map(_is_typed_value, sample)) < len(sample) or texts.null_count == len(texts):
            return texts
        if (converted := self._cast_canonical(texts, dates_only=dates_only)) is not None:
            return converted
        values = _list_distinct_values(texts)
        # A word among dates is a placeholder. Among numbers, a letter or several words are categories, as in K, 1, 2.
        words = [value for value in values if not _DIGIT_PATTERN.search(value)]
        numerals = [value for value in values if _DIGIT_PATTERN.search(value)]
        try:
            conversion = self._convert_dates(numerals) if numerals else None
            if conversion is None and numerals and not dates_only and len(words) <= 1 and len("".join(words)) != 1:
                conversion = self._convert_numbers(numerals)
        except (DateParseError, _AmbiguousNumberError) as error:
            self.options.note(f"Column {self.name!r} is kept as text: {error}")
            return texts
        if conversion:
            return self._apply_conversion(texts, numerals, conversion, words)
        if values and not dates_only and all(map(_is_boolean, values)):
            return self._apply_conversion(texts, values, ([value.lower() for value in values], "bool"), [])
        untyped = [value for value in values if not _is_typed_value(value)]
        if not dates_only and 0 < 3 * len(untyped) <= len(values) and not untyped[0].isdigit():
            example = untyped[0][:40]
            self.options.note(f"Column {self.name!r} is kept as text, because {example!r} is not a number or a date.")
        return texts

    def conform(self, column: pa.Array, fitted_type: pa.DataType) -> pa.Array:
        """Return `column` in `fitted_type`, or in a wider type of its kind. A value without digits becomes null.

        Raises:
            UserError: If a value has digits but does not fit the type, or is ambiguous.
        """
        kind = _get_kind(fitted_type)
        if column.type == fitted_type or (kind != "text" and _get_kind(column.type) == kind):
            return column
        texts = column if is_string_type(column.type) else to_nullable_array(tf.Strings.of(format_cells(column)))
        if kind == "text":
            return texts
        distinct_values = _list_distinct_values(texts)
        is_value = _is_boolean if kind == "booleans" else _DIGIT_PATTERN.search
        values = [value for value in distinct_values if is_value(value)]
        try:
            conversion = self._convert_to_kind(values, kind) if values else ([], fitted_type)
        except (DateParseError, _AmbiguousNumberError) as error:
            raise tf.UserError(f"Column {self.name!r} holds {kind}, but {error}") from None
        if conversion is None:
            invalid = next((value for value in values if not self._convert_to_kind([value], kind)), values[0])
            raise tf.UserError(
                f"Column {self.name!r} holds {kind}, and the new value {invalid[:40]!r} is not one. Correct it."
            )
        placeholders = [value for value in distinct_values if not is_value(value)]
        return self._apply_conversion(texts, values, conversion, placeholders)

    def _convert_to_kind(self, values: list[str], kind: str) -> Conversion | None:
        if kind == "booleans":
            return [value.lower() for value in values], "bool"
        if kind == "numbers":
            return self._convert_numbers(values, detect_dates=False)
        timestamps = parse_numeric_dates(values) if all(map(_DECIMAL_PATTERN.fullmatch, values)) else None
        return _format_timestamps(timestamps) if timestamps else self._convert_dates(values)

    def _cast_canonical(self, texts: pa.Array, *, dates_only: bool) -> pa.Array | None:
        """Return a column of plain integers or ISO 8601 times, converted by Arrow. Return None for any other."""
        for pattern, data_type in _CANONICAL_TYPES:
            if data_type == "int64" and (dates_only or _DATE_COLUMN_PATTERN.search(self.name)):
                continue
            if pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py():
                with suppress(pa.ArrowInvalid):  # The date parser reports an invalid date.
                    return texts.cast(pa.timestamp("us", "UTC") if data_type == "utc" else data_type)
        return None

    def _apply_conversion(
        self, texts: pa.Array, values: list[str], conversion: Conversion, placeholders: list[str]
    ) -> pa.Array:
        canonical_values, data_type = conversion
        if placeholders:
            self.options.note(f"In column {self.name!r}, {format_names(placeholders, 3)} counts as a missing value.")
        canonical_by_value = dict(zip(values, canonical_values, strict=True))
        encoded = texts.dictionary_encode()
        dictionary = tf.Strings.of(canonical_by_value.get(value, "") for value in encoded.dictionary.to_pylist())
        return to_nullable_array(dictionary).cast(data_type).take(encoded.indices)

    def _convert_numbers(self, values: list[str], *, detect_dates: bool = True) -> Conversion | None:
        numbers = parse_numbers(values, self.options.decimal, self.table_mark or self._recall("decimal"))
        if numbers is None or not numbers.fits_64_bits:
            return None
        if (ambiguous := numbers.ambiguous_value) and "," in ambiguous:
            raise _AmbiguousNumberError(
                f"the comma in {ambiguous} may be a thousands separator or a decimal mark. Set `decimal` to '.' or ','."
            )
        if ambiguous:
            self.options.note(
                f"In column {self.name!r}, the point in {ambiguous} is read as decimal. If not, set `decimal: ','`."
            )
        if numbers.values != values or not numbers.is_integer:
            self._record("decimal", numbers.decimal_mark)
        if detect_dates and _DATE_COLUMN_PATTERN.search(self.name) and (times := parse_numeric_dates(numbers.values)):
            self.options.note(f"Column {self.name!r} is read as dates: {values[0]} is {times[0].date()}.")
            return _format_timestamps(times)
        return numbers.values, "int64" if numbers.is_integer else "float64"

    def _convert_dates(self, values: list[str]) -> Conversion | None:
        dates = parse_dates(values, self.options.day_first, self._recall("day_first"))
        if dates is None:
            return None
        if dates.day_first is not None:
            self._record("day_first", dates.day_first)
        if dates.has_two_digit_years:
            self.options.note(f"In column {self.name!r}, two-digit years are read as {MAX_YEAR - 99} to {MAX_YEAR}.")
        return _format_timestamps(dates.timestamps)

    def _record(self, option: str, value: object) -> None:
        self.options.learned.setdefault(option, {})[self.name] = value

    def _recall(self, option: str) -> Any:
        return self.options.get_remembered(option, {}).get(self.name)


class _AmbiguousNumberError(Exception):
    """A column has different values under the two decimal marks."""


def _get_kind(data_type: pa.DataType) -> str:
    if pa.types.is_integer(data_type) or pa.types.is_floating(data_type):
        return "numbers"
    if pa.types.is_date(data_type) or pa.types.is_timestamp(data_type):
        return "dates"
    return "booleans" if pa.types.is_boolean(data_type) else "text"


def _list_distinct_values(texts: pa.Array) -> list[str]:
    return [value for value in texts.unique().to_pylist() if value and not _MISSING_VALUE_PATTERN.fullmatch(value)]


def _is_boolean(value: str) -> bool:
    return value.lower() in ("true", "false")


def _sample_values(texts: pa.Array) -> list[str]:
    values = texts.slice(0, _SAMPLE_ROWS).to_pylist()
    return [value for value in values if value and not _MISSING_VALUE_PATTERN.fullmatch(value)]


def _is_typed_value(value: str) -> bool:
    return is_date(value) or is_number(value) or _is_boolean(value)


def _format_timestamps(timestamps: list[datetime]) -> Conversion:
    if any(timestamp.tzinfo for timestamp in timestamps):
        return [f"{timestamp.replace(tzinfo=None).isoformat()}Z" for timestamp in timestamps], pa.timestamp("us", "UTC")
    if all(timestamp.time() == time() for timestamp in timestamps):
        return [timestamp.date().isoformat() for timestamp in timestamps], pa.date32()
    return [timestamp.isoformat() for timestamp in timestamps], pa.timestamp("us")
