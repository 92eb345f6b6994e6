"""Similarity between topics, within one model or across fits with different seeds."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import csr_array

import topicflow as tf

PROFILE_WORD_COUNT = 30
_BLOCK_SIZE = 256


def generate_seeds(first_seed: int, count: int) -> list[int]:
    """Return `count` consecutive seeds from `first_seed`, wrapping at 2**63."""
    return [(first_seed + offset) % 2**63 for offset in range(count)]


def compute_profiles(model: tf.TopicModel, vocabulary: tf.Strings | None = None) -> tf.Csr:
    """Return the square roots of each topic's probabilities, renormalized over its top words.

    The dot product of two profiles is their similarity, the Bhattacharyya coefficient: 0 for disjoint words and 1 for
    identical distributions. Unlike the cosine, it is not dominated by one or two high-probability words.

    Args:
        model: The topics.
        vocabulary: The words of the columns, by default the model's. Top words that it lacks are omitted.

    Returns:
        Shape (topics, vocabulary), with at most `PROFILE_WORD_COUNT` entries per row.
    """
    words, topics, probabilities = tf.rank_words(model, PROFILE_WORD_COUNT)
    roots = np.sqrt(probabilities / np.bincount(topics, probabilities, model.topics)[topics])
    if vocabulary is None:
        vocabulary = model.vocabulary
    else:
        words = vocabulary.find(model.vocabulary.take(words))
    is_known = words >= 0
    return tf.Csr.of(csr_array((roots[is_known], (topics[is_known], words[is_known])), (model.topics, len(vocabulary))))


def compute_keyword_profiles(model: tf.TopicModel) -> tf.Csr:
    """Return each topic's top words weighted by phi log(phi / p(w)), at unit length; shape (topics, vocabulary).

    The cosine of two such profiles is high if the same few words distinguish both topics from the corpus, as when a
    theme of short texts is divided among topics whose rarer words differ.
    """
    words, topics, probabilities = tf.rank_words(model, PROFILE_WORD_COUNT)
    weights = probabilities * np.log(probabilities / tf.compute_word_mass(model, model.trained_shares)[words]).clip(0)
    norms = np.sqrt(np.bincount(topics, weights**2, model.topics)).clip(np.finfo(float).tiny)
    return tf.Csr.of(csr_array((weights / norms[topics], (topics, words)), (model.topics, len(model.vocabulary))))


def find_nearest_topics(profiles: tf.Csr, candidates: tf.Csr | None = None) -> tuple[tf.Array, tf.Array]:
    """Find the most similar of `candidates` for each of `profiles`; by default, the most similar other profile.

    Returns:
        The indices of the nearest profiles and their similarities in [0, 1], each of shape (len(profiles),).
    """
    transposed = (profiles if candidates is None else candidates).matrix.T.tocsr()
    nearest, similarities = [], []
    for start in range(0, len(profiles), _BLOCK_SIZE):
        block = (profiles.slice(start, start + _BLOCK_SIZE).matrix @ transposed).toarray()
        if candidates is None:
            np.fill_diagonal(block[:, start:], -1)
        nearest.append(block.argmax(1))
        similarities.append(block.max(1))
    return np.concatenate(nearest), np.concatenate(similarities).clip(0, 1)


def compute_stability(profiles: tf.Csr, other_fits: Sequence[tf.Csr]) -> tf.Array:
    """Return each topic's mean similarity to its nearest topic in each of `other_fits`, or NaN if there are none."""
    if not other_fits:
        return np.full(len(profiles), np.nan)
    return np.mean([find_nearest_topics(profiles, other)[1] for other in other_fits], 0)
