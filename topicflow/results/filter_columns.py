"""Metadata columns as NumPy arrays, with the comparisons that each type defines."""

import math
import operator
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any
lazy import calendar

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from topicflow.artifacts.arrays import Array
from topicflow.errors import UserError
from topicflow.formatting import format_list

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_ORDER_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_YEAR_MONTH_PATTERN = re.compile(r"(\d{4})(?:-(\d\d?))?")
_CLOCK_PATTERN = re.compile(r"(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_BOOLEAN_LABELS = {
    True: ("true", "True", "TRUE", "yes", "Yes", "YES"),
    False: ("false", "False", "FALSE", "no", "No", "NO"),
}
_BOOLEAN_VALUES = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}
_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class FilterColumn:
    """A column of numbers, and the base class of the other types.

    Attributes:
        name: The column's name, for messages.
        values: A number for each document, in the order of the column's type.
        is_valid: Whether each document has a value.
    """

    name: str
    values: Array
    is_valid: Array

    def select(self, comparison: str, operands: list[Any]) -> Array:
        """Return a mask of the documents for which `comparison` holds with any operand or, for `!=`, with all.

        A missing value is equal to None, NaN and "", and fails every other comparison.
        """
        if comparison in _ORDER_OPERATORS:
            mask = np.zeros(len(self.values), bool)
            for operand in operands:
                mask |= self.compare(comparison, operand)
            return mask & self.is_valid
        present = [operand for operand in operands if not _is_missing(operand)]
        is_equal = self.match(present) & self.is_valid
        if comparison == "!=":
            return ~is_equal & self.is_valid
        return is_equal if len(present) == len(operands) else is_equal | ~self.is_valid

    def match(self, operands: list[Any]) -> Array:
        """Return a mask of the values that equal any of `operands`."""
        mask = np.zeros(len(self.values), bool)
        for first, last in map(self.get_bounds, operands):
            mask |= self.values == first if first == last else (self.values >= first) & (self.values <= last)
        return mask

    def compare(self, comparison: str, operand: Any) -> Array:
        """Return a mask of the values for which the order `comparison` with `operand` holds."""
        first, last = self.get_bounds(operand)
        return _ORDER_OPERATORS[comparison](self.values, first if comparison in ("<", ">=") else last)

    def get_bounds(self, operand: Any) -> tuple[float, float]:
        """Return the first and the last of the values that `operand` denotes."""
        if (number := _parse_number(operand)) is None:
            raise self.build_error("numbers", operand, "Write a number such as 1234.5")
        return number, number

    def build_error(self, content: str, operand: Any, hint: str) -> UserError:
        return UserError(f"column {self.name!r} holds {content}; cannot compare {str(operand)[:80]!r}. {hint}")


class _BooleanColumn(FilterColumn):
    def compare(self, comparison: str, operand: Any) -> Array:
        raise self.build_error("booleans", operand, f"They have no order; use = in place of {comparison}")

    def get_bounds(self, operand: Any) -> tuple[float, float]:
        if (value := _BOOLEAN_VALUES.get(str(operand).lower())) is None:
            raise self.build_error("booleans", operand, "Write true or false")
        return value, value


@dataclass(frozen=True)
class _TimeColumn(FilterColumn):
    """Microseconds since 1970. An operand without a time zone is in `zone`, the column's own."""

    zone: tzinfo | None

    def get_bounds(self, operand: Any) -> tuple[float, float]:
        if (period := _parse_period(operand)) is None:
            raise self.build_error("dates", operand, "Write 2024, 2024-01, 2024-01-31 or 2024-01-31T14:30")
        if period[0].tzinfo and not self.zone:
            raise self.build_error("times without a time zone", operand, "Omit the time zone")
        return _to_microseconds(period[0], self.zone), _to_microseconds(period[1], self.zone)


class _DurationColumn(FilterColumn):
    """Microseconds: a duration, or a time of day as the duration since midnight."""

    def get_bounds(self, operand: Any) -> tuple[float, float]:
        if match := _CLOCK_PATTERN.fullmatch(str(operand).strip()):
            hours, minutes, seconds = map(float, match.groups("0"))
            operand = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        if not isinstance(operand, timedelta):
            raise self.build_error("durations or times of day", operand, "Write 14:30 or 14:30:05")
        return operand // _MICROSECOND, operand // _MICROSECOND


