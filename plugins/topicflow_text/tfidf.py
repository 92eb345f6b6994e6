"""The `tf-idf` stage. Its output is not a `Bow`, so that no trainer can mistake the weights for counts."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy import pyarrow as pa

import topicflow as tf
from topicflow_kernels import tfidf

_KEYWORD_COUNT = 10


class Weights(
    tf.Artifact,
    tf.SupportsConcat,
    tf.SupportsTake,
    tf.SupportsSelectWords,
    tf.ExportsTables,
    stored_name="topicflow_text.Weights",
):
    """TF-IDF weights. A saved result lists each document's highest-weighted words.

    Attributes:
        ids: The document ids.
        vocabulary: The word of each column.
        weights: float32, shape (document_count, vocabulary_size).
        idf: The inverse document frequencies, shape (vocabulary_size,).
    """

    ids: tf.Strings
    vocabulary: tf.Strings
    weights: tf.Csr
    idf: tf.Array

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        ids, weights = tf.Strings.concat(part.ids for part in parts), tf.Csr.concat(part.weights for part in parts)
        return max(parts, key=lambda part: len(part.vocabulary)).replace(ids=ids, weights=weights)

    def take(self, documents: ArrayLike) -> Self:
        return self.replace(ids=self.ids.take(documents), weights=self.weights.take(documents))

    def select_words(self, words: tf.Array) -> Self:
        weights = tf.Csr.of(self.weights.matrix[:, words])
        return self.replace(vocabulary=self.vocabulary.take(words), weights=weights, idf=self.idf[words])

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        keywords = tf.Strings.of(_iter_keywords(self.weights, self.vocabulary.tolist()))
        return {step: pa.table({"id": self.ids.to_arrow(), "keywords": keywords.to_arrow()})}

    def get_alignment(self) -> dict[str, tf.Strings]:
        return {"documents": self.ids, "vocabulary": self.vocabulary}

    def format_summary(self) -> str:
        return f"{len(self.ids):,} documents, {len(self.vocabulary):,} words"


def _apply_tfidf(
    fitted: Weights, bow: tf.Bow, ctx: tf.Context, *, frequency: tfidf.TermFrequency, normalize: bool
) -> Weights:
    idf = np.pad(fitted.idf, (0, len(bow.vocabulary) - len(fitted.idf)))  # words added by an update have weight 0
    weights = tfidf.compute_tfidf(ctx, tf.Csr.concat(tfidf.iter_document_counts(bow)), idf, frequency, normalize)
    return Weights(ids=bow.rows.ids, vocabulary=bow.vocabulary, weights=weights, idf=idf)


@tf.stage("tf-idf", apply=_apply_tfidf)
def compute_tfidf(
    bow: tf.Bow, ctx: tf.Context, *, frequency: tfidf.TermFrequency = "log", normalize: bool = True
) -> Weights:
    """Weight each document's words by their inverse document frequency, and list its keywords.

    Args:
        frequency: The term frequency for a count n: 1 + ln n (`log`), n (`raw`) or 1 (`binary`).
        normalize: Scale each document to unit length, so that dot products are cosine similarities.
    """
    counts = tf.Csr.concat(tfidf.iter_document_counts(bow))
    idf = tfidf.compute_idf(tfidf.count_document_frequencies(counts), len(counts))
    weights = tfidf.compute_tfidf(ctx, counts, idf, frequency, normalize)
    return Weights(ids=bow.rows.ids, vocabulary=bow.vocabulary, weights=weights, idf=idf)


def _iter_keywords(weights: tf.Csr, vocabulary: list[str]) -> Iterator[str]:
    """Yield each row's `_KEYWORD_COUNT` highest-weighted words, joined by spaces."""
    for shard in weights.split_shards():
        ranked_words = shard.indices[np.lexsort((-shard.data, shard.get_entry_rows()))].tolist()
        for start, stop in pairwise(shard.indptr.tolist()):
            yield " ".join(vocabulary[word] for word in ranked_words[start : min(stop, start + _KEYWORD_COUNT)])
