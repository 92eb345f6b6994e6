"""The base class of the dense and sparse samplers: the tokens of a range of rows, resident on one worker."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

import topicflow as tf
from topicflow_gibbs.count_histograms import Histogram, build_histogram, build_topic_histogram
from topicflow_gibbs.partition import Partition
from topicflow_gibbs.token_sorting import accumulate_segment_sizes, scatter_tokens
from topicflow_gibbs.topic_overlaps import compute_overlaps
from topicflow_kernels.random import make_key
from topicflow_kernels.simd import aligned_zeros

_SEGMENT_PADDING = 64  # unused tokens after each segment, so that kernels can load and store full vectors past its end
_CACHE_LINE_PADDING = 32
_TOKENS_PER_KERNEL_CALL = 1 << 18  # a kernel call cannot be interrupted


def allocate_scratch(size: int, dtype: DTypeLike) -> tf.Array:
    """Return zeros of shape (size,) that share no cache line with other data, which prevents false sharing."""
    return aligned_zeros(size + 2 * _CACHE_LINE_PADDING, dtype)[_CACHE_LINE_PADDING:-_CACHE_LINE_PADDING]


class WordSlice(NamedTuple):
    """The part of the word-topic table for one word group, in the sampler's own layout. It rotates between shards."""

    group: int
    arrays: list[tf.Array]


class SweepParameters(NamedTuple):
    """The inputs of the rounds between two merges of the topic totals. Arrays have the sampler's padded width.

    Attributes:
        alpha: Document-topic prior, float32.
        beta: Topic-word prior.
        n_k: Topic totals, int32, capped at 2^30 so that increments cannot overflow.
        denominator_offsets: The uncapped n_k + V beta minus the field `n_k`, float32. It is infinite in the padding,
            which therefore has zero weight.
        relaxation: Over-relaxation shift, as a fraction of a token's total weight. Zero gives independent draws.
        key: Key of the sweep's random numbers.
        first_mask: The mask of the first of these rounds.
        tier_count: The number of leading row tiers to sample.
        assigned_tier_count: The number of leading row tiers whose tokens already have topics.
    """

    alpha: tf.Array
    beta: np.float32
    n_k: tf.Array
    denominator_offsets: tf.Array
    relaxation: np.float32
    key: np.uint64
    first_mask: int
    tier_count: int
    assigned_tier_count: int


class ShardResult(NamedTuple):
    """The mean n_dk of a shard's rows, the mean n_wk of its word group, and its last assignments."""

    row_counts: csr_array
    word_counts: csr_array
    assignments: tf.Array


