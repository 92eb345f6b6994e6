"""Validating an entire workflow and wiring its steps before anything runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from topicflow.artifacts.base import Artifact
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.models import TopicModel
from topicflow.engine.options import FileOption, Seed, make_absolute, map_files, to_json, validate_value
from topicflow.engine.registry import Registry, get_installed_registry
from topicflow.engine.sources import Source
from topicflow.engine.stage import Stage
from topicflow.engine.step import Step, fill_defaults, get_chooser_name, validate_option, validate_options
from topicflow.engine.wiring import list_producers, resolve_inputs
from topicflow.engine.workflow import Workflow
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name

WORKFLOW_KEYS = ("version", "seed", "plugins", "steps")
MAX_STEPS = 500
STEP_NAME = re.compile(r"\w[\w-]{0,63}")


@dataclass(frozen=True)
class Plan:
    """A validated workflow: its steps in order, and the registry that has their stages."""

    steps: dict[str, Step]
    registry: Registry
    seed: int
    plugins: list[Path]
    file: Path | None


def create_plan(workflow: Workflow, registry: Registry | None = None) -> Plan:
    """Validate `workflow` against `registry`, by default the installed plugins, and wire its steps.

    Raises:
        UserError: One error that lists every problem with its location.
    """
    return _Planner(workflow, registry or get_installed_registry()).create_plan()


class _Planner:
    def __init__(self, workflow: Workflow, registry: Registry) -> None:
        self.workflow, self.registry, self.seed = workflow, registry, 0
        self.steps: dict[str, Step] = {}
        self.problems: list[str] = []
        self.has_invalid_step = False

    def create_plan(self) -> Plan:
        content = self.workflow.content
        for key, value in content.items():
            with self.collect_problem(key):
                self.validate_setting(key, value)
        with self.collect_problem("steps"):
            if not isinstance(content.get("steps"), dict) or not 0 < len(content["steps"]) <= MAX_STEPS:
                raise UserError(f"`steps:` must map from 1 to {MAX_STEPS} names to steps, like `NAME: {{use: STAGE}}`")
        self.raise_problems()
        plugins = self.load_plugins(content.get("plugins") or [])
        self.raise_problems()
        for name, definition in content["steps"].items():
            with self.collect_problem("steps", name):
                self.add_step(name, definition)
            self.has_invalid_step |= name not in self.steps
        self.raise_problems()
        for name in self.workflow.inserted_options.keys() - self.steps.keys():
            raise UserError(f"--set {name}: {format_unknown_name('step', name, self.steps)}")
        return Plan(self.steps, self.registry, self.seed, plugins, self.workflow.file)

    @contextmanager
    def collect_problem(self, *path: Any) -> Iterator[None]:
        """Record a UserError with the location of the key `path`, and continue."""
        try:
            yield
        except UserError as error:
            step = f"step {path[1]!r}: " if path[0] == "steps" and path[1:] else ""
            self.problems.append(f"{self.workflow.get_location(*path)}: {step}{error}")

    def raise_problems(self) -> None:
        if self.problems:
            raise UserError("\n".join(self.problems))

    def validate_setting(self, key: Any, value: Any) -> None:
        if key not in WORKFLOW_KEYS:
            raise UserError(format_unknown_name("key", key, WORKFLOW_KEYS))
        if key == "version" and str(value) != "1":
            raise UserError(f"this topicflow reads workflows of version 1, not {value!r}")
        if key == "plugins" and not isinstance(value, list | None):
            raise UserError("`plugins:` must be a list of Python files")
        if key == "seed":
            try:
                self.seed = validate_value(Seed, value)
            except UserError as error:
                raise UserError(f"`seed` {error}") from None

    def load_plugins(self, sources: list[Any]) -> list[Path]:
        files = []
        for index, source in enumerate(sources):
            with self.collect_problem("plugins", index):
                if isinstance(source, str | Path):
                    files.append(source := make_absolute(Path(source), self.workflow.directory))
                self.registry = self.registry.with_plugins([source])
        return files

    def add_step(self, name: Any, definition: Any) -> None:
        if not isinstance(name, str) or not STEP_NAME.fullmatch(name):
            raise UserError("a step's name is text of at most 64 letters, digits, hyphens and underscores")
        if isinstance(definition, Artifact):
            # New text reaches a supplied topic model through the counts that precede it.
            bows = list_producers(self.steps, Bow) if isinstance(definition, TopicModel) else []
            self.steps[name] = Step(
                name, None, type(definition), inputs={"bow": bows[-1]} if bows else {}, fitted=definition
            )
            return
        if not isinstance(definition, dict) or "use" not in definition:
            raise UserError("a step is a mapping with `use:` and the name of a stage")
        with self.collect_problem("steps", name, "use"):
            if isinstance(use := definition["use"], Stage):
                self.registry = self.registry.with_plugins([use])
            self.add_stage_step(name, self.registry.get_stage(use.name if isinstance(use, Stage) else use), definition)

    def add_stage_step(self, name: str, stage: Stage, definition: dict[Any, Any]) -> None:
        fitted = definition.get("fitted") if isinstance(definition.get("fitted"), Artifact) else None
        reserved = ("use", "inputs") if fitted is None else ("use", "inputs", "fitted")
        given = {key: value for key, value in definition.items() if key not in reserved}
        choosers = {other.chooses: other for other in self.registry.stages.values() if other is not stage}
        automatic = [
            key
            for key, value in given.items()
            if key in choosers and key in stage.options and isinstance(value, str) and value == "auto"
        ]
        options: dict[str, Any] = ({"seed": self.seed} if "seed" in stage.options else {}) | given
        for key, value in given.items():
            if key not in automatic:
                with self.collect_problem("steps", name, key):
                    options[key] = self.resolve_option(name, stage, key, value, must_exist=fitted is None)
        inputs: dict[str, str] = {}
        with self.collect_problem("steps", name, "inputs"):
            inputs = self.wire_inputs(stage, definition.get("inputs") or {}, is_fitted=fitted is not None)
        chosen = {key: self.add_chooser(name, choosers[key], stage, options, inputs) for key in automatic}
        self.steps[name] = Step(name, stage.name, stage.output, fill_defaults(stage, options), inputs, chosen, fitted)

    def resolve_option(self, step_name: str, stage: Stage, key: Any, value: Any, *, must_exist: bool) -> Any:
        """Return the validated option, with its paths made absolute."""
        directory = Path.cwd() if ("steps", step_name, key) in self.workflow.overridden else self.workflow.directory

        def resolve_file(file: Any) -> FileOption:
            file = make_absolute(file, directory)
            if must_exist:
                Source(str(file)).list_files()
            return file

        return map_files(validate_option(stage, key, value), resolve_file)

    def wire_inputs(self, stage: Stage, named: Any, *, is_fitted: bool = False) -> dict[str, str]:
        """Resolve the inputs of `stage`, without reporting problems that only follow from an earlier one."""
        if self.has_invalid_step and isinstance(named, dict):
            named = {key: source for key, source in named.items() if isinstance(source, str) and source in self.steps}
        return resolve_inputs(
            stage,
            self.steps,
            named,
            self.registry.stages.values(),
            prefer_last=bool(self.problems),
            allow_missing=is_fitted or self.has_invalid_step,
        )

    def add_chooser(
        self, step_name: str, chooser: Stage, stage: Stage, options: dict[str, Any], inputs: dict[str, str]
    ) -> str:
        """Return the step that determines an `auto` option: the user's own, or else a new one on the same inputs."""
        name, defined = get_chooser_name(step_name, chooser.name), self.workflow.content["steps"]
        if name in defined:
            raise UserError(f"`{chooser.chooses}: auto` needs the step name {name!r}, which is taken")
        if own := [step.name for step in self.steps.values() if step.use == chooser.name and step.name in defined]:
            return own[-1]
        settings = {key: value for key, value in options.items() if key not in (chooser.chooses, "seed")}
        seed = {"seed": options.get("seed", self.seed)} if "seed" in chooser.options else {}
        overrides = self.workflow.inserted_options.get(name, {})
        chooser_options = validate_options(
            chooser, {"trainer": stage.name, "settings": to_json(settings), **seed, **overrides}
        )
        shared = {
            key: source
            for key, spec in chooser.inputs.items()
            for source in inputs.values()
            if issubclass(self.steps[source].output, spec.type)
        }
        self.steps[name] = Step(name, chooser.name, chooser.output, chooser_options, self.wire_inputs(chooser, shared))
        return name
