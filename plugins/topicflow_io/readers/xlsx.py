"""Excel workbooks."""

import re
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

lazy import openpyxl

import topicflow as tf

from ..batches import Batch, batch_records, format_cell
from ..column_detection import select_table
from ..files import InputFile, check_zip_size, wrap_read_errors
from ..header_detection import HEADER_SEARCH_ROWS, Row, convert_rows_to_records
from ..options import ReadOptions

_FORMULA_PATTERN = re.compile(rb'<c r="(\w+)"(?: s="\d+")?(?: t="[nb]")?><f[^<>]*>(?:[^<]*</f>)?(?:<v>([^<]*))?')
_MAX_SHEET_ROWS = 1 << 20
_CONTROL_ESCAPE_PATTERN = re.compile("_x(00[01][0-9A-Fa-f])_")


def read_xlsx(file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of one worksheet. A formula gives its last saved value."""
    with file.open() as stream, wrap_read_errors(file.name):
        check_zip_size(file.name, stream)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles and other unused parts.
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        visibility = {sheet.title: sheet.sheet_state == "visible" for sheet in workbook.worksheets}
        yield from read_sheet(file, visibility, lambda name: _iterate_rows(file, workbook[name]), options)
        _report_uncalculated(file, workbook[options.learned["sheet"]], options)


def read_sheet(
    file: InputFile, visibility: dict[str, bool], iterate_rows: Callable[[str], Iterator[Row]], options: ReadOptions
) -> Iterator[Batch]:
    """Select one of a workbook's sheets, which `visibility` lists by name, and yield its rows."""

    def sample_cells(name: str) -> list[str]:
        return [cell for row in islice(iterate_rows(name), HEADER_SEARCH_ROWS) for cell in row.cells]

    rows = iterate_rows(select_table(file.name, "sheet", visibility, sample_cells, options))
    return batch_records(file.name, convert_rows_to_records(rows, options))


def _report_uncalculated(file: InputFile, sheet: Any, options: ReadOptions) -> None:
    """Name the formulas without a value, or with the 0 that libraries write when they ask for recalculation."""
    archive = sheet.parent._archive  # openpyxl gives either the formulas or their values, each in a slow pass.
    is_stale = "xl/workbook.xml" in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    names, remainder = [], b""
    with archive.open(sheet._worksheet_path) as stream:
        while block := stream.read(1 << 20):
            rows, _, remainder = (remainder + block).rpartition(b"</row>")
            names += [
                name for name, value in _FORMULA_PATTERN.findall(rows) if not value or (is_stale and value == b"0")
            ]
    if names:
        cells = tf.format_list([name.decode() for name in names], 5)
        options.note(f"In {file.name}, the formulas in {cells} were never calculated. Open and save the workbook.")


def _iterate_rows(file: InputFile, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs record wrong dimensions, which would truncate the sheet.
    for row_number, cells in enumerate(sheet.iter_rows(), 1):
        if row_number > _MAX_SHEET_ROWS:
            raise tf.UserError(f"{file.name} is corrupt: a row number exceeds Excel's maximum of {_MAX_SHEET_ROWS:,}.")
        yield Row(f"{file.name}, row {row_number}", [_get_displayed_text(cell) for cell in cells])


def _get_displayed_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return _CONTROL_ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), value).replace("\r\n", "\n")
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # The id 007 is stored as 7 with the format 000.
    return format_cell(value)
