"""The commands that modify a saved result."""

from pathlib import Path
from typing import Any

import click

import topicflow as tf
from topicflow.cli.options import PATH, cache_options, column_options, result_options, set_option, threads_option
from topicflow.cli.output import print_json, print_run, print_topics
from topicflow.errors import UserError
from topicflow.log import logger
lazy from topicflow.results.edit_files import apply_edit_file
lazy from topicflow.results.manifest import lock_result, read_manifest


@click.command()
@result_options
@click.argument("paths", metavar="[NEW_FILES]...", nargs=-1)
@column_options
@click.option("--remove", multiple=True, metavar="ID", help="Remove a document; repeatable.")
@click.option("--learn", is_flag=True, help="Continue training on the new documents, and extend the vocabulary.")
@set_option
@threads_option
def update(directory: Path, paths: list[str], as_json: bool, overrides: dict[str, Any], **options: Any) -> None:
    """Add, replace or remove the documents of a saved result."""
    result = tf.update(directory, *paths, set=overrides, **options)
    counts = {key: result.provenance.updates[-1][key] for key in ("added", "replaced", "removed")}
    document_count = len(result[result.workflow.resolve_corpus_source()])
    if as_json:
        print_json({**counts, "documents": document_count})
    else:
        print(", ".join(f"{count:,} {key}" for key, count in counts.items()), f"({document_count:,} documents now)")


@click.command()
@result_options
@set_option
@cache_options
def refit(directory: Path, as_json: bool, overrides: dict[str, Any], no_cache: bool, **options: Any) -> None:
    """Train again on the current documents of a saved result, keeping names and edits."""
    print_run(tf.refit(directory, overrides, cache=not no_cache, **options), directory, as_json)


@click.command()
@result_options
def refresh(directory: Path, plugins: list[str], as_json: bool) -> None:
    """Write the tables and the report of a saved result again, such as after naming topics."""
    tf.load(directory, plugins=plugins).save(directory)
    if as_json:
        print_json({"out": str(directory)})
    else:
        logger.info(f"Refreshed {directory}")


@click.command()
@result_options
@click.option("--merge", multiple=True, metavar="A,B,...", help="Merge topics into one.")
@click.option("--drop", multiple=True, metavar="A,...", help="Drop topics.")
@click.option("--split", multiple=True, metavar="A:PARTS", help="Split a topic.")
@click.option(
    "--rename", multiple=True, metavar="A=NAME", help="Name a topic; an empty name restores the automatic one."
)
@click.option("--group", multiple=True, metavar="NAME=A,B,...", help="Put topics under a parent.")
@click.option("--file", type=PATH, help="Apply the edits that report.html downloaded.")
@click.option("--undo", is_flag=True, help="Revert the last edit.")
def edit(
    directory: Path, plugins: list[str], as_json: bool, file: Path | None, undo: bool, **changes: list[str]
) -> None:
    """Merge, drop, split, rename or group topics. Numbers are those before the edit; every option is repeatable."""
    splits = [_split_pair(text, ":", "--split", "4:2") for text in changes["split"]]
    groups: dict[str, list[str]] = {}
    for name, topics in (_split_pair(text, "=", "--group", "Economy=1,2") for text in changes["group"]):
        groups.setdefault(name, []).extend(_split_list(topics))
    arguments: dict[str, Any] = {
        "merge": list(map(_split_list, changes["merge"])),
        "drop": [topic for text in changes["drop"] for topic in _split_list(text)],
        "split": {topic: int(parts) if parts.isdecimal() else parts for topic, parts in splits},
        "rename": dict(_split_pair(text, "=", "--rename", "0=Tax") for text in changes["rename"]),
        "group": groups,
    }
    if file and (undo or any(changes.values())):
        raise UserError("--file cannot be combined with other changes")
    read_manifest(directory)  # so that no lock file is left in a directory that is not a result
    with lock_result(directory):
        result = tf.load(directory, plugins=plugins)
        result = (
            tf.Result(apply_edit_file(result.workflow, file)) if file else result.edit_topics(undo=undo, **arguments)
        )
        result.save(directory)
    (print_json if as_json else print_topics)(result.topics())


COMMANDS = [update, refit, refresh, edit]


def _split_pair(text: str, separator: str, option: str, example: str) -> tuple[str, str]:
    key, found, value = text.partition(separator)
    if not found:
        raise UserError(f"{option} {text}: write it as in {option} {example}")
    return key.strip(), value.strip()


def _split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
