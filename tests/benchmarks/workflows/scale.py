"""Memory and time as the corpus grows tenfold, and two workers of a cluster against one."""

import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.commands import build_fit_command
from tests.benchmarks.support.harness import (
    Options,
    Row,
    Timer,
    compare_times,
    compare_to_limit,
    is_available,
)
from tests.loopback_cluster import start_loopback_cluster

SLOW = True
TOPICS = 100
VARIATIONAL = "--topics", TOPICS, "--set", "model.use=lda-variational"
SIMULATED = {"documents": 1, "topics": TOPICS, "words": 100_000, "zipf": 1, "beta": 0.02, "alpha": 0.05}


class Usage(NamedTuple):
    seconds: float
    resident_gb: float
    """Peak resident memory, including memory-mapped files that the kernel can reclaim."""
    private_gb: float


def run_benchmark(options: Options) -> Iterator[Row]:
    for corpus in options.select_corpora("imdb"):
        yield compare_to_limit(
            "file to report, peak memory",
            corpus,
            measure_fit(corpora.get_path(corpus), *VARIATIONAL).resident_gb,
            1,
            "GB",
        )
        steps = tf.standard_workflow(corpora.get_path(corpus), text="text", id="id")["steps"]
        bow = tf.run({"steps": {name: steps[name] for name in ("docs", "tokens", "bow")}})["bow"]
        yield compare_to_limit(
            "Gibbs, memory for a token, with 2 topics", corpus, measure_gibbs_bytes(bow, 2), 16, "bytes"
        )
        yield Row(f"the same with the tables of {TOPICS} topics", corpus, measure_gibbs_bytes(bow, TOPICS), {}, "bytes")
        if is_available("distributed"):
            yield from compare_worker_counts(corpus, bow)
    for corpus in options.select_corpora("simulated"):
        small, large = (measure_simulated_fit(count, 230, *VARIATIONAL) for count in (100_000, 1_000_000))
        yield compare_to_limit("230M words to report, private memory", corpus, large.private_gb, 2, "GB")
        yield compare_to_limit("230M words to report", corpus, large.seconds, 12 * small.seconds)
        yield Row("23M words to report", corpus, small.seconds, {}, "s")
    for corpus in options.select_corpora("simulated-short"):
        small, large = (measure_simulated_fit(count, 15) for count in (100_000, 1_000_000))
        yield compare_to_limit("1,000,000 short texts with defaults, peak memory", corpus, large.resident_gb, 2, "GB")
        yield compare_to_limit("the same, against 11 times 100,000", corpus, large.seconds, 11 * small.seconds)


def measure_simulated_fit(documents: int, length: int, *options: object) -> Usage:
    with tempfile.TemporaryDirectory() as directory:
        tf.call("simulate", **SIMULATED, length=length).write(source := Path(directory, "docs.csv"), documents)
        return measure_fit(source, *options)


def measure_fit(source: Path, *options: object) -> Usage:
    with tempfile.TemporaryDirectory() as output_directory:
        start_time, resident, private = time.perf_counter(), 0, 0
        fit = psutil.Popen(
            list(map(str, build_fit_command(source, Path(output_directory), "--no-cache", *options))),
            stdout=subprocess.DEVNULL,
        )
        while fit.poll() is None:
            memory = fit.memory_info()
            resident, private = max(resident, memory.rss), max(private, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
        if fit.returncode:
            raise SystemExit(f"fitting {source} failed")
        return Usage(time.perf_counter() - start_time, resident / 1e9, private / 1e9)


def measure_gibbs_bytes(bow: tf.Bow, topics: int) -> float:
    """Return the marginal peak allocation per token: the difference between the corpus and its first half."""

    def measure_peak(subset: tf.Bow) -> int:
        tracemalloc.start()
        tf.train(subset, topics=topics, sweeps=4, threads=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    half = bow.take(range(len(bow.rows.ids) // 2))
    tf.train(half, topics=topics, sweeps=1)  # loads the kernels
    return (measure_peak(bow) - measure_peak(half)) / float(bow.counts.data.sum() - half.counts.data.sum())


def compare_worker_counts(corpus: str, bow: tf.Bow) -> Iterator[Row]:
    trainers = {"lda-variational": ("passes", 20), "lda-gibbs": ("sweeps", 150)}
    times = {}
    for workers in (1, 2):
        with start_loopback_cluster(workers) as (address, _):

            def train(trainer: str, rounds: int, address: str = address) -> tuple[float, int]:
                model = {"use": trainer, "topics": TOPICS, trainers[trainer][0]: rounds}
                before = get_loopback_bytes()
                with Timer(wall=True) as timer:
                    tf.run({"steps": {"bow": bow, "model": model}}, cache=False, scheduler=address)
                return timer.seconds, get_loopback_bytes() - before

            for trainer, (unit, rounds) in trainers.items():
                _, setup_bytes = train(trainer, 1)  # which also loads the kernels
                times[trainer, workers], sent_bytes = train(trainer, rounds)
                if workers == 2:
                    task = f"{trainer}, {rounds} {unit}, two workers"
                    yield compare_times(task, corpus, times[trainer, 2], {"one worker": times[trainer, 1]}, target=1.8)
                    yield Row(
                        f"{task}, sent in each", corpus, (sent_bytes - setup_bytes) / (rounds - 1) / 1e6, {}, "MB"
                    )


def get_loopback_bytes() -> int:
    return sum(
        interface.bytes_sent for name, interface in psutil.net_io_counters(pernic=True).items() if name.startswith("lo")
    )
