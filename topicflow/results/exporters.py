"""What an artifact can add to a result. Each method receives the name of its step and the fitted workflow."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

lazy import pyarrow as pa

from topicflow.artifacts.models import TopicModel
from topicflow.engine.step import Step
lazy from topicflow.results.fitted_workflow import FittedWorkflow


@runtime_checkable
class ExportsTables(Protocol):
    """An artifact that adds tables. Each is saved as `NAME.csv`, and `topicflow export` can write it."""

    def tables(self, step: str, workflow: FittedWorkflow, /) -> dict[str, pa.Table]:
        """Return the tables by name."""
        ...


@runtime_checkable
class ExportsFiles(Protocol):
    """An artifact that adds other files to a saved result."""

    def files(self, step: str, workflow: FittedWorkflow, /) -> dict[str, Callable[[Path], object]]:
        """Return, by file name, a function that writes the file to a given path."""
        ...


@runtime_checkable
class ExportsPreview(Protocol):
    """An artifact that the command line prints at the end of a run."""

    def get_preview_rows(self, step: str, workflow: FittedWorkflow, /) -> list[dict[str, Any]]:
        """Return a few table rows, each a mapping from column name to value."""
        ...


@runtime_checkable
class ExportsHtml(Protocol):
    """An artifact that represents the result in a notebook."""

    def render_html(self, step: str, workflow: FittedWorkflow, /) -> str:
        """Return an HTML fragment."""
        ...


@runtime_checkable
class SupportsTopicNames(Protocol):
    """An artifact that shows the names of the topics of its step's model."""

    def with_topic_names(self, names: list[str], /) -> Self:
        """Return the artifact with the current `names`, which the user may have changed since it was computed."""
        ...


def attach_topic_names(artifact: Any, step: Step, workflow: FittedWorkflow) -> Any:
    """Return the `artifact` of `step`, with the current topic names if it shows any."""
    if not issubclass(type(artifact), SupportsTopicNames):
        return artifact
    return artifact.with_topic_names(
        workflow.get_topic_names(workflow.get_upstream(step).resolve_step(TopicModel)).names
    )
