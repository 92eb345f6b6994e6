"""The main topic of each document."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.models import TopicModel

UNASSIGNED = -1
MIN_TOKENS = 0.5
MIN_SHARE = 0.1
MIN_RATIO_TO_UNIFORM = 1.1
_BATCH_CELLS = 1 << 17

_topics_by_model: WeakKeyDictionary[TopicModel, Array] = WeakKeyDictionary()


def find_main_topics(model: TopicModel, documents: ArrayLike | None = None) -> Array:
    """Return the topic with the largest share in each of `documents` (by default all), or -1 if none is clear.

    A document is unassigned if it has no modelled token, or if its largest share is below `MIN_SHARE` or below
    `MIN_RATIO_TO_UNIFORM` times the uniform share.
    """
    if documents is None:
        if model not in _topics_by_model:
            _topics_by_model[model] = find_main_topics(model, np.arange(len(model.rows.ids)))
        return _topics_by_model[model].copy()
    documents = np.asarray(documents, np.int64)
    batches = np.array_split(documents, 1 + len(documents) * model.topics // _BATCH_CELLS)
    return np.concatenate(
        [select_main_topics(model.get_vectors(batch), model.document_lengths[batch]) for batch in batches]
    )


def select_main_topics(shares: Array, lengths: Array) -> Array:
    """Apply the rule of `find_main_topics` to documents x topics `shares` and the documents' token counts."""
    min_share = min(1, max(MIN_SHARE, MIN_RATIO_TO_UNIFORM / shares.shape[1]))
    topics = shares.argmax(1)
    is_clear = (lengths >= MIN_TOKENS) & (shares[np.arange(len(topics)), topics] >= min_share)
    return np.where(is_clear, topics, UNASSIGNED)
