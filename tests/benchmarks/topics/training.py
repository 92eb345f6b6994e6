"""Speed of the trainers, side by side with the exact samplers: sweeps, threads and instruction sets."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

from llvmlite.binding import get_host_cpu_features

from tests.benchmarks.support import corpora, trainers
from tests.benchmarks.support.harness import Options, Row, compare_times, filter_available, is_available
from tests.benchmarks.support.peer_trainers import PEERS, Job, Snapshot
from tests.benchmarks.support.scoring import compute_perplexity

SWEEPS = {"20newsgroups": 50, "nips": 50, "stackoverflow": 400}
SPARSE = ["mallet", "topica-sparse"]
EXACT = ["tomotopy", *SPARSE]
COMPARISONS = [(20, EXACT, 6), (64, EXACT, 6), (100, EXACT, 6), (1000, SPARSE, 6)]
MIN_PERPLEXITY_RATIO = 1 / 1.02
AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "TOMOTOPY_ISA": "avx2"}
RATE_UNIT = "M tokens/s"


def run_benchmark(options: Options) -> Iterator[Row]:
    available_peers = filter_available(EXACT)
    for corpus in options.select_corpora(*SWEEPS):
        for topics, peers, target in COMPARISONS:
            yield from compare_sweeps(corpus, topics, [peer for peer in peers if peer in available_peers], target)
        yield from compare_thread_counts(corpus)
        if get_host_cpu_features().get("avx2") and is_available("tomotopy"):
            # Both libraries select their instruction set at import, so this needs a new process.
            with patch.dict(os.environ, AVX2_ONLY), ProcessPoolExecutor(1, get_context("spawn")) as executor:
                yield executor.submit(compare_avx2_sweeps, corpus).result()


def compare_sweeps(corpus: str, topics: int, peers: list[str], target: float) -> Iterator[Row]:
    job = Job(corpora.load_split(corpus), topics, [SWEEPS[corpus]])
    (our_result,) = trainers.iter_snapshots("Gibbs", job)
    peer_results = {peer: snapshot for peer in peers for snapshot in PEERS[peer](job)}

    def compute_rate(snapshot: Snapshot) -> float:
        return job.split.token_count * snapshot.effort / snapshot.seconds / 1e6

    rates = {peer: compute_rate(snapshot) for peer, snapshot in peer_results.items()}
    yield Row(f"Gibbs sweeps, {topics:,} topics", corpus, compute_rate(our_result), rates, RATE_UNIT, target)
    scores = {peer: compute_perplexity(snapshot.topic_word, job.split) for peer, snapshot in peer_results.items()}
    task = f"perplexity after {our_result.effort} sweeps, {topics:,} topics"
    yield Row(
        task,
        corpus,
        compute_perplexity(our_result.topic_word, job.split),
        scores,
        "",
        MIN_PERPLEXITY_RATIO,
        lower_is_better=True,
    )


def compare_avx2_sweeps(corpus: str) -> Row:
    row = next(compare_sweeps(corpus, 100, ["tomotopy"], target=3))
    return Row(f"{row.task}, AVX2 only", corpus, row.ours, row.peers, RATE_UNIT, row.target)


def compare_thread_counts(corpus: str) -> Iterator[Row]:
    base_sweeps = SWEEPS[corpus]
    for trainer, effort in {
        "Gibbs": 2 * base_sweeps,
        "collapsed": base_sweeps // 10,
        "online": base_sweeps // 10,
        "batch": 5,
    }.items():
        job = Job(corpora.load_split(corpus), 100, [effort])
        one, two = (next(trainers.iter_snapshots(trainer, job, count, wall=True)).seconds for count in (1, 2))
        yield compare_times(f"{trainer}, 100 topics, two threads", corpus, two, {"one thread": one}, target=1.9)
