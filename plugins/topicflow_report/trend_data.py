"""Topic shares by the periods or groups of metadata columns. The page calls each charted column a facet."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_evaluate import OTHER_LABEL, Groups, Trend, Trends, compute_trend, group_column, is_date_type
from topicflow_report.analyses import find_analyses
from topicflow_report.documents import PrivacyOptions
from topicflow_report.json_encoding import round_significant

MAX_GROUPS = 60
_MAX_LABEL_LENGTH = 200  # characters
_MAX_CELLS = 70_000  # topics x groups, summed over the facets of a report
_MAX_CHARTED_GROUPS = 1000  # for a column of a `trends` step


def validate_columns(corpus: tf.Corpus | None, columns: Sequence[str]) -> None:
    """Raise `UserError` unless each of `columns` is a metadata column of `corpus`."""
    available = [] if corpus is None or corpus.metadata is None else corpus.metadata.column_names
    for column in columns:
        if column not in available:
            problem = tf.format_unknown_name("metadata column", column, available)
            raise tf.UserError(f"option 'columns' names an {problem}")


def compute_trends(model: tf.TopicModel, corpus: tf.Corpus | None, columns: Sequence[str]) -> list[Trend]:
    """Return a trend for each of `columns` that partitions the documents into groups."""
    if corpus is None:
        return []
    return [compute_trend(model, column, groups) for column in columns if (groups := _group_documents(corpus, column))]


def suggest_columns(corpus: tf.Corpus | None) -> list[str]:
    """Return the columns that are suitable for trends, date columns first, based on a sample of the documents."""
    if corpus is None or corpus.metadata is None:
        return []
    table = tf.take_rows(corpus.metadata, np.arange(0, len(corpus), max(1, len(corpus) // 2000)))
    fields = sorted(list(table.schema)[:50], key=lambda field: not is_date_type(field.type))
    sample = corpus.replace(metadata=table)
    return [
        field.name
        for field in fields
        if (groups := _group_documents(sample, field.name)) and OTHER_LABEL not in groups.labels
    ]


def _group_documents(corpus: tf.Corpus, column: str) -> Groups | None:
    """Return the groups of `column`, or None if it is constant, list-valued or of high cardinality, as titles are."""
    assert corpus.metadata is not None
    try:
        groups = group_column(corpus.metadata[column], max_groups=MAX_GROUPS)
    except tf.UserError:
        return None
    sizes = np.bincount(groups.codes[groups.codes >= 0])
    if len(sizes) < 2:
        return None
    has_small_groups = groups.labels[-1] == OTHER_LABEL and sizes[:-1].mean() < max(2, sizes.sum() / 1000)
    return None if (sizes.max() == 1 or has_small_groups) and not groups.ordered else groups


def collect_step_trends(workflow: tf.Pipeline, model_step: str) -> list[tuple[Trend, float]]:
    """Return the (trend, confidence level) pairs of the `trends` steps that take `model_step` as an input."""
    return [
        (trend, trends.confidence)
        for trends in find_analyses(workflow, model_step, Trends)
        for trend in trends.trends
        if len(trend.labels) <= _MAX_CHARTED_GROUPS
    ]


def format_labels(trend: Trend, privacy: PrivacyOptions) -> list[str]:
    """Return the displayed labels of `trend`. Links use them, so those that truncation or masks equate are numbered."""
    labels, counts = [], Counter[str]()
    for label in trend.labels:
        counts[text := privacy.get_substring(label, 0, _MAX_LABEL_LENGTH)] += 1
        labels.append(text if counts[text] == 1 else f"{text} ({counts[text]})")
    return labels


def build_facet(
    trend: Trend, confidence: float, model: tf.TopicModel, facet_count: int, privacy: PrivacyOptions
) -> dict[str, Any]:
    """Return the JSON record of `trend`.

    Args:
        trend: The topic shares by group.
        confidence: The confidence level of its intervals.
        model: The model. If its topics exceed the cell budget, only the largest are included.
        facet_count: The number of facets that share the cell budget.
        privacy: Applied to the labels.
    """
    max_topics = max(1, _MAX_CELLS // facet_count // len(trend.labels))
    topics = np.argsort(-model.topic_shares, kind="stable")[:max_topics]
    share, low, high = (
        round_significant(values[:, topics].T.round(5), 3) for values in (trend.share, trend.low, trend.high)
    )
    spacings = np.diff(trend.positions) if trend.positions is not None else np.zeros(0)
    return {
        "column": trend.column,
        "labels": format_labels(trend, privacy),
        "ordered": trend.positions is not None,
        "gaps": np.flatnonzero(spacings > 1.5 * spacings.min(initial=np.inf)).tolist(),
        "documents": trend.documents.tolist(),
        "confidence": confidence,
        "topics": {
            str(topic): {"share": share[index], "low": low[index], "high": high[index]}
            for index, topic in enumerate(topics.tolist())
        },
    }
