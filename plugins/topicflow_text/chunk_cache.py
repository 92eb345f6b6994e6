"""A cache for the work that is done once per distinct chunk."""

from collections.abc import Callable

_MAX_CACHED_CHUNKS = 1 << 17
_MAX_CACHED_CHUNK_LENGTH = 40


class ChunkCache[V](dict[str, V]):
    """A bounded cache of `compute(chunk)`. It subclasses `dict` so that a hit runs no Python code."""

    def __init__(self, compute: Callable[[str], V]) -> None:
        self._compute = compute

    def __missing__(self, chunk: str) -> V:
        value = self._compute(chunk)
        if len(self) >= _MAX_CACHED_CHUNKS:
            self.clear()
        if len(chunk) <= _MAX_CACHED_CHUNK_LENGTH:
            self[chunk] = value
        return value
