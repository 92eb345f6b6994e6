"""End-to-end time from a raw file to topics, a similarity index and a search index, against the peers' scripts.

Each is a new process with two cores and its own defaults. None sees the test documents, and all are scored on the
words that their vocabularies share. The peers make no report, so we are timed without it and, as `fit`, with it.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora, peer_scripts
from tests.benchmarks.support.commands import EXECUTABLE, build_fit_command, measure_command
from tests.benchmarks.support.harness import (
    SINGLE_THREAD_ENVIRONMENT,
    Options,
    Row,
    compare_times,
    filter_available,
    is_available,
)
from tests.benchmarks.support.scoring import compute_perplexity
from tests.peers import GENSIM_PYTHON, require_peer

SLOW = True
Topics = tuple[list[str], np.ndarray]


def run_benchmark(options: Options) -> Iterator[Row]:
    peers = [peer for peer in filter_available(peer_scripts.SCRIPTS) if peer != "tomotopy" or is_available("bm25s")]
    for corpus in options.select_corpora("20newsgroups"):
        with tempfile.TemporaryDirectory() as directory:
            train, _ = corpora.split_texts(corpus, np.random.default_rng(corpora.SPLIT_SEED))
            source = corpora.write_texts(train, Path(directory, "train.jsonl.gz"))
            times, topics = {}, {}
            times["fit"], times["ours"], topics["ours"] = measure_our_pipeline(source)
            for peer in peers:
                times[peer], topics[peer] = measure_peer_pipeline(peer, source)
            scores = compute_shared_perplexities(corpus, topics)
        for peer in peers:
            yield compare_times(
                "raw file to topics and both indexes", corpus, times["ours"], {peer: times[peer]}, target=10
            )
            yield compare_times("the same with the report, as `fit`", corpus, times["fit"], {peer: times[peer]})
            yield Row("perplexity on shared words", corpus, scores["ours"], {peer: scores[peer]}, "", 1, True)


def measure_our_pipeline(source: Path) -> tuple[float, float, Topics]:
    """Return the seconds with and without the report, and the topics. Each time is the minimum of two runs."""
    workflow = tf.standard_workflow(source, peer_scripts.TOPICS, text="text", id="id")
    del workflow["steps"]["report"]
    (workflow_path := source.with_name("workflow.yaml")).write_text(json.dumps(workflow))

    def measure_uncached(command: list[object]) -> float:
        with tempfile.TemporaryDirectory() as cache:
            shutil.rmtree(output_directory, ignore_errors=True)
            return measure_command(*command, "--threads", peer_scripts.CORES, TOPICFLOW_CACHE=cache)

    output_directory = source.with_name("ours")
    commands = (
        build_fit_command(source, output_directory, "--topics", peer_scripts.TOPICS),
        [EXECUTABLE, "run", workflow_path, "--out", output_directory],
    )
    with_report, without_report = (min(measure_uncached(command) for _ in range(2)) for command in commands)
    result = tf.load(output_directory)
    return with_report, without_report, (result.vocabulary, np.array(result.topic_word))


def measure_peer_pipeline(peer: str, source: Path) -> tuple[float, Topics]:
    """Run a peer's script with single-threaded BLAS, since its own workers already use both cores."""
    output_directory = source.with_name(peer)
    python = require_peer(GENSIM_PYTHON) if peer == "gensim" else sys.executable
    elapsed = measure_command(
        python, "-P", peer_scripts.__file__, peer, source, output_directory, **SINGLE_THREAD_ENVIRONMENT
    )
    with np.load(output_directory / "topics.npz") as saved:
        return elapsed, (saved["words"].tolist(), saved["topic_word"])


def compute_shared_perplexities(corpus: str, topics: dict[str, Topics]) -> dict[str, float]:
    shared = set.intersection(*(set(words) for words, _ in topics.values()))
    split = corpora.load_split(corpus, frozenset(word for word in shared if corpora.tokenize_text(word) == [word]))
    return {
        name: compute_perplexity(split.align_columns(topic_word, words), split)
        for name, (words, topic_word) in topics.items()
    }
