"""Inference of new documents with their metadata."""

from functools import partial
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_covariates.covariates import Covariates
from topicflow_covariates.model import CovariateModel, select_label_columns
from topicflow_covariates.prevalence import Prevalence
from topicflow_covariates.shards import GroupTopics, Shard, split_shards
from topicflow_kernels.inference import PRUNE_THRESHOLD, align_counts
lazy from topicflow_kernels.cvb0 import pad_to_lanes, prune_small_counts


def infer_documents(model: CovariateModel, bow: tf.Bow, corpus: tf.Corpus | None, ctx: tf.Context) -> CovariateModel:
    """Return `model` with the documents of `bow` in place of its own. `corpus` supplies their metadata.

    A missing value or an unknown level is replaced by its expectation, given the document's other covariates. A
    document without a known group uses the pooled topics.
    """
    counts, rows, table = align_counts(model, bow, ctx), bow.rows, None if corpus is None else corpus.metadata
    covariates = Covariates.read(
        table, len(rows.ids), model.feature_map, model.wording.groups if model.wording else None
    )
    if table is not None and (incomplete_count := int(covariates.is_incomplete.sum())):
        documents = tf.format_count(incomplete_count, "document")
        ctx.note(f"Averages replace the missing covariates or unknown levels of {documents}.")
    log_weights, row_groups = model.prevalence.predict(covariates.features), covariates.groups[rows.document]
    row_counts = _infer_rows(model, counts, log_weights[rows.document], row_groups, ctx)
    values: dict[str, Any] = {
        "rows": rows,
        "row_counts": prune_small_counts(row_counts, model.topics, PRUNE_THRESHOLD),
        "document_priors": model.prevalence.get_pseudo_counts(log_weights),
        "document_groups": covariates.groups,
        "document_labels": select_label_columns(table, model.feature_map),
        "duplicate_counts": infer_duplicates(model, rows, counts, covariates, ctx),
    }

    def compute_assignments() -> tf.Array | None:
        if counts is not bow.counts or counts.data.dtype.kind == "f":
            return None
        weights = row_counts[:, : model.topics] + values["document_priors"][rows.document]
        return np.repeat(model.reduce_entries(counts, weights, row_groups, np.argmax).astype(np.uint16), counts.data)

    loaders: dict[str, Any] = {name: partial(getattr, model, name) for name in model.get_stored_field_names()}
    loaders |= {name: partial(values.get, name) for name in values} | {"assignments": compute_assignments}
    return type(model).from_loaders(loaders)


def infer_duplicates(
    model: CovariateModel, rows: tf.Rows, counts: tf.Csr, covariates: Covariates, ctx: tf.Context
) -> tf.Csr | None:
    """Return `CovariateModel.duplicate_counts` for the documents of `rows`, or None if it would be empty."""
    features, groups = covariates.features, covariates.groups
    differs = (np.abs(features - features[rows.original]) > 1e-9).any(1) | (groups != groups[rows.original])
    if not differs.any():
        return None
    row_indices, offsets = rows.get_document_rows(duplicates := np.flatnonzero(differs))
    documents = np.repeat(duplicates, np.diff(offsets))
    log_weights = model.prevalence.predict(features[documents])
    totals = pad_to_lanes(np.zeros((len(rows.ids), model.topics), np.float32))
    np.add.at(totals, documents, _infer_rows(model, counts.take(row_indices), log_weights, groups[documents], ctx))
    return prune_small_counts(totals, model.topics, PRUNE_THRESHOLD)


def _infer_rows(
    model: CovariateModel, counts: tf.Csr, log_weights: tf.Array, groups: tf.Array, ctx: tf.Context
) -> tf.Array:
    """Return rows x padded topics: the counts of rows with these `log_weights` and `groups`."""
    shards = list(split_shards(counts, groups, model.wording))
    tasks = ((shard, log_weights[shard.rows]) for shard in shards)
    row_counts = pad_to_lanes(np.zeros(log_weights.shape, np.float32))
    run = ctx.map if len(shards) > 1 else tf.Context().map
    for shard, shard_counts in zip(shards, run(_infer_shard, tasks, model.group_topics, model.prevalence), strict=True):
        row_counts[shard.rows] = shard_counts
    return row_counts


def _infer_shard(task: tuple[Shard, tf.Array], topics: GroupTopics, prevalence: Prevalence) -> tf.Array:
    shard, log_weights = task
    return prevalence.infer_rows(shard.counts, topics.build_table(shard), log_weights)
