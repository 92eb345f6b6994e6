"""The topics' names, groups and document counts, and the words that identify them in a file of edits."""

from typing import Any

import numpy as np

import topicflow as tf


def describe_topics(workflow: tf.FittedWorkflow, model_step: str) -> dict[str, Any]:
    """Return the JSON fields `names`, `groups`, `documentCounts`, `unassigned` and `editing` for `model_step`.

    `editing` is None unless the model is the workflow's main one.
    """
    model, topic_names = workflow[model_step], workflow.get_topic_names(model_step)
    is_main = model_step == workflow.resolve_step(tf.TopicModel)
    unassigned_count, *document_counts = np.bincount(
        tf.find_main_topics(model) + 1, minlength=model.topics + 1
    ).tolist()
    editing = {
        "signatures": tf.get_signature_words(model) if model.topics <= tf.MAX_LISTED_TOPICS else None,
        "automatic": {str(topic): topic_names.automatic[topic] for topic in topic_names.given},
        "editCount": len(workflow.provenance.edits),
    }
    return {
        "names": topic_names.names,
        "groups": workflow.get_topic_groups() if is_main else [""] * model.topics,
        "documentCounts": document_counts,
        "unassigned": unassigned_count,
        "editing": editing if is_main else None,
    }
