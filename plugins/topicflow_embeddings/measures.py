"""The similarity measures `dense` and `fused`."""

import numpy as np

import topicflow as tf
from topicflow_embeddings.vectors import Embeddings, get_embeddings
from topicflow_similarity import Measure, get_measure
lazy from topicflow_similarity import Queries

_DENSE_WEIGHT = 0.5


class DenseMeasure(Measure):
    """The cosine of the documents' mean passage vectors."""

    name = "dense"

    def scores(self, queries: Queries) -> tf.Array:
        embeddings = get_embeddings(queries.pipeline, f"measure {self.name!r}")
        vectors = queries.get_vectors(Embeddings)
        # Copies of a text take the score of the first one, because a matrix product's rounding depends on the row.
        cosines = (vectors @ embeddings.document_vectors.T)[:, embeddings.rows.original].clip(-1, 1)
        return np.where(vectors.any(1)[:, None] & embeddings.has_text, cosines, -np.inf)


class FusedMeasure(DenseMeasure):
    """The mean of `hybrid` and `dense`, the latter rescaled so that it is 0 for an average pair and 1 for copies."""

    name = "fused"

    def scores(self, queries: Queries) -> tf.Array:
        cosines, baseline = super().scores(queries), queries.pipeline.get_artifact(Embeddings).mean_cosine
        hybrid = np.nan_to_num(get_measure("hybrid", queries.pipeline).scores(queries), neginf=0)
        return _DENSE_WEIGHT * (cosines - baseline) / (1 - baseline) + (1 - _DENSE_WEIGHT) * hybrid
