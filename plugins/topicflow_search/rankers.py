"""The ranker interface, and the BM25, query likelihood and topic rankers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.collection import Collection, Query, Ranking
from topicflow_search.vector_spaces import BLOCK_ELEMENTS, MODEL_SPACE
from topicflow_similarity import normalize_l2
lazy from topicflow_kernels.top_k_heap import select_top_documents

NO_HITS = Ranking(np.empty(0, np.int64), np.empty(0))
_PASSAGE_CONTEXT_DEPTH = 100  # documents
_PASSAGE_CONTEXT_WEIGHT = 0.5


class Ranker:
    """The base class of rankers.

    A subclass defines `name` and `scores`, and a plugin returns an instance from the hook `topicflow_rankers`. A
    ranker that can find its top documents without scoring all of them overrides `rank` instead.

    Attributes:
        name: The value of `ranker=` that selects it.
        requires_terms: If False, the ranker also receives the queries that have no known term.
    """

    name: str
    requires_terms = True

    def scores(self, collection: Collection, query: Query) -> Array:
        """Return the scores, with shape (collection.size,). Higher is better, and -inf excludes a document."""
        raise NotImplementedError

    def rank(
        self, collection: Collection, queries: Sequence[Query], k: int, allowed: Array | None
    ) -> Iterable[Ranking]:
        """Yield the top `k` documents of each query.

        Args:
            collection: The indexed documents.
            queries: The queries.
            k: The maximum number of documents per query.
            allowed: A boolean mask of shape (collection.size,), or None for all documents.

        Raises:
            UserError: If `scores` returns an array of another shape.
        """
        for query in queries:
            scores = np.asarray(self.scores(collection, query), np.float64)
            if scores.shape != (collection.size,):
                raise tf.UserError(
                    f"ranker {self.name!r} returned scores of shape {scores.shape}; "
                    f"expected one score per document, with shape ({collection.size},)"
                )
            is_hit = scores > -np.inf
            documents = np.flatnonzero(is_hit if allowed is None else is_hit & allowed)
            yield rank_by_score(documents, scores[documents], k)

    def find_matches(self, collection: Collection, query: Query, allowed: Array | None) -> Array:
        """Return all documents that `rank` can yield for `query`, in any order."""
        (ranking,) = self.rank(collection, [query], collection.size, allowed)
        return ranking.documents

    def score_passages(self, collection: Collection, query: Query, allowed: Array | None) -> Array:
        """Return the score of every passage for `unit="passage"`, with -inf for those that are not hits.

        By default, that is the sum of its BM25 score, `score_top_passages`, and a weighted score of its document, each
        scaled to at most 1. A top document in which no passage scores is represented by its longest passage.
        """
        scores = compute_passage_bm25(collection, query)
        scores /= scores.max(initial=1e-30)
        (top,) = self.rank(collection, [query], min(_PASSAGE_CONTEXT_DEPTH, collection.size), allowed)
        top_passages = tf.gather_ranges(collection.passage_offsets, top.documents)[0]
        own_scores = self.score_top_passages(collection, query, top_passages)
        scored = top_passages[own_scores > 0]
        scores[scored] = scores[scored].clip(0) + own_scores[own_scores > 0]
        floor = min(0, top.scores.min(initial=0))
        priors = (top.scores - floor) / ((top.scores - floor).max(initial=0) or 1)
        for document, prior in zip(top.documents.tolist(), priors.tolist(), strict=True):
            passages = slice(*collection.passage_offsets[document : document + 2])
            if len(document_scores := scores[passages]) and document_scores.max() == -np.inf:
                document_scores[collection.passage_lengths[passages].argmax()] = 0
            document_scores += _PASSAGE_CONTEXT_WEIGHT * prior
        return scores

    def score_top_passages(self, collection: Collection, query: Query, passages: Array) -> Array:
        """Return a score from 0 to 1 for the `passages` of the top documents, from evidence other than their terms."""
        return np.zeros(len(passages))


def compute_passage_bm25(collection: Collection, query: Query) -> Array:
    """Return the BM25 score of every passage, with -inf for those without a query term."""
    weights, bounds = collection.compute_bm25_weights(query.terms), np.array([0, len(collection.passage_sizes)])
    scores = collection.passage_impacts.score_ranges(query.terms, weights, bounds[:1], bounds)
    return np.where(scores > 0, scores, -np.inf)


def find_term_matches(collection: Collection, query: Query, allowed: Array | None) -> Array:
    """Return a boolean mask of the allowed documents that contain a query term."""
    mask = collection.document_impacts.find_rows(query.terms, collection.size)
    return mask if allowed is None else mask & allowed


def rank_by_score(documents: Array, scores: Array, k: int) -> Ranking:
    """Return the top `k` documents. Ties go to the lower document index.

    The scores are rounded to 9 decimals, so that identical documents tie regardless of the summation order.
    """
    return Ranking(*select_top_documents(documents, scores.round(9), k))


def get_ranker(name: str, pipeline: tf.Pipeline) -> Ranker:
    """Return the ranker called `name` from the plugins of `pipeline`.

    Raises:
        UserError: If no plugin provides it.
    """
    rankers = {ranker.name: ranker for ranker in pipeline.collect("topicflow_rankers")}
    if name not in rankers:
        raise tf.UserError(tf.format_unknown_name("ranker", name, rankers))
    return rankers[name]


def compute_log_likelihood_ratio(
    counts: Array, lengths: Array, background: Array, p_lda: Array | float, mu: float, topic_weight: Array | float
) -> Array:
    """Return ln(p(t|d) / p(t)), where p(t|d) = (1 - lambda) (tf + mu p(t)) / (N + mu) + lambda p_lda.

    See Wei and Croft 2006, "LDA-based document models for ad-hoc retrieval". All arguments are broadcast together.

    Args:
        counts: tf, the count of the term in the document.
        lengths: N, the document length.
        background: p(t), the probability of the term in the collection.
        p_lda: The probability of the term under the document's topic proportions.
        mu: The Dirichlet smoothing parameter.
        topic_weight: lambda. With 0, the model is plain Dirichlet smoothing.
    """
    p_document = (1 - topic_weight) * (counts + mu * background) / (lengths + mu) + topic_weight * p_lda
    return np.log(p_document / background)


class Bm25Ranker(Ranker):
    """Ranks by BM25."""

    name = "bm25"

    def rank(self, collection: Collection, queries: Sequence[Query], k: int, allowed: Array | None) -> list[Ranking]:
        return collection.best([query.terms for query in queries], k, allowed)

    def find_matches(self, collection: Collection, query: Query, allowed: Array | None) -> Array:
        return np.flatnonzero(find_term_matches(collection, query, allowed))

    def score_passages(self, collection: Collection, query: Query, allowed: Array | None) -> Array:
        return compute_passage_bm25(collection, query)


@dataclass(frozen=True)
class LikelihoodRanker(Ranker):
    """Ranks by the likelihood of the query under each document's language model: see `compute_log_likelihood_ratio`."""

    name: str
    topic_weight: float = 0
    mu: float = 300

    def scores(self, collection: Collection, query: Query) -> Array:
        if self.topic_weight and not collection.has_topics:
            raise tf.UserError(f"ranker {self.name!r} requires an index that was built with a topic model, such as LDA")
        scores, is_hit = np.zeros(collection.size), np.zeros(collection.size, bool)
        for term, query_count in zip(*np.unique(query.terms, return_counts=True), strict=True):
            counts = collection.counts(term)
            p_lda: Array | float = 0.0
            if self.topic_weight:
                p_lda = _compute_dot_products(collection, collection.term_vectors(MODEL_SPACE, term[None])[0])
            scores += query_count * compute_log_likelihood_ratio(
                counts, collection.lengths, collection.background[term], p_lda, self.mu, self.topic_weight
            )
            is_hit |= (counts > 0) | ((p_lda > 0) & (collection.lengths > 0))
        return np.where(is_hit, scores, -np.inf)


