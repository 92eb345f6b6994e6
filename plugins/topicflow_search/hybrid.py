"""The default ranker: BM25 retrieves candidates, which are reranked by terms, topics and relevance feedback."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from topicflow import Array
from topicflow_search.candidates import MAX_QUERY_TERMS, CandidateSet
from topicflow_search.collection import Collection, Query, Ranking
from topicflow_search.rankers import NO_HITS, Ranker, compute_log_likelihood_ratio, find_term_matches, rank_by_score
from topicflow_search.term_hashing import find_sorted
from topicflow_search.vector_spaces import MODEL_SPACE
from topicflow_similarity import normalize_l2
lazy from topicflow_kernels.matmul import multiply_transposed
lazy from topicflow_search.kernels import sum_neighbor_scores

_CANDIDATES = 75  # retrieved by the query
_EXPANSION_CANDIDATES = 35  # retrieved by its expansion
_FEEDBACK_DOCUMENTS = 10
_FEEDBACK_TERMS = 40
_RETRIEVAL_TERMS = 20  # the expansion terms that retrieve candidates
_TEMPERATURE = 0.09  # of the softmax over the feedback documents' scores, of which the highest is 1
_HALF_CONFIDENCE_LENGTH = 12  # feedback from documents of this many terms has half its weight
_NEIGHBORS = 8
_NEIGHBOR_SHRINKAGE = 0.01  # so that a document without close neighbors keeps its score
_QUERY_COUNT_EXPONENT = 0.8
_MU = 300
_IDENTIFIER_EXPONENT = 0.4  # an identifier is a term with (its fraction of the query's idf) / df^0.4 >= 0.4


@dataclass(frozen=True)
class Hybrid(Ranker):
    """The hybrid ranker. Any weight may be 0, which disables that component.

    Attributes:
        passages: The weight of the best passage's BM25 score. The whole document's has 1 minus this weight.
        coverage: The weight of containing a query term, regardless of its count.
        opening: The weight of query terms among a document's first terms.
        pairs: The weight of adjacent query terms that are adjacent in the document.
        likelihood: The weight of the query likelihood.
        topics: The weight of the topic model in the document language model, below 1.
        latent: The weight of the cosine with the query in the signed vector spaces.
        feedback: The weight of the BM25 score of the expansion terms.
        latent_feedback: The weight of the cosine with the centroid of the feedback documents.
        neighbours: The weight of the nearest neighbors' scores in score regularization.
        burstiness: The exponent of occurrences / document frequency in a query term's weight.
        focus: The weight of topic concentration in the logarithm of a query term's weight.
    """

    name: str = "hybrid"
    passages: float = 0.8
    coverage: float = 1.4
    opening: float = 1.0
    pairs: float = 0.4
    likelihood: float = 1.8
    topics: float = 0.35
    latent: float = 0.6
    feedback: float = 1.0
    latent_feedback: float = 0.5
    neighbours: float = 0.3
    burstiness: float = 0.45
    focus: float = 0.45

    def rank(
        self, collection: Collection, queries: Sequence[Query], k: int, allowed: Array | None
    ) -> Iterator[Ranking]:
        return (_QueryScorer(self, collection, q).rank(k, allowed) if len(q.terms) else NO_HITS for q in queries)

    def find_matches(self, collection: Collection, query: Query, allowed: Array | None) -> Array:
        mask = find_term_matches(collection, query, allowed)
        if len(query.terms):
            mask[_QueryScorer(self, collection, query).rerank(allowed).documents] = True
        return np.flatnonzero(mask)


class _QueryScorer:
    """The state of the hybrid ranker for one query. Of a long query, only the terms of highest weight rerank."""

    def __init__(self, config: Hybrid, collection: Collection, query: Query) -> None:
        self.config, self.collection = config, collection
        terms, sequence, counts = np.unique(query.terms, return_inverse=True, return_counts=True)
        phi = _get_topic_probabilities(collection, terms)
        burstiness = (collection.totals[terms] + 1) / (collection.frequencies[terms] + 0.5)
        importance = burstiness**config.burstiness * np.exp(config.focus * _compute_topic_concentration(phi))
        self.all_terms, self.all_boosts = terms, counts**_QUERY_COUNT_EXPONENT * importance
        kept = np.sort(np.argsort(-self.all_boosts * collection.idf[terms], kind="stable")[:MAX_QUERY_TERMS])
        self.terms, self.boosts, self.phi = terms[kept], self.all_boosts[kept], phi[kept]
        self.weights = collection.compute_bm25_weights(self.terms, self.boosts)
        self.sequence = find_sorted(kept, sequence)
        self.spaces = [name for name, space in collection.spaces.items() if space.signed]

    def rank(self, k: int, allowed: Array | None) -> Ranking:
        """Return the reranked candidates, followed by the other matches in BM25 order, up to `k` in all."""
        documents, scores, related = self.rerank(allowed)
        if k > len(documents):
            (matches,) = self.collection.best([self.all_terms], k + len(documents), allowed, self.all_boosts)
            is_new = ~np.isin(matches.documents, documents)
            tail_scores = scores.min(initial=1) - 1 + matches.scores[is_new] / matches.scores.max(initial=0)
            documents, scores = np.append(documents, matches.documents[is_new]), np.append(scores, tail_scores)
        return Ranking(documents[:k], scores[:k], related)

    def rerank(self, allowed: Array | None) -> Ranking:
        """Return the candidates in their final order."""
        (initial,) = self.collection.best([self.terms], _CANDIDATES, allowed, self.boosts)
        if not len(initial.documents):
            return initial
        identified = self._find_identified_documents(allowed)
        documents = np.sort(np.append(initial.documents, self._retrieve_related(initial, allowed)))
        documents = np.union1d(documents, identified) if len(identified) else documents
        candidates = CandidateSet(self.collection, documents, self.terms, self.weights)
        space_vectors = [self.collection.document_vectors(space, documents) for space in self.spaces]
        vectors = _stack_vectors(space_vectors) if space_vectors else None
        scores = self._score_query(candidates, vectors)
        scores[documents.searchsorted(identified)] += 1
        scores, related = self._add_feedback(candidates, vectors, scores / max(scores.max(), 1))
        scores[documents.searchsorted(identified)] += 1 + np.ptp(scores)
        # A document without a query term must not displace one of the matches that follow the candidates.
        has_term = candidates.best_passages[1] > 0
        is_kept = (scores >= scores[has_term].min()) | (len(initial.documents) < _CANDIDATES)
        return rank_by_score(documents[is_kept], scores[is_kept], len(scores))._replace(related=related)

    def _retrieve_related(self, initial: Ranking, allowed: Array | None) -> Array:
        """Return further documents that contain the main terms of the top ones, even if they lack the query's."""
        if not self.config.feedback:
            return NO_HITS.documents
        order = np.argsort(initial.documents[:_FEEDBACK_DOCUMENTS])
        top = CandidateSet(self.collection, initial.documents[order], self.terms, self.weights)
        rows, weights = _select_feedback(initial.scores[order] / initial.scores[0])
        terms, boosts, _ = rank_by_score(*top.compute_centroid(rows, weights), _RETRIEVAL_TERMS)
        is_new = np.ones(self.collection.size, bool) if allowed is None else allowed.copy()
        is_new[initial.documents] = False
        return self.collection.best([terms], _EXPANSION_CANDIDATES, is_new, boosts)[0].documents

    def _find_identified_documents(self, allowed: Array | None) -> Array:
        """Return the documents with a very rare term that has a large fraction of the query's idf, such as a name."""
        collection, idf = self.collection, self.collection.idf[self.terms]
        specificity = idf / idf.sum() / collection.frequencies[self.terms] ** _IDENTIFIER_EXPONENT
        postings = [
            collection.document_impacts.get(term)[0] for term in self.terms[specificity >= _IDENTIFIER_EXPONENT]
        ]
        documents = np.concatenate([NO_HITS.documents, *postings])
        return documents if allowed is None else documents[allowed[documents]]

    def _score_query(self, candidates: CandidateSet, vectors: Array | None) -> Array:
        """Return the scores before feedback, in units of the highest BM25 score."""
        config, collection, documents = self.config, self.collection, candidates.documents
        impacts = collection.document_impacts.get_values(self.terms, documents).T
        length_norms, idf = collection.length_norms[documents, None], collection.idf[self.terms]
        is_pair = (self.sequence[:-1] >= 0) & (self.sequence[1:] >= 0)
        pairs, repeats = np.unique((self.sequence[:-1] * len(idf) + self.sequence[1:])[is_pair], return_counts=True)
        left, right = np.divmod(pairs, len(idf))
        in_opening, pair_counts = candidates.count_matches(left, right)
        pair_weights = (collection.bm25.k1 + 1) * repeats * np.minimum(idf[left], idf[right])
        bm25, passage_scores = impacts @ self.weights, candidates.best_passages[1]
        scores = (
            (1 - config.passages) * bm25
            + (config.coverage * (impacts > 0) + config.opening * in_opening) @ (self.boosts * idf)
            + config.pairs * (pair_counts / (pair_counts + length_norms)) @ pair_weights
            + config.likelihood * self._compute_likelihood(documents, length_norms * impacts / (1 + 1e-9 - impacts))
        ) / bm25.max() + config.passages * passage_scores / passage_scores.max()
        if vectors is not None:
            targets = [normalize_l2(self.boosts @ collection.term_vectors(space, self.terms)) for space in self.spaces]
            scores += config.latent * np.einsum("ij,j->i", vectors, _stack_vectors(targets))
        return scores

    def _compute_likelihood(self, documents: Array, counts: Array) -> Array:
        """Return the LDA-smoothed log-likelihood ratio of the query, given its terms' `counts` in `documents`."""
        collection, topic_weights = self.collection, np.where(self.phi.any(1), self.config.topics, 0.0)
        p_lda = (
            multiply_transposed(collection.document_vectors(MODEL_SPACE, documents), self.phi)
            if topic_weights.any()
            else 0.0
        )
        lengths, background = collection.lengths[documents, None], collection.background[self.terms]
        return compute_log_likelihood_ratio(counts, lengths, background, p_lda, _MU, topic_weights) @ self.boosts

    def _add_feedback(self, candidates: CandidateSet, vectors: Array | None, scores: Array) -> tuple[Array, Array]:
        """Return the scores with Rocchio feedback and regularization, and the expansion terms.

        The confidence in both depends on the query: it is low if its top documents are short, such as bare titles.
        """
        config, collection, documents = self.config, self.collection, candidates.documents
        rows, weights = _select_feedback(scores)
        mean_length = weights @ collection.lengths[documents[rows]]
        confidence = mean_length / (mean_length + _HALF_CONFIDENCE_LENGTH)
        terms, boosts, _ = rank_by_score(*candidates.compute_centroid(rows, weights), _FEEDBACK_TERMS)
        ranges = documents, np.arange(len(documents) + 1)
        lexical = collection.document_impacts.score_ranges(terms, boosts * collection.idf[terms], *ranges)
        scores = scores + confidence * config.feedback * lexical / (lexical.max() or 1)
        if vectors is not None:
            cosines = multiply_transposed(vectors, vectors)
            scores += confidence * config.latent_feedback * weights @ cosines[rows]
            scores += confidence * config.neighbours * _compute_neighbor_differences(cosines, scores)
        return scores, terms


