"""Queries on a result, with every response restricted by the report's privacy options."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_report import analyses
from topicflow_report.documents import DocumentView, PrivacyOptions, describe_documents, list_top_topics
from topicflow_report.excerpts import EXCERPT_LENGTH, find_prefix_end
from topicflow_report.html import render_page
from topicflow_report.provenance import describe_workflow
from topicflow_report.server.passage_query import PassageFinder
from topicflow_report.stage import Report, build_report

MAX_FACET_VALUES = 100
MAX_CACHED_PAGES = 512


class ResultService:
    """Implements the API for the main model, with the options of the last `report` step or else the defaults.

    The query methods return the JSON records of `schemas`, and raise `UserError` for an invalid argument or if the
    result lacks a required step.
    """

    def __init__(self, result: tf.Result, version: str) -> None:
        self.result, self.version, self.privacy = result, version, PrivacyOptions()
        self._documents: DocumentView | None = None
        self.get_topics = lru_cache(8)(self._describe_topics)
        workflow = result.workflow
        if workflow.find_steps(tf.TopicModel):
            self._load_report(workflow)
        else:
            self._corpus: tf.Corpus | None = workflow.get_artifact(tf.Corpus)
            self._ids = self._corpus.ids
            self._page_data: dict[str, Any] = {
                "documents": len(self._ids),
                "holds": vars(self.privacy),
                **self.privacy.apply_mask(describe_workflow(workflow, None)),
            }

        self._is_available = self._probe_queries()

    def _load_report(self, workflow: tf.FittedWorkflow) -> None:
        model_step, model = workflow.resolve_step(tf.TopicModel), self.result.model
        report_step = next(reversed(workflow.find_steps(Report)), None)
        if report_step and workflow.steps[report_step].inputs["model"] == model_step:
            report = workflow[report_step]
        else:
            options = workflow.steps[report_step].options if report_step else {}
            report = build_report(model, workflow, workflow.create_context(), **options)
        self.privacy = report.privacy
        self._documents = documents = DocumentView(workflow, self.privacy)
        self._corpus, self._ids = documents.corpus, model.rows.ids
        trends = [trend for trend, _ in report.collect_trends(model_step, workflow)]
        self._find_passages = lru_cache(MAX_CACHED_PAGES)(PassageFinder(documents, trends).find_passages)
        report = report.replace(
            hierarchy=report.hierarchy or analyses.compute_hierarchy(model, workflow),
            wording=report.wording or analyses.compute_wording(model, documents.model_upstream, trends),
        )
        self._page_data = report.build_page_data(model_step, workflow)

    def _probe_queries(self) -> dict[str, bool]:
        """Run one query of each type, which also compiles its kernels, and return whether each is available."""
        text = "" if self._corpus is None else self._corpus.texts[0][:EXCERPT_LENGTH]
        warmup_queries = {
            "search": lambda: self.search_documents(text),
            "similar": lambda: self.find_similar([0]),
            "infer": lambda: self.infer_topics([text]),
        }
        is_available = dict.fromkeys(warmup_queries, False)
        for name, run_query in warmup_queries.items():
            with suppress(tf.UserError):
                run_query()
                is_available[name] = True
        return is_available

    def render_page(self) -> str:
        """Return the HTML page."""
        state = {
            "version": self.version,
            "updateCount": len(self.result.provenance.updates),
            "isSaved": self.result.directory is not None,
        }
        return render_page(self._page_data | {"served": self._is_available, "state": state})

    def get_status(self) -> dict[str, Any]:
        """Return the result's version and its topics' names."""
        return {"version": self.version, "names": self._page_data.get("names", [])}

    def _describe_topics(self, word_count: int, ranking: str) -> list[dict[str, Any]]:
        self._require_documents()
        return self.privacy.apply_mask(self.result.topics(word_count, ranking))

    def get_trends(self) -> list[dict[str, Any]]:
        """Return the record of each charted column."""
        return self._page_data.get("facets", [])

    def find_passages(self, topic: int | None, **query: Any) -> dict[str, Any]:
        """Validate `topic`, and call `PassageFinder.find_passages`. The values of `query` must be hashable."""
        topic_count = self._require_documents().model.topics
        if topic is not None and topic >= topic_count:
            raise tf.UserError(f"`topic` must be from 0 to {topic_count - 1}, got {topic}")
        return self._find_passages(topic, **query)

    def resolve_document(self, document_index: int | None, document_id: str | None) -> int:
        """Return the index of the document that exactly one of `document_index` and `document_id` identifies."""
        if document_id is not None and not self.privacy.ids:
            raise tf.UserError("this result shows no ids; pass the document's index as `document`")
        if document_id is not None and document_index is None:
            if document_id not in (index_by_id := self._ids.index_by_string):
                raise tf.UserError(tf.format_unknown_name("document id", document_id, list(islice(index_by_id, 2000))))
            return index_by_id[document_id]
        if document_id is not None or document_index is None or document_index >= len(self._ids):
            raise tf.UserError(f"pass either `id`, or `document` as an index from 0 to {len(self._ids) - 1}")
        return document_index

    def get_document(self, document_index: int, start: int, length: int) -> dict[str, Any]:
        """Return a document's record, with up to `length` characters of its text from offset `start`."""
        (record,) = self._describe_documents([document_index])
        if (text := self._get_text(document_index)) is not None:
            record |= self._describe_substring(text, start, start + length)
            if self._documents:
                topic_counts = tf.Csr.of(self._documents.model.get_document_counts([document_index]))
                (spans,) = self._documents.compute_topic_spans([record["text"]], topic_counts)
                record["words"] = spans.ravel().tolist()
        return record

    def search_documents(self, query: str, **options: Any) -> dict[str, Any]:
        """Return one page of hits for `query`, with the `options` of `Result.search`."""
        self._validate_columns(options)
        hits = self.result.search(query, **options)
        facets = {
            column: [{"value": value, "count": count} for value, count in islice(counts.items(), MAX_FACET_VALUES)]
            for column, counts in hits.facets.items()
        }
        suggestions = hits.suggestions if self.privacy.excerpts else []
        details = {"total": hits.total, "suggestions": suggestions, "hint": hits.hint, "facets": facets}
        return self._describe_hits(hits) | self.privacy.apply_mask(details)

    def find_similar(
        self, document_indices: list[int] | None, texts: Any = None, **options: Any
    ) -> list[dict[str, Any]]:
        """Return the neighbors of each of `document_indices` or `texts`, with the `options` of `Result.similar`."""
        self._validate_columns(options)
        ids = None if document_indices is None else [self._ids[index] for index in document_indices]
        return list(map(self._describe_hits, self.result.similar_many(ids, texts=texts, **options)))

    def infer_topics(self, texts: Any) -> list[dict[str, Any]]:
        """Return the topic shares and token topics of each of `texts`, which is in any form of `Result.infer`."""
        documents, replayed = self._require_documents(), self.result.replay(texts)
        model = replayed[model_step := self.result.workflow.resolve_step(tf.TopicModel)]
        columns = (
            model.get_vectors().tolist(),
            list_top_topics(model, np.arange(len(model.rows.ids)), max_topics=8),
            model.document_lengths.tolist(),
            documents.assign_topic_spans(replayed.get_upstream(model_step), tf.Csr.of(model.get_document_counts())),
        )
        return [
            {"shares": shares, "topics": top_topics, "known": round(token_count), "words": spans.ravel().tolist()}
            for shares, top_topics, token_count, spans in zip(*columns, strict=True)
        ]

    def _require_documents(self) -> DocumentView:
        if self._documents is None:
            raise tf.UserError("this result has no topic model")
        return self._documents

    def _validate_columns(self, options: Mapping[str, Any]) -> None:
        """Reject a hidden column in `where` or `facets`, because the results would disclose its values."""
        visible_columns = [*self.privacy.columns, *(["id"] if self.privacy.ids else [])]
        for column in [*(options.get("where") or ()), *options.get("facets", ())]:
            if column not in visible_columns:
                raise tf.UserError(tf.format_unknown_name("column", column, visible_columns))

    def _get_text(self, document_index: int) -> str | None:
        return self._corpus.texts[document_index] if self._corpus is not None and self.privacy.excerpts else None

    def _describe_substring(self, text: str, start: int, stop: int) -> dict[str, Any]:
        substring = self.privacy.get_substring(text, start, stop)
        return {"text": substring, "start": start, "cut": [start > 0, stop < len(text)]}

    def _describe_documents(self, document_indices: list[int]) -> list[dict[str, Any]]:
        indices = np.array(document_indices, np.int64)
        records = describe_documents(self._ids, self._corpus, indices, self.privacy)
        top_topics = list_top_topics(self._documents.model, indices) if self._documents else [[] for _ in records]
        return [record | {"topics": shares} for record, shares in zip(records, top_topics, strict=True)]

    def _describe_hits(self, hits: tf.Hits) -> dict[str, Any]:
        """Describe `hits` from the model's corpus, since the index may precede a step that drops or redacts text."""
        visible_hits = [hit for hit in hits if hit.id in self._ids.index_by_string]
        records = self._describe_documents([self._ids.index_by_string[hit.id] for hit in visible_hits])
        for hit, record in zip(visible_hits, records, strict=True):
            record["score"] = hit.score
            if (text := self._get_text(record["document"])) is None:
                continue
            if hit.passage and text[hit.start : hit.end] == hit.passage:
                record |= self._describe_substring(text.rstrip(), hit.start, hit.end) | {"marks": hit.marks}
            else:
                record |= self._describe_substring(text, 0, find_prefix_end(text))
        return {"hits": records, "unknown": hits.unknown}
