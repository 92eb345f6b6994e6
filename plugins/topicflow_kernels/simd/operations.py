"""Intrinsics that create, transform and reduce vectors."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from topicflow_kernels.simd.vector import (
    I32,
    I64,
    LANES,
    Vector,
    broadcast,
    emit_add,
    get_type_code,
    intrinsic,
    make_comparison,
    make_lanewise_operation,
    make_operation,
    shuffle,
)


def _call_llvm_intrinsic(builder: Any, name: str, *values: Any) -> Any:
    """Emit a call to `llvm.<name>`, whose result has the type of its first argument."""
    vector = values[0].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(vector, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), values)


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """Return `scalar` in each of LANES lanes, in its own dtype."""
    vector = Vector(types.unliteral(scalar), LANES)
    return make_operation(vector, (scalar,), lambda context, builder, x: broadcast(context, builder, x, scalar, vector))


@intrinsic(prefer_literal=True)
def splat_lanes(_: Any, scalar: Any, lanes: Any) -> Any:
    """Return `scalar` in each of `lanes` lanes. `lanes` must be a compile-time constant."""
    vector = Vector(types.unliteral(scalar), lanes.literal_value)
    return make_operation(vector, (scalar, lanes), lambda c, b, x, _: broadcast(c, b, x, scalar, vector))


@intrinsic
def lane_indices(_: Any) -> Any:
    """Return the int32 vector 0, 1, ..., LANES - 1."""
    return make_operation(Vector(types.int32, LANES), (), lambda *_: ir.VectorType(I32, LANES)(list(range(LANES))))


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Cast each lane to `dtype`, such as `np.float32`. Casts from float to integer round toward zero."""
    result = Vector(dtype.instance_type, vector.lanes)
    source_code, target_code = get_type_code(vector.dtype), get_type_code(result.dtype)
    added_bits = result.dtype.bitwidth - (1 if vector.dtype == types.boolean else vector.dtype.bitwidth)
    if "f" not in (source_code, target_code):
        name = "trunc" if added_bits < 0 else "sext" if source_code == "s" else "zext"
    elif source_code == target_code:
        name = "fptrunc" if added_bits < 0 else "fpext"
    else:
        name = f"fpto{target_code}i" if source_code == "f" else f"{source_code}itofp"
    return make_operation(result, (vector, dtype), lambda c, b, x, _: getattr(b, name)(x, c.get_value_type(result)))


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """Return the bits of `vector` as lanes of `dtype`."""
    result = Vector(dtype.instance_type, vector.lanes * vector.dtype.bitwidth // dtype.instance_type.bitwidth)
    return make_operation(result, (vector, dtype), lambda c, b, x, _: b.bitcast(x, c.get_value_type(result)))


@intrinsic
def fma(_: Any, x: Any, y: Any, z: Any) -> Any:
    """Return x * y + z, fused if the CPU supports it."""
    return make_lanewise_operation(
        (x, y, z), lambda builder, _, *values: _call_llvm_intrinsic(builder, "fmuladd", *values)
    )


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    """Return the lanewise square root."""
    return make_lanewise_operation((x,), lambda builder, _, value: _call_llvm_intrinsic(builder, "sqrt", value))


def _make_extremum(symbol: str) -> Callable[..., Any]:
    return lambda builder, type_code, x, y: builder.select(make_comparison(symbol)(builder, type_code, x, y), x, y)


@intrinsic
def minimum(_: Any, x: Any, y: Any) -> Any:
    """Return the lanewise minimum."""
    return make_lanewise_operation((x, y), _make_extremum("<"))


@intrinsic
def maximum(_: Any, x: Any, y: Any) -> Any:
    """Return the lanewise maximum."""
    return make_lanewise_operation((x, y), _make_extremum(">"))


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    """Return `x` in the lanes where `mask` is true and `y` elsewhere. One of `x` and `y` may be a scalar."""
    vector = x if isinstance(x, Vector) else y

    def emit(context: Any, builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
        return builder.select(
            condition, broadcast(context, builder, if_true, x, vector), broadcast(context, builder, if_false, y, vector)
        )

    return make_operation(vector, (mask, x, y), emit)


@intrinsic
def select_branchless(_: Any, condition: Any, x: Any, y: Any) -> Any:
    """Return `x if condition else y` for integer scalars, without a branch that could be mispredicted."""

    def emit(_: Any, builder: Any, *values: Any) -> Any:
        selected = builder.select(*values)
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    return make_operation(types.int64, (types.boolean, types.int64, types.int64), emit)


@intrinsic
def split_halves(_: Any, vector: Any) -> Any:
    """Return the lower and upper halves of `vector` as two vectors."""
    n = vector.lanes // 2
    result = types.UniTuple(Vector(vector.dtype, n), 2)

    def emit(context: Any, builder: Any, x: Any) -> Any:
        return context.make_tuple(
            builder, result, [shuffle(builder, x, x, range(start, start + n)) for start in (0, n)]
        )

    return make_operation(result, (vector,), emit)


@intrinsic
def concatenate(_: Any, low: Any, high: Any) -> Any:
    """Return the lanes of `low` followed by those of `high`."""
    result = Vector(low.dtype, 2 * low.lanes)
    return make_operation(result, (low, high), lambda _, builder, x, y: shuffle(builder, x, y, range(result.lanes)))


def _make_reduction(vector: Any, combine: Callable[..., Any]) -> Any:
    def emit(_: Any, builder: Any, x: Any) -> Any:
        while (n := x.type.count) > 1:
            pair = shuffle(builder, x, x, range(n // 2)), shuffle(builder, x, x, range(n // 2, n))
            x = combine(builder, get_type_code(vector.dtype), *pair)
        return builder.extract_element(x, I32(0))

    return make_operation(vector.dtype, (vector,), emit)


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes. The order of the additions is the same on every CPU."""
    return _make_reduction(vector, emit_add)


@intrinsic
def max_lanes(_: Any, vector: Any) -> Any:
    """Return the maximum of the lanes."""
    return _make_reduction(vector, _make_extremum(">"))


@intrinsic
def prefix_sum(_: Any, vector: Any) -> Any:
    """Return the inclusive prefix sums of the lanes."""

    def emit(builder: Any, type_code: str, x: Any) -> Any:
        n = vector.lanes
        for step in (1 << power for power in range(n.bit_length() - 1)):
            source_lanes = [i // step * step - 1 if i & step else n for i in range(n)]
            x = emit_add(builder, type_code, x, shuffle(builder, x, ir.Constant(x.type, None), source_lanes))
        return x

    return make_lanewise_operation((vector,), emit)


def _make_mask_operation(mask: Any, emit: Callable[..., Any]) -> Any:
    def pack_and_emit(_: Any, builder: Any, x: Any) -> Any:
        return emit(builder, builder.zext(builder.bitcast(x, ir.IntType(mask.lanes)), I64))

    return make_operation(types.int64, (mask,), pack_and_emit)


@intrinsic
def bitmask(_: Any, mask: Any) -> Any:
    """Return an integer whose bit i is lane i of `mask`."""
    return _make_mask_operation(mask, lambda _, bits: bits)


@intrinsic
def count_true(_: Any, mask: Any) -> Any:
    """Return the number of true lanes in `mask`."""
    return _make_mask_operation(mask, lambda builder, bits: builder.ctpop(bits))


@intrinsic
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of the integer `bits`, or 64 if it is zero."""
    return make_operation(types.int64, (types.int64,), lambda _, builder, x: builder.cttz(x, ir.IntType(1)(0)))
