"""Count words by row, one shard at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import topicflow as tf
lazy from topicflow_text.token_kernels import count_row_frequencies

_SHARD_TOKENS = 1 << 19

type TokenShard = tuple[tf.Array, tf.Array]
"""Word indices, and the offsets of the rows in them."""


def iter_token_shards(words: tf.Array, offsets: tf.Array) -> Iterator[TokenShard]:
    """Split tokens into shards of whole rows with about 2**19 tokens each.

    Args:
        words: Word index of each token, shape (token_count,).
        offsets: Row offsets into `words`, shape (row_count + 1,).

    Yields:
        Each shard's words, and its row offsets, which start at 0.
    """
    for start, stop in tf.compute_shard_bounds(offsets, _SHARD_TOKENS):
        yield words[offsets[start] : offsets[stop]], offsets[start : stop + 1] - offsets[start]


def count_mapped_words(tokens: tf.Tokens, word_to_column: tf.Array, column_count: int, ctx: tf.Context) -> tf.Csr:
    """Count each row's words in the columns of another vocabulary.

    Args:
        tokens: The tokens to count.
        word_to_column: The column of each word of `tokens.vocabulary`, or a negative value to skip the word.
        column_count: Number of output columns.
        ctx: Runs the shards.

    Returns:
        int32 counts, shape (row_count, column_count).
    """
    columns = np.where(word_to_column < 0, column_count, word_to_column).astype(np.int32)
    return tf.Csr.concat(ctx.map(_count_shard, iter_token_shards(tokens.words, tokens.offsets), columns, column_count))


def count_document_frequencies(tokens: tf.Tokens, offsets: tf.Array, ctx: tf.Context) -> tf.Array:
    """Count the documents that contain each word.

    Args:
        tokens: The tokens to count.
        offsets: Offsets into `tokens.words` that delimit the documents. Pass `tokens.offsets` to count rows.
        ctx: Runs the shards.

    Returns:
        int64 frequencies, shape (vocabulary_size,).
    """
    frequencies = np.zeros(len(tokens.vocabulary), np.int64)
    for shard_frequencies in ctx.map(count_row_frequencies, iter_token_shards(tokens.words, offsets), len(frequencies)):
        frequencies += shard_frequencies
    return frequencies


def count_word_totals(tokens: tf.Tokens) -> tf.Array:
    """Return the number of occurrences of each word in `tokens`, as int64 with shape (vocabulary_size,)."""
    totals = np.zeros(len(tokens.vocabulary), np.int64)
    for words, _ in iter_token_shards(tokens.words, tokens.offsets):
        totals += np.bincount(words, minlength=len(totals))
    return totals


def _count_shard(shard: TokenShard, columns: tf.Array, column_count: int) -> tf.Csr:
    """Return the counts, shape (row_count, column_count). A word whose column is `column_count` is skipped."""
    words, offsets = columns.take(shard[0]), shard[1]
    column_bits = column_count.bit_length()
    # NumPy sorts 32-bit keys twice as fast, and a shard's (row, column) pairs usually fit in one.
    dtype: Any = np.uint32 if len(offsets) << column_bits <= 2**32 else np.uint64
    row_keys = np.arange(len(offsets), dtype=dtype) << dtype(column_bits)
    keys = (np.repeat(row_keys[:-1], np.diff(offsets)) | words.astype(dtype))[words < column_count]
    keys.sort()
    is_run_start = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_run_start[1:-1])
    run_offsets = np.flatnonzero(is_run_start)
    keys = keys[run_offsets[:-1]]
    return tf.Csr(
        indptr=np.searchsorted(keys, row_keys),
        indices=(keys & dtype((1 << column_bits) - 1)).astype(np.int32),
        data=np.diff(run_offsets).astype(np.int32),
        columns=column_count,
    )
