"""The vectors that the index stores for each document, and the fitted transformation that computes them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

import topicflow as tf
from topicflow_kernels.tfidf import compute_idf
from topicflow_similarity.packed_rows import PackedCounts, weight_counts
from topicflow_similarity.passages import mask_function_words, narrow_integers
from topicflow_similarity.row_operations import invert_indices, normalize_l2, split_product_shards
from topicflow_similarity.topic_vectors import encode_topic_vectors, iterate_topic_counts
lazy from topicflow_similarity.context_vectors import embed_documents
lazy from topicflow_text import count_mapped_words


class DocumentVectors(tf.Artifact, stored_name="topicflow_similarity.Vectors"):
    """Matrices with one row per document. A row is zero if the document lacks that component."""

    tfidf: tf.Csr = tf.stored_field("words")
    """Unit TF-IDF vectors."""
    contexts: tf.Array
    """Unit context vectors, from `embed_documents`."""
    topics: tf.Csr
    """The square roots of a topic model's proportions, or another model's coordinates, by `encode_topic_vectors`."""
    topic_counts: tf.Csr = tf.stored_field("counts")
    """The counts or coordinates that `topics` encodes."""

    @staticmethod
    def stack_rows(parts: Sequence[DocumentVectors]) -> DocumentVectors:
        """Return the rows of all `parts`, in order."""
        if len(parts) == 1:
            return parts[0]
        return DocumentVectors(
            tfidf=tf.Csr.concat(part.tfidf for part in parts),
            contexts=np.concatenate([part.contexts for part in parts]),
            topics=tf.Csr.concat(part.topics for part in parts),
            topic_counts=tf.Csr.concat(part.topic_counts for part in parts),
        )

    def take_rows(self, rows: tf.Array) -> DocumentVectors:
        """Return the rows at these indices, in this order."""
        return DocumentVectors(
            tfidf=self.tfidf.take(rows),
            contexts=self.contexts[rows],
            topics=self.topics.take(rows),
            topic_counts=self.topic_counts.take(rows),
        )

    def __len__(self) -> int:
        return len(self.topic_counts)


class PackedVectors(tf.Artifact, stored_name="topicflow_similarity.PackedVectors"):
    """The compact form of `DocumentVectors`, which `Vectorizer.unpack` expands."""

    term_counts: PackedCounts
    contexts: tf.Array
    """int8: the direction of each context vector."""
    topic_entry_counts: tf.Array
    """The number of topics of each document. `topics` and `topic_values` hold those entries."""
    topics: tf.Array
    topic_values: tf.Array

    @classmethod
    def stack_rows(cls, parts: Sequence[PackedVectors], term_counts: tf.Csr) -> PackedVectors:
        """Return the rows of all `parts`, with `term_counts` in place of theirs."""
        names = "contexts", "topic_entry_counts", "topics", "topic_values"
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(term_counts=PackedCounts.of(term_counts, tf.Context()), **arrays)


class Vectorizer(tf.Artifact, stored_name="topicflow_similarity.Basis"):
    """The statistics of the fitted corpus, with which all documents and queries are converted to vectors."""

    languages: list[str]
    document_count: int = tf.stored_field("documents")
    terms: tf.Strings
    idf: tf.Array
    embedded_terms: tf.Array = tf.stored_field("kept")
    """The index in `terms` of each row of `term_contexts`."""
    term_contexts: tf.Array = tf.stored_field("contexts")
    center: tf.Array = tf.stored_field("centre")
    alpha: tf.Array
    """The prior of the topic model; zeros for a model with signed coordinates."""
    has_proportions: bool = tf.stored_field("has_shares")
    """Whether the model has topic proportions, as opposed to signed coordinates."""
    context_scales: tf.Array | None = None
    """If `term_contexts` is quantized, the factor of each row."""

    @cached_property
    def _context_table(self) -> tuple[tf.Array, tf.Array]:
        """The float32 term contexts, and the row of each term in them."""
        table = self.term_contexts if self.context_scales is None else self.term_contexts * self.context_scales[:, None]
        return table, invert_indices(self.embedded_terms, len(self.terms))

    def count_terms(self, ctx: tf.Context, tokens: tf.Tokens) -> tuple[tf.Csr, tf.Strings]:
        """Return the term counts of new documents, documents x (fitted terms + new terms), and the new terms."""
        columns = self.terms.find(tokens.vocabulary)
        is_content = ~mask_function_words(tokens.vocabulary)
        new_terms = np.flatnonzero(is_content & (columns < 0))
        columns[new_terms] = len(self.terms) + np.arange(len(new_terms))
        counts = count_mapped_words(tokens, np.where(is_content, columns, -1), len(self.terms) + len(new_terms), ctx)
        return counts, tokens.vocabulary.take(new_terms)

    def compute_vectors(
        self, ctx: tf.Context, counts: tf.Csr, model: tf.Model, tfidf: tf.Csr | None = None
    ) -> PackedVectors:
        """Return the vectors of the documents of `model`, given their term `counts` and, if known, their `tfidf`."""
        table, context_rows = self._context_table
        context_rows = np.pad(context_rows, (0, counts.columns - len(self.terms)), constant_values=-1)
        shards = split_product_shards(self._weight_counts(counts) if tfidf is None else tfidf)
        contexts = tf.concatenate(ctx.map(embed_documents, shards, table, context_rows, self.center), np.int8)
        topic_counts = tf.Csr.concat(iterate_topic_counts(model))
        return PackedVectors(
            term_counts=PackedCounts.of(counts, ctx),
            contexts=contexts,
            topic_entry_counts=narrow_integers(np.diff(topic_counts.indptr)),
            topics=narrow_integers(topic_counts.indices),
            topic_values=topic_counts.data,
        )

    def unpack(self, vectors: PackedVectors | DocumentVectors) -> DocumentVectors:
        """Return the vectors in the form that queries scan. Results of format 1 store that form."""
        if isinstance(vectors, DocumentVectors):
            return vectors
        indptr, topics = tf.compute_offsets(vectors.topic_entry_counts), vectors.topics.astype(np.int32)
        topic_counts = tf.Csr(indptr=indptr, indices=topics, data=vectors.topic_values, columns=len(self.alpha))
        return DocumentVectors(
            tfidf=self._weight_counts(vectors.term_counts.unpack()),
            contexts=normalize_l2(vectors.contexts.astype(np.float32)),
            topics=encode_topic_vectors(topic_counts, self.alpha, power=0.5 if self.has_proportions else 1),
            topic_counts=topic_counts,
        )

    def _weight_counts(self, counts: tf.Csr) -> tf.Csr:
        """Return the unit TF-IDF rows. A new term has the idf of a term that occurs once."""
        idf = np.concatenate([self.idf, compute_idf(np.zeros(counts.columns - len(self.terms)), self.document_count)])
        return weight_counts(counts, idf, np.empty(len(counts.data), np.float32), tf.Context())
