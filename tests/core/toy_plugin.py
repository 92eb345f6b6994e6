"""Stages with no kernels, so that the framework's tests are quick and see only the framework."""

from pathlib import Path

import numpy as np
from toy_helper import fold

import topicflow as tf


@tf.stage("lines")
def lines(*, path: Path) -> tf.Corpus:
    ids, texts = zip(*(line.split(":", 1) for line in path.read_text("utf-8").splitlines()), strict=True)
    return tf.Corpus.of(texts, ids)


@tf.stage("split", per_document=True)
def split(corpus: tf.Corpus, *, stop: Path | None = None) -> tf.Tokens:
    stop_words = set(stop.read_text().split()) if stop else set()
    return tf.Tokens.of(corpus.ids, ([w for w in fold(text).split() if w not in stop_words] for text in corpus.texts))


def recount(fitted: tf.Bow | None, tokens: tf.Tokens) -> tf.Bow:
    vocabulary = (fitted or tokens).vocabulary
    rows = [[tokens.row(row).count(word) for word in vocabulary] for row in range(len(tokens.rows))]
    return tf.Bow.of(np.array(rows), vocabulary, tokens.rows.ids)


@tf.stage("count", apply=recount)
def count(tokens: tf.Tokens) -> tf.Bow:
    return recount(None, tokens)


def reapply(fitted: tf.TopicModel, bow: tf.Bow) -> tf.TopicModel:
    return fitted.replace(rows=bow.rows, row_counts=tf.Csr.of(bow.counts.dense() @ fitted.topic_word.T))


@tf.stage("guess", apply=reapply)
def guess(bow: tf.Bow, *, topics: tf.TopicCount = 2, alpha: tf.Prior = "auto", seed: int = 0) -> tf.TopicModel:
    """Draw topics at random.

    Args:
        topics: How many to draw.
    """
    topic_word = np.random.default_rng(seed).random((topics, len(bow.vocabulary)))
    return tf.TopicModel.of(bow, topic_word, bow.counts.dense() @ topic_word.T)


@tf.stage("sizes")
def sizes(model: tf.TopicModel, bow: tf.Bow) -> tf.Table:
    import pyarrow as pa

    return tf.Table(table=pa.table({"size": model.topic_totals}))


@tf.hookimpl
def topicflow_stages():
    return [lines, split, count, guess, sizes]
