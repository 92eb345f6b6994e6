"""A two-dimensional layout in which topics with similar word distributions are close together."""

from typing import Any

import numpy as np
lazy from threadpoolctl import threadpool_limits

import topicflow as tf

MAX_TOPICS = 300
ASPECT_RATIO = 0.7  # height / width
_CIRCLE_AREA_FRACTION = 0.22
_NEIGHBOR_COUNT = 4
_WORD_BLOCK_SIZE = 4096


def build_topic_map(model: tf.TopicModel) -> list[dict[str, Any]]:
    """Lay out the `MAX_TOPICS` largest topics.

    Returns:
        For each topic, the JSON fields `topic`, `circle` (x, y and radius, as fractions of the map's width) and `near`
        (the most similar topics).
    """
    topics = np.argsort(-model.topic_shares, kind="stable")[:MAX_TOPICS]
    with threadpool_limits(1, "blas"):  # the products are small, and BLAS threads stall when the cores are busy
        similarities = _compute_similarities(model, topics)
    areas = tf.normalize_rows(model.topic_shares[topics]) * _CIRCLE_AREA_FRACTION * ASPECT_RATIO
    radii = np.clip(np.sqrt(areas / np.pi), 0.005, 0.09)
    centers = _resolve_collisions(_compute_tsne(1 - similarities), radii)
    circles = np.column_stack([centers, radii]).round(4).tolist()
    np.fill_diagonal(similarities, 0)
    all_neighbors = np.argsort(-similarities, kind="stable")[:, :_NEIGHBOR_COUNT]
    return [
        {"topic": int(topic), "circle": circle, "near": topics[neighbors[scores[neighbors] > 0]].tolist()}
        for topic, circle, neighbors, scores in zip(topics, circles, all_neighbors, similarities, strict=True)
    ]


def _compute_similarities(model: tf.TopicModel, topics: tf.Array) -> tf.Array:
    """Return the Bhattacharyya coefficients sum_w sqrt(phi_jw phi_kw), with shape (len(topics), len(topics))."""
    column_by_topic = np.full(model.topics, -1)
    column_by_topic[topics] = np.arange(len(topics))
    totals, products = np.maximum(model.topic_totals, 1e-12), np.zeros((len(topics), len(topics)))
    for start in range(0, len(model.word_counts), _WORD_BLOCK_SIZE):
        block = model.word_counts.slice(start, start + _WORD_BLOCK_SIZE)
        is_selected = column_by_topic[block.indices] >= 0
        entry_topics = block.indices[is_selected]
        # Fixed-point values sum exactly in any order, so the result is independent of the BLAS thread count.
        values = np.rint(np.sqrt(block.data[is_selected] / totals[entry_topics]) * 2**20)
        roots = np.zeros((len(block), len(topics)))
        roots[block.get_entry_rows()[is_selected], column_by_topic[entry_topics]] = values
        products += roots.T @ roots
    return products / 2**40


def _compute_tsne(distances: tf.Array, iterations: int = 250) -> tf.Array:
    """Return a t-SNE embedding of shape (n, 2) (van der Maaten and Hinton, Visualizing Data using t-SNE).

    Each point's bandwidth is set by the distance to a near neighbor. The gradient at y_i is
    4 sum_j (p_ij - q_ij) w_ij (y_i - y_j), with w_ij = 1 / (1 + |y_i - y_j|^2).
    """
    n = len(distances)
    shifted_distances = distances + 2 * np.eye(n)
    shifted_distances -= shifted_distances.min(1, keepdims=True)
    bandwidths = np.sort(shifted_distances)[:, min(n // 3, 6), None] + 1e-6
    p = tf.normalize_rows(np.exp(-2 * shifted_distances / bandwidths))
    p = ((p + p.T) / (2 * n)).astype(np.float32)
    y = np.random.default_rng(0).normal(0, 1e-2, (2, n)).astype(np.float32)
    velocity = np.zeros_like(y)
    for iteration in range(iterations):
        exaggeration = 3 if iteration < iterations // 3 else 1
        differences = y[:, :, None] - y[:, None, :]
        w = 1 / (1 + differences[0] ** 2 + differences[1] ** 2)
        attraction = (exaggeration * p - w / max(w.sum() - n, 1e-6)) * w
        velocity = 0.8 * velocity - n / 3 * np.einsum("ij,dij->di", attraction, differences)
        y += velocity
    return y.T.astype(np.float64)


def _resolve_collisions(points: tf.Array, radii: tf.Array, iterations: int = 60) -> tf.Array:
    """Scale `points` to the map, move overlapping circles apart, and return the centers, with shape (n, 2)."""
    lower, upper = radii[:, None] + 0.02, np.array([1, ASPECT_RATIO]) - radii[:, None] - 0.02
    extent = np.ptp(points, axis=0)
    normalized = np.divide(points - points.min(0), extent, out=np.full(points.shape, 0.5), where=extent > 0)
    centers = lower + (0.04 + 0.92 * normalized) * (upper - lower)
    min_distances = radii[:, None] + radii + 0.1 / np.sqrt(len(radii))
    for _ in range(iterations):
        differences = centers.T[:, :, None] - centers.T[:, None, :]
        distances = np.sqrt(differences[0] ** 2 + differences[1] ** 2) + 1e-9
        repulsion = np.maximum(min_distances - distances, 0) / distances
        centers = np.clip(centers + 0.4 * np.einsum("ij,dij->id", repulsion, differences), lower, upper)
    return centers
