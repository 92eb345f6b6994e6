"""Running the steps of a plan, or reporting which of them would run and why."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

lazy from threadpoolctl import threadpool_limits

from topicflow.artifacts.base import Artifact
from topicflow.engine.job import JobResult
from topicflow.engine.pipeline import Pipeline
from topicflow.engine.plan import Plan
from topicflow.engine.runner import Runner
from topicflow.engine.step import Step
from topicflow.errors import UserError
from topicflow.formatting import format_list
from topicflow.log import logger
from topicflow.storage.segment import hash_json

MIN_CONCURRENT_THREADS = 3  # one step occupies two cores, so concurrent steps would add only to the peak memory


@dataclass(frozen=True)
class StepRun:
    """How one step ran, or would run."""

    name: str
    use: str | None
    cached: bool
    seconds: float
    summary: str
    """A description of its artifact or, in a dry run, the reason why it would run."""


def execute_plan(plan: Plan, runner: Runner) -> tuple[Pipeline, list[StepRun], dict[str, Any]]:
    """Run the steps in order. Consecutive independent steps whose stages are `concurrent` run at the same time.

    Returns:
        The fitted pipeline, how each step ran, and each step's recipe.
    """
    pipeline, artifacts = _create_pipeline(plan, runner)
    runs, recipes = [], {}
    for group in _group_steps(plan, is_parallel=runner.executor.threads >= MIN_CONCURRENT_THREADS):
        steps = [_apply_recommendations(pipeline, name) for name in group]
        for step, result in zip(steps, _run_group(steps, pipeline, runner), strict=True):
            name = step.name
            artifacts[name], pipeline.notes[name], recipes[name] = result.artifact, result.notes, result.recipe
            runs.append(StepRun(name, step.use, result.cached, result.seconds, result.artifact.format_summary()))
            if step.fitted is not None:
                continue
            for note in result.notes:
                logger.info(f"{name}: {note}")
            if runner.cache:
                runner.cache.write_recipe(_get_history_name(plan, name), result.recipe)
            event = {"name": name, "artifact": result.artifact, "cached": result.cached, "seconds": result.seconds}
            runner.registry.emit_event("topicflow_step_finished", **event)
    return pipeline, runs, recipes


def _group_steps(plan: Plan, *, is_parallel: bool) -> list[list[str]]:
    groups: list[list[str]] = []
    is_open = False
    for name, step in plan.steps.items():
        is_concurrent = is_parallel and step.use is not None and plan.registry.get_stage(step.use).concurrent
        if is_open and is_concurrent and set(groups[-1]).isdisjoint(step.dependencies):
            groups[-1].append(name)
        else:
            groups.append([name])
        is_open = is_concurrent
    return groups


def _run_group(steps: list[Step], pipeline: Pipeline, runner: Runner) -> list[JobResult]:
    """Run the first step on the calling thread, which shows progress and receives Ctrl-C, and the rest on others."""

    def run_step(step: Step) -> JobResult:
        if step.fitted is not None:
            return JobResult(step.fitted, [], False, 0.0, {})
        try:
            return runner.run_job(pipeline.create_job(step))
        except UserError as error:
            raise type(error)(f"step {step.name!r}: {error}") from error

    # Stages run their shards on the executor's threads. BLAS threads would compete with those, and change the rounding.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(steps)) as pool:
        futures = [pool.submit(run_step, step) for step in steps[1:]]
        try:
            return [run_step(steps[0]), *(future.result() for future in futures)]
        except BaseException:
            runner.cancelled.set()
            raise


def get_cache_status(plan: Plan, runner: Runner) -> list[StepRun]:
    """Return, for each step, whether `execute_plan` would find it in the cache, without running anything."""
    assert runner.cache
    pipeline, artifacts = _create_pipeline(plan, runner)
    runs = []
    for name, step in plan.steps.items():
        if uncached := [source for source in step.dependencies if source not in artifacts]:
            reason = f"it follows {format_list(dict.fromkeys(uncached))}"
        elif step.fitted is not None:
            artifacts[name], reason = step.fitted, "its artifact was supplied"
        else:
            job = pipeline.create_job(_apply_recommendations(pipeline, name))
            if segment := runner.cache.find_entry(job.key, runner.is_entry_valid):
                artifacts[name], reason = segment.load_artifact(), "it is in the cache"
            else:
                previous = runner.cache.read_recipe(_get_history_name(plan, name))
                reason = "; ".join(_describe_changes(previous, job.recipe, step)) or "it is not in the cache"
        runs.append(StepRun(name, step.use, name in artifacts, 0.0, reason))
    return runs


def _create_pipeline(plan: Plan, runner: Runner) -> tuple[Pipeline, dict[str, Artifact]]:
    """Return a pipeline, and the empty dict from which it reads the artifacts."""
    artifacts: dict[str, Artifact] = {}
    return Pipeline(dict(plan.steps), lambda _, step: artifacts[step.name], runner), artifacts


def _apply_recommendations(pipeline: Pipeline, name: str) -> Step:
    """Replace the `auto` options of step `name` by the values that earlier steps recommend."""
    step = pipeline.steps[name]
    chosen = {option: pipeline[source].recommended for option, source in step.chosen.items()}
    pipeline.steps[name] = replace(step, options={**step.options, **chosen})
    return pipeline.steps[name]


def _get_history_name(plan: Plan, step_name: str) -> str:
    return hash_json([str(plan.file.absolute()) if plan.file else None, step_name])


def _describe_changes(previous: dict[str, Any], current: dict[str, Any], step: Step) -> Iterator[str]:
    """Yield the differences between two recipes of `step`."""
    if previous.keys() != current.keys():
        yield "it has not been run before"
        return
    if previous["stage"] != current["stage"]:
        yield f"its stage changed from {previous['stage']} to {current['stage']}"
        return
    if (previous["code"], previous["formats"]) != (current["code"], current["formats"]):
        yield "its code changed"
    for option, value in current["options"].items():
        if (old_value := previous["options"].get(option)) != value:
            is_file = isinstance(value, dict) and "content" in value
            yield f"the content of its {option} changed" if is_file else f"{option} changed from {old_value} to {value}"
    sources = {step.inputs[key] for key, digest in current["inputs"].items() if previous["inputs"].get(key) != digest}
    sources |= {name for name, digest in current["upstream"].items() if previous["upstream"].get(name) != digest}
    if sources:
        yield f"{format_list(sorted(sources))} changed"
