"""The files behind a path, a directory, a glob or a URL."""

import glob
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import xxhash
lazy import fsspec
lazy from pydantic_core import core_schema

from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name
lazy from topicflow.engine.downloads import Download

MANIFEST_FILE = "topicflow.json"
IGNORED_PREFIXES = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")
# A password may contain any character, so the user information runs to the last @ unless a path or query has begun.
_USER_INFO_PATTERN = re.compile(r"(?<=://)(?:[^/?]*|[^/?:@]*:(?!:|\d+[/?])[^@]*)@")
_QUERY_PATTERN = re.compile(r"\?.*|#[^/]*=.*", re.DOTALL)
_SEPARATOR_PATTERN = re.compile(r"[/:@?&#]|[^&?=]*=")
_MIN_SECRET_LENGTH = 4

type FileSystem = fsspec.AbstractFileSystem | Download


@dataclass(frozen=True)
class SourceFile:
    """One file of a `Source`."""

    name: str
    """The path below the directory or the glob's fixed prefix, with forward slashes; for a single file, its name."""
    path: str
    size: int
    """The size in bytes, or 0 for a download."""
    filesystem: FileSystem

    def open(self) -> IO[bytes]:
        """Open the stored bytes, without decompression."""
        return self.filesystem.open(self.path, "rb")


@dataclass(frozen=True, repr=False)
class Source:
    """An option that names input: a file, a directory, a glob, or any of those as an fsspec URL."""

    location: str

    @property
    def is_url(self) -> bool:
        return "://" in self.location

    @property
    def redacted(self) -> str:
        """The location without the user name, password and query of a URL, for messages and results."""
        return _QUERY_PATTERN.sub("", _USER_INFO_PATTERN.sub("", self.location)) if self.is_url else self.location

    def is_file(self) -> bool:
        """Return whether the location is a single existing file. An HTTP URL is one without being requested."""
        if self._is_download:
            return True
        with self.redact_errors():
            filesystem, path = self._resolve_filesystem()
            return bool(filesystem.isfile(path))

    def list_files(self, note: Callable[[str], object] = lambda _: None) -> list[SourceFile]:
        """Return the files sorted by name, without hidden files, system files and saved results.

        Args:
            note: Called with a notice for each directory or link that is skipped.

        Raises:
            UserError: The location does not exist.
        """
        if self._is_download:
            name = unquote(posixpath.basename(self.redacted))
            return [SourceFile(name, self.redacted, 0, Download(self.location))]
        with self.redact_errors():
            filesystem, path = self._resolve_filesystem()
            if filesystem.isfile(path):
                name = posixpath.basename(self.redacted if "?" in path and self.is_url else path)
                return [SourceFile(name, path, filesystem.size(path), filesystem)]
            root, sizes = self._find_sizes(filesystem, path, note)
        names = {posixpath.relpath(file, root): file for file in sizes}
        results = tuple(name.removesuffix(MANIFEST_FILE) for name in names if posixpath.basename(name) == MANIFEST_FILE)
        for directory in sorted(results):
            note(f"Skipped {directory or './'}, which holds a saved result. To read other files in it, name them.")
        return [
            SourceFile(name, file, sizes[file], filesystem)
            for name, file in sorted(names.items())
            if not name.startswith(results) and not any(part.startswith(IGNORED_PREFIXES) for part in name.split("/"))
        ]

    def hash_content(self) -> str:
        """Return a digest of the names and bytes of the files."""
        digest = xxhash.xxh3_128()
        with self.redact_errors():
            for file in self.list_files():
                digest.update(os.fsencode(f"{file.name}\0{file.size}\0"))
                with file.open() as stream:
                    while chunk := stream.read(1 << 20):
                        digest.update(chunk)
                # SQLite keeps recent transactions beside the database.
                if not self.is_url and (log := Path(f"{file.path}-wal")).is_file():
                    digest.update(log.read_bytes())
        return digest.hexdigest()

    @contextmanager
    def redact_errors(self) -> Iterator[None]:
        """Replace an exception that concerns a URL by a `UserError` with no secret in its message and no cause."""
        try:
            yield
        except Exception as error:
            if not self.is_url:
                raise
            message = self._redact_message(str(error) or type(error).__name__)
            redacted = UserError(message if isinstance(error, UserError) else f"cannot read {self.redacted}: {message}")
            try:
                raise redacted from None
            finally:
                redacted.__context__ = None

    @property
    def _is_download(self) -> bool:
        """Whether the location is one HTTP resource. A glob or a directory index needs fsspec."""
        is_http = self.location.lower().startswith(("http://", "https://"))
        is_listing = "*" in self.redacted or (self.redacted.endswith("/") and "?" not in self.location)
        return is_http and not is_listing

    def _redact_message(self, message: str) -> str:
        message = message.replace(self.location, self.redacted)
        parts = _USER_INFO_PATTERN.findall(self.location) + _QUERY_PATTERN.findall(self.location)
        secrets = {form for part in parts for word in _SEPARATOR_PATTERN.split(part) for form in (word, unquote(word))}
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _MIN_SECRET_LENGTH and secret not in self.redacted:
                message = message.replace(secret, "***")
        return message

    def _find_sizes(self, filesystem: Any, path: str, note: Callable[[str], object]) -> tuple[str, dict[str, int]]:
        """Return the root of a directory or a glob, and the size of each of its files by path."""
        if filesystem.isdir(path) and not self.is_url:
            return path, dict(_walk_directory(path, path, {os.path.realpath(path)}, note))
        if filesystem.isdir(path):
            root, details = path, filesystem.find(path, detail=True)
        elif glob.has_magic(path):
            root = path
            while glob.has_magic(root) and not filesystem.isdir(root):
                root = posixpath.dirname(root)
            pattern = glob.escape(root) + path[len(root) :]
            if not self.is_url:  # Unlike fsspec, `glob` follows links to directories.
                matches = (Path(match) for match in glob.glob(pattern, recursive=True))  # noqa: PTH207
                deepest_first = sorted(matches, key=lambda match: (-len(match.parts), match))
                distinct = {(match.parent.resolve(), match.name): match for match in deepest_first}
                return root, {match.as_posix(): match.stat().st_size for match in distinct.values() if match.is_file()}
            details = filesystem.glob(pattern, detail=True)
        else:
            directory, name = posixpath.split(path)
            siblings = filesystem.ls(directory, detail=False) if filesystem.isdir(directory) else []
            hint = format_unknown_name("file", name, sorted(map(posixpath.basename, siblings)))
            raise UserError(f"{self.redacted} does not exist: {hint}")
        return root, {file: detail["size"] for file, detail in details.items() if detail["type"] == "file"}

    def _resolve_filesystem(self) -> tuple[Any, str]:
        if not self.is_url:
            return fsspec.filesystem("file"), Path(self.location).absolute().as_posix()
        try:
            return fsspec.url_to_fs(self.location)
        except (ImportError, ValueError) as error:
            raise UserError(f"cannot open {self.location.partition('://')[0]}:// paths: {error}") from None

    def __repr__(self) -> str:
        return f"Source({self.redacted!r})"

    def __str__(self) -> str:
        return self.location

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema(min_length=1))


