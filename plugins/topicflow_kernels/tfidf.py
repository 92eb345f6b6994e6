"""TF-IDF weighting. Importing this module does not load Numba."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

import topicflow as tf

TermFrequency = Literal["log", "raw", "binary"]
_SHARD_ENTRIES = 1 << 20


def iter_document_counts(bow: tf.Bow) -> Iterator[tf.Csr]:
    """Yield the counts in shards with one row per document. Passages are summed; a duplicate repeats its original."""
    lengths = bow.rows.sum_by_document(np.diff(bow.counts.indptr)).astype(np.int64)
    for start, stop in tf.compute_shard_bounds(tf.compute_offsets(lengths), _SHARD_ENTRIES):
        rows, offsets = bow.rows.get_document_rows(np.arange(start, stop))
        selected = bow.counts.take(rows)
        yield tf.Csr.of(selected.replace(indptr=selected.indptr[offsets]).matrix)


def count_document_frequencies(counts: tf.Csr) -> tf.Array:
    """Return the number of rows of `counts` that contain each word, of shape (words,)."""
    frequencies = (np.bincount(shard.indices, minlength=counts.columns) for shard in counts.split_shards())
    return sum(frequencies, np.zeros(counts.columns, np.int64))


def compute_idf(document_frequencies: tf.Array, document_count: int) -> tf.Array:
    """Return ln((N + 1) / df) in float32, which is positive even if df = N. A df of 0 is treated as 1."""
    return np.log((document_count + 1) / np.maximum(document_frequencies, 1)).astype(np.float32)


def compute_tfidf(
    ctx: tf.Context, counts: tf.Csr, idf: tf.Array, frequency: TermFrequency = "log", normalize: bool = True
) -> tf.Csr:
    """Return the TF-IDF weights of `counts`: by default (1 + ln n) * idf, in rows of unit L2 norm.

    Args:
        ctx: Supplies the workers.
        counts: Term counts, of shape (rows, words).
        idf: The inverse document frequencies, of shape (words,).
        frequency: The term-frequency scaling; see `compute_term_weights`.
        normalize: Whether to scale each row to unit L2 norm.

    Returns:
        A matrix with the shape and sparsity pattern of `counts`.
    """
    return tf.Csr.concat(ctx.map(_compute_shard_tfidf, counts.split_shards(), idf, frequency, normalize))


def _compute_shard_tfidf(counts: tf.Csr, idf: tf.Array, frequency: TermFrequency, normalize: bool) -> tf.Csr:
    weights = counts.replace(data=compute_term_weights(counts.data.astype(np.float32), idf[counts.indices], frequency))
    return normalize_rows(weights) if normalize else weights


def compute_term_weights(counts: tf.Array, idf: tf.Array, frequency: TermFrequency = "log") -> tf.Array:
    """Return the unnormalized TF-IDF weight of each entry.

    Args:
        counts: Term counts n, of shape (entries,).
        idf: The IDF of each entry's term, of shape (entries,).
        frequency: `log` is 1 + ln n (or n, for a fractional n below 1), `raw` is n, and `binary` is n > 0.

    Returns:
        Weights of shape (entries,), in the dtype that NumPy promotes the arguments to.
    """
    if frequency == "log":
        return (np.minimum(counts, 1) + np.log(np.maximum(counts, 1))) * idf
    return (counts > 0 if frequency == "binary" else counts) * idf


def normalize_rows(rows: tf.Csr) -> tf.Csr:
    """Return `rows` in float32, each scaled to unit L2 norm. A row of zeros stays zero."""
    norms = np.sqrt(rows.replace(data=np.square(rows.data, dtype=np.float64)).sum_rows())
    return rows.replace(data=(rows.data / np.repeat(np.maximum(norms, 1e-30), np.diff(rows.indptr))).astype(np.float32))
