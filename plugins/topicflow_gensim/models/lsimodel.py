"""Latent semantic indexing, computed by the stage `lsi`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import topicflow as tf

from ..interfaces import TransformationABC
from ..matutils import argsort, full2sparse
from ..storage.files import append_extension
from ..storage.saveload import load_value
from ..unsupported import require_defaults
from ..utils import FakeDict, SaveLoad
from ..vectors import Corpus, Vector, check_ids, count_ids, read_matrix, split_vector, to_bow
from .basemodel import BaseTopicModel

_DEFAULT_EXTRA_SAMPLES = 100


class Projection(SaveLoad):
    """The singular vectors `u`, of shape (words, rank), and values `s`. Both are None before training."""

    def __init__(self, u: Any = None, s: Any = None) -> None:
        self.u, self.s = u, s


class LsiModel(TransformationABC, BaseTopicModel):
    """A truncated SVD. `model[bow]` is a document's list of (topic, coordinate).

    The corpus is read once, whatever `onepass` is, and decomposed as a whole. Only a `decay` below 1 splits it, and
    then multiplies the singular values after every `chunksize` documents.
    """

    def __init__(
        self,
        corpus: Corpus | None = None,
        num_topics: int = 200,
        id2word: Mapping[int, str] | None = None,
        chunksize: int = 20000,
        decay: float = 1.0,
        distributed: bool = False,
        onepass: bool = True,
        power_iters: int = 2,
        extra_samples: int = _DEFAULT_EXTRA_SAMPLES,
        dtype: Any = np.float64,
        random_seed: int | None = None,
    ) -> None:
        require_defaults("use topicflow.run(scheduler=...)", distributed=(distributed, False))
        if corpus is None and id2word is None:
            raise ValueError("corpus and id2word are both None; one of them must give the size of the vocabulary")
        if id2word is None:
            matrix = read_matrix(corpus, None, np.float32)  # type: ignore[arg-type]
            corpus, id2word = matrix.matrix.T, FakeDict(matrix.columns)
        self.id2word, self.num_terms, self.num_topics = id2word, count_ids(id2word), int(num_topics)
        self.chunksize, self.decay, self.onepass, self.dtype = chunksize, float(decay), onepass, np.dtype(dtype)
        self.power_iters, self.extra_samples, self.random_seed = power_iters, extra_samples, random_seed
        self.projection, self.docs_processed = Projection(), 0
        if corpus is not None:
            self.add_documents(corpus)

    def __str__(self) -> str:
        return (
            f"LsiModel<num_terms={self.num_terms}, num_topics={self.num_topics}, decay={self.decay}, "
            f"chunksize={self.chunksize}>"
        )

    def __getitem__(self, bow: Any, scaled: bool = False) -> Any:
        return self._transform(bow, scaled=scaled)

    def transform_document(self, bow: Any, scaled: bool = False) -> Vector:
        """Return a document's coordinates, divided by the singular values if `scaled`."""
        words, weights = split_vector(bow, self.dtype)
        check_ids(words, self.num_terms)
        coordinates = weights @ self._get_vectors()[words]
        return full2sparse(coordinates / self.projection.s[: self.num_topics] if scaled else coordinates)

    def add_documents(self, corpus: Corpus, chunksize: int | None = None, decay: float | None = None) -> None:
        """Decompose the current approximation together with `corpus`."""
        decay, matrix = self.decay if decay is None else decay, read_matrix(corpus, self.num_terms, np.float32)
        step = max(len(matrix), 1) if decay == 1 else int(chunksize or self.chunksize)
        for start in range(0, len(matrix), step):
            self._add_rows(matrix.slice(start, start + step), decay)
        self.docs_processed += len(matrix)

    def _add_rows(self, rows: tf.Csr, decay: float) -> None:
        if self.projection.u is not None:
            summary = (self.projection.u * (decay * self.projection.s)).T.astype(np.float32)
            rows = tf.Csr.concat([tf.Csr.of(summary), rows])
        if not len(rows.data):
            return
        # The stage oversamples by itself, about as accurately as gensim's default.
        topic_count = self.num_topics + max(self.extra_samples - _DEFAULT_EXTRA_SAMPLES, 0)
        options = {"topics": topic_count, "passes": int(self.power_iters) + 1, "seed": int(self.random_seed or 0)}
        lsi = tf.train(to_bow(rows), "lsi", weighting="counts", **options)
        vectors, values = lsi.word_vectors[:, : self.num_topics], lsi.singular_values[: self.num_topics]
        self.projection = Projection(vectors.astype(self.dtype), values.astype(self.dtype))

    def _get_vectors(self) -> tf.Array:
        if self.projection.u is None:
            raise ValueError("the model has no documents with words; call add_documents(corpus) first")
        return self.projection.u[:, : self.num_topics]

    def get_topics(self) -> tf.Array:
        return self._get_vectors().T.copy()

    def show_topic(self, topicno: int, topn: int = 10) -> list[tuple[str, float]]:
        """Return the (word, weight) pairs of largest magnitude, or none if `topicno` exceeds the rank."""
        if topicno >= self._get_vectors().shape[1]:
            return []
        weights = self._get_vectors()[:, topicno]
        words = argsort(np.abs(weights), topn, reverse=True).tolist()
        return [(self.id2word[word], weights[word]) for word in words if word in self.id2word]

    def show_topics(self, num_topics: int = -1, num_words: int = 10, log: bool = False, formatted: bool = True) -> Any:
        return super().show_topics(num_topics, num_words, log, formatted)

    def _select_topics(self, topic_count: int) -> Iterable[int]:
        return range(self._get_vectors().shape[1])[: None if topic_count < 0 else topic_count]

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        if getattr(self, "projection", None) is None:
            self.projection = load_value(append_extension(path, ".projection"), mmap)
