"""A job: a stage with its inputs and options, which determine its cache key."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from topicflow.artifacts.base import Artifact
from topicflow.engine.options import hash_file, list_files, to_json
from topicflow.engine.sources import Source
from topicflow.engine.stage import Stage, Upstream
from topicflow.errors import UserError
from topicflow.storage.segment import hash_artifact, hash_json


@dataclass(frozen=True)
class Job:
    """A stage and all of its arguments."""

    stage: Stage
    inputs: Mapping[str, Artifact]
    options: Mapping[str, Any]
    upstream: Upstream

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """All that the output depends on, in parts that can be compared to explain a rerun."""
        reads_source = any(isinstance(file, Source) for file in list_files(dict(self.options)))
        return {
            "formats": self.upstream.hash_formats() if reads_source else [],
            "stage": self.stage.name,
            "code": self.stage.code_digest,
            "options": self.describe_options(),
            "inputs": {name: hash_artifact(artifact) for name, artifact in self.inputs.items()},
            "upstream": self.upstream.hash_steps() if self.stage.reads_pipeline else {},
        }

    @property
    def key(self) -> str:
        """The cache key."""
        return hash_json(self.recipe)

    def describe_options(self) -> Any:
        """Return the options as JSON values, with each path replaced by the digest of its current content."""
        options = to_json(dict(self.options), lambda file: {"content": hash_file(file)})
        if self.stage.source_digest:
            options["(source)"] = {"content": self.stage.source_digest(self.options)}
        return options

    def check_alignment(self) -> None:
        """Raise UserError if the stage needs aligned inputs and they differ in their documents or vocabulary."""
        if not self.stage.aligned or len(self.inputs) < 2:
            return
        references: dict[str, tuple[str, Any]] = {}
        for name, artifact in self.inputs.items():
            for axis, strings in artifact.get_alignment().items():
                reference_name, reference = references.setdefault(axis, (name, strings))
                if not strings.equals(reference):
                    sizes = f"{len(reference):,} and {len(strings):,}"
                    raise UserError(
                        f"its inputs {reference_name!r} and {name!r} differ in their {axis} ({sizes} of them)"
                    )


@dataclass(frozen=True)
class JobResult:
    """The artifact of a job, and how it was obtained."""

    artifact: Artifact
    notes: list[str]
    cached: bool
    seconds: float
    recipe: dict[str, Any]
