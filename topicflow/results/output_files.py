"""The files of a result that people open. Only those that topicflow wrote, and nobody modified, are replaced."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

import xxhash

from topicflow.errors import UserError
from topicflow.log import logger
from topicflow.results.manifest import resolve_within
from topicflow.storage.atomic import get_temporary_path, sync_directory, sync_file
from topicflow.topics.user_names import NAMES_FILE, is_unnamed

type FileWriter = Callable[[Path], object]


def read_names_file(directory: Path) -> bytes | None:
    """Return the content of the names file in the result `directory`, or None if it is missing or names no topic."""
    path = resolve_within(directory, NAMES_FILE)
    content = path.read_bytes() if path.is_file() else None
    return None if content is None or is_unnamed(content) else content


class OutputFiles:
    """A two-phase replacement of a result's output files.

    Args:
        directory: The result's directory.
        recorded: From the manifest, the digests that each file may have if topicflow wrote it.
        editable: The files that users are meant to edit. An edited one is kept, and gets no `.new` sibling.
        merged: The files whose new content includes the user's edits, and which are therefore always replaced.
    """

    def __init__(
        self, directory: Path, recorded: Mapping[str, list[str]], editable: set[str], merged: set[str]
    ) -> None:
        self._directory, self._editable, self._merged = directory, editable, merged
        self._recorded = {name: digests for name, digests in recorded.items() if Path(name).name == name}
        self._staged: dict[str, tuple[Path, str]] = {}

    def is_user_owned(self, name: str) -> bool:
        """Return whether the user created or modified the file `name`."""
        path = self._directory / name
        if path.is_symlink() or path.is_dir():
            return True
        return name not in self._merged and path.exists() and _hash_file(path) not in self._recorded.get(name, ())

    def is_incomplete(self) -> bool:
        """Return whether a file was deleted, or an interrupted save may have left an outdated one."""
        return any(
            len(digests) > 1 or not (self._directory / name).exists() for name, digests in self._recorded.items()
        )

    def stage_file(self, name: str, write: FileWriter) -> None:
        """Write the new content of the file `name` under a temporary name. Several threads may call this."""
        if Path(name).name != name or name.startswith("."):
            raise UserError(f"a result's file cannot be called {name!r}")
        if name in self._editable and self.is_user_owned(name):
            logger.info(f"Kept your {name}.")
            return
        target = name
        while self.is_user_owned(target):
            target = f"{Path(target).stem}.new{Path(name).suffix}"
        if target != name:
            logger.warning(f"Kept your {name}; the new one is {target}.")
        write(path := get_temporary_path(self._directory / target))
        sync_file(path)
        self._staged[target] = path, _hash_file(path)

    def get_transitional_digests(self) -> dict[str, list[str]]:
        """Return the digests to record during `commit_files`, while each file may be the old or the new one."""
        names = sorted({*self._recorded, *self._staged})
        return {name: [*self._recorded.get(name, [""]), self._staged.get(name, (None, ""))[1]] for name in names}

    def commit_files(self) -> dict[str, list[str]]:
        """Rename the staged files, delete obsolete ones, and return the digests to record."""
        for name, (path, _) in self._staged.items():
            path.replace(self._directory / name)
        for name in self._recorded.keys() - self._staged.keys():
            if name not in self._merged and not self.is_user_owned(name):
                (self._directory / name).unlink(missing_ok=True)
        sync_directory(self._directory)
        written = {name: [digest] for name, (_, digest) in sorted(self._staged.items())}
        edited = sorted(self._editable - written.keys())
        return written | {name: [""] for name in edited if (self._directory / name).exists()}


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type,unused-ignore]
