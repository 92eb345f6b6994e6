"""The command line. Its modules import the rest of topicflow lazily, so that `--help` is fast."""

import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

import topicflow as tf
from topicflow.cli import (
    analysis_commands,
    cache_commands,
    plugin_commands,
    query_commands,
    result_commands,
    run_commands,
    search_commands,
)
from topicflow.errors import UserError
from topicflow.formatting import escape_control_characters


class _ExtensibleGroup(click.Group):
    """Loads the plugins only for a command that is not built in, which keeps `--help` fast."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, cmd_name) or next(
            (command for command in tf.collect("topicflow_commands") if command.name == cmd_name), None
        )


@click.group(
    cls=_ExtensibleGroup,
    commands=[
        *run_commands.COMMANDS,
        *result_commands.COMMANDS,
        *query_commands.COMMANDS,
        *search_commands.COMMANDS,
        *analysis_commands.COMMANDS,
        *plugin_commands.COMMANDS,
        *cache_commands.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(tf.__version__, prog_name="topicflow")
def cli() -> None:
    """From documents to topics, similar documents and search.

    Start with `topicflow fit FILE`. Every command takes --json. `topicflow plugins` lists the plugins' commands.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command that `arguments` name, by default those of the process, and exit with its status."""
    gc.set_threshold(100_000)  # importing Numba allocates many objects and little garbage
    atexit.register(gc.freeze)  # skips the final collection
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sys.exit(cli.main(arguments, "topicflow", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        _exit_with_error("interrupted. Finished steps are cached, and the same command resumes from them", 130)
    except UserError as error:
        _exit_with_error(str(error), 2)
    except MemoryError:
        _exit_with_error("out of memory; use fewer topics or a smaller vocabulary", 1)
    except OSError as error:
        location = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | os.PathLike) else ""
        _exit_with_error(f"{location}{error.strerror or error}", 1 if error.errno in (errno.ENOSPC, errno.EIO) else 2)


def _exit_with_error(message: str, status: int) -> NoReturn:
    print(f"Error: {escape_control_characters(message)}", file=sys.stderr)
    sys.exit(status)
