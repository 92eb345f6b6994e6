"""The topics and the analyses that a figure shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import topicflow as tf

type TopicsOption = int | str | Sequence[int | str] | None

MAX_TOPICS = 200


def get_analysis(workflow: tf.FittedWorkflow, stage: tf.Stage, options: dict[str, Any]) -> Any:
    """Return the artifact of `stage` for the main model.

    It is that of the step `options["step"]`, or else of the last step that uses `stage`. If there is none, or if there
    are other `options`, the stage is run with them over the step's own.
    """
    model_step, options = workflow.resolve_step(tf.TopicModel), dict(options)
    steps = {
        name: step
        for name, step in workflow.steps.items()
        if step.use == stage.name and step.inputs.get("model", model_step) == model_step
    }
    if (name := options.pop("step", next(reversed(steps), None))) is None:
        return tf.Result(workflow).then(stage.name, **options)
    if name not in steps:
        raise tf.UserError(tf.format_unknown_name(f"{stage.name} step", name, steps))
    if not options:
        return workflow[name]
    return tf.Result(workflow).then(stage.name, **{**steps[name].runnable_options, **options})


def select_topics(workflow: tf.FittedWorkflow, topics: TopicsOption, default_count: int) -> list[int]:
    """Return the numbers of `topics`, given by number or name; by default the `default_count` largest."""
    if topics is None:
        return list(
            np.argsort(-workflow.get_artifact(tf.TopicModel).topic_shares, kind="stable")[:default_count].tolist()
        )
    requested = [topics] if np.isscalar(topics) else list(topics)
    if not 0 < len(requested) <= MAX_TOPICS:
        raise tf.UserError(f"option 'topics' must list from 1 to {MAX_TOPICS} topics; it has {len(requested):,}")
    return list(dict.fromkeys(workflow.resolve_topic(str(topic)) for topic in requested))


def get_topic_labels(workflow: tf.FittedWorkflow, topics: Sequence[int]) -> list[str]:
    """Return the number and name of each of `topics`."""
    names = workflow.get_topic_names().names
    return [f"{topic}: {names[topic]}" for topic in topics]


def describe_subset(workflow: tf.FittedWorkflow, topics: Sequence[int], requested: TopicsOption) -> str:
    """Return a caption's sentence if only the largest topics are shown by default, and otherwise an empty string."""
    topic_count = workflow.get_artifact(tf.TopicModel).topics
    return (
        f"The {len(topics)} largest of {topic_count:,} topics. "
        if requested is None and len(topics) < topic_count
        else ""
    )
