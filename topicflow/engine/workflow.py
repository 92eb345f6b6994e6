"""A workflow as the user wrote it, with the source location of each part."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name
from topicflow.yaml_files import MAX_BYTES, MAX_DEPTH, parse_yaml

MAX_VALUES = 200_000

type WorkflowSource = str | Path | Mapping[str, Any]
type KeyPath = tuple[Any, ...]


@dataclass
class Workflow:
    """The unvalidated content of a workflow file or dict."""

    content: dict[str, Any]
    directory: Path = field(default_factory=Path.cwd)
    """The base of its relative paths."""
    file: Path | None = None
    name: str = "workflow"
    locations: dict[KeyPath, str] = field(default_factory=dict)
    overridden: set[KeyPath] = field(default_factory=set)
    """The options that were set by an override, whose paths are relative to the current directory."""
    inserted_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The overrides for steps that the planner inserts to determine an `auto` option."""

    @classmethod
    def of(cls, source: WorkflowSource, overrides: Mapping[str, Any] | None = None) -> Workflow:
        """Read a workflow file or copy a dict, and apply `overrides` such as `{"model.topics": 60}`."""
        workflow = (
            cls(_copy_tree(source, (), {}, "the workflow")) if isinstance(source, Mapping) else cls._read(Path(source))
        )
        for target, value in (overrides or {}).items():
            workflow._apply_override(target, value)
        return workflow

    @classmethod
    def _read(cls, file: Path) -> Workflow:
        if not file.is_file():
            siblings = [sibling.name for sibling in file.parent.glob("*.y*ml")]
            raise UserError(f"{file} is not a file: {format_unknown_name('workflow', file.name, siblings)}")
        locations: dict[KeyPath, str] = {}
        with file.open("rb") as stream:
            content = _copy_tree(parse_yaml(stream.read(MAX_BYTES + 1), str(file)), (), locations, str(file))
        if not isinstance(content, dict):
            raise UserError(f"{file}:1: a workflow is a mapping with `steps:` in it; `topicflow init` writes one")
        return cls(content, file.absolute().parent, file, str(file), locations)

    def get_location(self, *path: Any) -> str:
        """Return where the part at the key `path`, or its nearest parent, was written."""
        while path and path not in self.locations:
            path = path[:-1]
        return self.locations.get(path, self.name)

    def _apply_override(self, target: str, value: Any) -> None:
        """Set `seed`, `STEP.OPTION` or `STEP.inputs.NAME` to `value`."""
        steps = self.content.get("steps")
        path = ("seed",) if target == "seed" else ("steps", *target.split("."))
        if target != "seed" and len(path) < 3:
            raise UserError(f"--set {target}: name a step and an option, as in model.topics=60")
        if target != "seed" and isinstance(steps, dict) and path[1] not in steps:
            if not any(path[1].startswith(f"{name}-") for name in steps):
                raise UserError(f"--set {target}: {format_unknown_name('step', path[1], map(str, steps))}")
            self.inserted_options.setdefault(path[1], {})[path[2]] = value
            return
        parent = self.content
        for key in path[:-1]:
            if not isinstance(parent := parent.setdefault(key, {}), dict):
                raise UserError(f"--set {target}: {key!r} is not a mapping")
        parent[path[-1]] = value
        self.locations[path[:3]] = f"--set {target}"
        self.overridden.add(path[:3])


def _copy_tree(value: Any, path: KeyPath, locations: dict[KeyPath, str], name: str) -> Any:
    """Copy `value` into plain dicts and lists, and record each part's line. An alias counts once per use."""
    if len(path) > MAX_DEPTH or len(locations) > MAX_VALUES:
        raise UserError(f"{name} is over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values, aliases expanded")
    if not isinstance(value, Mapping | list):
        return bool(value) if type(value).__name__ == "ScalarBoolean" else value  # an anchored `true` is an int
    lines = getattr(getattr(value, "lc", None), "data", None) or {}
    copied = {}
    for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
        locations[*path, key] = f"{name}:{lines[key][0] + 1}" if key in lines else locations.get(path, name)
        copied[key] = _copy_tree(item, (*path, key), locations, name)
    return copied if isinstance(value, Mapping) else list(copied.values())
