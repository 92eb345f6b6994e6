"""Parsing of a formula, and encoding of its terms, both by formulaic."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError
from formulaic.materializers.types import FactorValues
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Factor, Term, Token
from formulaic.transforms import C
from formulaic.utils.cast import as_columns

import topicflow as tf
from topicflow_covariates.formulas.columns import find_missing
from topicflow_covariates.formulas.expressions import Categorical, Expression
from topicflow_covariates.formulas.r_syntax import translate_formula

MAX_FORMULA_LENGTH = 4000
MAX_EXPANSION = 1 << 16
"""A bound on the number of terms that the operators of a formula may generate."""
MAX_COLUMNS = 2000


class ParsedFormula:
    """The terms of a formula. Its factors are evaluated by `Expression`, and formulaic only looks their values up."""

    def __init__(self, formula: str) -> None:
        self._formula = formula
        with _report_errors(formula):
            right_side = formula.strip().removeprefix("~").strip() or "1"
            _check_operators(right_side)
            self._terms: list[Term] = list(Formula(translate_formula(right_side)))
            self._factors: dict[str, Expression | None] = {
                factor.expr: Expression(factor.expr) if factor.eval_method is Factor.EvalMethod.PYTHON else None
                for term in self._terms
                for factor in term.factors
                if factor.eval_method is not Factor.EvalMethod.LITERAL
            }
            names = (expression.list_columns() if expression else [name] for name, expression in self._factors.items())
            self.columns = list(dict.fromkeys(name for group in names for name in group))

    def list_factors(self, column: str) -> list[str]:
        """Return the factors that read `column`."""
        return [name for name, value in self._factors.items() if column in (value.list_columns() if value else [name])]

    def encode(
        self, columns: Mapping[str, tf.Array], row_count: int, states: dict[str, Any], levels: dict[str, list[Any]]
    ) -> tuple[tf.Array, list[str]]:
        """Return rows x terms and the names of the terms. A term is NaN where a value is missing or a level unknown.

        Args:
            columns: The values by column name.
            row_count: The number of rows.
            states: What the functions of each factor learned. Missing entries are learned from `columns`.
            levels: The levels of each categorical factor. Missing entries are learned from `columns`.
        """
        with _report_errors(self._formula):
            values, missing, widths = {}, {}, {}
            for name, expression in self._factors.items():
                value = expression.evaluate(columns, states.setdefault(name, [])) if expression else columns[name]
                values[name], missing[name], widths[name] = _prepare_factor(name, value, row_count, levels)
            if (
                size := sum(math.prod(widths.get(f.expr, 1) for f in term.factors) for term in self._terms)
            ) > MAX_COLUMNS:
                raise ValueError(f"it makes about {size:,} columns, and the limit is {MAX_COLUMNS:,}; use fewer levels")
            lookups = [
                Term([Factor(f.expr, eval_method="lookup") if f.expr in values else f for f in term.factors])
                for term in self._terms
            ]
            spec = ModelSpec(formula=Formula(lookups, _ordering="none"), na_action="ignore", output="numpy")
            encoded = spec.get_model_matrix(pd.DataFrame(index=pd.RangeIndex(row_count)), context=values)
        matrix = np.array(encoded, np.float64, order="C")
        for term, indices in encoded.model_spec.term_indices.items():
            for factor in term.factors:
                if factor.expr in missing:
                    matrix[np.ix_(missing[factor.expr], indices)] = np.nan
        matrix[np.isinf(matrix)] = np.nan
        return matrix, list(encoded.model_spec.column_names)


def _prepare_factor(name: str, value: Any, row_count: int, levels: dict[str, list[Any]]) -> tuple[Any, tf.Array, int]:
    """Return the value for formulaic, the mask of its missing rows, and its number of columns."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = Categorical(value)
    if not isinstance(value, Categorical):
        value = as_columns(value if isinstance(value, FactorValues) else np.asarray(value, np.float64))
        parts = list(value.values()) if isinstance(value, dict) else [value]
        if any(np.shape(part) != (row_count,) for part in parts):
            raise ValueError(f"{name} does not give one value for each row")
        return value, np.isnan(parts).any(0), len(parts)
    if name not in levels:
        found = value.levels or sorted(pd.unique(value.values[~find_missing(value.values)]).tolist())
        levels[name] = [int(level) if isinstance(level, float) and level.is_integer() else level for level in found]
        if len(found) < 2:
            raise ValueError(f"{name} needs at least two levels, and it has {tf.format_list(levels[name]) or 'none'}")
    codes = pd.Index(levels[name], dtype=object).get_indexer(value.values.astype(object))
    labels = pd.Series(np.array(levels[name], object)[np.maximum(codes, 0)], dtype=object)
    return C(labels, value.contrasts, levels=levels[name]), codes < 0, len(levels[name])


def _check_operators(formula: str) -> None:
    if len(formula) > MAX_FORMULA_LENGTH:
        raise ValueError(f"it has {len(formula):,} characters, and the limit is {MAX_FORMULA_LENGTH:,}")
    tokens = list(tokenize(formula))
    operators = "".join(token.token if token.kind is Token.Kind.OPERATOR else " " for token in tokens)
    if "~" in operators or "|" in operators:
        raise ValueError("write only the right side, without ~ or |, such as `party + bs(year, df=5)`")
    if any(token.token == "." for token in tokens):
        raise ValueError("write each column's name instead of the dot")
    sizes, is_power, is_product = [[0.0, 1.0]], False, False  # the sum and the open product in each parenthesis
    for token in tokens:
        if token.kind is Token.Kind.OPERATOR:
            is_power, is_product = token.token in ("**", "^"), token.token[0] not in "+-"
            continue
        if token.token == "(":
            sizes.append([0.0, 0.0, is_product, is_power])
            is_power = is_product = False
            continue
        size = 1.0
        if token.token == ")" and len(sizes) > 1:
            total, product, is_product, is_power = sizes.pop()  # type: ignore[assignment]
            size = total + product
        total, product = sizes[-1][:2]
        if is_power:
            if not token.token.isdecimal() or int(token.token) > 9:
                raise ValueError("the power of a group of terms must be a number from 1 to 9")
            product **= int(token.token)
        else:
            total, product = (total, (product + 1) * (size + 1) - 1) if is_product else (total + product, size)
        if total + product > MAX_EXPANSION:
            raise ValueError("it has too many interactions")
        sizes[-1][:2] = total, product


@contextmanager
def _report_errors(formula: str) -> Iterator[None]:
    try:
        yield
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise tf.UserError(f"in the formula {formula[:200]!r}: {reason}") from None
