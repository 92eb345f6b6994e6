"""Sparse topic vectors whose dot products are exact, although the prior makes every topic proportion nonzero.

The unit vector of a document is s + t u, where s is sparse and u is the direction of the prior. With p = s . u, the
dot product of two documents is s . s' + (t + p)(t' + p') - p p'. So a row is s followed by two columns, t + p and p,
and the last column of a query is negated.
"""

from collections.abc import Iterator

import numpy as np

import topicflow as tf
lazy from topicflow_similarity.sparse_kernels import encode_topic_rows

SHARD_ENTRIES = 1 << 18


def iterate_topic_counts(model: tf.Model) -> Iterator[tf.Csr]:
    """Yield float32 shards of documents x topics: the counts of a topic model, or another model's coordinates."""
    if isinstance(model, tf.TopicModel):
        entry_counts = model.rows.sum_by_document(np.diff(model.row_counts.indptr)).astype(np.int64)
    else:
        entry_counts = np.full(len(model.rows.ids), model.topics)
    for start, stop in tf.compute_shard_bounds(tf.compute_offsets(entry_counts), SHARD_ENTRIES):
        documents = np.arange(start, stop)
        if isinstance(model, tf.TopicModel):
            counts = _sum_passage_counts(model, documents)
        else:
            counts = tf.Csr.of(model.get_vectors(documents))
        yield counts.replace(data=counts.data.astype(np.float32))


def _sum_passage_counts(model: tf.TopicModel, documents: tf.Array) -> tf.Csr:
    """Return the topic counts of each document, summed over its passages."""
    rows, offsets = model.rows.get_document_rows(documents)
    counts = model.row_counts.take(rows)
    if np.array_equal(offsets, np.arange(len(offsets))) and (counts.data > 0).all():
        return counts
    entry_documents = np.repeat(np.arange(len(documents)), np.diff(counts.indptr[offsets]))
    is_positive = counts.data > 0
    keys, inverse = np.unique((entry_documents << 32 | counts.indices)[is_positive], return_inverse=True)
    indptr = np.searchsorted(keys, np.arange(len(documents) + 1) << 32)
    sums = np.bincount(inverse, counts.data[is_positive])
    return tf.Csr(indptr=indptr, indices=keys.astype(np.int32), data=sums, columns=model.topics)


def encode_topic_vectors(counts: tf.Csr, alpha: tf.Array, power: float) -> tf.Csr:
    """Encode the unit vectors along (counts + alpha)^power as described above.

    Args:
        counts: Documents x topics.
        alpha: The prior, of shape (topic_count,).
        power: 0.5 for the Hellinger distance, or 1 for the cosine.

    Returns:
        A float32 matrix of documents x (topic_count + 2). An empty row of `counts` stays empty.
    """
    prior, indptr = alpha**power, counts.indptr + tf.compute_offsets(2 * (np.diff(counts.indptr) > 0))
    indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    prior_norm = np.sqrt(np.square(prior).sum())
    encode_topic_rows(counts.indptr, counts.indices, counts.data, alpha, prior, prior_norm, power != 1, indices, data)
    return tf.Csr(indptr=indptr, indices=indices, data=data, columns=counts.columns + 2)


def to_query_rows(rows: tf.Csr) -> tf.Csr:
    """Return encoded topic vectors with their last column negated."""
    return rows.replace(data=np.where(rows.indices == rows.columns - 1, -rows.data, rows.data))
