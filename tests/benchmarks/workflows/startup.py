"""Wall time of small commands, including imports."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tests.benchmarks.support import corpora
from tests.benchmarks.support.commands import EXECUTABLE, build_fit_command, measure_command
from tests.benchmarks.support.harness import Options, Row, compare_to_limit

measure_best_of_three = partial(measure_command, repeats=3)


def run_benchmark(options: Options) -> Iterator[Row]:
    yield compare_to_limit("`--help`", "", measure_best_of_three(EXECUTABLE, "--help"), 0.3)
    for corpus in options.select_corpora("20newsgroups"):
        with tempfile.TemporaryDirectory() as directory:
            yield from measure_small_fit(corpus, Path(directory))
            yield from measure_cached_commands(corpus, Path(directory, "whole"))


def measure_small_fit(corpus: str, directory: Path) -> Iterator[Row]:
    texts = corpora.load_texts(corpus)
    source = corpora.write_texts(texts[:: len(texts) // 100][:100], directory / "small.jsonl.gz")
    fit = build_fit_command(source, directory / "small", "--no-cache")
    numba_cache = str(directory / "kernels")
    cold_seconds, warm_seconds = (
        measure_command(*fit, NUMBA_CACHE_DIR=numba_cache),
        measure_best_of_three(*fit, NUMBA_CACHE_DIR=numba_cache),
    )
    yield compare_to_limit("compiling, in the first `fit`", corpus, cold_seconds - warm_seconds, 15)
    yield compare_to_limit("`fit` on 100 documents", corpus, warm_seconds, 3)


def measure_cached_commands(corpus: str, output_directory: Path) -> Iterator[Row]:
    fit = build_fit_command(corpora.get_path(corpus), output_directory, "--topics", 100)
    measure_command(*fit)
    yield compare_to_limit("`fit`, fully cached", corpus, measure_best_of_three(*fit), 1.5)
    yield compare_to_limit(
        "`search`", corpus, measure_best_of_three(EXECUTABLE, "search", output_directory, "space shuttle launch"), 1.5
    )
