"""Atomic file replacement: a reader sees the old content or the new, never a part."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY_PREFIX = ".partial-"


def get_temporary_path(path: Path) -> Path:
    """Return a new hidden path in the directory of `path`, with the same suffix."""
    return path.with_name(f"{TEMPORARY_PREFIX}{os.urandom(4).hex()}{path.suffix}")


def sync_file(path: Path) -> None:
    """Flush the content of `path` to disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to disk, so that renames in it survive a power failure."""
    if os.name == "posix":  # Windows cannot open a directory, and journals its renames
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def delete_files(paths: Iterable[Path]) -> list[Path]:
    """Delete `paths`, and return those that remain because they are mapped, which on Windows prevents deletion."""
    remaining = []
    for path in paths:
        try:
            path.unlink(missing_ok=True)
        except PermissionError:
            remaining.append(path)
    return remaining


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write, and rename it to `path` if the block succeeds.

    Args:
        path: The destination.
        durable: Flush the file before the rename. The caller syncs the directory, once for all its files.
    """
    temporary_path = get_temporary_path(path)
    try:
        yield temporary_path
        if durable:
            sync_file(temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
