"""The exact nearest neighbors of every document by topic vectors, comparing each pair once.

Blocks of documents are paired in a round-robin schedule, so that no two tasks of a round share a heap. Pairs are first
compared in 16-bit integers, which have twice the SIMD lanes of float32 and are rounded so that the product is an upper
bound. Only the pairs that might enter a heap are scored in float32, with the same bits as in `exact_search`.
"""

from typing import NamedTuple

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.simd import (
    LANES,
    aligned_zeros,
    bitmask,
    count_trailing_zeros,
    fma,
    load,
    load_lanes,
    minimum,
    splat,
    splat_lanes,
)
from topicflow_kernels.top_k_heap import heap_push
from topicflow_similarity.exact_search import Neighbors

BLOCK_COST = 1 << 18  # 1 per entry, plus _ROW_COST per row
_ROW_COST = 16
_HALF_TILE = 64  # a bit mask has at most 64 lanes
_TILE = 2 * _HALF_TILE
_LANE_MASK = (1 << LANES) - 1


class _Block(NamedTuple):
    """Encoded topic vectors in CSR form, with their quantized values, document indices and top-k heaps."""

    indptr: tf.Array
    indices: tf.Array
    data: tf.Array
    quantized: tf.Array
    documents: tf.Array
    heap_scores: tf.Array
    heap_documents: tf.Array


def search_all_pairs(ctx: tf.Context, rows: tf.Csr, k: int) -> Neighbors:
    """Return the `k` largest dot products of each row with the other rows, sorted, with shape (len(rows), k).

    Args:
        ctx: Runs the tasks and reports progress.
        rows: The output of `encode_topic_vectors`. An empty row has no neighbors and is not a neighbor.
        k: The maximum number of neighbors per row.
    """
    documents = np.flatnonzero(np.diff(rows.indptr))
    neighbors = Neighbors.create_empty(len(rows), k, min_score=-1)
    rows = rows.replace(indptr=np.append(rows.indptr[documents], rows.indptr[-1]))
    # Rounding adds at most 1 to each scaled entry, so scale^2 + 2 scale max_sum + max_entries must fit in uint16.
    max_sum, max_entries = rows.sum_rows().max(initial=0), np.diff(rows.indptr).max(initial=0)
    scale = int(np.sqrt(0xFFFF - max_entries + max_sum * max_sum) - max_sum) - 1
    bounds = tf.compute_shard_bounds(rows.indptr + _ROW_COST * np.arange(len(rows) + 1), BLOCK_COST)
    blocks = [_build_block(rows.slice(start, stop), documents[start:stop], scale, k) for start, stop in bounds]
    with ctx.progress("Comparing", len(blocks), "rounds") as advance:
        for round_index in range(len(blocks)):
            index_pairs = ((i, (round_index - i) % len(blocks)) for i in range(len(blocks)))
            pairs = [(blocks[i], blocks[j]) for i, j in index_pairs if i <= j]
            for pair, pair_heaps in zip(pairs, ctx.map(_compare_blocks, pairs, rows.columns, scale), strict=True):
                for block, heaps in zip(pair, pair_heaps, strict=True):
                    block.heap_scores[:], block.heap_documents[:] = heaps
            advance(1)
    for block in blocks:
        neighbors.set_rows(block.documents, Neighbors(block.heap_scores, block.heap_documents).sort_rows())
    return neighbors


def _build_block(rows: tf.Csr, documents: tf.Array, scale: int, k: int) -> _Block:
    scaled = rows.data.astype(np.float64) * scale
    quantized = np.where(rows.indices == rows.columns - 1, np.floor(scaled), np.ceil(scaled)).astype(np.uint16)
    heaps = Neighbors.create_empty(len(rows), k, min_score=-1)
    return _Block(rows.indptr, rows.indices, rows.data, quantized, documents, *heaps)