def _walk_directory(
    directory: str, root: str, visited: set[str], note: Callable[[str], object]
) -> Iterator[tuple[str, int]]:
    """Yield (path, size) for each file. Links are followed, except to a directory that is read under another name."""
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError as error:
        if directory == root:
            raise UserError(f"cannot read the directory {root}: {error.strerror}") from None
        note(f"Skipped the directory {posixpath.relpath(directory, root)}: {error.strerror}.")
        return
    for entry in entries:
        path = posixpath.join(directory, entry.name)
        if entry.name.startswith(IGNORED_PREFIXES):
            continue
        if Path(path).is_file():
            yield path, entry.stat().st_size
        elif not Path(path).is_dir():
            note(f"Skipped {posixpath.relpath(path, root)}, which is not a regular file or is a broken link.")
        elif (target := os.path.realpath(path)) in visited or (entry.is_symlink() and _is_nested(target, root)):
            note(f"Skipped {posixpath.relpath(path, root)}, which links to a directory inside or above the input.")
        else:
            visited.add(target)
            yield from _walk_directory(path, root, visited, note)


def _is_nested(first: str, second: str) -> bool:
    first_path, second_path = Path(first).resolve(), Path(second).resolve()
    return first_path.is_relative_to(second_path) or second_path.is_relative_to(first_path)
