"""Running a workflow for each point of a grid of options, and comparing the models on common held-out data."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from xxhash import xxh3_64_intdigest

from topicflow.artifacts.base import Artifact
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.completion import compute_log_likelihood, split_for_completion
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.artifacts.row_map import Rows
from topicflow.artifacts.sparse import Csr
from topicflow.artifacts.strings import Strings
from topicflow.engine.options import to_json
from topicflow.engine.plan import Plan, create_plan
from topicflow.engine.registry import get_installed_registry
from topicflow.engine.wiring import list_ancestors, list_producers
from topicflow.engine.workflow import Workflow, WorkflowSource
from topicflow.errors import UserError
from topicflow.log import logger, suppress_repeats
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.running import run_plan

MAX_GRID_POINTS = 1000
MAX_HELD_OUT_DOCUMENTS = 5000


def sweep(
    workflow: WorkflowSource,
    grid: Mapping[str, Iterable[Any]],
    set: Mapping[str, Any] | None = None,
    *,
    held_out: float = 0.1,
    threads: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> pa.Table:
    """Fit the last topic model of `workflow` for every combination of the `grid` values, and score them all alike.

    Every model trains on the same documents. It is scored by document completion on the same tokens of the other
    documents, restricted to the words that all models know, with its probabilities renormalized over those words.

    Args:
        workflow: As for `run`.
        grid: The values of each option, such as `{"model.topics": [10, 20], "model.use": [...]}`.
        set: Overrides that apply to every point.
        held_out: The fraction of the distinct documents that no model trains on.
        threads: As for `run`, like `cache` and `scheduler`.

    Returns:
        One row per point: a column for each option of `grid`, `perplexity`, the topics' quality scores, `words` (the
        model's vocabulary size), `common_words`, `seconds` and `cached`.

    Raises:
        UserError: A point is invalid, which is checked before any training, or the models share no word.
    """
    points = _drop_inapplicable_options(_list_points(grid))
    if not 0 < held_out <= 0.5:
        raise UserError(f"held_out must be above 0 and at most 0.5; it is {held_out!r}")
    plans = [_plan_point(workflow, set or {}, point) for point in points]
    seed, results, held_out_ids = plans[0].seed, [], None
    logged_messages: list[str] = []
    for index, (point, plan) in enumerate(zip(points, plans, strict=True), 1):
        logger.info(f"Fitting {index} of {len(points)}: {_format_point(point)}")
        source = _find_source(plan)
        with suppress_repeats(logged_messages):
            documents = run_plan(_prune_plan(plan, source), threads, cache, None)[source]
        held_out_ids = held_out_ids or _draw_held_out_ids(documents, held_out, seed)
        is_held_out = np.array([id in held_out_ids for id in documents.get_alignment()["documents"]])
        training, test = (documents.take(np.flatnonzero(mask)) for mask in (~is_held_out, is_held_out))
        steps = plan.steps | {source: replace(plan.steps[source], fitted=training)}
        with suppress_repeats(logged_messages):
            results.append((run_plan(replace(plan, steps=steps), threads, cache, scheduler), source, test))
    models = [result.model for result, _, _ in results]
    common_words = _intersect_vocabularies(models)
    first, source, test = results[0]
    bow_step = first.workflow.get_upstream(first.workflow.resolve_step(TopicModel)).resolve_step(Bow)
    reference = _restrict_bow(first.workflow[bow_step], common_words)
    test_counts = _restrict_bow(first.workflow.replay({source: test})[bow_step], common_words)
    rows = []
    for result, source, test in results:
        comparer = result.workflow.runner.registry.get_default_stage("compare").name
        rows.append(
            {
                "perplexity": _compute_perplexity(result.workflow, source, test, test_counts, seed),
                **result.workflow.runner.call_stage(comparer, (result.model, reference), {}).table.to_pylist()[0],
                "words": len(result.model.vocabulary),
                "common_words": len(common_words),
                "seconds": sum(run.seconds for run in result.runs),
                "cached": result.runs[-1].cached,
            }
        )
    table = pa.Table.from_pylist(rows)
    for index, key in enumerate(grid):
        table = table.add_column(index, key, _build_option_column([point.get(key) for point in points]))
    return table


def _list_points(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    axes: dict[str, list[Any]] = {}
    for key, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable) or not (axes.setdefault(key, list(values))):
            raise UserError(f"the grid needs a non-empty list of values for {key!r}; it has {values!r}")
    if not axes or (point_count := math.prod(map(len, axes.values()))) > MAX_GRID_POINTS:
        raise UserError(
            f"the grid must have from 1 to {MAX_GRID_POINTS:,} points; it has {point_count if axes else 0:,}"
        )
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _drop_inapplicable_options(points: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Where the grid varies a step's stage, keep each of that step's options only at the points whose stage has it."""
    stages = get_installed_registry().stages

    def is_applicable(point: dict[str, Any], target: str) -> bool:
        step, _, option = target.partition(".")
        stage = stages.get(str(point.get(f"{step}.use")))
        return stage is None or option == "use" or option in stage.options

    unknown = {target for target in points[0] if not any(is_applicable(point, target) for point in points)}
    reduced = ({key: point[key] for key in point if key in unknown or is_applicable(point, key)} for point in points)
    return list({repr(point): point for point in reduced}.values())


