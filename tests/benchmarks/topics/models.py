"""`lsi` against gensim's at equal error, `plsi`'s likelihood, and the calibration of credible intervals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import (
    Options,
    Row,
    Timer,
    compare_times,
    compare_to_limit,
    is_available,
    log_message,
)
from tests.peers import call_in_gensim
from topicflow_kernels import tfidf

SIZES = {"bbc": [100], "20newsgroups": [100, 300]}
PLSI_PASSES = 200


def run_benchmark(options: Options) -> Iterator[Row]:
    for name in options.select_corpora(*SIZES):
        bow = tf.Bow.of(corpora.load_split(name).counts)
        for topics in SIZES[name] if is_available("gensim") else ():
            yield from compare_lsi(name, bow, topics)
        likelihoods = tf.train(bow, "plsi", topics=50, tempering=1, passes=PLSI_PASSES).trace["log_likelihood"]
        yield Row(
            f"plsi: passes of {PLSI_PASSES} in which the likelihood fell", name, (np.diff(likelihoods) < 0).sum(), {}
        )
    if options.select_corpora("simulated"):
        yield from measure_calibration(options.seeds)


def compare_lsi(name: str, bow: tf.Bow, topics: int) -> Iterator[Row]:
    """Compare on the same TF-IDF matrix. Our time includes the document vectors, which gensim computes on demand."""
    idf = tfidf.compute_idf(tfidf.count_document_frequencies(bow.counts), len(bow.counts))
    X = tfidf.compute_tfidf(tf.Context(), bow.counts, idf).matrix
    by_word, words = sparse.csc_matrix(X.T), dict(enumerate(bow.vocabulary))

    def compute_error(V: Any) -> float:
        """Return |X - X V V'| / |X| for orthonormal V."""
        return float(np.sqrt(1 - ((X @ V.astype(float)) ** 2).sum() / (X.data.astype(float) ** 2).sum()))

    def measure_gensim(**settings: Any) -> tuple[float, float]:
        duration, vectors = call_in_gensim(train_gensim_lsi, by_word, topics, words, **settings)
        return duration, compute_error(vectors)

    tf.train(X[:10], "lsi", topics=2)  # loads the kernel
    with Timer() as timer:
        model = tf.train(X, "lsi", topics=topics, weighting="counts", threads=1)
    our_error = compute_error(model.word_vectors)
    # gensim's defaults, then its fastest input format with enough iterations to match our error.
    streamed, streamed_error = measure_gensim(streamed=True)
    iterations = 2
    while (matched := measure_gensim(power_iters=iterations, dtype=np.float32))[1] > our_error and iterations < 10:
        log_message(
            f"gensim, {iterations} iterations: {matched[0]:.2f} s, error {matched[1]:.5f} (ours {our_error:.5f})"
        )
        iterations += 1
    task = f"lsi, {topics} directions"
    yield Row(f"{task}: error", name, 100 * our_error, {"gensim": 100 * streamed_error}, "%", 1, lower_is_better=True)
    yield compare_times(f"{task}: defaults", name, timer.seconds, {"gensim, streamed": streamed}, 2)
    yield compare_times(f"{task}: equal error", name, timer.seconds, {"gensim, float32 matrix": matched[0]}, 2)


def train_gensim_lsi(matrix, topics, words, streamed=False, **settings):
    """Return the seconds taken and the word vectors. Runs in gensim's interpreter."""
    from time import process_time

    from gensim.matutils import Sparse2Corpus
    from gensim.models import LsiModel

    start_time = process_time()
    model = LsiModel(Sparse2Corpus(matrix) if streamed else matrix, topics, words, random_seed=0, **settings)
    return process_time() - start_time, model.projection.u


def measure_calibration(seeds: int) -> Iterator[Row]:
    """Measure the intervals' coverage with default options, under which the priors are estimated."""
    scores = []
    for seed in range(seeds):
        simulation = tf.call("simulate", seed=seed)
        bow = tf.call("simulated-counts", simulation)
        model = tf.train(bow, topics=len(simulation.process.alpha))
        intervals = tf.call("credible-intervals", model, bow, words=50)
        scores.append(tf.call("recovery", model, simulation, intervals).overall)
    for quantity in "shares", "words":
        covered = 100 * np.mean([score[f"{quantity}_covered"] for score in scores])
        yield compare_to_limit(
            f"90% intervals cover {covered:.1f}% of true {quantity}: deviation", "simulated", abs(covered - 90), 3, "%"
        )
