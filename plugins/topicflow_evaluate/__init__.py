"""Model evaluation: quality scores and flags, selection of the topic count, and topic prevalence by metadata."""

import topicflow as tf
lazy from topicflow_evaluate.clusters import note_cluster_column, read_clusters
lazy from topicflow_evaluate.coherence import compute_c_v, compute_c_v_by_word, compute_npmi, compute_uci, compute_umass
lazy from topicflow_evaluate.comparison import score_for_comparison
lazy from topicflow_evaluate.cooccurrence import CooccurrenceStats, count_row_cooccurrences, count_window_cooccurrences
lazy from topicflow_evaluate.diagnostics import note_fit_problems
lazy from topicflow_evaluate.grouping import (
    OTHER_LABEL,
    Groups,
    Period,
    get_column,
    group_column,
    group_documents,
    is_date_type,
    list_time_columns,
)
lazy from topicflow_evaluate.held_out import score_documents
lazy from topicflow_evaluate.plot import SCORE_TITLES
lazy from topicflow_evaluate.quality import Quality, compute_quality, find_duplicate_topics
lazy from topicflow_evaluate.refitting import SeedCount, iterate_aligned_fits
lazy from topicflow_evaluate.selection import Selection
lazy from topicflow_evaluate.selection_stage import select_topics
lazy from topicflow_evaluate.stages import Evaluation, evaluate_model
lazy from topicflow_evaluate.tables import TopicAnalysis, build_score_table, build_table
lazy from topicflow_evaluate.trends import Trend, Trends, compute_trend, compute_trends
lazy from topicflow_evaluate.uncertainty import Confidence, combine_variances, describe_coverage, describe_intervals

__all__ = [
    "OTHER_LABEL",
    "SCORE_TITLES",
    "Confidence",
    "CooccurrenceStats",
    "Evaluation",
    "Groups",
    "Period",
    "Quality",
    "SeedCount",
    "Selection",
    "TopicAnalysis",
    "Trend",
    "Trends",
    "build_score_table",
    "build_table",
    "combine_variances",
    "compute_c_v",
    "compute_c_v_by_word",
    "compute_npmi",
    "compute_quality",
    "compute_trend",
    "compute_trends",
    "compute_uci",
    "compute_umass",
    "count_row_cooccurrences",
    "count_window_cooccurrences",
    "describe_coverage",
    "describe_intervals",
    "find_duplicate_topics",
    "get_column",
    "group_column",
    "group_documents",
    "is_date_type",
    "iterate_aligned_fits",
    "list_time_columns",
    "note_cluster_column",
    "note_fit_problems",
    "read_clusters",
    "score_documents",
    "select_topics",
]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [evaluate_model, select_topics, compute_trends, score_for_comparison]
