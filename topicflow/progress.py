"""Progress bars on standard error."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

lazy from rich import progress as rich_progress
lazy from rich.console import Console
lazy from rich.text import Text

from topicflow.formatting import escape_control_characters
from topicflow.log import logger

_active_display: ContextVar[rich_progress.Progress | None] = ContextVar("active_display", default=None)


@contextmanager
def show_progress(label: str, total: float | None, unit: str) -> Iterator[Callable[[float], None]]:
    """Show a bar with the rate and the remaining time if standard error is a terminal.

    Yields:
        A function that advances the bar by an amount in `unit`.
    """
    is_interactive = sys.stderr is not None and sys.stderr.isatty() and logger.isEnabledFor(logging.INFO)
    if not is_interactive or threading.current_thread() is not threading.main_thread():
        yield lambda amount: None
        return
    with _open_display() as display:
        task = display.add_task(escape_control_characters(label), total=total, unit=unit)
        try:
            yield lambda amount: display.advance(task, amount)
        finally:
            display.remove_task(task)


@contextmanager
def _open_display() -> Iterator[rich_progress.Progress]:
    """Yield the live display, which nested bars share."""
    if display := _active_display.get():
        yield display
        return

    class RateColumn(rich_progress.ProgressColumn):
        def render(self, task: rich_progress.Task) -> Text:
            return Text(f"{task.speed:,.1f} {task.fields['unit']}/s" if task.speed else "")

    display = rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        RateColumn(),
        rich_progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    with display, _active_display.set(display):
        yield display
