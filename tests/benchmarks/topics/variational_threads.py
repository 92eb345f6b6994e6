"""Wall time of `lda-variational` on two threads against one. It needs two idle cores."""

from collections.abc import Iterator
from functools import partial

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import Options, Row, compare_times, measure_seconds

SLOW = True


def run_benchmark(options: Options) -> Iterator[Row]:
    for corpus in options.select_corpora("stackoverflow", "20newsgroups"):
        bow = tf.Bow.of(corpora.load_split(corpus).counts)
        for topics in 20, 100:
            train = partial(tf.train, bow, "lda-variational", topics=topics)
            one, two = (measure_seconds(partial(train, threads=count), repeats=3, wall=True) for count in (1, 2))
            yield compare_times(f"{topics} topics, two threads", corpus, two, {"one thread": one})
