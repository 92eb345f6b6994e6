"""Decoding unit vectors that `quantize_rows` stored as one byte per dimension."""

from collections.abc import Iterator

import numpy as np

import topicflow as tf
from topicflow_similarity import normalize_l2

_BLOCK_ROWS = 8192


def decode_vectors(codes: tf.Array) -> tf.Array:
    """Return the float32 unit vectors of `codes`."""
    return normalize_l2(codes.astype(np.float32))


def iterate_vector_blocks(codes: tf.Array) -> Iterator[tf.Array]:
    """Yield the unit vectors of consecutive blocks of `codes`, which bounds the memory."""
    return (decode_vectors(codes[start : start + _BLOCK_ROWS]) for start in range(0, len(codes), _BLOCK_ROWS))
