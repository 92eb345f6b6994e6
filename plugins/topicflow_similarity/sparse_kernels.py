"""Numba kernels that pack, unpack, transpose and encode rows."""

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import jit
from topicflow_similarity.varint import read_entry, write_entry


@jit(allocates=False)
def pack_rows(indptr: tf.Array, indices: tf.Array, counts: tf.Array, out: tf.Array) -> int:
    """Write each row's entries with `write_entry`, and return the size in bytes."""
    offset = 0
    for row in range(len(indptr) - 1):
        previous = 0
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            offset, previous = write_entry(out, offset, np.int64(indices[i]) - previous, counts[i]), indices[i]
    return offset


@jit(allocates=False)
def unpack_rows(data: tf.Array, indptr: tf.Array, indices: tf.Array, counts: tf.Array) -> None:
    """Fill `indices` and `counts` from the output of `pack_rows`."""
    offset = 0
    for row in range(len(indptr) - 1):
        index = 0
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gap, counts[i], offset = read_entry(data, offset)
            index += gap
            indices[i] = index


@jit(allocates=False)
def weight_rows(
    indptr: tf.Array, indices: tf.Array, counts: tf.Array, count_weights: tf.Array, idf: tf.Array, out: tf.Array
) -> None:
    """Fill `out` with `count_weights[count] * idf[index]`, scaled to unit L2 norm in each row."""
    for row in range(len(indptr) - 1):
        start, stop, total = np.uint64(indptr[row]), np.uint64(indptr[row + 1]), 0.0
        for i in range(start, stop):
            out[i] = count_weights[np.uint64(counts[i])] * idf[np.uint64(indices[i])]
            total += out[i] * out[i]
        scale = np.float32(1 / max(np.sqrt(total), 1e-30))
        for i in range(start, stop):
            out[i] *= scale


@jit(allocates=False)
def increment_counts(indices: tf.Array, counts: tf.Array) -> None:
    """Increment `counts` at each of `indices`."""
    for i in range(len(indices)):
        counts[np.uint64(indices[i])] += 1


@jit(allocates=False)
def scatter_columns(
    indptr: tf.Array,
    indices: tf.Array,
    data: tf.Array,
    start: int,
    stop: int,
    cursors: tf.Array,
    rows: tf.Array,
    values: tf.Array,
) -> None:
    """Append each entry of rows `start:stop` at the cursor of its column. A negative cursor skips the column."""
    for row in range(start, stop):
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            cursor = cursors[np.uint64(indices[i])]
            if cursor >= 0:
                rows[np.uint64(cursor)], values[np.uint64(cursor)] = row, data[i]
                cursors[np.uint64(indices[i])] = cursor + 1


@jit(allocates=False)
def encode_int8_rows(vectors: tf.Array, codes: tf.Array, scales: tf.Array) -> None:
    """Fill `codes` with the rounded rows of `vectors`, each divided by a scale that maps its peak to 127."""
    for row in range(len(vectors)):
        values = vectors[row]
        bits, largest = values.view(np.int32), np.int32(0)
        for i in range(len(values)):  # magnitudes are ordered like their bits, and an integer maximum vectorizes
            largest = max(largest, np.int32(bits[i] & 0x7FFFFFFF))
        scales[row] = scale = np.int32(largest).view(np.float32) / np.float32(127)
        divisor = scale if scale > 0 else np.float32(1)
        for i in range(len(values)):
            codes[row, i] = np.int32(np.rint(values[i] / divisor))


@jit(allocates=False)
def encode_topic_rows(
    indptr: tf.Array,
    topics: tf.Array,
    counts: tf.Array,
    alpha: tf.Array,
    prior: tf.Array,
    prior_norm: float,
    is_root: bool,
    out_indices: tf.Array,
    out: tf.Array,
) -> None:
    """Write s, t + p and p of each nonempty row, as `topic_vectors` defines them. `prior` is `alpha` or its root."""
    cursor = 0
    for row in range(len(indptr) - 1):
        if indptr[row] == indptr[row + 1]:
            continue
        first, squared_norm, p = cursor, prior_norm**2, 0.0
        for i in range(indptr[row], indptr[row + 1]):
            topic = topics[i]
            s = np.sqrt(counts[i] + alpha[topic]) - prior[topic] if is_root else np.float64(counts[i])
            squared_norm, p = squared_norm + s * (s + 2 * prior[topic]), p + s * prior[topic]
            out_indices[cursor], out[cursor] = topic, s
            cursor += 1
        scale = 1 / np.sqrt(squared_norm)
        for i in range(first, cursor):
            out[i] *= scale
        p *= scale / (prior_norm if prior_norm else 1.0)
        out_indices[cursor], out[cursor] = len(alpha), prior_norm * scale + p
        out_indices[cursor + 1], out[cursor + 1] = len(alpha) + 1, p
        cursor += 2
