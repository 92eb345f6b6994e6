"""The hooks that a plugin may implement. docs/plugins.md has examples."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import pluggy

from topicflow.artifacts.base import Artifact
from topicflow.engine.executors import Executor
from topicflow.engine.stage import Stage

hookspec = pluggy.HookspecMarker("topicflow")
hookimpl = pluggy.HookimplMarker("topicflow")


@hookspec
def topicflow_stages() -> Iterable[Stage] | None:
    """Return the stages that this plugin adds."""


@hookspec
def topicflow_rankers() -> Iterable[Any] | None:
    """Return the search rankers that this plugin adds."""


@hookspec
def topicflow_measures() -> Iterable[Any] | None:
    """Return the similarity measures that this plugin adds."""


@hookspec
def topicflow_formats() -> Iterable[Any] | None:
    """Return the input file formats that this plugin adds."""


@hookspec
def topicflow_commands() -> Iterable[Any] | None:
    """Return the click commands that this plugin adds to the command line."""


@hookspec(firstresult=True)
def topicflow_plot(workflow: Any, kind: str, options: dict[str, Any]) -> Any:
    """Return the matplotlib figure `kind` of a `FittedWorkflow`, or None to leave it to another plugin."""


@hookspec(firstresult=True)
def topicflow_methods(workflow: Any) -> str | None:
    """Return a methods paragraph, with references, that describes a `FittedWorkflow`."""


@hookspec
def topicflow_run_started(workflow: dict[str, Any]) -> None:
    """Called before a run, with the validated `workflow` and every default filled in."""


@hookspec
def topicflow_step_finished(name: str, artifact: Artifact, cached: bool, seconds: float) -> None:
    """Called when step `name` has computed its `artifact`, or found it in the cache."""


@hookspec
def topicflow_run_finished(result: Any, error: BaseException | None) -> None:
    """Called after a run, with either its `Result` or its `error`."""


@hookspec(firstresult=True)
def topicflow_workers(scheduler: str, plugins: list[str]) -> AbstractContextManager[Executor] | None:
    """Connect to the cluster at the address `scheduler`, whose workers must be able to import the modules `plugins`."""


@hookspec(firstresult=True)
def topicflow_serve(result: Any, host: str, port: int) -> bool | None:
    """Serve the `Result` until interrupted, then return True."""
