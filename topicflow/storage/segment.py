"""A segment: one artifact in one immutable, memory-mapped file. docs/formats.md gives the layout."""

import json
import math
import mmap
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike

from topicflow.artifacts.arrays import Array, LazyArray
from topicflow.artifacts.base import Artifact
from topicflow.errors import CorruptDataError, UserError
from topicflow.storage.atomic import atomic_write
from topicflow.storage.compression import FRAME_BYTES, CompressedBody, MapFunction, compress_frames
from topicflow.storage.serialization import NUMERIC_DTYPE_KINDS, deserialize, serialize

FORMAT = 2
SUFFIX = ".segment"
BLOCK_BYTES = 1 << 18
CHUNK_BYTES = 64 * BLOCK_BYTES
"""A pass over an entire segment releases its pages after each chunk of this size."""
ALIGNMENT = 64
MIN_MAPPED_BYTES = 1 << 20
"""A smaller file is read into memory, which leaves it free to be deleted."""
TRAILER = struct.Struct("<Q16s8s")  # the footer's length, its checksum, MAGIC
MAGIC = b"topicflw"


def hash_json(value: Any) -> str:
    """Return the XXH3-128 hex digest of the JSON form of `value`."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value).encode())


def hash_artifact(artifact: Artifact) -> str:
    """Return a digest of the content of `artifact`, which is the same before and after it is stored."""
    segment = get_segment(artifact)
    return segment.digest if segment else hash_json(_BodyWriter(lambda _: None).write_artifact(artifact))


def get_segment(artifact: Artifact) -> Segment | None:
    """Return the segment that `artifact` was loaded from, if any."""
    return vars(artifact).get("_segment")


def check_format(version: object, path: Path) -> None:
    """Raise UserError unless this version of topicflow reads format `version`, which the file `path` has."""
    if version not in range(1, FORMAT + 1):
        raise UserError(
            f"{path} is in format {version}, but this version reads formats 1 to {FORMAT}; upgrade topicflow"
        )


def _write_footer(file: IO[bytes], footer: dict[str, Any]) -> None:
    data = json.dumps({"format": FORMAT, **footer}).encode()
    file.write(data + TRAILER.pack(len(data), xxhash.xxh3_128_digest(data), MAGIC))


class _BodyWriter:
    """Passes aligned arrays to `write`, and checksums each block."""

    def __init__(self, write: Callable[[memoryview], object]) -> None:
        self._write, self._hash, self._checksums, self._size = write, xxhash.xxh3_64(), list[str](), 0

    def write_artifact(self, artifact: Artifact) -> dict[str, Any]:
        """Write the arrays of `artifact`, and return the `content` of the footer."""
        tree = serialize(artifact, self._write_array)
        if self._size % BLOCK_BYTES:
            self._checksums.append(self._hash.hexdigest())
        return {"tree": tree, "checksums": self._checksums}

    def _write_array(self, chunks: Iterable[Array]) -> int:
        self._write_bytes(memoryview(bytes(-self._size % ALIGNMENT)))
        offset = self._size
        for chunk in chunks:
            self._write_bytes(np.ascontiguousarray(chunk).reshape(-1).view(np.uint8).data)
        return offset

    def _write_bytes(self, data: memoryview) -> None:
        while data:
            capacity = BLOCK_BYTES - self._size % BLOCK_BYTES
            head, data = data[:capacity], data[capacity:]
            self._write(head)
            self._hash.update(head)
            self._size += len(head)
            if len(head) == capacity:
                self._checksums.append(self._hash.hexdigest())
                self._hash.reset()


class Segment:
    """An open segment. Opening verifies the footer; each block is verified when it is first read.

    Args:
        path: The file.
        mapped: False reads the file into memory, so that it can be replaced while its artifact is in use.

    Attributes:
        metadata: JSON that is stored with the artifact and is not part of `digest`.
        digest: The digest of the artifact.
        footer: The bytes of the JSON footer.
        size: The size of the file.

    Raises:
        CorruptDataError: The file differs from what was written.
    """

    def __init__(self, path: Path, *, mapped: bool = True) -> None:
        self.path = path
        with path.open("rb") as file:
            if (file_size := file.seek(0, 2)) < TRAILER.size:
                raise self._create_error("it is truncated")
            file.seek(0)
            self._stored: bytes | mmap.mmap = (
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
                if mapped and file_size >= MIN_MAPPED_BYTES
                else file.read()
            )
        footer_size, checksum, magic = TRAILER.unpack(self._stored[-TRAILER.size :])
        stored_size = file_size - TRAILER.size - footer_size
        footer_bytes = self._stored[stored_size : -TRAILER.size] if magic == MAGIC and stored_size >= 0 else b""
        if xxhash.xxh3_128_digest(footer_bytes) != checksum:
            raise self._create_error("it is truncated, or its footer has changed")
        self.footer, self.size = footer_bytes, file_size
        footer = json.loads(footer_bytes)
        check_format(footer["format"], path)
        self._content = footer["content"]
        self.metadata: dict[str, Any] = footer["about"]
        self.digest = hash_json(self._content)
        self._compressed: CompressedBody | None = None
        if frames := footer.get("frames"):
            self._compressed = CompressedBody(self._stored, frames["sizes"], frames["body"])
            self._body, self._block_bytes = (
                memoryview(self._compressed.buffer)[: frames["body"]].toreadonly(),
                FRAME_BYTES,
            )
            block_count = len(frames["sizes"]) if sum(frames["sizes"]) == stored_size else -1
        else:
            self._body, self._block_bytes = memoryview(self._stored)[:stored_size], BLOCK_BYTES
            block_count = len(self._content["checksums"])
        self._unverified = np.ones(-(-len(self._body) // self._block_bytes), bool)
        if len(self._unverified) != block_count:
            raise self._create_error("its length has changed")

    @classmethod
    def write(cls, path: Path, artifact: Artifact, metadata: dict[str, Any], *, durable: bool = False) -> Segment:
        """Store `artifact` and `metadata` at `path` atomically, and return the open segment."""
        with atomic_write(path, durable=durable) as temporary_path, temporary_path.open("wb") as file:
            content = _BodyWriter(file.write).write_artifact(artifact)
            _write_footer(file, {"about": metadata, "content": content})
        segment = cls(path)
        segment._unverified[:] = False
        return segment

    def load_artifact(self) -> Artifact:
        """Return the artifact, whose arrays are views of the file."""
        artifact: Artifact = deserialize(self._content["tree"], self._read_array)
        vars(artifact)["_segment"] = self
        return artifact

    def verify(self) -> None:
        """Verify the checksum of every block."""
        for _ in self.iterate_body():
            pass

    def iterate_body(self) -> Iterator[memoryview]:
        """Yield the verified, uncompressed body in chunks of `CHUNK_BYTES`."""
        for start in range(0, len(self._body), CHUNK_BYTES):
            self._verify_range(start, min(start + CHUNK_BYTES, len(self._body)))
            yield self._body[start : start + CHUNK_BYTES]
            self.release_pages()

    def copy_to(self, path: Path, *, compress: bool = False, map_tasks: MapFunction = map) -> None:
        """Write a verified, durable copy to `path`, which has the same digest whether it is compressed or not."""
        footer, sizes = {"about": self.metadata, "content": self._content}, list[int]()
        with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
            for chunk in self.iterate_body():
                sizes += map(file.write, compress_frames(chunk, map_tasks) if compress else [chunk])
            _write_footer(file, footer | ({"frames": {"body": len(self._body), "sizes": sizes}} if compress else {}))

    def release_pages(self) -> None:
        """Return the resident pages of the file to the operating system. They are read again on access."""
        if isinstance(self._stored, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self._stored.madvise(mmap.MADV_DONTNEED)

    def _read_array(self, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> LazyArray:
        end = offset + math.prod(shape) * dtype.itemsize
        if dtype.kind not in NUMERIC_DTYPE_KINDS or not 0 <= offset <= end <= len(self._body):
            raise self._create_error("it describes an array outside its body")
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        unverified = self._unverified[offset // self._block_bytes : -(-end // self._block_bytes)]

        def verify_rows(starts: ArrayLike, stops: ArrayLike) -> None:
            if isinstance(starts, int) and isinstance(stops, int):
                self._verify_range(offset + row_bytes * starts, offset + row_bytes * stops)
            elif np.count_nonzero(unverified):
                self._verify_ranges(*(offset + row_bytes * np.asarray(rows, np.int64) for rows in (starts, stops)))

        return LazyArray(np.frombuffer(self._body, dtype, math.prod(shape), offset).reshape(shape), verify_rows)

    def _verify_range(self, start: int, stop: int) -> None:
        """Verify, and if necessary decompress, the blocks that overlap the bytes `start:stop`."""
        first_block = start // self._block_bytes
        self._verify_blocks(first_block + self._unverified[first_block : -(-stop // self._block_bytes)].nonzero()[0])

    def _verify_ranges(self, starts: Array, stops: Array) -> None:
        """Like `_verify_range`, for each range `starts[i]:stops[i]`."""
        first_blocks = starts.ravel() // self._block_bytes
        stop_blocks = np.maximum(first_blocks, -(-stops.ravel() // self._block_bytes))
        opened, closed = (
            np.bincount(blocks, minlength=len(self._unverified) + 1) for blocks in (first_blocks, stop_blocks)
        )
        self._verify_blocks(np.flatnonzero(self._unverified & ((opened - closed).cumsum()[:-1] > 0)))

    def _verify_blocks(self, blocks: Array) -> None:
        for block in blocks.tolist():
            if self._unverified[block] and not self._load_block(block):
                raise self._create_error(f"block {block} has changed")
            self._unverified[block] = False

    def _load_block(self, block: int) -> bool:
        if self._compressed:
            return self._compressed.decompress_frame(block)
        data = self._body[block * BLOCK_BYTES : (block + 1) * BLOCK_BYTES]
        return xxhash.xxh3_64_hexdigest(data) == self._content["checksums"][block]

    def _create_error(self, cause: str) -> CorruptDataError:
        return CorruptDataError(f"{self.path} is corrupt: {cause}. Restore it from a copy, or run its workflow again")
