"""The hierarchical Dirichlet process: how many planted topics it finds, and its time to tomotopy's perplexity."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.curves import build_curve, get_time_to_goal
from tests.benchmarks.support.harness import Options, Row, Timer, compare_times, compare_to_limit, is_available
from tests.benchmarks.support.peer_trainers import Snapshot
from tests.benchmarks.support.scoring import BETA

PLANTED_TOPIC_COUNTS = [5, 10, 25, 50]
RELATIVE_TOLERANCE = 0.1
PEER_SWEEPS = {"bbc": [25, 50, 75], "stackoverflow": [25, 50, 100]}
PEER_INITIAL_TOPICS = [2, 100]  # its default, and a start that suits long documents better
OUR_SWEEPS = [5, 10, 20, 40, 80, 160, 320]


def run_benchmark(options: Options) -> Iterator[Row]:
    for topics in PLANTED_TOPIC_COUNTS if options.select_corpora("planted") else ():
        topic_counts = [
            tf.train(generate_planted_counts(topics, seed), "hdp", seed=seed).topics for seed in range(options.seeds)
        ]
        task = f"hdp finds {', '.join(map(str, topic_counts))} of {topics} topics; largest ratio of the counts"
        yield compare_to_limit(
            task, "planted", max(max(topic_counts) / topics, topics / min(topic_counts)), 1 + RELATIVE_TOLERANCE, ""
        )
    if not is_available("tomotopy"):
        return
    for corpus in options.select_corpora(*PEER_SWEEPS):
        split = corpora.load_split(corpus)
        peer_results = (
            build_curve(train_tomotopy(split, initial, PEER_SWEEPS[corpus]), split) for initial in PEER_INITIAL_TOPICS
        )
        best = min(chain(*peer_results), key=lambda point: point.perplexity)
        our_result = get_time_to_goal(best.perplexity, build_curve(train_ours(split), split, best.perplexity))
        task = f"hdp, time to perplexity {best.perplexity:,.0f} (tomotopy's best, at {best.effort:,} sweeps)"
        yield compare_times(task, corpus, our_result, {"tomotopy": best.seconds}, target=3)


def generate_planted_counts(topics: int, seed: int) -> np.ndarray:
    """Return counts for 2,000 documents of about 100 tokens, from topics whose sizes span a factor of 4."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.geomspace(1, 4, topics) / topics, 2000)
    return rng.multinomial(rng.poisson(100, 2000), shares @ rng.dirichlet(np.full(2000, 0.03), topics))


def train_ours(split: corpora.Split) -> Iterator[Snapshot]:
    """Time a complete `tf.train` call for each effort, after a warm-up call that compiles or loads the kernels."""
    tf.train(split.counts, "hdp", sweeps=1)
    for sweeps in OUR_SWEEPS:
        with Timer() as timer:
            model = tf.train(split.counts, "hdp", beta=BETA, sweeps=sweeps, seed=1, threads=1)
        yield Snapshot(sweeps, timer.seconds, model.topic_word)


def train_tomotopy(split: corpora.Split, initial_topics: int, efforts: list[int]) -> Iterator[Snapshot]:
    from tomotopy import HDPModel

    model, timer = HDPModel(initial_k=initial_topics, eta=BETA, seed=1), Timer()
    for words in split.decode_words(split.train):
        model.add_doc(words)
    for sweeps in efforts:
        with timer:
            model.train(sweeps - model.global_step, workers=1)
        live = [model.get_topic_word_dist(topic) for topic in range(model.k) if model.is_live_topic(topic)]
        yield Snapshot(sweeps, timer.seconds, split.align_columns(np.array(live), list(model.used_vocabs)))
