"""Counter-based random numbers. Each is a hash of a key and a counter, so it is independent of execution order.

The hash is the output function of SplitMix64 (Steele, Lea and Flood 2014).
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels import simd
from topicflow_kernels.jit import inline, jit


def make_key(*parts: int | str) -> np.uint64:
    """Return the key of the stream that `parts` identify, as in `make_key(seed, "sweep", 3)`. Python only."""
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


@inline
def draw_bits(key: Any, counter: Any) -> np.uint64:
    """Return the 64 random bits at `counter` in stream `key`. They can serve as the key of another stream."""
    x = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inline
def draw_uniform(key: Any, counter: Any) -> np.float32:
    """Return the float32 in [0, 1) at `counter` in stream `key`."""
    return np.float32(np.int32(draw_bits(key, counter) >> np.uint64(40))) * np.float32(2.0**-24)


@inline
def draw_integer(key: Any, counter: Any, bound: Any) -> np.int64:
    """Return the integer in [0, bound) at `counter` in stream `key`. `bound` is at most 2^32."""
    return np.int64(((draw_bits(key, counter) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@inline
def draw_uniform_vector(key: Any, counter: Any) -> Any:
    """Return LANES float32 values in [0, 1) from `counter` on. The hash is 32 bits wide, so any CPU vectorizes it."""
    x = (simd.convert(simd.lane_indices(), np.uint32) + counter) * 0x9E3779B9 + key
    x = (x ^ (x >> 16)) * 0x21F0AAAD + (key >> np.uint64(32))
    x = (x ^ (x >> 15)) * 0x735A2D97
    x = (x ^ (x >> 15)) * 0x7FEB352D
    return simd.convert(simd.convert(x >> 8, np.int32), np.float32) * 2.0**-24


@jit(allocates=False)
def fill_uniform(key: np.uint64, out: NDArray[np.float32]) -> None:
    """Fill `out` with `draw_uniform_vector`. A remainder of fewer than LANES elements is left unchanged."""
    for i in range(0, len(out) - simd.LANES + 1, simd.LANES):
        simd.store(out, i, draw_uniform_vector(key, i))
