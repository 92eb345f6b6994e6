"""Inference on new documents. Every tool is given the same topics, and is scored on the shares that it infers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora, trainers
from tests.benchmarks.support.curves import MARGIN, Point, get_time_to_goal
from tests.benchmarks.support.harness import Options, Row, Timer, compare_times, filter_available, is_available
from tests.benchmarks.support.peer_trainers import Job, create_tomotopy_model, get_gensim_options
from tests.benchmarks.support.scoring import BETA, compute_perplexity
from tests.peers import call_in_gensim
from topicflow_kernels.inference import MAX_SWEEPS

SWEEPS = 50
# Each list ends at the peer's default, whose time counts for a peer that never matches our perplexity.
ITERATIONS = {"tomotopy": [2, 5, 10, 20, 50, 100], "gensim": [1, 2, 5, 10, 20, 50]}
OUR_SWEEPS = [1, 2, 3, 5, MAX_SWEEPS]

Inference = Callable[[int, Timer], np.ndarray]


def run_benchmark(options: Options) -> Iterator[Row]:
    for corpus in options.select_corpora("20newsgroups", "nips", "stackoverflow"):
        yield from compare_inference(corpus)


def compare_inference(corpus: str) -> Iterator[Row]:
    if not is_available("tomotopy"):
        return
    job = Job(corpora.load_split(corpus), 100, [SWEEPS])
    source = create_tomotopy_model(job)  # tomotopy cannot import topics, so it trains them for all tools
    source.train(SWEEPS, workers=1)
    weights = np.array([source.get_topic_word_dist(topic, normalize=False) for topic in range(job.topics)])
    counts = np.rint(job.split.align_columns(weights, list(source.used_vocabs)) - BETA)
    score = partial(compute_perplexity, counts + BETA, job.split)

    model = trainers.train_model("plain Gibbs", job, 1).replace(word_counts=tf.Csr.of(counts.T.astype(np.float32)))
    tools = {"tomotopy": partial(infer_tomotopy, source, job), "gensim": partial(infer_gensim, counts, job)}
    curves = {
        peer: [measure_point(tools[peer], n, score) for n in ITERATIONS[peer]] for peer in filter_available(tools)
    }
    infer = partial(trainers.infer_shares, model, tf.Bow.of(job.split.count_words(job.split.observed)))
    our_result = [measure_point(infer, sweeps, score, repeats=3) for sweeps in OUR_SWEEPS]

    default, goal = our_result[-1], MARGIN * our_result[-1].perplexity
    times = {peer: min(get_time_to_goal(goal, curve), curve[-1].seconds) for peer, curve in curves.items()}
    yield compare_times(
        f"inference, each tool to perplexity {goal:,.0f}", corpus, get_time_to_goal(goal, our_result), times, target=10
    )
    defaults = {peer: curve[-1].seconds for peer, curve in curves.items()}
    yield compare_times("inference, each tool's defaults", corpus, default.seconds, defaults)
    best = {peer: min(point.perplexity for point in curve) for peer, curve in curves.items()}
    yield Row("inference, perplexity", corpus, default.perplexity, best, target=1 / MARGIN, lower_is_better=True)


def measure_point(infer: Inference, iterations: int, score: Callable[[np.ndarray], float], repeats: int = 1) -> Point:
    """Return the minimum time of `repeats` runs and the perplexity. The first run also loads the kernels."""
    timers = [Timer() for _ in range(repeats)]
    *_, shares = (infer(iterations, timer) for timer in timers)
    return Point(iterations, min(timer.seconds for timer in timers), score(shares))


def infer_tomotopy(model: Any, job: Job, iterations: int, timer: Timer) -> np.ndarray:
    """Without `together`, tomotopy spends milliseconds on each document, however few the iterations."""
    documents = [model.make_doc(words) for words in job.split.decode_words(job.split.observed)]
    with timer:
        return np.array(model.infer(documents, iterations, workers=1, together=True)[0])


def infer_gensim(counts: np.ndarray, job: Job, iterations: int, timer: Timer) -> np.ndarray:
    options = get_gensim_options(job) | {"iterations": iterations}
    shares, duration = call_in_gensim(run_gensim_inference, counts, job.split.count_words(job.split.observed), options)
    timer.seconds += duration
    return shares


def run_gensim_inference(topic_word_counts, document_counts, options):
    """Return the documents' unnormalized topic shares and the seconds taken. Runs in gensim's interpreter."""
    from time import process_time

    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    model, documents = LdaModel(**options), list(Sparse2Corpus(document_counts, documents_columns=False))
    model.state.sstats[:] = topic_word_counts
    model.sync_state()
    start_time = process_time()
    return model.inference(documents)[0], process_time() - start_time
