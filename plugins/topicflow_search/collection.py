"""A view of all index segments as one collection. Rankers read the index through it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.inverted_index import Segment
from topicflow_search.postings import Bm25, Postings
from topicflow_search.term_hashing import find_sorted, hash_terms
from topicflow_search.vector_spaces import MODEL_SPACE, Space, compute_bm25_idf, decode_document_vectors
from topicflow_similarity import Passages

_EMPTY = np.empty(0, np.float32)
_MIN_PASSAGE_LENGTH_RATIO = 0.5  # so that a title does not outrank passages merely by being short


class Query(NamedTuple):
    """A query and its terms."""

    text: str
    """The query as typed, without its operators and excluded words."""
    terms: Array
    """The indices of its known terms, in text order. Function words are omitted unless it has no other terms."""
    pipeline: tf.Pipeline
    """The steps of the workflow. Lookups by type follow the index's own inputs."""


class Ranking(NamedTuple):
    """Document indices and their scores, by descending score."""

    documents: Array
    scores: Array
    related: Array | None = None
    """The expansion terms that the ranker added, by descending weight. They explain hits without a query term."""


class Collection:
    """The indexed documents, passages and terms. Documents are indexed as in `result.ids`, and the others from 0.

    All statistics are those of the current documents, however they are divided into segments.

    Attributes:
        size: The number of documents.
        keys: The ascending hash of each term.
        function_word_count: The number of function words, which have the lowest term indices.
        has_topics: Whether the index was built with a topic model.
    """

    def __init__(
        self, segments: list[Segment], bm25: Bm25, spaces: dict[str, Space], field_weights: Sequence[float] = ()
    ) -> None:
        self.bm25, self.spaces, self._segments, self._field_weights = bm25, spaces, segments, field_weights
        self._document_bounds = tf.compute_offsets([len(segment.ids) for segment in segments])
        self._passage_bounds = tf.compute_offsets([len(segment.sizes) for segment in segments])
        self.size = int(self._document_bounds[-1])
        self.keys = _merge_keys([segment.keys for segment in segments])
        self.function_word_count = int(np.searchsorted(self.keys, 0))
        self.has_topics = MODEL_SPACE in spaces and not spaces[MODEL_SPACE].signed

    @cached_property
    def passages(self) -> Passages:
        """The field and the location of each passage."""
        return Passages.concat(segment.passages for segment in self._segments)

    @cached_property
    def passage_offsets(self) -> Array:
        """The passages of document d are `passage_offsets[d]:passage_offsets[d + 1]`."""
        return tf.compute_offsets(self.passages.counts)

    @cached_property
    def passage_documents(self) -> Array:
        """The int32 document index of each passage."""
        return np.repeat(np.arange(self.size, dtype=np.int32), self.passages.counts)

    @cached_property
    def passage_lengths(self) -> Array:
        """The number of terms in each passage, excluding function words."""
        return _concatenate(segment.lengths for segment in self._segments)

    @cached_property
    def passage_sizes(self) -> Array:
        """The number of terms in each passage."""
        return _concatenate(segment.sizes for segment in self._segments)

    @cached_property
    def lengths(self) -> Array:
        """The number of terms in each document, excluding function words, and weighted by field."""
        if len(self._passage_weights):
            return np.bincount(self.passage_documents, self.passage_lengths * self._passage_weights, self.size)
        return np.diff(tf.compute_offsets(self.passage_lengths)[self.passage_offsets])

    @cached_property
    def length_norms(self) -> Array:
        """The K of BM25 for each document."""
        return self.bm25.compute_length_norms(self.lengths)

    @cached_property
    def frequencies(self) -> Array:
        """The document frequency of each term."""
        return self._sum_by_term([segment.frequencies for segment in self._segments])

    @cached_property
    def idf(self) -> Array:
        """The BM25 inverse document frequency of each term."""
        return compute_bm25_idf(self.frequencies, self.size)

    @cached_property
    def totals(self) -> Array:
        """The number of occurrences of each term."""
        return self._sum_by_term([segment.totals for segment in self._segments])

    @cached_property
    def background(self) -> Array:
        """The probability p(t) of each term in the whole collection."""
        return self.totals / max(self.totals[self.function_word_count :].sum(), 1)

    @cached_property
    def spellings(self) -> list[str]:
        """The most frequent spelling of each term, in lower case."""
        spellings = np.empty(len(self.keys), object)
        for segment, terms in reversed(list(zip(self._segments, self._term_maps, strict=True))):
            spellings[terms] = segment.list_spellings()
        return spellings.tolist()

    @cached_property
    def document_impacts(self) -> Postings:
        """The BM25 impacts by document."""
        return self._open_postings(self.frequencies, self.passage_documents, self.length_norms)

    @cached_property
    def passage_impacts(self) -> Postings:
        """The BM25 impacts by passage."""
        capacities = np.minimum(self.totals, self._sum_by_term([segment.posting_sizes for segment in self._segments]))
        norms = self.bm25.replace(mean_length=None).compute_length_norms(
            self.passage_lengths, _MIN_PASSAGE_LENGTH_RATIO
        )
        return self._open_postings(capacities, np.arange(len(norms), dtype=np.int32), norms)

    def find(self, terms: Sequence[str]) -> Array:
        """Return the index of each stemmed term, or -1 if no document contains it."""
        return find_sorted(self.keys, hash_terms(terms))

    def counts(self, term: int) -> Array:
        """Return the count of `term` in each document, with shape (size,)."""
        counts, (documents, values) = np.zeros(self.size), self._document_counts.get(term)
        counts[documents] = values
        return counts

    def read(self, documents: Array) -> list[Array]:
        """Return the term indices of each of `documents`, in text order."""
        passages, bounds = tf.gather_ranges(self.passage_offsets, documents)
        terms, offsets = self.read_passages(passages)
        return np.split(terms, offsets[bounds[1:]])[:-1]

    def read_passages(self, passages: Array) -> tuple[Array, Array]:
        """Return the term indices of `passages` in text order, concatenated, and the offset of each passage in them."""
        offsets = tf.compute_offsets(self.passage_sizes[passages])
        terms = np.empty(offsets[-1], np.int32)
        for index, rows, local_passages in _group_by_segment(self._passage_bounds, passages):
            self._segments[index].read_terms(local_passages, self._terms_by_rank[index], offsets[:-1][rows], terms)
        return terms, offsets

    def document_vectors(self, space: str, documents: Array) -> Array:
        """Return vectors in the `space` "model" or "latent", with shape (len(documents), dimensions)."""
        vectors = np.empty((len(documents), self.spaces[space].dimensions))
        for index, rows, local_documents in _group_by_segment(self._document_bounds, documents):
            vectors[rows] = decode_document_vectors(self._segments[index].vectors[space][local_documents])
        return vectors

    def term_vectors(self, space: str, terms: Array) -> Array:
        """Return vectors in `space`, with shape (len(terms), dimensions). A term without a vector gets zeros."""
        return self.spaces[space].get_vectors(self.keys[terms])

    def get_ids(self, documents: Array) -> list[str]:
        """Return the id of each of `documents`."""
        if len(documents) > self.size / 10:
            return self._all_ids[documents].tolist()
        ids = np.empty(len(documents), object)
        for index, rows, local_documents in _group_by_segment(self._document_bounds, documents):
            ids[rows] = self._segments[index].ids.take(local_documents).tolist()
        return ids.tolist()

    def get_spelling(self, term: int) -> str:
        """Return `spellings[term]` without decoding the others."""
        matches = ((segment, find_sorted(segment.keys, self.keys[[term]])[0]) for segment in self._segments)
        return next(segment.get_spelling(local_term) for segment, local_term in matches if local_term >= 0)

    def best(
        self, queries: Sequence[Array], k: int, allowed: Array | None, boosts: Array | None = None
    ) -> list[Ranking]:
        """Return the exact top `k` documents by BM25 for each query. Documents without a query term are omitted.

        Args:
            queries: An array of term indices for each query.
            k: The maximum number of documents per query.
            allowed: A boolean mask of shape (size,), or None for all documents.
            boosts: A weight for each term of the concatenated `queries`, or None for weights of 1.
        """
        terms, sizes = np.concatenate(queries), list(map(len, queries))
        weights = self.compute_bm25_weights(terms, boosts)
        documents, scores = self.document_impacts.search(terms, weights, sizes, min(k, self.size), allowed)
        rows = zip(documents, scores, np.count_nonzero(scores, axis=1).tolist(), strict=True)
        return [Ranking(row[:hit_count], row_scores[:hit_count]) for row, row_scores, hit_count in rows]

    def compute_bm25_weights(self, terms: Array, boosts: Array | None = None) -> Array:
        """Return the factors of the impacts of `terms` in BM25, times `boosts`."""
        return (self.bm25.k1 + 1) * self.idf[terms] * (1 if boosts is None else boosts)

    def find_best_passages(self, documents: Array, terms: Array, weights: Array) -> tuple[Array, Array]:
        """Return the first best passage of each document by the weighted impacts of `terms`, and its score.

        Args:
            documents: Ascending, distinct indices of documents that are not empty.
            terms: Term indices.
            weights: The factor of each term's impacts.
        """
        starts, counts = self.passage_offsets[documents], self.passages.counts[documents]
        offsets = tf.compute_offsets(counts)
        scores = self.passage_impacts.score_ranges(terms, weights, starts, offsets)
        best_scores = np.maximum.reduceat(scores, offsets[:-1])
        maxima = np.flatnonzero(scores == np.repeat(best_scores, counts))
        return starts + maxima[maxima.searchsorted(offsets[:-1])] - offsets[:-1], best_scores

    def _open_postings(self, capacities: Array, passage_rows: Array, length_norms: Array) -> Postings:
        return Postings(self._segments, self.keys, capacities, passage_rows, self._passage_weights, length_norms)

    @cached_property
    def _document_counts(self) -> Postings:
        return self._open_postings(self.frequencies, self.passage_documents, _EMPTY)

    @cached_property
    def _passage_weights(self) -> Array:
        return np.array(self._field_weights, np.float32)[self.passages.fields] if self._field_weights else _EMPTY

    @cached_property
    def _all_ids(self) -> Array:
        return np.array([document_id for segment in self._segments for document_id in segment.ids], object)

    @cached_property
    def _term_maps(self) -> list[Array]:
        """For each segment, the global index of each of its terms."""
        if len(self._segments) == 1:
            return [np.arange(len(self.keys), dtype=np.int32)]
        return [np.searchsorted(self.keys, segment.keys).astype(np.int32) for segment in self._segments]

    @cached_property
    def _terms_by_rank(self) -> list[Array]:
        return [terms[segment.terms_by_rank] for segment, terms in zip(self._segments, self._term_maps, strict=True)]

    def _sum_by_term(self, segment_values: list[Array]) -> Array:
        if len(segment_values) == 1:
            return segment_values[0].astype(np.int64)
        return np.bincount(np.concatenate(self._term_maps), _concatenate(segment_values)).astype(np.int64)


def _concatenate(arrays: Iterable[Array]) -> Array:
    return np.concatenate(list(arrays), dtype=np.int64, casting="unsafe")


def _merge_keys(sorted_keys: list[Array]) -> Array:
    """Return the ascending union. A stable sort merges the sorted runs in linear time."""
    if len(sorted_keys) == 1:
        return sorted_keys[0]
    keys = np.sort(np.concatenate(sorted_keys), kind="stable")
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))


def _group_by_segment(bounds: Array, indices: Array) -> Iterator[tuple[int, Array | slice, Array]]:
    """Yield a segment's index, the positions in `indices` that fall in its `bounds`, and their local indices."""
    if len(bounds) == 2:
        yield 0, slice(None), indices
        return
    segment_indices = np.searchsorted(bounds, indices, "right") - 1
    for index in np.flatnonzero(np.bincount(segment_indices)).tolist():
        rows = np.flatnonzero(segment_indices == index)
        yield index, rows, indices[rows] - bounds[index]
