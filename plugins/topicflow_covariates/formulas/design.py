"""A formula fitted to a table: its design matrix, and the specification that encodes new rows in the same way."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import topicflow as tf
lazy from topicflow_covariates.formulas.columns import find_missing, get_column_type, read_column
lazy from topicflow_covariates.formulas.terms import ParsedFormula

RANK_TOLERANCE = 1e-10
"""A column is dependent if less than this fraction of its norm is orthogonal to the columns before it."""


class Design(tf.Artifact):
    """How a formula encodes rows. Every field is a JSON value, and no field is ever evaluated as Python code."""

    formula: str
    terms: list[str]
    """The name of each column of the matrix, as formulaic gives it: `Intercept`, `party[T.Labour]`."""
    columns: dict[str, Any]
    """The metadata columns that the formula reads, each with its type: `number`, `date` or `text`."""
    levels: dict[str, list[Any]]
    """The levels of each categorical factor, such as `party` or `C(year)`."""
    states: dict[str, Any]
    """What the functions of each factor learned, such as knots."""
    means: list[float]
    """The mean of each term over the fitted rows."""

    def build_matrix(self, table: tf.ArrowTable | None, row_count: int | None = None) -> tf.Array:
        """Return rows x terms. A term is NaN in a row that lacks one of its values or has an unknown level.

        Args:
            table: The new rows. A column that it lacks is missing in every row. Dates may be given as decimal years.
            row_count: The number of rows, if `table` may be None.
        """
        row_count = (0 if table is None else table.num_rows) if row_count is None else row_count
        if not row_count or table is None or self.columns.keys().isdisjoint(table.column_names):
            return np.tile([1.0 if term == "Intercept" else np.nan for term in self.terms], (row_count, 1))
        columns = {name: read_column(table, name, column_type, row_count) for name, column_type in self.columns.items()}
        return ParsedFormula(self.formula).encode(columns, row_count, _decode(self.states), dict(self.levels))[0]

    def erase_levels(self, column: str, kept_levels: set[Any]) -> Self:
        """Return the design in which the levels of text `column` outside `kept_levels` have placeholder names."""
        levels, terms = dict(self.levels), self.terms
        for factor in ParsedFormula(self.formula).list_factors(column):
            for index, level in enumerate(self.levels.get(factor, [])):
                if isinstance(level, str) and level not in kept_levels and repr(level) not in factor:
                    levels[factor] = [
                        *levels[factor][:index],
                        name := f"(removed {index})",
                        *levels[factor][index + 1 :],
                    ]
                    pattern = re.compile(rf"({re.escape(factor)}\[(?:[A-Z]\.)?){re.escape(level)}\]")
                    terms = [pattern.sub(rf"\g<1>{name}]", term) for term in terms]
        return self.replace(levels=levels, terms=terms)

    def fill_missing(self, matrix: tf.Array) -> tf.Array:
        """Return `matrix` with each NaN replaced by the mean of its term."""
        return np.where(np.isnan(matrix), self.means, matrix)


@dataclass(frozen=True)
class DesignMatrix:
    """The result of `fit_design`."""

    design: Design
    matrix: tf.Array
    """Complete rows x terms: float64, finite, and of full column rank."""
    rows: tf.Array
    """The index in the table of each row of `matrix`."""
    omitted_count: int
    """The number of rows left out for missing values."""
    missing_counts: dict[str, int]
    """The number of missing values in each column that has any."""

    def format_missing(self) -> str:
        """Return a phrase such as `12 rows with missing values (party: 10, year: 3)`."""
        counts = ", ".join(f"{name}: {count:,}" for name, count in self.missing_counts.items())
        return f"{tf.format_count(self.omitted_count, 'row')} with missing values ({counts})"


def fit_design(formula: str, table: tf.ArrowTable | None, mask: tf.Array | None = None) -> DesignMatrix:
    """Encode the rows of `table` that have every value that `formula` reads. Levels and knots come from those rows.

    Args:
        formula: The right side of an R-style formula, such as `party * bs(year, df=5)`. Dates are decimal years.
        table: The metadata.
        mask: Which rows to consider, by default all. The others are not counted as missing. It is required if
            `table` is None.

    Raises:
        UserError: The formula is invalid or names an unknown column, no row is complete, or the design is singular.
    """
    parsed, column_types = _parse_formula(formula, table)
    mask = np.ones(0 if table is None else table.num_rows, bool) if mask is None else mask
    columns = {name: read_column(table, name, column_type, len(mask)) for name, column_type in column_types.items()}
    missing = {name: find_missing(values) & mask for name, values in columns.items()}
    missing_counts = {name: int(rows.sum()) for name, rows in missing.items() if rows.any()}
    rows = np.flatnonzero(mask & ~np.any([np.zeros_like(mask), *missing.values()], axis=0))
    if not len(rows):
        raise tf.UserError(f"in the formula {formula!r}: no row has a value in each of {tf.format_list(column_types)}")
    states: dict[str, Any] = {}
    levels: dict[str, list[Any]] = {}
    matrix, terms = parsed.encode({name: values[rows] for name, values in columns.items()}, len(rows), states, levels)
    if (is_undefined := np.isnan(matrix)).any():
        row, term = np.argwhere(is_undefined)[0]
        count = tf.format_count(int(is_undefined[:, term].sum()), "row")
        raise tf.UserError(
            f"in the formula {formula!r}: {terms[term]} is undefined in {count}, first in row {rows[row] + 1:,}"
        )
    _check_rank(formula, matrix, terms)
    design = Design(
        formula=formula,
        terms=terms,
        columns=column_types,
        levels=levels,
        states=_encode(states),
        means=matrix.mean(0).tolist(),
    )
    return DesignMatrix(design, matrix, rows, int(mask.sum()) - len(rows), missing_counts)


def _parse_formula(formula: str, table: tf.ArrowTable | None) -> tuple[ParsedFormula, dict[str, Any]]:
    """Return the parsed `formula` and the types of its columns. An error names a column that needs backticks."""
    try:
        parsed = ParsedFormula(formula)
        return parsed, {name: get_column_type(table, name) for name in parsed.columns}
    except tf.UserError as error:
        unquoted = re.sub("`[^`]*`", "", formula)
        for name in [] if table is None else table.column_names:
            if name in unquoted and not re.fullmatch(r"([^\W\d][\w.]*)?", name):
                raise tf.UserError(
                    f"in the formula {formula!r}: write the column's name in backticks: `{name}`"
                ) from error
        raise


def _check_rank(formula: str, matrix: tf.Array, terms: list[str]) -> None:
    if not terms:
        raise tf.UserError(f"the formula {formula!r} has no term")
    prefix = f"the design of the formula {formula!r} is singular"
    if len(matrix) < len(terms):
        raise tf.UserError(f"{prefix}: it has {len(terms):,} terms and only {tf.format_count(len(matrix), 'row')}")
    norms = np.linalg.norm(matrix, axis=0)
    triangle = np.linalg.qr(matrix / np.where(norms > 0, norms, 1), mode="r")
    for index in np.flatnonzero(np.abs(triangle.diagonal()) < RANK_TOLERANCE)[:1]:
        weights = np.linalg.solve(triangle[:index, :index], triangle[:index, index])
        others = [terms[other] for other in np.flatnonzero(np.abs(weights) > 1e-6)]
        reason = f"is a linear combination of {tf.format_list(others)}" if others else "is 0 in every row"
        raise tf.UserError(f"{prefix}: {terms[index]} {reason}; remove a term or merge levels")


def _encode(value: Any) -> Any:
    """Return a transform's state as JSON values. Arrays and dicts with integer keys are tagged."""
    match value:
        case np.ndarray() | np.generic():
            return {"array": value.tolist()}
        case dict():
            return {"items": [[key, _encode(item)] for key, item in value.items()]}
        case list():
            return list(map(_encode, value))
    return value


def _decode(value: Any) -> Any:
    match value:
        case {"array": items}:
            return np.array(items, np.float64)
        case {"items": items}:
            return {key: _decode(item) for key, item in items}
        case list():
            return list(map(_decode, value))
    return value
