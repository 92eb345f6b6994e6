"""The commands that run a workflow."""

import dataclasses
from pathlib import Path
from typing import Any

import click

import topicflow as tf
from topicflow.cli.options import (
    PATH,
    cache_options,
    column_options,
    combine_options,
    json_option,
    parse_value,
    set_option,
)
from topicflow.cli.output import print_json, print_run, print_table
from topicflow.errors import UserError
lazy from topicflow.api import plan_workflow, run_inheriting
lazy from topicflow.cli.destination import check_directory, choose_directory
lazy from topicflow.engine.execution import StepRun
lazy from topicflow.engine.executors import ThreadExecutor
lazy from topicflow.engine.graph import render_mermaid, render_text
lazy from topicflow.results.table_writers import get_table_writer
lazy from topicflow.storage.atomic import atomic_write

run_options = combine_options(
    click.option("--out", type=PATH, metavar="DIR", help="The result's directory.  [default: NAME-topics]"),
    set_option,
    cache_options,
    click.option("--dry-run", is_flag=True, help="Validate the workflow, and report which steps would run and why."),
    click.option("--overwrite", is_flag=True, help="Replace a result of another input, or one with updates or edits."),
    json_option,
)


@click.command()
@click.argument("file", type=PATH)
@run_options
def run(file: Path, out: Path | None, **options: Any) -> None:
    """Run a workflow file, and save the result."""
    _run_workflow(file, str(file), out, **options)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@column_options
@click.option("--topics", metavar="K", help="The number of topics, or `auto`.  [default: 20]")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same result.")
@click.option("--show", multiple=True, metavar="COLUMN", help="A column to show and chart in the report; repeatable.")
@click.option("--embed", is_flag=False, flag_value="", metavar="[MODEL]", help="Also use sentence embeddings.")
@run_options
def fit(
    paths: list[str],
    text: Any,
    id: str | None,
    topics: str | None,
    seed: int,
    embed: str | None,
    show: list[str],
    out: Path | None,
    **options: Any,
) -> None:
    """Find the topics of files or directories, index them, and write a report."""
    topic_count = None if topics is None else parse_value(topics, "--topics")
    workflow = tf.standard_workflow(
        paths[0], topic_count, seed=seed, embed=embed or embed is not None, show=show, text=text, id=id
    )
    if len(paths) > 1:
        workflow["steps"]["docs"]["path"] = list(paths)
    _run_workflow(workflow, paths[0], out, **options)


@click.command()
@click.argument("file", type=PATH)
@click.option(
    "--grid", multiple=True, required=True, metavar="STEP.OPTION=A,B", help="The values of an option; repeatable."
)
@click.option("--held-out", type=float, default=0.1, show_default=True, help="The fraction of documents to score on.")
@click.option("--out", type=PATH, metavar="FILE", help="Also write the table as CSV, Parquet or .xlsx.")
@set_option
@cache_options
@json_option
def sweep(
    file: Path,
    grid: list[str],
    out: Path | None,
    overrides: dict[str, Any],
    no_cache: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a workflow's model for every combination of options, and compare them on the same held-out documents."""
    axes = {}
    for text in grid:
        target, separator, values = text.partition("=")
        if not separator:
            raise UserError(f"--grid {text}: write it as STEP.OPTION=A,B, such as model.topics=10,20")
        axes[target.strip()] = parse_value(f"[{values}]", f"--grid {target}")
    write_table = get_table_writer(out) if out else None
    table = tf.sweep(file, axes, overrides, cache=not no_cache, **options)
    if out and write_table:
        with atomic_write(out) as temporary_path:
            write_table(table.to_reader(), temporary_path, ThreadExecutor(1))
    if as_json:
        print_json(table.to_pylist())
    else:
        rows = (
            [f"{value:.4g}" if isinstance(value, float) else value for value in row.values()]
            for row in table.to_pylist()
        )
        print_table([f"{name}>" for name in table.column_names], rows)


@click.command()
@click.argument("file", type=PATH)
@click.option("--format", "output_format", type=click.Choice(["text", "mermaid"]), default="text", show_default=True)
@set_option
@json_option
def graph(file: Path, output_format: str, overrides: dict[str, Any], as_json: bool) -> None:
    """Draw the steps of a workflow, and which of them are cached."""
    plan, runs = plan_workflow(file, overrides)[0], tf.dry_run(file, overrides)
    if as_json:
        steps = [dataclasses.asdict(run) | {"inputs": plan.steps[run.name].inputs} for run in runs]
        print_json({"steps": steps, "mermaid": render_mermaid(plan, runs)})
    else:
        print((render_mermaid if output_format == "mermaid" else render_text)(plan, runs))


COMMANDS = [run, fit, sweep, graph]


def _run_workflow(
    workflow: Any,
    location: str,
    out: Path | None,
    overrides: dict[str, Any],
    dry_run: bool,
    overwrite: bool,
    no_cache: bool,
    as_json: bool,
    threads: int | None,
    scheduler: str | None,
) -> None:
    if dry_run:
        _print_cache_status(tf.dry_run(workflow, overrides, cache=not no_cache), as_json)
        return
    plan, inherited = plan_workflow(workflow, overrides)
    out = out or choose_directory(location, plan, overwrite=overwrite)
    if not overwrite:
        check_directory(out, plan, inherited[0].provenance.history if inherited else [])
    result = run_inheriting(plan, inherited, threads, not no_cache, scheduler)
    result.save(out, overwrite=overwrite)
    print_run(result, out, as_json)


def _print_cache_status(steps: list[StepRun], as_json: bool) -> None:
    if as_json:
        print_json({"steps": [dataclasses.asdict(step) | {"reason": step.summary} for step in steps]})
    else:
        rows = ((step.name, step.use, "no" if step.cached else "yes", step.summary) for step in steps)
        print_table(["step", "stage", "would run", "because"], rows)
