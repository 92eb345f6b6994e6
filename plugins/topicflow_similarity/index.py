"""The similarity index."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

import topicflow as tf
from topicflow_similarity.measures import Measure, get_measure
from topicflow_similarity.segments import Segment, VectorStore, merge_segments
from topicflow_similarity.vectors import Vectorizer
lazy from topicflow_kernels.top_k_heap import NO_DOCUMENT
lazy from topicflow_similarity.queries import Queries, explain_hits, get_surface_forms


class Similarity(
    tf.SimilarityIndex, tf.SupportsConcat, tf.SupportsCompact, stored_name="topicflow_similarity.Similarity"
):
    """The TF-IDF, context and topic vectors of every document, in immutable segments."""

    vectorizer: Vectorizer | None = tf.stored_field("basis")
    """None in the index of an update's documents, which is usable only after `concat` with the fitted index."""
    segments: list[Segment]
    measure: str
    """The name of the default measure."""

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        first, *others = parts
        return first.replace(segments=[segment for part in (first, *others) for segment in part.segments])

    def compact(self) -> Self:
        return self.replace(segments=merge_segments(self.segments))

    def similar(
        self,
        queries: tf.Array | tf.Corpus,
        pipeline: tf.Pipeline,
        *,
        k: int,
        allowed: tf.Array | None,
        measure: str | Measure | None,
        details: bool,
    ) -> list[tf.Hits]:
        if not len(queries):
            return []
        store, batch = self.store, Queries.of(self, pipeline, queries)
        neighbors = self.resolve_measure(measure, pipeline).search(batch, min(k, len(self)), allowed)
        results = []
        for row, (scores, documents) in enumerate(zip(*neighbors, strict=True)):
            is_found = documents != NO_DOCUMENT
            scores, documents = scores[is_found], documents[is_found]
            hits = tf.Hits(map(tf.Hit, self.ids.take(documents), scores.tolist(), documents.tolist(), strict=True))
            if batch.corpus is not None or details:
                surface_forms = get_surface_forms(batch.texts[row], store.vectorizer.languages)
            if batch.corpus is not None:
                hits.unknown = [surface_forms[term] for term in store.find_unknown_terms(surface_forms)]
            if details:
                explain_hits(store, batch.features.take_rows(np.array([row])), documents, hits, surface_forms)
            results.append(hits)
        return results

    def score_documents(
        self, queries: tf.Array | tf.Corpus, pipeline: tf.Pipeline, measure: str | Measure | None
    ) -> tf.Array:
        return np.asarray(self.resolve_measure(measure, pipeline).scores(Queries.of(self, pipeline, queries)))

    def resolve_measure(self, measure: str | Measure | None, pipeline: tf.Pipeline) -> Measure:
        """Return `measure`, by default that of the index, or raise UserError if it is unknown or does not apply."""
        if not isinstance(measure, Measure):
            measure = get_measure(self.measure if measure is None else measure, pipeline)
        measure.validate_model(self.get_vectorizer().has_proportions)
        return measure

    def get_vectorizer(self) -> Vectorizer:
        """Return the fitted vectorizer.

        Raises:
            UserError: If this index holds only the documents of an update.
        """
        if self.vectorizer is None:
            raise tf.UserError("this index holds only added documents; join it to the fitted index with `concat`")
        return self.vectorizer

    @cached_property
    def store(self) -> VectorStore:
        """The vectors of all segments."""
        return VectorStore(self.get_vectorizer(), self.segments)

    @cached_property
    def ids(self) -> tf.Strings:
        """The document ids of all segments."""
        if len(self.segments) == 1:
            return self.segments[0].ids
        return tf.Strings.concat(segment.ids for segment in self.segments)

    def get_alignment(self) -> dict[str, tf.Strings]:
        return {"documents": self.ids}

    def format_summary(self) -> str:
        return f"{len(self):,} documents"

    def __len__(self) -> int:
        return sum(len(segment.ids) for segment in self.segments)
