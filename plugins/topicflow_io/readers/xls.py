"""Excel 97 workbooks, as Web of Science exports them. They are loaded whole, and have at most 65,536 rows."""

import io
from collections.abc import Iterator

lazy from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..batches import Batch, format_cells
from ..files import InputFile, wrap_read_errors
from ..header_detection import Row
from ..options import ReadOptions
from .xlsx import read_sheet

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


def read_xls(file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of one worksheet. A formula gives its last saved value."""
    content = file.read_content()
    with wrap_read_errors(file.name):
        if not content.startswith(XLS_SIGNATURE):  # calamine allocates a sheet's whole area, which only .xls bounds.
            raise ValueError("it is not an Excel 97 workbook")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))

        def iterate_rows(sheet_name: str) -> Iterator[Row]:
            rows = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False).to_python(skip_empty_area=False)
            return (Row(f"{file.name}, row {number}", format_cells(cells)) for number, cells in enumerate(rows, 1))

        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        visibility = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}
        yield from read_sheet(file, visibility, iterate_rows, options)
