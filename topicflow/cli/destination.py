"""Choosing and checking the directory of a run's result before the run starts."""

import glob
import re
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from topicflow.engine.plan import Plan
from topicflow.log import logger
from topicflow.results.destination import check_history, create_input_error, has_other_files, read_destination

EXTENSION = re.compile(r"\.[A-Za-z]\w{0,7}(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


def choose_directory(location: str, plan: Plan, *, overwrite: bool) -> Path:
    """Return `NAME-topics` after `location`. Unless `overwrite`, a number is added if another input has that name."""
    directory = usual = Path(f"{(name := _get_name(location))}-topics")
    numbers = count(2)
    while not overwrite and has_other_files(directory, read_destination(directory), plan.steps.values()):
        directory = Path(f"{name}-{next(numbers)}-topics")
    if directory != usual:
        logger.info(f"{usual} holds the result of another input, so this one goes to {directory}.")
    return directory


def check_directory(directory: Path, plan: Plan, history: list[str]) -> None:
    """Raise UserError if saving the result of `plan`, which will have `history`, to `directory` would be refused."""
    previous = read_destination(directory)
    if not history and has_other_files(directory, previous, plan.steps.values()):
        raise create_input_error(directory)
    check_history(directory, previous, history)


def _get_name(location: str) -> str:
    path = Path(urlsplit(location).path) if "://" in location else Path(location).resolve()
    name = next((part for part in reversed(path.parts) if not glob.has_magic(part)), "").strip("/") or "result"
    return name if path.is_dir() else EXTENSION.sub("", name) or name
