"""Input files as byte streams, with decompression and archive listing under the compression ratio limit."""

import io
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from pathlib import PurePosixPath
from typing import IO, Any
lazy import tarfile
lazy import zipfile

import topicflow as tf

from . import limits

_COMPRESSION_MODULES = {
    ".gz": "isal.igzip",
    ".tgz": "isal.igzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": "compression.zstd",
}
_ZSTD_WINDOW_LOG = 31  # Reddit dumps need this, the format's maximum.
_PREFIX_BYTES = 1 << 16
_MAX_READ_BYTES = 1 << 13
_PROBE_BYTES = 1 << 21
_SYSTEM_FILE_NAMES = ("thumbs.db", "desktop.ini", "__macosx")


@dataclass(frozen=True)
class InputFile:
    """One input file.

    Attributes:
        name: The path relative to the directory, glob or archive that contains the file.
        open_raw: Opens the stored bytes, without decompression.
        local_path: The absolute path, if the file is on a mounted file system and not in an archive.
    """

    name: str
    open_raw: Callable[[], AbstractContextManager[IO[bytes]]]
    local_path: str | None = None

    @cached_property
    def suffix(self) -> str:
        """The lowercase extension, ignoring compression: `.csv` for `news.CSV.gz`."""
        path = PurePosixPath(self.name.lower())
        if path.suffix == ".tgz":
            return ".tar"
        return path.with_suffix("").suffix if path.suffix in _COMPRESSION_MODULES else path.suffix

    @property
    def is_compressed(self) -> bool:
        """Whether the extension is that of a compression format."""
        return self.name.lower().endswith(tuple(_COMPRESSION_MODULES))

    @property
    def is_system_file(self) -> bool:
        """Whether the file is hidden, or was created by an operating system or an editor."""
        parts = PurePosixPath(self.name.lower()).parts
        return any(part.startswith((".", "~$")) or part in _SYSTEM_FILE_NAMES for part in parts)

    def read_prefix(self) -> bytes:
        """Return the first 64 KiB of the decompressed content."""
        with self.open() as stream, wrap_read_errors(self.name):
            return stream.read(_PREFIX_BYTES)

    def read_content(self) -> bytes:
        """Return the whole decompressed content. Raise `UserError` if it exceeds the limit for a loaded file."""
        content = io.BytesIO()
        for block in self.iterate_blocks(1 << 20):
            content.write(block)
            limits.check_file_size(self.name, content.tell())
        return content.getvalue()

    def iterate_blocks(self, block_bytes: int) -> Iterator[bytes]:
        """Yield the decompressed content in blocks of `block_bytes`."""
        with self.open() as stream, wrap_read_errors(self.name):
            while block := stream.read(block_bytes):
                yield block

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the decompressed content."""
        with ExitStack() as stack:
            with wrap_read_errors(self.name):
                stream = stack.enter_context(self.open_raw())
                if self.is_compressed:
                    module_name = _COMPRESSION_MODULES["." + self.name.lower().rpartition(".")[2]]
                    stream = io.BufferedReader(_DecompressingReader(self.name, stream, module_name))
            yield stream


class _BoundedReader(io.RawIOBase):
    """Limits the size of each read, so that the stream offset tracks how much a decompressor has consumed."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(min(len(buffer), _MAX_READ_BYTES))
        buffer[: len(chunk)] = chunk
        return len(chunk)


class _DecompressingReader(_BoundedReader):
    """Decompresses a stream, and checks the compression ratio after each read."""

    def __init__(self, file_name: str, compressed_stream: IO[bytes], module_name: str) -> None:
        module = import_module(module_name)
        is_zstd = module_name == "compression.zstd"
        arguments = {"options": {module.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG}} if is_zstd else {}
        super().__init__(module.open(_BoundedReader(compressed_stream), **arguments))
        self._file_name = file_name
        self._compressed_stream = compressed_stream
        # If the initial ratio is over the limit, decompress up to the threshold now: parsing that much would be slow.
        if self.seek(_PROBE_BYTES) > limits.MAX_COMPRESSION_RATIO * compressed_stream.tell():
            self.seek(limits.RATIO_CHECK_THRESHOLD_BYTES + 1)
        self.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Seek by reading, so that skipped bytes count toward the limit."""
        if whence == io.SEEK_END:
            while self.read(1 << 20):
                pass
        target_offset = offset if whence == io.SEEK_SET else self._stream.tell() + offset
        if target_offset < self._stream.tell():
            self._stream.seek(0)
        while self.read(min(target_offset - self._stream.tell(), 1 << 20)):
            pass
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        byte_count = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        limits.check_compression_ratio(self._file_name, self._compressed_stream.tell(), self._stream.tell())
        return byte_count


def normalize_file_name(name: str) -> str:
    """Return `name` decoded as UTF-8 and in NFC, independently of the locale and the file system."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="backslashreplace"))


@contextmanager
def wrap_read_errors(file_name: str) -> Iterator[None]:
    """Convert a library's exception to a `UserError` that names the file. The libraries share no exception base."""
    try:
        yield
    except tf.UserError, MemoryError:
        raise
    except Exception as error:
        raise tf.UserError(f"{file_name} cannot be read: {str(error) or type(error).__name__}") from error


def check_zip_size(file_name: str, stream: IO[bytes]) -> None:
    """Raise `UserError` if a ZIP container (including .xlsx and .docx) exceeds the compression ratio limit."""
    with wrap_read_errors(file_name), zipfile.ZipFile(stream) as archive:
        decompressed_size = sum(entry.file_size for entry in archive.infolist())
        limits.check_compression_ratio(file_name, stream.seek(0, io.SEEK_END), decompressed_size)


@contextmanager
def open_archive(file: InputFile) -> Iterator[list[InputFile]]:
    """Yield the members of a ZIP or tar archive in stored order, since seeking backward in compressed data is slow."""
    with file.open() as stream, ExitStack() as stack:
        with wrap_read_errors(file.name):
            if file.suffix == ".zip":
                check_zip_size(file.name, stream)
                zip_archive = stack.enter_context(zipfile.ZipFile(stream))
                members = [
                    InputFile(entry.filename, partial(zip_archive.open, entry))
                    for entry in zip_archive.infolist()
                    if not entry.is_dir()
                ]
            else:
                tar_archive: Any = stack.enter_context(tarfile.open(fileobj=stream, mode="r:"))
                entries = [entry for entry in tar_archive if entry.isfile()]
                limits.check_compression_ratio(file.name, stream.tell(), sum(entry.size for entry in entries))
                members = [
                    InputFile(
                        normalize_file_name(entry.name.removeprefix("./")), partial(tar_archive.extractfile, entry)
                    )
                    for entry in entries
                ]
        yield members
