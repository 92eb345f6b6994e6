"""Lists of short strings as flat arrays, so that threads process them without the GIL."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels.jit import jit

_NEWLINE = ord("\n")


class Lines(NamedTuple):
    """Strings as UTF-8, each followed by a newline. Line i is `utf8[offsets[i]:offsets[i + 1]]`."""

    utf8: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def parse(cls, content: bytes | NDArray[np.uint8]) -> Lines:
        """Return the lines of `content`, which is empty or ends with a newline."""
        utf8 = np.frombuffer(content, np.uint8)
        return cls(utf8, np.append(0, np.flatnonzero(utf8 == _NEWLINE) + 1))

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The size of each string in bytes."""
        return np.diff(self.offsets) - 1

    def mask_lines(self, byte_mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return a mask of the lines that contain a byte of `utf8` for which `byte_mask` is set."""
        mask = np.zeros(len(self.offsets) - 1, bool)
        mask[np.searchsorted(self.offsets, np.flatnonzero(byte_mask), "right") - 1] = True
        return mask

    def join(self, indices: NDArray[np.integer]) -> bytes:
        """Return the concatenation of the lines at `indices`."""
        starts, stops = self.offsets.take(indices), self.offsets.take(indices + 1)
        output = np.empty((stops - starts).sum(), np.uint8)
        _copy_ranges(self.utf8, starts, stops, output)
        return output.tobytes()

    def decode(self, indices: NDArray[np.integer] | None = None) -> list[str]:
        """Return the strings at `indices`, by default all."""
        return (self.utf8.tobytes() if indices is None else self.join(indices)).decode().split("\n")[:-1]


def encode_lines(strings: Iterable[str]) -> bytes:
    """Return `strings` as UTF-8, each followed by a newline."""
    return "\n".join([*strings, ""]).encode()


@jit(allocates=False)
def _copy_ranges(
    data: NDArray[np.uint8], starts: NDArray[np.int64], stops: NDArray[np.int64], output: NDArray[np.uint8]
) -> None:
    size = 0
    for index in range(len(starts)):
        for offset in range(starts[index], stops[index]):
            output[np.uint64(size)] = data[np.uint64(offset)]
            size += 1
