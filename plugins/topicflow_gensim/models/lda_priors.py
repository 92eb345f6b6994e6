"""Conversion of gensim's `alpha` and `eta` to arrays, and to the options of a stage."""

from typing import Any

import numpy as np

import topicflow as tf


class PriorShapeError(ValueError, AssertionError):
    """A prior has the wrong shape. gensim raises AssertionError for this."""


def build_prior(name: str, prior: Any, topic_count: int, word_count: int, dtype: Any) -> tf.Array:
    """Return `alpha`, of shape (topics,), or `eta`, of shape (words,) or (topics, words), as `name` selects."""
    shapes = [(topic_count,)] if name == "alpha" else [(word_count,), (topic_count, word_count)]
    if prior is None or isinstance(prior, str):
        if prior == "asymmetric" and name == "alpha":
            return tf.normalize_rows(1 / (np.arange(topic_count) + np.sqrt(topic_count))).astype(dtype)
        if prior not in (None, "symmetric", "auto"):
            names = "'symmetric', 'asymmetric', 'auto'" if name == "alpha" else "'symmetric', 'auto'"
            raise ValueError(f"{name} must be {names}, a number or an array; it is {prior!r}")
        prior = 1 / topic_count
    values = np.full(shapes[0], prior, dtype) if np.ndim(prior) == 0 else np.array(prior, dtype)
    if values.shape not in shapes:
        raise PriorShapeError(f"{name} has the shape {values.shape}, but must have {' or '.join(map(str, shapes))}")
    if not (is_valid := np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"{name} must be finite and non-negative, but holds {values[~is_valid][0]}")
    return np.maximum(values, tf.MIN_PRIOR)


def to_option(prior: tf.Array, is_learned: bool) -> Any:
    """Return `prior` as the option `alpha` or `beta` of a trainer."""
    if is_learned:
        return "auto"
    return float(prior.min()) if prior.min() == prior.max() else prior.tolist()
