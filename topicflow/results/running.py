"""Running a plan to obtain a result."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version

from topicflow.engine.execution import execute_plan
from topicflow.engine.executors import Executor, create_thread_executor, limit_library_threads
from topicflow.engine.plan import Plan
from topicflow.engine.registry import Registry
from topicflow.engine.runner import Runner
from topicflow.engine.sources import Source
from topicflow.results.fitted_workflow import FittedWorkflow, Provenance
from topicflow.results.result import Result
lazy from topicflow.storage.cache import Cache


def run_plan(plan: Plan, threads: int | None, cache: bool, scheduler: str | None) -> Result:
    """Run `plan` and notify the plugins. `tf.run` documents the arguments."""
    local_runner = Runner(plan.registry, create_thread_executor(threads), Cache.open(persistent=cache))
    steps = {name: step.to_dict(lambda file: Source(str(file)).redacted) for name, step in plan.steps.items()}
    plan.registry.emit_event("topicflow_run_started", workflow={"version": 1, "seed": plan.seed, "steps": steps})
    try:
        with (
            limit_library_threads(local_runner.executor.threads),
            _open_executor(plan, scheduler, local_runner.executor) as executor,
        ):
            pipeline, runs, recipes = execute_plan(plan, replace(local_runner, executor=executor))
    except BaseException as error:
        plan.registry.emit_event("topicflow_run_finished", result=None, error=error)
        raise
    pipeline.runner = local_runner
    result = Result(
        FittedWorkflow(pipeline, Provenance(plan.seed, plan.plugins, get_versions(plan.registry), recipes)), runs
    )
    plan.registry.emit_event("topicflow_run_finished", result=result, error=None)
    return result


def get_versions(registry: Registry) -> dict[str, str]:
    """Return the versions of the plugins in `registry`, of Python, and of the libraries that affect the numbers."""
    plugins = {plugin.package: plugin.version for plugin in registry.plugins if plugin.version}
    return {**plugins, "python": platform.python_version(), **{name: version(name) for name in ("numpy", "numba")}}


@contextmanager
def _open_executor(plan: Plan, scheduler: str | None, local_executor: Executor) -> Iterator[Executor]:
    if scheduler is None:
        yield local_executor
        return
    modules = {plan.registry.get_stage(step.use).function.__module__ for step in plan.steps.values() if step.use}
    with plan.registry.call_hook("topicflow_workers", scheduler=scheduler, plugins=sorted(modules)) as executor:
        yield executor
