"""An interpreter for the factors of a formula. No text of a formula reaches `eval`, since results store formulas."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names

import topicflow as tf
from topicflow_covariates.formulas.columns import convert_to_times, find_missing

MAX_BASIS_SIZE = 100
"""The largest `df` or `degree`."""


@dataclass(frozen=True)
class Categorical:
    """The value of `C(...)`."""

    values: tf.Array
    contrasts: Any = None
    levels: list[Any] | None = None


def _build_spline(values: tf.Array, *arguments: Any, **options: Any) -> Any:
    return TRANSFORMS["bs"](values, *arguments, **{"extrapolation": "clip", **options})


def _build_default_spline(values: tf.Array, df: int | None = None, *, _state: dict[str, Any]) -> Any:
    """Return `s(x)` of R's stm: a B-spline with 10 degrees of freedom, or fewer if `x` has few distinct values."""
    df = _state.setdefault("df", df or min(10, len(np.unique(values)) - 1))
    return _build_spline(values, df, degree=min(df, 3), _state=_state)


def _build_centered(name: str) -> Callable[..., Any]:
    """Return the cubic spline `name` without the constant, which the intercept already spans."""
    return lambda *arguments, **options: TRANSFORMS[name](*arguments, **{"constraints": "center", **options})


def _set_reference_level(values: Any, ref: Any) -> Categorical:
    return Categorical(values.values if isinstance(values, Categorical) else values, TRANSFORMS["Treatment"](ref))


def _get_month(years: tf.Array) -> tf.Array:
    return np.where(np.isnan(years), np.nan, convert_to_times(years).astype("datetime64[M]").astype(np.int64) % 12 + 1)


_CONTRAST_NAMES = "Treatment", "Sum", "Helmert", "Diff", "Poly"
STATEFUL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "bs": _build_spline,
    "s": _build_default_spline,
    "cr": _build_centered("cr"),
    "ns": _build_centered("cr"),
    "cc": _build_centered("cc"),
    **{name: TRANSFORMS[name] for name in ("poly", "center", "scale", "standardize")},
}
ELEMENTWISE_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "floor")},
    "I": lambda values: values,
    "year": np.floor,
    "month": _get_month,
}
FACTOR_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("C", "factor"), Categorical),
    "relevel": _set_reference_level,
    **{name: TRANSFORMS[name] for name in _CONTRAST_NAMES},
    **{f"contr.{name}": getattr(TRANSFORMS["contr"], name) for name in ("treatment", "sum", "helmert", "diff", "poly")},
}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: np.isin,
}


class Expression:
    """A factor such as `bs(year, df=5)`: columns, constants, arithmetic, comparisons and the listed functions."""

    def __init__(self, source: str) -> None:
        self._aliases: dict[str, str] = {}
        self._tree = ast.parse(sanitize_variable_names(source, {}, self._aliases), mode="eval").body

    def list_columns(self) -> list[str]:
        """Return the names of the columns that the expression reads."""

        def visit(node: ast.AST) -> list[str]:
            if (name := self._get_column_name(node)) is not None:
                return [name]
            if isinstance(node, ast.Call):
                if ast.unparse(node.func) != "c":
                    _get_function(node.func)
                children: list[ast.AST] = [*node.args, *node.keywords]
            else:
                children = [] if isinstance(node, ast.Attribute) else list(ast.iter_child_nodes(node))
            return [name for child in children for name in visit(child)]

        return visit(self._tree)

    def evaluate(self, columns: Mapping[str, tf.Array], states: list[dict[str, Any]]) -> Any:
        """Return the value for `columns`.

        Args:
            columns: The values by column name.
            states: What each stateful function learned, such as its knots, in call order. An empty list is filled.
        """
        known_states = iter(list(states))

        def visit(node: ast.AST) -> Any:
            if (name := self._get_column_name(node)) is not None:
                return columns[name]
            match node:
                case ast.Constant(value=str() | int() | float() | None as value):
                    return value
                case ast.List(elts=items) | ast.Tuple(elts=items):
                    return [visit(item) for item in items]
                case ast.UnaryOp(op=ast.USub()):
                    return -visit(node.operand)
                case ast.UnaryOp(op=ast.Not()):
                    return 1 - _convert_to_truth(visit(node.operand))
                case ast.BoolOp(op=connective, values=items):
                    reduce = np.min if isinstance(connective, ast.And) else np.max
                    return reduce(np.broadcast_arrays(*(_convert_to_truth(visit(item)) for item in items)), axis=0)
                case ast.BinOp() if type(node.op) in _ARITHMETIC:
                    operands = (np.asarray(visit(side), np.float64) for side in (node.left, node.right))
                    return _ARITHMETIC[type(node.op)](*operands)
                case ast.Compare(ops=[comparison], comparators=[right]) if type(comparison) in _COMPARISONS:
                    return _compare(_COMPARISONS[type(comparison)], visit(node.left), visit(right))
                case ast.Name() | ast.Attribute() if ast.unparse(node) in FACTOR_FUNCTIONS:
                    return FACTOR_FUNCTIONS[ast.unparse(node)]
                case ast.Call(func=ast.Name(id="c"), args=items, keywords=[]):
                    return [visit(item) for item in items]
                case ast.Call() if all(keyword.arg and keyword.arg[0] != "_" for keyword in node.keywords):
                    function, arguments = _get_function(node.func), [visit(item) for item in node.args]
                    options = {str(keyword.arg): visit(keyword.value) for keyword in node.keywords}
                    if function in ELEMENTWISE_FUNCTIONS.values() and (options or len(arguments) != 1):
                        raise ValueError(f"{ast.unparse(node.func)} takes one argument")
                    if function in STATEFUL_FUNCTIONS.values():
                        _check_basis_size([*arguments[1:], options.get("df"), options.get("degree")])
                        if (state := next(known_states, None)) is None:
                            states.append(state := {})
                        options["_state"] = state
                    return function(*arguments, **options)
            raise ValueError(f"`{ast.unparse(node)}` is not allowed in a formula")

        with np.errstate(all="ignore"):
            return visit(self._tree)

    def _get_column_name(self, node: ast.AST) -> str | None:
        match node:
            case ast.Name(id=name) if name in self._aliases or name not in _CONTRAST_NAMES:
                return self._aliases.get(name, name)
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str() as name)]):
                return name
        return None


def _get_function(node: ast.AST) -> Callable[..., Any]:
    functions = STATEFUL_FUNCTIONS | ELEMENTWISE_FUNCTIONS | FACTOR_FUNCTIONS
    if (name := ast.unparse(node).removeprefix("np.")) not in functions:
        raise ValueError(tf.format_unknown_name("function", name, functions))
    return functions[name]


def _convert_to_truth(values: Any) -> tf.Array:
    """Return 1 for each nonzero value, 0 for 0, and NaN for a missing value."""
    return np.abs(np.sign(np.asarray(values, np.float64)))


def _compare(comparison: Callable[..., Any], left: Any, right: Any) -> tf.Array:
    """Return 1 or 0 for each row, or NaN where an operand is missing."""
    columns = [side for side in (left, right) if isinstance(side, np.ndarray) and side.ndim]
    present = ~np.any([find_missing(column) for column in columns], axis=0)
    result = np.full(present.shape, np.nan)
    result[present] = comparison(
        *(side[present] if any(side is c for c in columns) else side for side in (left, right))
    )
    return result


def _check_basis_size(arguments: list[Any]) -> None:
    if any(isinstance(size, int | float) and size > MAX_BASIS_SIZE for size in arguments):
        raise ValueError(f"df and degree must be at most {MAX_BASIS_SIZE}")
