"""The `effects` stage: the regression of topic shares on metadata."""

from typing import Any

import numpy as np
lazy import pyarrow as pa

import topicflow as tf
from topicflow_analysis.inference import Correction, adjust_p_values, compute_intervals
from topicflow_analysis.least_squares import ErrorType, Estimates, LeastSquares
from topicflow_analysis.predictions import PredictOption, build_scenarios
from topicflow_analysis.sample import Sample, Specification, select_sample
from topicflow_evaluate import (
    Confidence,
    SeedCount,
    TopicAnalysis,
    build_table,
    describe_coverage,
    describe_intervals,
    iterate_aligned_fits,
    note_cluster_column,
)

MAX_PREVIEW_ROWS = 10
_BYTES_PER_CELL = 40


class EstimateGrid(tf.Artifact):
    """Estimates for each topic and each item, such as a term or a contrast."""

    labels: dict[str, list[str]]
    """The text columns that describe the items."""
    values: dict[str, tf.Array]
    """`estimate`, `std_error`, `low`, `high` and, for tests, `p_value` and `q_value`; each topics x items."""


class Regression(TopicAnalysis, tf.ExportsPreview):
    """Base class of the regressions. The fields without a description are the options that were used."""

    formula: str
    cluster: str | None
    weights: str | None
    errors: str
    correction: str
    confidence: float
    coverage: str
    """The sources of uncertainty that the intervals cover."""
    document_count: int
    """The number of documents that were used."""
    cluster_count: int
    coefficients: EstimateGrid

    @property
    def table(self) -> pa.Table:
        """A row for each topic and term."""
        return self.build_grid_table(self.coefficients)

    def build_grid_table(self, grid: EstimateGrid) -> pa.Table:
        """Return `grid` with a row for each topic and item."""
        topic_count, item_count = grid.values["estimate"].shape
        return build_table(
            self.build_topic_columns(np.arange(topic_count).repeat(item_count))
            | {name: labels * topic_count for name, labels in grid.labels.items()}
            | {name: values.ravel() for name, values in grid.values.items()}
        )

    def get_preview_rows(self, step: str, workflow: tf.FittedWorkflow) -> list[dict[str, Any]]:
        """Return the contrasts, or without any the terms other than intercepts, that have the lowest p-values."""
        tables = self.tables(step, workflow)
        table = tables.get(f"{step}_contrasts") or tables[step]
        blank = ["given"] if "given" in table.column_names and not any(table["given"].to_pylist()) else []
        rows = table.drop_null().sort_by("p_value").drop_columns(["std_error", "p_value", *blank]).to_pylist()
        best = [row for row in rows if row.get("term") != "Intercept"][:MAX_PREVIEW_ROWS]
        return [
            {key: f"{value:.3g}" if isinstance(value, float) else value for key, value in row.items()} for row in best
        ]

    def format_summary(self) -> str:
        clusters = f" in {self.cluster_count:,} clusters" if self.cluster else ""
        return f"{tf.format_count(self.document_count, 'document')}{clusters}"


def build_common_fields(
    model: tf.TopicModel, sample: Sample, solver: LeastSquares, specification: Specification, coverage: str
) -> dict[str, Any]:
    """Return the fields of a `Regression` other than `coefficients`."""
    counts = {"document_count": len(sample.documents), "cluster_count": solver.cluster_count}
    return {"names": tf.generate_topic_names(model), "coverage": coverage, **counts, **specification._asdict()}


class Effects(Regression):
    """The effects of metadata on topic shares, with predicted shares and their contrasts."""

    prediction_grid: EstimateGrid
    positions: tf.Array
    """For each prediction, the value of a numeric variable, with dates as decimal years; otherwise NaN."""
    contrast_grid: EstimateGrid

    @property
    def predictions(self) -> pa.Table:
        """A row for each topic and value of a variable: the mean share if every document had that value."""
        return self.build_grid_table(self.prediction_grid)

    @property
    def contrasts(self) -> pa.Table:
        """A row for each topic and pair of values: the predicted share at `value` minus that at `reference`."""
        return self.build_grid_table(self.contrast_grid)

    def get_extra_tables(self) -> dict[str, pa.Table]:
        return {"predictions": self.predictions, "contrasts": self.contrasts}


