"""Find documents with the same text, and decide how many rows train for them."""

from itertools import pairwise

import numpy as np
lazy from xxhash import xxh3_64_intdigest

import topicflow as tf

_MIN_ANSWER_COPIES = 5
_MAX_ANSWER_TOKENS = 20
_SHARD_BYTES = 2 << 20


def hash_texts(texts: tf.Strings, ctx: tf.Context) -> tf.Array:
    """Return the uint64 hash of each text."""
    shards = (texts[start:stop] for start, stop in tf.compute_shard_bounds(texts.offsets, _SHARD_BYTES))
    return np.concatenate(list(ctx.map(_hash_shard, shards)))


def _hash_shard(texts: tf.Strings) -> tf.Array:
    utf8 = texts.utf8.read_all().data
    return np.array(
        [xxh3_64_intdigest(utf8[start:stop]) for start, stop in pairwise(texts.offsets.tolist())], np.uint64
    )


def find_originals(hashes: tf.Array) -> tf.Array:
    """Return, for each document, the int32 index of the first document with the same hash."""
    _, first_indices, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return first_indices[groups].astype(np.int32)


def add_duplicates(tokens: tf.Tokens, ids: tf.Strings, original: tf.Array) -> tf.Tokens:
    """Extend the `tokens` of a corpus's distinct documents to all of its documents, `ids`.

    A short text with many copies is a frequent answer rather than a reprint. It gets a row for each of its first
    ceil(sqrt(copies)) copies: enough to shape a topic, and too few to occupy several.
    """
    documents = np.flatnonzero(original == np.arange(len(ids))).astype(np.int32)[tokens.rows.document]
    tokens = tokens.replace(rows=tf.Rows(ids=ids, document=documents, original=original, spans=tokens.rows.spans))
    copy_counts = np.bincount(original, minlength=len(ids))
    is_short = tokens.rows.sum_by_document(np.diff(tokens.offsets)) <= _MAX_ANSWER_TOKENS
    answers = np.flatnonzero(is_short & (copy_counts[original] >= _MIN_ANSWER_COPIES))
    if not len(answers):
        return tokens
    answers = answers[np.argsort(original[answers], kind="stable")]
    ranks = np.arange(len(answers)) - np.searchsorted(original[answers], original[answers])
    has_rows = copy_counts > 0
    has_rows[answers[ranks < np.sqrt(copy_counts[original[answers]])]] = True
    rows, row_offsets = tokens.rows.get_document_rows(np.flatnonzero(has_rows))
    token_indices, offsets = tf.gather_ranges(tokens.offsets, rows)
    documents = np.repeat(np.flatnonzero(has_rows), np.diff(row_offsets)).astype(np.int32)
    spans = None if tokens.rows.spans is None else tokens.rows.spans[rows]
    return tokens.replace(
        rows=tokens.rows.replace(document=documents, spans=spans), words=tokens.words[token_indices], offsets=offsets
    )
