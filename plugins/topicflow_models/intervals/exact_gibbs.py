"""Exact collapsed Gibbs sampling (Griffiths and Steyvers 2004), initialized from a fitted model.

    p(z_i = k | all other z) ∝ (n_dk + alpha_k) (n_wk + beta) / (n_k + V beta)

The `lda-gibbs` sampler is not reused because it starts from scratch and uses approximations for speed.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import topicflow as tf
from topicflow_kernels.cvb0 import PREFETCH_DISTANCE, pad_to_lanes
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.random import draw_uniform, make_key
from topicflow_kernels.simd import (
    LANES,
    aligned_zeros,
    convert,
    count_true,
    fma,
    load,
    prefetch,
    prefix_sum,
    splat,
    store,
)

type Batch = tuple[int, int, np.uint64]
"""A start row, a stop row and a random key."""

_CELLS_PER_CALL = 1 << 26  # tokens x topics; a kernel call cannot be interrupted
_SHARD_CELLS = 1 << 20


class SamplerState(NamedTuple):
    """The arrays of a chain. Every topic axis is padded to whole SIMD vectors."""

    offsets: tf.Array
    """The tokens of row r are `offsets[r]:offsets[r + 1]` of `words` and `z`."""
    words: tf.Array
    z: tf.Array
    n_wk: tf.Array
    n_k: tf.Array
    n_dk: tf.Array
    """The topic counts of the current row."""
    inverse_totals: tf.Array
    """1 / (n_k + V beta), and zero in the padding."""
    cumulative: tf.Array
    """A work buffer for the cumulative topic weights of each SIMD lane."""


class GibbsChain:
    """A Markov chain over the topic assignments, with the priors of `model` held fixed.

    Args:
        model: Gives the topic count, the vocabulary size and the priors.
        offsets: Shape (rows + 1,): the token offsets of the rows.
        words: Shape (tokens,): the word index of each token.
        z: Shape (tokens,): the initial topic of each token.
        stream: Names the random stream; chains with different names are independent.
    """

    def __init__(self, model: tf.TopicModel, offsets: tf.Array, words: tf.Array, z: tf.Array, stream: str) -> None:
        self._topic_count, self._stream, self._sweep_count = model.topics, stream, 0
        self._alpha, self._beta = pad_to_lanes(np.maximum(model.alpha, tf.MIN_PRIOR)), max(model.beta, tf.MIN_PRIOR)
        n_wk = aligned_zeros((len(model.vocabulary), len(self._alpha)), np.int32)
        np.add.at(n_wk, (words, z), np.int32(1))
        n_k = n_wk.sum(0, np.int64)
        inverse_totals = pad_to_lanes(1 / (n_k[: model.topics] + len(n_wk) * self._beta))
        n_dk, cumulative = aligned_zeros(len(n_k), np.int32), aligned_zeros(len(n_k), np.float32)
        self.state = SamplerState(offsets, words, z.astype(np.uint16), n_wk, n_k, n_dk, inverse_totals, cumulative)

    def iter_batches(self, sweep_count: int) -> Iterator[Batch]:
        """Yield the arguments of the `sample_batch` calls that make `sweep_count` further sweeps."""
        bounds = tf.compute_shard_bounds(self.state.offsets, _CELLS_PER_CALL // len(self._alpha))
        for _ in range(sweep_count):
            self._sweep_count += 1
            yield from ((start, stop, make_key(self._stream, self._sweep_count)) for start, stop in bounds)

    def sample_batch(self, batch: Batch) -> None:
        """Resample the topic of each token in the rows of `batch`."""
        _sample_rows(*batch, self.state, self._alpha, self._beta, self._topic_count)

    def count_row_topics(self) -> tf.Csr:
        """Return the current topic counts, shape (rows, topics)."""
        cost_offsets = self.state.offsets + np.arange(len(self.state.offsets)) * self._topic_count
        bounds = tf.compute_shard_bounds(cost_offsets, _SHARD_CELLS)
        return tf.Csr.concat(self._count_shard(start, stop) for start, stop in bounds)

    def _count_shard(self, start: int, stop: int) -> tf.Csr:
        offsets, topic_count = self.state.offsets[start : stop + 1], self._topic_count
        cells = np.repeat(np.arange(stop - start) * topic_count, np.diff(offsets))
        cells += self.state.z[offsets[0] : offsets[-1]]
        counts = np.bincount(cells, minlength=(stop - start) * topic_count)
        return tf.Csr.of(counts.astype(np.int32).reshape(-1, topic_count))


@jit(allocates=False)
def _sample_rows(
    start: int, stop: int, key: np.uint64, state: SamplerState, alpha: Any, beta: float, topic_count: int
) -> None:
    offsets, words, z, n_wk, _, n_dk, inverse_totals, cumulative = state
    for row in range(start, stop):
        for k in range(topic_count):
            n_dk[k] = 0
        for i in range(offsets[row], offsets[row + 1]):
            n_dk[z[i]] += 1
        for i in range(offsets[row], offsets[row + 1]):
            word, prefetch_word = words[i], words[min(i + PREFETCH_DISTANCE, len(words) - 1)]
            _update_counts(state, word, z[i], -1, beta)
            lane_totals = splat(np.float32(0))
            for k in range(0, len(alpha), LANES):
                prefetch(n_wk, (prefetch_word, k))
                row_factor = (convert(load(n_dk, k), np.float32) + load(alpha, k)) * load(inverse_totals, k)
                lane_totals = fma(convert(load(n_wk, (word, k)), np.float32) + beta, row_factor, lane_totals)
                store(cumulative, k, lane_totals)
            z[i] = _sample_topic(lane_totals, cumulative, topic_count, draw_uniform(key, i))
            _update_counts(state, word, z[i], 1, beta)


@inline
def _update_counts(state: SamplerState, word: int, k: int, delta: int, beta: float) -> None:
    state.n_dk[k] += delta
    state.n_wk[word, k] += delta
    state.n_k[k] += delta
    state.inverse_totals[k] = 1 / (state.n_k[k] + len(state.n_wk) * beta)


@inline
def _sample_topic(lane_totals: Any, cumulative: Any, topic_count: int, uniform: Any) -> int:
    """Select a SIMD lane by `lane_totals`, and then a topic within that lane by `cumulative`."""
    lane_bounds = prefix_sum(lane_totals)
    target = uniform * lane_bounds[LANES - 1]
    topic = lane = min(count_true(lane_bounds <= target), LANES - 1, topic_count - 1)
    target -= lane_bounds[lane - 1] if lane else np.float32(0)
    for k in range(lane, topic_count - LANES, LANES):
        topic += LANES * (cumulative[k] <= target)  # branchless: the comparison is unpredictable
    return topic
