"""Co-occurrence statistics of each topic's top words, over rows or sliding windows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

import topicflow as tf
lazy from topicflow_evaluate.sliding_window import count_windows

_SHARD_CELLS = 1 << 22


class CooccurrenceStats(NamedTuple):
    """The probability that two top words of a topic occur in the same context (a row or a window)."""

    joint: tf.Array
    """Shape (topics, words, words): p(i, j), with p(i) on the diagonal. Shorter topics are padded with zeros."""
    word_counts: tf.Array
    """Shape (topics,): the number of top words of each topic."""

    @property
    def marginal(self) -> tf.Array:
        """Shape (topics, words): p(i)."""
        return np.diagonal(self.joint, axis1=1, axis2=2)

    def average_pairs(self, values: tf.Array) -> tf.Array:
        """Return each topic's mean of `values[k, i, j]` over j < i, or 0 if it has fewer than two words."""
        ranks = np.arange(self.joint.shape[1])
        is_pair = (ranks[:, None] > ranks) & (ranks[:, None] < self.word_counts[:, None, None])
        return np.sum(values, (1, 2), where=is_pair) / np.maximum(is_pair.sum((1, 2)), 1)


def count_row_cooccurrences(
    topics: Sequence[Sequence[str]], bow: tf.Bow, ctx: tf.Context | None = None
) -> CooccurrenceStats:
    """Return co-occurrence statistics with each non-empty row of `bow` as a context. Does not import Numba.

    Args:
        topics: The top words of each topic, in rank order.
        bow: The reference corpus. A row is a document, or a passage of a long document.
        ctx: Runs the shards; by default a new context.
    """
    term_by_word, topic_terms = _index_terms(topics, bow.vocabulary)
    # A shard takes one bit for each top word and row, so its row count bounds the memory.
    shard_rows = 64 * max(1, min(256, _SHARD_CELLS // max(1, topic_terms.size)))
    shards = (bow.counts.slice(start, start + shard_rows) for start in range(0, len(bow.counts), shard_rows))
    shard_counts = (ctx or tf.Context()).map(_count_rows, shards, term_by_word, topic_terms)
    return _merge_counts(topics, topic_terms, shard_counts)


def count_window_cooccurrences(
    topics: Sequence[Sequence[str]],
    tokens: tf.Tokens,
    window_size: int,
    ctx: tf.Context | None = None,
    gensim_compatible: bool = False,
) -> CooccurrenceStats:
    """Return co-occurrence statistics with each sliding window of a document as a context.

    Args:
        topics: The top words of each topic, in rank order.
        tokens: The reference corpus.
        window_size: Tokens per window. A shorter document is one context, and an empty document is none.
        ctx: Runs the shards; by default a new context.
        gensim_compatible: Count as gensim does: an empty document is a context, and a word is dropped when any of
            its occurrences leaves the window, even if another occurrence is still inside.
    """
    term_by_word, topic_terms = _index_terms(topics, tokens.vocabulary)
    rows = tokens.rows
    is_counted = (rows.original == np.arange(len(rows.ids))) | (
        np.diff(rows.row_offsets) > 0
    )  # a duplicate may have rows
    offsets = np.append(tokens.offsets[rows.row_offsets[:-1][is_counted]], tokens.offsets[-1])
    shards = (
        (tokens.words[offsets[start] : offsets[stop]], offsets[start : stop + 1] - offsets[start])
        for start, stop in tf.compute_shard_bounds(offsets, _SHARD_CELLS // 4)
    )
    ctx = ctx or tf.Context()
    shard_counts = ctx.map(count_windows, shards, term_by_word, topic_terms, window_size, gensim_compatible)
    return _merge_counts(topics, topic_terms, shard_counts)


def _index_terms(topics: Sequence[Sequence[str]], vocabulary: tf.Strings) -> tuple[tf.Array, tf.Array]:
    """Assign consecutive term indices to the distinct top words.

    Returns:
        The term index of each vocabulary word, shape (vocabulary,), and of each top word, shape (topics, words).
        The index is -1 for other words, for padding, and for top words that are not in `vocabulary`.
    """
    word_indices = np.full((len(topics), max(map(len, topics), default=0)), -1)
    for row, words in zip(word_indices, topics, strict=True):
        row[: len(words)] = vocabulary.find(words)
    distinct_words = np.unique(word_indices[word_indices >= 0])
    term_by_word = np.full(len(vocabulary) + 1, -1, np.int32)
    term_by_word[distinct_words] = np.arange(len(distinct_words))
    return term_by_word[:-1], term_by_word[word_indices]


def _merge_counts(
    topics: Sequence[Sequence[str]], topic_terms: tf.Array, shard_counts: Iterable[tuple[tf.Array, int]]
) -> CooccurrenceStats:
    pair_counts = np.zeros((*topic_terms.shape, topic_terms.shape[1]), np.int64)
    context_count = 0
    for shard_pair_counts, shard_context_count in shard_counts:
        pair_counts += shard_pair_counts
        context_count += shard_context_count
    return CooccurrenceStats(pair_counts / max(context_count, 1), np.array([len(words) for words in topics]))


def _count_rows(counts: tf.Csr, term_by_word: tf.Array, topic_terms: tf.Array) -> tuple[tf.Array, int]:
    """Return a shard's pair counts and its number of non-empty rows, using a bitset of rows for each term."""
    terms = term_by_word[counts.indices]
    rows, terms = counts.get_entry_rows()[terms >= 0], terms[terms >= 0]
    # The last bitset stays empty: term index -1 selects it.
    bitsets = np.zeros((int(topic_terms.max(initial=-1)) + 2, -(-len(counts) // 64)), np.uint64)
    row_bits = np.uint64(1) << (rows % 64).astype(np.uint64)
    np.add.at(bitsets.ravel(), terms * np.int64(bitsets.shape[1]) + rows // 64, row_bits)
    topic_bitsets = bitsets[topic_terms]
    pair_counts = np.zeros((*topic_terms.shape, topic_terms.shape[1]), np.int64)
    for i in range(topic_terms.shape[1]):
        intersections = topic_bitsets[:, i:] & topic_bitsets[:, i, None]
        pair_counts[:, i, i:] = pair_counts[:, i:, i] = np.bitwise_count(intersections).sum(2)
    return pair_counts, int(np.count_nonzero(np.diff(counts.indptr)))
