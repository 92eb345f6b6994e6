"""The format of `save`: MAGIC, then `.npy` records aligned to 64 bytes.

Record 0 holds the UTF-8 bytes of JSON, `[array count, value]`. In it, a scalar or a list stands for itself, and any
other value is an object with one key, its type. An array is the index of its record among the remaining ones.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from types import FunctionType
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
lazy from scipy import sparse

import topicflow as tf

MAGIC = b"topicflow_gensim 1\n"
_ALIGNMENT = 64
_JSON_SCALARS = {type(None), bool, int, float, str}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}

_trusted: dict[str, Any] = {}


def get_qualified_name(value: Any) -> str:
    return f"{value.__module__}.{value.__qualname__}"


def trust[T](value: T) -> T:
    """Allow files to name `value`, a function or a class. Other values are passed through."""
    if isinstance(value, FunctionType | type):
        _trusted[get_qualified_name(value)] = value
    return value


def get_trusted(name: str) -> Any:
    """Return the function or class that `trust` registered as `name`."""
    if name not in _trusted:
        raise tf.UserError(
            f"the file refers to {name}, which is not among the allowed classes and functions; "
            "if it is a function of yours, pass it as load(..., functions=[function])"
        )
    return _trusted[name]


def write_value(file: IO[bytes], value: Any) -> None:
    """Write `value`, which may hold arrays, sparse matrices, collections, functions and objects of trusted classes."""
    arrays: list[tf.Array] = []
    encoded = _encode(value, arrays)
    file.write(MAGIC.ljust(_ALIGNMENT))
    for array in np.frombuffer(json.dumps([len(arrays), encoded]).encode(), np.uint8), *arrays:
        npy.write_array(file, array, version=(2, 0), allow_pickle=False)
        file.write(bytes(-array.nbytes % _ALIGNMENT))


def read_value(file: IO[bytes], mmap_mode: Any) -> Any:
    """Read what `write_value` wrote, from the position after MAGIC."""
    file.read(_ALIGNMENT - len(MAGIC))
    array_count, encoded = json.loads(_read_array(file, None).tobytes())
    return _decode(encoded, [_read_array(file, mmap_mode) for _ in range(array_count)])


def _read_array(file: IO[bytes], mmap_mode: Any) -> tf.Array:
    if mmap_mode is None:
        array = npy.read_array(file, allow_pickle=False)
    else:
        npy.read_magic(file)
        shape, is_fortran, dtype = npy.read_array_header_2_0(file)
        if dtype.hasobject:
            raise ValueError("an array holds Python objects")
        array = np.memmap(file.name, dtype, mmap_mode, file.tell(), shape, "F" if is_fortran else "C")
        file.seek(array.nbytes, os.SEEK_CUR)
    file.read(-array.nbytes % _ALIGNMENT)
    return array


def _encode(value: Any, arrays: list[tf.Array]) -> Any:
    def encode_all(values: Iterable[Any]) -> list[Any]:
        values = list(values)
        return values if _JSON_SCALARS.issuperset(map(type, values)) else [_encode(item, arrays) for item in values]

    match value:
        case np.generic():
            return _encode(value.item(), arrays)
        case None | bool() | int() | float() | str():
            return value
        case list():
            return encode_all(value)
        case os.PathLike():
            return os.fspath(value)
        case tuple() | set() | frozenset():
            return {next(name for name, base in _COLLECTIONS.items() if isinstance(value, base)): encode_all(value)}
        case dict():
            return {"dict": [encode_all(value), encode_all(value.values())]}
        case np.ndarray() if not value.dtype.hasobject:
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case np.dtype():
            return {"dtype": value.str}
        case np.random.RandomState():
            return {"random_state": encode_all(value.get_state())}
        case np.ufunc(__name__=name) if getattr(np, name, None) is value:
            return {"ufunc": name}
        case FunctionType():
            if getattr(sys.modules.get(value.__module__), value.__qualname__, None) is not value:
                raise TypeError(f"cannot save {value.__qualname__}; define the function at the top level of a module")
            return {"function": get_qualified_name(trust(value))}
    if _trusted.get(name := get_qualified_name(type(value))) is type(value):
        return {"object": [name, _encode(value.__getstate__() or {}, arrays)]}
    if sparse.issparse(value):
        value = value.tocsr()
        return {"csr": encode_all([value.data, value.indices, value.indptr, value.shape])}
    raise TypeError(f"cannot save a {name} without pickle; convert it to a list, or name its attribute in `ignore`")


def _decode(value: Any, arrays: list[tf.Array]) -> Any:
    if isinstance(value, list):
        return value if _JSON_SCALARS.issuperset(map(type, value)) else [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    [(type_name, content)] = value.items()
    return arrays[content] if type_name == "array" else _DECODERS[type_name](_decode(content, arrays))


def create_object(name: str, attributes: dict[str, Any]) -> Any:
    """Return an instance of the trusted class `name` with `attributes`, without calling its constructor."""
    instance: Any = object.__new__(get_trusted(name))
    vars(instance).update(drop_cached_properties(type(instance), attributes))
    return instance


def drop_cached_properties(cls: type, attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in attributes.items() if not isinstance(getattr(cls, name, None), cached_property)
    }


def create_random_state(state: Any) -> np.random.RandomState:
    """Return a Mersenne Twister in `state`, which is either form of the result of `get_state`."""
    position = state["state"]["pos"] if isinstance(state, dict) else state[2]
    if not 0 <= position <= 624:
        raise ValueError(f"the random state has the position {position}")
    random_state = np.random.RandomState(0)
    random_state.set_state(state)
    return random_state


def _create_csr(parts: list[Any]) -> Any:
    matrix = sparse.csr_matrix(tuple(parts[:3]), parts[3])
    matrix.check_format()
    return matrix


def _get_ufunc(name: str) -> np.ufunc:
    if not isinstance(function := vars(np).get(name), np.ufunc):
        raise ValueError(f"numpy.{name} is not a ufunc")
    return function


_DECODERS: dict[str, Callable[[Any], Any]] = _COLLECTIONS | {
    "dict": lambda parts: dict(zip(*parts, strict=True)),
    "dtype": np.dtype,
    "random_state": create_random_state,
    "ufunc": _get_ufunc,
    "function": get_trusted,
    "object": lambda parts: create_object(*parts),
    "csr": _create_csr,
}
