"""Using the model of a saved result in another workflow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import topicflow as tf
from topicflow import ModelBundle  # eager, since a saved artifact loads only if its class is imported


def hash_result(options: Mapping[str, Any]) -> str:
    """Return a digest of the manifest and the topic names of the result at `options["path"]`."""
    return tf.hash_result(options["path"])


def infer_documents(fitted: tf.TopicModel, corpus: tf.Corpus, pipeline: tf.Pipeline) -> tf.TopicModel:
    """Return the saved model with the documents of `corpus`."""
    return _apply_bundle(fitted.learned["bundle"], corpus, pipeline)


@tf.stage("apply-model", apply=infer_documents, source_digest=hash_result)
def apply_model(corpus: tf.Corpus, pipeline: tf.Pipeline, *, path: Path) -> tf.TopicModel:
    """Infer the topics of a saved result's model in another corpus, with that result's tokenization, names and edits.

    The new result holds a copy of the model, without the documents that it was trained on.

    Args:
        path: The directory of the saved result.
    """
    return _apply_bundle(ModelBundle.of(path, pipeline), corpus, pipeline)


def _apply_bundle(bundle: ModelBundle, corpus: tf.Corpus, pipeline: tf.Pipeline) -> tf.TopicModel:
    model = bundle.infer_model(corpus, pipeline)
    return model.replace(learned=model.learned | {"bundle": bundle})


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [apply_model]
