"""Saving a result: first the segments, then the manifest, then the output files."""

import operator
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from topicflow.artifacts.base import Artifact
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.artifacts.tokens import Tokens
from topicflow.engine.executors import ThreadExecutor
from topicflow.engine.sources import MANIFEST_FILE
from topicflow.errors import UserError
from topicflow.results.attachments import Attachments
from topicflow.results.destination import check_history, check_input, read_destination
from topicflow.results.exporters import ExportsFiles
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.manifest import (
    DIGEST_PATTERN,
    SEGMENTS_DIRECTORY,
    Manifest,
    get_segment_path,
    lock_result,
    write_manifest,
)
from topicflow.results.output_files import FileWriter, OutputFiles, read_names_file
from topicflow.results.workflow_file import WORKFLOW_FILE, describe_workflow, render_workflow_file
from topicflow.storage.atomic import TEMPORARY_PREFIX, delete_files, get_temporary_path, sync_directory
from topicflow.storage.segment import MIN_MAPPED_BYTES, SUFFIX, Segment, get_segment, hash_artifact, hash_json
from topicflow.topics.user_names import NAMES_FILE, render_names_file
lazy from topicflow.results.table_writers import write_csv
lazy from topicflow.results.tables import list_tables

COMPRESSED_TYPES = Corpus | Tokens | Bow | ExportsFiles
"""Queries read little or nothing of these, so decompression does not slow them down."""


def save_workflow(workflow: FittedWorkflow, directory: Path, *, overwrite: bool = False, outputs: bool = True) -> None:
    """Save `workflow` to `directory`. An interruption leaves either the previous result or this one.

    Args:
        workflow: What to save.
        directory: The destination.
        overwrite: Replace a result of another input, or one with updates or edits that `workflow` lacks.
        outputs: Whether to write the tables, the report and the editable files.

    Raises:
        UserError: Saving would lose data.
    """
    read_destination(directory)
    with lock_result(directory):
        previous = read_destination(directory)
        if not overwrite:
            check_history(directory, previous, workflow.provenance.history)
            check_input(directory, previous, workflow)
        _merge_names(workflow, directory)
        files = OutputFiles(directory, previous.get("files", {}), editable={WORKFLOW_FILE}, merged={NAMES_FILE})
        manifest, segments = _build_manifest(workflow, directory)
        executor = ThreadExecutor(workflow.runner.executor.threads)
        try:
            with _run_in_background(executor.threads) as submit:
                # Storing a segment releases the GIL, so it overlaps with naming the topics, which holds it.
                for name, part in segments.items():
                    submit(_store_segment, part, get_segment_path(directory, name), executor)
                manifest["automatic_names"] = workflow.automatic_names
                is_refresh = workflow.origin == directory.resolve()  # which always writes, so needs no digest
                manifest["state"] = None if is_refresh else _hash_state(workflow, manifest)
                has_changed = is_refresh or manifest["state"] != previous.get("state") or files.is_incomplete()
                writers = _list_writers(workflow, manifest["workflow"]) if has_changed and outputs else {}
                for name, write in reversed(writers.items()):
                    submit(files.stage_file, name, write)
            if has_changed:
                for synced in (directory / SEGMENTS_DIRECTORY, directory.absolute().parent):
                    sync_directory(synced)
                write_manifest(directory, manifest | {"files": files.get_transitional_digests()})
                write_manifest(directory, manifest | {"files": files.commit_files()})
        finally:
            delete_unreferenced_files(directory)
    workflow.origin, workflow.saved_names_file = directory.resolve(), workflow.names_file
    workflow.warn_about_lost_names()


def delete_unreferenced_files(directory: Path) -> list[Path]:
    """Delete the segments that the manifest does not list, and the temporary files of an interrupted save.

    Returns:
        The files that remain because they are mapped. The next save deletes them.
    """
    referenced, segments = read_destination(directory).get("segments", []), directory / SEGMENTS_DIRECTORY
    unreferenced = [
        path
        for path in segments.glob(f"*{SUFFIX}")
        if DIGEST_PATTERN.fullmatch(path.stem) and path.stem not in referenced
    ]
    return delete_files(
        [*unreferenced, *directory.glob(f"{TEMPORARY_PREFIX}*"), *segments.glob(f"{TEMPORARY_PREFIX}*")]
    )


