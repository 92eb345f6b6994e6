"""Encodes the term sequences and the postings of a segment, one shard of documents per task."""

from typing import NamedTuple

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.codec import CURSOR, LAST_PASSAGE, append_postings, encode_passages

MIN_SHARD_TOKENS = 1 << 18
MAX_SHARD_TOKENS = 1 << 22
_SIZE_ONLY = np.empty(0, np.uint8)


class TokenShard(NamedTuple):
    """The passages of consecutive documents. `offsets` delimits them in `words`."""

    words: Array
    offsets: Array
    passage_counts: Array
    first_passage: int


class EncodedTerms(NamedTuple):
    """The fields of `Segment` with these names, before their dtypes are narrowed."""

    lengths: Array
    frequencies: Array
    posting_sizes: Array
    postings: Array
    sequence_sizes: Array
    sequences: Array


class _EncodedShard(NamedTuple):
    """Its terms' values are in the order of `ranks`."""

    encoded: EncodedTerms
    ranks: Array
    last_passages: Array


def split_token_shards(words: Array, offsets: Array, passage_counts: Array, threads: int) -> list[TokenShard]:
    """Return a shard for each thread, within the size limits. A task's setup is linear in the vocabulary size."""
    passage_offsets, shards = tf.compute_offsets(passage_counts), []
    shard_tokens = min(max(MIN_SHARD_TOKENS, len(words) // threads + 1), MAX_SHARD_TOKENS)
    for start, stop in tf.compute_shard_bounds(offsets[passage_offsets], shard_tokens):
        bounds = offsets[passage_offsets[start] : passage_offsets[stop] + 1]
        shard_words, first_passage = words[bounds[0] : bounds[-1]], int(passage_offsets[start])
        shards.append(TokenShard(shard_words, bounds - bounds[0], passage_counts[start:stop], first_passage))
    return shards


def encode_shards(
    shards: list[TokenShard], word_ranks: Array, terms_by_rank: Array, is_content: Array, ctx: tf.Context
) -> EncodedTerms:
    """Return the encoding of all `shards`, which does not depend on their bounds.

    Args:
        shards: The tokens.
        word_ranks: The int32 rank of each word's term.
        terms_by_rank: The index of the term with each rank.
        is_content: For each term, whether it is not a function word.
        ctx: Runs the tasks, and allocates the postings.
    """
    states, frequencies = np.zeros((len(is_content), 4), np.int64), np.zeros(len(is_content), np.int64)
    sequences, shard_postings = tf.ArrayBuilder(np.uint8), tf.ArrayBuilder(np.uint8)
    lengths, sequence_sizes, directories = [], [], []
    for encoded, ranks, last_passages in ctx.map(_encode_shard, shards, word_ranks, is_content[terms_by_rank]):
        directory = terms_by_rank[ranks], np.cumsum(encoded.posting_sizes), last_passages
        frequencies[directory[0]] += encoded.frequencies
        append_postings(encoded.postings, *directory, states, _SIZE_ONLY)
        directories.append((len(shard_postings), directory))
        shard_postings.append(encoded.postings)
        sequences.append(encoded.sequences)
        lengths.append(encoded.lengths)
        sequence_sizes.append(encoded.sequence_sizes)
    offsets, data = tf.compute_offsets(states[:, CURSOR]), shard_postings.finish()
    states[:, CURSOR], states[:, LAST_PASSAGE], postings = offsets[:-1], 0, ctx.array(offsets[-1], np.uint8)
    for start, directory in directories:
        append_postings(data[start:], *directory, states, postings)
    return EncodedTerms(
        np.concatenate(lengths),
        frequencies,
        np.diff(offsets),
        postings,
        np.concatenate(sequence_sizes),
        sequences.finish(),
    )


def _encode_shard(shard: TokenShard, word_ranks: Array, is_content: Array) -> _EncodedShard:
    """A first pass sizes the postings and sequences, and a second fills them."""
    states, frequencies = np.zeros((len(is_content), 4), np.int64), np.zeros(len(is_content), np.int32)
    lengths, sequence_offsets = np.zeros(len(shard.offsets) - 1, np.int64), np.zeros(len(shard.offsets), np.int64)
    documents = np.repeat(np.arange(len(shard.passage_counts)), shard.passage_counts)
    inputs = shard.words, shard.offsets, shard.first_passage, word_ranks, documents, is_content
    outputs = states, np.empty(len(is_content) + 1, np.int32), frequencies, lengths, sequence_offsets
    encode_passages(*inputs, *outputs, _SIZE_ONLY, _SIZE_ONLY)
    ranks = np.flatnonzero(frequencies > 0)
    offsets = tf.compute_offsets(states[ranks, CURSOR])
    states[ranks, CURSOR], states[ranks, LAST_PASSAGE] = offsets[:-1], 0
    sequences, postings = np.empty(sequence_offsets[-1], np.uint8), np.empty(offsets[-1], np.uint8)
    encode_passages(*inputs, *outputs, sequences, postings)
    encoded = EncodedTerms(
        lengths, frequencies[ranks], np.diff(offsets), postings, np.diff(sequence_offsets), sequences
    )
    return _EncodedShard(encoded, ranks, states[ranks, LAST_PASSAGE])
