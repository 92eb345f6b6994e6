"""Conversion of CSV and worksheet rows to records: detection of the header, title rows, empty rows and totals."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import topicflow as tf

from . import limits
from .batches import LocatedRecord, Record
from .column_names import deduplicate_names, format_names, match_column
from .options import ReadOptions

HEADER_SEARCH_ROWS = 50
MAX_SHORT_NAME_LENGTH = 40
_MAX_NAME_LENGTH = 300
_NUMBER_PATTERN = re.compile(r"[-+(]?\d[\d.,:/ -]*[)%]?")
_YEAR_PATTERN = re.compile(r"(19|20)\d\d")
_SENTENCE_PATTERN = re.compile(r"(\S+ ){3,}\S+[.!]")
_UNIT_PATTERN = re.compile(r"\(.{1,40}\)|\[.{1,40}\]|(?i:(free )?text|string)")
_REPEATED_NAME_PATTERN = re.compile(r"(?i)funding (text|details)")
_MAX_UNIT_LENGTH = 8
_MAX_TITLE_ROWS = 3
TOTAL_LABELS = ("total", "totals", "sum", "grand total", "summe", "gesamt")


class Row(NamedTuple):
    """One row of cells, and its location for messages."""

    location: str
    cells: list[str]


def convert_rows_to_records(
    rows: Iterable[Row], options: ReadOptions, *, separator: str | None = None
) -> Iterator[LocatedRecord]:
    """Yield (location, record) for each data row below the header.

    Args:
        rows: All rows of the table, including titles and the header.
        options: Supplies `header`, the text column names and the notice callback.
        separator: The field separator of a CSV file. Without one, rows may differ in length, as in a worksheet.

    Raises:
        UserError: If there are too many columns, or a row has the wrong number of fields.
    """
    nonempty_rows = _skip_empty_rows(rows, options)
    sample = list(islice(nonempty_rows, HEADER_SEARCH_ROWS))
    if not sample:
        return
    names, data_start = _detect_header(sample, options)
    header = sample[data_start - 1].cells if names[0] != "column1" else []
    while header and _is_subheader(names, sample[data_start:]):
        options.note(f"{sample[data_start].location} describes the columns, and is skipped.")
        labels = sample[data_start].cells
        names = [name or label.strip() for name, label in zip_longest(names, labels, fillvalue="")]
        data_start += 1
    surplus_index, uneven_locations = _find_surplus_column(names, options) if separator else None, []
    limits.check_column_count(sample[0].location, len(names))
    min_field_count = max(number for number, name in enumerate(names, 1) if name)
    used_indices = {index for row in sample[data_start:] for index in _find_nonempty_cells(row)}
    names = deduplicate_names(
        [name or (f"column{index + 1}" if index in used_indices else "") for index, name in enumerate(names)]
    )
    for location, cells in _skip_totals_row(chain(sample[data_start:], nonempty_rows), options):
        if len(cells) > 1 and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            options.note(f"{location} repeats the header, and is skipped.")
            continue
        if surplus_index is not None and (surplus_count := len(cells) - len(names)) > 0:
            stop = surplus_index + surplus_count + 1
            cells[surplus_index:stop] = [f"{separator} ".join(cells[surplus_index:stop])]
            uneven_locations.append(location)
        if (
            separator
            and len(cells) != len(names)
            and (len(cells) < min_field_count or any(map(str.strip, cells[min_field_count:])))
        ):
            raise tf.UserError(
                f"{location} has {len(cells)} fields where the header has {len(names)}. "
                "Check for a missing field, or for unquoted text that contains the separator. "
                "Set `surplus` to the column that extra fields belong to."
            )
        yield location, _build_record(names, cells)
    if surplus_index is not None and uneven_locations:
        options.note(
            f"Extra fields are joined to column {names[surplus_index]!r}: {tf.format_list(uneven_locations, 5)}."
        )


def _find_surplus_column(names: list[str], options: ReadOptions) -> int | None:
    """Return the index of `options.surplus`, or else of the funding text, which Scopus repeats in some rows."""
    if options.surplus is None:
        return max((index for index, name in enumerate(names) if _REPEATED_NAME_PATTERN.match(name)), default=None)
    if (name := match_column(options.surplus, names)) is None:
        raise tf.UserError(f"`surplus`: {tf.format_unknown_name('column', options.surplus, names)}")
    return names.index(name)


def _is_subheader(names: list[str], rows: list[Row]) -> bool:
    """Return whether the first of `rows` holds questions, import ids or units, and not data."""
    if len(rows) < 2:
        return False
    cells = [cell.strip() for cell in rows[0].cells]
    labels = list(filter(None, cells))
    if _has_import_ids(rows[0]) or _has_import_ids(rows[1]) or _is_answer_type_row(labels):
        return True
    if len(cells) > 1 and set(labels) == {"-"}:  # The units of dimensionless columns.
        return True
    columns = zip_longest(*(row.cells for row in rows[1:]), fillvalue="")
    typed_cells = [
        cell
        for cell, column in zip(cells, columns, strict=False)
        if any(column) and all(map(_NUMBER_PATTERN.fullmatch, filter(None, column)))
    ]
    units = list(filter(None, typed_cells))
    if any(unit[0].isdigit() or _NUMBER_PATTERN.fullmatch(unit) for unit in units):
        return False
    are_bracketed = [bool(_UNIT_PATTERN.fullmatch(label)) for label in labels]
    is_unit_row = bool(units) and all(
        is_bracketed or (label in units and len(label) <= _MAX_UNIT_LENGTH and label.lower() not in ("n/a", "na", "-"))
        for label, is_bracketed in zip(labels, are_bracketed, strict=True)
    )
    pairs = zip(cells, names, strict=False)
    echo_count = sum(
        bool(cell) and cell.replace(" ", "").lower() == name.replace(" ", "").lower() for cell, name in pairs
    )
    is_label_row = (cells[0] in units and len(set(units)) > 1) or (echo_count > 1 and cells != names and bool(units))
    return is_unit_row or is_label_row or (len(labels) > 1 and all(are_bracketed))


def _is_answer_type_row(labels: list[str]) -> bool:
    """Return whether `labels` are the second header row of a SurveyMonkey export."""
    return "open-ended response" in map(str.lower, labels) or labels.count("Response") > 1


def _has_import_ids(row: Row) -> bool:
    """Return whether `row` is the third header row of a Qualtrics export."""
    return any(cell.startswith(('{"ImportId"', "{'ImportId'")) for cell in row.cells)


def _skip_empty_rows(rows: Iterable[Row], options: ReadOptions) -> Iterator[Row]:
    """Yield the non-empty rows. Only empty rows between non-empty ones get a notice."""
    has_started, pending_count, skipped_count, first_location = False, 0, 0, ""
    for row in rows:
        if any(map(str.strip, row.cells)):
            skipped_count += pending_count
            has_started, pending_count = True, 0
            yield row
        elif has_started:
            pending_count += 1
            first_location = first_location or row.location
    if skipped_count:
        options.note(f"Empty rows are not documents: {skipped_count:,} skipped, the first at {first_location}.")


def _build_record(names: list[str], cells: list[str]) -> Record:
    record = dict(zip(names, cells, strict=False))
    if len(cells) != len(names) or "" in record:
        record = {name: record.get(name, "") for name in names if name}
        unnamed_cells = ((index, cell) for index, cell in enumerate(cells) if index >= len(names) or not names[index])
        record.update((f"column{index + 1}", cell) for index, cell in unnamed_cells if cell.strip())
    return record


def _detect_header(sample: list[Row], options: ReadOptions) -> tuple[list[str], int]:
    """Return the column names and the index of the first data row."""
    row_index = 0 if options.header is False else _find_header_index(sample, options)
    row = sample[row_index]
    if row_index:
        titles = (" ".join(filter(None, title_row.cells)).strip() for title_row in sample[:row_index])
        options.note(f"The table starts at {row.location}. Skipped above it: {format_names(titles, 3)}.")
    if (
        options.header is None
        and not any(map(_has_import_ids, sample[row_index : row_index + 3]))
        and not _is_subheader(row.cells, sample[row_index + 1 :])
        and not options.contains_text_column(row.cells)
        and _is_data_row(row, sample[row_index + 1 :])
    ):
        options.note(
            f"{row.location} looks like data, so the columns are named column1, column2 and so on. "
            "If it is the header, set `header: true`."
        )
    elif options.header is not False:
        return [cell.strip() for cell in row.cells], row_index + 1
    return [f"column{number}" for number in range(1, len(row.cells) + 1)], row_index


def _find_header_index(sample: list[Row], options: ReadOptions) -> int:
    """Return the index of the row that names the text column, or else of the first row of about the median width."""
    if import_index := next((index for index, row in enumerate(sample) if _has_import_ids(row)), 0):
        return max(0, import_index - 2)
    widths = [len(_find_nonempty_cells(row)) for row in sample]
    median_width = sorted(widths)[len(widths) // 2]
    first_full_index = next(index for index, width in enumerate(widths) if width >= median_width)
    # A data frame's index column is saved without a name, so an empty first cell counts.
    header_widths = [width + 1 if row.cells[0] == "" else width for width, row in zip(widths, sample, strict=True)]
    # Below a full row, a cell "text" is data, except in a table so narrow that `Exported:,today` is a full row.
    searched_rows = sample if options.text and median_width <= 2 else sample[: first_full_index + 1]
    if not any(options.contains_text_column(row.cells) for row in searched_rows):  # A title may fill a row.
        stop = first_full_index + 1 + _MAX_TITLE_ROWS
        for index in range(first_full_index + 1, min(stop, len(sample) - 1)):
            cells = sample[index].cells
            if options.contains_text_column(cells) and _starts_with_names(sample[index:]):
                return index
    candidates = [
        index
        for index, row in enumerate(searched_rows)
        if options.contains_text_column(row.cells)
        and (index <= first_full_index or not _has_repeated_cell(row, sample))
    ]
    if candidates:
        return max(candidates, key=header_widths.__getitem__)
    row_index = next(index for index, width in enumerate(header_widths) if 2 * width > median_width)
    # A row of column group names has empty cells, and the column names are in the next row.
    is_group_row = (
        header_widths[row_index] < median_width
        and first_full_index == row_index + 1
        and _starts_with_names(sample[first_full_index:])
    )
    return row_index + 1 if is_group_row else row_index


def _starts_with_names(rows: list[Row]) -> bool:
    """Return whether the first row has only short, non-numeric names, above longer cells or numbers."""
    return (
        all(len(cell) < MAX_SHORT_NAME_LENGTH and not cell[:1].isdigit() for cell in rows[0].cells)
        and not _is_data_row(rows[0], rows[1:])
        and (
            any(len(cell) > MAX_SHORT_NAME_LENGTH for row in rows for cell in row.cells)
            or any(_NUMBER_PATTERN.fullmatch(cell) for row in rows[1:2] for cell in row.cells)
            or (len(rows[0].cells) == 1 and not _has_repeated_cell(rows[0], rows[1:]))
        )
    )


def _is_data_row(row: Row, following_rows: list[Row]) -> bool:
    """Return whether a candidate header has sentences, numbers, or values that recur in `following_rows`."""
    names = {index: row.cells[index].strip() for index in _find_nonempty_cells(row)}
    if list(names.values()) == [str(number) for number in range(len(names))]:
        return False  # pandas numbers unnamed columns.
    if names.get(0) == "Timestamp":
        return False  # The other names are the questions of a Google form, which may be long or numeric.
    numeric_indices = [
        index for index, name in names.items() if _NUMBER_PATTERN.fullmatch(name) and not _YEAR_PATTERN.fullmatch(name)
    ]
    return (
        any(len(name) > _MAX_NAME_LENGTH for name in names.values())
        or (len(names) == 1 and _SENTENCE_PATTERN.fullmatch(names[min(names)]) is not None)
        or min(names) in numeric_indices
        or 2 * len(numeric_indices) >= len(names)
        or _has_repeated_cell(row, following_rows)
    )


def _has_repeated_cell(row: Row, other_rows: list[Row]) -> bool:
    """Return whether a cell of `row` recurs in the same column of a row that differs from it."""
    other_cells = [other.cells for other in other_rows if other.cells != row.cells]
    return any(
        cells[index : index + 1] == [row.cells[index]] for index in _find_nonempty_cells(row) for cells in other_cells
    )


def _find_nonempty_cells(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row.cells) if cell.strip()]


def _skip_totals_row(rows: Iterator[Row], options: ReadOptions) -> Iterator[Row]:
    """Yield `rows`, without the last one if it has only a label such as "Total", numbers and empty cells."""
    if (last_row := next(rows, None)) is None:
        return
    for row in rows:
        yield last_row
        last_row = row
    label, *values = (last_row.cells[index].strip() for index in _find_nonempty_cells(last_row))
    has_empty_cells = len(values) + 1 < len(last_row.cells)
    is_numeric = bool(values) and all(map(_NUMBER_PATTERN.fullmatch, values))
    if label.lower().rstrip(":") in TOTAL_LABELS and has_empty_cells and is_numeric:
        options.note(f"{last_row.location} is a row of totals, and is skipped.")
    else:
        yield last_row
