"""The commands that query the indexes of a saved result."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import topicflow as tf
from topicflow.cli.options import combine_options, result_options, where_option
from topicflow.cli.output import format_line, print_json
from topicflow.errors import UserError
from topicflow.formatting import escape_control_characters, format_count, format_list
from topicflow.log import logger
lazy from topicflow.results.queries import open_index, resolve_topic

hit_options = combine_options(
    click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="The number of documents."),
    where_option,
    click.option("--topic", help="Only documents about this topic, by number or name."),
    click.option("--offset", type=click.IntRange(0), default=0, help="The number of hits to skip."),
    click.option("--step", help="The index, or a model that it was built from, if the workflow has several."),
)
MAX_FACET_VALUES = 20


def _parse_field_weights(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> dict[str, float] | None:
    weights = {}
    for text in texts:
        name, _separator, weight = text.rpartition("=")
        try:
            weights[name] = float(weight)
        except ValueError:
            raise UserError(f"--field {text}: write it as COLUMN=WEIGHT, such as title=3") from None
    return weights or None


@click.command()
@result_options
@click.argument("query", nargs=-1)
@hit_options
@click.option("--ranker", help="Such as bm25; docs/search.md lists them.")
@click.option(
    "--syntax",
    type=click.Choice(["plain", "operators"]),
    default="plain",
    show_default=True,
    help='`operators` reads "a phrase", +required, -excluded, OR, prefix* and column:word.',
)
@click.option(
    "--unit", type=click.Choice(["document", "passage"]), default="document", show_default=True, help="What a hit is."
)
@click.option(
    "--field",
    "fields",
    multiple=True,
    callback=_parse_field_weights,
    metavar="COLUMN=WEIGHT",
    help="The weight of a text column, such as title=3.",
)
@click.option("--facet", "facets", multiple=True, metavar="COLUMN", help="Count the matches by this column's values.")
@click.option("--summary", is_flag=True, help="With --json, print an object with the hits, total and suggestions.")
@click.option("--queries", metavar="FILE", help="Answer a file of queries instead, and print a TREC run.")
def search(
    directory: Path,
    plugins: list[str],
    as_json: bool,
    summary: bool,
    query: list[str],
    queries: str | None,
    **options: Any,
) -> None:
    """Rank the documents for a query. Quote one that has operators, and put -- before one that begins with -."""
    if bool(query) == bool(queries):
        raise UserError("give either a query or --queries")
    result = tf.load(directory, plugins=plugins)
    if queries:
        _print_trec_run(result, queries, as_json, **options)
        return
    hits = result.search(" ".join(query), **options)
    names = _get_topic_names(result, tf.SearchIndex, options["step"], hits)
    _log_advice(hits)
    if as_json:
        rows, totals = _convert_hits(hits, names), ("total", "unknown", "suggestions", "hint")
        facets = {
            column: [{"value": value, "count": count} for value, count in counts.items()]
            for column, counts in hits.facets.items()
        }
        has_summary = summary or facets
        print_json(
            {"hits": rows, **{key: getattr(hits, key) for key in totals}, "facets": facets} if has_summary else rows
        )
        return
    _print_hits(hits, names, options["offset"])
    if hits.total:
        logger.info(f"Showing {len(hits):,} of {format_count(hits.total, options['unit'])}.")
    for column, counts in hits.facets.items():
        values = (f"{'(none)' if value is None else value} ({count:,})" for value, count in counts.items())
        click.echo(format_line(f"{column}: {format_list(values, MAX_FACET_VALUES)}"))


def _print_trec_run(result: tf.Result, queries: str, as_json: bool, **options: Any) -> None:
    for name, default in ("offset", 0), ("unit", "document"), ("facets", ()):
        if options.pop(name) != default:
            raise UserError(
                f"--{name.removesuffix('s')} does not apply to --queries, whose run lists the top documents"
            )
    view = open_index(result.workflow, tf.SearchIndex, options.pop("step"))[1]
    options["topic"] = options["topic"] and resolve_topic(result.workflow, view, options["topic"])
    stage = view.runner.registry.get_default_stage("queries").name
    run = result.then(stage, inputs={"index": view.resolve_step(tf.SearchIndex)}, queries=queries, **options)
    if as_json:
        print_json(run.table.to_pylist())
    else:
        sys.stdout.writelines(map(escape_control_characters, run.format_trec_lines()))


@click.command()
@result_options
@click.argument("id", required=False)
@click.option("--text", help="New text to compare with, instead of a document's id.")
@hit_options
@click.option("--measure", help="Such as hellinger; docs/similarity.md lists them.")
def similar(directory: Path, plugins: list[str], as_json: bool, **options: Any) -> None:
    """List the documents nearest to one, or to new text."""
    result = tf.load(directory, plugins=plugins)
    hits = result.similar(**options)
    names = _get_topic_names(result, tf.SimilarityIndex, options["step"], hits)
    _log_advice(hits)
    if as_json:
        print_json(_convert_hits(hits, names))
    else:
        _print_hits(hits, names, options["offset"])


COMMANDS = [search, similar]


def _log_advice(hits: tf.Hits) -> None:
    if hits.unknown:
        suggestion = f" Did you mean {' or '.join(map(repr, hits.suggestions))}?" if hits.suggestions else ""
        logger.warning(f"No document contains {format_list(map(repr, hits.unknown))}.{suggestion}")


def _get_topic_names(
    result: tf.Result, index_type: type[tf.Artifact], step: str | None, hits: tf.Hits
) -> list[list[str]]:
    """Return the names of each hit's topics, in the model of the index. Those of a projection are empty."""
    if any(hit.topics for hit in hits):
        view = open_index(result.workflow, index_type, step)[1]
        if (model_step := view.resolve_step(tf.Model)) in view.find_steps(tf.TopicModel):
            names = result.workflow.get_topic_names(model_step).names
            return [[names[topic] for topic in hit.topics] for hit in hits]
    return [[""] * len(hit.topics) for hit in hits]


def _convert_hits(hits: tf.Hits, hit_names: list[list[str]]) -> list[dict[str, Any]]:
    return [dataclasses.asdict(hit) | {"topic_names": names} for hit, names in zip(hits, hit_names, strict=True)]


def _print_hits(hits: tf.Hits, hit_names: list[list[str]], offset: int) -> None:
    if not hits:
        logger.info("No documents found.")
    for rank, (hit, topic_names) in enumerate(zip(hits, hit_names, strict=True), offset + 1):
        metadata = ", ".join(f"{name}: {value}" for name, value in hit.metadata.items() if value is not None)
        click.echo(
            f"{rank:>2}. {click.style(format_line(hit.id), bold=True)}  {hit.score:.3f}  {format_line(metadata)[:100]}"
        )
        if hit.passage:
            click.echo(f"    {_highlight_matches(hit.passage, hit.marks)}")
        topics = "; ".join(f"{topic} {name}".strip() for topic, name in zip(hit.topics, topic_names, strict=True))
        reasons = [
            f"{label}: {items}" for label, items in (("words", ", ".join(hit.words)), ("topics", topics)) if items
        ]
        if reasons:
            click.secho(f"    {format_line(' | '.join(reasons))}", dim=True)


def _highlight_matches(passage: str, marks: Sequence[tuple[int, int]]) -> str:
    parts, offset = [], 0
    for start, end in sorted(marks):
        start = max(start, offset)
        match = click.style(escape_control_characters(passage[start:end]), fg="yellow", bold=True)
        parts += [escape_control_characters(passage[offset:start]), match]
        offset = max(offset, end)
    return " ".join("".join([*parts, escape_control_characters(passage[offset:])]).split())
