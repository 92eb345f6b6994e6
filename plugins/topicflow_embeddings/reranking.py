"""The `rerank` stage: a cross-encoder reorders the top hits of a search index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from annotated_types import Interval
from numpy.typing import ArrayLike

import topicflow as tf
from topicflow_embeddings.dense_ranker import find_best_passages
from topicflow_embeddings.encoder import replace_surrogates
from topicflow_embeddings.fusion import append_ranking, standardize_scores
from topicflow_embeddings.model_loading import ModelName, ModelReference
from topicflow_embeddings.vectors import Embeddings
from topicflow_search import Collection, Query, Ranker, Ranking, TextIndex, get_ranker, rank_by_score

_MAX_PASSAGE_CHARACTERS = 2000  # about the context window of a typical cross-encoder
_BATCH_SIZE = 8


class RerankedIndex(tf.SearchIndex, tf.SupportsConcat, tf.SupportsTake):
    """Searches the `TextIndex` that is its input, with the additional default ranker `rerank`."""

    ids: tf.Strings
    model: ModelReference
    depth: int
    weight: float
    ranker = "rerank"

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        return parts[0].replace(ids=tf.Strings.concat(part.ids for part in parts))

    def take(self, documents: ArrayLike) -> Self:
        return self.replace(ids=self.ids.take(documents))

    def search(self, queries: Sequence[str], pipeline: tf.Pipeline, **options: Any) -> list[tf.Hits]:
        return pipeline.get_artifact(TextIndex).search(queries, pipeline, **self._set_ranker(pipeline, options))

    def score_documents(self, query: str, pipeline: tf.Pipeline, **options: Any) -> tf.Array:
        return pipeline.get_artifact(TextIndex).score_documents(query, pipeline, **self._set_ranker(pipeline, options))

    def _set_ranker(self, pipeline: tf.Pipeline, options: dict[str, Any]) -> dict[str, Any]:
        if options.get("ranker") not in (None, self.ranker):
            return options
        return options | {"ranker": _Reranker(self, get_ranker(pipeline.get_artifact(TextIndex).ranker, pipeline))}

    def get_alignment(self) -> dict[str, tf.Strings]:
        return {"documents": self.ids}

    def format_summary(self) -> str:
        return f"top {self.depth:,}, {self.model.format_summary()}"


@dataclass
class _Reranker(Ranker):
    index: RerankedIndex
    first_stage: Ranker
    name = RerankedIndex.ranker

    def __post_init__(self) -> None:
        self.requires_terms = self.first_stage.requires_terms

    def rank(
        self, collection: Collection, queries: Sequence[Query], k: int, allowed: tf.Array | None
    ) -> Iterator[Ranking]:
        depth, weight = self.index.depth, self.index.weight
        rankings = self.first_stage.rank(collection, queries, max(k, depth), allowed)
        for query, ranking in zip(queries, rankings, strict=True):
            if not len(documents := ranking.documents[:depth]):
                yield ranking
                continue
            pairs = [
                (replace_surrogates(query.text), passage) for passage in _select_passages(collection, query, documents)
            ]
            relevance = self.index.model.load().predict(
                pairs, batch_size=_BATCH_SIZE, activation_fn=lambda logits: logits, show_progress_bar=False
            )
            scores = weight * standardize_scores(relevance) + (1 - weight) * standardize_scores(ranking.scores[:depth])
            yield append_ranking(rank_by_score(documents, scores, len(documents)), ranking, k)

    def find_matches(self, collection: Collection, query: Query, allowed: tf.Array | None) -> tf.Array:
        return self.first_stage.find_matches(collection, query, allowed)

    def score_top_passages(self, collection: Collection, query: Query, passages: tf.Array) -> tf.Array:
        return self.first_stage.score_top_passages(collection, query, passages)


def _select_passages(collection: Collection, query: Query, documents: tf.Array) -> list[str]:
    """Return each document's passage that is nearest to `query` or, without embeddings, best by BM25."""
    texts = query.pipeline.get_artifact(tf.Corpus).texts.take(documents).tolist()
    if (embeddings := query.pipeline.find_artifact(Embeddings)) is None:
        is_long, starts = np.array([len(text) > _MAX_PASSAGE_CHARACTERS for text in texts]), np.zeros(len(texts), int)
        rows = np.flatnonzero(is_long)[np.argsort(documents[is_long])]
        best, _ = collection.find_best_passages(documents[rows], query.terms, collection.idf[query.terms])
        starts[rows] = collection.passages.character_starts[best]
        return [text[start : start + _MAX_PASSAGE_CHARACTERS] for text, start in zip(texts, starts, strict=True)]
    spans = find_best_passages(embeddings, embeddings.encoder.encode_queries([query.text])[0], documents)
    return [text[start:end] for text, (start, end) in zip(texts, spans, strict=True)]


def _index_added_documents(fitted: RerankedIndex, index: TextIndex) -> RerankedIndex:
    return fitted.replace(ids=index.get_alignment()["documents"])


@tf.stage("rerank", apply=_index_added_documents)
def add_reranker(
    index: TextIndex,
    *,
    model: ModelName = "cross-encoder/ms-marco-MiniLM-L6-v2",
    depth: Annotated[int, Interval(ge=2, le=1000)] = 20,
    weight: Annotated[float, Interval(gt=0, le=1)] = 0.5,
) -> RerankedIndex:
    """Reorder the top hits of each search with a cross-encoder, which reads the query and a passage together.

    Args:
        model: A model of the Hugging Face Hub, optionally with `@REVISION`, or a directory. The default is English.
        depth: The number of hits to reorder. The time per query is proportional to it.
        weight: The weight of the cross-encoder's score. The rest is that of the index's default ranker.
    """
    reference = ModelReference.resolve(model, "CrossEncoder")
    return RerankedIndex(ids=index.get_alignment()["documents"], model=reference, depth=depth, weight=weight)
