"""Candidate documents for reranking. Only a few passages of each are read, however long it is."""

from functools import cached_property

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.collection import Collection
lazy from topicflow_search.kernels import count_positional_matches, sum_unit_vectors

MAX_QUERY_TERMS = 128
_MAX_WHOLE_PASSAGES = 3  # of a longer document, only the first and the best passage are read
_OPENING_LENGTH = 12  # terms


class CandidateSet:
    """The terms of some documents that are not empty. Row r is `documents[r]`.

    Args:
        collection: The indexed documents.
        documents: Ascending, distinct document indices.
        terms: The distinct query terms, at most MAX_QUERY_TERMS. Function words are read only if they are among them.
        weights: The factor of each term's impacts, by which the best passages are selected.
    """

    def __init__(self, collection: Collection, documents: Array, terms: Array, weights: Array) -> None:
        self._collection, self.documents, self._query_terms, self._weights = collection, documents, terms, weights
        self._min_term = collection.function_word_count if terms.min() >= collection.function_word_count else 0
        first, counts = collection.passage_offsets[documents], collection.passages.counts[documents]
        long_rows = np.flatnonzero(counts > _MAX_WHOLE_PASSAGES)
        best = self.best_passages[0][long_rows] if len(long_rows) else long_rows
        counts[long_rows] = 1 + (best > first[long_rows])
        bounds = tf.compute_offsets(counts)
        passages = np.arange(bounds[-1]) + np.repeat(first - bounds[:-1], counts)
        passages[bounds[long_rows + 1] - 1] = best
        self._terms, offsets = collection.read_passages(passages)
        self._offsets = offsets[bounds]

    @cached_property
    def best_passages(self) -> tuple[Array, Array]:
        """The best passage of each document, and its score."""
        return self._collection.find_best_passages(self.documents, self._query_terms, self._weights)

    def count_matches(self, left: Array, right: Array) -> tuple[Array, Array]:
        """Return which query terms are in each document's opening, and how often each pair of them is adjacent.

        Args:
            left: For each distinct pair, the position of its first term among the query terms.
            right: That of its second term.

        Returns:
            Arrays of documents x terms and documents x pairs.
        """
        width, term_columns = len(self._query_terms) + 1, np.zeros(len(self._collection.keys), np.uint8)
        term_columns[self._query_terms] = np.arange(1, width)
        pair_columns = np.zeros((width, width), np.int64)
        pair_columns[left + 1, right + 1] = np.arange(1, len(left) + 1)
        in_opening, pair_counts = np.zeros((len(self.documents), width)), np.zeros((len(self.documents), len(left) + 1))
        tables = self._min_term, term_columns, pair_columns, _OPENING_LENGTH
        count_positional_matches(self._terms, self._offsets, *tables, in_opening, pair_counts)
        return in_opening[:, 1:], pair_counts[:, 1:]

    def compute_centroid(self, rows: Array, weights: Array) -> tuple[Array, Array]:
        """Return the terms and the values of the sum of the unit TF-IDF vectors of up to 256 weighted `rows`."""
        starts, stops = self._offsets[rows].tolist(), self._offsets[rows + 1].tolist()
        terms = np.concatenate(
            [self._terms[start:stop] for start, stop in zip(starts, stops, strict=True)], dtype=np.int64
        )
        keys = np.sort(terms << 8 | np.arange(len(rows)).repeat(np.subtract(stops, starts)))
        keys, values = keys[keys.searchsorted(self._min_term << 8) :], np.empty(len(keys))
        term_count = sum_unit_vectors(keys, self._collection.idf, weights, np.zeros(len(rows)), values)
        return keys[:term_count], values[:term_count]
