"""The most probable topic of each token, given the topic counts of its passage.

The counts come from the fitted model, so the assignments agree with the displayed shares, and no inference or JIT
compilation is needed.
"""

from collections.abc import Iterator

import numpy as np

import topicflow as tf

_MAX_SHARD_CELLS = 1 << 22  # tokens x topics


def assign_word_topics(model: tf.TopicModel, tokens: tf.Tokens, topic_counts: tf.Csr) -> list[tf.Array]:
    """Assign a topic to each token that is in the model's vocabulary.

    Args:
        model: The fitted model.
        tokens: The tokenized texts, with `spans`.
        topic_counts: Shape (texts, topics).

    Returns:
        For each text, an array of shape (known tokens, 3) with the columns start offset, end offset and topic.
    """
    word_indices = model.vocabulary.find(tokens.vocabulary)
    is_known = np.append(np.diff(model.word_counts.indptr) > 0, False)[word_indices]
    known_vocabulary = tokens.vocabulary.take(np.flatnonzero(is_known))
    tokens = tokens.recode(np.where(is_known, np.cumsum(is_known) - 1, -1), known_vocabulary)
    word_counts = tf.Csr.concat(map(_prune_small_counts, model.word_counts.take(word_indices[is_known]).split_shards()))
    assert tokens.spans is not None
    token_indices, offsets = tf.gather_ranges(tokens.offsets[tokens.rows.row_offsets], tokens.rows.original)
    shards = _iterate_best_topics(model, word_counts, tokens.words[token_indices], offsets, topic_counts)
    return np.split(np.column_stack([tokens.spans[token_indices], tf.concatenate(shards, np.int64)]), offsets[1:-1])


def _prune_small_counts(counts: tf.Csr) -> tf.Csr:
    """Drop the near-zero counts that variational training leaves for every (word, topic) pair."""
    thresholds = np.minimum(0.1, counts.sum_rows() / counts.columns / 2)
    kept = np.flatnonzero(counts.data >= np.repeat(thresholds, np.diff(counts.indptr)))
    indptr = np.searchsorted(kept, counts.indptr)
    return counts.replace(indptr=indptr, indices=counts.indices[kept], data=counts.data[kept])


def _iterate_best_topics(
    model: tf.TopicModel, word_counts: tf.Csr, words: tf.Array, offsets: tf.Array, topic_counts: tf.Csr
) -> Iterator[tf.Array]:
    """Yield, shard by shard, argmax_k theta[k] phi[k, w] for each token w, over the topics with a count for w."""
    totals = np.maximum(model.topic_totals, np.finfo(np.float32).tiny)
    for start, stop in tf.compute_shard_bounds(offsets + np.arange(len(offsets)), _MAX_SHARD_CELLS // model.topics):
        weights = (topic_counts.slice(start, stop).dense() + model.alpha) / totals
        text_indices = np.repeat(np.arange(stop - start), np.diff(offsets[start : stop + 1]))
        counts = word_counts.take(words[offsets[start] : offsets[stop]])
        row_sizes = np.diff(counts.indptr)
        scores = counts.data * weights.ravel()[np.repeat(text_indices * model.topics, row_sizes) + counts.indices]
        maxima = np.flatnonzero(scores == np.repeat(np.maximum.reduceat(scores, counts.indptr[:-1]), row_sizes))
        yield counts.indices[maxima[np.searchsorted(maxima, counts.indptr[:-1])]]
