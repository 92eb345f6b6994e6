"""Selection of the text and id columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import topicflow as tf

from .batches import Batch
from .column_names import (
    ID_COLUMN_NAMES,
    TEXT_COLUMN_NAMES,
    find_first_column,
    format_names,
    match_column,
    normalize_name,
)
from .options import ReadOptions

_SAMPLE_ROWS = 500
# A column is detected as the text if it has this many times as much prose as any other.
_MIN_PROSE_RATIO = 3


@dataclass(frozen=True)
class ColumnSelection:
    """The names of the text columns and of the id column."""

    text: tuple[str, ...]
    id: str | None

    def resolve_names(self, batch: Batch, options: ReadOptions) -> Self:
        """Return the selection as `batch` spells it. Raise `UserError` if `batch` lacks a column.

        Unless `options` names the text columns, an export of another service contributes its own.
        """
        is_foreign = not options.text and len(_find_columns(self.text, batch)) < len(self.text)
        names = batch.text_columns if is_foreign and batch.text_columns else self.text
        text = tuple(_require_column(name, batch) for name in names)
        return type(self)(text, None if self.id is None else _require_column(self.id, batch))


def select_columns(batch: Batch, options: ReadOptions) -> ColumnSelection:
    """Return the columns that `options` names or remembers, and detect the others.

    Raises:
        UserError: If the text column is ambiguous, or `options` names a column of a plain-text source.
    """
    if batch.is_plain_text:
        if options.fitted is None and (options.has_custom_text_column or options.id not in (None, False, "id")):
            raise tf.UserError(
                f"{batch.source_name} is plain text, with no columns for `text` or `id` to name. "
                "Omit these options, or set `format` if it is a table."
            )
        return ColumnSelection(("text",), None)
    id_column = _detect_id_column(batch, options) if options.id is None else options.id or None
    text_columns = options.text or _recall_text_columns(batch, options)
    if not text_columns:
        text_columns = _find_columns(batch.text_columns, batch) or _detect_text_columns(batch, id_column)
        if list(batch.columns) != ["text"]:
            noun = "column" if len(text_columns) == 1 else "columns"
            options.note(f"Taking the text from {noun} {format_names(text_columns)}.")
    return ColumnSelection(text_columns, id_column)


def select_table(
    file_name: str,
    noun: str,
    visibility: dict[str, bool],
    sample_cells: Callable[[str], list[str]],
    options: ReadOptions,
) -> str:
    """Return `options.sheet`, or else rank by visibility, by having the text column, and by text length.

    Args:
        file_name: The workbook or database, for messages.
        noun: "sheet" or "table", for messages.
        visibility: Whether each table is visible, by name.
        sample_cells: Returns the cells of the header and the first rows of a table.
        options: Supplies `sheet`, and records the selection.
    """

    def score_table(name: str) -> tuple[bool, bool, bool, int]:
        cells, is_remembered = sample_cells(name), name == options.get_remembered("sheet")
        return visibility[name], options.contains_text_column(cells), is_remembered, sum(map(len, cells))

    if options.sheet is not None:
        if (selected := match_column(options.sheet, visibility)) is None:
            raise tf.UserError(
                f"{file_name} has no {noun} {options.sheet!r}. Its {noun}s are {format_names(visibility)}."
            )
    elif len(visibility) == 1:
        [selected] = visibility
    else:
        selected = max(visibility, key=score_table)
        others = format_names(name for name in visibility if name != selected)
        options.note(f"Reading {noun} {selected!r} of {file_name}, and not {others}. Set `sheet` to override.")
    options.learned["sheet"] = selected
    return selected


def _detect_id_column(batch: Batch, options: ReadOptions) -> str | None:
    if remembered := options.get_remembered("id"):
        if id_column := match_column(remembered, batch.columns):
            return id_column
        if "id" in options.learned["options"]:  # Another column's values would replace unrelated documents.
            options.note(f"{batch.source_name} has no id column {remembered!r}, so its rows are numbered.")
            return None
    if id_column := find_first_column(ID_COLUMN_NAMES, batch.columns):
        options.note(f"Taking the ids from column {id_column!r}.")
    return id_column


def _recall_text_columns(batch: Batch, options: ReadOptions) -> tuple[str, ...]:
    """Return the text columns of the fitted corpus, or () if the text column of `batch` is to be detected."""
    remembered = tuple(options.get_remembered("text", ()))
    present = _find_columns(remembered, batch)
    if "text" not in options.get_remembered("options", {}):
        is_usable = len(present) == len(remembered) or not batch.text_columns
        return present if present and is_usable and match_column(remembered[-1], batch.columns) else ()
    is_evident = len(batch.columns) == 1 or match_column("text", batch.columns)
    return () if is_evident and not present else remembered


def _find_columns(names: tuple[str, ...], batch: Batch) -> tuple[str, ...]:
    return tuple(filter(None, (match_column(name, batch.columns) for name in names)))


def _require_column(name: str, batch: Batch) -> str:
    if (column := match_column(name, batch.columns)) is not None:
        return column
    message = tf.format_unknown_name("column", name, batch.columns)
    if message.endswith("?"):  # A suggestion replaces the list of columns.
        message += f" It has {format_names(batch.columns, 30)}."
    raise tf.UserError(f"{batch.source_name}: {message}")


def _detect_text_columns(batch: Batch, id_column: str | None) -> tuple[str, ...]:
    candidates = [name for name in batch.columns if name != match_column(id_column or "", batch.columns)]
    prose_lengths = {name: _measure_prose(batch.get_cells(name, _SAMPLE_ROWS)) for name in candidates}
    ranked = sorted((name for name in candidates if prose_lengths[name]), key=prose_lengths.__getitem__, reverse=True)
    default_column = find_first_column(TEXT_COLUMN_NAMES, batch.columns)
    if default_column in candidates and (
        not ranked
        or _MIN_PROSE_RATIO * prose_lengths[default_column] > prose_lengths[ranked[0]]
        or normalize_name(default_column) == "text"
    ):
        text_column = default_column
    elif len(candidates) == 1:
        text_column = candidates[0]
    elif len(ranked) == 1 or (ranked and prose_lengths[ranked[0]] >= _MIN_PROSE_RATIO * prose_lengths[ranked[1]]):
        text_column = ranked[0]
    else:
        raise tf.UserError(
            f"The text column of {batch.source_name} is ambiguous. "
            f"The candidates are {format_names(ranked or batch.columns)}. "
            "Name one with --text (the `text` option), or several to join them."
        )
    return (text_column,)


def _measure_prose(cells: list[str]) -> int:
    """Return the total length of the distinct cells that are prose, so that a repeated label counts once."""
    return sum(len(cell) for cell in set(cells) if _is_prose(cell[:200].strip()))


def _is_prose(prefix: str) -> bool:
    """Return whether `prefix` is mostly letters and, unlike codes and URLs, has a space or a non-ASCII character."""
    return (" " in prefix or not prefix.isascii()) and 2 * sum(map(str.isalpha, prefix)) > len(prefix)
