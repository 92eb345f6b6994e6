"""The search ranker `dense`, and the scoring that `fused` and `rerank` share with it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

import topicflow as tf
from topicflow_embeddings.vectors import Embeddings, get_embeddings
from topicflow_search import Collection, Query, Ranker, Ranking, rank_by_score

CANDIDATE_COUNT = 100
_APPROXIMATE_PASSAGE_COUNT = 1000


class EmbeddingRanker(Ranker):
    """The base class of the rankers that read the embeddings."""

    requires_terms = False

    def score_top_passages(self, collection: Collection, query: Query, passages: tf.Array) -> tf.Array:
        """Return the cosine of the embedded passage at the middle of each of `passages`, scaled to at most 1.

        A passage that is under half as long as the embedded one, such as a title, gets a proportional part.
        """
        embeddings, (vector,) = encode_queries([query], self.name)
        rows, documents = embeddings.rows, collection.passage_documents[passages]
        scores, has_text = np.zeros(len(passages)), embeddings.has_text[documents]
        passages, documents = passages[has_text], documents[has_text]
        assert rows.spans is not None
        originals, starts = rows.original[documents].astype(np.int64), collection.passages.character_starts
        is_last = passages + 1 == collection.passage_offsets[documents + 1]
        ends = np.where(
            is_last, rows.spans[rows.row_offsets[originals + 1] - 1, 1], starts.take(passages + 1, mode="clip")
        )
        lengths = ends - starts[passages]
        nearest = embeddings.passage_keys.searchsorted((originals << 32) + ends - lengths // 2 - 1, "right") - 1
        cosines = _compute_cosines(embeddings.get_passage_vectors(nearest), vector) - embeddings.mean_vector @ vector
        scores[has_text] = cosines.clip(0) * np.minimum(2 * lengths / np.diff(rows.spans[nearest])[:, 0].clip(1), 1)
        return scores / scores.max(initial=1e-30)


class DenseRanker(EmbeddingRanker):
    """Ranks by the cosine between the query and a document: see `score_documents`."""

    name = "dense"

    def rank(
        self, collection: Collection, queries: Sequence[Query], k: int, allowed: tf.Array | None
    ) -> Iterator[Ranking]:
        embeddings, vectors = encode_queries(queries, self.name)
        for vector in vectors:
            candidates = find_candidates(embeddings, vector, allowed)
            ranking = rank_by_score(candidates, score_documents(embeddings, vector, candidates), k)
            if len(ranking.documents) < k:
                others = np.setdiff1d(_list_documents(embeddings, allowed), candidates)
                rest = rank_by_score(others, score_documents(embeddings, vector, others), k - len(candidates))
                scores = np.minimum.accumulate(np.append(ranking.scores, rest.scores))
                ranking = Ranking(np.append(ranking.documents, rest.documents), scores)
            yield ranking

    def find_matches(self, collection: Collection, query: Query, allowed: tf.Array | None) -> tf.Array:
        return _list_documents(get_embeddings(query.pipeline, f"ranker {self.name!r}"), allowed)


def score_documents(embeddings: Embeddings, vector: tf.Array, documents: tf.Array) -> tf.Array:
    """Return the mean of two cosines with `vector`: of each document's best passage, and of its mean passage."""
    blocks = np.array_split(documents, 1 + len(documents) // 1024)
    return np.concatenate([_score_block(embeddings, vector, block) for block in blocks])


def _score_block(embeddings: Embeddings, vector: tf.Array, documents: tf.Array) -> tf.Array:
    passages, offsets = embeddings.rows.get_document_rows(documents)
    best = np.full(len(documents), -1.0)
    cosines = _compute_cosines(embeddings.get_passage_vectors(passages), vector)
    np.maximum.at(best, np.repeat(np.arange(len(documents)), np.diff(offsets)), cosines)
    return (np.where(np.diff(offsets), best, 0) + _compute_cosines(embeddings.get_vectors(documents), vector)) / 2


def _compute_cosines(vectors: tf.Array, vector: tf.Array) -> tf.Array:
    """Return `vectors @ vector` in float64, so that identical rows tie after `rank_by_score` has rounded them."""
    return vectors @ vector.astype(np.float64)


def find_best_passages(embeddings: Embeddings, vector: tf.Array, documents: tf.Array) -> list[tuple[int, int]]:
    """Return the character span of the passage of each of `documents` that is nearest to `vector`."""
    passages, offsets = embeddings.rows.get_document_rows(documents)
    assert embeddings.rows.spans is not None
    cosines, spans = embeddings.get_passage_vectors(passages) @ vector, embeddings.rows.spans[passages]
    return [
        tuple(spans[start + cosines[start:stop].argmax()]) if stop > start else (0, 0)
        for start, stop in pairwise(offsets)
    ]


def encode_queries(queries: Sequence[Query], ranker: str) -> tuple[Embeddings, tf.Array]:
    """Return the embeddings of the documents, and the vectors of `queries`. `ranker` is named in errors."""
    embeddings = get_embeddings(queries[0].pipeline, f"ranker {ranker!r}")
    return embeddings, embeddings.encoder.encode_queries([query.text for query in queries])


def _list_documents(embeddings: Embeddings, allowed: tf.Array | None) -> tf.Array:
    return np.flatnonzero(embeddings.has_text if allowed is None else embeddings.has_text & allowed)


def find_candidates(embeddings: Embeddings, vector: tf.Array, allowed: tf.Array | None) -> tf.Array:
    """Return the `CANDIDATE_COUNT` allowed documents with the best passages.

    The approximate index is used if there is one, unless it finds too few allowed documents.
    """
    rows, documents = embeddings.rows, _list_documents(embeddings, allowed)
    best = np.full(len(rows.ids), -np.inf, np.float32)
    if embeddings.approximate_index is not None:
        (cosines,), (passages,) = embeddings.approximate_index.search(vector[None], _APPROXIMATE_PASSAGE_COUNT)
        np.maximum.at(best, rows.document[passages[passages >= 0]], cosines[passages >= 0])
    if np.isfinite(best[rows.original[documents]]).sum() < CANDIDATE_COUNT:
        np.maximum.at(best, rows.document, embeddings.passage_vectors @ vector)
    return rank_by_score(documents, best[rows.original[documents]].astype(np.float64), CANDIDATE_COUNT).documents
