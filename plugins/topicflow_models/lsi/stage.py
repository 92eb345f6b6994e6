"""The `lsi` stage: a truncated SVD of the document-term matrix."""

from typing import Literal, Self

import numpy as np
lazy import pyarrow as pa

import topicflow as tf
from topicflow_kernels.inference import align_counts
from topicflow_kernels.tfidf import compute_idf, compute_tfidf, count_document_frequencies, iter_document_counts
from topicflow_kernels.validation import check_corpus
lazy from topicflow_models.lsi.svd import compute_components, project_rows

_TOP_WORD_COUNT = 10


class Lsi(tf.Projection, tf.ExportsTables, stored_name="topicflow_models.Lsi"):
    """The decomposition X ~ U S V', where `word_vectors` is V and `document_vectors` is X V."""

    singular_values: tf.Array
    """Shape (topics,), in descending order."""
    squared_norm: float = tf.stored_field("energy")
    """The squared Frobenius norm of X."""
    idf: tf.Array | None
    """Shape (vocabulary,), or None if X holds unweighted counts."""

    @property
    def explained(self) -> tf.Array:
        """Shape (topics,): each component's fraction of `squared_norm`."""
        return self.singular_values**2 / self.squared_norm

    def select_words(self, words: tf.Array) -> Self:
        return super().select_words(words).replace(idf=None if self.idf is None else self.idf[words])

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        columns = {
            "topic": np.arange(self.topics),
            "singular_value": self.singular_values.round(6),
            "explained": self.explained.round(6),
            "positive_words": [self._format_positive_words(component) for component in self.word_vectors.T],
            "negative_words": [self._format_positive_words(-component) for component in self.word_vectors.T],
        }
        return {f"{step}_directions": pa.table(columns)}

    def format_summary(self) -> str:
        return f"{tf.format_count(self.topics, 'direction')}, {self.explained.sum():.1%} explained"

    def _format_positive_words(self, component: tf.Array) -> str:
        words = np.flatnonzero(component > 0)
        return ", ".join(self.vocabulary.take(words[np.argsort(-component[words], kind="stable")[:_TOP_WORD_COUNT]]))


def _apply_lsi(fitted: Lsi, bow: tf.Bow, ctx: tf.Context) -> Lsi:
    counts = tf.Csr.concat(iter_document_counts(bow.replace(counts=align_counts(fitted, bow, ctx))))
    vectors = project_rows(_weight_counts(counts, fitted.idf, ctx), fitted.word_vectors, ctx)
    return fitted.replace(rows=bow.rows, document_vectors=vectors)


@tf.stage("lsi", apply=_apply_lsi)
def train_lsi(
    bow: tf.Bow,
    ctx: tf.Context,
    *,
    topics: tf.TopicCount = 100,
    weighting: Literal["tf-idf", "counts"] = "tf-idf",
    passes: tf.Count | Literal["exact"] = 3,
    seed: tf.Seed = 0,
) -> Lsi:
    """Compute signed document and word vectors by a truncated SVD, for similarity and search.

    Args:
        topics: Number of directions to keep, at most the rank of the matrix.
        weighting: `tf-idf` is (1 + ln n) idf with documents scaled to unit length; `counts` applies no weighting.
        passes: Iterations of the randomized SVD; more are more accurate. `exact` uses SciPy's ARPACK instead.
        seed: Random seed for the initialization.
    """
    check_corpus(bow, 1, ctx)
    counts = tf.Csr.concat(iter_document_counts(bow))
    idf = compute_idf(count_document_frequencies(counts), len(counts)) if weighting == "tf-idf" else None
    X = _weight_counts(counts, idf, ctx)
    V = compute_components(X, min(topics, *X.shape), passes, seed, ctx)
    if V.shape[1] < topics:
        ctx.note(f"`topics` is {topics:,}, but the documents span only {tf.format_count(V.shape[1], 'direction')}.")
    vectors = project_rows(X, V, ctx)
    singular_values = np.sqrt(np.einsum("dk,dk->k", vectors, vectors, dtype=np.float64))
    order = np.argsort(-singular_values, kind="stable")  # the randomized SVD may swap nearly equal values
    return Lsi(
        rows=bow.rows,
        vocabulary=bow.vocabulary,
        word_vectors=V.take(order, 1),
        document_vectors=vectors.take(order, 1),
        singular_values=singular_values[order],
        squared_norm=float(np.einsum("i,i", X.data, X.data, dtype=np.float64)),
        idf=idf,
    )


def _weight_counts(counts: tf.Csr, idf: tf.Array | None, ctx: tf.Context) -> tf.Csr:
    return counts.replace(data=counts.data.astype(np.float32)) if idf is None else compute_tfidf(ctx, counts, idf)
