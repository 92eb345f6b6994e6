"""The commands that list what is installed, and that create a workflow or a plugin."""

from pathlib import Path

import click

from topicflow.cli.options import PATH, json_option
from topicflow.cli.output import print_json, print_table
from topicflow.log import logger
lazy from topicflow.engine.registry import get_installed_registry
lazy from topicflow.engine.stage_docs import build_workflow_schema, describe_stage, format_default, render_markdown
lazy from topicflow.templates import write_plugin, write_workflow

plugin_option = click.option(
    "--plugin", "local_plugins", multiple=True, metavar="FILE", help="Also load this local plugin."
)


@click.command()
@click.argument("name", required=False)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of workflows, for an editor.")
@click.option("--markdown", is_flag=True, help="Print the entire reference as Markdown.")
@plugin_option
@json_option
def stages(name: str | None, schema: bool, markdown: bool, local_plugins: list[str], as_json: bool) -> None:
    """List the stages, or the options of one."""
    registry = get_installed_registry().with_plugins(local_plugins)
    selected = list(map(registry.get_stage, [name] if name else sorted(registry.stages)))
    if schema:
        print_json(build_workflow_schema(selected))
    elif as_json:
        print_json(describe_stage(selected[0]) if name else list(map(describe_stage, selected)))
    elif markdown:
        print(render_markdown(selected))
    elif name:
        stage = describe_stage(selected[0])
        inputs = ", ".join(f"{key}: {type_name}" for key, type_name in stage["inputs"].items())
        print(f"{name}({inputs}) -> {stage['output']}\n\n{stage['description']}\n")
        rows = (
            (option["name"], option["type"], format_default(option), option["description"])
            for option in stage["options"]
        )
        print_table(["option", "type", "default", "meaning"], rows)
    else:
        print_table(
            ["stage", "output", "summary"], ((stage.name, stage.output.__name__, stage.summary) for stage in selected)
        )


@click.command()
@plugin_option
@json_option
def plugins(local_plugins: list[str], as_json: bool) -> None:
    """List the plugins, with their stages and any problems."""
    loaded = get_installed_registry().with_plugins(local_plugins).plugins
    if as_json:
        print_json(list(map(vars, loaded)))
    else:
        rows = (
            (
                p.name,
                p.package,
                p.version or "",
                ", ".join([*p.stages, *(f"`topicflow {c}`" for c in p.commands), *p.problems]),
            )
            for p in loaded
        )
        print_table(["plugin", "package", "version", "stages, commands and problems"], rows)


@click.command()
@click.argument("path", required=False, type=PATH)
@click.option("--plugin", metavar="NAME", help="Write an installable plugin package instead.")
@json_option
def init(path: Path | None, plugin: str | None, as_json: bool) -> None:
    """Write a commented workflow (workflow.yaml), or a plugin."""
    written = write_plugin(plugin, path) if plugin else write_workflow(path or Path("workflow.yaml"))
    if as_json:
        print_json({"path": str(written)})
    elif plugin:
        logger.info(
            f"Wrote {written}. Install it with `pip install -e {written}`, and test it with `pytest {written}`."
        )
    else:
        logger.info(f"Wrote {written}. Put your file's path in it, then `topicflow run {written}`.")


COMMANDS = [stages, plugins, init]
