"""Checking that a save loses nothing in its destination."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from topicflow.artifacts.corpus import Corpus
from topicflow.engine.options import FileOption, hash_file, list_files
from topicflow.engine.sources import MANIFEST_FILE
from topicflow.engine.step import Step
from topicflow.errors import UserError
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.manifest import Manifest, get_segment_path, read_manifest
from topicflow.results.workflow_file import make_portable
from topicflow.storage.segment import Segment, hash_artifact

OVERWRITE_HINT = "use another directory, or replace it with --overwrite (in Python, overwrite=True)"
MIN_SHARED_TEXTS = 0.5
"""Two corpora without files are versions of one input if more than this fraction of the smaller is in the larger."""


def read_destination(directory: Path) -> Manifest:
    """Return the manifest of the result in `directory`, or `{}` if there is none."""
    if directory.exists() and not directory.is_dir():
        raise UserError(f"{directory} is a file; name a directory for the result")
    return read_manifest(directory) if (directory / MANIFEST_FILE).exists() else {}


def check_history(directory: Path, previous: Manifest, history: list[str]) -> None:
    """Raise UserError if a result with `history` would undo a change to the `previous` one."""
    if (applied := previous.get("history", [])) == history[: len(applied)]:
        return
    if history:
        raise UserError(f"{directory} has changed since this result was loaded, which saving would undo; load it again")
    if previous["updates"] or previous["edits"]:
        raise UserError(
            f"{directory} has been changed by `topicflow update` or `topicflow edit`, which this would undo. "
            f"`topicflow refit` trains again and keeps the changes; otherwise {OVERWRITE_HINT}"
        )


def has_other_files(directory: Path, previous: Manifest, steps: Iterable[Step]) -> bool:
    """Return whether `steps` and the `previous` result both read files, and none has the same location or content."""
    files = _list_input_files(steps)
    locations, digests = _describe_stored_input(previous)
    return bool(files and digests) and not any(
        make_portable(file, directory) in locations or (_exists(file) and hash_file(file) in digests) for file in files
    )


def check_input(directory: Path, previous: Manifest, workflow: FittedWorkflow) -> None:
    """Raise UserError if the `previous` result was made from another input than `workflow`."""
    if not previous or (previous["history"] and workflow.provenance.history):  # `check_history` passes only a successor
        return
    sources = [name for name, definition in previous["workflow"]["steps"].items() if "inputs" not in definition]
    stored = {digest for name in sources for digest in previous["steps"][name]["segments"]}
    own_sources = [step for step in workflow.steps.values() if not step.inputs]
    if workflow.origin == directory.resolve() or any(
        hash_artifact(workflow.get_parts(step.name)[0]) in stored for step in own_sources
    ):
        return
    if _list_input_files(own_sources) and _describe_stored_input(previous)[1]:
        is_other = has_other_files(directory, previous, own_sources)
    elif all(step.use for step in own_sources) and not _list_input_files(own_sources):
        is_other = [step.use for step in own_sources] != [
            previous["workflow"]["steps"][name]["use"] for name in sources
        ]
    else:
        is_other = not _shares_texts(directory, previous, workflow)
    if is_other:
        raise create_input_error(directory)


def create_input_error(directory: Path) -> UserError:
    """Return the error for a `directory` that holds the result of another input."""
    return UserError(f"{directory} holds the result of another input; {OVERWRITE_HINT}")


def _list_input_files(steps: Iterable[Step]) -> list[FileOption]:
    return [file for step in steps if not step.inputs for file in list_files(dict(step.options))]


def _describe_stored_input(manifest: Manifest) -> tuple[set[str], set[str]]:
    """Return the portable locations and the content digests of the files that the steps without inputs read."""
    locations, digests = set(), set()
    for name, definition in manifest.get("workflow", {}).get("steps", {}).items():
        for option, value in (
            {} if "inputs" in definition else manifest["steps"][name]["recipe"].get("options", {}).items()
        ):
            for location, item in zip(_as_list(definition.get(option)), _as_list(value), strict=False):
                if isinstance(item, dict) and "content" in item:
                    locations.add(location)
                    digests.add(item["content"])
    return locations, digests


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _exists(file: FileOption) -> bool:
    return "://" not in str(file) and Path(str(file)).exists()


def _shares_texts(directory: Path, previous: Manifest, workflow: FittedWorkflow) -> bool:
    records = [record for record in previous["steps"].values() if record["type"] == Corpus.stored_name]
    if not records or (source := workflow.find_corpus_source()) is None:
        return False
    stored: Any = Segment(get_segment_path(directory, records[0]["segments"][0])).load_artifact()
    old, new = (set(map(hash, corpus.texts)) for corpus in (stored, workflow[source]))
    return len(old & new) > MIN_SHARED_TEXTS * min(len(old), len(new))
