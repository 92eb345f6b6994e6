"""Serialization of the messages of actors. A `tf.Resident` may be replaced by the key of its value."""

import io
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import topicflow as tf

type Frames = list[Any]
"""A pickle followed by its out-of-band buffers, which Dask sends without copying."""
type ResidentKey = tuple[int, int]
"""The index of the actor that holds a value, and a serial number."""


class Message(NamedTuple):
    frames: Frames
    resident_keys: list[ResidentKey]


def serialize_message(value: Any, get_key: Callable[[tf.Resident[Any]], ResidentKey | None] | None = None) -> Message:
    """Serialize `value`, with each resident replaced by `get_key(resident)` unless that is None."""
    stream, buffers, keys = io.BytesIO(), list[pickle.PickleBuffer](), list[ResidentKey]()

    class Pickler(pickle.Pickler):
        def persistent_id(self, item: Any) -> ResidentKey | None:
            if get_key and isinstance(item, tf.Resident) and (key := get_key(item)):
                keys.append(key)
                return key
            return None

    Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
    return Message([stream.getvalue(), *(buffer.raw() for buffer in buffers)], keys)


def deserialize_message(frames: Frames, get_resident: Callable[[ResidentKey], Any] | None = None) -> Any:
    """Return the value of `frames`, with each key replaced by `get_resident(key)`."""
    unpickler = pickle.Unpickler(io.BytesIO(frames[0]), buffers=map(bytearray, frames[1:]))
    if get_resident:
        unpickler.persistent_load = get_resident  # type: ignore[method-assign]
    return unpickler.load()
