"""Clusters of dependent documents, such as those of one author, and the detection of a column that defines them."""

import re
from collections.abc import Collection

import numpy as np
lazy import pyarrow as pa

import topicflow as tf
from topicflow_evaluate.grouping import encode_values, get_column

MIN_CLUSTERS = 10
MIN_DESIGN_EFFECT = 1.5
"""The factor by which clustering must multiply the variance of a mean for a column to be suggested."""
_MIN_Z_SCORE = 4
_MAX_COLUMNS = 50
_MAX_SAMPLED_CLUSTERS, _MAX_SAMPLED_CLUSTER_SIZE = 200, 10
_SOURCE_NAMES = re.compile("author|speaker|user|sender|respondent|participant|member|outlet|source|name", re.IGNORECASE)
_NON_SOURCE_NAMES = re.compile(
    r"(^|[\W_])(year|month|week|day|age|label|topic|theme|class|category|section|genre|rating|score)s?$", re.IGNORECASE
)


def read_clusters(corpus: tf.Corpus, column: str | None, ctx: tf.Context) -> tf.Array | None:
    """Return each document's cluster, or -1 if it has no value in `column`; None without a `column`.

    Raises:
        UserError: The column is unknown, holds lists, or has fewer than two values.
    """
    if column is None:
        return None
    values = get_column(corpus, column, "cluster")
    if pa.types.is_nested(values.type):
        raise tf.UserError(f"option 'cluster' names {column!r}, which holds lists or records instead of single values")
    if (codes := encode_values(values)).max(initial=-1) < 1:
        raise tf.UserError(f"option 'cluster' names {column!r}, which has fewer than two distinct values")
    if missing_count := np.count_nonzero(codes < 0):
        ctx.note(f"{missing_count:,} of {len(codes):,} documents have no {column} to cluster by, and are left out.")
    return codes


def note_cluster_column(model: tf.TopicModel, corpus: tf.Corpus, excluded: Collection[object], ctx: tf.Context) -> None:
    """Report the column, other than those `excluded`, by which intervals should be clustered, if there is one."""
    if corpus.metadata is None or len(corpus) != len(model.rows.ids):
        return
    is_usable = (model.rows.original == np.arange(len(corpus))) & (model.document_lengths > 0)
    design_effects = {}
    for field in list(corpus.metadata.schema)[:_MAX_COLUMNS]:
        tests = pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary, pa.types.is_integer
        if any(test(field.type) for test in tests) and not (
            field.name in excluded or _NON_SOURCE_NAMES.search(field.name)
        ):
            codes = np.where(is_usable, encode_values(corpus.metadata[field.name]), -1)
            if (design_effect := estimate_design_effect(model, codes)) >= MIN_DESIGN_EFFECT:
                design_effects[field.name] = design_effect
    if design_effects:
        name = max(design_effects, key=lambda name: (bool(_SOURCE_NAMES.search(name)), design_effects[name]))
        ctx.note(
            f"Documents with the same {name} have similar topics, so intervals that treat documents as independent "
            f"can be {np.sqrt(design_effects[name]):.1f} times too narrow. Set an analysis's option `cluster` "
            f"to {name!r}."
        )


def estimate_design_effect(model: tf.TopicModel, codes: tf.Array) -> float:
    """Return Kish's design effect, 1 + (cluster size - 1) x intraclass correlation, pooled over the topics.

    The correlation is the ANOVA estimate from a sample. The result is 1 if it is not significantly positive, or if
    fewer than `MIN_CLUSTERS` clusters have several documents.

    Args:
        model: The topic shares.
        codes: Each document's cluster, or -1.
    """
    sizes = np.bincount(codes[codes >= 0])
    if len(repeated := np.flatnonzero(sizes > 1)) < MIN_CLUSTERS:
        return 1.0
    rng = np.random.default_rng(0)
    documents = rng.permutation(np.flatnonzero(np.isin(codes, rng.permutation(repeated)[:_MAX_SAMPLED_CLUSTERS])))
    documents = documents[np.argsort(codes[documents], kind="stable")]
    ranks = np.arange(len(documents)) - np.searchsorted(codes[documents], codes[documents])
    documents = documents[ranks < _MAX_SAMPLED_CLUSTER_SIZE]
    _, offsets, counts = np.unique(codes[documents], return_index=True, return_counts=True)
    shares = model.get_vectors(documents)
    shares -= shares.mean(0)
    between_sum = np.sum(np.add.reduceat(shares, offsets) ** 2 / counts[:, None])
    between_degrees, within_degrees = len(counts) - 1, len(documents) - len(counts)
    between, within = between_sum / between_degrees, (np.sum(shares**2) - between_sum) / within_degrees
    log_ratio_error = np.sqrt(2 / between_degrees + 2 / within_degrees) / np.sqrt(np.clip(model.topics - 1, 1, 4))
    if between <= max(within, 1e-12) * np.exp(_MIN_Z_SCORE * log_ratio_error):
        return 1.0
    correlation = (between - within) / (between + (counts.mean() - 1) * within)
    return float(1 + (np.sum(sizes**2.0) / sizes.sum() - 1) * correlation)
