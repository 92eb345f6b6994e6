"""The `trends` stage: topic prevalence over time and across groups."""

from collections.abc import Sequence
from dataclasses import field
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, MinLen
lazy import pyarrow as pa

import topicflow as tf
from topicflow_evaluate.clusters import note_cluster_column, read_clusters
from topicflow_evaluate.grouping import (
    DEFAULT_MAX_GROUPS,
    OTHER_LABEL,
    Groups,
    Period,
    group_documents,
    list_time_columns,
)
from topicflow_evaluate.prevalence import estimate_prevalence
from topicflow_evaluate.refitting import SeedCount, iterate_aligned_fits
from topicflow_evaluate.tables import TopicAnalysis, build_table
from topicflow_evaluate.uncertainty import Confidence, describe_coverage, describe_intervals

_BYTES_PER_CELL = 120


class Trend(tf.Artifact, stored_name="topicflow_evaluate.Trend"):
    """Topic shares by one metadata column. `Groups` and `Prevalence` document the other fields."""

    column: str
    codes: tf.Array
    labels: list[str]
    positions: tf.Array | None
    documents: tf.Array
    share: tf.Array
    low: tf.Array
    high: tf.Array
    within: list[str] | None = None
    """If the groups are crossed with a second column, each group's value of that column."""

    def table(self, names: list[str]) -> pa.Table:
        """Return a table with a row per group and topic, in which the topics are labeled with `names`."""
        groups, topics = np.indices(self.share.shape).reshape(2, -1)
        return build_table(
            {
                **({} if self.within is None else {"within": [label for label in self.within for _ in names]}),
                "by": [self.column] * len(groups),
                "group": [label for label in self.labels for _ in names],
                "documents": self.documents[groups],
                "topic": topics,
                "name": names * len(self.labels),
                "share": self.share.ravel(),
                "low": self.low.ravel(),
                "high": self.high.ravel(),
            }
        )


class Trends(TopicAnalysis, stored_name="topicflow_evaluate.Trends"):
    """A `Trend` per column, and the confidence level of their intervals."""

    trends: list[Trend]
    confidence: float
    crossed: list[Trend] = field(default_factory=list)
    """With the option `within`, each of `trends` divided by the values of that column."""
    coverage: str = describe_coverage(None)
    """The sources of uncertainty that the intervals cover."""

    @property
    def table(self) -> pa.Table:
        """A row for each column, group and topic, and with the option `within` for each of its values."""
        return pa.concat_tables(trend.table(self.names) for trend in self.crossed or self.trends)

    def format_summary(self) -> str:
        return "; ".join(f"{len(trend.labels):,} groups by {trend.column}" for trend in self.trends)


def compute_trend(
    model: tf.TopicModel,
    column: str,
    groups: Groups,
    confidence: float = 0.95,
    clusters: tf.Array | None = None,
    other_fits: Sequence[tf.TopicModel] = (),
) -> Trend:
    """Return `estimate_prevalence` of the `groups` that were computed from the metadata `column`, as an artifact."""
    prevalence = estimate_prevalence(model, groups, confidence, clusters, other_fits)
    return Trend(column=column, **groups._asdict(), **prevalence._asdict())


@tf.stage("trends")
def compute_trends(
    model: tf.TopicModel,
    corpus: tf.Corpus,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    *,
    by: str | Annotated[list[str], MinLen(1)] | None = None,
    within: str | None = None,
    period: Period = "auto",
    width: Annotated[float, Gt(0)] | None = None,
    groups: Annotated[int, Ge(2)] = DEFAULT_MAX_GROUPS,
    cluster: str | None = None,
    seeds: SeedCount = 1,
    confidence: Confidence = 0.95,
) -> Trends:
    """Compute topic shares over time or by any metadata column, with confidence intervals.

    Args:
        by: A column or a list of columns. By default, every date column and any column named `year`.
        within: A second column, such as a party, for each of whose values there is a separate trend.
        period: The period for dates; `auto` is the shortest that gives at most `groups` groups.
        width: The bin width for numbers of `by`; by default a round width that gives at most `groups` groups.
        groups: Maximum number of groups, unless `period` or `width` is set. The smallest categories are merged.
        cluster: A column, such as an author, whose documents are not independent of each other.
        seeds: Total number of fits. Above 1, the intervals also cover the variation between seeds.
        confidence: Confidence level of the intervals.
    """
    if corpus.metadata is None:
        raise tf.UserError("the documents have no columns besides their text and id, so there is nothing to group by")
    if not (columns := list(dict.fromkeys([by] if isinstance(by, str) else by or list_time_columns(corpus.metadata)))):
        available = tf.format_list(corpus.metadata.column_names, 30)
        raise tf.UserError(f"no column contains dates; set `by` to one of {available}")
    groupings = {column: _build_groups(corpus, column, "by", period, width, groups, ctx) for column in columns}
    strata = _build_groups(corpus, within, "within", period, None, groups, ctx) if within else None
    cell_count = sum(len(each.labels) for each in groupings.values()) * (len(strata.labels) if strata else 1)
    ctx.require_memory(cell_count * model.topics * _BYTES_PER_CELL, "use a longer `period` or fewer `groups`")
    clusters, other_fits = read_clusters(corpus, cluster, ctx), list(iterate_aligned_fits(model, pipeline, seeds))
    trends, crossed = [], []
    for column, column_groups in groupings.items():
        trends.append(compute_trend(model, column, column_groups, confidence, clusters, other_fits))
        if strata:
            cells, labels = _cross_groups(column_groups, strata)
            crossed.append(compute_trend(model, column, cells, confidence, clusters, other_fits).replace(within=labels))
    coverage = describe_coverage(cluster, seeds)
    ctx.note(describe_intervals(confidence, coverage))
    if cluster is None:
        note_cluster_column(model, corpus, [*columns, within], ctx)
    names = tf.generate_topic_names(model)
    return Trends(trends=trends, confidence=confidence, crossed=crossed, coverage=coverage, names=names)


def _build_groups(
    corpus: tf.Corpus, column: str, option: str, period: Period, width: float | None, max_groups: int, ctx: tf.Context
) -> Groups:
    groups = group_documents(corpus, column, option, period, width, max_groups)
    if missing_count := np.count_nonzero(groups.codes < 0):
        ctx.note(f"{missing_count:,} of {len(corpus):,} documents have no {column}; its trend excludes them.")
    if len(groups.labels) == max_groups and groups.labels[-1] == OTHER_LABEL:
        ctx.note(f"The least frequent values of {column} are merged as {OTHER_LABEL}; raise `groups` to keep them.")
    return groups


def _cross_groups(groups: Groups, strata: Groups) -> tuple[Groups, list[str]]:
    """Return the non-empty intersections of `groups` with `strata`, by stratum, and the stratum label of each."""
    is_present, codes = (groups.codes >= 0) & (strata.codes >= 0), np.full(len(groups.codes), -1, np.int32)
    keys = strata.codes[is_present] * np.int64(len(groups.labels)) + groups.codes[is_present]
    cells, codes[is_present] = np.unique(keys, return_inverse=True)
    stratum_indices, group_indices = np.divmod(cells, len(groups.labels))
    positions = None if groups.positions is None else groups.positions[group_indices]
    labels = [groups.labels[index] for index in group_indices]
    return Groups(codes, labels, positions), [strata.labels[index] for index in stratum_indices]
