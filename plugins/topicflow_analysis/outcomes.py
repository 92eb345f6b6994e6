"""The `topic-outcome` stage: the regression of an outcome on topic shares."""

from typing import Annotated

import numpy as np
from annotated_types import Gt, Le
lazy import pyarrow as pa

import topicflow as tf
from topicflow_analysis.effects import EstimateGrid, Regression, build_common_fields
from topicflow_analysis.inference import Correction, adjust_p_values, compute_intervals
from topicflow_analysis.least_squares import ErrorType, LeastSquares
from topicflow_analysis.sample import Sample, Specification, exclude_documents, select_sample
from topicflow_evaluate import (
    Confidence,
    SeedCount,
    describe_coverage,
    describe_intervals,
    get_column,
    group_documents,
    is_date_type,
    iterate_aligned_fits,
    note_cluster_column,
)
lazy from topicflow_covariates import read_column

_BYTES_PER_CELL = 48


class OutcomeEffects(Regression):
    """For each topic, the difference in an outcome that goes with a larger share. The term is the outcome."""

    outcome: str
    """The column, or `COLUMN=LEVEL` for the probability of one of two levels."""
    change: float
    """The increase in a topic's share that the estimates refer to."""


@tf.stage("topic-outcome")
def estimate_outcome_effects(
    model: tf.TopicModel,
    corpus: tf.Corpus,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    *,
    outcome: str,
    formula: str = "1",
    change: Annotated[float, Gt(0), Le(1)] = 0.1,
    cluster: str | None = None,
    weights: str | None = None,
    errors: ErrorType = "bias-reduced",
    seeds: SeedCount = 1,
    correction: Correction = "fdr",
    confidence: Confidence = 0.95,
) -> OutcomeEffects:
    """Estimate which topics go with an outcome such as a rating, in the outcome's units.

    Args:
        outcome: A column of numbers, or of two values.
        formula: Covariates to hold constant, such as `product + year`.
        change: The increase in a topic's share to report. The other topics decrease in proportion to their means.
        cluster: As for `effects`, like the remaining options.
        weights: A column of sampling weights.
        errors: `bias-reduced`, `robust` or `classical`.
        seeds: Total number of fits. Above 1, the intervals also cover the variation between seeds.
        correction: How `q_value` corrects for many tests.
        confidence: Confidence level of the intervals.
    """
    if len(used := np.flatnonzero(~tf.find_unused_topics(model))) < 2:
        raise tf.UserError("the model needs at least two topics in use, since the shares of one are constant")
    ctx.require_memory(len(corpus) * model.topics * _BYTES_PER_CELL, "use fewer documents or topics")
    label, values = _read_outcome(corpus, outcome)
    mask = exclude_documents(np.ones(len(corpus), bool), np.isnan(values), f"have no {outcome}", ctx)
    specification = Specification(formula, cluster, weights, errors, correction, confidence)
    sample = select_sample(model, corpus, ctx, specification, mask)
    if outcome in sample.design.columns or "Intercept" not in sample.design.terms:
        raise tf.UserError(f"option 'formula' must keep its intercept, and cannot contain the outcome {outcome!r}")
    if len(sample.documents) <= (term_count := len(used) + sample.matrix.shape[1] - 1):
        raise tf.UserError(
            f"the topics and the formula have {term_count:,} terms, so they need more documents than that"
        )
    values = values[sample.documents, None]
    solver = _build_solver(model, used, sample, change)
    estimates = solver.fit(values, errors)
    if seeds > 1:
        fits = iterate_aligned_fits(model, pipeline, seeds)
        others = [_estimate_in_other_fit(fit, used, sample, change, values) for fit in fits]
        estimates = estimates.add_variance(np.var([estimates.estimate, *others], axis=0, ddof=1), seeds - 1)
    columns = {}
    for name, column in compute_intervals(
        estimates.estimate, estimates.variance, estimates.degrees, confidence
    ).items():
        columns[name] = np.full((model.topics, 1), np.nan)
        columns[name][used] = column
    columns["q_value"] = adjust_p_values(columns["p_value"], correction)
    coverage = describe_coverage(cluster, seeds)
    ctx.note(
        f"An estimate is the difference in {label} for {change * 100:g} percentage points more of a topic. "
        + describe_intervals(confidence, coverage)
    )
    if cluster is None:
        note_cluster_column(model, corpus, [outcome, *sample.design.columns], ctx)
    return OutcomeEffects(
        **build_common_fields(model, sample, solver, specification, coverage),
        coefficients=EstimateGrid(labels={"term": [label]}, values=columns),
        outcome=label,
        change=change,
    )


def _read_outcome(corpus: tf.Corpus, column: str) -> tuple[str, tf.Array]:
    """Return the outcome's label and its values, with NaN for missing ones. The later of two labels is 1."""
    data_type = get_column(corpus, column, "outcome").type
    groups = group_documents(corpus, column, "outcome")
    if len(groups.labels) == 1:
        raise tf.UserError(f"option 'outcome' names {column!r}, which has the same value in every document")
    if groups.ordered or pa.types.is_boolean(data_type) or is_date_type(data_type):
        return column, read_column(
            corpus.metadata, column, "date" if is_date_type(data_type) else "number", len(corpus)
        )
    if len(groups.labels) != 2:
        raise tf.UserError(
            f"option 'outcome' needs numbers or two values, but {column!r} has {tf.format_list(groups.labels)}"
        )
    level = max(groups.labels)
    return f"{column}={level}", np.where(groups.codes < 0, np.nan, groups.codes == groups.labels.index(level))


def _estimate_in_other_fit(
    fit: tf.TopicModel, topics: tf.Array, sample: Sample, change: float, values: tf.Array
) -> tf.Array:
    """Return the estimates of `topics` in `fit`, with 0 for a topic that it has not found."""
    is_found, estimate = ~tf.find_unused_topics(fit)[topics], np.zeros((len(topics), 1))
    if is_found.sum() > 1:
        estimate[is_found] = _build_solver(fit, topics[is_found], sample, change).estimate(values)
    return estimate


def _build_solver(model: tf.TopicModel, topics: tf.Array, sample: Sample, change: float) -> LeastSquares:
    """Return the regression on the shares of `topics`, which sum to 1 and so replace the intercept."""
    shares = tf.normalize_rows(model.get_vectors(sample.documents)[:, topics])
    design = np.hstack([shares, sample.matrix[:, np.not_equal(sample.design.terms, "Intercept")]])
    normalized = design / np.linalg.norm(design, axis=0).clip(np.finfo(float).tiny)
    if np.linalg.eigvalsh(normalized.T @ normalized)[0] < 1e-13:
        raise tf.UserError(
            "the design is singular: a topic's share is a linear combination of other shares and the formula's terms; "
            "merge or drop topics, or remove a term"
        )
    means = np.average(shares, 0, sample.weights)
    directions = (np.eye(len(topics)) - means) / (1 - means[:, None])
    combinations = np.pad(change * directions, [(0, 0), (0, design.shape[1] - len(topics))])
    return LeastSquares(design, combinations, sample.weights, sample.clusters)
