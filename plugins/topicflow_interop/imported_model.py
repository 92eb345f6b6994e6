"""Construction of a result from a model that another tool trained."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import topicflow as tf


def build_result(model: tf.TopicModel, bow: tf.Bow | None, corpus: tf.Corpus | None) -> tf.Result:
    """Return a result whose workflow applies `model` to raw text.

    Args:
        model: The imported model. If it has no rows, the documents' topic shares are inferred.
        bow: The documents' counts, or None to count the model's words in `corpus`.
        corpus: The documents' texts. If given, the result also has similarity and search indexes and a report.
    """
    model, documents = model.replace(learned=model.learned | {"imported": True}), corpus
    if documents is None:
        ids = model.rows.ids if bow is None else bow.rows.ids
        documents = tf.Corpus(ids=ids, texts=tf.Strings.of([""] * len(ids)))
    steps: dict[str, Any] = {
        "docs": documents,
        "words": model.vocabulary,
        "tokens": {"use": "match-words"},
        "bow": {"use": "bag-of-words", "fitted": create_empty_bow(model.vocabulary) if bow is None else bow},
        "model": {"use": "lda-variational", "topics": model.topics, "fitted": model},
    }
    if len(documents) and not len(model.rows):
        workflow = tf.run({"steps": steps | {"docs": tf.Corpus.of([])}}, cache=False).workflow
        replayed = workflow.replay(documents if bow is None else {"bow": bow})
        steps["bow"]["fitted"], steps["model"]["fitted"] = replayed["bow"], replayed["model"]
    if corpus is not None:
        steps |= {"similar": {"use": "similarity"}, "search": {"use": "search-index"}, "report": {"use": "report"}}
    return tf.run({"steps": steps}, cache=False)


def create_empty_bow(vocabulary: tf.Strings) -> tf.Bow:
    """Return a bag of words with no documents."""
    counts = tf.Csr.of(np.zeros((0, len(vocabulary)), np.int32))
    return tf.Bow(rows=tf.Rows.from_ids(tf.Strings.of([])), vocabulary=vocabulary, counts=counts)


def to_optional_corpus(texts: Iterable[str] | tf.Corpus | None, ids: Iterable[object] | None) -> tf.Corpus | None:
    """Convert `texts` to a corpus, passing None and an existing corpus through."""
    return texts if texts is None or isinstance(texts, tf.Corpus) else tf.Corpus.of(texts, ids)
