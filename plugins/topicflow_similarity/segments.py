"""The segments of a similarity index, and a view of their vectors as one matrix."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

import topicflow as tf
from topicflow_similarity.vectors import DocumentVectors, PackedVectors, Vectorizer


class Segment(tf.Artifact, stored_name="topicflow_similarity.Segment"):
    """The documents of one fit or one update."""

    ids: tf.Strings
    vectors: PackedVectors | DocumentVectors
    new_terms: tf.Strings
    """The terms of the columns of `vectors` that follow the fitted vocabulary."""


def merge_segments(segments: Sequence[Segment]) -> list[Segment]:
    """Return equivalent segments: those of format 1, which come first, and one that merges all others."""
    parts = [segment.vectors for segment in segments if isinstance(segment.vectors, PackedVectors)]
    if len(parts) < 2:
        return list(segments)
    unpacked, packed = segments[: -len(parts)], segments[-len(parts) :]
    fitted_count = parts[0].term_counts.columns - len(packed[0].new_terms)
    new_terms = tf.Strings.of(dict.fromkeys(term for segment in packed for term in segment.new_terms))

    def map_columns(segment: Segment, part: PackedVectors) -> tf.Csr:
        counts, new_columns = part.term_counts.unpack(), fitted_count + new_terms.find(segment.new_terms)
        indices = np.concatenate([np.arange(fitted_count, dtype=np.int32), new_columns])[counts.indices]
        order = np.argsort(counts.get_entry_rows() << 32 | indices, kind="stable")
        return counts.replace(indices=indices[order], data=counts.data[order], columns=fitted_count + len(new_terms))

    vectors = PackedVectors.stack_rows(parts, tf.Csr.concat(map(map_columns, packed, parts, strict=True)))
    ids = tf.Strings.concat(segment.ids for segment in packed)
    return [*unpacked, Segment(ids=ids, vectors=vectors, new_terms=new_terms)]


class VectorStore:
    """The vectors of all segments, with global document indices and a common set of term columns.

    Attributes:
        offsets: The index of each segment's first document, followed by the document count.
    """

    def __init__(self, vectorizer: Vectorizer, segments: list[Segment]) -> None:
        self.vectorizer, self._segments = vectorizer, segments
        self.offsets = tf.compute_offsets([len(segment.ids) for segment in segments])

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def added_term_columns(self) -> dict[str, int]:
        """The column of each term that an update added."""
        terms = dict.fromkeys(term for segment in self._segments for term in segment.new_terms)
        return {term: column for column, term in enumerate(terms, len(self.vectorizer.terms))}

    @cached_property
    def segment_vectors(self) -> list[DocumentVectors]:
        """The vectors of each segment, over the common columns."""
        return [
            self.align_columns(self.vectorizer.unpack(segment.vectors), segment.new_terms) for segment in self._segments
        ]

    @property
    def term_count(self) -> int:
        """The number of fitted and added terms."""
        return len(self.vectorizer.terms) + len(self.added_term_columns)

    def find_unknown_terms(self, terms: Collection[str]) -> list[str]:
        """Return those of `terms` that occur in no indexed document."""
        columns = zip(terms, self.vectorizer.terms.find(terms), strict=True)
        return [term for term, column in columns if column < 0 and term not in self.added_term_columns]

    def align_columns(self, vectors: DocumentVectors, new_terms: tf.Strings) -> DocumentVectors:
        """Return `vectors` with the TF-IDF columns of `new_terms` mapped to the common columns.

        Terms that no segment has share the column `term_count`, which is empty in every indexed document.
        """
        if not len(new_terms):
            return vectors
        tfidf, unknown_column = vectors.tfidf, self.term_count
        new_columns = [self.added_term_columns.get(term, unknown_column) for term in new_terms]
        columns = np.concatenate([np.arange(len(self.vectorizer.terms)), new_columns])
        indices = columns.astype(np.int32)[tfidf.indices]
        return vectors.replace(tfidf=tfidf.replace(indices=indices, columns=unknown_column + 1))

    def get_vectors(self, documents: tf.Array) -> DocumentVectors:
        """Return the vectors of the documents at these indices, in this order."""
        sorted_documents, inverse = np.unique(documents, return_inverse=True)
        parts = [vectors.take_rows(rows) for vectors, rows in self._group_by_segment(sorted_documents)]
        return DocumentVectors.stack_rows(parts).take_rows(inverse)

    def get_topic_counts(self, sorted_documents: tf.Array) -> tf.Csr:
        """Return the topic counts, documents x topics, of the documents at these ascending indices."""
        groups = self._group_by_segment(sorted_documents)
        return tf.Csr.concat(vectors.topic_counts.take(rows) for vectors, rows in groups)

    def _group_by_segment(self, sorted_documents: tf.Array) -> list[tuple[DocumentVectors, tf.Array]]:
        """Return the vectors and local rows of each segment with a requested document, and always of the first."""
        groups = np.split(sorted_documents, np.searchsorted(sorted_documents, self.offsets[1:-1]))
        return [
            (self.segment_vectors[i], group - self.offsets[i]) for i, group in enumerate(groups) if len(group) or i == 0
        ]
