"""The peers' trainers, as generators of snapshots. Only training is timed."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from tests.benchmarks.support.corpora import Split
from tests.benchmarks.support.harness import Timer
from tests.benchmarks.support.scoring import ALPHA, BETA
from tests.peers import MALLET, call_in_gensim, get_mallet_environment, require_peer, run_mallet

MALLET_LOG_INTERVAL = 10


@dataclass(frozen=True)
class Job:
    """A single-threaded training run, with a snapshot after each number of sweeps or passes in `efforts`."""

    split: Split
    topics: int
    efforts: Sequence[int]
    seed: int = 1


class Snapshot(NamedTuple):
    effort: int
    seconds: float
    topic_word: np.ndarray


Trainer = Callable[[Job], Iterator[Snapshot]]


def create_tomotopy_model(job: Job) -> Any:
    from tomotopy import LDAModel

    model = LDAModel(k=job.topics, alpha=ALPHA, eta=BETA, seed=job.seed)
    model.optim_interval = 0
    for words in job.split.decode_words(job.split.train):
        model.add_doc(words)
    return model


def get_tomotopy_topics(model: Any) -> np.ndarray:
    return np.array([model.get_topic_word_dist(topic) for topic in range(model.k)])


def train_tomotopy(job: Job) -> Iterator[Snapshot]:
    model, timer = create_tomotopy_model(job), Timer()
    for sweeps in job.efforts:
        with timer:
            model.train(sweeps - model.global_step, workers=1)
        yield Snapshot(
            sweeps, timer.seconds, job.split.align_columns(get_tomotopy_topics(model), list(model.used_vocabs))
        )


def train_topica(job: Job, sampler: str) -> Iterator[Snapshot]:
    """Train once per snapshot, since topica cannot resume a fit."""
    from topica import LDA

    documents = job.split.decode_words(job.split.train)
    priors = {"alpha_sum": ALPHA * job.topics, "beta": BETA, "optimize_interval": 0}
    last_sample_only = {"num_samples": 1, "sample_interval": 1, "keep_theta_draws": False}
    for sweeps in job.efforts:
        model = LDA(job.topics, sampler=sampler, seed=job.seed, num_threads=1, **priors)
        with Timer() as timer:
            model.fit(documents, iters=sweeps, check_every=sweeps, progress=False, **last_sample_only)
        yield Snapshot(sweeps, timer.seconds, job.split.align_columns(model.topic_word, model.vocabulary))


def train_sklearn(job: Job, batch: bool) -> Iterator[Snapshot]:
    from sklearn.decomposition import LatentDirichletAllocation

    counts, timer = job.split.counts, Timer()
    # A batch pass is an online one with a single minibatch and a step of 1; only online passes can be resumed.
    steps = {"batch_size": counts.shape[0], "learning_decay": 0} if batch else {"batch_size": 1024}
    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": BETA}
    model = LatentDirichletAllocation(
        job.topics, total_samples=counts.shape[0], random_state=job.seed, **priors, **steps
    )
    for passes in range(1, job.efforts[-1] + 1):
        with timer:
            model.partial_fit(counts)
        if passes in job.efforts:
            yield Snapshot(passes, timer.seconds, model.components_)


def train_gensim(job: Job, batch: bool) -> Iterator[Snapshot]:
    options = get_gensim_options(job) | {"passes": job.efforts[-1], "update_every": 0 if batch else 1}
    history = call_in_gensim(train_gensim_model, job.split.counts, options)
    yield from (Snapshot(passes, *history[passes]) for passes in job.efforts)


def get_gensim_options(job: Job) -> dict[str, Any]:
    """Return the keyword arguments of gensim's LdaModel for `job`."""
    return {
        "num_topics": job.topics,
        "id2word": dict(enumerate(job.split.vocabulary)),
        "alpha": [ALPHA] * job.topics,
        "eta": BETA,
        "eval_every": None,
        "random_state": job.seed,
    }


