"""Topic models, document similarity and search. Names are imported on first use, which keeps start-up fast."""

lazy from topicflow.api import call, collect, dry_run, fit, run, train
lazy from topicflow.artifacts.arrays import (
    Array,
    ArrayBuilder,
    LazyArray,
    compute_offsets,
    compute_shard_bounds,
    concatenate,
    gather_ranges,
)
lazy from topicflow.artifacts.base import Artifact, stored_field
lazy from topicflow.artifacts.bow import Bow
lazy from topicflow.artifacts.completion import compute_log_likelihood, split_for_completion
lazy from topicflow.artifacts.corpus import Corpus
lazy from topicflow.artifacts.models import MIN_PRIOR, DocumentVectors, Model, Projection, TopicModel, normalize_rows
lazy from topicflow.artifacts.protocols import SupportsCompact, SupportsConcat, SupportsSelectWords, SupportsTake
lazy from topicflow.artifacts.row_map import Rows
lazy from topicflow.artifacts.sparse import Csr
lazy from topicflow.artifacts.strings import Strings
lazy from topicflow.artifacts.table import ArrowTable, Table, concat_tables, take_rows, to_arrow_array
lazy from topicflow.artifacts.tokens import Tokens
lazy from topicflow.decoding import detect_encoding
lazy from topicflow.engine.context import Context
lazy from topicflow.engine.executors import Executor, Resident, ShardPool, iterate_results
lazy from topicflow.engine.hooks import hookimpl
lazy from topicflow.engine.options import MAX_TOPICS, Count, Fraction, Prior, Seed, TopicCount
lazy from topicflow.engine.pipeline import Pipeline
lazy from topicflow.engine.sources import Source, SourceFile
lazy from topicflow.engine.stage import Stage, stage
lazy from topicflow.errors import CorruptDataError, UserError, WorkerLostError
lazy from topicflow.formatting import format_count, format_list, format_missing_extra, format_unknown_name
lazy from topicflow.results.exporters import (
    ExportsFiles,
    ExportsHtml,
    ExportsPreview,
    ExportsTables,
    SupportsTopicNames,
)
lazy from topicflow.results.filters import build_document_mask
lazy from topicflow.results.fitted_workflow import FittedWorkflow
lazy from topicflow.results.indexes import Hit, Hits, SearchIndex, SimilarityIndex
lazy from topicflow.results.loading import hash_result, load
lazy from topicflow.results.model_bundle import ModelBundle
lazy from topicflow.results.refitting import refit
lazy from topicflow.results.result import Result
lazy from topicflow.results.standard_workflow import standard_workflow
lazy from topicflow.results.sweeping import sweep
lazy from topicflow.results.updating import update
lazy from topicflow.results.word_topics import WordTopic, assign_token_topics, assign_word_topics
lazy from topicflow.topics.auto_names import generate_topic_names
lazy from topicflow.topics.main_topics import find_main_topics
lazy from topicflow.topics.name_matching import get_signature_words
lazy from topicflow.topics.passages import find_typical_rows, iterate_row_texts, score_typicality
lazy from topicflow.topics.top_k import Ranking, select_top_k
lazy from topicflow.topics.user_names import MAX_LISTED_TOPICS, NAMES_FILE, NAMES_HEADER, TopicNames, resolve_names
lazy from topicflow.topics.word_ranking import (
    compute_word_mass,
    find_relevance_candidates,
    find_unused_topics,
    rank_words,
    top_words,
)

__version__ = "0.2.0"

__all__ = [
    "MAX_LISTED_TOPICS",
    "MAX_TOPICS",
    "MIN_PRIOR",
    "NAMES_FILE",
    "NAMES_HEADER",
    "Array",
    "ArrayBuilder",
    "ArrowTable",
    "Artifact",
    "Bow",
    "Context",
    "Corpus",
    "CorruptDataError",
    "Count",
    "Csr",
    "DocumentVectors",
    "Executor",
    "ExportsFiles",
    "ExportsHtml",
    "ExportsPreview",
    "ExportsTables",
    "FittedWorkflow",
    "Fraction",
    "Hit",
    "Hits",
    "LazyArray",
    "Model",
    "ModelBundle",
    "Pipeline",
    "Prior",
    "Projection",
    "Ranking",
    "Resident",
    "Result",
    "Rows",
    "SearchIndex",
    "Seed",
    "ShardPool",
    "SimilarityIndex",
    "Source",
    "SourceFile",
    "Stage",
    "Strings",
    "SupportsCompact",
    "SupportsConcat",
    "SupportsSelectWords",
    "SupportsTake",
    "SupportsTopicNames",
    "Table",
    "Tokens",
    "TopicCount",
    "TopicModel",
    "TopicNames",
    "UserError",
    "WordTopic",
    "WorkerLostError",
    "assign_token_topics",
    "assign_word_topics",
    "build_document_mask",
    "call",
    "collect",
    "compute_log_likelihood",
    "compute_offsets",
    "compute_shard_bounds",
    "compute_word_mass",
    "concat_tables",
    "concatenate",
    "detect_encoding",
    "dry_run",
    "find_main_topics",
    "find_relevance_candidates",
    "find_typical_rows",
    "find_unused_topics",
    "fit",
    "format_count",
    "format_list",
    "format_missing_extra",
    "format_unknown_name",
    "gather_ranges",
    "generate_topic_names",
    "get_signature_words",
    "hash_result",
    "hookimpl",
    "iterate_results",
    "iterate_row_texts",
    "load",
    "normalize_rows",
    "rank_words",
    "refit",
    "resolve_names",
    "run",
    "score_typicality",
    "select_top_k",
    "split_for_completion",
    "stage",
    "standard_workflow",
    "stored_field",
    "sweep",
    "take_rows",
    "to_arrow_array",
    "top_words",
    "train",
    "update",
]