def _format_point(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in point.items())


def _plan_point(workflow: WorkflowSource, overrides: Mapping[str, Any], point: Mapping[str, Any]) -> Plan:
    """Return the plan of `point`, up to its last topic model."""
    plan = create_plan(Workflow.of(workflow, {**overrides, **point}))
    if not (models := list_producers(plan.steps, TopicModel)):
        raise UserError(f"a sweep needs a step that makes a TopicModel, and with {_format_point(point)} none does")
    return _prune_plan(plan, models[-1])


def _prune_plan(plan: Plan, last_step: str) -> Plan:
    """Return `plan` with only `last_step` and the steps that lead to it."""
    needed = list_ancestors(plan.steps, [last_step])
    return replace(plan, steps={name: step for name, step in plan.steps.items() if name in needed})


def _find_source(plan: Plan) -> str:
    """Return the first step that has documents."""
    if not (sources := [*list_producers(plan.steps, Corpus), *list_producers(plan.steps, Bow)]):
        raise UserError("a sweep needs a model that is trained on a corpus or on counts")
    return sources[0]


def _draw_held_out_ids(documents: Artifact, fraction: float, seed: int) -> frozenset[str]:
    """Return the ids of a random `fraction` of the distinct texts, with all copies of each."""
    ids = documents.get_alignment()["documents"]
    keys = [
        xxh3_64_intdigest(text.encode(), seed) for text in (documents.texts if isinstance(documents, Corpus) else ids)
    ]
    if len(distinct := np.unique(np.array(keys, np.uint64))) < 2:
        raise UserError("a sweep needs at least two different documents")
    threshold = distinct[min(max(1, round(fraction * len(distinct))), MAX_HELD_OUT_DOCUMENTS)]
    return frozenset(id for id, key in zip(ids, keys, strict=True) if key < threshold)


def _intersect_vocabularies(models: list[TopicModel]) -> Strings:
    trained_words = (set(model.vocabulary.take(np.flatnonzero(model.word_counts.sum_rows()))) for model in models)
    if not (words := sorted(set.intersection(*trained_words))):
        raise UserError("the models of the sweep have no word in common, so they cannot be compared")
    return Strings.of(words)


def _restrict_bow(bow: Bow, words: Strings) -> Bow:
    return bow.replace(vocabulary=words, counts=Csr.of(bow.counts.matrix[:, bow.vocabulary.find(words)]))


def _compute_perplexity(workflow: FittedWorkflow, source: str, test: Any, counts: Bow, seed: int) -> float:
    """Return the perplexity of the main model on `counts`, which holds the common words of the documents `test`."""
    model = workflow[model_step := workflow.resolve_step(TopicModel)]
    bow_step, columns = workflow.get_upstream(model_step).resolve_step(Bow), model.vocabulary.find(counts.vocabulary)
    projection = csr_array(
        (np.ones(len(columns), np.float32), (np.arange(len(columns)), columns)), (len(columns), len(model.vocabulary))
    )
    halves = split_for_completion(counts.counts, np.ones(len(columns), bool), seed)
    observed, scored = (Csr.of(half.matrix @ projection) for half in halves)
    # Each half of each row becomes a document, with the metadata of the one that it came from.
    ids = Strings.of(map(str, range(len(observed))))
    replacements: dict[str, Artifact] = {
        bow_step: Bow(rows=Rows.from_ids(ids), vocabulary=model.vocabulary, counts=observed)
    }
    if isinstance(test, Corpus):
        documents = np.tile(test.ids.find(counts.rows.ids)[counts.rows.document], 2)
        # The texts are those of the observed halves, so that a trainer that embeds them cannot see the scored ones.
        words = np.array(model.vocabulary.tolist(), object)[observed.indices]
        texts = (" ".join(words[start:stop]) for start, stop in pairwise(observed.indptr))
        replacements[source] = Corpus.of(texts, ids, test.take(documents).metadata)
    inferred = workflow.replay(replacements)[model_step]
    common_mass = model.word_counts.take(columns).sum_columns() + len(columns) * model.beta
    common_mass /= np.maximum(model.topic_totals + len(model.vocabulary) * model.beta, np.finfo(float).tiny)
    log_normalizer = (
        np.average(np.log(inferred.get_vectors() @ common_mass), weights=scored.sum_rows()) if len(scored.data) else 0
    )
    return float(np.exp(log_normalizer - compute_log_likelihood(inferred, scored)))


def _build_option_column(values: list[Any]) -> pa.Array:
    values = to_json(values)
    is_uniform = len({type(value) for value in values} - {type(None)}) <= 1 or all(
        type(value) in (int, float) for value in values
    )
    return pa.array(values if is_uniform and not isinstance(values[0], list | dict) else list(map(str, values)))
