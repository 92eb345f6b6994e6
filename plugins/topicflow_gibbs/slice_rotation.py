"""Rotation of the word slices between shards, with as few synchronization points as the thread count allows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_gibbs.shard import Shard, WordSlice

type _TaskSlices = tf.Resident[list[WordSlice]]
"""The slices of the groups that are equal modulo the task count, in ascending order."""


class SliceRotation:
    """In round r, shard p holds the slice of group `p ^ masks[r]`, where `masks[r]` is r with its bits reversed.

    With T tasks, T a power of two, task t has the shards with `p % T == t`. The low bits of the mask are constant for
    P / T consecutive rounds, in which the slices stay within their task, so those rounds need no synchronization.
    Every T gives each shard and each slice the same sequence of blocks, and thus the same result.
    """

    def __init__(self, pool: tf.ShardPool, task_count: int, word_slices: list[WordSlice]) -> None:
        self.masks = sorted(range(len(word_slices)), key=lambda mask: f"{mask:032b}"[::-1])
        self._pool = pool
        self._slices = [tf.Resident(word_slices[task::task_count]) for task in range(task_count)]

    def map_shards[T](self, function: Callable[..., T], *shared: Any) -> list[T]:
        """Return `function(shard, slice of group p, *shared)` for each shard p."""
        return self.run_rounds([0], function, *shared)

    def run_rounds[T](self, masks: Sequence[int], function: Callable[..., T], *shared: Any) -> list[T]:
        """Call `function(shard, word_slice, *shared)` for each mask and shard, and return the last round's results."""
        task_count = len(self._slices)
        results: list[Any] = [None] * len(self.masks)
        for low_bits, task_masks in groupby(masks, lambda mask: mask % task_count):
            slices = [self._slices[task ^ low_bits] for task in range(task_count)]
            responses = self._pool.map(_run_task, slices, task_count, list(task_masks), function, shared)
            for task, response in enumerate(responses):
                results[task::task_count], self._slices[task ^ low_bits] = response
        return results


@contextmanager
def open_slice_rotation(shards: list[Shard], word_slices: list[WordSlice], ctx: tf.Context) -> Iterator[SliceRotation]:
    """Place `shards` on the workers of `ctx`, and yield the rotation of `word_slices` between them."""
    if len(shards) == 1:  # a cluster would add only its latency
        ctx = tf.Context(1)
    thread_count = ctx.executor.threads
    task_count = min(thread_count, len(shards)) if thread_count.bit_count() == 1 else len(shards)
    with ctx.crew([shards[task::task_count] for task in range(task_count)]) as pool:
        yield SliceRotation(pool, task_count, word_slices)


def _run_task(
    shards: list[Shard],
    resident: _TaskSlices,
    task_count: int,
    masks: list[int],
    function: Callable[..., Any],
    shared: tuple[Any, ...],
) -> tuple[list[Any], _TaskSlices]:
    """Mutate the slices of `resident`. This task is their only reader, and the caller keeps only the returned one."""
    slices = resident.value
    for word_slice in slices:  # arrays from the network or from a checkpoint may be read-only
        word_slice.arrays[:] = [array if array.flags.writeable else np.array(array) for array in word_slice.arrays]
    for mask in masks:
        results = [function(shard, slices[(shard.index ^ mask) // task_count], *shared) for shard in shards]
    return results, tf.Resident(slices)
