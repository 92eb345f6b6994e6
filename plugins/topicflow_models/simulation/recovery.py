"""The `recovery` stage, which scores a model against the ground truth of a simulated corpus."""

from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy from scipy.optimize import linear_sum_assignment

import topicflow as tf
from topicflow_models.intervals.stage import Intervals
from topicflow_models.simulation.generative_process import escape_spaces
from topicflow_models.simulation.stages import Simulation
lazy from topicflow_evaluate import build_score_table

MAX_FOUND_DISTANCE = 0.3
_MAX_SCORED_CELLS = 1 << 22  # documents x topics, for the document-level scores


class Recovery(tf.Artifact, tf.ExportsTables, tf.ExportsPreview, stored_name="topicflow_models.Recovery"):
    """The agreement of a model with the ground truth."""

    overall: dict[str, float]
    """Scores by name; docs/models.md defines them."""
    matches: tf.Array
    """Shape (true topics,): the matched fitted topic, or -1. Empty for a model without probabilities."""
    distances: tf.Array
    """The Hellinger distance of each match, in [0, 1]; 1 for an unmatched topic."""

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        tables = {step: build_score_table(self.overall)}
        if len(self.matches):
            columns = {
                "true_topic": np.arange(len(self.matches)),
                "true_name": workflow.get_input(step, "simulation").process.topic_names,
                "topic": pa.array(self.matches, mask=self.matches < 0),
                "distance": self.distances.round(6),
            }
            tables[f"{step}_topics"] = pa.table(columns)
        return tables

    def get_preview_rows(self, step: str, workflow: tf.FittedWorkflow) -> list[dict[str, Any]]:
        return [self.overall]

    def format_summary(self) -> str:
        found = f"{self.overall['found']:,} of {len(self.matches):,} topics found, " if len(self.matches) else ""
        return f"{found}agreement {self.overall['agreement']:.3f}"


@tf.stage("recovery", aligned=False)
def score_recovery(model: tf.Model, simulation: Simulation, intervals: Intervals | None = None) -> Recovery:
    """Score how well a model recovers the true topics of a simulated corpus, and the coverage of its intervals."""
    if not isinstance(simulation, Simulation):
        raise tf.UserError("documents that are added to a simulation have no ground truth for `recovery` to score")
    if not model.rows.ids.equals(simulation.ids):
        raise tf.UserError("`model` was not trained on the documents of `simulation`; set both under `inputs`")
    process = simulation.process
    documents = np.arange(min(len(simulation), _MAX_SCORED_CELLS // max(model.topics, len(process.alpha))))
    true_theta, fitted_vectors = simulation.doc_topic[documents], model.get_vectors(documents)
    overall = {"topics": model.topics, "agreement": compute_rv_coefficient(true_theta, fitted_vectors)}
    if not isinstance(model, tf.TopicModel):
        return Recovery(overall=overall, matches=np.zeros(0, np.int64), distances=np.zeros(0))
    word_indices = process.vocabulary.find(map(escape_spaces, model.vocabulary))
    if (word_indices < 0).all():
        raise tf.UserError("`model` has none of the words of `simulation`; count them with `simulated-counts`")
    true_phi = process.topic_word[:, word_indices] * (word_indices >= 0)
    matches, distances = match_topics(true_phi, model.topic_word)
    matched = np.flatnonzero(matches >= 0)
    overlaps = np.minimum(true_theta[:, matched], fitted_vectors[:, matches[matched]]).sum(1)
    overall |= {
        "found": int((distances <= MAX_FOUND_DISTANCE).sum()),
        "topic_error": float(distances.mean()),
        "share_error": float(1 - overlaps.mean()),
    }
    if intervals is not None:
        overall |= _score_intervals(intervals, model, true_theta, tf.normalize_rows(true_phi), matches)
    return Recovery(overall=overall, matches=matches, distances=distances)


def match_topics(true_phi: tf.Array, fitted_phi: tf.Array) -> tuple[tf.Array, tf.Array]:
    """Match topics one to one, minimizing the sum of the Hellinger distances sqrt(1 - sum_w sqrt(p_w q_w)).

    Args:
        true_phi: Shape (true topics, vocabulary).
        fitted_phi: Shape (fitted topics, vocabulary).

    Returns:
        For each true topic, the index of its fitted topic and their distance; -1 and 1 if it is unmatched.
    """
    distance_matrix = np.sqrt((1 - np.sqrt(true_phi) @ np.sqrt(fitted_phi).T).clip(0))
    rows, columns = linear_sum_assignment(distance_matrix)
    matches, distances = np.full(len(true_phi), -1), np.ones(len(true_phi))
    matches[rows], distances[rows] = columns, distance_matrix[rows, columns]
    return matches, distances


def compute_rv_coefficient(true_vectors: tf.Array, fitted_vectors: tf.Array) -> float:
    """Return the correlation, in [0, 1], between the document-by-document cosine matrices of two embeddings.

    Both arguments have a row per document, and may differ in their number of columns.
    """
    A, B = (
        vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        for vectors in (true_vectors, fitted_vectors.astype(float))
    )
    A, B = A - A.mean(0), B - B.mean(0)
    return float(np.linalg.norm(A.T @ B) ** 2 / max(np.linalg.norm(A.T @ A) * np.linalg.norm(B.T @ B), 1e-30))


def _score_intervals(
    intervals: Intervals, model: tf.TopicModel, true_theta: tf.Array, true_phi: tf.Array, matches: tf.Array
) -> dict[str, float]:
    word_count = int(np.bincount(intervals.word_topics).max())
    if not np.array_equal(intervals.words, tf.rank_words(model, word_count).items):
        raise tf.UserError("`intervals` was computed for a different model than `model`; set both under `inputs`")
    matched, true_by_fitted = np.flatnonzero(matches >= 0), np.full(model.topics, -1)
    true_by_fitted[matches[matched]] = matched
    true_topics = true_by_fitted[intervals.word_topics]
    is_matched = true_topics >= 0
    share_bounds = intervals.doc_topic[: len(true_theta), matches[matched]]
    word_probabilities = true_phi[true_topics, intervals.words]
    return {
        "level": intervals.level,
        "shares_covered": _compute_coverage(true_theta[:, matched], share_bounds),
        "words_covered": _compute_coverage(word_probabilities[is_matched], intervals.topic_word[is_matched]),
    }


def _compute_coverage(values: tf.Array, bounds: tf.Array) -> float:
    return float(((bounds[..., 0] <= values) & (values <= bounds[..., 1])).mean())
