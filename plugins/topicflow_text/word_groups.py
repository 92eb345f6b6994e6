"""Choose the word that represents a group of words, such as those with one stem."""

import numpy as np

import topicflow as tf


def find_most_frequent(words: tf.Strings, totals: tf.Array, groups: tf.Array) -> tf.Array:
    """Return the index of each group's most frequent word. Ties go to the shortest word, then to the first.

    Args:
        words: The words.
        totals: The count of each word.
        groups: The group of each word. Groups are numbered consecutively from 0.
    """
    lengths = words.byte_lengths
    scores = totals.astype(np.int64) * (lengths.max(initial=0) + 1) - lengths
    best_scores = np.full(groups.max(initial=-1) + 1, np.iinfo(np.int64).min)
    np.maximum.at(best_scores, groups, scores)
    candidates, best_words = np.flatnonzero(scores == best_scores[groups]), np.full(len(best_scores), len(words))
    np.minimum.at(best_words, groups[candidates], candidates)
    return best_words
