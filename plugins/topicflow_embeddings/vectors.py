"""The artifact of the `embed` stage."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array

import topicflow as tf
from topicflow_embeddings.approximate_search import Partition
from topicflow_embeddings.encoder import Encoder
from topicflow_embeddings.quantization import decode_vectors, iterate_vector_blocks
from topicflow_similarity import DenseVectors, normalize_l2

_SAMPLE_PASSAGES = 4096


class Embeddings(DenseVectors, tf.SupportsConcat, tf.SupportsTake):
    """A vector for each passage. `rows` maps the passages to documents; an empty document has none."""

    ranker = measure = "fused"

    encoder: Encoder
    codes: tf.Array
    """int8, passages x dimensions: see `quantize_rows`."""
    partition: Partition | None = None
    """For approximate search, in a large corpus."""

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        first, *_ = parts = list(parts)
        cells = [part.partition.cells for part in parts if part.partition]
        return first.replace(
            rows=tf.Rows.concat(part.rows for part in parts),
            codes=tf.concatenate((part.codes for part in parts), np.int8),
            partition=first.partition and first.partition.replace(cells=np.concatenate(cells)),
        )

    def take(self, documents: ArrayLike) -> Self:
        rows, passages = self.rows.select_documents(documents)
        partition = self.partition and self.partition.replace(cells=self.partition.cells[passages])
        return self.replace(rows=rows, codes=self.codes[passages], partition=partition)

    def get_passage_vectors(self, passages: tf.Array | slice = slice(None)) -> tf.Array:
        """Return the float32 unit vectors of the passages at these indices, or of all."""
        return decode_vectors(self.codes[passages])

    def get_vectors(self, documents: ArrayLike | None = None) -> tf.Array:
        """Return each document's mean passage vector at unit length, or zeros for an empty document."""
        passages, offsets = self.rows.get_document_rows(documents)
        shape = len(offsets) - 1, len(passages)
        membership = csr_array((np.ones(len(passages), np.float32), np.arange(len(passages)), offsets), shape)
        return normalize_l2(membership @ self.get_passage_vectors(passages))

    @cached_property
    def document_vectors(self) -> tf.Array:
        """`get_vectors()`, computed once and in bounded scratch memory."""
        blocks = np.array_split(np.arange(len(self.rows.ids)), 1 + len(self.rows) // _SAMPLE_PASSAGES)
        return tf.concatenate(map(self.get_vectors, blocks), np.float32)

    @cached_property
    def passage_vectors(self) -> tf.Array:
        """`get_passage_vectors()`, computed once and in bounded scratch memory."""
        return tf.concatenate(iterate_vector_blocks(self.codes), np.float32).reshape(self.codes.shape)

    @cached_property
    def passage_keys(self) -> tf.Array:
        """Ascending: each passage's document index in the high 32 bits, and its start offset in the low ones."""
        assert self.rows.spans is not None
        return (self.rows.document.astype(np.int64) << 32) + self.rows.spans[:, 0]

    @cached_property
    def has_text(self) -> tf.Array:
        """A boolean mask of the documents that have a passage."""
        return np.diff(self.rows.row_offsets)[self.rows.original] > 0

    @cached_property
    def mean_vector(self) -> tf.Array:
        """The float64 mean of a sample of the passage vectors."""
        sample = self.get_passage_vectors(slice(None, None, 1 + len(self.codes) // _SAMPLE_PASSAGES))
        return sample.sum(0, dtype=np.float64) / (len(sample) + 1)  # + 1 keeps its length below 1

    @property
    def mean_cosine(self) -> float:
        """The expected cosine of two random passages, which differs widely between models and between corpora."""
        return float(self.mean_vector @ self.mean_vector)

    @cached_property
    def approximate_index(self) -> Any:
        """The Faiss index of the passages, or None if search is exact."""
        return self.partition and self.partition.build_index(self.codes)

    def format_summary(self) -> str:
        return f"{tf.format_count(len(self.rows), 'passage')}, {self.encoder.model.format_summary()}"


def get_embeddings(pipeline: tf.Pipeline, feature: str) -> Embeddings:
    """Return the embeddings of `pipeline`, or raise a UserError that says that `feature` needs them."""
    if (embeddings := pipeline.find_artifact(Embeddings)) is None:
        raise tf.UserError(f"{feature} needs embeddings; fit with --embed (embed=True), or add an `embed` step")
    return embeddings