def train_gensim_model(counts, options):
    """Return the cumulative seconds and the topics after 0, 1, ... passes. Runs in gensim's interpreter.

    A second `update` would count the documents twice, so snapshots are taken when each pass starts to iterate.
    """
    from time import process_time

    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    model, history, durations = LdaModel(**options), [], []

    class TimedCorpus(list):
        def __iter__(self):
            history.append((sum(durations), model.get_topics()))
            start_time = process_time()
            try:
                yield from super().__iter__()
            finally:
                durations.append(process_time() - start_time)

    model.update(TimedCorpus(Sparse2Corpus(counts, documents_columns=False)))
    return [*history, (sum(durations), model.get_topics())]


def train_mallet(job: Job, priors: str = "--alpha {alpha_sum} --beta {beta}") -> Iterator[Snapshot]:
    """Train with MALLET. Efforts must be evenly spaced multiples of 10; with several, it saves each one sweep early."""
    *earlier, last = job.efforts
    with tempfile.TemporaryDirectory() as directory:
        lines = (f"{row} - {' '.join(words)}\n" for row, words in enumerate(job.split.decode_words(job.split.train)))
        Path(directory, "text").write_text("".join(lines), encoding="utf-8")
        run_mallet("import-file", "--input", "text", "--output", "corpus", "--keep-sequence", cwd=directory)
        command = (
            f"train-topics --input corpus --num-topics {job.topics} --num-iterations {last} --num-threads 1"
            f" --random-seed {job.seed} --show-topics-interval 0 --output-state state"
            f" --output-state-interval {earlier[0] if earlier else 0} "
        )
        intervals = measure_mallet_intervals(
            command + priors.format(alpha_sum=ALPHA * job.topics, beta=BETA), directory
        )
        for sweeps in job.efforts if earlier else ():
            interval_index = sweeps // MALLET_LOG_INTERVAL - 1
            intervals[interval_index] = intervals[interval_index - 1]  # this interval includes writing a state file
        for sweeps in job.efforts:
            state = Path(directory, f"state.{sweeps}" if earlier else "state")
            yield Snapshot(
                sweeps, float(intervals[: sweeps // MALLET_LOG_INTERVAL].sum()), read_mallet_topics(state, job)
            )


def measure_mallet_intervals(command: str, directory: str) -> np.ndarray:
    """Return the seconds between MALLET's log lines, which excludes JVM start-up, loading and saving.

    JIT threads inflate CPU time and other processes inflate wall time, so each interval is the minimum of the two.
    """
    readings = []
    arguments = [require_peer(MALLET), *command.split()]
    with psutil.Popen(
        arguments, cwd=directory, env=get_mallet_environment(), stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr:
            if re.match(r"total tokens|<\d+> LL", line):
                cpu_times = (member.cpu_times() for member in [process, *process.children(recursive=True)])
                readings.append((time.perf_counter(), sum(times.user + times.system for times in cpu_times)))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return np.diff(readings, axis=0).min(axis=1)


def read_mallet_topics(state: Path, job: Job) -> np.ndarray:
    import pyarrow as pa
    from pyarrow import csv

    with pa.input_stream(state, compression="gzip") as stream:
        *_, beta, tokens = stream.read().split(b"\n", 3)
    names = csv.ReadOptions(column_names=["document", "source", "position", "type", "word", "topic"])
    table = csv.read_csv(pa.py_buffer(tokens), names, csv.ParseOptions(delimiter=" "))
    words = table["word"].combine_chunks().dictionary_encode()
    counts = np.full((job.topics, len(words.dictionary)), float(beta.split()[-1]))
    np.add.at(counts, (table["topic"].to_numpy(), words.indices.to_numpy()), 1)
    return job.split.align_columns(counts, words.dictionary.to_pylist())


PEERS: dict[str, Trainer] = {
    "mallet": train_mallet,
    "mallet-optimised": partial(train_mallet, priors="--optimize-interval 10"),
    "tomotopy": train_tomotopy,
    "topica-sparse": partial(train_topica, sampler="sparse"),
    "topica-warp": partial(train_topica, sampler="warp"),
    "topica-cvb0": partial(train_topica, sampler="cvb0"),
    "sklearn-online": partial(train_sklearn, batch=False),
    "sklearn-batch": partial(train_sklearn, batch=True),
    "gensim-online": partial(train_gensim, batch=False),
    "gensim-batch": partial(train_gensim, batch=True),
}
