"""Coherence against gensim's CoherenceModel: the same tokens, top words and values, each on one core."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import Options, Row, compare_times, is_available, measure_seconds
from tests.peers import call_in_gensim

TOPICS = 20


def run_benchmark(options: Options) -> Iterator[Row]:
    for corpus in options.select_corpora("20newsgroups") if is_available("gensim") else ():
        documents = tf.Corpus.of(corpora.load_texts(corpus))
        tokens = tf.call("tokenize", documents, passage_words=None)
        bow = tf.call("bag-of-words", tokens)
        model = tf.train(bow, topics=TOPICS, sweeps=50)
        evaluate = partial(tf.call, "evaluate", model, bow, tokens, held_out=0, windows="gensim", threads=1)
        # One call computes both measures and all other scores; each row reports its full time.
        scores, our_seconds = evaluate().scores, measure_seconds(evaluate, repeats=3)
        texts = [tokens.row(index) for index in range(len(tokens.rows))]
        for measure, name in ("c_v", "C_v"), ("c_npmi", "NPMI"):
            expected, peer_seconds = call_in_gensim(compute_gensim_coherence, measure, tf.top_words(model), texts)
            np.testing.assert_allclose(scores[measure], expected, atol=1e-6)
            yield compare_times(f"{name} of {TOPICS} topics", corpus, our_seconds, {"gensim": peer_seconds}, target=20)


def compute_gensim_coherence(measure, topics, texts):
    """Return each topic's coherence and the seconds taken, excluding the dictionary. Runs in gensim's interpreter."""
    from time import process_time

    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    dictionary = Dictionary(texts)
    start_time = process_time()
    model = CoherenceModel(topics=topics, texts=texts, dictionary=dictionary, coherence=measure, processes=1)
    return model.get_coherence_per_topic(), process_time() - start_time
