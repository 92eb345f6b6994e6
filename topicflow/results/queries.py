"""Search and similarity queries on a fitted workflow. docs/search.md and docs/similarity.md describe the options."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, get_args

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.artifacts.table import take_rows
from topicflow.engine.pipeline import Pipeline
from topicflow.engine.wiring import list_ancestors
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name
from topicflow.log import logger
from topicflow.results.filters import build_document_mask
from topicflow.results.fitted_workflow import MAX_SUGGESTION_CANDIDATES, FittedWorkflow
from topicflow.results.indexes import Hits, SearchIndex, SimilarityIndex, Syntax, Unit
from topicflow.results.new_documents import convert_texts

type Conditions = Mapping[str, Any] | None


def search_documents(
    workflow: FittedWorkflow,
    queries: Iterable[str],
    k: int = 10,
    *,
    offset: int = 0,
    where: Conditions = None,
    topic: int | str | None = None,
    ranker: Any = None,
    syntax: Syntax = "plain",
    unit: Unit = "document",
    fields: Mapping[str, float] | None = None,
    facets: str | Iterable[str] = (),
    details: bool = False,
    step: str | None = None,
) -> list[Hits]:
    """Return, for each of `queries` (texts or token lists), the `k` hits that follow the best `offset`."""
    if isinstance(queries, str):
        raise UserError(f"queries must be a list of texts, but it is the single text {queries!r}")
    index, view = open_index(workflow, SearchIndex, step)
    results = index.search(
        [" ".join(map(str, query)) if isinstance(query, list | tuple) else query for query in queries],
        view,
        k=_validate_count("k", k, 1),
        offset=_validate_count("offset", offset, 0),
        allowed=_build_mask(workflow, view, where, topic),
        ranker=ranker,
        details=details,
        syntax=_validate_choice("syntax", syntax, Syntax),
        unit=_validate_choice("unit", unit, Unit),
        fields=fields,
    )
    if details and len(results) == 1 and results[0].hint:
        logger.warning(results[0].hint)
    if columns := [facets] if isinstance(facets, str) else list(facets):
        for hits in results:
            hits.facets = _count_values(view.get_artifact(Corpus), columns, hits)
    return _add_metadata(results, view) if details else results


def compute_search_scores(
    workflow: FittedWorkflow,
    query: str,
    *,
    ranker: Any = None,
    syntax: Syntax = "plain",
    fields: Mapping[str, float] | None = None,
    step: str | None = None,
) -> Array:
    """Return the score of every document for `query`, with -inf for those that are not hits."""
    index, view = open_index(workflow, SearchIndex, step)
    _validate_choice("syntax", syntax, Syntax)
    return index.score_documents(query, view, ranker=ranker, syntax=syntax, fields=fields)


def find_similar_documents(
    workflow: FittedWorkflow, id: str | None = None, k: int = 10, *, text: Any = None, **options: Any
) -> Hits:
    """Return the `k` documents nearest to the document `id`, or to `text`: one document in any form of `infer`."""
    results = find_similar_batch(workflow, None if id is None else [id], k, texts=text, **{"details": True, **options})
    if len(results) != 1:
        raise UserError(
            f"text must be one document, but it holds {len(results):,}; "
            "write one list of tokens as [[...]], or use similar_many(texts=...)"
        )
    return results[0]


def find_similar_batch(
    workflow: FittedWorkflow,
    ids: Iterable[str] | None = None,
    k: int = 10,
    *,
    texts: Any = None,
    offset: int = 0,
    where: Conditions = None,
    topic: int | str | None = None,
    measure: Any = None,
    details: bool = False,
    step: str | None = None,
) -> list[Hits]:
    """Return the `k` nearest documents, after the first `offset`, for each of `ids` or of the new `texts`."""
    index, view = open_index(workflow, SimilarityIndex, step)
    stop = _validate_count("offset", offset, 0) + _validate_count("k", k, 1)
    queries, allowed = _resolve_queries(index, view, ids, texts), _build_mask(workflow, view, where, topic)
    results = index.similar(queries, view, k=stop, allowed=allowed, measure=measure, details=details)
    for hits in results:
        del hits[:offset]
    return _add_metadata(results, view) if details else results


def compute_similarities(
    workflow: FittedWorkflow, id: str | None = None, *, text: Any = None, measure: Any = None, step: str | None = None
) -> Array:
    """Return the similarity of every document to the document `id`, or to one new `text`."""
    index, view = open_index(workflow, SimilarityIndex, step)
    if len(queries := _resolve_queries(index, view, None if id is None else [id], text)) != 1:
        raise UserError(f"text must be one document, but it holds {len(queries):,}")
    return index.score_documents(queries, view, measure)[0]


def open_index[A: Artifact](workflow: FittedWorkflow, index_type: type[A], step: str | None) -> tuple[A, Pipeline]:
    """Return an index, and a view in which lookups by type follow its inputs first and the other steps afterwards.

    Args:
        workflow: The fitted steps.
        index_type: The type of the index.
        step: The index's step, or a step that it was built from, such as a model. By default, the last index.

    Raises:
        UserError: No index matches.
    """
    name = workflow.resolve_step(index_type)
    if step is not None:
        indexes = workflow.find_steps(index_type)
        if not (dependants := [index for index in indexes if workflow.depends_on(index, [step])]):
            raise UserError(format_unknown_name(f"{index_type.__name__} step", step, indexes))
        name = step if step in indexes else dependants[-1]
    order = [*list_ancestors(workflow.steps, [name]), *reversed(workflow.steps)]
    return workflow[name], workflow.get_upstream(replace(workflow.steps[name], inputs={key: key for key in order}))


def resolve_topic(workflow: FittedWorkflow, view: Pipeline, topic: int | str) -> int:
    """Return the number of `topic`, given by number or by name, in the model that `view` follows."""
    if (model_step := view.resolve_step(TopicModel)) == workflow.resolve_step(TopicModel):
        return workflow.resolve_topic(topic)
    if str(topic).isdecimal():
        return int(topic)
    if topic not in (names := workflow.get_topic_names(model_step).names):
        raise UserError(format_unknown_name("topic", topic, names))
    return names.index(str(topic))


def _resolve_queries(index: Artifact, view: Pipeline, ids: Iterable[str] | None, texts: Any) -> Array | Corpus:
    if (ids is None) == (texts is None):
        raise UserError("give either a document's id or a text")
    if ids is None:
        return convert_texts(view, texts)
    indexed_ids, requested = index.get_alignment()["documents"], [ids] if isinstance(ids, str) else list(map(str, ids))
    if len(missing := np.flatnonzero((documents := indexed_ids.find(requested)) < 0)):
        candidates = indexed_ids[:MAX_SUGGESTION_CANDIDATES]
        raise UserError(format_unknown_name("document id", requested[missing[0]], candidates))
    return documents.astype(np.int64)


def _validate_count(name: str, value: Any, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < minimum:
        raise UserError(f"{name} must be an integer of at least {minimum}; it is {value!r}")
    return int(value)


def _validate_choice[T](name: str, value: T, choices: Any) -> T:
    if value not in get_args(choices):
        raise UserError(format_unknown_name(name, value, get_args(choices)))
    return value


def _build_mask(workflow: FittedWorkflow, view: Pipeline, where: Conditions, topic: int | str | None) -> Array | None:
    return build_document_mask(view, where, None if topic is None else resolve_topic(workflow, view, topic))


def _count_values(corpus: Corpus, columns: list[str], hits: Hits) -> dict[str, dict[Any, int]]:
    """Return the number of matches with each value of each column. A list counts under each of its items."""
    documents = hits.matches.find_documents() if hits.matches else np.array([hit.document for hit in hits], np.int64)
    counts = {}
    for column in columns:
        if corpus.metadata is None or column not in corpus.metadata.column_names:
            names = [] if corpus.metadata is None else corpus.metadata.column_names
            raise UserError(format_unknown_name("metadata column", column, names))
        values = take_rows(corpus.metadata.select([column]), np.sort(documents))[column]
        while isinstance(values.type, pa.ListType | pa.LargeListType):
            values = pc.list_flatten(values)
        if pa.types.is_nested(values.type):
            raise UserError(f"facets: column {column!r} holds {values.type}, whose values cannot be counted")
        rows = sorted(pc.value_counts(values).to_pylist(), key=lambda row: -row["counts"])
        counts[column] = {row["values"]: row["counts"] for row in rows}
    return counts


def _add_metadata(results: list[Hits], view: Pipeline) -> list[Hits]:
    if (corpus := view.find_artifact(Corpus)) is not None:
        for hits in results:
            for hit in hits:
                hit.metadata = corpus.get_metadata(hit.document)
    return results
