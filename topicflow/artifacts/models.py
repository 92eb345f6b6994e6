"""The artifacts that trainers produce."""

from collections.abc import Iterable
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from topicflow.artifacts.arrays import Array, compute_shard_bounds, concatenate
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.protocols import SupportsConcat, SupportsSelectWords, SupportsTake
from topicflow.artifacts.row_map import Rows
from topicflow.artifacts.sparse import Csr
from topicflow.artifacts.strings import Strings
from topicflow.errors import UserError
from topicflow.formatting import format_count

MIN_PRIOR = 1e-12
"""Smaller priors are raised to this wherever a probability must be positive."""
_SHARD_CELLS = 1 << 22


class DocumentVectors(Artifact, stored_name="topicflow.DocumentVectors"):
    """Base class of the artifacts that give each document a vector, with or without a vocabulary."""

    rows: Rows

    def get_vectors(self, documents: ArrayLike | None = None) -> Array:
        """Return documents x dimensions, for the documents at these indices or for all."""
        raise NotImplementedError

    def get_alignment(self) -> dict[str, Strings]:
        return {"documents": self.rows.ids}


class Model(DocumentVectors, stored_name="topicflow.Model"):
    """Document vectors whose dimensions are topics over a vocabulary. For probabilities, ask for a `TopicModel`."""

    vocabulary: Strings

    @property
    def topics(self) -> int:
        """The number of topics."""
        raise NotImplementedError

    def get_alignment(self) -> dict[str, Strings]:
        return {"documents": self.rows.ids, "vocabulary": self.vocabulary}

    def format_summary(self) -> str:
        return format_count(self.topics, "topic")


