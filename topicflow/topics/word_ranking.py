"""Ranking the words of each topic by probability, relevance or FREX."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from numbers import Integral
from weakref import WeakKeyDictionary

import numpy as np

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.models import TopicModel
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name
from topicflow.topics.top_k import Ranking, iterate_entries, select_top_k

DEFAULT_WEIGHTS = {"probability": 1.0, "relevance": 0.6, "frex": 0.5}
MEMOIZED_WORDS = 60
"""Names, scores, tables and the report all ask for top words, so each model's are computed once, to this depth."""

_rankings_by_model: WeakKeyDictionary[TopicModel, dict[str, Ranking]] = WeakKeyDictionary()


def top_words(
    model: TopicModel, count: int = 10, by: str = "probability", weight: float | None = None
) -> list[list[str]]:
    """Return the best words of each topic. A topic with fewer than `count` words gives fewer.

    Args:
        model: The topics.
        count: The number of words per topic.
        by: `probability`, `relevance` or `frex`.
        weight: From 0 to 1, the weight of a word's frequency against its exclusivity. By default `DEFAULT_WEIGHTS[by]`.

    Raises:
        UserError: An argument is outside its range.
    """
    return get_ranked_words(model, rank_words(model, count, by, weight))


def get_ranked_words(model: TopicModel, ranking: Ranking) -> list[list[str]]:
    """Return each topic's words in the sorted `ranking`."""
    words = model.vocabulary.take(ranking.items).tolist()
    return [words[start:stop] for start, stop in pairwise(np.searchsorted(ranking.topics, range(model.topics + 1)))]


def rank_words(model: TopicModel, count: int = 10, by: str = "probability", weight: float | None = None) -> Ranking:
    """Return `top_words` as a sorted ranking of vocabulary indices. By probability, the scores are phi."""
    if by not in DEFAULT_WEIGHTS:
        raise UserError(format_unknown_name("ranking of words", by, DEFAULT_WEIGHTS))
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise UserError(f"the number of words must be an integer of at least 1; it is {count!r}")
    if not 0 <= (weight := DEFAULT_WEIGHTS[by] if weight is None else weight) <= 1:
        raise UserError(f"weight must be from 0 to 1; it is {weight!r}")
    if count > MEMOIZED_WORDS or weight != DEFAULT_WEIGHTS[by]:
        return _compute_ranking(model, count, by, weight)
    if by not in (rankings := _rankings_by_model.setdefault(model, {})):
        rankings[by] = _compute_ranking(model, MEMOIZED_WORDS, by, weight)
    return rankings[by].select(np.flatnonzero(rankings[by].get_ranks() < count))


def _compute_ranking(model: TopicModel, count: int, by: str, weight: float) -> Ranking:
    shards = _score_probability(model, count)
    if by == "relevance":
        shards = _score_relevance(model, shards, weight)
    if by == "frex":
        shards = _score_frex(model, shards, weight)
    return select_top_k(shards, model.topics, count)


def find_relevance_candidates(model: TopicModel, count: int) -> Ranking:
    """Return words, scored by phi, that include each topic's `count` most relevant ones at every weight.

    Relevance mixes phi and lift, so a word that is below the best `count` words of one weight on both never ranks.
    """
    marginals, best = compute_word_mass(model, model.trained_shares), rank_words(model, count, "relevance", 0.5)
    min_phi, min_lift = np.full((2, model.topics), np.inf)
    np.minimum.at(min_phi, best.topics, 0.999 * best.scores * marginals[best.items] ** 0.5)
    np.minimum.at(min_lift, best.topics, 0.999 * best.scores / marginals[best.items] ** 0.5)
    return Ranking.concat(
        shard.select(shard.scores >= np.minimum(min_phi[shard.topics], min_lift[shard.topics] * marginals[shard.items]))
        for shard in _score_probability(model, count)
    )


def compute_word_mass(model: TopicModel, weights: Array) -> Array:
    """Return, for each word w, the sum over k of weights[k] phi[k, w]. With `trained_shares`, that is p(w)."""
    scale, shards = weights / _compute_normalizers(model), model.word_counts.split_shards()
    sums = [np.bincount(shard.get_entry_rows(), shard.data * scale[shard.indices], len(shard)) for shard in shards]
    return np.concatenate(sums) + model.beta * scale.sum()


def find_unused_topics(model: TopicModel) -> Array:
    """Return a mask of the topics with less than one token, or less than a thousandth of the mean topic size."""
    mean_size = model.topic_totals.mean()
    return model.topic_totals < max(min(1.0, mean_size / 2), mean_size / 1000)


def _compute_normalizers(model: TopicModel) -> Array:
    return np.maximum(model.topic_totals + len(model.vocabulary) * model.beta, np.finfo(np.float32).tiny)


def _score_probability(model: TopicModel, count: int) -> Iterator[Ranking]:
    normalizers = _compute_normalizers(model)
    for shard in iterate_entries(model.word_counts, count):
        yield shard._replace(scores=(shard.scores + model.beta) / normalizers[shard.topics])


def _score_relevance(model: TopicModel, shards: Iterable[Ranking], weight: float) -> Iterator[Ranking]:
    """Sievert and Shirley (LDAvis): phi^weight (phi / p[w])^(1 - weight), which ranks as its logarithm does."""
    discounts = compute_word_mass(model, model.trained_shares) ** (1 - weight)
    for shard in shards:
        yield shard._replace(scores=shard.scores / discounts[shard.items])


def _score_frex(model: TopicModel, shards: Iterable[Ranking], weight: float) -> Iterator[Ranking]:
    """Bischof and Airoldi: the harmonic mean of a word's quantiles in its topic, by phi and by phi / sum over k of phi.

    Words with less than half a token in a topic rank last on both.
    """
    word_count = len(model.vocabulary)
    min_phi = (np.minimum(0.5, model.topic_totals / word_count / 2) + model.beta) / _compute_normalizers(model)
    words, topics, phi = Ranking.concat(shard.select(shard.scores >= min_phi[shard.topics]) for shard in shards)
    exclusivity = phi / compute_word_mass(model, np.ones(model.topics))[words]
    by_frequency, by_exclusivity = (1 - _count_greater(topics, values) / word_count for values in (phi, exclusivity))
    yield Ranking(words, topics, 1 / (weight / by_frequency + (1 - weight) / by_exclusivity))


def _count_greater(topics: Array, values: Array) -> Array:
    """Return, for each value, the number of greater values in the same topic."""
    levels = np.unique(-values, return_inverse=True)[1]
    topic_offsets = topics.astype(np.int64) * len(values)
    keys = np.sort(topic_offsets + levels)
    return np.searchsorted(keys, topic_offsets + levels) - np.searchsorted(keys, topic_offsets)
