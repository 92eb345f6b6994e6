"""The interface of similarity measures, and the built-in measures."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import topicflow as tf
lazy from topicflow_kernels.top_k_heap import select_top_documents
lazy from topicflow_similarity.exact_search import Neighbors
lazy from topicflow_similarity.neighbor_search import NeighborSearcher
lazy from topicflow_similarity.queries import Queries

_SCORES_PER_BATCH = 1 << 22


class DenseVectors(tf.DocumentVectors, stored_name="topicflow_similarity.DenseVectors"):
    """Base class of the document vectors, such as embeddings, that `similarity` and `search-index` take as `vectors`.

    A subclass names the ranker and the measure that read it. They become the defaults of those indexes.
    """

    ranker: ClassVar[str] = "dense"
    measure: ClassVar[str] = "dense"


class Measure:
    """The base class of similarity measures.

    A subclass defines `name` and `scores`, and a plugin returns an instance from the hook `topicflow_measures`. A
    measure that can find its top documents without scoring all of them also overrides `search`.
    """

    name: str

    def scores(self, queries: Queries) -> tf.Array:
        """Return the scores as queries x documents. Higher is more similar, and -inf excludes a document."""
        raise NotImplementedError

    def search(self, queries: Queries, k: int, allowed: tf.Array | None) -> Neighbors:
        """Return the top `k` documents of each query, other than itself, within the boolean mask `allowed`.

        Raises:
            UserError: If `scores` returns an array of another shape.
        """
        neighbors, documents = Neighbors.create_empty(len(queries), k, -np.inf), np.arange(len(queries.index))
        batch_size = max(1, _SCORES_PER_BATCH // len(documents))
        for start in range(0, len(queries), batch_size):
            batch = queries.slice(start, start + batch_size)
            if (scores := np.asarray(self.scores(batch))).shape != (len(batch), len(documents)):
                raise tf.UserError(
                    f"measure {self.name!r} returned scores of shape {scores.shape}; "
                    f"expected queries x documents, with shape {len(batch), len(documents)}"
                )
            for row, (row_scores, own_index) in enumerate(zip(scores, batch.documents, strict=True), start):
                is_eligible = (documents != own_index) & (True if allowed is None else allowed)
                top, top_scores = select_top_documents(documents, np.where(is_eligible, row_scores, -np.inf), k)
                neighbors.documents[row, : len(top)], neighbors.scores[row, : len(top)] = top, top_scores
        return neighbors

    def search_all(self, queries: Queries, k: int, ctx: tf.Context) -> Neighbors:
        """Return `search` for `queries`, which are all indexed documents. An override may use the workers of `ctx`."""
        return self.search(queries, k, None)

    def validate_model(self, has_proportions: bool) -> None:
        """Raise UserError if the measure does not apply to a model with, or without, topic proportions."""


@dataclass(frozen=True)
class IndexedMeasure(Measure):
    """A measure on the vectors that the index stores."""

    name: str
    requires_proportions: bool = False

    def scores(self, queries: Queries) -> tf.Array:
        return NeighborSearcher(queries.index.store, self.name).score(queries.features)

    def search(self, queries: Queries, k: int, allowed: tf.Array | None) -> Neighbors:
        return NeighborSearcher(queries.index.store, self.name, allowed).search(queries.features, queries.documents, k)

    def search_all(self, queries: Queries, k: int, ctx: tf.Context) -> Neighbors:
        return NeighborSearcher(queries.index.store, self.name).search_all(ctx, k)

    def validate_model(self, has_proportions: bool) -> None:
        if self.requires_proportions and not has_proportions:
            raise tf.UserError(
                f"measure={self.name!r} compares topic proportions, but the model has signed coordinates; "
                "use cosine, tf-idf or hybrid"
            )


def get_measure(name: str, pipeline: tf.Pipeline) -> Measure:
    """Return the measure called `name` from the plugins of `pipeline`.

    Raises:
        UserError: If no plugin provides it.
    """
    measures = {measure.name: measure for measure in pipeline.collect("topicflow_measures")}
    if name not in measures:
        raise tf.UserError(tf.format_unknown_name("measure", name, measures))
    return measures[name]