@dataclass(frozen=True)
class _TextColumn(FilterColumn):
    """Indices into `labels`. With a `separator`, each label is a list of items."""

    labels: list[str]
    separator: str
    is_ordered: bool

    def match(self, operands: list[Any]) -> Array:
        is_selected = np.zeros(len(self.labels) + 1, bool)
        for operand in operands:
            for text in _BOOLEAN_LABELS[operand] if isinstance(operand, bool) else [_format_label(operand)]:
                is_selected[self._label_indices.get(text, [])] = True
        return is_selected[self.values]

    def compare(self, comparison: str, operand: Any) -> Array:
        if self.is_ordered:
            if (indices := self._label_indices.get(_format_label(operand))) is None:
                raise self.build_error("ordered categories", operand, f"They are {format_list(self.labels)}")
            return _ORDER_OPERATORS[comparison](self.values, indices[0])
        typed, owners = self._typed_items
        is_selected = np.zeros(len(self.labels) + 1, bool)
        is_selected[owners[typed.compare(comparison, operand)]] = True
        return is_selected[self.values]

    @cached_property
    def _label_indices(self) -> dict[str, list[int]]:
        """The indices of the labels that are, or contain, each item."""
        indices: dict[str, list[int]] = {}
        for index, label in enumerate(self.labels):
            for item in label.split(self.separator) if self.separator else [label]:
                indices.setdefault(_format_label(item), []).append(index)
        return indices

    @cached_property
    def _typed_items(self) -> tuple[FilterColumn, Array]:
        """The items that have a digit as numbers or times, and their label indices. Other items are placeholders."""
        pairs = [(item, i) for item, indices in self._label_indices.items() if re.search(r"\d", item) for i in indices]
        items, owners = [item for item, _ in pairs], np.array([index for _, index in pairs], np.int64)
        is_valid = np.ones(len(items), bool)
        if self.labels and not items:
            raise UserError(f"column {self.name!r} holds text, which has no order; compare it with = or !=")
        if None not in (numbers := list(map(_parse_number, items))):
            return FilterColumn(self.name, np.array(numbers), is_valid), owners
        if len(periods := list(filter(None, map(_parse_period, items)))) == len(items):
            zone = UTC if any(start.tzinfo for start, _ in periods) else None
            starts = np.array([_to_microseconds(start, zone) for start, _ in periods])
            return _TimeColumn(self.name, starts, is_valid, zone), owners
        raise UserError(
            f"column {self.name!r} holds text, since its values are not all numbers or all dates, and text has no "
            "order; compare it with = or !=, or correct the values (or set `day_first` or `decimal`) and fit again"
        )


def create_filter_column(name: str, array: pa.Array, separator: str = "") -> FilterColumn:
    """Return the column for the type of `array`. `separator` is that of the items in a text column of lists."""
    data_type, types = array.type, pa.types
    is_valid = _to_numpy(array.is_valid().cast("uint8"), np.bool_)
    if types.is_boolean(data_type):
        return _BooleanColumn(name, _to_numpy(array.cast("uint8"), np.uint8), is_valid)
    if types.is_integer(data_type) or types.is_floating(data_type) or types.is_decimal(data_type):
        numbers = array.cast("double") if types.is_decimal(data_type) else array
        values = _to_numpy(numbers, numbers.type.to_pandas_dtype())
        return FilterColumn(name, values, is_valid & (values == values))
    if types.is_date(data_type) or types.is_timestamp(data_type):
        zone = getattr(data_type, "tz", None)
        values = _to_numpy(array.cast(pa.timestamp("us", zone), safe=False), np.int64)
        return _TimeColumn(name, values, is_valid, zone and pa.lib.string_to_tzinfo(zone))
    if types.is_duration(data_type) or types.is_time(data_type):
        microseconds = array.cast(pa.time64("us") if types.is_time(data_type) else pa.duration("us"), safe=False)
        return _DurationColumn(name, _to_numpy(microseconds, np.int64), is_valid)
    if types.is_nested(data_type):
        separator = "\x1f"
        array = pc.binary_join(array.cast(pa.large_list(pa.string())), separator)
    encoded = array if types.is_dictionary(data_type) else array.dictionary_encode()
    labels = list(map(str, encoded.dictionary.to_pylist()))
    indices = np.where(is_valid, _to_numpy(encoded.indices.cast("int32"), np.int32), len(labels))
    return _TextColumn(name, indices, is_valid, labels, separator, encoded.type.ordered)


def _to_numpy(array: pa.Array, dtype: Any) -> Array:
    """Return a view of the values, which are undefined where null. Unlike `to_numpy`, this does not import pandas."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def _is_missing(operand: Any) -> bool:
    return not operand if isinstance(operand, str) else str(operand) in ("None", "nan", "NaT", "<NA>")


def _format_label(operand: Any) -> str:
    text = repr(operand).removesuffix(".0") if type(operand) is float else str(operand)
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text).strip()


def _parse_number(operand: Any) -> float | None:
    for parse in (int, float):  # An integer keeps all of its digits.
        with suppress(ValueError, OverflowError):
            return None if math.isnan(number := parse(str(operand))) else number
    return None


def _parse_period(operand: Any) -> tuple[datetime, datetime] | None:
    """Return the first and last instant of a year, month or day, or twice the instant of a time. None if invalid."""
    text = str(operand).strip()
    with suppress(ValueError, OverflowError):
        if match := _YEAR_MONTH_PATTERN.fullmatch(text):
            year, last_month = int(match[1]), int(match[2] or 12)
            last_day = date(year, last_month, calendar.monthrange(year, last_month)[1])
            return datetime(year, int(match[2] or 1), 1), datetime.combine(last_day, datetime.max.time())
        start = datetime.fromisoformat(text)
        with suppress(ValueError):
            return start, datetime.combine(date.fromisoformat(text), datetime.max.time())
        return start, start
    return None


def _to_microseconds(instant: datetime, default_zone: tzinfo | None) -> int:
    return (instant.replace(tzinfo=instant.tzinfo or default_zone or UTC) - _EPOCH) // _MICROSECOND
