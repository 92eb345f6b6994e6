"""The words that rank highest in each topic at any position of the relevance slider."""

from itertools import pairwise
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_report.json_encoding import round_significant

RELEVANCE_WEIGHTS = [step / 10 for step in range(11)]
MAX_BYTES = 3_500_000
_MAX_WORD_LENGTH = 60  # characters
# Estimated JSON sizes of a (topic, word) entry, and of a distinct word excluding its characters.
_ENTRY_BYTES, _WORD_OVERHEAD_BYTES = 13, 12


def build_relevance_terms(model: tf.TopicModel) -> dict[str, Any]:
    """Collect each topic's top words for all `RELEVANCE_WEIGHTS`, down to the rank that fits in `MAX_BYTES`.

    Returns:
        The JSON fields `topics` (each topic's share, indices into `words`, and expected counts), `words`, `wordCounts`
        (each word's corpus count) and `wordsShown` (the number of ranks to display).
    """
    k = 30 if model.topics <= 2000 else 10
    words, topics, ranks, counts = _find_top_entries(model, k)
    unique_words, first_occurrences = np.unique(words, return_index=True)
    labels = [word[:_MAX_WORD_LENGTH] for word in model.vocabulary.take(unique_words)]
    entry_bytes = np.full(len(words), _ENTRY_BYTES)
    entry_bytes[first_occurrences] += np.array([len(word.encode()) + _WORD_OVERHEAD_BYTES for word in labels], np.int64)
    entry_count = int(np.searchsorted(np.cumsum(entry_bytes), MAX_BYTES))

    order = np.argsort(topics[:entry_count], kind="stable")
    included_words, inverse = np.unique(words[order], return_inverse=True)
    word_indices, rounded_counts = inverse.tolist(), round_significant(counts[order])
    topic_bounds = pairwise(np.searchsorted(topics[order], range(model.topics + 1)))
    return {
        "topics": [
            {"share": share, "words": word_indices[start:stop], "counts": rounded_counts[start:stop]}
            for share, (start, stop) in zip(round_significant(model.topic_shares), topic_bounds, strict=True)
        ],
        "words": [labels[index] for index in np.searchsorted(unique_words, included_words)],
        "wordCounts": round_significant(tf.compute_word_mass(model, model.topic_totals)[included_words], 5),
        "wordsShown": k if entry_count == len(words) else max(1, int(ranks[entry_count])),
    }


def _find_top_entries(model: tf.TopicModel, k: int) -> tuple[tf.Array, ...]:
    """Find the (word, topic) pairs that are in the top `k` for some relevance weight.

    Returns:
        The parallel arrays words, topics, best ranks and expected counts, sorted by best rank.
    """
    words, topics, phi = tf.find_relevance_candidates(model, k)
    marginals, ranks = tf.compute_word_mass(model, model.trained_shares)[words], np.full(len(words), k)
    for weight in RELEVANCE_WEIGHTS:
        relevance = tf.Ranking(np.arange(len(words)), topics, phi / marginals ** (1 - weight))
        top = tf.select_top_k([relevance], model.topics, k)
        ranks[top.items] = np.minimum(ranks[top.items], top.get_ranks())
    order = np.lexsort((-phi, ranks))[: np.count_nonzero(ranks < k)]
    return words[order], topics[order], ranks[order], np.maximum(phi * model.topic_totals[topics], 1e-9)[order]
