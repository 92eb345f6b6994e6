"""Exact top-k search by a weighted sum of dot products, for a panel of queries at a time.

The queries are the columns of small dense tables, which stay in the CPU cache while the sparse document rows are
streamed. A document costs one SIMD operation per stored entry, independent of the number of topics or terms.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import jit
from topicflow_kernels.matmul import PANEL_WIDTH, MatmulOperands, accumulate_row_product
from topicflow_kernels.simd import aligned_zeros, bitmask, count_trailing_zeros, load_lanes, splat_lanes
from topicflow_kernels.top_k_heap import NO_DOCUMENT, heap_push
from topicflow_similarity.row_operations import invert_indices

_ENTRIES_PER_CALL = 1 << 25
_SUMMATION_TOLERANCE = 1e-4  # far exceeds the effect of the summation order on a score


class Neighbors(NamedTuple):
    """Scores and document indices, each of shape (query_count, k). Unfilled entries have the index NO_DOCUMENT."""

    scores: tf.Array
    documents: tf.Array

    @classmethod
    def create_empty(cls, query_count: int, k: int, min_score: float) -> Self:
        """Return empty top-k heaps that accept only scores above `min_score`."""
        return cls(np.full((query_count, k), min_score, np.float32), np.full((query_count, k), NO_DOCUMENT, np.int64))

    def set_rows(self, rows: tf.Array, neighbors: Neighbors) -> None:
        """Overwrite the given `rows` with `neighbors`."""
        self.scores[rows], self.documents[rows] = neighbors

    def sort_rows(self) -> Neighbors:
        """Return a copy with each row sorted by descending score, then by ascending document index."""
        order = np.lexsort((self.documents, -self.scores))
        return Neighbors(*(np.take_along_axis(values, order, 1) for values in self))


class Batch(NamedTuple):
    """Consecutive documents or queries: a matrix for each component of a measure, and a mask of the rows to use."""

    components: Sequence[tf.Csr | tf.Array]
    eligible: tf.Array


def search_panel(
    queries: Batch, excluded: tf.Array, batches: Sequence[Batch], weights: Sequence[float], k: int, min_score: float
) -> Neighbors:
    """Return the sorted top `k` documents of each query, with shape (query_count, k).

    Args:
        queries: At most PANEL_WIDTH queries.
        excluded: For each query, a document index to skip, or NO_DOCUMENT.
        batches: All documents, in order.
        weights: The weight of each component. There are one or three components.
        k: The maximum number of neighbors per query.
        min_score: The exclusive lower bound on the scores to return.
    """
    thresholds = np.full(PANEL_WIDTH, np.inf, np.float32)
    thresholds[np.flatnonzero(queries.eligible)] = min_score
    heaps = Neighbors.create_empty(len(excluded), k, min_score)
    widths = [max(batch.components[i].shape[1] for batch in (queries, *batches)) for i in range(len(weights))]
    if len(excluded) == 1:
        batches = _prefilter_batches(queries, batches, weights, k + 1)
    tables = list(map(_build_query_table, queries.components, weights, widths, strict=True))
    offset = 0
    for components, eligible in batches:
        products = [MatmulOperands.of(rows, *table) for rows, table in zip(components, tables, strict=True)]
        call_count = 1 + sum(len(product.data) for product in products) // _ENTRIES_PER_CALL
        x, y, z = (products * 3)[:3]  # padded to three, so that one compiled kernel serves every measure
        for call in range(call_count):
            start, stop = len(eligible) * call // call_count, len(eligible) * (call + 1) // call_count
            _scan_rows(x, y, z, len(products), start, stop, offset, eligible, excluded, thresholds, *heaps)
        offset += len(eligible)
    return heaps.sort_rows()


def compute_products(queries: Batch, batches: Sequence[Batch], weights: Sequence[float]) -> tf.Array:
    """Return the weighted sums of dot products as queries x documents, summed in any order."""
    offsets = tf.compute_offsets([len(batch.eligible) for batch in batches])
    products = np.zeros((len(queries.eligible), offsets[-1]), np.float32)
    for i, (component, weight) in enumerate(zip(queries.components, weights, strict=True)):
        width = max(batch.components[i].shape[1] for batch in (queries, *batches))
        for row, row_products in enumerate(products):
            if isinstance(component, tf.Csr):
                vector = weight * component.slice(row, row + 1).replace(columns=width).dense(np.float32)[0]
            else:
                vector = weight * component[row]
            for batch, out in zip(batches, np.split(row_products, offsets[1:-1]), strict=True):
                if isinstance(rows := batch.components[i], tf.Csr):
                    _add_products(rows.indptr, rows.indices, rows.data, vector, out)
                else:
                    out += np.einsum("ij,j->i", rows, vector)
    return products


def _prefilter_batches(query: Batch, batches: Sequence[Batch], weights: Sequence[float], k: int) -> list[Batch]:
    """Return `batches` with only about the top `k` documents eligible.

    A single query would use one lane of a panel, so approximate scores from reassociated sums are computed first.
    """
    eligible = np.concatenate([batch.eligible for batch in batches])
    scores = np.where(eligible, compute_products(query, batches, weights)[0], -np.inf)
    kth = max(0, len(scores) - k)
    eligible &= scores >= np.partition(scores, kth)[kth] - _SUMMATION_TOLERANCE
    masks = np.split(eligible, np.cumsum([len(batch.eligible) for batch in batches[:-1]], dtype=np.int64))
    return [Batch(batch.components, mask) for batch, mask in zip(batches, masks, strict=True)]


@jit(fastmath={"reassoc", "contract"}, allocates=False)
def _add_products(indptr: tf.Array, indices: tf.Array, data: tf.Array, vector: tf.Array, out: tf.Array) -> None:
    for row in range(len(out)):
        total = np.float32(0)
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[i] * vector[np.uint64(indices[i])]
        out[row] += total


def _build_query_table(queries: tf.Csr | tf.Array, weight: float, width: int) -> tuple[tf.Array, tf.Array | None]:
    """Return the weighted queries as table columns and, if they are sparse, the table row of each feature or -1."""
    if isinstance(queries, tf.Csr):
        features, rows = np.unique(queries.indices, return_inverse=True)
        table = aligned_zeros((len(features), PANEL_WIDTH), np.float32)
        table[rows, queries.get_entry_rows()] = weight * queries.data
        return table, invert_indices(features, width)
    table = aligned_zeros((width, PANEL_WIDTH), np.float32)
    table[:, : len(queries)] = weight * queries.T
    return table, None


@jit(allocates=False)
def _scan_rows(
    x: MatmulOperands,
    y: MatmulOperands,
    z: MatmulOperands,
    component_count: int,
    start: int,
    stop: int,
    offset: int,
    eligible: tf.Array,
    excluded: tf.Array,
    thresholds: tf.Array,
    scores: tf.Array,
    documents: tf.Array,
) -> None:
    """Push rows `start:stop` onto the queries' heaps. Rows are in document order, so a tie never enters a heap."""
    for row in range(start, stop):
        if not eligible[row]:
            continue
        sums = accumulate_row_product(x, row, 0, splat_lanes(np.float32(0), PANEL_WIDTH), False)
        if component_count > 1:
            sums = accumulate_row_product(z, row, 0, accumulate_row_product(y, row, 0, sums, False), False)
        candidates = bitmask(sums > load_lanes(thresholds, 0, PANEL_WIDTH))
        while candidates:
            query = count_trailing_zeros(candidates)
            candidates &= candidates - 1
            if excluded[query] != offset + row:
                heap_push(scores[query], documents[query], sums[query], offset + row)
                thresholds[query] = scores[query, 0]
