"""The search ranker `fused`, which combines words, topics and embeddings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import topicflow as tf
from topicflow_embeddings.dense_ranker import (
    CANDIDATE_COUNT,
    EmbeddingRanker,
    encode_queries,
    find_candidates,
    score_documents,
)
from topicflow_embeddings.vectors import Embeddings
from topicflow_search import Collection, Hybrid, Query, Ranking, rank_by_score
from topicflow_similarity import normalize_l2

_MAX_RARE_FREQUENCY = 5
_AFFINITY_EXPONENT = 4


@dataclass(frozen=True)
class FusedRanker(EmbeddingRanker):
    """Ranks the top documents of `hybrid` and of `dense` by both scores. The other hits of `hybrid` follow.

    Attributes:
        lexical_weight: The weight of the standardized score of `hybrid` beside the cosine, for a query of one word.
            It grows with the square root of the number of words.
        neighbor_weight: The fraction of a document's score that comes from the candidates that are similar to it.
    """

    name: str = "fused"
    lexical_weight: float = 0.017
    neighbor_weight: float = 0.3

    def rank(
        self, collection: Collection, queries: Sequence[Query], k: int, allowed: tf.Array | None
    ) -> Iterator[Ranking]:
        embeddings, vectors = encode_queries(queries, self.name)
        hybrid_rankings = Hybrid().rank(collection, queries, k + 2 * CANDIDATE_COUNT, allowed)
        for query, vector, hybrid in zip(queries, vectors, hybrid_rankings, strict=True):
            rare_terms = query.terms[collection.frequencies[query.terms] <= _MAX_RARE_FREQUENCY]
            (rare,) = collection.best([rare_terms], CANDIDATE_COUNT, allowed)
            candidates = np.union1d(hybrid.documents[:CANDIDATE_COUNT], find_candidates(embeddings, vector, allowed))
            if not len(candidates):
                yield hybrid
                continue
            word_count = max(len(query.text.split()), len(query.terms))
            scores = score_documents(embeddings, vector, candidates) / (1 - embeddings.mean_cosine)
            scores += self.lexical_weight * np.sqrt(word_count) * _gather_scores(hybrid, candidates)
            scores += self.neighbor_weight * (_average_neighbors(embeddings, candidates, scores) - scores)
            # A short query with a rare term, such as a name or a code, asks for the documents that contain it.
            scores += np.isin(candidates, rare.documents) / word_count**2
            yield append_ranking(rank_by_score(candidates, scores, len(candidates)), hybrid, k)


def _gather_scores(ranking: Ranking, candidates: tf.Array) -> tf.Array:
    """Return the standardized scores of `candidates` in the top of `ranking`. Those outside it tie at the bottom."""
    documents, scores = ranking.documents[:CANDIDATE_COUNT], ranking.scores[:CANDIDATE_COUNT]
    gathered = np.full(len(candidates), scores[-1] if len(scores) == CANDIDATE_COUNT else scores.min(initial=0), float)
    _, candidate_indices, ranks = np.intersect1d(candidates, documents, assume_unique=True, return_indices=True)
    gathered[candidate_indices] = scores[ranks]
    return standardize_scores(gathered)


def _average_neighbors(embeddings: Embeddings, candidates: tf.Array, scores: tf.Array) -> tf.Array:
    """Return for each candidate the mean score of the others, weighted by a power of their cosine (Diaz 2005)."""
    vectors = normalize_l2(embeddings.get_vectors(candidates) - embeddings.mean_vector)
    affinities = np.maximum(vectors @ vectors.T, 0) ** _AFFINITY_EXPONENT
    np.fill_diagonal(affinities, 1e-3)  # so that a candidate without a neighbor keeps its score
    return affinities @ scores / affinities.sum(1)


def standardize_scores(scores: tf.Array) -> tf.Array:
    """Return `scores` with mean 0 and standard deviation 1, or zeros if they are all equal."""
    return (scores - scores.mean(dtype=np.float64)) / max(float(scores.std()), 1e-9)


def append_ranking(top: Ranking, other: Ranking, k: int) -> Ranking:
    """Return the first `k` of `top` followed by the remaining documents of `other`, with lower scores."""
    is_new = ~np.isin(other.documents, top.documents)
    other_scores = other.scores[is_new]
    if len(other_scores) and len(top.scores):
        other_scores = other_scores - other_scores[0] + top.scores[-1] - 1
    documents, scores = np.append(top.documents, other.documents[is_new]), np.append(top.scores, other_scores)
    return other._replace(documents=documents[:k], scores=scores[:k])
