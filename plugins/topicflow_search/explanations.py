"""The details of a hit: its passage, and the words and topics that it shares with the query."""

from bisect import bisect
from collections import Counter
from functools import cache
from itertools import compress, islice
from operator import itemgetter

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.collection import Collection, Query
from topicflow_search.excerpts import Match, find_excerpt, merge_spans, read_passage
from topicflow_search.term_hashing import hash_term
from topicflow_search.vector_spaces import MODEL_SPACE
lazy from topicflow_text import Analyzer, find_search_terms

_MAX_SCANNED_BYTES = 1500  # of a longer document, only the best passage is scanned for matches
_MAX_WORDS = 8
_MAX_TOPICS = 3
_MIN_TOPIC_FRACTION = 0.15


class Explainer:
    """Fills in the details of the hits of one query."""

    def __init__(self, collection: Collection, query: Query, analyzer: Analyzer) -> None:
        self._collection, self._query, self._analyzer = collection, query, analyzer
        self._texts, self._terms = query.pipeline.get_artifact(tf.Corpus).texts, np.unique(query.terms)

    def explain_documents(self, hits: list[tf.Hit], related: Array | None) -> None:
        """Set each hit's excerpt, words and topics. One without a query term is explained by the `related` terms."""
        remaining = sorted(
            (hit for hit in hits if self._collection.passages.counts[hit.document]), key=lambda hit: hit.document
        )
        if related is not None and len(related):
            documents = np.array([hit.document for hit in remaining], np.int64)
            has_term = self._collection.document_impacts.get_values(self._terms, documents).any(0)
            self._add_excerpts(list(compress(remaining, ~has_term)), related, 1 / np.arange(1, len(related) + 1))
            remaining = list(compress(remaining, has_term))
        self._add_excerpts(remaining, self._terms, self._collection.idf[self._terms])
        self._add_topics(hits)

    def explain_passages(self, hits: list[tf.Hit], passages: Array, details: bool) -> None:
        """Set each hit's passage to one of `passages` without outer whitespace. With `details`, also set the rest."""
        weights = self._get_key_weights(self._terms, self._collection.idf[self._terms])
        for hit, passage in zip(hits, passages.tolist(), strict=True):
            text = read_passage(self._collection, self._texts, passage).rstrip()
            hit.passage, hit.end = text.lstrip(), int(self._collection.passages.character_starts[passage]) + len(text)
            hit.start = hit.end - len(hit.passage)
            if details:
                matches = find_search_terms(hit.passage, weights.keys(), self._analyzer, hash_term)
                hit.marks = merge_spans([(start, end) for start, end, _ in matches])
                hit.words = _rank_matched_words(hit.passage, matches, weights)
        if details:
            self._add_topics(hits)

    def _add_excerpts(self, hits: list[tf.Hit], terms: Array, term_weights: Array) -> None:
        """Set the excerpt and the words of `hits`, which are in document order and not empty."""
        if not hits:
            return
        collection, weights = self._collection, self._get_key_weights(terms, term_weights)
        documents = np.array([hit.document for hit in hits])
        passages, _ = collection.find_best_passages(documents, terms, term_weights)
        sizes = self._texts.offsets[documents + 1] - self._texts.offsets[documents]
        ranked_terms = terms[np.argsort(-term_weights, kind="stable")[:_MAX_WORDS]]
        has_terms = collection.document_impacts.get_values(ranked_terms, documents).T > 0
        get_spelling = cache(collection.get_spelling)
        for hit, passage, size, has_term in zip(hits, passages.tolist(), sizes, has_terms, strict=True):
            text, offset = self._texts[hit.document] if size <= _MAX_SCANNED_BYTES else "", 0
            if not text:
                text = read_passage(collection, self._texts, passage)
                offset = int(collection.passages.character_starts[passage])
            matches = find_search_terms(text, weights.keys(), self._analyzer, hash_term)
            start, end = find_excerpt(text, matches, weights)
            hit.passage, hit.start, hit.end = text[start:end], offset + start, offset + end
            hit.marks = merge_spans(
                [(low - start, high - start) for low, high, _ in matches if start <= low and high <= end]
            )
            words, matched_keys = _rank_matched_words(text, matches, weights), set(map(itemgetter(2), matches))
            elsewhere = (term for term in ranked_terms[has_term].tolist() if collection.keys[term] not in matched_keys)
            hit.words = words + list(filter(None, map(get_spelling, islice(elsewhere, _MAX_WORDS - len(words)))))

    def _add_topics(self, hits: list[tf.Hit]) -> None:
        documents = np.array([hit.document for hit in hits], np.int64)
        for hit, topics in zip(hits, _find_shared_topics(self._collection, self._query, documents), strict=True):
            hit.topics = topics

    def _get_key_weights(self, terms: Array, weights: Array) -> dict[int, float]:
        return dict(zip(self._collection.keys[terms].tolist(), weights.tolist(), strict=True))


def _rank_matched_words(text: str, matches: list[Match], weights: dict[int, float]) -> list[str]:
    """Return the top matched words. Overlapping matches form one word, and a word is shown in its first form."""
    spans = merge_spans([(start, end) for start, end, _ in matches])
    span_keys: list[set[int]] = [set() for _ in spans]
    for start, _, key in matches:
        span_keys[bisect(spans, start, key=itemgetter(0)) - 1].add(key)
    words = list(map(frozenset, span_keys))
    counts, first_spans = Counter(words), dict(zip(reversed(words), reversed(spans), strict=True))
    ranked = sorted(counts, key=lambda word: -sum(map(weights.__getitem__, word)) * counts[word] / (counts[word] + 1))
    return list(dict.fromkeys(text[slice(*first_spans[word])].lower() for word in ranked))[:_MAX_WORDS]


def _find_shared_topics(collection: Collection, query: Query, documents: Array) -> list[list[int]]:
    """Return, for each document, the topics that contribute most to its dot product with the query."""
    if MODEL_SPACE not in collection.spaces:
        return [[] for _ in documents]
    vectors = collection.term_vectors(MODEL_SPACE, query.terms)
    if not collection.spaces[MODEL_SPACE].signed:
        vectors /= collection.background[query.terms, None]
    contributions = np.maximum(collection.document_vectors(MODEL_SPACE, documents) * vectors.sum(0), 0)
    top_topics = np.argsort(-contributions, axis=1, kind="stable")[:, :_MAX_TOPICS]
    return [
        topics[row[topics] > _MIN_TOPIC_FRACTION * row[topics].sum()].tolist()
        for row, topics in zip(contributions, top_topics, strict=True)
    ]
