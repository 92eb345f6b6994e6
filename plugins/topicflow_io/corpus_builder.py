"""Construction of a corpus from batches of rows."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
lazy import pyarrow as pa

import topicflow as tf

from . import limits
from .batches import Batch, Cell, NumberedLocations
from .column_detection import ColumnSelection, select_columns
from .column_names import match_column
from .exports import normalize_export
from .metadata_builder import MetadataBuilder
from .options import ReadOptions
from .strings_builder import StringsBuilder

_ID_HINT = "Give each row a unique id, name another column with `id`, or set `id: false` to number the rows."
# Lists whose items have more spaces than this on average hold sentences or paragraphs, and not tokens.
_MAX_SPACES_PER_TOKEN = 2
_PLAIN_TEXT_SELECTION = ColumnSelection(("text",), None)


def build_corpus(source_name: str, batches: Iterable[Batch], options: ReadOptions) -> tf.Corpus:
    """Split the columns of `batches` into ids, texts and typed metadata.

    Raises:
        UserError: If there are no rows, a selected column is absent, or an id is missing or duplicated.
    """
    ids, texts, metadata = _IdBuilder(), _TextBuilder(options.get_remembered("text", [])), MetadataBuilder(options)
    for batch, row_offset, selection in _attach_selections(map(normalize_export, batches), options):
        ids.append(batch, selection.id, row_offset)
        metadata.append(batch, (name for name in batch.columns if name != selection.id and name not in selection.text))
        texts.append(batch, selection.text)
    all_texts, token_lists, field_ends = texts.finish()
    if not len(all_texts):
        raise tf.UserError(f"{source_name} has no documents: it is empty, or has only a header.")
    all_ids, is_generated = ids.finish()
    return tf.Corpus(
        ids=all_ids,
        texts=all_texts,
        metadata=metadata.finish(),
        token_lists=token_lists,
        field_ends=field_ends,
        generated_ids=is_generated if is_generated.any() else None,
        learned=options.learned,
    )


def _attach_selections(batches: Iterable[Batch], options: ReadOptions) -> Iterator[tuple[Batch, int, ColumnSelection]]:
    """Yield (batch, row offset, selection). The first table selects the columns, and later ones must have them."""
    selection, source_name, row_offset = None, None, 0
    for batch in batches:
        if batch.is_plain_text:
            yield batch, row_offset, select_columns(batch, options) if selection is None else _PLAIN_TEXT_SELECTION
        else:
            if selection is None:
                selection = select_columns(batch, options)
                options.learned.update(text=list(selection.text), id=selection.id)
            if batch.source_name != source_name:
                selection, source_name = selection.resolve_names(batch, options), batch.source_name
            yield batch, row_offset, selection
        row_offset += len(batch)


class _TextBuilder:
    """Accumulates the texts, and the token lists of the documents that are given as such."""

    def __init__(self, field_names: list[str]) -> None:
        self._field_names = list(field_names)
        self._field_tables: list[pa.Table | None] = []
        self._texts = StringsBuilder()
        self._token_tables: list[pa.Table | None] = []
        self._row_counts: list[int] = []
        self._are_lists_tokens: bool | None = None

    def append(self, batch: Batch, column_names: tuple[str, ...]) -> None:
        list_columns = [batch.get_lists(name) or batch.parse_lists(name) for name in column_names]
        token_table = field_ends = None
        if any(list_columns):
            documents = self._join_lists(batch, column_names, list_columns)
            texts, token_table = documents.texts, documents.token_lists
        elif len(column_names) == 1:
            texts = batch.get_strings(column_names[0])
        else:
            columns = [[cell if cell.strip() else "" for cell in batch.get_cells(name)] for name in column_names]
            texts = tf.Strings.of("\n\n".join(filter(None, cells)) for cells in zip(*columns, strict=True))
            lengths = np.array([tf.Strings.of(cells).byte_lengths for cells in columns])
            ends = np.maximum(np.cumsum(lengths + 2 * (lengths > 0), axis=0) - 2, 0)
            names = [match_column(name, self._field_names) or name for name in column_names]
            self._field_names += [name for name in names if name not in self._field_names]
            field_ends = pa.Table.from_arrays(list(map(tf.to_arrow_array, ends)), names)
        longest_row = int(texts.byte_lengths.argmax())
        limits.check_document_size(batch.locations[longest_row], texts.byte_lengths[longest_row])
        self._texts.append(texts)
        self._token_tables.append(token_table)
        self._field_tables.append(field_ends)
        self._row_counts.append(len(batch))

    def finish(self) -> tuple[tf.Strings, pa.Table | None, pa.Table | None]:
        """Return the texts, the token lists and the field ends."""
        token_lists = tf.concat_tables(self._token_tables, self._row_counts)
        return self._texts.finish(), token_lists, tf.concat_tables(self._field_tables, self._row_counts)

    def _join_lists(
        self, batch: Batch, column_names: tuple[str, ...], list_columns: list[list[list[str] | None] | None]
    ) -> tf.Corpus:
        """Return a token list for each row that has only lists of tokens, and raw text for the other rows."""
        columns = [
            [cell if lists is None or lists[row] is None else lists[row] for row, cell in enumerate(cells)]
            for cells, lists in zip(map(batch.get_cells, column_names), list_columns, strict=True)
        ]
        if self._are_lists_tokens is None:
            items = [item for cell in chain(*columns) if isinstance(cell, list) for item in cell]
            self._are_lists_tokens = "".join(items).count(" ") <= _MAX_SPACES_PER_TOKEN * len(items)
        return tf.Corpus.of(map(self._join_cells, zip(*columns, strict=True)))

    def _join_cells(self, cells: tuple[Any, ...]) -> Cell:
        present = list(filter(None, cells))
        if self._are_lists_tokens and present and all(isinstance(cell, list) for cell in present):
            return [token.encode(errors="replace").decode() for token in chain(*present)]
        separator = " " if self._are_lists_tokens else "\n"
        return "\n\n".join(separator.join(cell) if isinstance(cell, list) else cell for cell in present)


class _IdBuilder:
    """Accumulates ids and their locations. Duplicates are found by hash, which takes 8 bytes of memory per id."""

    def __init__(self) -> None:
        self._ids = StringsBuilder()
        self._locations: list[NumberedLocations | tf.Strings] = []
        self._hashes = tf.ArrayBuilder(np.int64)
        self._is_generated = tf.ArrayBuilder(np.bool_)

    def append(self, batch: Batch, id_column: str | None, row_offset: int) -> None:
        if id_column is None:
            ids = batch.get_default_ids(row_offset)
        else:
            ids = list(map(str.strip, batch.get_cells(id_column)))
        if "" in ids:
            raise tf.UserError(f"{batch.locations[ids.index('')]} has no id in column {id_column!r}. {_ID_HINT}")
        stored_ids = tf.Strings.of(ids)
        self._ids.append(stored_ids)
        locations = batch.locations
        self._locations.append(tf.Strings.of(locations) if isinstance(locations, list) else locations)
        self._hashes.append(list(map(hash, ids if "".join(ids).isascii() else stored_ids)))
        self._is_generated.append(~np.full(len(batch), id_column is not None or batch.named_ids or False))

    def finish(self) -> tuple[tf.Strings, tf.Array]:
        """Return the ids, and the mask of those that are generated."""
        ids, hashes = self._ids.finish(), self._hashes.finish()
        sorted_hashes = np.sort(hashes)
        repeated_hashes = sorted_hashes[1:][sorted_hashes[1:] == sorted_hashes[:-1]]
        first_rows: dict[str, int] = {}
        for row in map(int, np.flatnonzero(np.isin(hashes, repeated_hashes))):
            if (first_row := first_rows.setdefault(ids[row], row)) != row:
                locations = f"{self._get_location(first_row)} and {self._get_location(row)}"
                raise tf.UserError(f"Two rows have the id {ids[row][:200]!r}: {locations}. {_ID_HINT}")
        return ids, self._is_generated.finish()

    def _get_location(self, row: int) -> str:
        offsets = tf.compute_offsets(list(map(len, self._locations)))
        batch_index = int(np.searchsorted(offsets, row, "right")) - 1
        return self._locations[batch_index][row - int(offsets[batch_index])]
