"""The Markov chain over the whole corpus. Shards stay on their workers; word slices and topic totals are sent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import batched, pairwise

import numpy as np
from scipy.sparse import csr_array, vstack

import topicflow as tf
from topicflow_gibbs.count_histograms import CountHistograms, build_histogram, merge_histograms
from topicflow_gibbs.dense_sampler import DenseShard
from topicflow_gibbs.options import KernelName, ShardCount
from topicflow_gibbs.partition import Partition, choose_shard_count, compute_margins
from topicflow_gibbs.schedule import CorpusSize
from topicflow_gibbs.shard import Shard, SweepParameters, WordSlice
from topicflow_gibbs.slice_rotation import open_slice_rotation
from topicflow_gibbs.sparse_sampler import SparseShard
from topicflow_kernels.random import make_key

_MAX_DENSE_TOPICS = 224
_MAX_DENSE_ENTRIES_PER_TOKEN = 64
_BYTES_PER_TOKEN = 14
_BYTES_PER_NONZERO_COUNT = 24
# The over-relaxation shift varies by sweep, so that tokens do not oscillate between the same two topics.
_MIN_RELAXATION = 0.4
_RELAXATION_RANGE = 0.2


class ChainState(tf.Artifact, stored_name="topicflow_gibbs.ChainState"):
    """The mutable state of a `Chain`, for checkpoints."""

    n_k: tf.Array
    word_arrays: list[list[tf.Array]]
    shard_states: list[list[tf.Array]]
    assigned_tier_count: int
    sample_count: int


class Chain:
    """A collapsed Gibbs sampler for LDA with given priors. Its methods must be called inside `open_shards`.

    Args:
        counts: Integer word counts, of shape (rows, V).
        pseudo_counts: A matrix of shape (V, K) that is added to n_wk during sampling and excluded from all results.
        kernel: The sampler to use. Fractional pseudo-counts always use the dense one.
        shard_count: Requested number of shards.

    Raises:
        UserError: A row or a word has more than 2^31 - 1 tokens.
    """

    def __init__(self, counts: tf.Csr, pseudo_counts: csr_array, kernel: KernelName, shard_count: ShardCount) -> None:
        row_lengths, word_frequencies = compute_margins(counts)
        token_count, topic_count = int(row_lengths.sum()), pseudo_counts.shape[1]
        self._shard_type = _choose_shard_type(kernel, len(counts), token_count, pseudo_counts)
        if shard_count == "auto":
            shard_count = choose_shard_count(token_count, self._shard_type.estimate_token_cost(topic_count))
        self._partition = Partition.from_margins(row_lengths, word_frequencies, pseudo_counts, shard_count)
        max_table_rows = max(np.diff(self._partition.row_bounds).max(), self._partition.group_size)
        if max_table_rows * DenseShard.get_padded_width(2 * topic_count) >= 2**31:
            if self._partition.has_fractional_counts:
                raise tf.UserError(f"a shard has {max_table_rows:,} rows, too many for a list as beta; increase shards")
            self._shard_type = SparseShard  # the dense offsets are 32-bit, and must allow for extra topics
        self.corpus_size = CorpusSize(token_count, int((row_lengths > 0).sum()), counts.columns)
        self._counts, self._pseudo_counts, self._row_lengths = counts, pseudo_counts.copy(), row_lengths
        self._max_nonzero_counts = sum(
            int(np.minimum(margin, topic_count).sum()) for margin in (row_lengths, word_frequencies)
        )

    @contextmanager
    def open_shards(
        self, ctx: tf.Context, topic_count: int, row_fractions: Sequence[float], state: ChainState | None = None
    ) -> Iterator[None]:
        """Place the shards on the workers of `ctx` for the duration of the block.

        Args:
            ctx: The stage's context.
            topic_count: Number of topics to sample.
            row_fractions: The fraction of the rows in the first tier, in the first two tiers, and so on up to 1.
            state: A state with `topic_count` topics to resume from. By default, all tokens are unassigned.

        Raises:
            UserError: The estimated memory use exceeds the available memory.
        """
        self.n_k = state.n_k.copy() if state else np.zeros(topic_count, np.int64)
        self._assigned_tier_count, self._sample_count = (
            (state.assigned_tier_count, state.sample_count) if state else (0, 0)
        )
        self._partition = replace(self._partition, tier_count=len(row_fractions))
        self._set_topic_count(topic_count)
        partition, shard_type = self._partition, self._shard_type
        table_bytes = shard_type.estimate_table_bytes(partition) + _BYTES_PER_NONZERO_COUNT * self._max_nonzero_counts
        ctx.require_memory(
            _BYTES_PER_TOKEN * self.corpus_size.token_count + table_bytes,
            "use `lda-variational`, whose memory does not grow with the token count, or fewer topics or words",
        )
        tiers = np.searchsorted(row_fractions, np.random.default_rng(0).random(len(self._counts))).astype(np.uint8)
        self._length_histograms = [build_histogram(self._row_lengths[tiers == t]) for t in range(len(row_fractions))]
        shards, word_slices, pseudo_counts = [], [], partition.split_words(self._pseudo_counts)
        for p, (start, stop) in enumerate(pairwise(partition.row_bounds)):
            rows, shard_state = self._counts.slice(start, stop), state.shard_states[p] if state else None
            shards.append(shard_type(p, rows, tiers[start:stop], partition, pseudo_counts[p], shard_state))
            arrays = state.word_arrays[p] if state else shard_type.create_word_arrays(partition, p, pseudo_counts[p])
            word_slices.append(WordSlice(p, list(arrays)))
        with open_slice_rotation(shards, word_slices, ctx) as self._rotation:
            self._rotation.map_shards(shard_type.initialize)
            yield

    def run_sweep(
        self, alpha: tf.Array, beta: float, random_seed: str, *, over_relax: bool = False, tier_count: int = 1
    ) -> None:
        """Sample the topic of every token of the leading row tiers once.

        The shards add up their changes to the topic totals after each half of the rounds.

        Args:
            alpha: Document-topic prior, of shape (K,).
            beta: Topic-word prior.
            random_seed: Determines the sweep's random numbers. It must differ between sweeps.
            over_relax: Whether to over-relax the draws. A sweep that adds a tier never does.
            tier_count: Number of tiers to sample. It must not decrease between sweeps.
        """
        topic_count, beta, key = len(alpha), max(beta, tf.MIN_PRIOR), make_key(random_seed)
        width, masks = self._shard_type.get_padded_width(topic_count), self._rotation.masks
        padded_alpha, prior_totals, n_k = np.zeros(width, np.float32), np.full(width, np.inf), np.zeros(width, np.int64)
        padded_alpha[:topic_count] = np.maximum(alpha, tf.MIN_PRIOR)
        prior_totals[:topic_count] = self._counts.columns * beta + self._pseudo_count_totals
        n_k[:topic_count] = self.n_k
        is_relaxed = over_relax and tier_count == self._assigned_tier_count
        relaxation = _MIN_RELAXATION + _RELAXATION_RANGE * int(key) / 2**64 if is_relaxed else 0.0
        for half in batched(masks, max(1, len(masks) // 2), strict=True):
            capped_n_k = np.minimum(n_k, 2**30).astype(np.int32)
            parameters = SweepParameters(
                alpha=padded_alpha,
                beta=np.float32(beta),
                n_k=capped_n_k,
                denominator_offsets=(n_k - capped_n_k + prior_totals).astype(np.float32),
                relaxation=np.float32(relaxation),
                key=key,
                first_mask=half[0],
                tier_count=tier_count,
                assigned_tier_count=self._assigned_tier_count,
            )
            for shard_n_k in self._rotation.run_rounds(half, self._shard_type.sample_block, parameters):
                n_k += shard_n_k - capped_n_k
        self.n_k, self._assigned_tier_count = n_k[:topic_count], tier_count

    def accumulate_sample(self) -> None:
        """Include the current sample in the average."""
        self._rotation.map_shards(self._shard_type.accumulate_sample)
        self._sample_count += 1

    def build_histograms(self) -> CountHistograms:
        """Return the count histograms of the current sample."""
        row_parts, word_parts = zip(*self._rotation.map_shards(self._shard_type.build_histograms), strict=True)
        return CountHistograms(
            row_counts=merge_histograms(row_parts),
            word_counts=merge_histograms(word_parts),
            row_lengths=merge_histograms(self._length_histograms[: self._assigned_tier_count]),
            n_k=self.n_k,
            vocabulary_size=self._counts.columns,
        )

    def compute_topic_overlaps(self) -> tf.Array:
        """Return sum_d sqrt(n_dj n_dk) + sum_w sqrt(n_wj n_wk) for each pair of topics, of shape (K, K)."""
        return np.sum(self._rotation.map_shards(self._shard_type.compute_overlaps), axis=0, dtype=np.float64)

    def remap_topics(self, topic_mapping: tf.Array, topic_count: int) -> None:
        """Relabel topic k as `topic_mapping[k]`, and resize the chain to `topic_count` topics.

        Topics with pseudo-counts must map to themselves. All tiers must be assigned, and no sample accumulated.
        """
        self._set_topic_count(topic_count)
        self._rotation.map_shards(self._shard_type.remap_topics, topic_mapping, self._partition)
        self.n_k = np.bincount(topic_mapping, self.n_k, topic_count).astype(np.int64)

    def get_state(self) -> ChainState:
        """Return the current state. With local workers, its arrays are views that later sweeps modify."""
        shard_states, word_arrays = zip(*self._rotation.map_shards(_get_state), strict=True)
        return ChainState(
            n_k=self.n_k,
            word_arrays=list(word_arrays),
            shard_states=list(shard_states),
            assigned_tier_count=self._assigned_tier_count,
            sample_count=self._sample_count,
        )

    def get_results(self) -> tuple[tf.Csr, tf.Csr, tf.Array]:
        """End sampling, and return the mean n_wk and n_dk of the accumulated samples, and the last assignments.

        One sample has int32 counts. A mean is float32, or float64 if float32 could not represent the largest count.
        """
        partition, sample_count = self._partition, self._sample_count
        dtype = np.int32 if sample_count == 1 else np.float32 if partition.max_count < 2**24 else np.float64
        results = self._rotation.map_shards(self._shard_type.get_result, sample_count, dtype)
        row_counts, word_counts, assignments = zip(*results, strict=True)
        return (
            tf.Csr.of(vstack(word_counts, "csr")[partition.stacked_word_indices]),
            tf.Csr.of(vstack(row_counts, "csr")),
            np.concatenate(assignments),
        )

    def _set_topic_count(self, topic_count: int) -> None:
        self._partition = replace(self._partition, topic_count=topic_count)
        self._pseudo_counts.resize((self._counts.columns, topic_count))
        self._pseudo_count_totals = self._pseudo_counts.sum(0)


def _choose_shard_type(kernel: KernelName, row_count: int, token_count: int, pseudo_counts: csr_array) -> type[Shard]:
    topic_count = pseudo_counts.shape[1]
    max_dense_entries = max(_MAX_DENSE_ENTRIES_PER_TOKEN * token_count, 1 << 22)
    prefers_dense = topic_count <= _MAX_DENSE_TOPICS and row_count * topic_count <= max_dense_entries
    is_dense = kernel == "dense" or (kernel == "auto" and prefers_dense) or (pseudo_counts.data % 1).any()
    return DenseShard if is_dense else SparseShard


def _get_state(shard: Shard, word_slice: WordSlice) -> tuple[list[tf.Array], list[tf.Array]]:
    return shard.get_state(), list(word_slice.arrays)
