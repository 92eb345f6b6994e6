"""A table as an artifact, and the Arrow operations that the core needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pyarrow as pa

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.base import Artifact
from topicflow.formatting import format_count

# Dataclass fields and stage signatures are evaluated at import time. This alias is not, so Arrow stays unimported.
type ArrowTable = pa.Table


class Table(Artifact, stored_name="topicflow.Table"):
    """An Arrow table. A saved result holds it as `STEP.csv`."""

    table: ArrowTable

    @classmethod
    def of(cls, frame: Any) -> Table:
        """Convert a data frame, or anything else that Arrow accepts.

        A named pandas index becomes a column, and a pandas period becomes its first day or instant.
        """
        if type(frame).__module__.partition(".")[0] != "pandas":
            table = pa.table(frame)
            return cls(table=pa.Table.from_arrays(list(map(_normalize_categories, table.columns)), table.column_names))
        index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(index_names) if index_names else frame
        columns = [_normalize_categories(_convert_series(series)) for _, series in frame.items()]
        return cls(table=pa.Table.from_arrays(columns, list(map(str, frame.columns))))

    def tables(self, step: str, workflow: Any, /) -> dict[str, pa.Table]:
        """Return the table under the name of its step, which implements `ExportsTables`."""
        return {step: self.table}

    def format_summary(self) -> str:
        return format_count(self.table.num_rows, "row")


def _convert_series(series: Any) -> pa.Array:
    if series.dtype.name.startswith("period"):
        starts = series.dt.start_time
        series = starts.dt.date if starts.equals(starts.dt.normalize()) else starts
    elif series.dtype.name == "category" and series.cat.categories.dtype.kind not in "iufbM":
        series = series.cat.rename_categories(str)  # Intervals, as `pandas.cut` makes them, have no Arrow type.
    try:
        return pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError:  # Numbers mixed with text, or integers of over 64 bits.
        return pa.array(series.map(str, na_action="ignore"), from_pandas=True)


def _normalize_categories(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Return ordered text categories in one dictionary type, and any other categories as their values."""
    if not pa.types.is_dictionary(column.type):
        return column
    is_text = "string" in str(column.type.value_type)
    if is_text:
        column = column.cast(pa.dictionary(pa.int32(), pa.large_string(), column.type.ordered))
    return column if is_text and column.type.ordered else column.cast(column.type.value_type)


def to_arrow_array(numbers: Array) -> pa.Array:
    """Return an Arrow view of a 1-d numeric array. Unlike `pa.array`, this does not import pandas."""
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def take_rows(table: pa.Table, rows: Array) -> pa.Table:
    """Return the rows of `table` at these indices."""
    return table.take(to_arrow_array(rows))


def concat_tables(tables: Sequence[pa.Table | None], row_counts: Sequence[int]) -> pa.Table | None:
    """Concatenate `tables` by column name.

    Missing columns are filled with nulls, and a column whose types have no common supertype becomes text.

    Args:
        tables: None stands for a table without columns.
        row_counts: The number of rows of each table.

    Returns:
        The concatenated table, or None if no table has a column.
    """
    present = [table for table in tables if table is not None and table.num_columns]
    if not present:
        return None
    columns = {}
    for name in dict.fromkeys(name for table in present for name in table.column_names):
        fields = [table.field(name) for table in present if name in table.column_names]
        column_type = _unify_types([table[name] for table in present if name in table.column_names])
        chunks = []
        for table, row_count in zip(tables, row_counts, strict=True):
            if table is not None and name in table.column_names and table[name].null_count < row_count:
                chunks += table[name].cast(column_type).chunks
            else:
                chunks.append(pa.nulls(row_count, column_type))
        column = pa.chunked_array(chunks, column_type)
        annotations = next((field.metadata for field in fields if field.metadata), None)
        columns[pa.field(name, column_type, metadata=annotations)] = (
            column.unify_dictionaries() if pa.types.is_dictionary(column_type) else column
        )
    return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(list(columns)))


def _unify_types(columns: list[pa.ChunkedArray]) -> pa.DataType:
    """Return a type for the values of all `columns`. A time without a zone is taken to be in UTC."""
    types = [column.type for column in columns if column.null_count < len(column)] or [columns[0].type]
    if len(set(types)) == 1:
        return types[0]
    if all(pa.types.is_date(item) or pa.types.is_timestamp(item) for item in types):
        unit = "ns" if any(getattr(item, "unit", None) == "ns" for item in types) else "us"
        return pa.timestamp(unit, next((item.tz for item in types if getattr(item, "tz", None)), None))
    if pa.types.is_dictionary(types[0]) and pa.types.is_large_string(types[0].value_type):
        return types[0]
    try:
        return pa.unify_schemas([pa.schema({"": item}) for item in types], promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.large_string()
