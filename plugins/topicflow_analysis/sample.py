"""The documents that a regression uses, with their design, weights and clusters."""

from typing import NamedTuple

import numpy as np

import topicflow as tf
from topicflow_analysis.inference import Correction
from topicflow_analysis.least_squares import ErrorType
from topicflow_evaluate import get_column, read_clusters
lazy from topicflow_covariates import Design, fit_design, read_column

MAX_TERMS = 1000


class Specification(NamedTuple):
    """The options that all regressions have."""

    formula: str
    cluster: str | None
    weights: str | None
    errors: ErrorType
    correction: Correction
    confidence: float


class Sample(NamedTuple):
    """The arrays have a row for each of `documents`."""

    documents: tf.Array
    design: Design
    matrix: tf.Array
    weights: tf.Array | None
    clusters: tf.Array | None


def select_sample(
    model: tf.TopicModel,
    corpus: tf.Corpus,
    ctx: tf.Context,
    specification: Specification,
    mask: tf.Array | None = None,
) -> Sample:
    """Return the documents of `mask` that have a modelled word and every value that is needed, and report the others.

    Raises:
        UserError: A column is unknown or invalid, or the design is singular or has too few rows or clusters.
    """
    formula, cluster, weights, errors, *_ = specification
    if cluster and errors == "classical":
        raise tf.UserError("`errors: classical` assumes independent documents, so it cannot be combined with `cluster`")
    mask = np.ones(len(corpus), bool) if mask is None else mask
    mask = exclude_documents(mask, model.document_lengths == 0, "have no modelled word", ctx)
    if (clusters := read_clusters(corpus, cluster, ctx)) is not None:
        mask &= clusters >= 0
    if (weight_values := None if weights is None else _read_weights(corpus, weights)) is not None:
        mask = exclude_documents(mask, ~(weight_values > 0), f"have no weight in {weights}, or the weight 0", ctx)
    fitted = fit_design(formula, corpus.metadata, mask)
    if fitted.omitted_count:
        ctx.note(f"The regression leaves out {fitted.format_missing()}.")
    row_count, term_count = fitted.matrix.shape
    if term_count > MAX_TERMS:
        raise tf.UserError(f"the formula has {term_count:,} terms, above the limit of {MAX_TERMS:,}; merge rare levels")
    if row_count <= term_count:
        raise tf.UserError(f"the formula has {term_count:,} terms, so it needs more than {row_count:,} documents")
    if clusters is not None and np.ptp(clusters := clusters[fitted.rows]) == 0:
        raise tf.UserError(f"option 'cluster' names {cluster!r}, which has one value in the documents that are used")
    sample_weights = None if weight_values is None else weight_values[fitted.rows] / weight_values[fitted.rows].mean()
    return Sample(fitted.rows, fitted.design, fitted.matrix, sample_weights, clusters)


def exclude_documents(mask: tf.Array, is_excluded: tf.Array, reason: str, ctx: tf.Context) -> tf.Array:
    """Return `mask` without the documents of `is_excluded`, and report their number with the predicate `reason`."""
    if count := np.count_nonzero(mask & is_excluded):
        ctx.note(f"{count:,} of {len(mask):,} documents {reason}, and are left out.")
    return mask & ~is_excluded


def _read_weights(corpus: tf.Corpus, column: str) -> tf.Array:
    get_column(corpus, column, "weights")
    weights = read_column(corpus.metadata, column, "number", len(corpus))
    for document in np.flatnonzero(weights < 0)[:1].tolist():
        raise tf.UserError(
            f"document {corpus.ids[document]!r} has the negative weight {weights[document]:g} in {column!r}"
        )
    return weights
