"""Compact storage of dense vectors as 8-bit integers."""

import numpy as np

import topicflow as tf
lazy from topicflow_similarity.sparse_kernels import encode_int8_rows


def quantize_rows(vectors: tf.Array) -> tuple[tf.Array, tf.Array]:
    """Return int8 codes and a float32 scale for each row, such that `codes * scales[:, None]` is about `vectors`."""
    codes, scales = np.empty(vectors.shape, np.int8), np.empty(len(vectors), np.float32)
    encode_int8_rows(np.ascontiguousarray(vectors, np.float32), codes, scales)
    return codes, scales
