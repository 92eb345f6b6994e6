"""The training loop: determinism across workers and checkpoints, stopping, and memory use."""

import os
import pickle
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pyarrow
import pytest
from threadpoolctl import threadpool_info

import topicflow as tf
from topicflow.engine.executors import limit_library_threads
from topicflow.testing import check_stage
from topicflow_gibbs.schedule import CorpusSize, Schedule
from topicflow_gibbs.stages import train_hdp, train_lda


def simulate_transfer(value):
    """Return a copy whose arrays are read-only, like those received from the network."""
    buffers = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=[bytes(buffer.raw()) for buffer in buffers])


class RemoteContext(tf.Context):
    """Two workers that share no memory with the caller or each other. Residents are passed by value."""

    def __init__(self):
        super().__init__(executor=SimpleNamespace(threads=2, remote=True))

    @contextmanager
    def crew(self, shards):
        workers = simulate_transfer(shards), simulate_transfer(shards)
        self.shards = [workers[index % 2][index] for index in range(len(shards))]
        yield self

    def map(self, function, arguments, *shared):
        pairs = zip(self.shards, arguments, strict=True)
        return simulate_transfer(
            [function(shard, *simulate_transfer((argument, *shared))) for shard, argument in pairs]
        )


class CheckpointContext(tf.Context):
    def __init__(self, initial_checkpoint=None):
        super().__init__(1 if initial_checkpoint else 2)  # a resumed run may have another thread count
        self.initial_checkpoint, self.checkpoints = initial_checkpoint, []

    def checkpoint(self, state):
        self.checkpoints.append(simulate_transfer(state()))

    def resume(self):
        return self.initial_checkpoint


def test_training_is_independent_of_thread_count(planted_bow, kernel, are_identical):
    expected, *others = (
        tf.train(planted_bow, sweeps=12, kernel=kernel, shards=8, threads=threads) for threads in (1, 2, 4, 5)
    )
    assert all(are_identical(expected, other) for other in others)
    assert not are_identical(expected, tf.train(planted_bow, sweeps=12, kernel=kernel, shards=8, seed=1))


@pytest.mark.parametrize("shards", [2, 3])
def test_training_is_identical_on_remote_workers(planted_bow, kernel, are_identical, shards):
    bow, options = planted_bow.take(range(80)), {"topics": 4, "sweeps": 100, "kernel": kernel, "shards": shards}
    assert are_identical(train_lda(bow, RemoteContext(), **options), train_lda(bow, tf.Context(), **options))


def test_run_on_row_subsets_resumes_and_recovers_planted_topics(
    planted_bow, planted_topic_word, match_topics, are_identical, monkeypatch, kernel
):
    monkeypatch.setattr(CorpusSize, "choose_row_fraction", lambda *_: 0.25)
    model = train_lda(planted_bow, uninterrupted := CheckpointContext(), topics=10, kernel=kernel)
    assert match_topics(planted_topic_word, model.topic_word)[1].max() < 0.07
    by_tier_count = {checkpoint.chain_state.assigned_tier_count: checkpoint for checkpoint in uninterrupted.checkpoints}
    token_counts = np.array([checkpoint.chain_state.n_k.sum() for checkpoint in by_tier_count.values()])
    np.testing.assert_allclose(token_counts / len(model.assignments), [0, 0.25, 0.5, 1], atol=0.03)
    assert are_identical(model, train_lda(planted_bow, CheckpointContext(by_tier_count[1]), topics=10, kernel=kernel))


@pytest.mark.parametrize(
    ("stage", "options"), [(train_lda, {"kernel": "dense"}), (train_lda, {"kernel": "sparse"}), (train_hdp, {})]
)
def test_resumed_run_is_identical(planted_bow, are_identical, stage, options):
    bow, uninterrupted, options = (
        planted_bow.take(range(200)),
        CheckpointContext(),
        options | {"sweeps": 24, "shards": 2},
    )
    model = stage(bow, uninterrupted, **options)
    for sweep in 0, 1, 11, 21:
        resumed = CheckpointContext(uninterrupted.checkpoints[sweep])
        assert are_identical(model, stage(bow, resumed, **options))
        assert len(resumed.checkpoints) == 24 - sweep


def test_resumed_run_is_identical_before_and_after_merging(planted_bow, are_identical):
    bow, uninterrupted = planted_bow.take(range(30)), CheckpointContext()
    model = train_lda(bow, uninterrupted, topics=4)
    resumed = uninterrupted.checkpoints[100], uninterrupted.checkpoints[-150], uninterrupted.checkpoints[-5]
    assert [len(checkpoint.training_state.alpha) for checkpoint in resumed] == [7, 4, 4]
    assert all(are_identical(model, train_lda(bow, CheckpointContext(checkpoint), topics=4)) for checkpoint in resumed)


@pytest.mark.parametrize(("stage", "options"), [("lda-gibbs", {}), ("lda-gibbs", {"kernel": "sparse"}), ("hdp", {})])
def test_stages_satisfy_contract(stage, options):
    check_stage(stage, **options)


def test_fixed_sweep_count_and_priors_are_unchanged(planted_bow):
    model = tf.train(planted_bow.take(range(50)), topics=3, sweeps=37, alpha=0.2, beta=0.05)
    assert (model.trace["step"][-1], model.alpha.tolist(), model.beta) == (37, [0.2] * 3, 0.05)


def test_auto_sweeps_stop_near_converged_likelihood(planted_bow):
    auto, long = (tf.train(planted_bow, topics=10, sweeps=sweeps).trace for sweeps in ("auto", 600))
    assert auto["step"][-1] < 400
    assert auto["log_likelihood"][-1] > 1.002 * long["log_likelihood"][-1]


def test_auto_sweeps_continue_while_likelihood_improves():
    schedule, steps = (
        Schedule("auto", CorpusSize(10**7, 10**5, 10**4), 100, anneal=False, average=True, learn_priors=True),
        [10, 15, 20, 25, 30],
    )
    assert schedule.get_last_sweep({"step": steps, "log_likelihood": [-9, -8.95, -8.9, -8.85, -8.8]}) is None
    assert schedule.get_last_sweep({"step": steps, "log_likelihood": [-8.8] * 5}) == 30 + schedule.averaging_sweeps


@pytest.mark.parametrize("shards", [1, 4])
def test_training_uses_at_most_16_bytes_per_token(kernel, shards):
    def measure_peak_bytes(repeats):
        bow = tf.Bow.of(np.full((100, 100), repeats))
        tracemalloc.start()
        tf.train(bow, topics=4, sweeps=1, kernel=kernel, shards=shards, threads=4)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(1)
    assert measure_peak_bytes(300) - measure_peak_bytes(150) < 16 * 1_500_000


def test_training_rejects_job_above_available_memory():
    with pytest.raises(tf.UserError, match=r"needs about [\d,.]+ GB.*lda-variational"):
        tf.train(np.full((1000, 1000), 2_000_000))


def test_library_thread_limits_apply_only_within_block(monkeypatch):
    def get_thread_counts():
        return {pyarrow.cpu_count(), *(pool["num_threads"] for pool in threadpool_info())}

    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    initial_counts = get_thread_counts()
    with limit_library_threads(1):
        assert get_thread_counts() == {1}
    assert get_thread_counts() == initial_counts