class Shard(ABC):
    """The tokens of a range of rows and their topic assignments `z`. A segment has those of one word group and tier.

    A method with the parameter `word_slice` takes the slice of group `index`, except for `sample_block`.

    Args:
        index: The shard's index in `partition`.
        counts: Its rows.
        row_tiers: The tier of each of its rows.
        pseudo_counts: What the slice of group `index` holds in addition to n_wk, of shape (group_size, K).
        initial_state: A result of `get_state` to resume from.
    """

    z: tf.Array

    def __init__(
        self,
        index: int,
        counts: tf.Csr,
        row_tiers: tf.Array,
        partition: Partition,
        pseudo_counts: csr_array,
        initial_state: list[tf.Array] | None,
    ) -> None:
        self.index, self.counts, self.partition = index, counts, partition
        self._row_tiers, self._pseudo_counts, self._initial_state = row_tiers, pseudo_counts, initial_state

    @staticmethod
    @abstractmethod
    def get_padded_width(topic_count: int) -> int:
        """Return the length of a per-topic vector, including padding."""

    @staticmethod
    @abstractmethod
    def estimate_token_cost(topic_count: int) -> int:
        """Return the time per token, in units of one topic evaluation by the dense kernel."""

    @staticmethod
    @abstractmethod
    def estimate_table_bytes(partition: Partition) -> int:
        """Return the total size of the count tables of all shards."""

    @staticmethod
    @abstractmethod
    def create_word_arrays(partition: Partition, group: int, counts: csr_array) -> list[tf.Array]:
        """Return the arrays of the slice of `group`, initialized to `counts`, of shape (group_size, K)."""

    @abstractmethod
    def lay_out_tokens(self) -> None:
        """Fill `token_words` and `token_positions` with `sort_tokens`, and allocate `z`."""

    @abstractmethod
    def allocate_tables(self) -> None:
        """Allocate the arrays whose size depends on the topic count."""

    @abstractmethod
    def sample_tokens(
        self, start: int, stop: int, is_assigned: bool, word_slice: WordSlice, parameters: SweepParameters
    ) -> None:
        """Resample tokens `start:stop` of one segment, and update `word_slice` and `self.n_k` in place."""

    @abstractmethod
    def get_row_counts(self) -> csr_array:
        """Return n_dk, of shape (rows in the shard, K)."""

    @abstractmethod
    def get_word_counts(self, word_slice: WordSlice) -> csr_array:
        """Return the contents of `word_slice`, pseudo-counts included, of shape (group_size, K)."""

    @abstractmethod
    def accumulate_sample(self, word_slice: WordSlice) -> None:
        """Add the current sample to the sums."""

    @abstractmethod
    def get_sample_sums(self) -> tuple[csr_array, csr_array]:
        """Return the row counts and the word counts, each summed over the accumulated samples."""

    @abstractmethod
    def get_state(self) -> list[tf.Array]:
        """Return the arrays that sampling and accumulation modify, without copying them."""

    @abstractmethod
    def set_state(self, state: list[tf.Array]) -> None:
        """Restore a result of `get_state`."""

    @abstractmethod
    def finalize_assignments(self) -> tf.Array:
        """Return each token's topic in bag-of-words order. The shard cannot be sampled afterwards."""

    def initialize(self, _: WordSlice) -> None:
        """Allocate all arrays. This runs on the worker, so that they are never transferred."""
        counts, partition = self.counts, self.partition
        sizes = np.zeros((partition.tier_count, partition.shard_count), np.int64)
        accumulate_segment_sizes(
            counts.indptr, counts.indices, counts.data, self._row_tiers, partition.word_groups, sizes
        )
        offsets = tf.compute_offsets(sizes.ravel() + _SEGMENT_PADDING)
        self._segment_starts = offsets[:-1].reshape(sizes.shape)
        self.segment_bounds = list(zip(offsets[:-1].tolist(), (offsets[:-1] + sizes.ravel()).tolist(), strict=True))
        self.token_count = int(sizes.sum())
        self.token_words, self.token_positions = np.zeros((2, offsets[-1]), np.uint32)
        self.lay_out_tokens()
        self.allocate_tables()
        if self._initial_state:
            self.set_state(self._initial_state)
            self._initial_state = None

    def sort_tokens(self, *, by_row: bool) -> None:
        """Fill `token_words` and `token_positions` by segment, in bag-of-words order within each segment.

        A token's word is its index within its group. Its position is its row if `by_row`, or else its own index.
        """
        scatter_tokens(
            self.counts.indptr,
            self.counts.indices,
            self.counts.data,
            self._row_tiers,
            self.partition.word_groups,
            self.partition.word_indices,
            self._segment_starts.copy(),
            by_row,
            self.token_words,
            self.token_positions,
        )

    def sample_block(self, word_slice: WordSlice, parameters: SweepParameters) -> tf.Array:
        """Resample the tokens of the slice's group. Return `parameters.n_k` plus this shard's changes to it."""
        group = word_slice.group
        if group == self.index ^ parameters.first_mask:
            self.n_k = allocate_scratch(len(parameters.n_k), np.int32)
            self.n_k[:] = parameters.n_k
            self.key = make_key(int(parameters.key), self.index)
        segments = self.segment_bounds[group :: self.partition.shard_count]
        for tier, (segment_start, segment_stop) in enumerate(segments[: parameters.tier_count]):
            for start in range(segment_start, segment_stop, _TOKENS_PER_KERNEL_CALL):
                stop = min(start + _TOKENS_PER_KERNEL_CALL, segment_stop)
                self.sample_tokens(start, stop, tier < parameters.assigned_tier_count, word_slice, parameters)
        return self.n_k

    def remap_topics(self, word_slice: WordSlice, topic_mapping: tf.Array, partition: Partition) -> None:
        """Relabel topic k as `topic_mapping[k]`. `partition` differs from the current one only in `topic_count`."""
        n_wk, shape = self.get_word_counts(word_slice), (partition.group_size, partition.topic_count)
        n_wk = csr_array((n_wk.data, topic_mapping[n_wk.indices], n_wk.indptr), shape)
        n_wk.sum_duplicates()
        word_slice.arrays[:] = self.create_word_arrays(partition, self.index, n_wk)
        self._pseudo_counts.resize(shape)
        self.partition, self.z = partition, topic_mapping.astype(np.uint16)[self.z]
        self.allocate_tables()

    def build_histograms(self, word_slice: WordSlice) -> tuple[Histogram, Histogram]:
        n_wk = self._subtract_pseudo_counts(self.get_word_counts(word_slice), 1)
        return build_topic_histogram(self.get_row_counts()), build_histogram(n_wk.data)

    def compute_overlaps(self, word_slice: WordSlice) -> tf.Array:
        return compute_overlaps(self.get_row_counts()) + compute_overlaps(self.get_word_counts(word_slice))

    def get_result(self, _: WordSlice, sample_count: int, dtype: DTypeLike) -> ShardResult:
        """The shard cannot be sampled afterwards."""
        row_sums, word_sums = self.get_sample_sums()
        word_sums = self._subtract_pseudo_counts(word_sums, sample_count)
        for sums in row_sums, word_sums:
            sums.sort_indices()
            sums.data = (sums.data / sample_count).astype(dtype)
        return ShardResult(row_sums, word_sums, self.finalize_assignments())

    def _subtract_pseudo_counts(self, word_sums: csr_array, sample_count: int) -> csr_array:
        """Return integer counts. Rounding removes the error of fractional pseudo-counts in a float32 table."""
        if self._pseudo_counts.nnz:
            word_sums = (word_sums - sample_count * self._pseudo_counts).rint()
            word_sums.eliminate_zeros()
        word_sums.data = word_sums.data.astype(np.int64, copy=False)
        return word_sums
