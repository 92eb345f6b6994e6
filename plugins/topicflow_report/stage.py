"""The `report` stage and its artifact."""

import json
from collections.abc import Callable
from operator import call
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import MaxLen

import topicflow as tf
from topicflow_analysis import Effects, Hierarchy, Wording
from topicflow_evaluate import Quality, Trend, compute_quality, note_fit_problems
from topicflow_report import analyses
from topicflow_report.documents import DocumentView, PrivacyOptions
from topicflow_report.html import render_page, wrap_in_iframe
from topicflow_report.json_encoding import encode_json
from topicflow_report.metrics import describe_quality, iterate_convergence_curves, iterate_selection_curves
from topicflow_report.passage_selection import select_passages
from topicflow_report.provenance import collect_notes, describe_workflow
from topicflow_report.relevance_terms import build_relevance_terms
from topicflow_report.topic_data import describe_topics
from topicflow_report.topic_map import build_topic_map
from topicflow_report.trend_data import (
    build_facet,
    collect_step_trends,
    compute_trends,
    suggest_columns,
    validate_columns,
)

MAX_COLUMNS = 20
MAX_SCORED_ROWS = 25_000
"""A larger corpus is scored on a sample of this many rows, and has no hierarchy or wording unless a step adds them."""
_DEFAULT_CONFIDENCE = 0.95


class Report(tf.Artifact, tf.ExportsFiles, tf.ExportsHtml, stored_name="topicflow_report.Report"):
    """The report's data for one model. Topic names and the outputs of sibling steps are added at render time."""

    title: str | None
    columns: list[str] | None
    """The metadata columns that may be disclosed. If None, only the columns of `trends` steps are charted."""
    excerpts: bool
    ids: bool
    overview: tf.Strings
    """One JSON object with the topics, their top words and the topic map."""
    passages: tf.Strings
    """JSON-encoded passages in priority order."""
    complete: bool
    """Whether `passages` covers the whole corpus."""
    trends: list[Trend]
    quality: Quality | None
    mask: bool | None = None
    """None if `passages` were stored without masks and offsets. They are then selected again, with masks."""
    hierarchy: Hierarchy | None = None
    wording: Wording | None = None

    @property
    def privacy(self) -> PrivacyOptions:
        return PrivacyOptions(tuple(self.columns or ()), self.excerpts, self.ids, self.mask is not False)

    def files(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, Callable[[Path], object]]:
        """Return the writer of `STEP.html`. The last report is `report.html`, unless a step has the name `report`."""
        report_steps = workflow.find_steps(Report)
        stem = "report" if step == report_steps[-1] and "report" not in report_steps else step
        return {
            f"{stem}.html": lambda path: path.write_bytes(self.render_page(step, workflow).encode(errors="replace"))
        }

    def render_html(self, step: str, workflow: tf.FittedWorkflow) -> str:
        """Return the page in an iframe, for a notebook."""
        return wrap_in_iframe(self.render_page(step, workflow))

    def render_page(self, step: str, workflow: tf.FittedWorkflow) -> str:
        """Return the standalone HTML page of this artifact, which is the output of `step` in `workflow`."""
        model_step = workflow.steps[step].inputs["model"]
        trends = [trend for trend, _ in self.collect_trends(model_step, workflow)]
        passages, is_complete = self.passages.tolist(), self.complete
        if trends != self.trends or self.mask is None:  # the sample must also cover the groups of `trends` steps
            passages, is_complete = select_passages(DocumentView(workflow.get_upstream(step), self.privacy), trends)
        return render_page(self.build_page_data(model_step, workflow) | {"complete": is_complete}, passages)

    def collect_trends(self, model_step: str, workflow: tf.FittedWorkflow) -> list[tuple[Trend, float]]:
        """Return a (trend, confidence level) pair for each charted column. A `trends` step overrides `self.trends`."""
        own_trends = [(trend, _DEFAULT_CONFIDENCE) for trend in self.trends]
        trends_by_column = {
            trend.column: (trend, confidence)
            for trend, confidence in own_trends + collect_step_trends(workflow, model_step)
            if self.columns is None or trend.column in self.columns
        }
        return list(trends_by_column.values())[:MAX_COLUMNS]

    def build_page_data(self, model_step: str, workflow: tf.FittedWorkflow) -> dict[str, Any]:
        """Return the page's JSON data for the model of `model_step`, without the passages."""
        model, trends = workflow[model_step], self.collect_trends(model_step, workflow)
        quality = [self.quality, *analyses.find_analyses(workflow, model_step, Quality)][-1]
        data = {
            **describe_workflow(workflow, self.title),
            **describe_topics(workflow, model_step),
            **self._describe_analyses(model_step, workflow),
            "documents": len(model.rows.ids),
            "holds": vars(self.privacy),
            "notes": collect_notes(workflow, model_step, redact=not (self.excerpts and self.ids)),
            "model": json.loads(self.overview[0]),
            "scores": quality and describe_quality(quality),
            "scoredRows": MAX_SCORED_ROWS if quality is self.quality and len(model.rows) > MAX_SCORED_ROWS else None,
            "curves": [*iterate_convergence_curves(model), *iterate_selection_curves(workflow)],
        }
        facets = [build_facet(trend, confidence, model, len(trends), self.privacy) for trend, confidence in trends]
        return self.privacy.apply_mask(data) | {"facets": facets}

    def _describe_analyses(self, model_step: str, workflow: tf.FittedWorkflow) -> dict[str, Any]:
        """Return the JSON fields `hierarchy`, `wording` and `effects`. The workflow's steps override the own ones."""
        hierarchy = [self.hierarchy, *analyses.find_analyses(workflow, model_step, Hierarchy)][-1]
        wording_by_column = {
            wording.column: analyses.describe_wording(wording, workflow[model_step].topics)
            for wording in [self.wording, *analyses.find_analyses(workflow, model_step, Wording)]
            if wording is not None and (self.columns is None or wording.column in self.columns)
        }
        regressions = analyses.find_analyses(workflow, model_step, Effects)
        return {
            "hierarchy": hierarchy and analyses.describe_hierarchy(hierarchy),
            "wording": list(wording_by_column.values()),
            "effects": [record for each in regressions for record in analyses.describe_effects(each, self.columns)],
        }

    def format_summary(self) -> str:
        trends = f", trends by {tf.format_list(trend.column for trend in self.trends)}" if self.trends else ""
        return f"{len(self.passages):,} passages{trends}"