def _stack_vectors(vectors: list[Array]) -> Array:
    """Join unit vectors of several spaces, so that a dot product is the mean of their cosines."""
    return vectors[0] if len(vectors) == 1 else np.hstack(vectors) / np.sqrt(len(vectors))


def _select_feedback(scores: Array) -> tuple[Array, Array]:
    """Return the top rows and their softmax weights. A clear best document gets nearly all the weight."""
    rows = np.argsort(-scores.round(9), kind="stable")[:_FEEDBACK_DOCUMENTS]
    weights = np.exp((scores[rows] - scores[rows[0]]) / _TEMPERATURE)
    return rows, weights / weights.sum()


def _compute_neighbor_differences(cosines: Array, scores: Array) -> Array:
    """Return the weighted mean score of each document's nearest neighbors, minus its own (Diaz 2005)."""
    degrees, sums = np.zeros((2, len(scores)))
    sum_neighbor_scores(cosines, scores, np.empty(_NEIGHBORS, np.float32), degrees, sums)
    return (sums - degrees * scores) / (degrees + _NEIGHBOR_SHRINKAGE)


def _get_topic_probabilities(collection: Collection, terms: Array) -> Array:
    """Return p(term | topic) as terms x topics. A row is zero if the term is in no topic model."""
    return collection.term_vectors(MODEL_SPACE, terms) if collection.has_topics else np.zeros((len(terms), 1))


def _compute_topic_concentration(phi: Array) -> Array:
    """Return 1 - H / ln K for each row of `phi`. A term that the model pruned gets the maximum of the other terms."""
    is_modeled = phi.any(1)
    p = phi[is_modeled] / phi[is_modeled].sum(1, keepdims=True)
    modeled = 1 + (p * np.log(np.maximum(p, 1e-30))).sum(1) / np.log(max(phi.shape[1], 2))
    concentrations = np.full(len(phi), modeled.max(initial=0))
    concentrations[is_modeled] = modeled
    return concentrations
