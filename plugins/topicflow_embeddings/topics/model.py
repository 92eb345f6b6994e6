"""A topic model whose topics are clusters of embeddings, and its inference."""

from typing import Self

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.special import softmax

import topicflow as tf
from topicflow_embeddings.vectors import Embeddings
from topicflow_similarity import normalize_l2
lazy from topicflow_embeddings.topics.clustering import Features, weight_keywords

MIN_SHARE = 0.01
"""A row's smaller topic shares are set to 0."""
_SHARD_CELLS = 1 << 22


class Clusters(tf.Artifact):
    """The classifier that assigns a passage to clusters."""

    center: tf.Array
    """The mean vector of the training rows, which is subtracted from every vector."""
    keyword_weights: tf.Array
    """One per word of the vocabulary."""
    vector_centroids: tf.Array
    """Clusters x dimensions."""
    keyword_centroids: tf.Csr
    """Clusters x vocabulary."""
    concentration: float
    """The inverse temperature of the softmax over the cosines with the centroids."""
    language_axes: tf.Array | None = None
    """Orthonormal rows that span the differences between the languages. They are removed from every vector."""

    def compute_shares(self, counts: tf.Csr, overlaps: csr_array, embeddings: Embeddings) -> tf.Csr:
        """Return rows x clusters: the mean cluster probabilities of each row's passages. A row without any is empty.

        Args:
            counts: Rows x vocabulary.
            overlaps: Rows x passages, as `compute_overlaps` returns it.
            embeddings: The vectors of the passages.
        """
        centroids = Features(self.vector_centroids.astype(np.float64), self.keyword_centroids.matrix)
        shard_size, shards = _SHARD_CELLS // sum(self.vector_centroids.shape), []
        for start, stop in tf.compute_shard_bounds(overlaps.indptr + np.arange(len(counts) + 1), shard_size):
            shard = overlaps[start:stop]
            rows = np.repeat(np.arange(stop - start), np.diff(shard.indptr))
            # float64, so that the rounding of a matrix product, which depends on the batch, is lost in the result.
            vectors = center_vectors(
                embeddings.get_passage_vectors(shard.indices).astype(np.float64), self.center, self.language_axes
            )
            points = Features(vectors, weight_keywords(counts.slice(start, stop).matrix, self.keyword_weights)[rows])
            probabilities = softmax(self.concentration * points.normalize().compute_dot_products(centroids), axis=1)
            weights = csr_array((shard.data, np.arange(shard.nnz), shard.indptr), (stop - start, shard.nnz))
            shares = weights @ probabilities
            shares[shares < np.minimum(MIN_SHARE, shares.max(1, keepdims=True))] = 0
            shards.append(tf.Csr.of((shares / np.maximum(shares.sum(1, keepdims=True), 1e-30)).astype(np.float32)))
        return tf.Csr.concat(shards)


class EmbeddingTopicModel(tf.TopicModel):
    """Topics whose shares in a row come from `clusters`. A row without a known word counts as one token."""

    clusters: Clusters
    cluster_topics: tf.Csr
    """Clusters x topics: the identity, until topics are edited."""

    def select_words(self, words: tf.Array) -> Self:
        clusters = self.clusters.replace(
            keyword_weights=self.clusters.keyword_weights[words],
            keyword_centroids=tf.Csr.of(self.clusters.keyword_centroids.matrix[:, words]),
        )
        return super().select_words(words).replace(clusters=clusters)

    def combine_topics(self, weights: tf.Array) -> Self:
        cluster_topics = tf.Csr.of((self.cluster_topics.matrix @ weights).astype(np.float32))
        return super().combine_topics(weights).replace(cluster_topics=cluster_topics)


def center_vectors(vectors: tf.Array, center: tf.Array, language_axes: tf.Array | None) -> tf.Array:
    """Return `vectors` minus `center` and their components along `language_axes`, at unit length."""
    vectors = vectors - center
    return normalize_l2(vectors if language_axes is None else vectors - vectors @ language_axes.T @ language_axes)


def compute_overlaps(rows: tf.Rows, embeddings: Embeddings) -> csr_array:
    """Return rows x passages: the fraction of each row's characters that is in each passage of its document."""
    passages, start_keys = embeddings.rows, embeddings.passage_keys
    documents = passages.original[rows.document].astype(np.int64)
    first, stop = passages.row_offsets[documents], passages.row_offsets[documents + 1]
    assert passages.spans is not None
    spans = np.tile([0, 2**32 - 1], (len(rows), 1)) if rows.spans is None else rows.spans
    first = np.maximum(first, np.searchsorted(start_keys, (documents << 32) + spans[:, 0], "right") - 1)
    stop = np.minimum(stop, np.maximum(first + 1, np.searchsorted(start_keys, (documents << 32) + spans[:, 1])))
    offsets = tf.compute_offsets(stop - first)
    entry_rows = np.repeat(np.arange(len(rows)), stop - first)
    indices = np.arange(offsets[-1]) + (first - offsets[:-1])[entry_rows]
    ends = np.minimum(spans[entry_rows, 1], passages.spans[indices, 1])
    lengths = np.maximum(ends - np.maximum(spans[entry_rows, 0], passages.spans[indices, 0]), 1)
    fractions = lengths / np.bincount(entry_rows, lengths, len(rows))[entry_rows]
    return csr_array((fractions.astype(np.float32), indices, offsets), (len(rows), len(passages)))
