"""The flat tables of a model with covariates."""

from typing import Any

import numpy as np

import topicflow as tf
from topicflow_covariates.groups import Periods
lazy from topicflow_evaluate import build_table

WORDS_PER_GROUP = 10


def build_tables(model: Any, names: list[str]) -> dict[str, tf.ArrowTable]:
    """Return `coefficients`, and if the `CovariateModel` has them, `correlations` and `drift` or `content`."""

    def describe_topics(topics: tf.Array, prefix: str = "") -> dict[str, Any]:
        return {f"{prefix}topic": topics, f"{prefix}name": [names[topic] for topic in topics]}

    terms, estimates = list(model.coefficients), np.array(list(model.coefficients.values()))
    topics = np.repeat(np.arange(model.topics), len(terms))
    tables = {
        "coefficients": {**describe_topics(topics), "term": terms * model.topics, "estimate": estimates.T.ravel()}
    }
    if (correlations := model.correlations) is not None:
        first, second = np.triu_indices(model.topics, 1)
        tables["correlations"] = {
            **describe_topics(first),
            **describe_topics(second, "other_"),
            "correlation": correlations[first, second],
        }
    if model.wording is not None:
        rankings = [_rank_words(model, group) for group in range(len(model.groups))]
        words, probabilities = (np.stack(arrays, 1) for arrays in zip(*rankings, strict=True))
        topics, groups, ranks = np.indices(words.shape).reshape(3, -1)
        has_periods = isinstance(model.wording.groups, Periods)
        tables["drift" if has_periods else "content"] = {
            **describe_topics(topics),
            **({"period": groups} if has_periods else {}),
            "time" if has_periods else "group": [model.groups[group] for group in groups],
            "rank": ranks + 1,
            "word": model.vocabulary.take(words.ravel()).tolist(),
            "probability": probabilities.ravel(),
            "pooled_probability": model.topic_word[topics, words.ravel()],
        }
    return {name: build_table(columns) for name, columns in tables.items()}


def _rank_words(model: Any, group: int) -> tuple[tf.Array, tf.Array]:
    """Return the most probable words of each topic in `group` and their probabilities, each topics x words."""
    phi = model.get_topic_word(group)
    count = min(WORDS_PER_GROUP, phi.shape[1])
    words = np.sort(np.argpartition(-phi, count - 1)[:, :count])
    words = np.take_along_axis(words, np.argsort(-np.take_along_axis(phi, words, 1), kind="stable"), 1)
    return words, np.take_along_axis(phi, words, 1)
