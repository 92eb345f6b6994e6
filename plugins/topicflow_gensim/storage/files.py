"""Access to local files, compressed according to their extension, and to open file objects."""

import os
from collections.abc import Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_compressed(source: Any) -> bool:
    return is_path(source) and Path(source).suffix in _OPENERS


def open_path(path: Any, mode: str = "r", encoding: str | None = None, **options: Any) -> IO[Any]:
    """Open a file like the built-in `open`, with transparent compression. An `encoding` implies text mode."""
    opener = _OPENERS.get(Path(path).suffix, open)
    if "b" in mode and encoding is None:
        return opener(Path(path).expanduser(), mode, **options)
    return opener(Path(path).expanduser(), mode.strip("bt") + "t", encoding=encoding or "utf-8", **options)


@contextmanager
def open_for_reading(source: Any) -> Iterator[IO[Any]]:
    """Yield the binary file at a path, or a file object as it is, without closing it."""
    if is_path(source):
        with open_path(source, "rb") as file:
            yield file
    elif hasattr(source, "read"):
        yield source
    else:
        raise TypeError(f"expected a path or a file object, but got {source!r:.80}")


@contextmanager
def open_for_writing(destination: Any) -> Iterator[IO[bytes]]:
    """Yield a binary file. A path is replaced only on success, so the block may still read or map the old file."""
    if not is_path(destination):
        yield destination
        return
    path = Path(destination).expanduser().resolve()
    temporary_path = path.with_name(f".partial-{os.urandom(4).hex()}{Path(destination).suffix}")
    try:
        with open_path(temporary_path, "wb") as file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def append_extension(path: Any, extension: str) -> Path:
    """Return the name of a companion file: `a.gz` with `.state` is `a.state.gz`, and `a` is `a.state`."""
    path = Path(path).expanduser()
    return path.with_suffix(extension + path.suffix) if is_compressed(path) else Path(f"{path}{extension}")
