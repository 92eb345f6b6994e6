"""Counts of the sliding windows that contain two top words of a topic, without enumerating the windows."""

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import jit


def count_windows(
    shard: tuple[tf.Array, tf.Array],
    term_by_word: tf.Array,
    topic_terms: tf.Array,
    window_size: int,
    gensim_compatible: bool,
) -> tuple[tf.Array, int]:
    """Count the windows of one shard.

    Args:
        shard: The vocabulary index of each token, and the token offsets of the documents.
        term_by_word: Shape (vocabulary,): the term index of each word, or -1 if it is no topic's top word.
        topic_terms: Shape (topics, words): the term index of each top word, or -1.
        window_size: Tokens per window.
        gensim_compatible: Reproduce gensim's counts.

    Returns:
        The pair counts, shape (topics, words, words), and the number of windows.
    """
    words, offsets = shard
    topic_count, word_count = topic_terms.shape
    order = np.argsort(topic_terms, axis=None, kind="stable")
    term_offsets = np.searchsorted(topic_terms.ravel()[order], np.arange(topic_terms.max(initial=-1) + 2))
    topics, ranks = np.divmod(order, max(word_count, 1))
    window_ends = np.zeros((topic_count, word_count), np.int64)
    ordered_counts = np.zeros((topic_count, word_count, word_count), np.int64)
    terms = term_by_word[words]
    _count_pairs(
        terms, offsets, term_offsets, topics, ranks, window_size, gensim_compatible, window_ends, ordered_counts
    )
    lengths = np.diff(offsets)
    window_count = np.maximum(lengths - window_size + 1, 1)[(lengths > 0) | gensim_compatible].sum()
    pair_counts = ordered_counts + ordered_counts.transpose(0, 2, 1) * ~np.eye(word_count, dtype=bool)
    return pair_counts, int(window_count)


@jit(allocates=False)
def _count_pairs(
    terms: tf.Array,
    offsets: tf.Array,
    term_offsets: tf.Array,
    topics: tf.Array,
    ranks: tf.Array,
    window_size: int,
    gensim_compatible: bool,
    window_ends: tf.Array,
    ordered_counts: tf.Array,
) -> None:
    """Count the boolean sliding windows of Röder, Both and Hinneburg. A window's index is that of its first token.

    Entries `term_offsets[term]:term_offsets[term + 1]` of `topics` and `ranks` locate a term among the top words.
    A token lies in the windows [start, stop), and window_ends[k, i] is the end of the windows known to contain word i
    of topic k. The windows that a token adds to word i form new pairs with each word j up to window_ends[k, j].
    ordered_counts[k, i, j] is the number of windows in which word i was encountered after word j.
    """
    for document in range(len(offsets) - 1):
        document_start = offsets[document]
        last_window_stop = max(document_start + 1, offsets[document + 1] - window_size + 1)
        for position in range(document_start, offsets[document + 1]):
            term = terms[position]
            if term < 0:
                continue
            start, last = max(document_start, position - window_size + 1), position
            if gensim_compatible:
                last = start
                while terms[last] != term:
                    last += 1
            stop = min(last + 1, last_window_stop)
            for entry in range(term_offsets[term], term_offsets[term + 1]):
                k, i = topics[entry], ranks[entry]
                new_start = max(start, window_ends[k, i])
                if new_start < stop:
                    window_ends[k, i] = stop
                    for j in range(window_ends.shape[1]):
                        ordered_counts[k, i, j] += max(0, min(stop, window_ends[k, j]) - new_start)
