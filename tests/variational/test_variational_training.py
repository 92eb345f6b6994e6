"""Determinism across workers and resumption, and bounds on memory and network traffic."""

import pickle
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from scipy.sparse import coo_array, vstack

import topicflow as tf
from topicflow.storage.segment import hash_artifact
from topicflow_kernels import inference
from topicflow_variational import coordinator, training
from topicflow_variational.stages import lda_variational

OPTIONS = {"topics": 6, "passes": 6, "seeds": {"a": ["3", "400"]}}


@pytest.fixture(autouse=True)
def _force_sharding(monkeypatch):
    """Distribute even a small corpus to every worker."""
    monkeypatch.setattr(coordinator, "_MIN_CELLS_PER_THREAD", 1)
    monkeypatch.setattr(inference, "_MIN_CELLS_PER_THREAD", 1)


class FakeCluster:
    """Simulates workers with two threads each and no shared memory, and records the bytes of each call."""

    remote = True

    def __init__(self, threads):
        self.threads, self.message_sizes = threads, []

    def map(self, function, items, *shared):
        return (function(item, *shared) for item in items)

    @contextmanager
    def crew(self, shards):
        def call_shards(function, arguments, *shared):
            message = pickle.dumps(shared)
            results = pickle.dumps(
                [function(*job, *pickle.loads(message)) for job in zip(remote_shards, arguments, strict=True)]
            )
            self.message_sizes.append(len(message) + len(results))
            return pickle.loads(results)

        remote_shards = [
            shard
            for start in range(0, len(shards), 2)
            for shard in pickle.loads(pickle.dumps(shards[start : start + 2]))
        ]
        yield SimpleNamespace(map=call_shards)


class CheckpointingContext(tf.Context):
    def __init__(self, checkpoints, resume_index=None, **options):
        super().__init__(**options)
        self.checkpoint = lambda state: checkpoints.append(state())
        self.resume = lambda: None if resume_index is None else checkpoints[resume_index]


def test_training_is_identical_on_threads_and_clusters(planted_corpus, method, monkeypatch):
    def compute_model_digest(ctx, seed=0):
        return hash_artifact(lda_variational(planted_corpus[0], ctx, method=method, seed=seed, **OPTIONS))

    serial = compute_model_digest(tf.Context(1))
    assert serial != compute_model_digest(tf.Context(1), seed=1)
    assert {
        compute_model_digest(tf.Context(2)),
        compute_model_digest(tf.Context(5)),
        compute_model_digest(tf.Context(executor=FakeCluster(3))),
    } == {serial}
    monkeypatch.setattr(coordinator, "_MAX_WORK_PER_CALL", 10_000)
    assert compute_model_digest(tf.Context(executor=FakeCluster(5))) == serial


def test_restarts_with_spare_topics_are_identical_on_clusters(planted_corpus):
    bow = planted_corpus[0].take(range(200))
    serial, distributed = (
        lda_variational(bow, ctx, topics=10) for ctx in (tf.Context(), tf.Context(executor=FakeCluster(3)))
    )
    assert hash_artifact(serial) == hash_artifact(distributed)


def test_message_size_is_independent_of_corpus_size(planted_corpus):
    def measure_largest_message(copies):
        bow, cluster = tf.Bow.of(vstack([planted_corpus[0].counts.matrix] * copies)), FakeCluster(2)
        lda_variational(bow, tf.Context(executor=cluster), topics=6, passes=3, batch_size=600 * copies)
        return max(cluster.message_sizes)

    assert measure_largest_message(20) < 1.5 * measure_largest_message(2) < 100_000


@pytest.mark.parametrize("passes", [9, "auto"])
def test_resumed_training_gives_identical_model(planted_corpus, method, passes, monkeypatch):
    monkeypatch.setattr(training, "_MAX_RESTART_CELLS", 0)
    bow, options, checkpoints = planted_corpus[0].take(range(300)), OPTIONS | {"method": method, "passes": passes}, []
    uninterrupted = lda_variational(bow, CheckpointingContext(checkpoints), **options)
    checkpoint_count = len(checkpoints)
    assert checkpoint_count == len(uninterrupted.trace["step"])
    for resume_index in 0, 4, checkpoint_count - 2, checkpoint_count - 1:
        assert hash_artifact(
            lda_variational(bow, CheckpointingContext(checkpoints, resume_index, executor=FakeCluster(3)), **options)
        ) == hash_artifact(uninterrupted)
        assert len(checkpoints) - checkpoint_count == checkpoint_count - resume_index - 1
        del checkpoints[checkpoint_count:]


def test_training_respects_explicit_passes_and_priors(planted_corpus, train_variational, method):
    model = train_variational(
        planted_corpus[0].take(range(50)), topics=3, method=method, passes=23, alpha=0.2, beta=0.05
    )
    assert (model.trace["step"], model.alpha.tolist(), model.beta) == (list(range(1, 24)), [0.2] * 3, 0.05)


def test_peak_memory_grows_by_under_two_bytes_per_entry(planted_corpus, train_variational, monkeypatch):
    monkeypatch.setattr(inference, "_MAX_BATCH_CELLS", 1 << 14)

    def measure_peak_memory(copies):
        bow = tf.Bow.of(vstack([planted_corpus[0].counts.matrix] * copies))
        tracemalloc.start()
        train_variational(bow, topics=4, passes=1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes, len(bow.counts.data)

    (small_peak, small_entries), (large_peak, large_entries) = measure_peak_memory(30), measure_peak_memory(90)
    assert large_peak - small_peak < 2 * (large_entries - small_entries)


def test_training_rejects_model_that_exceeds_memory():
    words = 5_000_000
    counts = tf.Csr.of(coo_array(([1], ([0], [0])), (1, words)))
    bow = tf.Bow.of([[1]]).replace(counts=counts)
    with pytest.raises(tf.UserError, match=r"needs about [\d,.]+ GB.*fewer topics"):
        lda_variational(bow, tf.Context(), topics=10_000)
