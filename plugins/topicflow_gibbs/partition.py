"""Partitioning of the corpus into P x P blocks, for deterministic parallel sampling.

The rows are split into P shards and the words into P groups. The blocks of one round share no row and no word.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

import topicflow as tf
from topicflow_kernels.jit import jit

_MIN_BLOCK_COST = 2e6
_TARGET_BLOCK_COST = 3e6
_MAX_SHARDS_BY_COST = 64
_MAX_BLOCK_TOKENS = 1 << 19
_MAX_SHARD_TOKENS = 1 << 30  # token indices within a shard are 32-bit
_MAX_COUNT = 2**31 - 1


@dataclass(frozen=True)
class Partition:
    """The assignment of rows to shards and of words to groups, which is independent of the number of workers.

    Attributes:
        topic_count: Current number of topics, K.
        word_groups: Group of each word, uint16, of shape (V,).
        word_indices: Index of each word within its group, uint32, of shape (V,).
        row_bounds: Shard p contains rows `row_bounds[p]:row_bounds[p + 1]`. Shape (P + 1,).
        word_frequencies: Tokens plus pseudo-counts of each word, of shape (P, group_size).
        max_row_length: Number of tokens in the longest row.
        has_fractional_counts: Whether any pseudo-count is fractional.
        tier_count: Number of row tiers. A sweep may sample only the leading ones.
    """

    topic_count: int
    word_groups: tf.Array
    word_indices: tf.Array
    row_bounds: tf.Array
    word_frequencies: tf.Array
    max_row_length: int
    has_fractional_counts: bool
    tier_count: int = 1

    @classmethod
    def from_margins(
        cls, row_lengths: tf.Array, word_frequencies: tf.Array, pseudo_counts: csr_array, shard_count: int
    ) -> Self:
        """Return a partition whose shards, and whose groups, have about equal numbers of tokens.

        Args:
            row_lengths: Tokens per row, of shape (rows,).
            word_frequencies: Tokens per word, of shape (V,).
            pseudo_counts: What is added to n_wk during sampling, of shape (V, K).
            shard_count: Requested P. It is raised to fit the shard size limit, capped by the rows and by V, and
                rounded up to a power of two.

        Raises:
            UserError: A row or a word has more than 2^31 - 1 tokens.
        """
        totals = word_frequencies + np.ceil(pseudo_counts.sum(1)).astype(np.int64)
        max_count = max(row_lengths.max(), totals.max())
        if max_count > _MAX_COUNT:
            raise tf.UserError(
                f"one word or row has {max_count:,} tokens, but the limit is {_MAX_COUNT:,}; remove or split it"
            )
        token_count, row_count, word_count = int(row_lengths.sum()), len(row_lengths), len(word_frequencies)
        shard_count = min(max(shard_count, token_count // _MAX_SHARD_TOKENS + 1), row_count, word_count)
        shard_count = 1 << (shard_count - 1).bit_length()

        ranks = np.empty(word_count, np.int32)
        ranks[np.argsort(-word_frequencies, kind="stable")] = np.arange(word_count)
        word_indices, remainders = np.divmod(ranks, shard_count)
        word_groups = np.where(word_indices % 2, shard_count - 1 - remainders, remainders)  # serpentine order
        grouped_totals = np.zeros((shard_count, word_indices.max() + 1), np.int64)
        grouped_totals[word_groups, word_indices] = totals

        token_bounds = np.arange(1, shard_count) * (token_count / shard_count)
        return cls(
            topic_count=pseudo_counts.shape[1],
            word_groups=word_groups.astype(np.uint16),
            word_indices=word_indices.astype(np.uint32),
            row_bounds=np.r_[0, np.searchsorted(np.cumsum(row_lengths), token_bounds, side="right"), row_count],
            word_frequencies=grouped_totals,
            max_row_length=int(row_lengths.max()),
            has_fractional_counts=bool((pseudo_counts.data % 1).any()),
        )

    @property
    def shard_count(self) -> int:
        """P, the number of shards and of word groups."""
        return len(self.word_frequencies)

    @property
    def group_size(self) -> int:
        """The number of words in the largest group. Smaller groups are padded to it."""
        return self.word_frequencies.shape[1]

    @property
    def max_count(self) -> int:
        """An upper bound on every n_dk and n_wk."""
        return max(self.max_row_length, int(self.word_frequencies.max()))

    @property
    def stacked_word_indices(self) -> tf.Array:
        """The index of each word in the concatenation of the padded groups."""
        return self.word_groups.astype(np.int64) * self.group_size + self.word_indices

    def split_words(self, word_counts: csr_array) -> list[csr_array]:
        """Return the rows of `word_counts`, of shape (V, K), by group, each of shape (group_size, K)."""
        entries, size = word_counts.tocoo(), self.group_size
        coordinates = self.stacked_word_indices[entries.row], entries.col
        stacked = csr_array((entries.data, coordinates), shape=(self.shard_count * size, self.topic_count))
        return [stacked[start : start + size] for start in range(0, stacked.shape[0], size)]


def choose_shard_count(token_count: int, token_cost: float) -> int:
    """Return the default P, a power of two.

    Each block has a fixed dispatch overhead. P = 2 accepts smaller blocks, since few machines have a single core.

    Args:
        token_count: Number of tokens in the corpus.
        token_cost: Time per token, in units of one topic evaluation by the dense kernel.
    """
    total_cost = token_count * token_cost
    count_by_cost = max(
        min(math.sqrt(total_cost / _MIN_BLOCK_COST), 2),
        min(math.sqrt(total_cost / _TARGET_BLOCK_COST), _MAX_SHARDS_BY_COST),
    )
    count_by_size = 2 * math.sqrt(token_count / _MAX_BLOCK_TOKENS)
    return 1 << int(math.log2(max(1, count_by_cost, count_by_size)))


def compute_margins(counts: tf.Csr) -> tuple[tf.Array, tf.Array]:
    """Return the int64 row sums, of shape (rows,), and column sums, of shape (V,), of `counts`."""
    row_lengths, word_frequencies = np.zeros(len(counts), np.int64), np.zeros(counts.columns, np.int64)
    _accumulate_margins(counts.indptr, counts.indices, counts.data, row_lengths, word_frequencies)
    return row_lengths, word_frequencies


@jit(allocates=False)
def _accumulate_margins(
    indptr: tf.Array, indices: tf.Array, data: tf.Array, row_lengths: tf.Array, word_frequencies: tf.Array
) -> None:
    for row in range(len(indptr) - 1):
        length = 0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            length += data[entry]
            word_frequencies[np.uint32(indices[entry])] += data[entry]
        row_lengths[row] = length
