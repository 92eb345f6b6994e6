"""The comparison of two models' topics, for `LdaModel.diff`."""

from typing import Any

import numpy as np

import topicflow as tf

from .. import matutils

_DISTANCES: dict[str, Any] = {
    "hellinger": matutils.hellinger,
    "jaccard": matutils.jaccard_distance,
    "jensen_shannon": matutils.jensen_shannon,
    "kullback_leibler": matutils.kullback_leibler,
}


def compare_topics(
    models: tuple[Any, Any], distance: str, word_count: int, annotation_size: int | None, diagonal: bool
) -> tuple[tf.Array, tf.Array | None]:
    """Return the distance and annotation of each pair of topics. See `LdaModel.diff`."""
    if distance not in _DISTANCES:
        raise ValueError(tf.format_unknown_name("distance", distance, _DISTANCES))
    first, second = models
    if diagonal and first.num_topics != second.num_topics:
        raise ValueError(f"diagonal needs equal topic counts, but they are {first.num_topics} and {second.num_topics}")
    words = [
        [dict(model.show_topic(topic, word_count)).keys() for topic in range(model.num_topics)] for model in models
    ]
    operands: list[Any] = words if distance == "jaccard" else [model.get_topics().astype(float) for model in models]
    shape = (first.num_topics,) if diagonal else (first.num_topics, second.num_topics)
    distances, annotations = np.zeros(shape), np.empty(shape, object)
    for index in np.ndindex(shape):
        i, j = index[0], index[-1]
        distances[index] = _DISTANCES[distance](operands[0][i], operands[1][j])
        shared, ranked = words[0][i] & words[1][j], [*words[0][i], *words[1][j]]
        lists = [word for word in words[0][i] if word in shared], [word for word in ranked if word not in shared]
        annotations[index] = [each[:annotation_size] for each in lists]
    return distances, None if annotation_size is None else annotations
