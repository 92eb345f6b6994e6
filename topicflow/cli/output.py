"""Printing JSON and tables to the terminal."""

import dataclasses
import json
import math
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy from rich.console import Console
lazy from rich.table import Table

import topicflow as tf
from topicflow.errors import UserError
from topicflow.formatting import escape_control_characters
from topicflow.log import logger

MAX_PRINTED_TOPICS = 30


def print_json(value: Any) -> None:
    """Print `value` as strict JSON, in which NaN and infinity are null."""
    print(json.dumps(_convert_to_json(value), default=str))


def check_output_file(file: Path, force: bool) -> None:
    """Raise UserError if `file` exists and `force` is false."""
    if file.exists() and not force:
        raise UserError(f"{file} exists; name another file, or add --force")


def print_written(file: Path, as_json: bool, **details: Any) -> None:
    """Report that `file` was written. The JSON form also has the `details`."""
    if as_json:
        print_json({**details, "file": str(file)})
    else:
        logger.info(f"Wrote {file}")


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _convert_to_json(value.tolist())
    if isinstance(value, dict):
        return {key: _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_convert_to_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_line(text: object) -> str:
    """Return `text` on one line, with control characters escaped."""
    return escape_control_characters(" ".join(str(text).split()))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` in aligned columns. A heading that ends in `>` marks a right-aligned column."""
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading.rstrip(">"), justify="right" if heading.endswith(">") else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(format_line, row))
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)
    with console.capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def print_topics(topics: list[dict[str, Any]]) -> None:
    """Print the dicts of `Result.topics` as a table."""
    rows = ((row["topic"], f"{row['share']:.1%}", row["name"], " ".join(row["words"])) for row in topics)
    print_table(["topic>", "share>", "name", "words"], rows)


def print_run(result: tf.Result, directory: Path, as_json: bool) -> None:
    """Print how each step of `result` ran, its topics and its previews, and that it is saved in `directory`."""
    if as_json:
        steps = [dataclasses.asdict(run) | {"notes": result.notes.get(run.name, [])} for run in result.runs]
        print_json({"out": str(directory), "steps": steps})
        return
    rows = ((run.name, run.use, "cached" if run.cached else f"{run.seconds:.1f} s", run.summary) for run in result.runs)
    print_table(["step", "stage", "time>", "output"], rows)
    if result.workflow.find_steps(tf.TopicModel):
        print()
        print_topics(result.topics(8)[:MAX_PRINTED_TOPICS])
        if result.model.topics > MAX_PRINTED_TOPICS:
            print(f"... `topicflow topics` lists all {result.model.topics:,}.")
    for step in result.workflow.find_steps(tf.ExportsPreview):
        if preview := result[step].get_preview_rows(step, result.workflow):
            print(f"\n{step}")
            print_table(list(preview[0]), (list(row.values()) for row in preview))
    report = directory / "report.html"
    logger.info(f"\nSaved in {directory}" + (f"; open {report}" if report.exists() else ""))
