"""`fit` with 100 topics on two cores, alternating with the previous release: time and quality.

Neither sees the held-out documents, and both are scored on the words that their vocabularies share.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.commands import EXECUTABLE, build_fit_command, find_release_executable, measure_command
from tests.benchmarks.support.harness import Options, Row, compare_times
from tests.benchmarks.support.scoring import compute_npmi, compute_perplexity

SLOW = True
FIT_OPTIONS = "--topics", 100, "--threads", 2, "--no-cache"
WARM_UP_DOCUMENTS = 3000


def run_benchmark(options: Options) -> Iterator[Row]:
    if release_executable := find_release_executable():
        for corpus in options.select_corpora("20newsgroups", "imdb", "nips", "stackoverflow"):
            with tempfile.TemporaryDirectory() as directory:
                yield from compare_fits(corpus, [EXECUTABLE, release_executable], options.seeds, Path(directory))


def compare_fits(corpus: str, executables: list[Path], seed_count: int, directory: Path) -> Iterator[Row]:
    texts, _ = corpora.split_texts(corpus, np.random.default_rng(corpora.SPLIT_SEED))
    sample = corpora.write_texts([text[:1000] for text in texts[:WARM_UP_DOCUMENTS]], directory / "sample.jsonl.gz")
    source = corpora.write_texts(texts, directory / "train.jsonl.gz")

    def run_fit(executable: Path, source: Path, seed: int) -> tuple[float, list[str], np.ndarray]:
        output_directory = Path(tempfile.mkdtemp(dir=directory), "result")
        command = build_fit_command(source, output_directory, *FIT_OPTIONS, "--seed", seed, executable=executable)
        seconds, result = measure_command(*command), tf.load(output_directory)
        return seconds, result.vocabulary, np.array(result.topic_word)

    for executable in executables:
        run_fit(executable, sample, 0)  # compiles the kernels
    runs = [run_fit(executable, source, seed) for seed in range(seed_count) for executable in executables]
    shared_words = set.intersection(*(set(words) for _, words, _ in runs))
    split = corpora.load_split(
        corpus, frozenset(word for word in shared_words if corpora.tokenize_text(word) == [word])
    )

    def average(measure: Callable[[np.ndarray, corpora.Split], float]) -> tuple[float, float]:
        scores = [measure(split.align_columns(topic_word, words), split) for _, words, topic_word in runs]
        return fmean(scores[::2]), fmean(scores[1::2])

    times = [seconds for seconds, _, _ in runs]
    yield compare_times("`fit`, 100 topics", corpus, fmean(times[::2]), {"release": fmean(times[1::2])}, target=2)
    current, release = average(compute_perplexity)
    yield Row("held-out perplexity", corpus, current, {"release": release}, "", 1 / 1.01, lower_is_better=True)
    current, release = average(compute_npmi)
    yield Row("NPMI", corpus, current, {"release": release}, target=1 - 0.01 / abs(release))
