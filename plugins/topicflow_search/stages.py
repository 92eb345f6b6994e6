"""The stages that run a file of queries: `search-queries` and `evaluate-search`."""

from itertools import batched
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import MinLen
lazy import pyarrow as pa

import topicflow as tf
from topicflow_search.metrics import compute_paired_p_value, compute_ranking_metrics
from topicflow_search.rankers import get_ranker
from topicflow_search.runs import HITS_PER_BATCH, SearchRun, SearchScores
from topicflow_search.trec import Judgments, encode_trec_id, read_judgments, read_queries

_MAX_QUERIES_PER_BATCH = 256


@tf.stage("search-queries", role="queries")
def search_queries(
    index: tf.SearchIndex,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    *,
    queries: Path,
    k: tf.Count = 10,
    ranker: str | None = None,
    where: dict[str, Any] | None = None,
    topic: int | None = None,
    syntax: Literal["plain", "operators"] = "plain",
    fields: dict[str, float] | None = None,
) -> SearchRun:
    """Run a file of queries, and save the hits as a table and as a TREC run file.

    Args:
        queries: A table with the columns `id` and `text`, a TREC topics file, or a text file with one query per line.
        k: The maximum number of hits per query.
        ranker: Defaults to the ranker of the index.
        where: Keep only documents whose metadata meet these conditions, such as `{section: sport, year: {">=": 1990}}`.
        topic: Keep only documents about the topic with this number.
        syntax: With `operators`, queries may have phrases, exclusions and the other operators of search.
        fields: The weight of each text column, such as `{title: 3}`.
    """
    options = {"allowed": tf.build_document_mask(pipeline, where, topic), "syntax": syntax, "fields": fields}
    return _run_queries(
        index, read_queries(queries, ctx.note), ranker or index.default_ranker, k, ctx, pipeline, **options
    )


@tf.stage("evaluate-search")
def evaluate_search(
    index: tf.SearchIndex,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    *,
    queries: Path,
    qrels: Path,
    rankers: Annotated[list[str], MinLen(1)] | None = None,
    cutoff: tf.Count = 10,
    depth: tf.Count = 1000,
) -> SearchScores:
    """Compare rankers against relevance judgments, with trec_eval's metrics and a paired t-test.

    Args:
        queries: A table with the columns `id` and `text`, a TREC topics file, or a text file with one query per line.
        qrels: TREC lines of `query 0 document grade`, or a table with the columns `query`, `document`, `relevance`.
        rankers: The first is the baseline of the t-tests. Defaults to `bm25` and the ranker of the index.
        cutoff: The number of hits for nDCG and the first recall.
        depth: The number of hits for MAP, MRR and the second recall.
    """
    if cutoff > depth:
        raise tf.UserError(f"cutoff ({cutoff}) must not exceed depth ({depth})")
    names = list(dict.fromkeys(rankers or ["bm25", index.default_ranker]))
    for name in set(names) - {index.default_ranker}:  # an index may have a ranker that no plugin provides
        get_ranker(name, pipeline)
    judgments = read_judgments(qrels, ctx.note)
    judged_queries = _select_judged_queries(read_queries(queries, ctx.note), judgments, index, ctx)
    runs = [_run_queries(index, judged_queries, name, depth, ctx, pipeline) for name in names]
    metrics = {run.ranker: _evaluate_run(run, judgments, cutoff) for run in runs}
    means = [
        {"ranker": name, "queries": len(judged_queries), **_summarize_metrics(rows, baseline=metrics[names[0]])}
        for name, rows in metrics.items()
    ]
    by_query = [
        {"ranker": name, "query": query_id, **row}
        for name, rows in metrics.items()
        for query_id, row in zip(judged_queries, rows, strict=True)
    ]
    return SearchScores(table=pa.Table.from_pylist(means), by_query=pa.Table.from_pylist(by_query), runs=runs)


