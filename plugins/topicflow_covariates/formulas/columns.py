"""Metadata columns as the numbers and labels that formulas work on."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import topicflow as tf

type ColumnType = Literal["number", "date", "text"]


def get_column(table: pa.Table | None, name: str) -> pa.ChunkedArray:
    """Return column `name` of `table`, or raise UserError with the closest name."""
    if table is None or name not in table.column_names:
        raise tf.UserError(tf.format_unknown_name("column", name, [] if table is None else table.column_names))
    column = table[name]
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def get_column_type(table: pa.Table | None, name: str) -> ColumnType:
    """Return how column `name` is read. Booleans are the numbers 0 and 1."""
    column_type = get_column(table, name).type
    if pa.types.is_nested(column_type):
        raise tf.UserError(f"column {name!r} has the type {column_type}; it must hold numbers, dates or text")
    if pa.types.is_date(column_type) or pa.types.is_timestamp(column_type):
        return "date"
    numeric_tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return "number" if any(test(column_type) for test in numeric_tests) else "text"


def read_column(table: pa.Table | None, name: str, column_type: ColumnType, row_count: int = 0) -> tf.Array:
    """Return column `name` as objects (`text`, with None for missing values) or as float64 (with NaN).

    Dates become decimal years. If `table` has no such column, all `row_count` values are missing.
    """
    if table is None or name not in table.column_names:
        return np.full(row_count, None if column_type == "text" else np.nan)
    column, actual_type = get_column(table, name), get_column_type(table, name)
    try:
        if actual_type == "text" or column_type == "text":
            column = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
            column = pc.if_else(pc.equal(column, ""), None, column)
        if column_type == "text":
            return column.to_numpy()
        if column_type == "date" and actual_type != "number":
            return convert_to_years(column)
        if actual_type == "date":
            raise tf.UserError(f"column {name!r} holds dates, but it held numbers when it was fitted")
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException as error:
        raise tf.UserError(f"column {name!r} must hold a {column_type} in each row: {error}") from None
    return np.where(np.isfinite(numbers), numbers, np.nan)


def convert_to_years(column: pa.ChunkedArray) -> tf.Array:
    """Return dates as decimal years in their own time zone, such as 2020.5 for 2 July 2020."""
    if getattr(column.type, "tz", None):
        column = pc.local_timestamp(column)
    times = column.cast(pa.timestamp("s"), safe=False).to_numpy()
    years = times.astype("datetime64[Y]")
    starts, ends = years.astype(times.dtype), (years + np.timedelta64(1, "Y")).astype(times.dtype)
    return 1970 + years.astype(np.int64) + (times - starts) / (ends - starts)


def convert_to_times(years: tf.Array) -> tf.Array:
    """Return decimal `years` as datetime64 seconds, with NaT for NaN. This inverts `convert_to_years`."""
    whole = np.floor(np.nan_to_num(years, nan=1970))
    starts, ends = ((whole + offset - 1970).astype("datetime64[Y]").astype("datetime64[s]") for offset in (0, 1))
    return starts + np.rint((years - whole) * (ends - starts).astype(np.float64)).astype("timedelta64[s]")


def find_missing(values: tf.Array) -> tf.Array:
    """Return the mask of the missing `values`, as `read_column` marks them."""
    return np.equal(values, np.array(None)) if values.dtype == object else np.isnan(values)
