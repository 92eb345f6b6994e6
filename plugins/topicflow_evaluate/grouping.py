"""Grouping of documents by a metadata column: calendar periods, numeric bins or categories."""

from typing import Literal, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

import topicflow as tf

Period = Literal["auto", "hour", "day", "week", "month", "quarter", "year", "decade", "century"]

DEFAULT_MAX_GROUPS = 40
OTHER_LABEL = "(other)"

# For each period: its datetime64 unit, its length in that unit, and the offset that aligns it with the calendar.
_PERIODS = {
    "hour": ("h", 1, 0),
    "day": ("D", 1, 0),
    "week": ("D", 7, 3),
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("Y", 1, 0),
    "decade": ("Y", 10, 1970),
    "century": ("Y", 100, 1970),
}


class Groups(NamedTuple):
    """An assignment of documents to groups."""

    codes: tf.Array
    """Shape (documents,), int32: each document's index in `labels`, or -1 if its value is missing."""
    labels: list[str]
    positions: tf.Array | None = None
    """Shape (groups,): each group's coordinate on a linear axis, which preserves gaps. None for categories."""

    @property
    def ordered(self) -> bool:
        """Whether the groups are periods or numbers, rather than categories."""
        return self.positions is not None


def group_column(
    column: pa.ChunkedArray, period: Period = "auto", width: float | None = None, max_groups: int = DEFAULT_MAX_GROUPS
) -> Groups:
    """Group documents by the values of a column. Nulls, blank strings and non-finite numbers count as missing.

    Args:
        column: One value per document.
        period: The period for dates; `auto` is the shortest that gives at most `max_groups` groups.
        width: The bin width for numbers; by default the smallest round width that gives at most `max_groups` groups.
        max_groups: Also limits categories, which are sorted by descending size; the rest merge into `OTHER_LABEL`.

    Returns:
        The groups, none of which is empty.

    Raises:
        UserError: If `column` has a nested type, or another type that cannot be cast to strings.
    """
    values, is_present = _select_present(column)
    if not len(values):
        groups = Groups(np.zeros(0, np.int32), [])
    elif is_date_type(values.type):
        seconds = values.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
        groups = _group_dates(_view_as_numpy(seconds).view("datetime64[s]"), period, max_groups)
    elif values.type == pa.float64():
        groups = _group_numbers(_view_as_numpy(values), width, max_groups)
    else:
        groups = _group_categories(values, max_groups)
    codes = np.full(len(column), -1, np.int32)
    codes[is_present] = groups.codes
    return groups._replace(codes=codes)


def get_column(corpus: tf.Corpus, name: str, option: str) -> pa.ChunkedArray:
    """Return the metadata column `name`, or raise a UserError that names the `option` that asked for it."""
    available = [] if corpus.metadata is None else corpus.metadata.column_names
    if corpus.metadata is None or name not in available:
        raise tf.UserError(f"option {option!r} names an {tf.format_unknown_name('column', name, available)}")
    return corpus.metadata[name]


def group_documents(
    corpus: tf.Corpus,
    name: str,
    option: str,
    period: Period = "auto",
    width: float | None = None,
    max_groups: int = DEFAULT_MAX_GROUPS,
) -> Groups:
    """Return `group_column` of the metadata column `name`, or raise a UserError that names it and its `option`."""
    column = get_column(corpus, name, option)
    try:
        groups = group_column(column, period, width, max_groups)
    except tf.UserError as error:
        raise tf.UserError(f"column {name!r}: {error}") from None
    if not groups.labels:
        raise tf.UserError(f"column {name!r} is empty for every document; set `{option}` to another column")
    return groups


def encode_values(column: pa.ChunkedArray) -> tf.Array:
    """Return an int32 code from 0 for each distinct value of `column`, or -1 where `group_column` finds none."""
    values, is_present = _select_present(column)
    codes = np.full(len(column), -1, np.int32)
    codes[is_present] = _view_as_numpy(pa.chunked_array([values.combine_chunks().dictionary_encode().indices]))
    return codes


def list_time_columns(metadata: pa.Table) -> list[str]:
    """Return the names of the date columns, and of any column named `year`."""
    return [field.name for field in metadata.schema if is_date_type(field.type) or field.name.lower() == "year"]


def is_date_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is a date or timestamp type."""
    return bool(pa.types.is_date(data_type) or pa.types.is_timestamp(data_type))


def _select_present(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, tf.Array]:
    """Return the normalized values that are not missing, and their mask."""
    column = _normalize_column(column)
    is_present = _view_as_numpy(pc.is_valid(column).cast(pa.uint8())) > 0
    if column.type == pa.float64():
        is_present &= np.isfinite(_view_as_numpy(column))
    elif not is_date_type(column.type):
        is_present &= _view_as_numpy(pc.binary_length(column)) > 0
    return column.take(tf.to_arrow_array(np.flatnonzero(is_present))), is_present


def _normalize_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert `column` to local times, float64, or strings without surrounding whitespace."""
    data_type = column.type
    if is_date_type(data_type):
        return pc.local_timestamp(column) if pa.types.is_timestamp(data_type) and data_type.tz else column
    if pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_decimal(data_type):
        return column.cast(pa.float64(), safe=False)
    try:
        return pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    except pa.ArrowException:
        content = "lists or records" if pa.types.is_nested(data_type) else f"values of type {data_type}"
        raise tf.UserError(f"cannot group by {content}; use a column of dates, numbers or strings") from None


