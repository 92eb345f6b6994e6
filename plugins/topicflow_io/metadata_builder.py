"""Accumulation of the metadata columns, batch by batch."""

import unicodedata
from collections.abc import Iterable

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

import topicflow as tf

from . import limits
from .batches import LIST_SEPARATOR, Batch, format_cells, is_string_type
from .column_names import match_column
from .options import ReadOptions
from .strings_builder import StringsBuilder
lazy from .type_inference import ColumnConverter, infer_decimal_mark, to_nullable_array


class MetadataBuilder:
    """Stacks the metadata columns of consecutive batches by name, and infers their types at the end.

    A column that the fitted corpus has takes its name and its type from there.
    """

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._columns: dict[str, _ColumnBuilder] = {}
        self._row_count = 0
        table = None if options.fitted is None else options.fitted.metadata
        self._fitted_columns = {} if table is None else dict(zip(table.column_names, table.columns, strict=True))

    def append(self, batch: Batch, column_names: Iterable[str]) -> None:
        known_names, used_names = self._fitted_columns | self._columns, set(batch.columns)
        for name in column_names:
            stored_name = name if name in known_names else match_column(name, known_names)
            if stored_name is None or stored_name in used_names:
                stored_name = name
            used_names.add(stored_name)
            self._columns.setdefault(stored_name, _ColumnBuilder()).append(batch, name, self._row_count)
        self._row_count += len(batch)
        limits.check_column_count(batch.source_name, len(self._columns))

    def finish(self) -> pa.Table | None:
        """Return the typed table, or None if there are no columns."""
        if not self._columns:
            return None
        arrays = {name: column.finish(self._row_count) for name, column in self._columns.items()}
        table_mark = infer_decimal_mark(array for array in arrays.values() if is_string_type(array.type))
        fields = []
        for (name, column), stored_name in zip(self._columns.items(), tf.Strings.of(self._columns), strict=True):
            converter, fitted = ColumnConverter(name, self._options, table_mark), self._fitted_columns.get(name)
            if fitted is not None and fitted.null_count < len(fitted):
                arrays[name] = converter.conform(arrays[name], fitted.type)
            elif is_string_type(arrays[name].type) and not column.has_lists:
                arrays[name] = converter.infer(arrays[name], dates_only=column.is_declared_text)
            annotations = {"list_separator": LIST_SEPARATOR} if column.has_lists else None
            fields.append(pa.field(stored_name, arrays[name].type, metadata=annotations))
        return pa.Table.from_arrays(list(arrays.values()), schema=pa.schema(fields))


class _ColumnBuilder:
    """Keeps Arrow chunks while they have one primitive type, and otherwise text, which spills to disk."""

    def __init__(self) -> None:
        self._chunks: list[pa.Array] = []
        self._texts = StringsBuilder()
        self._row_count = 0
        self.is_declared_text = False
        self.has_lists = False

    def append(self, batch: Batch, column_name: str, row_offset: int) -> None:
        self._pad_to(row_offset)
        cells = batch.columns[column_name]
        if not isinstance(cells, list) and self._can_keep_type(cells.type):
            self._chunks.append(cells)
        else:
            for chunk in self._chunks:
                self._texts.append(format_cells(chunk))
            self._chunks.clear()
            self._texts.append(_normalize_cells(batch, column_name))
            self.is_declared_text = batch.is_typed and "decimal" not in str(getattr(cells, "type", ""))
            self.has_lists = self.has_lists or batch.get_lists(column_name) is not None
        self._row_count += len(cells)

    def finish(self, row_count: int) -> pa.Array:
        self._pad_to(row_count)
        return pa.concat_arrays(self._chunks) if self._chunks else to_nullable_array(self._texts.finish())

    def _can_keep_type(self, data_type: pa.DataType) -> bool:
        if self._chunks:
            return data_type == self._chunks[0].type
        types = pa.types
        predicates = (types.is_integer, types.is_floating, types.is_boolean, types.is_temporal)
        is_ordered = types.is_dictionary(data_type) and data_type.ordered
        return not self._row_count and (is_ordered or any(predicate(data_type) for predicate in predicates))

    def _pad_to(self, row_count: int) -> None:
        missing_count = row_count - self._row_count
        if missing_count > 0 and self._chunks:
            self._chunks.append(pa.nulls(missing_count, self._chunks[0].type))
        elif missing_count > 0:
            self._texts.append_empty(missing_count)
        self._row_count = row_count


def _normalize_cells(batch: Batch, column_name: str) -> tf.Strings:
    """Return the cells so that labels that differ in padding, no-break spaces or Unicode normalization are equal."""
    if not isinstance(batch.columns[column_name], list):
        strings = batch.get_strings(column_name)
        utf8 = strings.utf8.read_all()
        if utf8.min(initial=1) > 0 and utf8.max(initial=0) < 0x80:
            return tf.Strings.from_arrow(pc.ascii_trim_whitespace(strings.to_arrow()))
    stripped = (cell.strip().rstrip("\0").replace("\xa0", " ") for cell in batch.get_cells(column_name))
    return tf.Strings.of(unicodedata.normalize("NFC", cell) for cell in stripped)
