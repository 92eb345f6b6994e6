"""Kernels that expand a shard's counts into tokens, sorted by row tier and word group."""

import numpy as np
from numpy import uint32, uint64

import topicflow as tf
from topicflow_kernels import simd
from topicflow_kernels.jit import jit

_LANES = 8
_LANE_INDICES = np.arange(_LANES, dtype=np.uint32)


@jit(allocates=False)
def accumulate_segment_sizes(
    indptr: tf.Array, indices: tf.Array, data: tf.Array, row_tiers: tf.Array, word_groups: tf.Array, sizes: tf.Array
) -> None:
    """Add the number of tokens of each segment to `sizes`, of shape (tiers, P)."""
    for row in range(len(indptr) - 1):
        for entry in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            sizes[row_tiers[row], word_groups[uint32(indices[entry])]] += data[entry]


@jit(allocates=False)
def scatter_tokens(
    indptr: tf.Array,
    indices: tf.Array,
    data: tf.Array,
    row_tiers: tf.Array,
    word_groups: tf.Array,
    word_indices: tf.Array,
    cursors: tf.Array,
    by_row: bool,
    token_words: tf.Array,
    token_positions: tf.Array,
) -> None:
    """Expand CSR counts into tokens, and write each at the cursor of its segment. `cursors` has shape (tiers, P).

    `token_words` receives the word's index, and `token_positions` the row if `by_row`, or else the token's index.
    """
    token = 0
    for row in range(len(indptr) - 1):
        tier = row_tiers[row]
        for entry in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            word = uint32(indices[entry])
            offset, count = uint64(cursors[tier, word_groups[word]]), data[entry]
            cursors[tier, word_groups[word]] += count
            # Full-vector stores avoid a branch on the count. They may overrun into the padding after the segment.
            written = 0
            while written == 0 or written < count:
                tokens = simd.load_lanes(_LANE_INDICES, 0, _LANES) + (token + written)
                positions = simd.splat_lanes(uint32(row), _LANES) if by_row else tokens
                simd.store(token_words, offset + uint64(written), simd.splat_lanes(word_indices[word], _LANES))
                simd.store(token_positions, offset + uint64(written), positions)
                written += _LANES
            token += count