def _view_as_numpy(column: pa.ChunkedArray) -> tf.Array:
    """Return a NumPy view whose entries at nulls are undefined. Arrow's `to_numpy` would import pandas."""
    array = column.combine_chunks()
    dtype = np.dtype(str(array.type))
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)


def _group_dates(times: tf.Array, period: str, max_groups: int) -> Groups:
    if period == "auto":
        period = _select_period(np.unique(times), max_groups)
    period_indices, codes = np.unique(_compute_period_indices(times, period), return_inverse=True)
    unit, length, offset = _PERIODS[period]
    starts = np.datetime_as_string((period_indices * length - offset).astype(f"datetime64[{unit}]")).tolist()
    return Groups(codes, [_format_period(start, period) for start in starts], period_indices.astype(np.float64))


def _compute_period_indices(times: tf.Array, period: str) -> tf.Array:
    unit, length, offset = _PERIODS[period]
    return (times.astype(f"datetime64[{unit}]").astype(np.int64) + offset) // length


def _select_period(times: tf.Array, max_groups: int) -> str:
    # Only non-empty periods count, so that one outlier does not force a longer period.
    group_counts = {period: len(np.unique(_compute_period_indices(times, period))) for period in _PERIODS}
    best_count = max((count for count in group_counts.values() if count <= max_groups), default=group_counts["century"])
    # Among periods that give the same number of groups, prefer those with the most readable labels.
    preferred = ("year", "month", "day", "decade") if best_count > 1 else ("day",)
    return next(period for period in (*preferred, *_PERIODS) if group_counts[period] == best_count)


def _format_period(start: str, period: str) -> str:
    if period == "hour":
        return f"{start.replace('T', ' ')}:00"
    if period == "quarter":
        return f"{start[:-3]} Q{int(start[-2:]) // 3 + 1}"
    if period in ("decade", "century"):
        return f"{start}–{int(start) + _PERIODS[period][1] - 1}"
    return start


def _group_numbers(values: tf.Array, width: float | None, max_groups: int) -> Groups:
    distinct_values, codes = np.unique(values, return_inverse=True)
    if width is None and len(distinct_values) <= max_groups:
        return Groups(codes, [f"{value:.15g}" for value in distinct_values], distinct_values)
    width = width or _select_bin_width(distinct_values, max_groups)
    bin_indices, bin_codes = np.unique(_compute_bin_indices(distinct_values, width), return_inverse=True)
    is_integral = width % 1 == 0 and not (distinct_values % 1).any()
    starts = bin_indices * width
    return Groups(bin_codes[codes], [_format_bin(start, width, is_integral) for start in starts], starts)


def _compute_bin_indices(values: tf.Array, width: float) -> tf.Array:
    # Rounding is needed because 0.3 / 0.1 < 3. Adding 0.0 turns -0.0 into 0.0, which formats without a sign.
    return np.floor(np.round(values / width, 9)) + 0.0


def _select_bin_width(sorted_values: tf.Array, max_groups: int) -> float:
    """Return the smallest of 1, 2 and 5 times a power of ten that gives at most `max_groups` non-empty bins."""
    resolution = max(np.median(np.diff(sorted_values)), np.abs(sorted_values).max() / 1e12, 1e-300)
    magnitude = 10.0 ** np.floor(np.log10(resolution))
    while True:
        for width in magnitude, 2 * magnitude, 5 * magnitude:
            if len(np.unique(_compute_bin_indices(sorted_values, width))) <= max_groups:
                return float(width)
        magnitude *= 10


def _format_bin(start: float, width: float, is_integral: bool) -> str:
    if not is_integral:
        return f"{start:.13g} to <{start + width:.13g}"
    if width == 1:
        return f"{start:.15g}"
    separator = "–" if start >= 0 else " to "
    return f"{start:.13g}{separator}{start + width - 1:.13g}"


def _group_categories(values: pa.ChunkedArray, max_groups: int) -> Groups:
    encoded = values.combine_chunks().dictionary_encode()
    categories, codes = encoded.dictionary.to_pylist(), _view_as_numpy(pa.chunked_array([encoded.indices]))
    sizes = np.bincount(codes).tolist()
    order = sorted(range(len(categories)), key=lambda code: (-sizes[code], categories[code]))
    labels = [categories[code] for code in order[:max_groups]]
    if len(categories) > max_groups:
        labels[-1] = OTHER_LABEL
    return Groups(np.minimum(np.argsort(order), max_groups - 1)[codes], labels)
