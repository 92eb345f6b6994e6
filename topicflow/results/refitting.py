"""Training again on the current documents of a result, with its names, edits and history."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from topicflow.artifacts.models import DocumentVectors, Model
from topicflow.engine.options import list_files, to_json
from topicflow.engine.plan import create_plan
from topicflow.engine.sources import MANIFEST_FILE
from topicflow.engine.workflow import Workflow
from topicflow.errors import UserError
from topicflow.log import logger
from topicflow.results.attachments import Attachments
from topicflow.results.editing import transfer_edits
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.loading import load
from topicflow.results.manifest import lock_result, read_manifest
from topicflow.results.result import Result
from topicflow.results.running import run_plan
from topicflow.results.workflow_file import abridge_steps

type Inheritance = tuple[FittedWorkflow, list[str]]
"""A saved result, and the steps whose artifacts a new run takes from it."""


def refit(
    directory: str | Path,
    set: Mapping[str, Any] | None = None,
    *,
    plugins: Iterable[Any] = (),
    threads: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> Result:
    """Run the workflow of a saved result again on its current documents, and save it.

    Topic names and edits follow their topics by their words. The original input files are not needed.

    Args:
        directory: The result's directory.
        set: Option overrides, such as `{"model.topics": 60}`.
        plugins: The local plugin files that the result needs.
        threads: As for `run`, like `cache` and `scheduler`.

    Raises:
        UserError: `directory` is not a result, or an override is invalid. The result is then unchanged.
    """
    read_manifest(directory := Path(directory))  # so that no lock file is left in a directory that is not a result
    with lock_result(directory):
        previous = load(directory, plugins=plugins, threads=threads).workflow
        result = refit_workflow(previous, set, cache=cache, scheduler=scheduler)
        result.save(directory)
    return result


def refit_workflow(
    previous: FittedWorkflow, overrides: Mapping[str, Any] | None = None, *, cache: bool, scheduler: str | None = None
) -> Result:
    """Return the result of running the steps of `previous` again. The steps that read input keep their artifacts."""
    kept = [
        name
        for name, step in previous.steps.items()
        if not (step.inputs and step.use) or name == previous.find_corpus_source()
    ]
    for target in overrides or {}:
        if target.partition(".")[0] in kept:
            raise UserError(f"--set {target}: refit uses the stored documents; to read them again, run `fit`")
    overridden = {target.partition(".")[0] for target in overrides or {}}
    for name in set(previous.find_steps(DocumentVectors)) - {*previous.find_steps(Model), *overridden}:
        if previous.steps[name].dependencies and all(source in kept for source in previous.steps[name].dependencies):
            kept.append(name)  # embeddings are slow to compute, and their inputs are unchanged
    for step in previous.steps.values():
        if step.use:
            previous.get_stage(step)
    definitions = {
        name: replace(step, options=step.runnable_options).to_dict() for name, step in previous.steps.items()
    }
    steps = abridge_steps(previous, definitions)
    for name in kept:
        steps[name] = (
            steps[name] | {"fitted": previous[name]} if previous.steps[name].use else previous.get_unedited(name)
        )
    plan = create_plan(
        Workflow.of({"seed": previous.provenance.seed, "steps": steps}, overrides), previous.runner.registry
    )
    result = run_plan(
        replace(plan, plugins=previous.provenance.plugins), previous.runner.executor.threads, cache, scheduler
    )
    _restore_file_options(result.workflow, previous)
    return inherit_state(result, previous, kept)


def inherit_state(result: Result, previous: FittedWorkflow, kept: Iterable[str]) -> Result:
    """Return `result` with the history, the names and the edits of `previous`, from which it has the steps `kept`."""
    workflow = result.workflow
    workflow.provenance = replace(
        workflow.provenance,
        recipes=workflow.provenance.recipes | {name: previous.provenance.recipes.get(name, {}) for name in kept},
        updates=previous.provenance.updates,
        history=previous.provenance.with_change("refit").history,
    )
    workflow.notes |= {name: previous.notes.get(name, []) for name in kept}
    workflow = transfer_edits(previous, workflow)
    workflow.names_file, workflow.saved_names_file = previous.names_file, previous.saved_names_file
    workflow.origin = previous.origin
    return Result(workflow, result.runs)


def substitute_current_documents(workflow: Workflow) -> Inheritance | None:
    """Make a workflow file inside an updated or edited result use the documents that the result now has.

    Returns:
        The result and the steps that were replaced, or None if `workflow` is elsewhere or names another input.

    Raises:
        UserError: `workflow` would read the original input again with other options, which would undo the updates.
    """
    if not (
        workflow.file
        and (workflow.directory / MANIFEST_FILE).is_file()
        and isinstance(workflow.content.get("steps"), dict)
    ):
        return None
    if not ((manifest := read_manifest(workflow.directory))["updates"] or manifest["edits"]):
        return None
    previous = load(workflow.directory).workflow
    if not (manifest["updates"] and (source := previous.find_corpus_source())):
        return previous, []
    stored = manifest["workflow"]["steps"][source]
    paths = [key for key, value in previous.steps[source].options.items() if list_files(value)] or ["path"]
    for name, definition in workflow.content["steps"].items():
        if isinstance(definition, dict) and all(definition.get(key) == stored.get(key) for key in ("use", *paths)):
            if changed := [key for key, value in definition.items() if to_json(value) != stored.get(key)]:
                raise UserError(
                    f"{workflow.get_location('steps', name, changed[0])}: reading the input again with another "
                    f"{changed[0]!r} would undo the updates of this result; run `topicflow fit` on the input for that"
                )
            definition["fitted"] = previous[source]
            logger.info(f"{name}: Using the {len(previous[source]):,} documents that the result has after its updates.")
            return previous, [name] if name == source else []
    return None


def _restore_file_options(workflow: FittedWorkflow, previous: FittedWorkflow) -> None:
    """Record the original paths in place of those of the temporary copies that the steps ran with."""
    for name, step in workflow.steps.items():
        if (old := previous.steps.get(name)) and old.portable_options:
            copied = [
                key
                for key, value in step.options.items()
                if list_files(value) and old.portable_options.get(key) == value
            ]
            if copied:
                attachments = Attachments.of(step.options)  # the copies of `previous` are deleted with it
                workflow.steps[name] = replace(
                    step,
                    options={**step.options, **{key: old.options[key] for key in copied}},
                    portable_options={
                        key: attachments.relocate_option(key, item) for key, item in step.options.items()
                    },
                    attachments=attachments,
                )
