"""topicflow's trainers, configured to match the peers'."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import topicflow as tf
from tests.benchmarks.support.harness import Timer
from tests.benchmarks.support.peer_trainers import Job, Snapshot
from tests.benchmarks.support.scoring import ALPHA, BETA
from topicflow_kernels import inference

PLAIN = {"ease": False, "average": False}
TRAINERS: dict[str, tuple[str, dict[str, Any]]] = {
    "Gibbs": ("lda-gibbs", {}),
    "plain Gibbs": ("lda-gibbs", PLAIN),
    **{method: ("lda-variational", {"method": method}) for method in ("collapsed", "online", "batch")},
}


def train_model(trainer: str, job: Job, effort: int, threads: int = 1) -> Any:
    stage, options = TRAINERS[trainer]
    length = {"sweeps" if stage == "lda-gibbs" else "passes": effort}
    shared = {"topics": job.topics, "alpha": ALPHA, "beta": BETA, "seed": job.seed, "threads": threads}
    return tf.train(job.split.counts, stage, **shared, **length, **options)


def iter_snapshots(trainer: str, job: Job, threads: int = 1, wall: bool = False) -> Iterator[Snapshot]:
    """Time a complete `tf.train` call for each effort, after a warm-up call that compiles or loads the kernels."""
    train_model(trainer, job, 2, threads)
    for effort in job.efforts:
        with Timer(wall) as timer:
            model = train_model(trainer, job, effort, threads)
        yield Snapshot(effort, timer.seconds, model.topic_word)


def infer_shares(model: tf.TopicModel, bow: tf.Bow, sweeps: int, timer: Timer) -> np.ndarray:
    with timer:
        return inference.infer_topics(model, bow, tf.Context(threads=1), max_sweeps=sweeps).doc_topic
