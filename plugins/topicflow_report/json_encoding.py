"""JSON encoding that is safe inside an HTML script element."""

import json
from typing import Any

import numpy as np

import topicflow as tf


def encode_json(value: Any) -> str:
    """Return `value` as compact JSON that can be embedded in a script element."""
    return escape_json(json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False))


def escape_json(text: str) -> str:
    """Return equivalent JSON that can neither close a script element nor open an HTML comment."""
    return text.replace("<", "\\u003c")


def round_significant(values: tf.Array, digits: int = 4) -> list[Any]:
    """Round `values` to `digits` significant digits, with 0 to 12 decimal places.

    Returns:
        Nested lists with the shape of `values`. NaN and infinity, which JSON cannot represent, become None.
    """
    values = np.asarray(values, np.float64)
    is_finite = np.isfinite(values)
    exponents = np.floor(np.log10(np.abs(values), where=is_finite & (values != 0), out=np.zeros(values.shape)))
    scale = 10.0 ** np.clip(digits - 1 - exponents, 0, 12)
    rounded = (np.rint(values * scale) / scale).astype(object)
    rounded[~is_finite] = None
    return rounded.tolist()
