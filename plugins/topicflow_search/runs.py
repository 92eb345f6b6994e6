"""The artifacts of batch search and of its evaluation."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import topicflow as tf
from topicflow_search.trec import format_run_lines

HITS_PER_BATCH = 1 << 16
_PREVIEW_QUERIES = 3
_PREVIEW_HITS_PER_QUERY = 3
_UNSAFE_FILE_NAME_CHARACTER = re.compile(r"[^\w.-]")


class SearchRun(tf.Table, tf.ExportsFiles, tf.ExportsPreview, stored_name="topicflow_search.SearchRun"):
    """One row per hit: `query`, `rank`, `id` and `score`. It is also saved as the TREC run file `STEP.run`."""

    ranker: str
    queries: dict[str, str]
    """The query texts by id."""

    def files(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, Callable[[Path], object]]:
        return {f"{step}.run": self.write_trec}

    def get_preview_rows(self, step: str, workflow: tf.FittedWorkflow) -> list[dict[str, Any]]:
        """Return the top hits of the first queries, each with the beginning of its text."""
        groups = islice(groupby(self._iterate_rows(), itemgetter("query")), _PREVIEW_QUERIES)
        hits = [hit for _, group in groups for hit in islice(group, _PREVIEW_HITS_PER_QUERY)]
        corpus = workflow.get_upstream(step).get_artifact(tf.Corpus)
        return [
            {
                "query": _truncate_text(self.queries[hit["query"]], 40) if hit["rank"] == 1 else "",
                "score>": f"{hit['score']:.2f}",
                "document": hit["id"],
                "text": _truncate_text(corpus.texts[corpus.ids.index_by_string[hit["id"]]], 60),
            }
            for hit in hits
        ]

    def format_summary(self) -> str:
        return f"{len(self.table):,} hits for {len(self.queries):,} queries"

    def format_trec_lines(self) -> Iterator[str]:
        """Yield the lines of the TREC run file, each ending in a newline."""
        for query_id, hits in groupby(self._iterate_rows(), itemgetter("query")):
            yield from format_run_lines(query_id, map(itemgetter("id", "score"), hits), self.ranker)

    def write_trec(self, path: Path | str) -> None:
        """Write the TREC run file to `path`."""
        with Path(path).open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(self.format_trec_lines())

    def _iterate_rows(self) -> Iterator[dict[str, Any]]:
        return (row for batch in self.table.to_batches(HITS_PER_BATCH) for row in batch.to_pylist())


class SearchScores(
    tf.Table, tf.ExportsTables, tf.ExportsFiles, tf.ExportsPreview, stored_name="topicflow_search.SearchScores"
):
    """One row per ranker, with the mean of each metric and the p-value of its difference from the first ranker."""

    by_query: tf.ArrowTable
    """One row of metrics per ranker and query."""
    runs: list[SearchRun]

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, tf.ArrowTable]:
        return {step: self.table, f"{step}_by_query": self.by_query}

    def files(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, Callable[[Path], object]]:
        return {f"{step}_{_UNSAFE_FILE_NAME_CHARACTER.sub('_', run.ranker)}.run": run.write_trec for run in self.runs}

    def get_preview_rows(self, step: str, workflow: tf.FittedWorkflow) -> list[dict[str, Any]]:
        """Return the mean metrics of each ranker, and the p-value of nDCG."""
        columns = self.table.column_names[2:8]
        return [
            {
                "ranker": row["ranker"],
                **{f"{column}>": "" if row[column] is None else f"{row[column]:.3f}" for column in columns},
            }
            for row in self.table.to_pylist()
        ]

    def format_summary(self) -> str:
        metric = self.table.column_names[2]
        return f"{metric}: " + ", ".join(f"{row['ranker']} {row[metric]:.3f}" for row in self.table.to_pylist())


def _truncate_text(text: str, width: int) -> str:
    """Return `text` with whitespace collapsed, cut at a word boundary to at most `width` characters."""
    collapsed = " ".join(text[: 10 * width].split())
    return collapsed if len(collapsed) <= width else collapsed[: width - 3].rsplit(" ", 1)[0] + "..."
