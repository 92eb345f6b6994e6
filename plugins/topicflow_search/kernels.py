"""Numba kernels that score documents from decoded postings."""

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels.jit import inline, jit
from topicflow_kernels.simd import LANES, bitmask, count_trailing_zeros, count_true, load, prefetch, splat, store
from topicflow_kernels.top_k_heap import heap_clear, heap_push, heap_sort

WINDOW_SIZE = 4096  # documents whose score accumulators fit in the L1 cache
_PREFETCH_DISTANCE = 256  # postings
# Terms are non-essential while their upper bounds sum to less than this fraction of the k-th score. Above it, the
# seeks cost more than the skipped postings save.
_MAX_NONESSENTIAL_FRACTION = 0.3
# Lowers the pruning threshold, so that rounding in float32 sums never drops a document of the top k.
_THRESHOLD_FACTOR = np.float32(0.999)
_END_OF_POSTINGS = 1 << 62


@jit(allocates=False)
def add_range_scores(
    rows: NDArray[np.int32],
    impacts: NDArray[np.float32],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    weights: NDArray[np.float64],
    range_starts: NDArray[np.int64],
    range_offsets: NDArray[np.int64],
    term_stride: int,
    out: NDArray[np.float64],
) -> None:
    """Add weight_t impact_tr to `out` for each row r in some ascending ranges, without reading other postings.

    Range i begins at row `range_starts[i]`, and its scores are `out[range_offsets[i]:range_offsets[i + 1]]`, shifted
    by t `term_stride` for term t. A stride of 0 sums over the terms.
    """
    for term in range(len(starts)):
        cursor, stop = starts[term], stops[term]
        for i in range(len(range_starts)):
            cursor = _gallop(rows, cursor, stop, range_starts[i])
            shift = range_offsets[i] - range_starts[i]
            while cursor < stop and rows[cursor] + shift < range_offsets[i + 1]:
                out[term * term_stride + rows[cursor] + shift] += weights[term] * impacts[cursor]
                cursor += 1


@inline
def _gallop(rows: NDArray[np.int32], start: int, stop: int, target: int) -> int:
    """Return the first index in `start:stop` whose row is at least `target`, or `stop`, in logarithmic time."""
    step = 2 * LANES
    while start + step < stop and rows[np.uint64(start + step)] < target:
        start += step
        step *= 2
    while step > 2 * LANES:
        step //= 2
        if start + step < stop and rows[np.uint64(start + step)] < target:
            start += step
    return _seek_document(rows, start, stop, target)


@jit(allocates=False)
def search_max_score(
    documents: NDArray[np.int32],
    impacts: NDArray[np.float32],
    allowed: NDArray[np.bool_],
    queries: NDArray[np.int64],
    query_offsets: NDArray[np.int64],
    cursors: NDArray[np.int64],
    stops: NDArray[np.int64],
    weights: NDArray[np.float32],
    sums: NDArray[np.float32],
    top_scores: NDArray[np.float32],
    top_documents: NDArray[np.int64],
) -> None:
    """Find the exact top k of `queries` by sum_t weight_t impact_td, with windowed MaxScore (Turtle and Flood 1995).

    The terms of a query are sorted by descending weight, which bounds the contribution of each. The postings of the
    essential terms are accumulated for a window of documents. The non-essential terms, which have the long postings,
    are looked up only for the documents that can still reach the top k.

    An empty `allowed` allows all documents. `sums` holds WINDOW_SIZE zeros before and after the call.
    """
    for query in queries:
        heap_scores, heap_documents = top_scores[query], top_documents[query]
        heap_clear(heap_scores, heap_documents, np.float32(0))
        start, stop = query_offsets[query], query_offsets[query + 1]
        pivot, bound = stop, np.float32(0)  # terms pivot:stop are non-essential, and add at most `bound`
        while True:
            while pivot > start and bound + weights[pivot - 1] < _MAX_NONESSENTIAL_FRACTION * heap_scores[0]:
                pivot -= 1
                bound += weights[pivot]
            base = _END_OF_POSTINGS
            for term in range(start, pivot):
                if cursors[term] < stops[term]:
                    base = min(base, documents[cursors[term]])
            if base == _END_OF_POSTINGS:
                break
            for term in range(start, pivot):
                cursors[term] = _add_window(documents, impacts, cursors[term], stops[term], weights[term], base, sums)
            min_sum = heap_scores[0] * _THRESHOLD_FACTOR - bound
            for group in range(0, WINDOW_SIZE, LANES):
                candidates = bitmask(load(sums, group) > min_sum)
                while candidates:
                    slot = group + count_trailing_zeros(candidates)
                    candidates &= candidates - 1
                    document, score, remaining_bound = base + slot, sums[slot], bound
                    for term in range(pivot, stop):
                        if score + remaining_bound < heap_scores[0] * _THRESHOLD_FACTOR:
                            break
                        cursors[term] = cursor = _seek_document(documents, cursors[term], stops[term], document)
                        if cursor < stops[term] and documents[cursor] == document:
                            score += weights[term] * impacts[cursor]
                        remaining_bound -= weights[term]
                    if score > heap_scores[0] and (len(allowed) == 0 or allowed[document]):
                        heap_push(heap_scores, heap_documents, score, document)
                        min_sum = heap_scores[0] * _THRESHOLD_FACTOR - bound
                store(sums, group, splat(np.float32(0)))
        heap_sort(heap_scores, heap_documents)


