"""Text to bag-of-words against CountVectorizer, and phrases against gensim's."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.commands import EXECUTABLE, measure_command
from tests.benchmarks.support.harness import (
    SINGLE_THREAD_ENVIRONMENT,
    Options,
    Row,
    compare_times,
    filter_available,
    measure_seconds,
)
from tests.peers import call_in_gensim
from topicflow_text import build_bag_of_words, join_phrases, tokenize

COUNT_VECTORIZER_SCRIPT = """
import json, sys
from sklearn.feature_extraction.text import CountVectorizer
CountVectorizer().fit_transform(json.loads(line)["text"] for line in open(sys.argv[1], encoding="utf-8"))
"""


def build_our_bow(texts: list[str]) -> tf.Bow:
    return build_bag_of_words(tokenize(tf.Corpus.of(texts), tf.Context()), tf.Context())


def run_count_vectorizer(texts: list[str]) -> object:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer().fit_transform(texts)


def compare_commands(corpus: str, texts: list[str], repeats: int) -> Row:
    """Time new processes that read JSON Lines and count on one thread. Ours also saves a result."""
    with tempfile.TemporaryDirectory() as directory:
        source, workflow = Path(directory, "texts.jsonl"), Path(directory, "workflow.yaml")
        source.write_text("".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts), "utf-8")
        steps = {
            "docs": {"use": "read", "path": source.name},
            "tokens": {"use": "tokenize"},
            "bow": {"use": "bag-of-words"},
        }
        workflow.write_text(json.dumps({"version": 1, "steps": steps}))
        measure = partial(measure_command, **SINGLE_THREAD_ENVIRONMENT)
        command = EXECUTABLE, "run", workflow, "--no-cache", "--threads", 1, "--out"
        ours = min(measure(*command, Path(directory, str(repeat))) for repeat in range(repeats))
        peer_command = sys.executable, "-c", COUNT_VECTORIZER_SCRIPT, source
        peers = {peer: measure(*peer_command, repeats=repeats) for peer in filter_available(["sklearn"])}
    return compare_times("the same as whole commands", corpus, ours, peers, 5)


def measure_gensim_phrases(rows):
    """Return the seconds taken to learn and apply phrases. Runs in gensim's interpreter."""
    from time import process_time

    from gensim.models import Phrases

    start_time = process_time()
    model = Phrases(rows, min_count=5, threshold=0.5, scoring="npmi")
    for row in rows:
        model[row]
    return process_time() - start_time


def run_benchmark(options: Options) -> Iterator[Row]:
    """Time fitting plus transforming. Both tools start from the same Python strings or tokens."""
    build_our_bow(["This loads the kernels."])
    for name in options.select_corpora("20newsgroups", "imdb"):
        texts, repeats = corpora.load_texts(name), 1 if name == "imdb" else 3
        peers = {
            peer: measure_seconds(partial(run_count_vectorizer, texts), repeats=repeats)
            for peer in filter_available(["sklearn"])
        }
        yield compare_times(
            "text to bag-of-words", name, measure_seconds(partial(build_our_bow, texts), repeats=repeats), peers, 5
        )
        yield compare_commands(name, texts, repeats)

        tokens = tokenize(tf.Corpus.of(texts), tf.Context())
        rows = [tokens.row(index) for index in range(len(tokens.rows))]
        peers = {peer: call_in_gensim(measure_gensim_phrases, rows) for peer in filter_available(["gensim"])}
        yield compare_times(
            "phrases", name, measure_seconds(partial(join_phrases, tokens, tf.Context(), passes=1)), peers, 5
        )
