"""The time to add documents to a large result, and the search time after many updates."""

import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.commands import EXECUTABLE, measure_command
from tests.benchmarks.support.harness import Options, Row, compare_to_limit, measure_seconds

SLOW = True
UPDATE_COUNT = 1000
MAX_DESCRIPTORS = 256


def run_benchmark(options: Options) -> Iterator[Row]:
    for corpus in options.select_corpora("imdb"):
        with tempfile.TemporaryDirectory() as directory:
            yield from measure_addition(corpus, Path(directory))
    for corpus in options.select_corpora("bbc"):
        with tempfile.TemporaryDirectory() as directory:
            yield measure_search_after_updates(corpus, Path(directory))


def measure_addition(corpus: str, directory: Path) -> Iterator[Row]:
    tf.fit(corpora.get_path(corpus), text="text", id="id").save(saved := directory / "result")
    texts = [f"{text} again" for text in corpora.load_texts(corpus)[:100]]
    seconds = measure_seconds(lambda: tf.update(saved, texts), repeats=3, wall=True)
    yield compare_to_limit("add 100 documents, in Python", corpus, seconds, 1.5)
    path = corpora.write_texts(texts, directory / "more.jsonl")
    seconds = measure_command(EXECUTABLE, "update", saved, path, "--set", "id=false", repeats=3)
    yield Row("add 100 documents, from the command line", corpus, seconds, {}, "s")


def measure_search_after_updates(corpus: str, directory: Path) -> Row:
    texts = corpora.load_texts(corpus)
    queries = [" ".join(text.split()[:6]) for text in texts[::20]]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_DESCRIPTORS, limits[1]))
    try:
        tf.fit(texts[:-UPDATE_COUNT]).save(directory / "updated")
        for text in texts[-UPDATE_COUNT:]:
            tf.update(directory / "updated", [text])
        tf.fit(texts).save(directory / "fresh")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)

    def measure_milliseconds(result: tf.Result) -> float:
        return 1000 * measure_seconds(lambda: list(map(result.search, queries)), repeats=3) / len(queries)

    updated, fresh = (measure_milliseconds(tf.load(directory / name)) for name in ("updated", "fresh"))
    return Row(f"one search after {UPDATE_COUNT:,} updates", corpus, updated, {"fresh": fresh}, "ms", 0.5, True)
