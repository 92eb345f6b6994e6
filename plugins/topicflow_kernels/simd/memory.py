"""Vector loads and stores. An index is an integer, or a tuple with one per axis; lanes are contiguous in memory."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from topicflow_kernels.simd.vector import I32, I64, LANES, Vector, intrinsic, make_operation, shuffle

_CACHE_LINE_BYTES = 64


def round_up_to_lanes(size: int, lanes: int = LANES) -> int:
    """Return the smallest multiple of `lanes` that is at least `size`."""
    return -(-size // lanes) * lanes


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return `np.zeros(shape, dtype)` aligned to a cache line, so that no aligned vector spans two lines."""
    byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


def _emit_pointer(
    context: Any, builder: Any, argument_types: tuple[Any, Any], array: Any, index: Any, lanes: int
) -> Any:
    """Emit a pointer to `array[index]`. Under NUMBA_BOUNDSCHECK, the first and last of the `lanes` are checked."""
    array_type, index_type = argument_types
    is_tuple = isinstance(index_type, types.BaseTuple)
    parts = zip(cgutils.unpack_tuple(builder, index), index_type, strict=True) if is_tuple else [(index, index_type)]
    indices = [context.cast(builder, value, value_type, types.intp) for value, value_type in parts]
    if len(indices) != array_type.ndim or (lanes > 1 and array_type.layout != "C"):
        raise TypeError(f"vector access requires a C-contiguous array and one index per axis; got {argument_types}")
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck and lanes:
        shape = cgutils.unpack_tuple(builder, view.shape)
        last = builder.add(indices[-1], indices[-1].type(lanes - 1))
        for position, size in zip([*indices, last], [*shape, shape[-1]], strict=True):
            cgutils.do_boundscheck(context, builder, position, size)
    return cgutils.get_item_pointer(context, builder, array_type, view, indices)


def _make_load(array: Any, index: Any, lanes: int) -> Any:
    vector = Vector(array.dtype, lanes)

    def emit(context: Any, builder: Any, array_value: Any, index_value: Any, *_: Any) -> Any:
        pointer = _emit_pointer(context, builder, (array, index), array_value, index_value, lanes)
        return builder.load(builder.bitcast(pointer, context.get_value_type(vector).as_pointer()), align=1)

    return vector, emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the LANES elements that start at `array[index]`, in the dtype of `array`."""
    vector, emit = _make_load(array, index, LANES)
    return make_operation(vector, (array, index), emit)


@intrinsic(prefer_literal=True)
def load_lanes(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Return the `lanes` elements that start at `array[index]`. `lanes` must be a compile-time constant."""
    vector, emit = _make_load(array, index, lanes.literal_value)
    return make_operation(vector, (array, index, lanes), emit)


@intrinsic(prefer_literal=True)
def load_columns(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Return the columns of the row-major `lanes` x `lanes` matrix at `array[index]`, as a tuple of vectors."""
    n = lanes.literal_value
    _, load_square = _make_load(array, index, n * n)
    result = types.UniTuple(Vector(array.dtype, n), n)

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        square = load_square(context, builder, *values)
        rows = [shuffle(builder, square, square, range(i * n, i * n + n)) for i in range(n)]
        for step in (n >> power for power in range(1, n.bit_length())):
            source_lanes = [n + j - step if j & step else j for j in range(n)]
            rows = [
                shuffle(builder, rows[i & ~step], rows[i | step], [j + (i & step) for j in source_lanes])
                for i in range(n)
            ]
        return context.make_tuple(builder, result, rows)

    return make_operation(result, (array, index, lanes), emit)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector`, which must have the dtype of `array`, starting at `array[index]`."""

    def emit(context: Any, builder: Any, array_value: Any, index_value: Any, value: Any) -> None:
        pointer = _emit_pointer(context, builder, (array, index), array_value, index_value, vector.lanes)
        builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)

    return make_operation(types.void, (array, index, vector), emit) if array.dtype == vector.dtype else None


def _emit_gather(context: Any, builder: Any, argument_types: tuple[Any, Any], array: Any, indices: list[Any]) -> Any:
    result = ir.Constant(context.get_value_type(Vector(argument_types[0].dtype, len(indices))), None)
    for lane, index in enumerate(indices):
        value = builder.load(_emit_pointer(context, builder, argument_types, array, index, 1))
        result = builder.insert_element(result, value, I32(lane))
    return result


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """Return `array[indices]` for a vector of indices. It uses scalar loads, which match most CPUs' gather in speed."""
    vector = Vector(array.dtype, indices.lanes)

    def emit(context: Any, builder: Any, array_value: Any, index_value: Any) -> Any:
        lanes = [builder.extract_element(index_value, I32(lane)) for lane in range(vector.lanes)]
        return _emit_gather(context, builder, (array, indices.dtype), array_value, lanes)

    return make_operation(vector, (array, indices), emit)


@intrinsic
def gather_indirect(_: Any, array: Any, indices: Any, index: Any) -> Any:
    """Return `gather(array, load(indices, index))`, without the cost of extracting indices from a vector."""
    vector = Vector(array.dtype, LANES)

    def emit(context: Any, builder: Any, array_value: Any, indices_value: Any, index_value: Any) -> Any:
        first = _emit_pointer(context, builder, (indices, index), indices_value, index_value, LANES)
        lanes = [builder.load(builder.gep(first, [I64(lane)])) for lane in range(LANES)]
        return _emit_gather(context, builder, (array, indices.dtype), array_value, lanes)

    return make_operation(vector, (array, indices, index), emit)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch the cache line of `array[index]`. An out-of-range index is allowed."""

    def emit(context: Any, builder: Any, array_value: Any, index_value: Any) -> None:
        pointer = builder.bitcast(
            _emit_pointer(context, builder, (array, index), array_value, index_value, 0), cgutils.voidptr_t
        )
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [pointer, I32(0), I32(3), I32(1)])

    return make_operation(types.void, (array, index), emit)
