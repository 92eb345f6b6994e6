"""The scores and flags that need neither a second fit nor Numba."""

import numpy as np

import topicflow as tf
from topicflow_evaluate.coherence import compute_npmi, compute_positive_npmi, compute_umass
from topicflow_evaluate.cooccurrence import count_row_cooccurrences
from topicflow_evaluate.stability import compute_keyword_profiles, compute_profiles, find_nearest_topics

MIN_DUPLICATE_SIMILARITY = 0.8
MIN_DUPLICATE_KEYWORD_COSINE = 0.6
MIN_POSITIVE_NPMI = 0.08
MIN_EFFECTIVE_DOCUMENTS = 3
_MIN_CORPUS_SIZE = 100  # in smaller corpora, MIN_EFFECTIVE_DOCUMENTS is not checked
_SHARD_ENTRIES = 1 << 20


class Quality(tf.Artifact, stored_name="topicflow_evaluate.Quality"):
    """Scores and flags of a topic model."""

    overall: dict[str, float]
    """Model-level scores by name."""
    scores: dict[str, tf.Array]
    """Topic-level scores by name, each of shape (topics,)."""
    flags: list[list[str]]
    """For each topic, any of `unused`, `junk` and `duplicate`."""
    reasons: list[str]
    """For each topic, the explanation of its flags; empty if it has none."""


def compute_quality(model: tf.TopicModel, bow: tf.Bow, word_count: int = 10, ctx: tf.Context | None = None) -> Quality:
    """Score and flag the topics of a model.

    Args:
        model: The model to score.
        bow: The reference corpus for coherence.
        word_count: Number of top words per topic for coherence and exclusivity.
        ctx: Runs the shards; by default a new context.

    Returns:
        `npmi`, `umass` and `exclusivity` per topic, their means and `diversity` for the model, and the flags.
    """
    stats = count_row_cooccurrences(tf.top_words(model, word_count), bow, ctx)
    scores = {
        "npmi": compute_npmi(stats),
        "umass": compute_umass(stats),
        "exclusivity": compute_exclusivity(model, word_count),
    }
    topic_flags = _flag_topics(model, bow, ctx)
    return Quality(
        overall=average_scores(model, scores) | {"diversity": compute_diversity(model)},
        scores=scores,
        flags=[list(flags) for flags in topic_flags],
        reasons=["; ".join(flags.values()) for flags in topic_flags],
    )


def average_scores(model: tf.TopicModel, scores: dict[str, tf.Array]) -> dict[str, float]:
    """Return the mean of each topic-level score, excluding unused topics, whose top words are arbitrary."""
    is_used = ~tf.find_unused_topics(model)
    return {name: float(values[is_used].mean()) for name, values in scores.items()}


def compute_exclusivity(model: tf.TopicModel, word_count: int = 10) -> tf.Array:
    """Return each topic's mean of phi_kw / sum_j phi_jw over its `word_count` top words w; shape (topics,)."""
    words, topics, probabilities = tf.rank_words(model, word_count)
    ratios = probabilities / tf.compute_word_mass(model, np.ones(model.topics))[words]
    return np.bincount(topics, ratios, model.topics) / np.maximum(np.bincount(topics, minlength=model.topics), 1)


def compute_diversity(model: tf.TopicModel, word_count: int = 25) -> float:
    """Return the fraction of distinct words among the top words of all used topics (Dieng, Ruiz and Blei)."""
    ranking = tf.rank_words(model, word_count)
    words = ranking.items[~tf.find_unused_topics(model)[ranking.topics]]
    return len(np.unique(words)) / max(len(words), 1)


def count_effective_documents(model: tf.TopicModel) -> tf.Array:
    """Return each topic's effective number of documents, (sum_d n_dk)^2 / sum_d n_dk^2; shape (topics,)."""
    row_offsets, counts = model.rows.row_offsets, model.row_counts
    squared_sums = np.zeros(model.topics)
    for start, stop in tf.compute_shard_bounds(counts.indptr[row_offsets], _SHARD_ENTRIES):
        start_row, stop_row = row_offsets[[start, stop]]
        shard = counts.slice(start_row, stop_row)
        shard = shard.replace(indptr=shard.indptr[row_offsets[start : stop + 1] - start_row])
        document_counts = shard.matrix.astype(np.float64, copy=True)
        document_counts.sum_duplicates()
        squared_sums += np.bincount(document_counts.indices, document_counts.data**2, model.topics)
    return np.divide(counts.sum_columns() ** 2, squared_sums, out=np.zeros(model.topics), where=squared_sums > 0)


def compute_keyword_coherence(model: tf.TopicModel, bow: tf.Bow, ctx: tf.Context | None = None) -> tf.Array:
    """Return the positive NPMI of each topic's ten most relevant words, or 1 if it has fewer than two."""
    stats = count_row_cooccurrences(tf.top_words(model, 10, "relevance"), bow, ctx)
    return np.where(stats.word_counts > 1, compute_positive_npmi(stats), 1)


def find_duplicate_topics(model: tf.TopicModel) -> dict[int, int]:
    """Return, for each used topic that duplicates another used topic, the most similar one."""
    used = np.flatnonzero(~tf.find_unused_topics(model))
    duplicates: dict[int, int] = {}
    for profiles, threshold in (
        (compute_keyword_profiles(model), MIN_DUPLICATE_KEYWORD_COSINE),
        (compute_profiles(model), MIN_DUPLICATE_SIMILARITY),
    ):
        nearest, similarities = find_nearest_topics(profiles.take(used))
        duplicates |= {int(used[i]): int(used[nearest[i]]) for i in np.flatnonzero(similarities >= threshold)}
    return dict(sorted(duplicates.items()))


def _flag_topics(model: tf.TopicModel, bow: tf.Bow, ctx: tf.Context | None) -> list[dict[str, str]]:
    """Return, for each topic, the reason for each of its flags."""
    flags: list[dict[str, str]] = [{} for _ in range(model.topics)]
    is_unused = tf.find_unused_topics(model)
    document_count = np.count_nonzero(np.diff(model.rows.row_offsets))
    if document_count >= max(_MIN_CORPUS_SIZE, 2 * MIN_EFFECTIVE_DOCUMENTS * model.topics):
        for topic in np.flatnonzero(count_effective_documents(model) < MIN_EFFECTIVE_DOCUMENTS):
            flags[topic]["junk"] = "it comes almost wholly from one or two documents"
    if model.topics > 1:
        for topic in np.flatnonzero(compute_keyword_coherence(model, bow, ctx) < MIN_POSITIVE_NPMI):
            flags[topic]["junk"] = "its words occur together hardly more than by chance"
    for duplicate, other in find_duplicate_topics(model).items():
        flags[duplicate]["duplicate"] = f"it has nearly the same words as topic {other}"
    for topic in np.flatnonzero(is_unused):
        flags[topic] = {"unused": "it holds almost no words of the corpus"}
    return flags
