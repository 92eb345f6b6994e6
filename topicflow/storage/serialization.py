"""Serialization of artifacts as a JSON tree plus raw bytes. docs/formats.md describes the tree."""

import math
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
lazy import pyarrow as pa

from topicflow.artifacts.arrays import Array, LazyArray
from topicflow.artifacts.base import Artifact
from topicflow.storage.migrations import load_artifact

NUMERIC_DTYPE_KINDS = "biufMm"

type ArrayWriter = Callable[[Iterable[Array]], int]
"""Stores the chunks of one array, and returns the byte offset of the first."""
type ArrayReader = Callable[[int, np.dtype[Any], tuple[int, ...]], LazyArray]
"""Returns the stored array with a byte offset, a dtype and a shape."""


def serialize(value: Any, write_array: ArrayWriter) -> Any:
    """Return the JSON tree of `value`, passing its arrays to `write_array`.

    Raises:
        TypeError: `value` holds something that cannot be stored without pickle.
    """
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [serialize(item, write_array) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: serialize(item, write_array) for key, item in value.items()}}
    if isinstance(value, Artifact):
        names = value.get_stored_field_names()
        fields = {stored_name: serialize(getattr(value, name), write_array) for name, stored_name in names.items()}
        version = {"version": value.stored_version} if value.stored_version > 1 else {}
        return {"artifact": value.stored_name, **version, "fields": fields}
    if isinstance(value, LazyArray | np.ndarray) and value.dtype.kind in NUMERIC_DTYPE_KINDS:
        lazy_array = value if isinstance(value, LazyArray) else LazyArray(np.atleast_1d(value))
        layout = {"at": write_array(lazy_array.iterate_chunks()), "dtype": value.dtype.str, "shape": list(value.shape)}
        return {"paged" if isinstance(value, LazyArray) else "array": layout}
    if "pyarrow" in sys.modules and isinstance(value, pa.Table):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, value.schema.remove_metadata()) as writer:
            writer.write_table(value.combine_chunks())
        return {"table": serialize(np.frombuffer(sink.getvalue(), np.uint8), write_array)}
    description = f"array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
    raise TypeError(
        f"an artifact cannot hold this {description}; use numeric arrays, tf.Strings, Arrow tables or JSON values"
    )


def deserialize(tree: Any, read_array: ArrayReader) -> Any:
    """Return the value that the JSON `tree` describes. The fields of an artifact are deserialized on first access."""
    match tree:
        case list():
            return [deserialize(item, read_array) for item in tree]
        case {"dict": dict(items)}:
            return {key: deserialize(item, read_array) for key, item in items.items()}
        case {"artifact": str(name), "fields": dict(fields)}:
            loaders = {key: partial(deserialize, item, read_array) for key, item in fields.items()}
            return load_artifact(name, tree.get("version", 1), loaders)
        case {"paged": {"at": int(offset), "dtype": str(dtype), "shape": list(shape)}}:
            return read_array(offset, np.dtype(dtype), tuple(shape))
        case {"array": {"at": int(offset), "dtype": str(dtype), "shape": list(shape)}}:
            return read_array(offset, np.dtype(dtype), (math.prod(shape),)).read_all().reshape(shape)
        case {"table": stream}:
            table = pa.ipc.open_stream(pa.py_buffer(deserialize(stream, read_array))).read_all()
            table.validate(full=True)
            return table
    return tree
