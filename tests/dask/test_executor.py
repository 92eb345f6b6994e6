"""The Dask executor, on a cluster of local processes bound to 127.0.0.1."""

import operator
from pathlib import Path

import pytest

import topicflow as tf
from tests.loopback_cluster import find_free_address, start_loopback_cluster
from topicflow.engine import runner
from topicflow.storage.segment import hash_artifact
from topicflow.testing import sample_corpus
lazy from topicflow_dask.executor import open_executor

pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")

TRAINERS = [
    {"use": "lda-gibbs", "topics": 3, "sweeps": 20, "shards": 4},
    {"use": "lda-gibbs", "topics": 3, "sweeps": 20, "shards": 4, "kernel": "sparse"},
    {"use": "lda-variational", "topics": 32, "passes": 4, "batch_size": 2500},
]
# Large enough for every stage to have several shards.
CORPUS = {"use": "simulate", "documents": 5000, "length": 160, "topics": 10, "words": 2000}


@pytest.fixture(scope="module")
def cluster():
    with start_loopback_cluster(3) as address_and_workers:
        yield address_and_workers


def compute_digests(steps, docs=CORPUS, **options):
    result = tf.run(
        {"steps": {"docs": docs, "tokens": {"use": "tokenize"}, "bow": {"use": "bag-of-words"}, **steps}},
        cache=False,
        **options,
    )
    return {name: hash_artifact(result[name]) for name in result}


@pytest.mark.parametrize("trainer", TRAINERS)
def test_cluster_artifacts_match_local_run(cluster, trainer):
    indexes = {"similar": {"use": "similarity"}, "search": {"use": "search-index"}}
    steps = {"model": trainer, **(indexes if trainer is TRAINERS[0] else {})}
    assert compute_digests(steps) == compute_digests(steps, scheduler=cluster[0])


def test_cluster_topic_selection_matches_local_run(cluster):
    steps, docs = {"choice": {"use": "select-topics", "topics": [2, 3], "seeds": 2}}, sample_corpus(400)
    assert compute_digests(steps, docs) == compute_digests(steps, docs, scheduler=cluster[0])


def test_residents_pass_between_workers_and_not_through_client(cluster):
    with open_executor(cluster[0], []) as executor, executor.crew([operator.call] * 3) as pool:
        residents = pool.map(operator.call, [tf.Resident] * 3, "value")
        assert [resident.value for resident in residents] == [None] * 3
        for resident in residents:
            assert pool.map(operator.call, [operator.attrgetter("value")] * 3, resident) == ["value"] * 3


def test_missing_plugin_error_names_worker(cluster, work_directory):
    Path("custom.py").write_text(
        "import topicflow as tf\n"
        "@tf.stage('custom')\n"
        "def create_corpus() -> tf.Corpus: return tf.Corpus.of(['a'])\n"
        "@tf.hookimpl\n"
        "def topicflow_stages(): return [create_corpus]\n"
    )
    with pytest.raises(tf.UserError, match=r"worker tcp://127\.0\.0\.1:\d+ lacks the plugin 'custom'"):
        tf.run({"plugins": ["custom.py"], "steps": {"docs": {"use": "custom"}}}, scheduler=cluster[0])


@pytest.mark.parametrize("trainer", TRAINERS[::2])
def test_killed_worker_does_not_change_result(cluster, monkeypatch, caplog, trainer):
    address, workers = cluster
    expected, checkpoints, save_checkpoint = compute_digests({"model": trainer}), [], runner._JobContext.checkpoint

    def checkpoint_then_kill(ctx, state):
        ctx._next_checkpoint_time = 0
        save_checkpoint(ctx, state)
        checkpoints.append(state)
        if len(checkpoints) == 2:
            workers.pop(0).kill()

    monkeypatch.setattr(runner._JobContext, "checkpoint", checkpoint_then_kill)
    assert compute_digests({"model": trainer}, scheduler=address) == expected
    assert "resuming from the last checkpoint" in caplog.text


def test_unreachable_scheduler_error_names_address(work_directory, run_cli):
    Path("documents.csv").write_text("text\nriver water\nloan money\n")
    process = run_cli("fit", "documents.csv", "--scheduler", address := find_free_address())
    assert process.status == 2
    assert f"cannot reach a Dask scheduler at {address}" in process.err
