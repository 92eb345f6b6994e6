"""The options that several commands share, and the parsing of their values."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from topicflow.errors import UserError
lazy from topicflow.yaml_files import parse_yaml

CONDITION_PATTERN = re.compile(r"(.+?)\s*(<=|>=|!=|=|<|>)\s*(.*)", re.DOTALL)


def combine_options(*decorators: Callable[[Any], Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that applies click `decorators` in their listed order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _parse_text_columns(_: click.Context, __: click.Parameter, columns: Sequence[str]) -> str | list[str] | None:
    return list(columns) if len(columns) > 1 else next(iter(columns), None)


def _parse_conditions(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """Return the `where` mapping. Repeating `column=value` allows any of the values."""
    conditions: dict[str, dict[str, list[str]]] = {}
    for text in texts:
        if not (match := CONDITION_PATTERN.fullmatch(text)):
            raise UserError(f"--where {text}: write it as COLUMN=VALUE, or with one of != < <= > >=")
        conditions.setdefault(match[1], {}).setdefault(match[2], []).append(match[3])
    return conditions


def parse_overrides(_: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> dict[str, Any]:
    """Return the values of the `--set` arguments `texts`, by target."""
    overrides = {}
    for text in texts:
        target, separator, value = text.partition("=")
        if not separator:
            raise UserError(f"--set {text}: write it as {parameter.metavar}")
        overrides[target.strip()] = parse_value(value, f"--set {target}")
    return overrides


def parse_value(text: str, location: str) -> Any:
    """Parse `text` as a YAML value. What YAML would take for markup, such as `>` or `*.txt`, stays text."""
    return parse_yaml(text, location) if re.match(r"""[\w.+~\[{"']|-.""", text) else text


PATH = click.Path(path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
threads_option = click.option("--threads", type=click.IntRange(1), help="The number of threads.  [default: every core]")
set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    callback=parse_overrides,
    metavar="STEP.OPTION=VALUE",
    help="Override an option.",
)
where_option = click.option(
    "--where",
    multiple=True,
    callback=_parse_conditions,
    metavar="CONDITION",
    help="Such as section=sport or 'year>=1990'.",
)
result_options = combine_options(
    click.argument("directory", metavar="DIR", type=PATH),
    click.option("--plugin", "plugins", multiple=True, metavar="FILE", help="A local plugin that the result needs."),
    json_option,
)
model_options = combine_options(
    result_options, click.option("--step", help="The model, if the workflow has several.  [default: the last]")
)
column_options = combine_options(
    click.option(
        "--text",
        multiple=True,
        callback=_parse_text_columns,
        metavar="COLUMN",
        help="The column of text; repeat it to join several.",
    ),
    click.option("--id", metavar="COLUMN", help="The column of ids."),
)
cache_options = combine_options(
    threads_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the cache."),
)
