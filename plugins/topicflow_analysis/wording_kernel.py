"""The kernel that counts each topic's words by group of documents."""

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import jit


@jit(allocates=False)
def count_topic_words(
    rows: tf.Array,
    row_groups: tf.Array,
    word_offsets: tf.Array,
    words: tf.Array,
    topic_offsets: tf.Array,
    topics: tf.Array,
    topic_counts: tf.Array,
    phi: tf.Array,
    ranks: tf.Array,
    counts: tf.Array,
) -> None:
    """Add P(k | row, w), proportional to n[row, k] phi[w, k], to counts[group, k, ranks[w, k]] for each word w.

    Args:
        rows: The rows to count.
        row_groups: The group of each of `rows`.
        word_offsets: With `words`, the distinct words of every row.
        words: Vocabulary indices.
        topic_offsets: With `topics` and `topic_counts`, the sparse matrix n.
        topics: Topic indices.
        topic_counts: The tokens of a row in a topic.
        phi: Vocabulary x topics.
        ranks: Vocabulary x topics: an index on the last axis of `counts`.
        counts: Groups x topics x ranks.
    """
    for index in range(len(rows)):
        row, group = rows[index], row_groups[index]
        start, stop = topic_offsets[row], topic_offsets[row + 1]
        for word in words[word_offsets[row] : word_offsets[row + 1]]:
            total = np.float64(0)
            for entry in range(start, stop):
                total += topic_counts[entry] * phi[word, topics[entry]]
            if total > 0:
                for entry in range(start, stop):
                    k = topics[entry]
                    counts[group, k, ranks[word, k]] += topic_counts[entry] * phi[word, k] / total
