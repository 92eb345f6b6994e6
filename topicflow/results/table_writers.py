"""Writing tables as CSV, Parquet or Excel files, in which users' text stays text."""

from collections.abc import Callable
from datetime import date, datetime
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import xlsxwriter
lazy from pyarrow import parquet

from topicflow.artifacts.arrays import Array, LazyArray
from topicflow.artifacts.strings import Strings
from topicflow.engine.executors import Executor
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name

EXCEL_MAX_ROWS = 1_048_575
EXCEL_MAX_COLUMNS = 16_384
EXCEL_MAX_CHARACTERS = 32_767
EXCEL_MAX_EXACT_INTEGER = 10**15 - 1
FORMULA_PATTERN = r"^(?:\s*[=+\-@]|[\t\r])"
NUMBER_PATTERN = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def get_table_writer(path: Path) -> Callable[[pa.RecordBatchReader, Path, Executor], None]:
    """Return the writer for the suffix of `path`, or raise UserError."""
    writers = {".csv": write_csv, ".parquet": _write_parquet, ".xlsx": _write_xlsx}
    if path.suffix.lower() not in writers:
        raise UserError(f"{path}: {format_unknown_name('file type', path.suffix, writers)}")
    return writers[path.suffix.lower()]


def write_csv(batches: pa.RecordBatchReader, path: Path, executor: Executor) -> None:
    """Write `batches` as UTF-8 CSV, formatting them in parallel."""
    header = _escape_formulas(Strings.of(batches.schema.names).to_arrow()).to_pylist()
    with path.open("wb") as file:
        file.write(",".join('"' + name.replace('"', '""') + '"' for name in header).encode() + b"\n")
        file.writelines(executor.map(_format_csv_rows, batches))


def _format_csv_rows(batch: pa.RecordBatch) -> memoryview:
    """Return the lines of `batch`. Arrow's CSV writer would spend most of a save on the shares of `doc_topics`."""
    share_columns = list(takewhile(_is_float32_without_nulls, reversed(batch.columns)))[::-1]
    if share_columns and (line_ends := _format_shares(share_columns)) is not None:
        cells = [*map(_format_csv_cells, batch.columns[: -len(share_columns)]), line_ends]
    else:
        cells = list(map(_format_csv_cells, batch.columns))
        cells[-1] = _join_texts(cells[-1], "\n", null_handling="replace")
    return Strings.from_arrow(_join_texts(*cells, separator=",", null_handling="replace")).utf8.read_all().data


def _format_csv_cells(column: pa.Array) -> pa.Array:
    texts = _cast_to_text(column)
    if pa.types.is_primitive(column.type):
        return texts
    texts = _escape_formulas(texts)
    has_quotes = ord('"') in np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    return _join_texts('"', pc.replace_substring(texts, '"', '""') if has_quotes else texts, '"')


def _join_texts(*parts: pa.Array | str, separator: str = "", null_handling: str = "emit_null") -> pa.Array:
    # `pa.scalar` would import pandas.
    arguments = [Strings.of([part]).to_arrow()[0] if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*arguments, null_handling=null_handling)


def _is_float32_without_nulls(column: pa.Array) -> bool:
    return column.type == pa.float32() and not column.null_count


def _format_shares(columns: list[pa.Array]) -> pa.Array | None:
    """Return each row of `columns` as the end of a CSV line, or None unless all are in [0, 1] with 7 decimals."""
    shares = np.array([np.from_dlpack(column) for column in columns]).T.copy()
    units = np.rint(shares.astype(np.float64).clip(0, 1) * 1e7)
    if not np.array_equal((units / 1e7).astype(np.float32), shares):
        return None
    heads, tails = _build_digit_tables()
    head_indices, tail_indices = np.divmod(units.astype(np.int32), np.int32(len(tails)))
    cells = np.empty(shares.shape, [("head", heads.dtype), ("tail", tails.dtype)])
    cells["head"], cells["tail"] = heads.take(head_indices), tails.take(tail_indices)
    (lines := cells.view(np.uint8))[:, -1] = ord("\n")
    offsets = np.arange(len(lines) + 1) * len(columns) * cells.itemsize
    return Strings(utf8=LazyArray(lines.ravel()), offsets=offsets).to_arrow()


@cache
def _build_digit_tables() -> tuple[Array, Array]:
    """Return each share up to its fourth decimal, and each sequence of three more decimals with a comma."""
    heads = [b"%d.%04d" % divmod(head, 10_000) for head in range(10_001)]
    return np.array(heads), np.array([b"%03d," % tail for tail in range(1000)])


def _cast_to_text(column: pa.Array) -> pa.Array:
    if not pa.types.is_nested(column.type):
        return column.cast(pa.large_string())
    return pa.array([None if cell is None else _format_cell(cell) for cell in column.to_pylist()], pa.large_string())


def _format_cell(cell: object) -> str:
    return ", ".join(map(str, cell)) if isinstance(cell, list) else str(cell)


def _escape_formulas(texts: pa.Array) -> pa.Array:
    """Prefix an apostrophe to each text that a spreadsheet would evaluate as a formula."""
    if not pc.match_substring_regex(texts, FORMULA_PATTERN).true_count:
        return texts
    escaped = pc.replace_substring_regex(texts, FORMULA_PATTERN, r"'\0", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(texts, NUMBER_PATTERN), texts, escaped)


def _write_parquet(batches: pa.RecordBatchReader, path: Path, _: Executor) -> None:
    with parquet.ParquetWriter(path, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_xlsx(batches: pa.RecordBatchReader, path: Path, _: Executor) -> None:
    try:
        _write_workbook(batches, path)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError that XlsxWriter wrapped


def _write_workbook(batches: pa.RecordBatchReader, path: Path) -> None:
    table = batches.read_all()
    if table.num_rows > EXCEL_MAX_ROWS or table.num_columns > EXCEL_MAX_COLUMNS:
        raise UserError(f"a worksheet cannot hold {table.num_rows:,} x {table.num_columns:,} cells; use CSV or Parquet")
    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with xlsxwriter.Workbook(path, {**options, "default_date_format": "yyyy-mm-dd hh:mm:ss"}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        for cell_type in (str, list, dict, bytes):
            sheet.add_write_handler(cell_type, _write_text_cell)
        sheet.add_write_handler(
            int, lambda *cell: _write_text_cell(*cell) if abs(cell[3]) > EXCEL_MAX_EXACT_INTEGER else None
        )
        for date_type in (date, datetime):  # Excel has no day numbers before 1900
            sheet.add_write_handler(date_type, lambda *cell: _write_text_cell(*cell) if cell[3].year < 1900 else None)
        sheet.write_row(0, 0, table.column_names)
        rows = (row for batch in table.to_batches(1024) for row in zip(*batch.to_pydict().values(), strict=True))
        for row_index, row in enumerate(rows, 1):
            sheet.write_row(row_index, 0, row)


def _write_text_cell(sheet: Any, row: int, column: int, cell: object, *_: object) -> Any:
    if len(text := _format_cell(cell)) > EXCEL_MAX_CHARACTERS:
        raise UserError(f"row {row + 1}, column {column + 1} is too long for a worksheet's cell; use CSV or Parquet")
    return sheet.write_string(row, column, text)
