"""The Numba type of a SIMD vector, its operators, and helpers for defining intrinsics."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

# Callers omit an intrinsic's first parameter, the typing context, which type checkers cannot express.
intrinsic: Any = extending.intrinsic

LANES = 16
_SIGNED_TYPES = {types.int8, types.int16, types.int32, types.int64}
I32, I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """The Numba type of `lanes` values of one numeric `dtype`, or of booleans (a mask)."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def make_operation(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """Return an intrinsic's signature and its code generator, which calls `emit(context, builder, *values)`."""
    return result(*arguments), lambda context, builder, _, values: emit(context, builder, *values)


def get_type_code(dtype: Any) -> str:
    """Return `f` (float), `s` (signed) or `u` (unsigned), as in the names of LLVM instructions."""
    return "f" if isinstance(dtype, types.Float) else "s" if types.unliteral(dtype) in _SIGNED_TYPES else "u"


def shuffle(builder: Any, x: Any, y: Any, lanes: Any) -> Any:
    """Emit a vector of the given `lanes` of the concatenation of `x` and `y`."""
    return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes)))


def broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    """Emit `value` as a `vector`. A scalar is cast and copied to every lane."""
    if isinstance(value_type, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    first_lane = builder.insert_element(empty, context.cast(builder, value, value_type, vector.dtype), I32(0))
    return shuffle(builder, first_lane, first_lane, [0] * vector.lanes)


def make_lanewise_operation(operands: tuple[Any, ...], emit: Callable[..., Any], returns_mask: bool = False) -> Any:
    """Return an operation that calls `emit(builder, type_code, *vectors)` after broadcasting scalar operands.

    Return None, which Numba treats as no match, unless the operands are scalars and vectors of exactly one type.
    """
    vector_types = {x for x in operands if isinstance(x, Vector)}
    if len(vector_types) != 1 or not all(isinstance(x, Vector | types.Number | types.Boolean) for x in operands):
        return None
    [vector] = vector_types

    def broadcast_and_emit(context: Any, builder: Any, *values: Any) -> Any:
        vectors = [broadcast(context, builder, *pair, vector) for pair in zip(values, operands, strict=True)]
        return emit(builder, get_type_code(vector.dtype), *vectors)

    return make_operation(Vector(types.boolean, vector.lanes) if returns_mask else vector, operands, broadcast_and_emit)


def make_comparison(symbol: str) -> Callable[..., Any]:
    """Return the lanewise emitter of the comparison `symbol`, such as `<`."""
    names = {"f": "fcmp_unordered" if symbol == "!=" else "fcmp_ordered", "s": "icmp_signed", "u": "icmp_unsigned"}
    return lambda builder, type_code, x, y: getattr(builder, names[type_code])(symbol, x, y)


def _make_instruction(**names: str) -> Callable[..., Any]:
    return lambda builder, type_code, x, y: getattr(builder, names[type_code])(x, y)


emit_add = _make_instruction(f="fadd", s="add", u="add")


def _define_operator(symbol: Any, emit: Callable[..., Any], returns_mask: bool = False) -> None:
    """Define the operator `symbol` for vectors. Unlike `overload`, this compiles no separate function per use."""

    @type_callable(symbol)
    def _(_: Any) -> Any:
        return lambda x, y: (typed := make_lanewise_operation((x, y), emit, returns_mask)) and typed[0]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return make_lanewise_operation(signature.args, emit, returns_mask)[1](context, builder, signature, values)

    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(symbol, *operands)(lower)


for _name, _emit in {
    "add": emit_add,
    "sub": _make_instruction(f="fsub", s="sub", u="sub"),
    "mul": _make_instruction(f="fmul", s="mul", u="mul"),
    "truediv": _make_instruction(f="fdiv"),
    "and": _make_instruction(s="and_", u="and_"),
    "or": _make_instruction(s="or_", u="or_"),
    "xor": _make_instruction(s="xor", u="xor"),
    "lshift": _make_instruction(s="shl", u="shl"),
    "rshift": _make_instruction(s="ashr", u="lshr"),
}.items():
    _define_operator(getattr(operator, f"__{_name}__"), _emit)
    _define_operator(getattr(operator, f"__i{_name}__"), _emit)


for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define_operator(getattr(operator, _name), make_comparison(_symbol), returns_mask=True)


@type_callable(operator.getitem)
def _type_lane(_: Any) -> Any:
    return lambda vector, lane: vector.dtype if isinstance(vector, Vector) and isinstance(lane, types.Integer) else None


@lower_builtin(operator.getitem, Vector, types.Integer)
def _lower_lane(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.extract_element(*values)
