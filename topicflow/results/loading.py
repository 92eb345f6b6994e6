"""Opening a saved result. This runs no code from its directory, and reads nothing outside it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from topicflow.artifacts.base import ARTIFACT_TYPES, Artifact
from topicflow.engine.executors import create_thread_executor
from topicflow.engine.options import make_absolute, map_files
from topicflow.engine.pipeline import JobRunner, Pipeline
from topicflow.engine.registry import LocalPlugin, Registry, get_installed_registry
from topicflow.engine.runner import Runner
from topicflow.engine.sources import MANIFEST_FILE
from topicflow.engine.stage import Stage
from topicflow.engine.step import Step, validate_option
from topicflow.errors import CorruptDataError, UserError
from topicflow.formatting import format_list
from topicflow.results.attachments import Attachments
from topicflow.results.fitted_workflow import FittedWorkflow, Provenance
from topicflow.results.manifest import Manifest, get_segment_path, read_manifest
from topicflow.results.output_files import read_names_file
from topicflow.results.result import Result
from topicflow.storage.segment import Segment, hash_json


def load(folder: str | Path, *, plugins: Iterable[LocalPlugin] = (), threads: int | None = None) -> Result:
    """Open a saved result. Its arrays are memory-mapped and read on access.

    Args:
        folder: The result's directory.
        plugins: The local plugin files that the result needs in order to process new text.
        threads: The number of threads for queries; by default every core.

    Raises:
        UserError: `folder` is not a result, is corrupt, or is of a later format.
    """
    runner = Runner(get_installed_registry().with_plugins(plugins), create_thread_executor(threads))
    return Result(load_workflow(Path(folder), runner))


def load_workflow(directory: Path, runner: JobRunner) -> FittedWorkflow:
    """Return the fitted workflow of the result in `directory`, which runs its stages with `runner`."""
    manifest, segments = _open_segments(directory)
    try:
        records = manifest["steps"]
        steps = {name: _load_step(name, manifest, segments, runner.registry, directory) for name in records}
        step_segments = {name: [segments[digest] for digest in record["segments"]] for name, record in records.items()}
        notes = {name: record["notes"] for name, record in records.items()}
        provenance = Provenance(
            seed=manifest["workflow"]["seed"],
            plugins=[make_absolute(Path(file), directory) for file in manifest["workflow"].get("plugins", [])],
            versions=manifest["versions"],
            recipes={name: record["recipe"] for name, record in records.items()},
            updates=manifest["updates"],
            edits=manifest["edits"],
            history=manifest["history"],
        )
        automatic_names = list(map(str, manifest["automatic_names"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise CorruptDataError(f"{directory / MANIFEST_FILE} is corrupt: it lacks {error}") from None

    def raise_unknown_type(_: Pipeline, step: Step) -> Artifact:
        type_name = records[step.name]["type"]
        raise UserError(
            f"step {step.name!r} holds a {type_name!r}, whose plugin is not loaded; install it or use --plugin"
        )

    parts = {
        name: [segment.load_artifact() for segment in step_segments[name]]
        for name, step in steps.items()
        if step.output is not Artifact
    }
    pipeline = Pipeline(steps, raise_unknown_type, runner, notes, parts)
    workflow = FittedWorkflow(pipeline, provenance, read_names_file(directory))
    workflow.automatic_names, workflow.origin = automatic_names, directory.resolve()
    return workflow


def hash_result(directory: str | Path) -> str:
    """Return a digest that changes whenever the saved result in `directory` does, including its topic names."""
    manifest = read_manifest(Path(directory))
    return hash_json([manifest["segments"], manifest["history"], (read_names_file(Path(directory)) or b"").hex()])


def _open_segments(directory: Path) -> tuple[Manifest, dict[str, Segment]]:
    """Open all segments at once, so that a concurrent save cannot delete one before it is used."""
    manifest, segments = read_manifest(directory), {}
    for digest in manifest.get("segments", []):
        try:
            segments[digest] = Segment(path := get_segment_path(directory, digest))
        except FileNotFoundError:
            if read_manifest(directory) != manifest:
                return _open_segments(directory)
            raise CorruptDataError(f"{path} is missing. Restore it from a copy, or run the workflow again") from None
        if segments[digest].digest != digest:
            raise CorruptDataError(f"{path} is corrupt: it holds another segment's content")
    return manifest, segments


def _load_step(
    name: str, manifest: Manifest, segments: dict[str, Segment], registry: Registry, directory: Path
) -> Step:
    record, options = manifest["steps"][name], dict(manifest["workflow"]["steps"][name])
    use, inputs = options.pop("use"), options.pop("inputs", {})
    output = ARTIFACT_TYPES.get(record["type"], Artifact)
    attachments: Any = (
        segments[record["attachments"]].load_artifact() if record["attachments"] else Attachments(contents={})
    )
    step = Step(
        name, use, output, options, inputs, record["chosen"], attachments=attachments, topic_map=record.get("topic_map")
    )
    if not (stage := registry.stages.get(use)):
        return step
    original = _StoredOptions(
        stage, options, lambda _, value: map_files(value, lambda file: make_absolute(file, directory))
    )
    portable = _StoredOptions(stage, options, attachments.relocate_option) if inputs else None
    return replace(step, options=original, portable_options=portable)


class _StoredOptions(Mapping[str, Any]):
    """A step's stored options, each validated on access.

    An option that the stage has gained takes its default. One that it has lost or renamed is an error, since running
    without it could silently give another answer.
    """

    def __init__(self, stage: Stage, stored: dict[str, Any], locate_files: Callable[[str, Any], Any]) -> None:
        self._stage, self._stored, self._locate_files = stage, stored, locate_files

    def __getitem__(self, name: str) -> Any:
        if unknown := sorted(self._stored.keys() - self._stage.options.keys()):
            raise UserError(
                f"the result was saved with the option {format_list(map(repr, unknown))} of stage "
                f"{self._stage.name!r}, which the installed stage lacks; install the version that the manifest names"
            )
        default = self._stage.options[name].default
        if (value := self._stored.get(name, default)) == default:
            return default
        return self._locate_files(name, validate_option(self._stage, name, value))

    def __iter__(self) -> Iterator[str]:
        return iter(self._stage.options)

    def __len__(self) -> int:
        return len(self._stage.options)
