"""Coordination of the workers of a fit.

Threads share one state. On a cluster each worker keeps a replica and applies every update to it, so only the updates
are transferred, from worker to worker.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import topicflow as tf
from topicflow_kernels.cvb0 import RowBuffers, allocate_row_buffers
from topicflow_kernels.simd import round_up_to_lanes
from topicflow_variational.e_step import EStepStatistics
from topicflow_variational.fused_rounds import run_fused_rounds
from topicflow_variational.minibatches import Minibatch, Shard
from topicflow_variational.state import CorpusStatistics, VariationalState
from topicflow_variational.sufficient_statistics import Message
from topicflow_variational.task_counters import allocate_task_counters

_MAX_WORK_PER_CALL = 1 << 31  # entries x topics x sweeps per worker; bounds the latency of Ctrl-C
_MAX_FUSED_WORK_PER_ROUND, _MAX_FUSED_ROUNDS = 1 << 25, 32  # longer rounds amortize their calls from Python
_MIN_CELLS_PER_THREAD = 1 << 14  # entries x topics per round
_DENSE_TABLE_COUNT = 4  # words x topics, besides the statistics: counts, weights, and two for the sparse result
_MAX_RELAYED_MESSAGES = 3  # more are summed first, or traffic would be quadratic in the worker count


@dataclass
class Coordinator:
    """Runs E-steps and M-steps on the `shards` that `pool` holds."""

    pool: tf.ShardPool
    shards: list[Shard]
    counts: tf.Csr
    corpus_statistics: CorpusStatistics
    is_remote: bool
    _messages: list[Message] = field(default_factory=list)

    def run_e_step(self, minibatch: Minibatch) -> EStepStatistics:
        """Run the E-step of `minibatch` on all shards, and return the sum of their statistics."""
        work_per_pass = len(self.counts.data) * len(minibatch.alpha) * minibatch.criteria.max_sweeps
        work = work_per_pass // minibatch.round_count // len(self.shards)
        part_count, statistics = 1 + work // _MAX_WORK_PER_CALL, []
        for part_index in range(part_count):
            send_statistics = self.is_remote and part_index == part_count - 1
            results = self.pool.map(
                Shard.run_e_step, [(part_index, part_count)] * len(self.shards), minibatch, send_statistics
            )
            statistics += [shard_statistics for shard_statistics, _ in results]
        self._messages = [message for _, message in results if message]
        return EStepStatistics.combine(statistics)

    def run_m_step(self, rho: float, round_count: int) -> None:
        """Apply the last E-step: N <- (1 - rho) N + rho * round_count * S."""
        if len(self._messages) > _MAX_RELAYED_MESSAGES:
            merged = self.pool.map(Shard.merge_messages, [self._messages] + [[]] * (len(self.shards) - 1))
            self._messages = [message for message in merged if message]
        self.update_state(VariationalState.update_counts, rho, rho * round_count, self._messages)

    def run_collapsed_pass(
        self, minibatch: Minibatch, rhos: list[float], advance: Callable[[float], None]
    ) -> EStepStatistics:
        """Run the E-step and M-step of each round of a pass, with the step sizes `rhos`, and sum their statistics."""
        round_count, statistics = len(rhos), []
        work = len(self.counts.data) * len(minibatch.alpha) * minibatch.criteria.max_sweeps // round_count
        work = (work + self.shards[0].state.counts.size) // len(self.shards)
        is_fused = not self.is_remote and work <= _MAX_FUSED_WORK_PER_ROUND
        step = _MAX_FUSED_ROUNDS if is_fused else 1
        for start in range(0, round_count, step):
            minibatch, step_rhos = minibatch._replace(round_index=start), rhos[start : start + step]
            if is_fused:
                row_offsets = tf.compute_offsets([len(shard.counts) for shard in self.shards])
                shared = self.counts, row_offsets, minibatch, step_rhos, allocate_task_counters()
                statistics += self.pool.map(run_fused_rounds, self._fused_buffers, *shared)
            else:
                statistics.append(self.run_e_step(minibatch))
                self.run_m_step(rhos[start], round_count)
            advance(len(step_rhos) / round_count)
        return EStepStatistics.combine(statistics)

    @cached_property
    def _fused_buffers(self) -> list[RowBuffers]:
        return [allocate_row_buffers(self.counts, shard.state.width) for shard in self.shards]

    def update_state(self, method: Callable[..., None], *arguments: Any) -> None:
        """Call a `method` of `VariationalState` on all words of every replica."""
        self.pool.map(Shard.update_state, [None] * len(self.shards), method, *arguments)

    def query_state[T](self, method: Callable[..., T], *arguments: Any) -> list[T]:
        """Return the results of a `method` of `VariationalState` on consecutive slices of the words."""
        part_count = len(self.shards)
        return self.pool.map(
            Shard.query_state, [(part_index, part_count) for part_index in range(part_count)], method, *arguments
        )


@contextmanager
def start_coordinator(
    counts: tf.Csr, corpus_statistics: CorpusStatistics, round_count: int, ctx: tf.Context
) -> Iterator[Coordinator]:
    """Split the rows into shards of similar cost, distribute them, and yield their coordinator.

    Args:
        counts: The corpus, of shape (rows, words).
        corpus_statistics: The statistics of `counts`.
        round_count: The expected rounds per pass, which limits the useful number of threads.
        ctx: Supplies the workers.

    Raises:
        UserError: If the fit would exceed the available memory.
    """
    entry_count, width = len(counts.data), round_up_to_lanes(corpus_statistics.pseudo_counts.columns)
    thread_count = max(1, min(ctx.threads, entry_count * width // round_count // _MIN_CELLS_PER_THREAD))
    rows_per_thread = counts.columns + 1.25 * np.diff(counts.indptr).max()
    table_rows = _DENSE_TABLE_COUNT * counts.columns + (1 if ctx.executor.remote else thread_count) * rows_per_thread
    ctx.require_memory(
        4 * width * table_rows, "use fewer topics, keep fewer words in bag-of-words, or use fewer threads"
    )
    state = VariationalState(corpus_statistics)
    bounds = tf.compute_shard_bounds(counts.indptr, -(-entry_count // thread_count))
    shards = [Shard(start, counts.slice(start, stop), state) for start, stop in bounds]
    with ctx.crew(shards) as pool:
        yield Coordinator(pool, shards, counts, corpus_statistics, ctx.executor.remote)
