"""Predicted shares and their contrasts, as linear combinations of a regression's coefficients."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
lazy import pyarrow as pa

import topicflow as tf
from topicflow_analysis.sample import Sample
lazy from topicflow_covariates import convert_to_times, read_column

type PredictOption = str | list[str] | dict[str, list[Any] | None]

GRID_SIZE = 25
MAX_DEFAULT_LEVELS = 50
MAX_POINTS = 1000
MAX_PAIRED_LEVELS = 8
"""A factor with more levels is contrasted only with its first level."""
_MAX_AVERAGED_ROWS = 1000
_MAX_GRID_CELLS = 1 << 22


class Scenarios(NamedTuple):
    """Values of the covariates, and the linear combination that each stands for."""

    labels: dict[str, list[str]]
    """The text columns that describe each scenario."""
    positions: tf.Array
    """Shape (scenarios,): the value of a numeric variable, with dates as decimal years; otherwise NaN."""
    combinations: tf.Array
    """Shape (scenarios, terms)."""


class _Axis(NamedTuple):
    name: str
    values: tf.Array
    labels: list[str]
    is_categorical: bool


def build_scenarios(sample: Sample, corpus: tf.Corpus, predict: PredictOption | None) -> tuple[Scenarios, Scenarios]:
    """Return the scenarios of the predictions and of the contrasts.

    A prediction sets some variables for every document, and averages over the documents' values of the others. Without
    `predict`, each variable is set alone. With it, all its variables are set together, and the first is contrasted.
    """
    column_types = sample.design.columns
    columns = {
        name: read_column(corpus.metadata, name, column_type, len(corpus))[sample.documents]
        for name, column_type in column_types.items()
    }
    if predict is None:
        grids = [[_build_axis(sample, columns, name, None)] for name in column_types]
        grids = [grid for grid in grids if len(grid[0].values) <= MAX_DEFAULT_LEVELS]
    else:
        names = [predict] if isinstance(predict, str) else predict
        requested = predict if isinstance(predict, dict) else dict.fromkeys(names)
        grids = [[_build_axis(sample, columns, name, values) for name, values in requested.items()]] if names else []
    predictions: list[tuple[Any, ...]] = []
    contrasts: list[tuple[Any, ...]] = []
    for axis, *others in grids:
        means = _average_design(sample, columns, [*others, axis]).reshape(-1, len(axis.values), sample.matrix.shape[1])
        conditions = product(*([f"{other.name}={label}" for label in other.labels] for other in others))
        positions = np.full(len(axis.values), np.nan) if axis.is_categorical else axis.values
        for rows, given in zip(means, map(", ".join, conditions), strict=True):
            predictions += [(axis.name, axis.labels[i], given, positions[i], rows[i]) for i in range(len(rows))]
            contrasts += [
                (axis.name, axis.labels[j], axis.labels[i], given, np.nan, rows[j] - rows[i])
                for i, j in _list_pairs(axis)
            ]
    return (
        _collect_scenarios(predictions, ["variable", "value", "given"], sample),
        _collect_scenarios(contrasts, ["variable", "value", "reference", "given"], sample),
    )


def _collect_scenarios(rows: list[tuple[Any, ...]], label_names: list[str], sample: Sample) -> Scenarios:
    labels = {name: [row[index] for row in rows] for index, name in enumerate(label_names)}
    matrix = np.array([row[-1] for row in rows]).reshape(len(rows), sample.matrix.shape[1])
    return Scenarios(labels, np.array([row[-2] for row in rows], float), matrix)


def _list_pairs(axis: _Axis) -> Iterator[tuple[int, int]]:
    """Return the (reference, value) indices to contrast: few values in pairs, a long range by its ends."""
    if (count := len(axis.values)) <= MAX_PAIRED_LEVELS:
        return combinations(range(count), 2)
    return ((0, index) for index in range(1 if axis.is_categorical else count - 1, count))


def _build_axis(sample: Sample, columns: Mapping[str, tf.Array], name: str, requested: Sequence[Any] | None) -> _Axis:
    """Return the `requested` values of variable `name`; by default its levels, or a grid over its range."""
    if name not in columns:
        raise tf.UserError(
            f"option 'predict' names an {tf.format_unknown_name('variable of the formula', name, columns)}"
        )
    column_type = sample.design.columns[name]
    observed = np.array(sorted(set(columns[name])), object) if column_type == "text" else np.unique(columns[name])
    levels = next((levels for levels in sample.design.levels.values() if set(levels) == set(observed.tolist())), None)
    is_categorical = column_type == "text" or levels is not None
    if requested:
        values = read_column(
            pa.table({name: _convert_values(requested, column_type)}), name, column_type, len(requested)
        )
        for value, converted in zip(requested, values, strict=True):
            if is_categorical and converted not in observed:
                raise tf.UserError(f"option 'predict' has an {tf.format_unknown_name(name, value, map(str, observed))}")
            if not (is_categorical or observed[0] <= converted <= observed[-1]):
                limits = " to ".join(_format_values(observed[[0, -1]], column_type))
                raise tf.UserError(f"option 'predict' has the {name} {value}, outside the documents' range, {limits}")
    elif is_categorical or len(observed) <= GRID_SIZE:
        values = observed if levels is None else np.array(levels, observed.dtype)
    else:
        values = np.linspace(observed[0], observed[-1], GRID_SIZE)
        values = values if (observed % 1).any() else values.round()
    return _Axis(name, values, _format_values(values, column_type), is_categorical)


def _convert_values(values: Sequence[Any], column_type: str) -> list[Any]:
    """Return the user's `values` in one type that `read_column` converts."""
    are_numbers = column_type != "text" and all(isinstance(value, int | float) for value in values)
    return list(map(float if are_numbers else str, values))


def _format_values(values: tf.Array, column_type: str) -> list[str]:
    if column_type == "date":
        times = convert_to_times(values)
        return list(np.datetime_as_string(times, "D" if np.ptp(values) > 0.1 or len(values) == 1 else "m").tolist())
    return [value if column_type == "text" else f"{value:.10g}" for value in values]


def _average_design(sample: Sample, columns: Mapping[str, tf.Array], axes: list[_Axis]) -> tf.Array:
    """Return points x terms: the mean design row when every document is given each point of the grid of `axes`.

    The change from the documents' own rows is averaged over a subset of them. A term that depends on none of `axes`, or
    on nothing else, is exact.
    """
    if (point_count := math.prod(len(axis.values) for axis in axes)) > MAX_POINTS:
        raise tf.UserError(f"option 'predict' gives {point_count:,} points, above the limit of {MAX_POINTS:,}")
    row_count, term_count = sample.matrix.shape
    size = min(_MAX_AVERAGED_ROWS, row_count, max(50, _MAX_GRID_CELLS // (point_count * term_count)))
    subset = np.sort(np.random.default_rng(0).choice(row_count, size, replace=False))
    grid = {name: np.tile(values[subset], point_count) for name, values in columns.items()}
    indices = np.indices([len(axis.values) for axis in axes]).reshape(len(axes), -1)
    grid |= {axis.name: axis.values[index].repeat(size) for axis, index in zip(axes, indices, strict=True)}
    rows = sample.design.build_matrix(pa.table(grid)).reshape(point_count, size, term_count)
    means = np.average(rows, 1, None if sample.weights is None else sample.weights[subset])
    is_unaffected = np.isclose(rows, sample.matrix[subset], rtol=1e-12, atol=0).all((0, 1))
    return np.where(is_unaffected, np.average(sample.matrix, 0, sample.weights), means)