class TopicRanker(Ranker):
    """Ranks by the model alone: ln p(query | topic proportions), or the cosine in a signed projection."""

    name = "topics"

    def scores(self, collection: Collection, query: Query) -> Array:
        if MODEL_SPACE not in collection.spaces:
            raise tf.UserError(f"ranker {self.name!r} requires an index that was built with a model")
        vectors = collection.term_vectors(MODEL_SPACE, query.terms)
        vectors = vectors[vectors.any(1)]
        if not len(vectors):
            return np.full(collection.size, -np.inf)
        if collection.spaces[MODEL_SPACE].signed:
            scores = _compute_dot_products(collection, normalize_l2(vectors.sum(0)))
        else:
            log_probabilities = (np.log(_compute_dot_products(collection, vector)) for vector in vectors)
            scores = sum(log_probabilities, np.zeros(collection.size))
        return np.where(collection.lengths > 0, scores, -np.inf)


def _compute_dot_products(collection: Collection, vector: Array) -> Array:
    """Return the dot product of every document with `vector` in the model space."""
    blocks = np.array_split(np.arange(collection.size), 1 + collection.size * len(vector) // BLOCK_ELEMENTS)
    return np.concatenate([collection.document_vectors(MODEL_SPACE, documents) @ vector for documents in blocks])
