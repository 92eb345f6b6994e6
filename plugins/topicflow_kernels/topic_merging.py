"""Selection of topic merges, which per-token updates are very slow to find. Does not import Numba."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

import topicflow as tf

type TopicMerge = tuple[int, int]
"""(source, target): topic `source` is added to topic `target`. Both are indices from before any merge."""

_SIMILARITY_EXPONENT = 6


def iter_cheapest_merges(
    overlaps: tf.Array, topic_totals: tf.Array, get_allowed: Callable[[tf.Array], tf.Array]
) -> Iterator[TopicMerge]:
    """Yield merges of a topic into a larger one: near duplicates first, then the smallest topics.

    The cost of a merge is n_source * (1 - similarity^6), where similarity = overlap / sqrt(n_source * n_target). For
    one count matrix, that is the Bhattacharyya coefficient of the two topics.

    Args:
        overlaps: sum_i sqrt(counts[i, j] * counts[i, k]) over one or more count matrices, of shape (topics, topics).
        topic_totals: Tokens per topic, of shape (topics,).
        get_allowed: Maps the similarities to a mask of the allowed merges, broadcastable to (sources, targets).
    """
    sizes = topic_totals.astype(np.float64)
    similarity = overlaps / np.sqrt(np.maximum(np.outer(sizes, sizes), 1))
    allowed = np.broadcast_to(get_allowed(similarity), similarity.shape)
    rank = np.argsort(np.lexsort((sizes, ~allowed.any(1))))  # a topic that cannot be a source ranks above all others
    allowed = allowed & (rank[:, None] < rank)
    dissimilarity = 1 - similarity**_SIMILARITY_EXPONENT
    while allowed.any():
        cost = np.where(allowed, sizes[:, None] * dissimilarity, np.inf)
        source, target = divmod(int(cost.argmin()), len(sizes))
        yield source, target
        sizes[target] += sizes[source]
        allowed[source] = allowed[:, source] = False


def iter_nearest_merges(word_counts: tf.Array, topic_count: int, fixed_count: int) -> Iterator[TopicMerge]:
    """Yield merges of the two topics at the smallest Hellinger distance, recomputed after each merge.

    Args:
        word_counts: Dense counts, of shape (words, topics).
        topic_count: The number of topics at which to stop.
        fixed_count: The number of leading topics that are never a source.
    """
    topic_words, remaining = np.array(word_counts.T, np.float64), list(range(word_counts.shape[1]))
    while len(remaining) > topic_count:
        roots = np.sqrt(topic_words / (topic_words.sum(1, keepdims=True) + 1e-30))
        similarity = np.einsum("aw,bw->ab", roots, roots)
        similarity[np.tri(len(roots), dtype=bool)] = similarity[:, :fixed_count] = -1
        target, source = divmod(int(similarity.argmax()), len(remaining))
        yield remaining[source], remaining[target]
        topic_words[target] += topic_words[source]
        topic_words = np.delete(topic_words, source, 0)
        del remaining[source]


def compute_topic_mapping(merges: Iterable[TopicMerge], topic_count: int) -> tf.Array:
    """Return each topic's index after `merges`, of shape (topic_count,). The remaining topics keep their order."""
    targets = np.arange(topic_count)
    for source, target in merges:
        targets[targets == source] = target
    return np.unique(targets, return_inverse=True)[1]
