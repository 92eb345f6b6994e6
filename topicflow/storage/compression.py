"""The compressed form of a segment's body: independent Zstandard frames, which are decompressed on first access."""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain
from typing import Any
lazy from compression import zstd

FRAME_BYTES = 1 << 15
"""Small enough that reading one document takes about 50 microseconds."""
TASK_BYTES = 32 * FRAME_BYTES
MAX_ANONYMOUS_BYTES = 256 << 20
"""A larger body is decompressed into a temporary file instead of memory."""

type MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def compress_frames(body: memoryview, map_tasks: MapFunction) -> Iterator[bytes]:
    """Yield a checksummed frame for each `FRAME_BYTES` of `body`. `map_tasks` may compress them in parallel."""
    tasks = (body[start : start + TASK_BYTES] for start in range(0, len(body), TASK_BYTES))
    return chain.from_iterable(map_tasks(_compress_task, tasks))


def _compress_task(data: memoryview) -> list[bytes]:
    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: 1,
        # Searching for few matches halves the time. Text becomes a quarter larger, and integer arrays a tenth.
        zstd.CompressionParameter.min_match: 7,
        zstd.CompressionParameter.hash_log: 6,
        zstd.CompressionParameter.checksum_flag: 1,
    }
    compressor, starts = zstd.ZstdCompressor(options=options), range(0, len(data), FRAME_BYTES)
    return [compressor.compress(data[start : start + FRAME_BYTES], compressor.FLUSH_FRAME) for start in starts]


class CompressedBody:
    """The frames at the start of `stored`, and the `buffer` of `size` bytes that they are decompressed into."""

    def __init__(self, stored: bytes | mmap.mmap, frame_sizes: list[int], size: int) -> None:
        self._stored, self._offsets, self._size = stored, [0, *accumulate(frame_sizes)], size
        if size <= MAX_ANONYMOUS_BYTES:
            self.buffer = mmap.mmap(-1, max(size, 1))
        else:
            with tempfile.TemporaryFile() as file:
                file.truncate(size)
                self.buffer = mmap.mmap(file.fileno(), size, trackfd=False)

    def decompress_frame(self, index: int) -> bool:
        """Decompress frame `index` into `buffer`, and return whether it is intact."""
        start, stop = index * FRAME_BYTES, min((index + 1) * FRAME_BYTES, self._size)
        try:
            data = zstd.ZstdDecompressor().decompress(
                self._stored[self._offsets[index] : self._offsets[index + 1]], FRAME_BYTES + 1
            )
        except zstd.ZstdError:
            return False
        if len(data) != stop - start:
            return False
        self.buffer[start:stop] = data
        return True
