"""The artifact of `select-topics`, with its tables and its chart."""

from collections.abc import Callable
from dataclasses import field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest
lazy import pyarrow as pa

import topicflow as tf
from topicflow_evaluate.plot import SCORE_TITLES, render_curves
from topicflow_evaluate.stability import compute_profiles, compute_stability
from topicflow_evaluate.tables import build_table


class Selection(
    tf.Artifact, tf.ExportsTables, tf.ExportsFiles, tf.ExportsPreview, stored_name="topicflow_evaluate.Selection"
):
    """The recommended number of topics, and the scores of every fit."""

    recommended: int
    at_edge: bool
    """Whether a better topic count may lie outside the range of `candidates`."""
    candidates: list[int]
    """The evaluated topic counts, in ascending order."""
    seeds: list[int]
    curves: dict[str, tf.Array]
    """Scores by name, each of shape (candidates, seeds)."""
    vocabulary_digest: str = tf.stored_field("vocabulary")
    """Stored instead of the vocabulary, which would retain the words of removed documents."""
    profiles: list[tf.Csr] = tf.stored_field("fits")
    """For each seed, the topic profiles of the fit with the recommended topic count."""
    topic_names: list[str] = tf.stored_field("names")
    """The automatic topic names of the first of those fits."""
    decision: dict[str, tf.Array] = field(default_factory=dict)
    """`pooled_perplexity` and the `cost` that `recommended` minimizes, each of shape (candidates,)."""
    plausible: list[int] = field(default_factory=list)
    """The candidates whose cost is not significantly higher than that of `recommended`."""
    folds: int = 1
    """The number of held-out sets. The fit of `seeds[i]` is scored on set i % folds."""

    @property
    def table(self) -> pa.Table:
        """A row for each fit."""
        topic_counts, seeds = np.array(list(product(self.candidates, self.seeds))).T
        return build_table(
            {
                "topics": topic_counts,
                "seed": seeds,
                **{name: curve.ravel() for name, curve in self.curves.items()},
                **{name: values.repeat(len(self.seeds)) for name, values in self.decision.items()},
                "recommended": ["yes" if count == self.recommended else "" for count in topic_counts],
            }
        )

    def get_chart_curves(self) -> dict[str, tf.Array]:
        """Return the cost and the scores that are defined, in the order of `SCORE_TITLES`; shape (candidates, fits)."""
        curves = self.curves | {name: values[:, None] for name, values in self.decision.items()}
        return {name: curves[name] for name in SCORE_TITLES if name in curves and np.isfinite(curves[name]).all()}

    def render_svg(self) -> str:
        """Return the score curves as an SVG document."""
        return render_curves(self.candidates, self.get_chart_curves(), self.recommended)

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        return {step: self.table, f"{step}_stability": self._build_stability_table(workflow)}

    def files(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, Callable[[Path], object]]:
        return {f"{step}.svg": lambda path: path.write_text(self.render_svg(), "utf-8")}

    def get_preview_rows(self, step: str, workflow: tf.FittedWorkflow) -> list[dict[str, Any]]:
        """Return a row per candidate: the perplexity and cost that decided, and the means of the other scores."""
        columns = {name: curve.mean(1) for name, curve in self.curves.items() if np.isfinite(curve).all()}
        columns |= {name.removeprefix("pooled_"): values for name, values in self.decision.items()}
        verdicts = dict.fromkeys(self.plausible, "plausible") | {self.recommended: "recommended"}
        return [
            {"topics": count}
            | {name: round(float(values[index]), 3) for name, values in columns.items()}
            | {"choice": verdicts.get(count, "")}
            for index, count in enumerate(self.candidates)
        ]

    def format_summary(self) -> str:
        evaluated = f"{len(self.candidates)} tried from {self.candidates[0]:,} to {self.candidates[-1]:,}"
        return f"{self.recommended:,} topics, of {evaluated}"

    def _build_stability_table(self, workflow: tf.FittedWorkflow) -> pa.Table:
        """Tabulate the workflow's model if it has the recommended topic count, and otherwise the first fit."""
        names, profiles = self.topic_names, self.profiles[0]
        model = workflow.find_artifact(tf.TopicModel)
        if (
            model is not None
            and model.topics == self.recommended
            and hash_vocabulary(model.vocabulary) == self.vocabulary_digest
        ):
            names, profiles = workflow.get_topic_names().names, compute_profiles(model)
        # The first fit is never a reference: it has the same seed as the workflow's model.
        stability = compute_stability(profiles, self.profiles[1:])
        return build_table({"topic": np.arange(len(names)), "name": names, "stability": stability})


def hash_vocabulary(vocabulary: tf.Strings) -> str:
    """Return the digest that `Selection.vocabulary_digest` stores."""
    return xxh3_128_hexdigest("\0".join(vocabulary).encode())
