"""A worker's shard of the corpus, and its division into minibatches.

A pass has M rounds, and each round's minibatch takes one row from every M consecutive rows. This stratified sample
is representative even of a sorted corpus and balances the workers. It does not depend on how the rows are sharded.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import topicflow as tf
from topicflow_kernels.cvb0 import RowBuffers, allocate_row_buffers
from topicflow_kernels.jit import jit
from topicflow_kernels.random import draw_bits, draw_integer, draw_uniform
from topicflow_variational.e_step import (
    ConvergenceCriteria,
    EStepStatistics,
    RowSelection,
    run_collapsed_e_step,
    run_mean_field_e_step,
)
from topicflow_variational.state import VariationalState
from topicflow_variational.sufficient_statistics import Message, pack_statistics, unpack_statistics


class Minibatch(NamedTuple):
    """The E-step parameters of round `round_index` of `round_count`, in the pass whose random stream is `key`."""

    key: np.uint64
    round_index: int
    round_count: int
    is_collapsed: bool
    criteria: ConvergenceCriteria
    alpha: tf.Array
    beta: float
    learns_alpha: bool = False

    def allocate_statistics(self, width: int) -> EStepStatistics:
        """Return zeroed statistics for `width` padded topics."""
        return EStepStatistics(np.zeros(1), np.zeros(1), np.zeros(width if self.learns_alpha else 0))


class Shard:
    """The rows that start at `row_offset` in the corpus. No per-row state is kept between rounds."""

    def __init__(self, row_offset: int, counts: tf.Csr, state: VariationalState) -> None:
        self.row_offset, self.counts, self.state, self.thread_index = row_offset, counts, state, state.register_thread()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the constructor arguments, so that the shard registers with its worker's copy of the state."""
        return Shard, (self.row_offset, self.counts, self.state)

    def run_e_step(
        self, part: tuple[int, int], minibatch: Minibatch, send_statistics: bool
    ) -> tuple[EStepStatistics, Message | None]:
        """Run the E-step on this shard's rows of a minibatch.

        Args:
            part: (index, count) of the range of this shard's rows to process.
            minibatch: The round and its parameters.
            send_statistics: Whether to pack the thread's sufficient statistics, which clears them.

        Returns:
            The E-step statistics, and the packed sufficient statistics or None.
        """
        state = self.state
        statistics = minibatch.allocate_statistics(state.width)
        e_step: Callable[..., None] = run_collapsed_e_step if minibatch.is_collapsed else run_mean_field_e_step
        get_topics = state.get_posterior_means if minibatch.is_collapsed else state.get_geometric_means
        topics, rows = get_topics(minibatch.alpha, minibatch.beta), self._select_rows(minibatch, *part)
        word_statistics = state.sufficient_statistics
        e_step(rows, topics, minibatch.criteria, self._buffers, word_statistics, self.thread_index, statistics)
        return statistics, tf.Resident(pack_statistics(word_statistics, self.thread_index)) if send_statistics else None

    def merge_messages(self, messages: list[Message]) -> Message | None:
        """Return the sum of `messages`, or None if there are none. Only one shard per process may be given any."""
        statistics = self.state.sufficient_statistics
        for message in messages:
            unpack_statistics(0, len(statistics.units), message.value, statistics)
        return tf.Resident(pack_statistics(statistics, 0)) if messages else None

    def update_state(self, _: None, method: Callable[..., None], *arguments: Any) -> None:
        """Call `method` on this thread's slice of the words in its process's state."""
        method(self.state, self.state.get_word_slice(self.thread_index, self.state.thread_count), *arguments)

    def query_state(self, part: tuple[int, int], method: Callable[..., Any], *arguments: Any) -> Any:
        """Return the result of `method` on slice `part`, an (index, count) pair, of the words."""
        return method(self.state, self.state.get_word_slice(*part), *arguments)

    @cached_property
    def _buffers(self) -> RowBuffers:
        return allocate_row_buffers(self.counts, self.state.width)

    def _select_rows(self, minibatch: Minibatch, part_index: int, part_count: int) -> RowSelection:
        matrix = self.counts
        start, stop = len(matrix) * part_index // part_count, len(matrix) * (part_index + 1) // part_count
        capacity = (stop - start) // minibatch.round_count + 2
        rows, dither = np.empty(capacity, np.int64), np.empty(capacity, np.float32)
        sampled_count = sample_rows(
            minibatch.key, minibatch.round_index, minibatch.round_count, self.row_offset, start, stop, rows, dither
        )
        return RowSelection(matrix.indptr, matrix.indices, matrix.data, rows[:sampled_count], dither)


@jit(allocates=False)
def sample_rows(
    key: np.uint64, round_index: int, round_count: int, row_offset: int, start: int, stop: int, rows: Any, dither: Any
) -> int:
    """Write the round's rows in `start:stop` and their dither values, and return their number."""
    sampled_count = 0
    for group in range((row_offset + start) // round_count, (row_offset + stop + round_count - 1) // round_count):
        row = group * round_count + (round_index + draw_integer(key, group, round_count)) % round_count
        if start <= row - row_offset < stop:
            rows[sampled_count], dither[sampled_count] = row - row_offset, draw_uniform(draw_bits(key, -1), row)
            sampled_count += 1
    return sampled_count
