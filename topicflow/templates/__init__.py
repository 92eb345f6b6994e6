"""The files that `topicflow init` writes."""

import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from topicflow.errors import UserError
lazy from topicflow.engine.registry import get_installed_registry

PLUGIN_TEMPLATES = {
    "pyproject.toml": "pyproject.toml.txt",
    "src/$module/__init__.py": "plugin.py.txt",
    "src/$module/py.typed": None,
    "tests/test_$module.py": "test_plugin.py.txt",
}


def write_workflow(path: Path) -> Path:
    """Write a commented workflow to the file `path`, or into the directory `path`, and return the file."""
    path = path if path.suffix in (".yaml", ".yml") else path / "workflow.yaml"
    _create_files({path: _read_template("workflow.yaml")})
    return path


def write_plugin(name: str, directory: Path | None) -> Path:
    """Write an installable plugin package into `directory`, by default `name`, and return the directory."""
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]*[A-Za-z0-9])?", name):
        raise UserError(f"a plugin's name consists of letters, digits and hyphens, and starts with a letter: {name!r}")
    stage, registry = name.lower().replace("_", "-").removeprefix("topicflow-"), get_installed_registry()
    module = f"topicflow_{stage.replace('-', '_')}"
    if stage in registry.stages or any(stage == plugin.name for plugin in registry.plugins) or find_spec(module):
        raise UserError(f"an installed plugin or stage is called {stage!r}; choose another name")
    variables, directory = {"stage": stage, "package": f"topicflow-{stage}", "module": module}, directory or Path(name)
    contents = {file: _read_template(template) if template else "" for file, template in PLUGIN_TEMPLATES.items()}
    _create_files(
        {
            directory / Template(file).substitute(variables): Template(text).substitute(variables)
            for file, text in contents.items()
        }
    )
    return directory


def _read_template(name: str) -> str:
    return (files(__name__) / name).read_text("utf-8")


def _create_files(contents: dict[Path, str]) -> None:
    if existing := [path for path in contents if path.exists()]:
        raise UserError(f"{existing[0]} already exists; name another path")
    for path, text in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
