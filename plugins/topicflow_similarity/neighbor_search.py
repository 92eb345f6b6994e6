"""Nearest-neighbor search under each measure. Scores increase with similarity, up to 1."""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np

import topicflow as tf
from topicflow_kernels.matmul import PANEL_WIDTH
from topicflow_kernels.top_k_heap import NO_DOCUMENT
from topicflow_similarity.all_pairs import search_all_pairs
from topicflow_similarity.divergence import compute_jensen_shannon
from topicflow_similarity.exact_search import Batch, Neighbors, compute_products, search_panel
from topicflow_similarity.segments import VectorStore
from topicflow_similarity.topic_vectors import encode_topic_vectors, to_query_rows
from topicflow_similarity.vectors import DocumentVectors

HYBRID_WEIGHTS = (0.15, 0.35, 0.5)  # topics, TF-IDF, contexts
_QUERIES_PER_TASK = 4 * PANEL_WIDTH
_PRODUCT_TOLERANCE = 1e-6  # the rounding error of a float32 dot product near 1


class NeighborSearcher:
    """Exact search under one measure, over the documents of `store` that the boolean mask `allowed` selects."""

    def __init__(self, store: VectorStore, measure: str, allowed: tf.Array | None = None) -> None:
        self.store, self.measure, self.allowed = store, measure, allowed
        self._weights = HYBRID_WEIGHTS if measure == "hybrid" else (1,)

    def search(self, queries: DocumentVectors, excluded: tf.Array, k: int) -> Neighbors:
        """Return the top `k` documents of each query, with shape (len(queries), min(k, document_count)).

        Args:
            queries: Vectors over the columns of the store.
            excluded: For each query, its own document index, or NO_DOCUMENT for a new text.
            k: The maximum number of neighbors per query.
        """
        k = min(k, len(self.store))
        search = self._search_by_divergence if self.measure == "jensen-shannon" else self._search_by_product
        panels = [
            search(queries.take_rows(rows), excluded[rows], k) for rows in _split_range(len(excluded), PANEL_WIDTH)
        ]
        return self._convert_scores(Neighbors(*map(np.concatenate, zip(*panels, strict=True))))

    def score(self, queries: DocumentVectors) -> tf.Array:
        """Return the scores as queries x documents, with -inf where either is empty."""
        batch, eligible = self._build_batch(queries), np.concatenate([batch.eligible for batch in self._batches])
        if self.measure == "jensen-shannon":
            counts, pairs = (
                self.store.get_topic_counts(np.arange(len(self.store))),
                np.indices((len(queries), len(eligible))),
            )
            divergences = compute_jensen_shannon(
                queries.topic_counts, counts, (pairs[0].ravel(), pairs[1].ravel()), self.store.vectorizer.alpha
            )
            scores = 1 - np.sqrt(np.nan_to_num(divergences)).reshape(len(queries), -1)
        else:
            scores = self._convert_products(
                compute_products(self._build_query_batch(queries), self._batches, self._weights)
            )
        return np.where(batch.eligible[:, None] & eligible, scores, -np.inf)

    def search_all(self, ctx: tf.Context, k: int) -> Neighbors:
        """Return the top `k` other documents of every indexed document, with shape (document_count, k)."""
        if self.measure in ("hellinger", "cosine") and self.store.vectorizer.has_proportions:
            rows = tf.Csr.concat(cast(tf.Csr, batch.components[0]) for batch in self._batches)
            return self._convert_scores(search_all_pairs(ctx, rows, k))
        neighbors = Neighbors.create_empty(len(self.store), k, min_score=0)
        tasks = list(_split_range(len(self.store), _QUERIES_PER_TASK))
        with ctx.progress("Comparing", len(self.store), "documents") as advance:
            for documents, task_neighbors in zip(tasks, ctx.map(_search_documents, tasks, self, k), strict=True):
                neighbors.set_rows(documents, task_neighbors)
                advance(len(documents))
        return neighbors

    def _convert_scores(self, neighbors: Neighbors) -> Neighbors:
        return neighbors._replace(scores=self._convert_products(neighbors.scores))

    def _convert_products(self, products: tf.Array) -> tf.Array:
        """Clip the products to 1, and convert Bhattacharyya coefficients to 1 - Hellinger distance."""
        scores = np.minimum(products, 1)
        if self.measure == "hellinger":
            return 1 - np.sqrt(np.where(1 - scores < _PRODUCT_TOLERANCE, 0, 1 - scores))
        return scores

    @cached_property
    def _batches(self) -> list[Batch]:
        batches = [self._build_batch(vectors) for vectors in self.store.segment_vectors]
        if self.allowed is None:
            return batches
        masks = np.split(self.allowed, self.store.offsets[1:-1])
        return [Batch(batch.components, batch.eligible & mask) for batch, mask in zip(batches, masks, strict=True)]

    def _build_batch(self, vectors: DocumentVectors) -> Batch:
        if self.measure == "hybrid":
            components = vectors.topics, vectors.tfidf, vectors.contexts
            return Batch(components, _mask_nonempty_rows(vectors.topics, vectors.tfidf))
        if self.measure == "tf-idf":
            rows = vectors.tfidf
        elif self.measure == "cosine" and self.store.vectorizer.has_proportions:
            rows = encode_topic_vectors(vectors.topic_counts, self.store.vectorizer.alpha, power=1)
        else:
            rows = vectors.topics
        return Batch([rows], _mask_nonempty_rows(rows))

    def _build_query_batch(self, queries: DocumentVectors) -> Batch:
        batch = self._build_batch(queries)
        if self.measure == "tf-idf":
            return batch
        topics, *other_components = batch.components
        return Batch([to_query_rows(cast(tf.Csr, topics)), *other_components], batch.eligible)

    def _search_by_product(self, queries: DocumentVectors, excluded: tf.Array, k: int) -> Neighbors:
        min_score = 0 if self.measure == "tf-idf" else -2
        return search_panel(self._build_query_batch(queries), excluded, self._batches, self._weights, k, min_score)

    def _search_by_divergence(
        self, queries: DocumentVectors, excluded: tf.Array, k: int, oversampling: int = 8
    ) -> Neighbors:
        """Rescore the top `k * oversampling` by Hellinger distance, and widen that list until the result is exact.

        The divergence in bits is at least the squared Hellinger distance, which is 1 minus the dot product.
        """
        products, documents = self._search_by_product(queries, excluded, min(k * oversampling, len(self.store)))
        is_found = documents != NO_DOCUMENT
        candidates, candidate_rows = np.unique(documents[is_found], return_inverse=True)
        pairs = np.ascontiguousarray(np.nonzero(is_found)[0]), candidate_rows
        divergences = np.full(documents.shape, np.inf)
        divergences[is_found] = compute_jensen_shannon(
            queries.topic_counts, self.store.get_topic_counts(candidates), pairs, self.store.vectorizer.alpha
        )
        divergences[divergences < _PRODUCT_TOLERANCE**2] = 0
        top = Neighbors(*(values[:, :k] for values in Neighbors(1 - np.sqrt(divergences), documents).sort_rows()))
        lower_bounds = 1 - products[:, -1] + _PRODUCT_TOLERANCE
        unresolved = np.flatnonzero(is_found[:, -1] & (lower_bounds < (1 - top.scores[:, -1]) ** 2))
        if len(unresolved) and k * oversampling < len(self.store):
            retried = self._search_by_divergence(
                queries.take_rows(unresolved), excluded[unresolved], k, oversampling * 4
            )
            top.set_rows(unresolved, retried)
        return top


def _search_documents(documents: tf.Array, searcher: NeighborSearcher, k: int) -> Neighbors:
    return searcher.search(searcher.store.get_vectors(documents), documents, k)


def _split_range(size: int, step: int) -> Iterator[tf.Array]:
    return (np.arange(start, min(start + step, size)) for start in range(0, size, step))


def _mask_nonempty_rows(*matrices: tf.Csr) -> tf.Array:
    return np.any([np.diff(matrix.indptr) > 0 for matrix in matrices], 0)