@tf.stage("effects")
def estimate_effects(
    model: tf.TopicModel,
    corpus: tf.Corpus,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    *,
    formula: str,
    cluster: str | None = None,
    weights: str | None = None,
    predict: PredictOption | None = None,
    errors: ErrorType = "bias-reduced",
    share_uncertainty: bool = True,
    seeds: SeedCount = 1,
    correction: Correction = "fdr",
    confidence: Confidence = 0.95,
) -> Effects:
    """Regress each topic's share on metadata, and predict shares and their contrasts, with confidence intervals.

    Args:
        formula: The right side of an R-style formula, such as `party + bs(year, df=5)`.
        cluster: A column, such as an author, whose documents are not independent of each other.
        weights: A column of sampling weights.
        predict: The variables to predict shares for, set together: a name, a list, or a mapping from names to values.
            The first is contrasted. By default, each variable alone.
        errors: `bias-reduced` is HC2, or CR2 with `cluster`; `robust` is HC1 or CR1; `classical` is plain OLS.
        share_uncertainty: Add the posterior variance of each document's shares. If false, they are taken as known.
        seeds: Total number of fits. Above 1, the intervals also cover the variation between seeds.
        correction: How `q_value` corrects for many tests: `fdr` (false discovery rate), `holm`, `bonferroni` or `none`.
        confidence: Confidence level of the intervals.
    """
    ctx.require_memory(len(corpus) * model.topics * _BYTES_PER_CELL, "use fewer documents or topics")
    specification = Specification(formula, cluster, weights, errors, correction, confidence)
    sample = select_sample(model, corpus, ctx, specification)
    terms, (predictions, contrasts) = sample.design.terms, build_scenarios(sample, corpus, predict)
    combinations = np.vstack([np.eye(len(terms)), predictions.combinations, contrasts.combinations])
    solver = LeastSquares(sample.matrix, combinations, sample.weights, sample.clusters)
    shares, totals = _get_posterior(model, sample.documents)
    estimates = solver.fit(shares, errors)
    if share_uncertainty:
        shares *= (1 - shares) / (totals + 1)
        estimates = estimates.add_variance(solver.propagate_variance(shares), np.inf)
    if seeds > 1:
        fits = iterate_aligned_fits(model, pipeline, seeds)
        others = [solver.estimate(fit.get_vectors(sample.documents)) for fit in fits]
        estimates = estimates.add_variance(np.var([estimates.estimate, *others], axis=0, ddof=1), seeds - 1)

    bounds = [len(terms), len(terms) + len(predictions.positions)]
    columns = compute_intervals(estimates.estimate.T, estimates.variance.T, estimates.degrees.T, confidence)
    coefficients, predicted, contrasted = (
        {name: np.ascontiguousarray(np.split(values, bounds, axis=1)[index]) for name, values in columns.items()}
        for index in range(3)
    )
    del predicted["p_value"]
    contrasted["q_value"] = adjust_p_values(contrasted["p_value"], correction)
    coefficients["q_value"] = q_values = np.empty_like(coefficients["p_value"])
    for family in np.equal(terms, "Intercept"), np.not_equal(terms, "Intercept"):
        q_values[:, family] = adjust_p_values(coefficients["p_value"][:, family], correction)

    coverage = describe_coverage(cluster, seeds, share_uncertainty)
    ctx.note(describe_intervals(confidence, coverage))
    _note_single_cluster_terms(terms, estimates, cluster, ctx)
    if cluster is None:
        note_cluster_column(model, corpus, sample.design.columns, ctx)
    return Effects(
        **build_common_fields(model, sample, solver, specification, coverage),
        coefficients=EstimateGrid(labels={"term": terms}, values=coefficients),
        prediction_grid=EstimateGrid(labels=predictions.labels, values=predicted),
        positions=predictions.positions,
        contrast_grid=EstimateGrid(labels=contrasts.labels, values=contrasted),
    )


def _get_posterior(model: tf.TopicModel, documents: tf.Array) -> tuple[tf.Array, tf.Array]:
    """Return the means (documents x topics) and concentrations (documents x 1) of the Dirichlet posteriors."""
    priors = np.sum(model.get_document_priors(documents), axis=-1)
    return model.get_vectors(documents), (model.document_lengths[documents] + priors)[:, None]


def _note_single_cluster_terms(terms: list[str], estimates: Estimates, cluster: str | None, ctx: tf.Context) -> None:
    if names := [term for term, is_single in zip(terms, estimates.is_single_cluster, strict=False) if is_single]:
        ctx.note(
            f"These terms depend on a single {cluster or 'document'}, which counts as one observation with the "
            f"variance of all documents: {tf.format_list(names)}. Merge rare levels to estimate them better."
        )
