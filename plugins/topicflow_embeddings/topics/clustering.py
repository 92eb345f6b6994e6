"""Clustering rows by their embeddings and their keywords."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

import topicflow as tf
from topicflow_similarity import normalize_l2

_KEYWORD_SCALE = 2.5
_COVERAGE_EXPONENT = 0.65
_MIN_GRAPH_ROWS = 5000
_GRAPH_ROWS_PER_CLUSTER = 20
_NEIGHBOR_RANGE = 5, 30
_POWER_ITERATIONS = 40
_REFINEMENT_ITERATIONS = 8
_BLOCK_ROWS = 500


class Features(NamedTuple):
    """Points, or centroids, with a dense and a sparse part. Their dot product is the sum of those of the parts."""

    vectors: tf.Array
    keywords: csr_array

    def take(self, rows: tf.Array | slice) -> Features:
        """Return the points at these indices."""
        return Features(self.vectors[rows], self.keywords[rows])

    def normalize(self) -> Features:
        """Return the points at unit length."""
        squares = np.square(self.vectors).sum(1) + self.keywords.power(2).sum(1)
        scales = 1 / np.sqrt(np.maximum(squares, 1e-30))
        return Features(self.vectors * scales[:, None], csr_array(diags_array(scales) @ self.keywords))

    def compute_dot_products(self, other: Features) -> tf.Array:
        """Return an array of shape (points, points of `other`)."""
        return self.vectors @ other.vectors.T + (self.keywords @ other.keywords.T).toarray()


def compute_keyword_weights(vectors: tf.Array, counts: csr_array, cluster_count: int) -> tf.Array:
    """Return a weight per word, which is high if the word marks a group of similar rows of the size of a cluster.

    The weight is 2.5 sqrt(c) min(n / m, m / n)^0.65. The word occurs in n rows, whose mean pairwise cosine is c, and m
    is the mean size of a cluster.

    Args:
        vectors: Rows x dimensions, centered and at unit length.
        counts: Rows x words.
        cluster_count: The number of clusters.
    """
    presence = csr_array((counts > 0).T, dtype=np.float32)
    row_counts, cluster_size = np.maximum(presence.sum(1), 1), len(vectors) / cluster_count
    blocks = (presence[start : start + _BLOCK_ROWS] @ vectors for start in range(0, len(row_counts), _BLOCK_ROWS))
    squared_sums = np.concatenate([np.square(block).sum(1) for block in blocks])
    cosines = np.maximum(squared_sums - row_counts, 0) / np.maximum(row_counts * (row_counts - 1), 1)
    coverage = np.minimum(row_counts / cluster_size, cluster_size / row_counts)
    return (_KEYWORD_SCALE * np.sqrt(cosines) * coverage**_COVERAGE_EXPONENT * (row_counts > 1)).astype(np.float32)


def weight_keywords(counts: csr_array, weights: tf.Array) -> csr_array:
    """Return the `weights` of each row's words, scaled down to unit length if they exceed it."""
    keywords = csr_array(counts > 0, dtype=np.float32) @ diags_array(weights)
    return csr_array(diags_array(1 / np.maximum(np.sqrt(keywords.power(2).sum(1)), 1)) @ keywords)


def find_centroids(points: Features, cluster_count: int, rng: np.random.Generator) -> Features:
    """Return at most `cluster_count` unit centroids, by descending cluster size.

    Spectral clustering of a sample (Ng, Jordan and Weiss 2002) initializes spherical k-means on all `points`.
    """
    sample_size = max(_MIN_GRAPH_ROWS, _GRAPH_ROWS_PER_CLUSTER * cluster_count)
    sample = points.take(np.sort(rng.permutation(len(points.vectors))[:sample_size]))
    centroids = _compute_centroids(sample, _cluster_spectrally(sample, cluster_count, rng))
    for _ in range(_REFINEMENT_ITERATIONS):
        centroids = _compute_centroids(points, points.compute_dot_products(centroids).argmax(1))
    return centroids


def _compute_centroids(points: Features, labels: tf.Array) -> Features:
    sizes, point_count = np.bincount(labels), len(labels)
    membership = csr_array((np.ones(point_count, np.float32), (labels, np.arange(point_count))))
    membership = membership[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    return Features(membership @ points.vectors, membership @ points.keywords).normalize()


def _cluster_spectrally(points: Features, cluster_count: int, rng: np.random.Generator) -> tf.Array:
    point_count = len(points.vectors)
    if point_count <= cluster_count:
        return np.arange(point_count)
    neighbor_count = min(int(np.clip(point_count / cluster_count / 2, *_NEIGHBOR_RANGE)), point_count - 1)
    eigenvectors = _compute_top_eigenvectors(_build_neighbor_graph(points, neighbor_count), cluster_count, rng)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct points than clusters
        k_means = KMeans(
            cluster_count, n_init=int(np.clip(500 // cluster_count, 1, 10)), random_state=rng.integers(2**31)
        )
        return k_means.fit_predict(normalize_l2(eigenvectors))


def _build_neighbor_graph(points: Features, neighbor_count: int) -> csr_array:
    """Return D^-1/2 A D^-1/2, where A is the symmetrized adjacency matrix of the nearest neighbors."""
    point_count, neighbors = len(points.vectors), []
    for start in range(0, point_count, _BLOCK_ROWS):
        similarities = points.take(slice(start, start + _BLOCK_ROWS)).compute_dot_products(points)
        np.fill_diagonal(similarities[:, start:], -np.inf)
        neighbors.append(np.argpartition(similarities, -neighbor_count, axis=1)[:, -neighbor_count:].flatten())
    offsets = np.arange(point_count + 1) * neighbor_count
    adjacency = csr_array((np.ones(offsets[-1]), np.concatenate(neighbors), offsets), (point_count, point_count))
    adjacency += adjacency.T
    scales = diags_array(adjacency.sum(1) ** -0.5)
    return csr_array(scales @ adjacency @ scales)


def _compute_top_eigenvectors(graph: csr_array, count: int, rng: np.random.Generator) -> tf.Array:
    """Subspace iteration. Unlike Lanczos, it finds the repeated eigenvalue of a graph with several components."""
    basis = rng.standard_normal((graph.shape[0], min(count + 10, graph.shape[0])))
    for iteration in range(1, _POWER_ITERATIONS + 1):
        basis = graph @ basis + basis / 2  # the shift keeps negative eigenvalues from dominating
        if iteration % 10 == 0:
            basis = np.linalg.qr(basis).Q
    return basis @ np.linalg.eigh(basis.T @ (graph @ basis)).eigenvectors[:, -count:]
