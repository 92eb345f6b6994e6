"""The commands that prepare a result for publication."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import click

import topicflow as tf
from topicflow.cli.options import model_options, parse_overrides, where_option
from topicflow.cli.output import check_output_file, format_line, print_json, print_written
from topicflow.errors import UserError
from topicflow.formatting import escape_control_characters, format_list
from topicflow.log import logger
lazy from topicflow.results.topic_summaries import find_quotes
lazy from topicflow.storage.atomic import atomic_write

FIGURE_SUFFIXES = (".svg", ".pdf", ".png")
MAX_PRINTED_COLUMNS = 6
MAX_PRINTED_VALUE_LENGTH = 60


@click.command()
@model_options
@click.argument("kind")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--topic", "topics", multiple=True, help="A topic's number or name; repeatable.  [default: the largest]")
@click.option("--by", metavar="COLUMN", help="The column of a trend or of wording.")
@click.option("--formula", help="The formula of the effects, such as 'party + bs(year, df=5)'.")
@click.option("--cluster", metavar="COLUMN", help="The column to cluster the intervals by.")
@click.option(
    "--set",
    "options",
    multiple=True,
    callback=parse_overrides,
    metavar="OPTION=VALUE",
    help="Any other option of the figure or of its stage.",
)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def plot(
    directory: Path,
    plugins: list[str],
    as_json: bool,
    step: str | None,
    kind: str,
    file: Path,
    topics: Sequence[str],
    options: dict[str, Any],
    force: bool,
    **named_options: str | None,
) -> None:
    """Draw a figure as SVG, PDF or PNG.

    KIND is topics, words, trends, effects, outcome, wording, correlations, hierarchy or selection.
    """
    if (suffix := file.suffix.lower()) not in FIGURE_SUFFIXES:
        raise UserError(f"{file}: the suffix must be one of {format_list(FIGURE_SUFFIXES)}")
    check_output_file(file, force)
    given = {name: value for name, value in {"topics": list(topics), **named_options}.items() if value}
    figure = tf.load(directory, plugins=plugins).select(step).plot(kind, **options | given)
    file.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(file) as temporary_path:
        figure.savefig(temporary_path, format=suffix[1:])
    print_written(file, as_json, kind=kind)


@click.command()
@model_options
@click.argument("topic", required=False)
@click.option("-k", "--count", type=click.IntRange(1), default=3, show_default=True, help="Excerpts per topic.")
@click.option("--length", type=int, default=300, show_default=True, help="The maximum length, in characters.")
@where_option
def quotes(
    directory: Path, plugins: list[str], as_json: bool, step: str | None, topic: str | None, count: int, **options: Any
) -> None:
    """Print short, typical excerpts of a topic (a number or a name) or of each, with their ids and metadata."""
    rows = find_quotes(tf.load(directory, plugins=plugins).select(step).workflow, topic, count, **options)
    if as_json:
        print_json(rows)
        return
    if not rows:
        logger.info("No document matches.")
    for heading, topic_rows in groupby(rows, lambda row: f"{row['topic']}  {row['name']}"):
        click.secho(format_line(heading), bold=True)
        for row in topic_rows:
            print(f"    {format_line(row['text'])}\n        {format_line(_format_source(row))}")


@click.command()
@model_options
def methods(directory: Path, plugins: list[str], as_json: bool, step: str | None) -> None:
    """Print a methods paragraph with the values that were used, and references."""
    text = tf.load(directory, plugins=plugins).select(step).describe_methods()
    if as_json:
        print_json({"methods": text})
    else:
        print(escape_control_characters(text))


COMMANDS = [plot, quotes, methods]


def _format_source(quote: dict[str, Any]) -> str:
    fields = [
        f"{name}: {value}"
        for name, value in quote["metadata"].items()
        if value is not None and len(str(value)) <= MAX_PRINTED_VALUE_LENGTH
    ]
    return "; ".join([f"id: {quote['id']}", *fields[:MAX_PRINTED_COLUMNS]])
