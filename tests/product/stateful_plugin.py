"""Stages that support the update protocols to different degrees."""

import numpy as np

import topicflow as tf


class Copies(tf.Artifact):
    """Holds each document's text, and supports no protocol."""

    texts: tf.Strings


class AppendableCopies(Copies, tf.SupportsConcat):
    @classmethod
    def concat(cls, parts):
        return cls(texts=tf.Strings.concat(part.texts for part in parts))


class SelectableCopies(tf.Artifact, tf.SupportsConcat, tf.SupportsTake):
    ids: tf.Strings
    texts: tf.Strings

    @classmethod
    def concat(cls, parts):
        parts = list(parts)
        return cls(ids=tf.Strings.concat(p.ids for p in parts), texts=tf.Strings.concat(p.texts for p in parts))

    def take(self, documents):
        return self.replace(ids=self.ids.take(documents), texts=self.texts.take(documents))

    def get_alignment(self):
        return {"documents": self.ids}


@tf.stage("lower-case", per_document=True)
def lower_case(corpus: tf.Corpus) -> tf.Corpus:
    return corpus.map_text(str.lower)


@tf.stage("copies")
def copy_texts(corpus: tf.Corpus) -> Copies:
    return Copies(texts=corpus.texts)


@tf.stage("appendable-copies", per_document=True)
def copy_appendable(corpus: tf.Corpus) -> AppendableCopies:
    return AppendableCopies(texts=corpus.texts)


@tf.stage("selectable-copies", per_document=True)
def copy_selectable(corpus: tf.Corpus) -> SelectableCopies:
    return SelectableCopies(ids=corpus.ids, texts=corpus.texts)


def project_counts(fitted: tf.TopicModel, bow: tf.Bow) -> tf.TopicModel:
    weights = tf.normalize_rows(bow.counts.dense() @ fitted.topic_word.T) * bow.counts.sum_rows()[:, None]
    return fitted.replace(rows=bow.rows, row_counts=tf.Csr.of(weights.astype(np.float32)))


@tf.stage("theme-topics", apply=project_counts)
def count_by_theme(bow: tf.Bow, corpus: tf.Corpus, *, topics: int = 3) -> tf.TopicModel:
    """A trainer that reads metadata, and that cannot continue training."""
    themes = np.unique(corpus.metadata["theme"].to_pylist(), return_inverse=True)[1][bow.rows.document]
    row_topic = np.eye(topics)[themes % topics]
    return tf.TopicModel.of(bow, row_topic.T @ bow.counts.dense(), row_topic)


@tf.hookimpl
def topicflow_stages():
    return [lower_case, copy_texts, copy_appendable, copy_selectable, count_by_theme]