class TopicModel(Model, SupportsConcat, SupportsTake, SupportsSelectWords, stored_name="topicflow.TopicModel"):
    """Topics as (expected) counts and priors, from any trainer.

    phi[k, w] is proportional to word_counts[w, k] + beta, and theta[d, k] to document d's prior plus row_counts[r, k]
    summed over its rows. A subclass whose prior differs by document overrides `get_document_priors`, and one whose
    topics differ by document, such as over time, overrides `predict_words`. Inference is the trainer's `apply=`.
    """

    word_counts: Csr
    """Vocabulary x topics."""
    row_counts: Csr
    """Rows x topics."""
    alpha: Array
    """The prior weight of each topic in a document. If it differs by document, this is its mean."""
    beta: float
    """The prior weight of a word in a topic."""
    assignments: Array | None = None
    """uint16: each token's topic, in the order of `np.repeat(bow.counts.indices, bow.counts.data)`."""
    names: list[str] = field(default_factory=list)
    """The names of the seeded topics, which come first."""
    trace: dict[str, list[float]] = field(default_factory=dict)
    """Convergence: `step` (the sweep or pass), `log_likelihood` (per token), and any series that the trainer adds."""
    learned: dict[str, Any] = field(default_factory=dict)
    """Any other state that the trainer needs for new text."""

    @classmethod
    def of(
        cls, bow: Bow, topic_word: Array, row_topic: Array, alpha: float = 0.01, beta: float = 1e-6, **fields: Any
    ) -> Self:
        """Build a model from non-negative weights of any scale.

        Args:
            bow: The counts that the model describes.
            topic_word: Topics x vocabulary.
            row_topic: Rows of `bow` x topics.
            alpha: The prior weight of each topic in a document.
            beta: The prior weight of each word in a topic.
            **fields: The fields that a subclass adds.
        """
        row_counts = normalize_rows(row_topic) * bow.counts.sum_rows()[:, None]
        word_counts = normalize_rows(topic_word).T * np.maximum(row_counts.sum(0), 1)
        return cls(
            rows=bow.rows,
            vocabulary=bow.vocabulary,
            word_counts=Csr.of(word_counts.astype(np.float32)),
            row_counts=Csr.of(row_counts.astype(np.float32)),
            alpha=np.full(len(topic_word), alpha),
            beta=beta,
            **fields,
        )

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        """Return the topics of the last part with the documents of all `parts`."""
        parts = list(parts)
        counts = Csr.concat(part.row_counts.replace(data=part.row_counts.data.astype(np.float32)) for part in parts)
        return parts[-1].replace(rows=Rows.concat(part.rows for part in parts), row_counts=counts, assignments=None)

    def take(self, documents: ArrayLike) -> Self:
        rows, row_indices = self.rows.select_documents(documents)
        return self.replace(rows=rows, row_counts=self.row_counts.take(row_indices), assignments=None)

    def select_words(self, words: Array) -> Self:
        counts = self.word_counts.take(words)
        return self.replace(vocabulary=self.vocabulary.take(words), word_counts=counts, assignments=None)

    def combine_topics(self, weights: Array) -> Self:
        """Return the model whose topic j has the fraction `weights[k, j]` of the tokens and the prior of each topic k.

        Args:
            weights: Current topics x new topics. A row of zeros drops its topic.
        """

        def combine(counts: Csr) -> Csr:
            return Csr.of(counts.matrix.astype(np.float32) @ Csr.of(weights.astype(np.float32)).matrix)

        return self.replace(
            word_counts=combine(self.word_counts),
            row_counts=combine(self.row_counts),
            alpha=self.alpha @ weights,
            assignments=None,
            names=[],
        )

    def map_topics(self, topic_map: list[int]) -> Self:
        """Return the model in which each topic k has become `topic_map[k]`, or has been dropped if that is -1."""
        return self.combine_topics(np.equal.outer(topic_map, np.arange(max(topic_map) + 1)).astype(np.float64))

    def infer(self, documents: Any) -> Array:
        """Return documents x topics for a matrix of counts, token lists or texts. Only for a model from `tf.train`."""
        return self._get_result().infer(documents)

    def save(self, directory: str | Path) -> None:
        """Write a result that `tf.load` opens. Only for a model from `tf.train`."""
        self._get_result().save(directory)

    def _get_result(self) -> Any:
        if "_create_result" not in vars(self):
            raise UserError("this model was not returned by tf.train; call `infer` or `save` on its result")
        return vars(self)["_create_result"]()

    @property
    def topics(self) -> int:
        return len(self.alpha)

    @cached_property
    def topic_totals(self) -> Array:
        """The number of tokens in each topic."""
        return self.word_counts.sum_columns()

    @cached_property
    def topic_shares(self) -> Array:
        """Each topic's share of the tokens of the current documents, in which duplicates count each time."""
        if not len(self.row_counts.data):
            return normalize_rows(self.topic_totals)
        copy_counts, shares = np.bincount(self.rows.original, minlength=len(self.rows.ids)), np.zeros(self.topics)
        for start, stop in compute_shard_bounds(self.row_counts.indptr, _SHARD_CELLS):
            shard = self.row_counts.slice(start, stop)
            weights = np.repeat(copy_counts[self.rows.document[start:stop]], np.diff(shard.indptr))
            shares += np.bincount(shard.indices, shard.data * weights, self.topics)
        return normalize_rows(shares)

    @cached_property
    def trained_shares(self) -> Array:
        """Each topic's share of the tokens that the topics were trained on. Updates do not change it."""
        return normalize_rows(self.topic_totals)

    @cached_property
    def document_lengths(self) -> Array:
        """The number of modelled tokens in each document. With none, its shares equal the prior."""
        return self.rows.sum_by_document(self.row_counts.sum_rows())

    @cached_property
    def topic_word(self) -> Array:
        """phi: topics x vocabulary."""
        return normalize_rows(np.ascontiguousarray(self.word_counts.dense().T) + self.beta)

    @cached_property
    def doc_topic(self) -> Array:
        """theta: documents x topics. `get_vectors` computes a subset."""
        return self.get_vectors()

    def get_document_counts(self, documents: ArrayLike | None = None) -> Array:
        """Return documents x topics: the counts without the prior, for the documents at these indices or for all."""
        rows, offsets = self.rows.get_document_rows(documents)
        counts, document_count = self.row_counts.take(rows), len(offsets) - 1
        row_starts = np.repeat(np.arange(document_count) * self.topics, np.diff(counts.indptr[offsets]))
        cells = np.bincount(row_starts + counts.indices, counts.data, document_count * self.topics)
        return cells.reshape(document_count, self.topics)

    def get_document_priors(self, documents: ArrayLike | None = None) -> Array:
        """Return the prior topic weights of these documents, or of all, broadcastable to documents x topics."""
        return self.alpha

    def get_vectors(self, documents: ArrayLike | None = None) -> Array:
        return normalize_rows(self.get_document_counts(documents) + self.get_document_priors(documents))

    def predict_words(self, counts: Csr) -> Array:
        """Return the predictive probability, the sum over k of theta[d, k] phi[k, w], of each entry (d, w).

        Args:
            counts: Documents x vocabulary, with a row for each document of this model.
        """
        beta = max(self.beta, MIN_PRIOR)
        normalizers = self.topic_totals + len(self.vocabulary) * beta
        probabilities = []
        for start, stop in compute_shard_bounds(
            counts.indptr + np.arange(len(counts) + 1), _SHARD_CELLS // self.topics
        ):
            shard, weights = counts.slice(start, stop), self.get_vectors(np.arange(start, stop)) / normalizers
            documents, word_counts = shard.get_entry_rows(), self.word_counts.take(shard.indices)
            entries = word_counts.get_entry_rows()
            terms = word_counts.data * weights[documents[entries], word_counts.indices]
            probabilities.append(np.bincount(entries, terms, len(documents)) + beta * weights.sum(1)[documents])
        return np.concatenate(probabilities)


class Projection(Model, SupportsConcat, SupportsTake, SupportsSelectWords, stored_name="topicflow.Projection"):
    """Signed directions in word space, such as those of LSI, and each document's coordinates along them."""

    word_vectors: Array
    """Vocabulary x topics."""
    document_vectors: Array
    """Documents x topics."""
    learned: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        vectors = concatenate((part.document_vectors for part in parts), parts[0].document_vectors.dtype)
        return parts[-1].replace(rows=Rows.concat(part.rows for part in parts), document_vectors=vectors)

    def take(self, documents: ArrayLike) -> Self:
        return self.replace(rows=self.rows.select_documents(documents)[0], document_vectors=self.get_vectors(documents))

    def select_words(self, words: Array) -> Self:
        return self.replace(vocabulary=self.vocabulary.take(words), word_vectors=self.word_vectors[words])

    @property
    def topics(self) -> int:
        return int(self.word_vectors.shape[1])

    def get_vectors(self, documents: ArrayLike | None = None) -> Array:
        return self.document_vectors if documents is None else self.document_vectors[np.asarray(documents, np.int64)]


def normalize_rows(weights: Array) -> Array:
    """Return `weights` scaled to sum to 1 along the last axis, as float64. A row of zeros becomes uniform."""
    totals = weights.sum(-1, keepdims=True, dtype=np.float64)
    if (totals > 0).all():
        return weights / totals
    return np.divide(weights, totals, out=np.full(weights.shape, 1 / weights.shape[-1]), where=totals > 0)
