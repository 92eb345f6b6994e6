"""A validated step of a workflow, and the validation of its options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from topicflow.artifacts.base import Artifact
from topicflow.engine.options import FileOption, to_json, validate_value
from topicflow.engine.stage import REQUIRED, Stage
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name


@dataclass(frozen=True)
class Step:
    """One use of a stage, with its options and the steps that provide its inputs."""

    name: str
    use: str | None
    """The name of the stage; None for an artifact that the caller supplied."""
    output: type[Artifact]
    options: Mapping[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    """For each input of the stage, the step that provides it."""
    chosen: dict[str, str] = field(default_factory=dict)
    """For each option that was set to `auto`, the step that recommends its value."""
    fitted: Artifact | None = None
    """The artifact, if the caller supplied it."""
    attachments: Artifact | None = None
    """In a saved result, copies of the files that the options name."""
    portable_options: Mapping[str, Any] | None = None
    """In a saved result, the options with the paths of those copies."""
    topic_map: list[int] | None = None
    """For a model with edited topics, the visible topic of each stored one, or -1 if it was dropped."""

    @property
    def runnable_options(self) -> Mapping[str, Any]:
        """The options to run the stage with."""
        return self.portable_options or self.options

    @property
    def has_fixed_vocabulary(self) -> bool:
        """Whether the step's words are set by its option `vocabulary`, so that updates neither add nor remove any."""
        return "vocabulary" in self.options and bool(self.options["vocabulary"])

    @property
    def dependencies(self) -> list[str]:
        """The steps that must run directly before this one."""
        return [*self.inputs.values(), *self.chosen.values()]

    def to_dict(self, convert_file: Callable[[FileOption], Any] = str) -> dict[str, Any]:
        """Return the step in workflow syntax, with each path replaced by `convert_file(path)`."""
        inputs = {"inputs": dict(self.inputs)} if self.inputs else {}
        return {"use": self.use, **inputs, **to_json(dict(self.options), convert_file)}


def get_chooser_name(step_name: str, stage_name: str) -> str:
    """Return the name of the step that the planner inserts to determine an `auto` option of `step_name`."""
    return f"{step_name}-{stage_name}"


def validate_option(stage: Stage, name: object, value: Any) -> Any:
    """Return `value` as the type of option `name` of `stage`, or raise UserError."""
    if name not in stage.options:
        raise UserError(f"stage {stage.name!r} has an {format_unknown_name('option', name, stage.options)}")
    try:
        return validate_value(stage.options[str(name)].annotation, value)
    except UserError as error:
        raise UserError(f"option {name!r} {error}") from None


def fill_defaults(stage: Stage, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a value for every option of `stage`, or raise UserError if a required one is missing."""
    complete = {name: options.get(name, option.default) for name, option in stage.options.items()}
    if missing := [name for name, value in complete.items() if value is REQUIRED]:
        raise UserError(f"stage {stage.name!r} needs the option {missing[0]!r}")
    return complete


def validate_options(stage: Stage, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the validated `options` with the defaults of `stage` for the others."""
    return fill_defaults(stage, {name: validate_option(stage, name, value) for name, value in options.items()})
