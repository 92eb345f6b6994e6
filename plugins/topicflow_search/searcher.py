"""The execution of a batch of queries: parsing, ranking, paging and explaining."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.collection import Collection, Query, Ranking
from topicflow_search.excerpts import Span
from topicflow_search.explanations import Explainer
from topicflow_search.matching import Matcher
from topicflow_search.query_syntax import Clause, format_operator_hint, parse_query
from topicflow_search.rankers import NO_HITS, Ranker, find_term_matches, rank_by_score
from topicflow_search.spelling import find_unknown_spans, suggest_queries
from topicflow_search.term_hashing import find_sorted, hash_queries
lazy from topicflow_text import Analyzer

type _LazyAnalyzer = Analyzer  # a dataclass evaluates its annotations, but not an alias


class _Request(NamedTuple):
    """A parsed query. It implements the matches of `tf.Hits`."""

    searcher: Searcher
    text: str
    query: Query
    allowed: Array | None
    """The documents that pass the filters and the operators."""
    unknown: Sequence[Span]
    allowed_passages: Array | None = None

    def find_documents(self) -> Array:
        return self.searcher.find_documents(self)

    def suggest_queries(self) -> list[str]:
        return suggest_queries(self.text, self.unknown, self.searcher.get_complete_collection())


@dataclass
class Searcher:
    """Answers queries with one set of options.

    Attributes:
        get_complete_collection: Returns the collection with its spellings.
        fields: The names of the text columns.
        allowed: A boolean mask of the documents that pass the filters, or None.
        requires_term: Whether hits must contain a query term, because some field has a weight of 0.
    """

    collection: Collection
    get_complete_collection: Callable[[], Collection]
    pipeline: tf.Pipeline
    analyzer: _LazyAnalyzer
    fields: Sequence[str]
    ranker: Ranker
    allowed: Array | None
    has_operators: bool
    by_passage: bool
    requires_term: bool

    def search(self, texts: Sequence[str], k: int, offset: int, details: bool) -> list[tf.Hits]:
        """Return, for each query, the `k` hits after the best `offset`."""
        with _disable_garbage_collection():
            requests = self._parse_queries(texts)
            rankings = self._rank(requests, offset + k)
            if offset:
                rankings = [Ranking(rows[offset:], scores[offset:], related) for rows, scores, related in rankings]
            results = self._create_hits(requests, rankings)
        if self.by_passage or details:
            for request, ranking, hits in zip(requests, rankings, results, strict=True):
                explainer = Explainer(self.collection, request.query, self.analyzer)
                if self.by_passage:
                    explainer.explain_passages(hits, ranking.documents, details)
                else:
                    explainer.explain_documents(hits, ranking.related)
        return results

    def score_documents(self, text: str) -> Array:
        """Return the score of every document, with -inf for those that are not hits."""
        (ranking,) = self._rank(self._parse_queries([text]), self.collection.size)
        scores = np.full(self.collection.size, -np.inf)
        scores[ranking.documents] = ranking.scores
        return scores

    def find_documents(self, request: _Request) -> Array:
        """Return the document index of every hit of `request`."""
        if not self._is_rankable(request.query):
            return NO_HITS.documents
        if self.by_passage:
            return self.collection.passage_documents[self._score_passages(request) > -np.inf]
        return self.ranker.find_matches(self.collection, request.query, request.allowed)

    def _parse_queries(self, texts: Sequence[str]) -> list[_Request]:
        for text in texts:
            if not isinstance(text, str):
                raise tf.UserError(f"a query must be text, but {text!r} has type {type(text).__name__}")
        requests = list(map(self._parse_operators, texts)) if self.has_operators else self._parse_plain(texts)
        if self.requires_term:
            return [r._replace(allowed=find_term_matches(self.collection, r.query, r.allowed)) for r in requests]
        return requests

    def _parse_plain(self, texts: Sequence[str]) -> list[_Request]:
        query_keys = hash_queries(texts, self.analyzer)
        terms = find_sorted(self.collection.keys, np.fromiter(chain.from_iterable(query_keys), np.int64))
        known = np.flatnonzero(terms >= 0)
        terms, offsets = terms[known], np.searchsorted(known, tf.compute_offsets(list(map(len, query_keys)))).tolist()
        return [
            _Request(
                self,
                text,
                Query(text, terms[start:stop], self.pipeline),
                self.allowed,
                find_unknown_spans(text, self.collection, self.analyzer) if stop - start < len(keys) else (),
            )
            for text, keys, (start, stop) in zip(texts, query_keys, pairwise(offsets), strict=True)
        ]

    def _parse_operators(self, text: str) -> _Request:
        collection, root = self.collection, parse_query(text, self.fields)
        leaves = list(root.iterate_leaves())
        if all(clause.type == "word" and clause.occurrence == "optional" for clause in root.children):
            return self._parse_plain([text])[0]
        matcher = Matcher(text, collection, self.pipeline.get_artifact(tf.Corpus).texts, self.analyzer, self.by_passage)
        allowed, allowed_passages = matcher.match(root), None
        if self.by_passage:
            allowed_passages = allowed
            allowed = np.bincount(collection.passage_documents[allowed_passages], minlength=collection.size) > 0
        terms = np.concatenate([self._select_ranking_terms(leaf, root, matcher.get_terms(leaf)) for leaf in leaves])
        if not len(terms):
            terms = np.concatenate([matcher.get_terms(leaf) for leaf in leaves])
        query = Query(" ".join(leaf.text for leaf in leaves), terms[terms >= 0], self.pipeline)
        unknown = [
            (text.index(leaf.text, leaf.position) + start, text.index(leaf.text, leaf.position) + end)
            for leaf in leaves
            if leaf.type != "prefix" and (matcher.get_terms(leaf) < 0).any()
            for start, end in find_unknown_spans(leaf.text, collection, self.analyzer)
        ]
        allowed = allowed if self.allowed is None else allowed & self.allowed
        return _Request(self, text, query, allowed, unknown, allowed_passages)

    def _select_ranking_terms(self, leaf: Clause, root: Clause, terms: Array) -> Array:
        """Omit function words, unless `leaf` selects documents that could not be ranked without them."""
        is_content = terms >= self.collection.function_word_count
        is_bare_word = leaf.type == "word" and leaf.occurrence == "optional" and leaf in root.children
        return terms[is_content] if is_bare_word or (leaf.type != "prefix" and is_content.any()) else terms

    def _is_rankable(self, query: Query) -> bool:
        return bool(len(query.terms) or (not self.ranker.requires_terms and query.text.strip()))

    def _rank(self, requests: list[_Request], k: int) -> list[Ranking]:
        """Return the top `k` documents, or passages, of each request."""
        rankings, collection = [NO_HITS] * len(requests), self.collection
        rankable = [index for index, request in enumerate(requests) if self._is_rankable(request.query)]
        if self.by_passage:
            for index in rankable:
                passages = np.flatnonzero((scores := self._score_passages(requests[index])) > -np.inf)
                rankings[index] = rank_by_score(passages, scores[passages], min(k, len(passages)))
            return rankings
        has_own_masks = self.has_operators or self.requires_term
        for batch in filter(None, [[index] for index in rankable] if has_own_masks else [rankable]):
            queries, allowed = [requests[index].query for index in batch], requests[batch[0]].allowed
            for index, ranking in zip(
                batch, self.ranker.rank(collection, queries, min(k, collection.size), allowed), strict=True
            ):
                rankings[index] = ranking
        return rankings

    def _score_passages(self, request: _Request) -> Array:
        scores = self.ranker.score_passages(self.collection, request.query, request.allowed)
        if request.allowed is not None:
            scores = np.where(request.allowed[self.collection.passage_documents], scores, -np.inf)
        return scores if request.allowed_passages is None else np.where(request.allowed_passages, scores, -np.inf)

    def _create_hits(self, requests: list[_Request], rankings: list[Ranking]) -> list[tf.Hits]:
        rows = np.concatenate([NO_HITS.documents, *(ranking.documents for ranking in rankings)])
        scores = np.concatenate([NO_HITS.scores, *(ranking.scores for ranking in rankings)])
        documents = self.collection.passage_documents[rows] if self.by_passage else rows
        hits = list(map(tf.Hit, self.collection.get_ids(documents), scores.tolist(), documents.tolist(), strict=True))
        results, start = [], 0
        for request, ranking in zip(requests, rankings, strict=True):
            unknown = {request.text[low:high]: None for low, high in request.unknown}
            results.append(tf.Hits(hits[start : (start := start + len(ranking.documents))], unknown, request))
        if len(requests) == 1 and not self.has_operators:
            results[0].hint = format_operator_hint(requests[0].text, self.fields)
        return results


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Hits form no reference cycles, but allocating thousands triggers collections that take as long as BM25."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