@tf.stage("report", role="report", concurrent=True)
def build_report(
    model: tf.TopicModel,
    pipeline: tf.Pipeline,
    ctx: tf.Context,
    *,
    columns: str | Annotated[list[str], MaxLen(MAX_COLUMNS)] | None = None,
    excerpts: bool = True,
    ids: bool = True,
    mask: bool = True,
    title: Annotated[str, MaxLen(200)] | None = None,
) -> Report:
    """Write `report.html`, a self-contained offline page with the topics and their representative passages.

    Args:
        columns: The metadata columns to display with passages and to chart topics by. All other columns are excluded.
            By default no column is displayed, and the charts are those of the workflow's `trends` steps.
        excerpts: Include excerpts of the documents' text.
        ids: Include the document ids. If false, documents are labeled by index.
        mask: Mask e-mail addresses and phone numbers, wherever they occur in the page.
        title: The page's heading. The default names the input file.
    """
    if not pipeline.find_steps(tf.TopicModel):
        raise tf.UserError("stage 'report' needs the model's upstream steps; add it to a workflow and call tf.run")
    selected_columns = list(dict.fromkeys([columns] if isinstance(columns, str) else columns or []))
    documents = DocumentView(pipeline, PrivacyOptions(tuple(selected_columns), excerpts, ids, mask))
    validate_columns(documents.corpus, selected_columns)
    if columns is None and (suggested := suggest_columns(documents.corpus)):
        ctx.note(
            f"No metadata is shown beside passages. To add {tf.format_list(suggested)}, with charts, "
            f"use `--show {suggested[0]}`, in Python `show={suggested[0]!r}`, or in a workflow the option `columns`."
        )
    trends = compute_trends(model, documents.corpus, selected_columns)
    is_small = len(model.rows) <= MAX_SCORED_ROWS
    tasks: list[Callable[[], Any]] = [
        lambda: select_passages(documents, trends),
        lambda: _score_model(documents, ctx),
        lambda: analyses.compute_hierarchy(model, pipeline) if is_small else None,
        lambda: analyses.compute_wording(model, documents.model_upstream, trends) if is_small else None,
        lambda: build_relevance_terms(model) | {"vocabulary": len(model.vocabulary), "map": build_topic_map(model)},
    ]
    # The tasks read the pipeline, so they run on local threads even if the step has a cluster.
    (passages, is_complete), quality, hierarchy, wording, overview = tf.Context(ctx.threads).map(call, tasks)
    return Report(
        title=title,
        columns=None if columns is None else selected_columns,
        excerpts=documents.has_text,
        ids=ids,
        overview=tf.Strings.of([encode_json(overview)]),
        passages=tf.Strings.of(passages),
        complete=is_complete,
        trends=trends,
        quality=quality,
        mask=mask,
        hierarchy=hierarchy,
        wording=wording,
    )


def _score_model(documents: DocumentView, ctx: tf.Context) -> Quality | None:
    """Return the model's quality on at most `MAX_SCORED_ROWS` evenly spaced rows, and note the fit's problems."""
    upstream, quality = documents.model_upstream, None
    if upstream.find_steps(tf.Bow) and len(documents.model.rows) > MAX_SCORED_ROWS:
        # One stored part is enough for a sample, and avoids concatenating them all in each update.
        parts: list[Any] = upstream.get_parts(upstream.resolve_step(tf.Bow))
        bow = max(parts, key=lambda part: len(part.rows))
        rows = np.unique(np.linspace(0, len(bow.counts) - 1, MAX_SCORED_ROWS).astype(np.int64))
        quality = compute_quality(documents.model, bow.replace(counts=bow.counts.take(rows)), ctx=ctx)
        # The test for chance-level topics reads the whole corpus. In a large one, such topics are also flagged.
        flagged_count = sum(map(bool, quality.flags))
        has_problems = 2 * flagged_count >= documents.model.topics or any("duplicate" in each for each in quality.flags)
        note_fit_problems(documents.pipeline, quality if has_problems else None, ctx)
        return quality
    if upstream.find_steps(tf.Bow):
        quality = compute_quality(documents.model, upstream.get_artifact(tf.Bow), ctx=ctx)
    note_fit_problems(documents.pipeline, quality, ctx)
    return quality
