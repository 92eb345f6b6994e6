"""Many rounds of collapsed training in one call per thread, for rounds too short to amortize a call from Python.

The work is a sequence of phases, E-step and M-step in turn, each with one task per thread. A thread claims the next
task and waits for the earlier phases, so any number of the threads can finish all of the work.
"""

import numpy as np

import topicflow as tf
from topicflow_kernels.cvb0 import RowBuffers, TopicParameters
from topicflow_kernels.jit import jit
from topicflow_variational.e_step import ConvergenceCriteria, EStepStatistics, RowSelection, run_collapsed_e_step
from topicflow_variational.m_step import CountTable, sum_topic_totals, update_counts
from topicflow_variational.minibatches import Minibatch, Shard, sample_rows
from topicflow_variational.sufficient_statistics import BLOCK_SIZE, SufficientStatistics
from topicflow_variational.task_counters import TaskCounters, abandon_tasks, claim_task, complete_task, wait_for_tasks


def run_fused_rounds(
    shard: Shard,
    buffers: RowBuffers,
    counts: tf.Csr,
    row_offsets: tf.Array,
    minibatch: Minibatch,
    rhos: list[float],
    counters: TaskCounters,
) -> EStepStatistics:
    """Take part in the rounds from `minibatch` on, and return the statistics of the rows that this thread fitted.

    Args:
        shard: Identifies the thread and the state.
        buffers: Working memory for any row of `counts`.
        counts: The whole corpus.
        row_offsets: The bounds of the rows of each task of an E-step.
        minibatch: The first round.
        rhos: The step size of each round.
        counters: Shared by all threads of this call.
    """
    state, capacity = shard.state, len(counts) // minibatch.round_count + 2
    statistics, prior_totals = minibatch.allocate_statistics(state.width), state.get_prior_totals(minibatch.beta)
    try:
        _run_tasks(
            counters,
            (minibatch.key, minibatch.round_index, minibatch.round_count),
            np.array(rhos),
            row_offsets,
            RowSelection(
                counts.indptr, counts.indices, counts.data, np.empty(capacity, np.int64), np.empty(capacity, np.float32)
            ),
            state.create_topics(np.zeros_like(prior_totals), minibatch.alpha, minibatch.beta),
            np.stack([prior_totals, prior_totals]),
            minibatch.criteria,
            buffers,
            state.table,
            state.sufficient_statistics,
            shard.thread_index,
            statistics,
        )
    except BaseException:
        abandon_tasks(counters)
        raise
    return statistics


@jit(allocates=False)
def _run_tasks(
    counters: TaskCounters,
    first_round: tuple[np.uint64, int, int],
    rhos: tf.Array,
    row_offsets: tf.Array,
    rows: RowSelection,
    topics: TopicParameters,
    totals: tf.Array,
    criteria: ConvergenceCriteria,
    buffers: RowBuffers,
    table: CountTable,
    word_statistics: SufficientStatistics,
    thread_index: int,
    statistics: EStepStatistics,
) -> None:
    """`totals[0]` holds the prior totals. `totals[1]`, `topics.scale` and the selection in `rows` are buffers."""
    key, first_index, round_count = first_round
    part_count, block_count, word_count = len(row_offsets) - 1, len(table.block_totals), len(table.counts)
    task = claim_task(counters)
    while task < 2 * part_count * len(rhos):
        phase, part = task // part_count, task % part_count
        wait_for_tasks(counters, phase * part_count)
        if phase % 2:
            start, rho = block_count * part // part_count * BLOCK_SIZE, rhos[phase // 2]
            stop = min(block_count * (part + 1) // part_count * BLOCK_SIZE, word_count)
            update_counts(start, stop, table, word_statistics, np.float32(1 - rho), np.float32(rho * round_count))
        else:
            sum_topic_totals(table.block_totals, totals[0], totals[1])
            for k in range(totals.shape[1]):
                topics.scale[k] = 1 / totals[1, k]
            start, stop, round_index = row_offsets[part], row_offsets[part + 1], first_index + phase // 2
            row_count = sample_rows(key, round_index, round_count, 0, start, stop, rows.row_indices, rows.dither)
            sample = RowSelection(rows.offsets, rows.words, rows.weights, rows.row_indices[:row_count], rows.dither)
            run_collapsed_e_step(sample, topics, criteria, buffers, word_statistics, thread_index, statistics)
        complete_task(counters)
        task = claim_task(counters)