@inline
def _add_window(
    documents: NDArray[np.int32],
    impacts: NDArray[np.float32],
    cursor: int,
    stop: int,
    weight: np.float32,
    base: int,
    sums: NDArray[np.float32],
) -> int:
    """Add the weighted impacts of the documents in the window at `base` to `sums`, and return the advanced cursor."""
    while cursor + LANES <= stop and documents[np.uint64(cursor + LANES - 1)] - base < WINDOW_SIZE:
        prefetch(documents, cursor + _PREFETCH_DISTANCE)
        prefetch(impacts, cursor + _PREFETCH_DISTANCE)
        for lane in range(LANES):
            sums[np.uint64(documents[np.uint64(cursor + lane)] - base)] += weight * impacts[np.uint64(cursor + lane)]
        cursor += LANES
    while cursor < stop and documents[np.uint64(cursor)] - base < WINDOW_SIZE:
        sums[np.uint64(documents[np.uint64(cursor)] - base)] += weight * impacts[np.uint64(cursor)]
        cursor += 1
    return cursor


@inline
def _seek_document(documents: NDArray[np.int32], start: int, stop: int, target: int) -> int:
    """Return the first index in `start:stop` whose document is at least `target`, or `stop`."""
    # A linear scan beats a binary search here: postings are rarely cached, and the CPU prefetches sequential reads.
    while start + LANES <= stop:
        if documents[np.uint64(start + LANES - 1)] >= target:
            return start + count_true(load(documents, start) < np.int32(target))
        start += LANES
    while start < stop and documents[np.uint64(start)] < target:
        start += 1
    return start


@jit(allocates=False)
def sum_neighbor_scores(
    cosines: NDArray[np.float32],
    scores: NDArray[np.float64],
    nearest: NDArray[np.float32],
    degrees: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """Add the squared cosines of each row's nearest neighbors to `degrees`, and the `scores` they weight to `sums`.

    The neighbors are the `len(nearest)` other rows with the highest positive cosines, and any that tie with the last.
    `nearest` is a buffer.
    """
    for row in range(len(scores)):
        nearest[:] = 0
        for column in range(len(scores)):
            cosine = cosines[row, column] if column != row else np.float32(0)
            for i in range(len(nearest)):  # a branchless insertion, in descending order
                nearest[i], cosine = max(nearest[i], cosine), min(nearest[i], cosine)
        for column in range(len(scores)):
            if cosines[row, column] >= nearest[-1] and column != row:
                affinity = cosines[row, column] * cosines[row, column]
                degrees[row] += affinity
                sums[row] += affinity * scores[column]


@jit(allocates=False)
def sum_unit_vectors(
    keys: NDArray[np.int64],
    idf: NDArray[np.float64],
    row_weights: NDArray[np.float64],
    squared_norms: NDArray[np.float64],
    values: NDArray[np.float64],
) -> int:
    """Sum the rows' unit vectors of (1 + ln tf) idf, times `row_weights`, and return the number of distinct terms.

    `keys` has `term << 8 | row` for each token, ascending, and is overwritten with the terms of the sums in `values`.
    `squared_norms` is a buffer of zeros.
    """
    entry_count, count = 0, 0
    for i in range(len(keys)):
        count += 1
        if i + 1 == len(keys) or keys[i + 1] != keys[i]:
            value = idf[keys[i] >> 8] * (1 + np.log(count) if count > 1 else 1.0)
            squared_norms[keys[i] & 255] += value * value
            keys[entry_count], values[entry_count] = keys[i], value
            entry_count, count = entry_count + 1, 0
    term_count = 0
    for i in range(entry_count):
        term, row = keys[i] >> 8, keys[i] & 255
        value = values[i] * row_weights[row] / np.sqrt(squared_norms[row])
        if term_count and keys[term_count - 1] == term:
            values[term_count - 1] += value
        else:
            keys[term_count], values[term_count] = term, value
            term_count += 1
    return term_count


@jit(allocates=False)
def count_positional_matches(
    terms: NDArray[np.int32],
    offsets: NDArray[np.int64],
    min_term: int,
    term_columns: NDArray[np.uint8],
    pair_columns: NDArray[np.int64],
    opening_length: int,
    in_opening: NDArray[np.float64],
    pair_counts: NDArray[np.float64],
) -> None:
    """Mark the query terms among each row's first `opening_length` terms, and count its adjacent query term pairs.

    Terms below `min_term` are skipped. `term_columns` maps a term, and `pair_columns` two such columns, to a column of
    the output. Column 0 of both outputs collects everything that is not in the query.
    """
    for row in range(len(offsets) - 1):
        position, previous = 0, np.uint64(0)
        for i in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            if terms[i] >= min_term:
                column = np.uint64(term_columns[np.uint64(terms[i])])
                if column:
                    pair_counts[row, pair_columns[previous, column]] += 1
                    if position < opening_length:
                        in_opening[row, column] = 1
                position, previous = position + 1, column