def _run_queries(
    index: tf.SearchIndex,
    queries: dict[str, str],
    ranker: str,
    k: int,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    **options: Any,
) -> SearchRun:
    schema = pa.schema({"query": pa.string(), "rank": pa.int32(), "id": pa.string(), "score": pa.float64()})
    batch_size = int(np.clip(HITS_PER_BATCH // k, 1, _MAX_QUERIES_PER_BATCH))
    tables, ids_without_hits = [], []
    with ctx.progress(f"Searching with {ranker}", len(queries), "queries") as advance:
        for query_ids in batched(queries, batch_size, strict=False):
            texts = [queries[query_id] for query_id in query_ids]
            results = index.search(texts, pipeline, k=k, ranker=ranker, **options)
            rows = [
                {"query": query_id, "rank": rank, "id": hit.id, "score": hit.score}
                for query_id, hits in zip(query_ids, results, strict=True)
                for rank, hit in enumerate(hits, 1)
            ]
            tables.append(pa.Table.from_pylist(rows, schema))
            ids_without_hits += [query_id for query_id, hits in zip(query_ids, results, strict=True) if not hits]
            advance(len(query_ids))
    if ids_without_hits:
        ctx.note(f"{ranker} found nothing for query {tf.format_list(ids_without_hits)}.")
    return SearchRun(table=pa.concat_tables(tables), ranker=ranker, queries=queries)


def _select_judged_queries(
    queries: dict[str, str], judgments: Judgments, index: tf.SearchIndex, ctx: tf.Context
) -> dict[str, str]:
    """Return the queries that have judgments. Mismatched ids are reported, because they would bias the metrics."""
    judged = {query_id: text for query_id, text in queries.items() if encode_trec_id(query_id) in judgments}
    if not judged:
        raise tf.UserError(
            f"no query is judged: the query ids are {tf.format_list(queries)} in queries, "
            f"but {tf.format_list(judgments) or 'none'} in qrels"
        )
    unjudged = [query_id for query_id in queries if query_id not in judged]
    missing_queries = sorted(judgments.keys() - set(map(encode_trec_id, judged)))
    if unjudged and missing_queries and _is_numbered_by_position(queries, judgments):
        raise tf.UserError(
            f"the query ids do not match: queries has {tf.format_list(unjudged)}, which qrels lacks, and qrels has "
            f"{tf.format_list(missing_queries)}, which queries lacks. qrels seems to number the queries by position; "
            "renumber them 1, 2, ... in the order of the file"
        )
    if unjudged:
        ctx.note(f"Queries without judgments are skipped: {tf.format_list(unjudged)}.")
    if missing_queries:
        ctx.note(f"Judged queries that are not in the queries file are skipped: {tf.format_list(missing_queries)}.")
    corpus_ids = index.get_alignment()["documents"]
    judged_documents = {document_id for query_id in judged for document_id in judgments[encode_trec_id(query_id)]}
    missing = sorted(judged_documents.difference(map(encode_trec_id, corpus_ids)))
    if len(missing) == len(judged_documents):
        raise tf.UserError(
            f"no judged document is in the corpus: the document ids are {tf.format_list(missing)} in qrels, "
            f"but {tf.format_list(corpus_ids)} in the corpus; check the `id` option of `read`"
        )
    if missing:
        ctx.note(f"Judged documents that are not in the corpus count as not retrieved: {tf.format_list(missing)}.")
    return judged


def _is_numbered_by_position(queries: dict[str, str], judgments: Judgments) -> bool:
    """Return whether every judged id is a position in `queries`, counting from 0 or 1."""
    return any(judgments.keys() <= set(map(str, range(first, first + len(queries)))) for first in (0, 1))


def _evaluate_run(run: SearchRun, judgments: Judgments, cutoff: int) -> list[dict[str, float]]:
    """Return the metrics of each of `run.queries`, including the queries without hits."""
    groups = run.table.group_by("query", use_threads=False).aggregate([("id", "list")])
    hit_ids = dict(zip(groups["query"].to_pylist(), groups["id_list"], strict=True))
    rows = []
    for query_id in run.queries:
        ranked_ids = list(map(encode_trec_id, hit_ids[query_id].as_py())) if query_id in hit_ids else []
        rows.append(compute_ranking_metrics(ranked_ids, judgments[encode_trec_id(query_id)], cutoff))
    return rows


def _summarize_metrics(rows: list[dict[str, float]], baseline: list[dict[str, float]]) -> dict[str, float | None]:
    """Return the mean of each metric, then `p_METRIC` against `baseline`, which is None for the baseline itself."""
    means: dict[str, float | None] = {}
    p_values: dict[str, float | None] = {}
    for metric in rows[0]:
        values, baseline_values = np.array([row[metric] for row in rows]), np.array([row[metric] for row in baseline])
        means[metric] = float(values.mean())
        p_values[f"p_{metric}"] = None if rows is baseline else compute_paired_p_value(values, baseline_values)
    return means | p_values
