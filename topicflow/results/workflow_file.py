"""The workflow of a result: in full for the manifest, and abridged for the user to edit."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from topicflow.engine.options import FileOption
from topicflow.engine.sources import Source
from topicflow.engine.step import get_chooser_name
from topicflow.engine.wiring import resolve_inputs
from topicflow.errors import UserError
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.yaml_files import dump_yaml

WORKFLOW_FILE = "workflow.yaml"
HEADER = "# Edit this, and run it with `topicflow run`. `topicflow stages NAME` lists a stage's options.\n"
UPDATED_HEADER = "# In this directory, it runs on the result's current documents instead of reading the input again.\n"


def describe_workflow(workflow: FittedWorkflow, directory: Path) -> dict[str, Any]:
    """Return the workflow with every default and input, and with paths relative to `directory`."""
    convert_file, provenance = partial(make_portable, directory=directory), workflow.provenance
    return {
        "version": 1,
        "seed": provenance.seed,
        **({"plugins": list(map(convert_file, provenance.plugins))} if provenance.plugins else {}),
        "steps": {name: step.to_dict(convert_file) for name, step in workflow.steps.items()},
    }


def render_workflow_file(workflow: FittedWorkflow, description: dict[str, Any]) -> str:
    """Return the `description` of `describe_workflow` as abridged YAML."""
    header = HEADER + (UPDATED_HEADER if workflow.provenance.updates else "")
    return header + dump_yaml(description | {"steps": abridge_steps(workflow, description["steps"])})


def abridge_steps(workflow: FittedWorkflow, definitions: dict[str, Any]) -> dict[str, Any]:
    """Return the step `definitions` without their defaults, so that changing a stage or the seed is a one-word edit."""
    inserted = {
        get_chooser_name(name, str(workflow.steps[source].use))
        for name, step in workflow.steps.items()
        for source in step.chosen.values()
    }
    steps: dict[str, Any] = {}
    for name, definition in definitions.items():
        stage, step = workflow.runner.registry.stages.get(definition["use"]), workflow.steps[name]
        defaults = {key: option.default for key, option in stage.options.items()} if stage else {}
        defaults |= {"seed": workflow.provenance.seed}
        implied = {key for key, default in defaults.items() if key in step.options and step.options[key] == default}
        with suppress(UserError):  # explicit inputs would bypass a step that the user inserts
            if (
                stage
                and resolve_inputs(stage, {earlier: workflow.steps[earlier] for earlier in steps}, {}) == step.inputs
            ):
                implied.add("inputs")
        abridged = {key: value for key, value in definition.items() if key not in implied or key == "topics"}
        steps[name] = abridged | dict.fromkeys(step.chosen, "auto")
    # An inserted chooser is left for the planner to insert again, unless its options were overridden.
    planned_keys = {"use", "inputs", "trainer", "settings", "topics", "seed"}
    return {
        f"{name}-options" if name in inserted else name: step
        for name, step in steps.items()
        if name not in inserted or step.keys() - planned_keys
    }


def make_portable(file: FileOption, directory: Path) -> str:
    """Return a path relative to `directory`, or a URL without its credentials and query."""
    if isinstance(file, Source) and file.is_url:
        if not file.location.startswith("file://"):
            return file.redacted
        file = Path(file.location.removeprefix("file://"))
    is_same_drive = Path(str(file)).anchor == directory.absolute().anchor
    return Path(os.path.relpath(str(file), directory)).as_posix() if is_same_drive else Path(str(file)).name
