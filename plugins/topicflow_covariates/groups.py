"""The groups of documents that have their own wording: the levels of a content covariate, or periods of time."""

from typing import Any, Literal, Self

import numpy as np
lazy import pyarrow as pa

import topicflow as tf
lazy from topicflow_covariates.formulas.columns import (
    convert_to_times,
    convert_to_years,
    find_missing,
    get_column_type,
    read_column,
)

MAX_GROUPS = 500
MAX_AUTO_PERIODS = 30
PERIOD_COLUMN = "period"
_CALENDAR_STEPS: list[tuple[int, Any]] = [(1, "D"), (7, "D"), (1, "M"), (3, "M"), (6, "M")]


class Groups(tf.Artifact):
    """The distinct values of a column."""

    column: str
    column_type: Any
    labels: list[str]

    @classmethod
    def from_levels(cls, table: tf.ArrowTable | None, column: str) -> Self:
        """Return the levels of `column`, or raise UserError if there are too few or too many."""
        get_column_type(table, column)
        values = read_column(table, column, "text")
        labels = sorted(set(values.tolist()) - {None})
        if not 2 <= len(labels) <= MAX_GROUPS:
            raise tf.UserError(
                f"content column {column!r} has {tf.format_count(len(labels), 'distinct value')}; "
                f"it needs from 2 to {MAX_GROUPS}"
            )
        return cls(column=column, column_type="text", labels=labels)

    def assign_rows(self, table: tf.ArrowTable | None, row_count: int) -> tf.Array:
        """Return the index of each row's group, or -1 if its value is missing or unknown."""
        indices = {label: index for index, label in enumerate(self.labels)}
        return np.array([indices.get(value, -1) for value in read_column(table, self.column, "text", row_count)], int)

    def extend_table(self, table: tf.ArrowTable | None, indices: tf.Array) -> tf.ArrowTable | None:
        """Return `table` with any column that the groups offer to a formula."""
        return table

    def get_prior_precision(self) -> tuple[tf.Array, tf.Array]:
        """Return the diagonal and the negated off-diagonal of the tridiagonal precision of the groups' deviations."""
        return np.ones(len(self.labels)), np.zeros(len(self.labels) - 1)


class Periods(Groups):
    """Intervals of a column of numbers or dates, which are decimal years. Each period has a document."""

    boundaries: tf.Array
    """Period i ends, and period i + 1 starts, at `boundaries[i]`."""
    times: tf.Array
    """The center of each period."""

    @classmethod
    def from_times(cls, table: tf.ArrowTable | None, column: str, count: int | Literal["auto"]) -> Self:
        """Return one period per distinct time, or intervals of equal length if there are more than `count`."""
        column_type, values = _read_times(table, column)
        values = np.unique(values[~find_missing(values)])
        if len(values) < 2:
            raise tf.UserError(f"time column {column!r} needs at least two distinct values, and it has {len(values)}")
        if len(values) <= (MAX_AUTO_PERIODS if count == "auto" else count):
            starts = ends = firsts = lasts = values
        else:
            edges = (
                _find_round_edges(values, column_type)
                if count == "auto"
                else np.linspace(values[0], values[-1], count + 1)
            )
            bins, offsets = np.unique(np.searchsorted(edges[1:-1], values, "right"), return_index=True)
            starts, ends, firsts, lasts = (
                edges[bins],
                edges[bins + 1],
                values[offsets],
                values[np.roll(offsets, -1) - 1],
            )
        names = _format_times(np.concatenate([firsts, lasts]), column_type)
        pairs = zip(names[: len(firsts)], names[len(firsts) :], strict=True)
        labels = [first if first == last else f"{first} to {last}" for first, last in pairs]
        boundaries = (ends[:-1] + starts[1:]) / 2
        return cls(
            column=column, column_type=column_type, labels=labels, boundaries=boundaries, times=(starts + ends) / 2
        )

    def assign_rows(self, table: tf.ArrowTable | None, row_count: int) -> tf.Array:
        """A time outside every period is assigned to the nearest one."""
        values = read_column(table, self.column, self.column_type, row_count)
        return np.where(np.isnan(values), -1, np.searchsorted(self.boundaries, values, "right"))

    def extend_table(self, table: tf.ArrowTable | None, indices: tf.Array) -> tf.ArrowTable | None:
        """The column `period` holds the index of each row's period."""
        if table is None:
            return None
        columns = dict(zip(table.column_names, table.columns, strict=True))
        return pa.table(columns | {PERIOD_COLUMN: tf.to_arrow_array(np.where(indices < 0, np.nan, indices))})

    def get_prior_precision(self) -> tuple[tf.Array, tf.Array]:
        """A random walk, whose variance from the first period to the last is 1."""
        couplings = np.ptp(self.times) / np.diff(self.times)
        couplings = np.minimum(couplings, 100 * len(self.times))  # keeps the matrix well-conditioned in float32
        return np.append(couplings, 0) + np.append(0, couplings), couplings


def _read_times(table: tf.ArrowTable | None, column: str) -> tuple[Any, tf.Array]:
    """Return the type of `column` and its values. Text is accepted if it spells numbers or ISO dates."""
    column_type = get_column_type(table, column)
    for candidate in ("number", "date") if column_type == "text" else (column_type,):
        try:
            return candidate, read_column(table, column, candidate)
        except tf.UserError as error:
            reason = str(error).partition(": ")[2]
    raise tf.UserError(f"time column {column!r} must hold numbers or dates, such as 2020 or 2020-01-31: {reason}")


def _find_round_edges(values: tf.Array, column_type: str) -> tf.Array:
    """Return the edges of the shortest intervals, of a round length, of which `MAX_AUTO_PERIODS` cover `values`."""
    bounds = values[[0, -1]]
    for length, unit in _CALENDAR_STEPS if column_type == "date" else ():
        first, last = convert_to_times(bounds).astype(f"datetime64[{unit}]").astype(np.int64) // length
        if 0 < last - first < MAX_AUTO_PERIODS:
            edges = (np.arange(first, last + 2) * length).astype(f"datetime64[{unit}]").astype("datetime64[s]")
            return convert_to_years(pa.chunked_array([edges]))
    widths = 10 ** np.floor(np.log10(np.ptp(bounds) / MAX_AUTO_PERIODS)) * np.array([1, 2, 5, 10, 20])
    if column_type == "date" and np.ptp(bounds) > 1:
        widths = np.maximum(widths, 1)
    width = next(width for width in widths if np.ptp(np.floor(bounds / width)) < MAX_AUTO_PERIODS)
    return np.arange(np.floor(bounds[0] / width), np.floor(bounds[1] / width) + 2) * width


def _format_times(values: tf.Array, column_type: str) -> list[str]:
    if column_type == "number":
        return [f"{value:.12g}" for value in values]
    days = (times := convert_to_times(values)).astype("datetime64[D]")
    return (days if len(set(days)) == len(set(times)) else times).astype(str).tolist()
