"""Quality metrics, convergence curves and topic-count curves as JSON, with their display labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_evaluate import Quality, Selection
from topicflow_report.json_encoding import round_significant

# The label and description of each metric, in display order.
METRIC_LABELS = {
    "perplexity": ("Perplexity", "How surprised the model is by text that it has not seen. Lower is better."),
    "npmi": ("Coherence (NPMI)", "How often a topic's top words occur together: 0 is chance, and 1 is always."),
    "c_v": ("Coherence (Cv)", "How alike the contexts of a topic's top words are, from 0 to 1."),
    "c_npmi": ("Nearby coherence (NPMI)", "How often a topic's top words occur near each other: 0 is chance."),
    "umass": (
        "Coherence (UMass)",
        "How often a topic's top words appear in one text. Nearer 0 is better.",
    ),
    "exclusivity": ("Exclusivity", "How much a topic's top words belong to that topic alone, from 0 to 1."),
    "diversity": ("Diversity", "The fraction of distinct words among the top words of all topics."),
    "stability": ("Stability", "How alike the topics are when the model is trained again, from 0 to 1."),
}
_MAX_CURVE_POINTS = 300


def describe_quality(quality: Quality) -> dict[str, Any]:
    """Return the JSON fields `overall` (model metrics), `topics` (per-topic metrics) and `flags`."""
    overall = dict(zip(quality.overall, round_significant(np.array([*quality.overall.values()])), strict=True))
    topic_flags = enumerate(zip(quality.flags, quality.reasons, strict=True))
    return {
        "overall": [
            {"label": label, "value": overall[metric], "hint": hint}
            for metric, (label, hint) in METRIC_LABELS.items()
            if metric in overall
        ],
        "topics": [
            {
                "label": label,
                "hint": hint,
                "values": round_significant(quality.scores[metric].round(3)),
            }
            for metric, (label, hint) in METRIC_LABELS.items()
            if metric in quality.scores
        ],
        "flags": {str(topic): {"flags": flags, "reason": reason} for topic, (flags, reason) in topic_flags if flags},
    }


def iterate_convergence_curves(model: tf.TopicModel) -> Iterator[dict[str, Any]]:
    """Yield the downsampled log-likelihood curve, if `model.trace` has at least two points."""
    steps, values = (np.array(model.trace.get(key, []), float) for key in ("step", "log_likelihood"))
    if len(steps) == len(values) > 1:
        indices = np.unique(np.linspace(0, len(steps) - 1, _MAX_CURVE_POINTS).round().astype(int))
        yield {
            "label": "Convergence",
            "hint": "The log likelihood per token during training. It is flat once the model has converged.",
            "across": "Sweep or pass",
            "x": round_significant(steps[indices]),
            "y": round_significant(values[indices], 6),
        }


def iterate_selection_curves(workflow: tf.Pipeline) -> Iterator[dict[str, Any]]:
    """Yield each metric by topic count, averaged over seeds, for each step that compared topic counts."""
    for step in workflow.find_steps(Selection):
        selection = workflow[step]
        for metric, values in selection.curves.items():
            if not np.isfinite(values).all():  # stability is undefined for a single seed
                continue
            label, hint = METRIC_LABELS.get(metric, (metric, ""))
            boundary_note = ", at the boundary of the tested range" if selection.at_edge else ""
            yield {
                "label": f"{label} by number of topics",
                "hint": f"{hint} Recommended: {selection.recommended}{boundary_note}.",
                "across": "Topics",
                "x": list(selection.candidates),
                "y": round_significant(values.mean(1)),
                "marked": selection.recommended,
            }