@contextmanager
def _run_in_background(threads: int) -> Iterator[Callable[..., object]]:
    """Yield a function that starts a call, and wait for all calls at the end. With one thread, each runs at once."""
    if threads == 1:
        yield operator.call
        return
    pool, futures = ThreadPoolExecutor(threads + 1), []  # one more than there are cores, as calls wait for the disk
    try:
        yield lambda *call: futures.append(pool.submit(*call))
        for future in futures:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _merge_names(workflow: FittedWorkflow, directory: Path) -> None:
    """Adopt the names that the user has typed into the destination's names file."""
    if (on_disk := read_names_file(directory)) in (workflow.saved_names_file, workflow.names_file):
        return
    if on_disk is None and workflow.origin != directory.resolve():
        return
    if workflow.names_file != workflow.saved_names_file:
        raise UserError(
            f"{directory / NAMES_FILE} has changed since the result was loaded; load it and repeat the change"
        )
    workflow.names_file = on_disk


def _build_manifest(workflow: FittedWorkflow, directory: Path) -> tuple[Manifest, dict[str, Artifact]]:
    """Return the manifest without `automatic_names`, `state` and `files`, and its segments' artifacts by digest."""
    steps, segments, provenance = {}, dict[str, Artifact](), workflow.provenance

    def add_segment(part: Artifact) -> str:
        segments[digest := hash_artifact(part)] = part
        return digest

    for name, step in workflow.steps.items():
        # A step without inputs, such as a reader, never runs again in a saved result.
        attachments: Any = step.attachments or Attachments.of(step.runnable_options if step.inputs else {})
        steps[name] = {
            "type": step.output.stored_name,
            "segments": list(map(add_segment, workflow.get_parts(name))),
            "attachments": add_segment(attachments) if attachments.contents else None,
            "chosen": step.chosen,
            "topic_map": step.topic_map,
            "notes": workflow.notes.get(name, []),
            "recipe": provenance.recipes.get(name, {}),
        }
    manifest = {
        "versions": provenance.versions,
        "updates": provenance.updates,
        "edits": provenance.edits,
        "history": provenance.history,
        "workflow": describe_workflow(workflow, directory),
        "steps": steps,
        "segments": sorted(segments),
    }
    return manifest, segments


def _hash_state(workflow: FittedWorkflow, manifest: Manifest) -> str:
    """Return a digest of all that the output files are derived from."""
    stages = [workflow.runner.registry.stages.get(step.use or "") for step in workflow.steps.values()]
    names = workflow.names_file and workflow.names_file.hex()
    return hash_json([manifest, names, [stage.code_digest for stage in stages if stage]])


def _store_segment(part: Artifact, path: Path, executor: ThreadExecutor) -> None:
    """Write `part` to `path`, unless an intact segment is already there."""
    if (source := get_segment(part)) and source.path == path and path.exists():
        return
    with suppress(FileNotFoundError, UserError):
        Segment(path).verify()
        return
    if source is None and not isinstance(part, COMPRESSED_TYPES):
        Segment.write(path, part, {}, durable=True)
        return
    source = source or Segment.write(get_temporary_path(path), part, {})
    compress = isinstance(part, COMPRESSED_TYPES) and source.size >= MIN_MAPPED_BYTES
    source.copy_to(path, compress=compress, map_tasks=executor.map)


def _list_writers(workflow: FittedWorkflow, description: dict[str, Any]) -> dict[str, FileWriter]:
    def write_table(open_table: Callable[[], Any], path: Path) -> None:
        write_csv(open_table(), path, workflow.runner.executor)

    def write_names(path: Path) -> None:
        path.write_bytes(workflow.names_file or render_names_file(workflow.get_artifact(TopicModel)).encode())

    writers: dict[str, FileWriter] = {}
    if all(step.use for step in workflow.steps.values()):
        writers[WORKFLOW_FILE] = lambda path: path.write_text(render_workflow_file(workflow, description), "utf-8")
    if workflow.find_steps(TopicModel):
        writers[NAMES_FILE] = write_names
    writers |= {f"{name}.csv": partial(write_table, open_table) for name, open_table in list_tables(workflow).items()}
    for step in workflow.find_steps(ExportsFiles):
        for name, write in workflow[step].files(step, workflow).items():
            is_taken = name in writers or name in (MANIFEST_FILE, SEGMENTS_DIRECTORY)
            writers[f"{step}_{name}" if is_taken else name] = write
    return writers
