"""The topic hierarchy, wording by period and effects as JSON."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import topicflow as tf
from topicflow_analysis import Effects, EstimateGrid, Hierarchy, Wording
from topicflow_evaluate import Trend
from topicflow_report.json_encoding import round_significant

MAX_TOPICS = 300
"""A model with more topics has none of these analyses in the page."""
_MAX_CELLS = 20_000  # topics x items, for each analysis
_MAX_WORDS_PER_GROUP = 8


def find_analyses[A](workflow: tf.Pipeline, model_step: str, analysis_type: type[A]) -> list[A]:
    """Return the artifacts of `analysis_type` whose steps take `model_step` as an input."""
    steps = workflow.find_steps(analysis_type)
    return [workflow[name] for name in steps if model_step in workflow.steps[name].inputs.values()]


def compute_hierarchy(model: tf.TopicModel, pipeline: tf.Pipeline) -> Hierarchy | None:
    """Return the hierarchy of `model`, or None if it has too few or too many topics."""
    return _run_stage(pipeline, "topic-hierarchy", model) if 2 < model.topics <= MAX_TOPICS else None


def compute_wording(model: tf.TopicModel, upstream: tf.Pipeline, trends: Sequence[Trend]) -> Wording | None:
    """Return the wording by the first ordered column of `trends`, or None if there is none."""
    columns = [trend.column for trend in trends if trend.positions is not None]
    if not columns or model.topics > MAX_TOPICS or not upstream.find_steps(tf.Bow):
        return None
    inputs = model, upstream.get_artifact(tf.Bow), upstream.get_artifact(tf.Corpus)
    return _run_stage(upstream, "topic-wording", *inputs, by=columns[0])


def _run_stage(pipeline: tf.Pipeline, stage_name: str, *inputs: tf.Artifact, **options: Any) -> Any:
    """Return the stage's artifact, or None if it rejects the inputs. Its notices are discarded."""
    with suppress(tf.UserError):
        return pipeline.runner.registry.get_stage(stage_name)(*inputs, pipeline.create_context(), **options)
    return None


def describe_hierarchy(hierarchy: Hierarchy) -> dict[str, Any] | None:
    """Return the JSON fields `children`, `names`, `shares` and `merges`, or None for more than `MAX_TOPICS` topics."""
    if not 0 < len(hierarchy.children) < MAX_TOPICS:
        return None
    merges = zip(hierarchy.merges, hierarchy.reasons, strict=True)
    return {
        "children": hierarchy.children.tolist(),
        "names": hierarchy.node_names,
        "shares": round_significant(hierarchy.shares),
        "merges": [{"topics": topics, "reason": reason} for topics, reason in merges],
    }


def describe_wording(wording: Wording, topic_count: int) -> dict[str, Any]:
    """Return the JSON fields `column`, `labels` and `words`, which is indexed by topic and group."""
    words: list[list[list[str]]] = [[[] for _ in wording.labels] for _ in range(topic_count)]
    word_count = max(1, min(_MAX_WORDS_PER_GROUP, _MAX_CELLS // topic_count // len(wording.labels)))
    for topic, group, word in zip(wording.topics.tolist(), wording.groups.tolist(), wording.words, strict=True):
        if len(words[topic][group]) < word_count:
            words[topic][group].append(word)
    return {"column": wording.column, "labels": wording.labels, "words": words}


def describe_effects(effects: Effects, columns: Sequence[str] | None) -> list[dict[str, Any]]:
    """Return a JSON record for each variable and condition of `effects`.

    Args:
        effects: The regression.
        columns: The only variables that may be disclosed, or None for all. If given, conditional effects are included
            only if all variables may be disclosed.
    """
    labels = effects.prediction_grid.labels
    is_unrestricted = columns is None or set(labels["variable"]) <= set(columns)
    records, cell_count = [], 0
    for variable, given in dict.fromkeys(zip(labels["variable"], labels["given"], strict=True)):
        if not is_unrestricted and (given or variable not in (columns or ())):
            continue
        predictions, contrasts = (
            _find_items(grid, variable, given) for grid in (effects.prediction_grid, effects.contrast_grid)
        )
        cell_count += (len(predictions) + len(contrasts)) * len(effects.prediction_grid.values["estimate"])
        if cell_count > 5 * _MAX_CELLS:
            break
        records.append(
            {
                "variable": variable,
                "given": given,
                "confidence": effects.confidence,
                "coverage": effects.coverage,
                "positions": round_significant(effects.positions[predictions], 8),
                "predictions": _describe_items(effects.prediction_grid, predictions),
                "contrasts": _describe_items(effects.contrast_grid, contrasts),
            }
        )
    return records


def _find_items(grid: EstimateGrid, variable: str, given: str) -> list[int]:
    keys = zip(grid.labels["variable"], grid.labels["given"], strict=True)
    return [item for item, key in enumerate(keys) if key == (variable, given)]


def _describe_items(grid: EstimateGrid, items: list[int]) -> dict[str, Any]:
    labels = {
        name: [grid.labels[name][item] for item in items] for name in ("value", "reference") if name in grid.labels
    }
    names = [name for name in ("estimate", "low", "high", "q_value") if name in grid.values]
    return labels | {name: round_significant(grid.values[name][:, items], 3) for name in names}