def _compare_blocks(pair: tuple[_Block, _Block], column_count: int, scale: int) -> list[Neighbors]:
    """Return the updated heaps of both blocks. They are copies, because a cluster may run a task twice."""
    x, y = (
        block._replace(heap_scores=block.heap_scores.copy(), heap_documents=block.heap_documents.copy())
        for block in pair
    )
    if is_same_block := np.array_equal(x.documents, y.documents):
        y = x
    tile = aligned_zeros((column_count, _TILE), np.float32)
    quantized_tile, thresholds = aligned_zeros(column_count * _TILE, np.uint16), aligned_zeros(_TILE, np.uint16)
    _update_heaps(x, y, is_same_block, scale * scale, tile, quantized_tile, thresholds)
    return [Neighbors(x.heap_scores, x.heap_documents), Neighbors(y.heap_scores, y.heap_documents)]


@jit(allocates=False)
def _update_heaps(
    x: _Block,
    y: _Block,
    is_same_block: bool,
    product_scale: int,
    tile: tf.Array,
    quantized_tile: tf.Array,
    thresholds: tf.Array,
) -> None:
    """Compare each tile of _TILE rows of `x` with every row of `y`, and push the products onto both heaps."""
    for start in range(0, len(x.documents), _TILE):
        row_count = min(_TILE, len(x.documents) - start)
        _write_tile(x, start, row_count, 1, tile, quantized_tile)
        for column in range(row_count):
            thresholds[column] = _quantize_threshold(x.heap_scores[start + column, 0], product_scale)
        for y_row in range(start + 1 if is_same_block else 0, len(y.documents)):
            low_sums = high_sums = splat_lanes(np.uint16(0), _HALF_TILE)
            for i in range(np.uint64(y.indptr[y_row]), np.uint64(y.indptr[y_row + 1])):
                offset = np.uint64(y.indices[i]) * np.uint64(_TILE)
                low_sums += load_lanes(quantized_tile, offset, _HALF_TILE) * y.quantized[i]
                high_sums += load_lanes(quantized_tile, offset + np.uint64(_HALF_TILE), _HALF_TILE) * y.quantized[i]
            y_threshold = _quantize_threshold(y.heap_scores[y_row, 0], product_scale)
            low_mask = bitmask(low_sums >= minimum(load_lanes(thresholds, 0, _HALF_TILE), y_threshold))
            high_mask = bitmask(high_sums >= minimum(load_lanes(thresholds, _HALF_TILE, _HALF_TILE), y_threshold))
            if not low_mask | high_mask:
                continue
            for group in range(0, _TILE, LANES):
                mask = low_mask if group < _HALF_TILE else high_mask
                candidates = mask >> group % _HALF_TILE & _LANE_MASK
                if not candidates:
                    continue
                products = splat(np.float32(0))
                for i in range(np.uint64(y.indptr[y_row]), np.uint64(y.indptr[y_row + 1])):
                    products = fma(y.data[i], load(tile, (y.indices[i], group)), products)
                while candidates:
                    lane = count_trailing_zeros(candidates)
                    candidates &= candidates - 1
                    x_row = start + group + lane
                    if x_row < start + row_count and not (is_same_block and x_row >= y_row):
                        heap_push(x.heap_scores[x_row], x.heap_documents[x_row], products[lane], y.documents[y_row])
                        heap_push(y.heap_scores[y_row], y.heap_documents[y_row], products[lane], x.documents[x_row])
                        thresholds[x_row - start] = _quantize_threshold(x.heap_scores[x_row, 0], product_scale)
        _write_tile(x, start, row_count, 0, tile, quantized_tile)


@inline
def _write_tile(x: _Block, start: int, row_count: int, factor: int, tile: tf.Array, quantized_tile: tf.Array) -> None:
    """Write rows of `x` as query columns of the tiles if `factor` is 1, or clear them if it is 0.

    Unsigned sums wrap around, so the negated last entry is also correct in `quantized_tile`.
    """
    for column in range(row_count):
        for i in range(x.indptr[start + column], x.indptr[start + column + 1]):
            sign = -factor if x.indices[i] == len(tile) - 1 else factor
            tile[x.indices[i], column] = sign * x.data[i]
            quantized_tile[x.indices[i] * _TILE + column] = sign * x.quantized[i]


@inline
def _quantize_threshold(score: float, product_scale: int) -> int:
    """Return a lower bound on the integer product of any pair that reaches `score`, allowing for float32 rounding."""
    return max(0, int(score * product_scale) - 2)
