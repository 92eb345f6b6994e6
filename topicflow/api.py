"""Running workflows and stages from Python."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from topicflow.artifacts.base import Artifact
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.tokens import Tokens
from topicflow.engine.execution import StepRun, execute_plan, get_cache_status
from topicflow.engine.executors import ThreadExecutor, create_thread_executor, limit_library_threads
from topicflow.engine.pipeline import Pipeline
from topicflow.engine.plan import Plan, create_plan
from topicflow.engine.registry import get_installed_registry
from topicflow.engine.runner import Runner
from topicflow.engine.workflow import Workflow, WorkflowSource
from topicflow.results.conversion import count_words, is_matrix
from topicflow.results.fitted_workflow import FittedWorkflow, Provenance
from topicflow.results.result import Result
from topicflow.results.running import get_versions, run_plan
from topicflow.results.standard_workflow import standard_workflow
lazy from topicflow.results.refitting import Inheritance, inherit_state, substitute_current_documents
lazy from topicflow.storage.cache import Cache


def run(
    workflow: WorkflowSource,
    set: Mapping[str, Any] | None = None,
    *,
    threads: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> Result:
    """Run a workflow.

    Args:
        workflow: A YAML file, or its content as a dict. In a dict, a step may be an artifact, `use` may be a stage
            object, and `{"use": ..., "fitted": artifact}` supplies a stage's output without running it.
        set: Option overrides, such as `{"model.topics": 60}`.
        threads: The number of threads; by default every core. It does not affect the result.
        cache: Whether to read and write the user's cache.
        scheduler: The address of a cluster to run on.

    Raises:
        UserError: The workflow or its input is invalid.
    """
    return run_inheriting(*plan_workflow(workflow, set), threads, cache, scheduler)


def run_inheriting(
    plan: Plan, inherited: Inheritance | None, threads: int | None, cache: bool, scheduler: str | None
) -> Result:
    """Run what `plan_workflow` returned."""
    result = run_plan(plan, threads, cache, scheduler)
    return inherit_state(result, *inherited) if inherited else result


def plan_workflow(source: WorkflowSource, overrides: Mapping[str, Any] | None) -> tuple[Plan, Inheritance | None]:
    """Return the plan of a workflow and, if its file is inside a changed result, what it inherits from that result."""
    workflow = Workflow.of(source, overrides)
    inherited = substitute_current_documents(workflow) if workflow.file else None
    return create_plan(workflow), inherited


def dry_run(workflow: WorkflowSource, set: Mapping[str, Any] | None = None, *, cache: bool = True) -> list[StepRun]:
    """Validate `workflow`, and return for each step whether `run` would find it in the cache, and why not."""
    plan, _ = plan_workflow(workflow, set)
    return get_cache_status(plan, Runner(plan.registry, ThreadExecutor(1), Cache.open(persistent=cache)))


def fit(
    source: Any,
    topics: int | str | None = None,
    *,
    text: str | list[str] | None = None,
    id: str | None = None,
    ids: Iterable[object] | None = None,
    seed: int = 0,
    embed: bool | str = False,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    show: Iterable[str] = (),
) -> Result:
    """Run the standard workflow: topics, a similarity index, a search index and a report.

    Args:
        source: A path, a pandas or polars frame, a list of texts or token lists, or a dict from ids to those.
        topics: The number of topics, or `auto`. By default 20.
        text: For a path or a frame, the column or columns of text.
        id: For a path or a frame, the column of ids.
        ids: For a list, the id of each text.
        seed: The random seed. The same seed gives the same result.
        embed: True, or the name or directory of a sentence-transformers model, to use embeddings as well as words.
        show: The metadata columns that the report shows and charts.
        set: As for `run`, like `threads`, `cache` and `scheduler`.

    Raises:
        UserError: The input or an option is invalid.
    """
    workflow = standard_workflow(source, topics, text=text, id=id, ids=ids, seed=seed, embed=embed, show=show)
    return run(workflow, set, threads=threads, cache=cache, scheduler=scheduler)


def train(counts: Any, trainer: str | None = None, *, threads: int | None = None, **options: Any) -> Any:
    """Train a model without the cache, and return it. A `TopicModel` can then `infer` and `save`.

    Args:
        counts: A documents x words matrix, sparse or dense, a `Bow`, or a list of token lists.
        trainer: The name of a stage; by default the trainer of `fit`.
        threads: The number of threads; by default every core.
        **options: The trainer's options.
    """
    if isinstance(counts, Bow):
        bow = counts
    elif isinstance(counts, list | tuple) and not is_matrix(counts) and (corpus := Corpus.of(counts)).token_lists:
        bow = count_words(tokens := Tokens.of(corpus.ids, counts), tokens.vocabulary)
    else:
        bow = Bow.of(counts)
    trainer = trainer or get_installed_registry().get_default_stage("model").name
    plan = create_plan(Workflow({"steps": {"bow": bow, "model": {"use": trainer, **options}}}, name="tf.train"))
    with limit_library_threads((executor := create_thread_executor(threads)).threads):
        pipeline, *_ = execute_plan(plan, Runner(plan.registry, executor))
    model = pipeline["model"].replace()  # a copy, so that it and the pipeline form no reference cycle
    vars(model)["_create_result"] = partial(_create_result, pipeline, plan.seed)
    return model


def call(stage: str, /, *inputs: Artifact, threads: int | None = None, **options: Any) -> Any:
    """Run one `stage` on `inputs` with `options`, without the cache, and return its artifact."""
    with limit_library_threads((executor := create_thread_executor(threads)).threads):
        return Runner(get_installed_registry(), executor).call_stage(stage, inputs, options)


def collect(hook: str) -> list[Any]:
    """Return all items that the installed plugins return from a `hook` such as `topicflow_rankers`."""
    return get_installed_registry().collect(hook)


def _create_result(pipeline: Pipeline, seed: int) -> Result:
    """Return the result behind the methods `infer` and `save` of a model from `train`."""
    return Result(FittedWorkflow(pipeline, Provenance(seed, versions=get_versions(pipeline.runner.registry))))
