"""The commands that read the topics and tables of a saved result."""

from pathlib import Path
from typing import Any

import click

import topicflow as tf
from topicflow.cli.options import column_options, model_options, result_options, set_option
from topicflow.cli.output import check_output_file, format_line, print_json, print_table, print_topics, print_written
from topicflow.errors import UserError
lazy from topicflow.results.new_documents import get_reader_overrides, read_documents

TOP_TOPICS_PER_TEXT = 3


@click.command()
@model_options
@click.option("--words", type=click.IntRange(1), default=10, show_default=True, help="The number of words per topic.")
@click.option("--by", type=click.Choice(["probability", "relevance", "frex"]), default="probability", show_default=True)
@click.option("--passages", type=click.IntRange(0), default=0, help="The number of typical passages per topic.")
def topics(
    directory: Path, plugins: list[str], as_json: bool, step: str | None, words: int, by: str, passages: int
) -> None:
    """List the topics with their names, shares and top words."""
    result = tf.load(directory, plugins=plugins).select(step)
    rows = result.topics(words, by, passages)
    if as_json:
        print_json(rows)
    elif passages:
        for row in rows:
            click.secho(
                format_line(f"{row['topic']}  {row['name']}  ({row['share']:.1%})  {' '.join(row['words'])}"), bold=True
            )
            for passage in row["passages"]:
                print(f"    {format_line(passage['id'])}: {format_line(passage['text'])}")
    else:
        print_topics(rows)
    result.workflow.warn_about_lost_names()


@click.command()
@model_options
@click.argument("texts", metavar="[TEXT]...", nargs=-1)
@click.option("--file", metavar="PATH", help="Read the texts from a file or directory, as `fit` does.")
@column_options
@set_option
@click.option("--words", is_flag=True, help="Also give each word's topic.")
def infer(
    directory: Path,
    plugins: list[str],
    as_json: bool,
    step: str | None,
    texts: list[str],
    file: str | None,
    words: bool,
    overrides: dict[str, Any],
    **columns: Any,
) -> None:
    """Give the topic shares of new text."""
    if bool(texts) == bool(file):
        raise UserError("give either some texts or --file")
    result = tf.load(directory, plugins=plugins).select(step)
    corpus = read_documents(
        result.workflow, file or texts, **columns | get_reader_overrides(result.workflow, overrides)
    )
    model = result.inferred(corpus)
    rows = _describe_documents(model, result.topic_names if isinstance(model, tf.TopicModel) else [""] * model.topics)
    if words:
        for row, word_topics in zip(rows, tf.assign_word_topics(result.workflow, corpus), strict=True):
            row["words"] = [word._asdict() for word in word_topics]
    if as_json:
        print_json(rows)
        return
    heading, spec = ("share>", ".0%") if isinstance(model, tf.TopicModel) else ("coordinate>", "+.3f")
    lines = [(row["id"], top["topic"], format(top["share"], spec), top["name"]) for row in rows for top in row["top"]]
    print_table(["text", "topic>", heading, "name"], lines)
    for row in rows if words else ():
        print(format_line(f"{row['id']}: " + " ".join(f"{word['word']}/{word['topic']}" for word in row["words"])))


@click.command()
@model_options
@click.argument("table", required=False)
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(
    directory: Path,
    plugins: list[str],
    as_json: bool,
    step: str | None,
    table: str | None,
    file: Path | None,
    force: bool,
) -> None:
    """Write a table as CSV, Parquet or .xlsx, or list the tables."""
    result = tf.load(directory, plugins=plugins).select(step)
    if table is None:
        if as_json:
            print_json(result.table_names())
        else:
            print_table(["table"], ([name] for name in result.table_names()))
        return
    check_output_file(file := file or Path(f"{Path(table).name}.csv"), force)
    result.export(table, file)
    print_written(file, as_json, table=table)


@click.command()
@result_options
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other lets other machines read the corpus.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
def serve(directory: Path, plugins: list[str], as_json: bool, host: str, port: int) -> None:
    """Serve the report, with search, and a JSON API."""
    result = tf.load(directory, plugins=plugins)
    if as_json:
        print_json({"host": host, "port": port})
    result.workflow.runner.registry.call_hook("topicflow_serve", result=result, host=host, port=port)


COMMANDS = [topics, infer, export, serve]


def _describe_documents(model: tf.Model, names: list[str]) -> list[dict[str, Any]]:
    vectors = model.get_vectors()
    is_empty: Any = model.document_lengths == 0 if isinstance(model, tf.TopicModel) else ~vectors.any(1)
    rows = []
    for id, shares, empty in zip(model.rows.ids, vectors, is_empty.tolist(), strict=True):
        top_topics = [] if empty else (-abs(shares)).argsort(kind="stable")[:TOP_TOPICS_PER_TEXT].tolist()
        top = [{"topic": topic, "name": names[topic], "share": shares[topic]} for topic in top_topics]
        rows.append({"id": id, "shares": shares, "top": top, "empty": empty})
    return rows
