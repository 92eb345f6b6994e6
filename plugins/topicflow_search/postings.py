"""The postings of all segments as one inverted index, decoded term by term on first use."""

from collections.abc import Sequence
from threading import Lock

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.inverted_index import Segment
from topicflow_search.term_hashing import find_sorted
lazy from topicflow_kernels.simd import aligned_zeros
lazy from topicflow_search.codec import decode_postings
lazy from topicflow_search.kernels import WINDOW_SIZE, add_range_scores, search_max_score

_POSTINGS_PER_CALL = 1 << 27  # bounds the duration of a kernel call, during which Ctrl-C is not handled


class Bm25(tf.Artifact, stored_name="topicflow_search.Bm25"):
    """The parameters of BM25 (Robertson and Zaragoza 2009)."""

    k1: float
    b: float
    mean_length: float | None = None
    """The mean document length that a format 1 index fixed. None means that of the current documents."""

    def compute_length_norms(self, lengths: Array, min_ratio: float = 0) -> Array:
        """Return K = k1 (1 - b + b length / mean length) as float32: the count at which a term's impact is 0.5.

        Args:
            lengths: The lengths of all rows. Empty rows do not count toward the mean.
            min_ratio: A lower bound on length / mean length.
        """
        mean_length = self.mean_length or (lengths.sum() / np.count_nonzero(lengths) if lengths.any() else 1)
        ratios = np.maximum(np.where(lengths > 0, lengths, 1) / mean_length, min_ratio)
        return (self.k1 * (1 - self.b + self.b * ratios)).astype(np.float32)


class Postings:
    """For each term, the ascending rows that contain it, with a value. A row is a document or a passage.

    Memory is reserved for all terms, but is only used by those that queries have needed.

    Args:
        segments: The encoded postings.
        keys: The key of each term.
        capacities: An upper bound on the number of rows of each term.
        passage_rows: The int32 row of each passage.
        passage_weights: The float32 weight of each passage's counts, or an empty array for weights of 1.
        length_norms: The float32 K of each row, for BM25 impacts tf / (tf + K), or an empty array for plain counts.
    """

    def __init__(
        self,
        segments: list[Segment],
        keys: Array,
        capacities: Array,
        passage_rows: Array,
        passage_weights: Array,
        length_norms: Array,
    ) -> None:
        self._segments, self._keys, self._length_norms = segments, keys, length_norms
        self._passage_rows, self._passage_weights = passage_rows, passage_weights
        self._starts, self._stops = tf.compute_offsets(capacities), np.full(len(keys), -1)
        self._rows, self._values = np.empty(self._starts[-1], np.int32), np.empty(self._starts[-1], np.float32)
        self._lock = Lock()

    def get(self, term: int) -> tuple[Array, Array]:
        """Return the rows that contain `term`, and their values."""
        (start,), (stop,) = self._get_ranges(np.array([term]))
        return self._rows[start:stop], self._values[start:stop]

    def find_rows(self, terms: Array, row_count: int) -> Array:
        """Return a boolean mask of the rows that contain any of `terms`."""
        mask = np.zeros(row_count, bool)
        for start, stop in zip(*self._get_ranges(terms), strict=True):
            mask[self._rows[start:stop]] = True
        return mask

    def score_ranges(self, terms: Array, weights: Array, starts: Array, offsets: Array) -> Array:
        """Return the weighted sum of the values of `terms` in each row of some ascending, disjoint ranges.

        Range i begins at row `starts[i]`, and its scores are at `offsets[i]:offsets[i + 1]` of the result.
        """
        scores = np.zeros(offsets[-1])
        add_range_scores(self._rows, self._values, *self._get_ranges(terms), weights, starts, offsets, 0, scores)
        return scores

    def get_values(self, terms: Array, rows: Array) -> Array:
        """Return the values as terms x rows, for ascending, distinct `rows`."""
        values, ranges = np.zeros((len(terms), len(rows))), (rows, np.arange(len(rows) + 1))
        postings = self._rows, self._values, *self._get_ranges(terms)
        add_range_scores(*postings, np.ones(len(terms)), *ranges, len(rows), values.reshape(-1))
        return values

    def search(
        self, terms: Array, weights: Array, sizes: Sequence[int], k: int, allowed: Array | None
    ) -> tuple[Array, Array]:
        """Return the exact top `k` rows and their weighted impacts, each as queries x k. Unfilled scores are 0.

        Args:
            terms: The terms of all queries, concatenated.
            weights: The positive weight of each of `terms`.
            sizes: The number of terms of each query.
            k: The maximum number of rows per query.
            allowed: A boolean mask of the rows, or None for all.
        """
        weights, query_offsets = weights.astype(np.float32), tf.compute_offsets(sizes)
        order = np.lexsort((terms, -weights, np.repeat(np.arange(len(sizes)), sizes)))
        (starts, stops), weights = self._get_ranges(terms[order]), weights[order]
        mask = np.empty(0, bool) if allowed is None else np.ascontiguousarray(allowed, bool)
        rows, scores = np.empty((len(sizes), k), np.int64), np.empty((len(sizes), k), np.float32)
        sums, batches = aligned_zeros(WINDOW_SIZE, np.float32), [np.arange(len(sizes))]
        if len(sizes) > 1:
            # Queries that share their last term, which has the longest postings, run while those are in the CPU cache.
            order = np.argsort(np.append(0, starts)[query_offsets[1:]])
            costs = tf.compute_offsets(np.diff(tf.compute_offsets(stops - starts)[query_offsets])[order])
            batches = [order[low:high] for low, high in tf.compute_shard_bounds(costs, _POSTINGS_PER_CALL)]
        for batch in batches:
            queries = batch, query_offsets, starts, stops, weights
            search_max_score(self._rows, self._values, mask, *queries, sums, scores, rows)
        return rows, scores

    def _get_ranges(self, terms: Array) -> tuple[Array, Array]:
        """Return the start and stop offsets of each term's postings, after decoding those that are still encoded."""
        if (self._stops[terms] < 0).any():
            with self._lock:
                self._decode(np.unique(terms[self._stops[terms] < 0]))
        return self._starts[terms], self._stops[terms]

    def _decode(self, terms: Array) -> None:
        cursors, offset = self._starts[terms], 0
        for segment in self._segments:
            local_terms = find_sorted(segment.keys, self._keys[terms])  # -1 gives an empty range
            starts, stops = (
                segment.posting_offsets[np.maximum(local_terms, 0)],
                segment.posting_offsets[local_terms + 1],
            )
            tables = self._passage_rows[offset:], self._passage_weights[offset:], self._length_norms
            data = segment.postings.get_verified(starts, stops)
            decode_postings(data, starts, stops, *tables, cursors, self._rows, self._values)
            offset += len(segment.sizes)
        self._stops[terms] = cursors
