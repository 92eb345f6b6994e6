"""Typed sources: Parquet files and Arrow tables."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from .. import limits
from ..batches import BATCH_ROWS, Batch, NumberedLocations
from ..column_names import deduplicate_names
from ..files import InputFile, wrap_read_errors
from ..options import ReadOptions


def read_parquet(file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of a Parquet file, numbered from 1."""
    with file.open() as stream, wrap_read_errors(file.name):
        file_size = stream.seek(0, io.SEEK_END)
        parquet = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        row_groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        limits.check_compression_ratio(file.name, file_size, sum(group.total_byte_size for group in row_groups))
        record_batches = parquet.iter_batches(BATCH_ROWS // 4, use_threads=False)
        yield from convert_arrow_batches(file.name, record_batches, start_row=1)


def convert_arrow_batches(
    source_name: str, record_batches: Iterable[pa.RecordBatch], *, start_row: int
) -> Iterator[Batch]:
    """Yield a `Batch` for each non-empty Arrow batch, with rows numbered from `start_row`."""
    for record_batch in record_batches:
        limits.check_column_count(source_name, record_batch.num_columns)
        row_numbers = [str(row) for row in range(start_row, start_row + len(record_batch))]
        start_row += len(record_batch)
        if row_numbers:
            columns = dict(_flatten_structs(record_batch.schema.names, record_batch.columns))
            locations = NumberedLocations(f"{source_name}, row", np.arange(start_row - len(row_numbers), start_row))
            yield Batch(source_name, locations, columns, default_ids=row_numbers, is_typed=True)


def _flatten_structs(names: list[str], columns: list[pa.Array]) -> Iterator[tuple[str, pa.Array]]:
    """Yield (name, column) pairs, with a column `parent.field` for each struct field, as for nested JSON."""
    for name, column in zip(deduplicate_names(names), columns, strict=True):
        if pa.types.is_struct(column.type):
            yield from _flatten_structs([f"{name}.{field.name}" for field in column.type], column.flatten())
        else:
            yield name, column.cast(pa.large_string()) if column.type == pa.string_view() else column
