"""Batches of similarity queries, and the words and topics that explain each hit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Protocol

import numpy as np

import topicflow as tf
from topicflow_kernels.tfidf import normalize_rows
from topicflow_kernels.top_k_heap import NO_DOCUMENT
from topicflow_similarity.segments import VectorStore
from topicflow_similarity.vectors import DocumentVectors
from topicflow_text import FUNCTION_WORD_PREFIX, located_terms, query_terms

_MAX_WORDS = 8
_MAX_TOPICS = 3
_MIN_TOPIC_OVERLAP = 0.05


class _Index(Protocol):
    @property
    def store(self) -> VectorStore: ...
    def __len__(self) -> int: ...


@dataclass
class Queries:
    """The documents to find neighbors for: either indexed ones or new ones.

    Attributes:
        index: The similarity index. Its `len` is the number of indexed documents.
        pipeline: The steps of the workflow. Lookups by type follow the index's own inputs.
        documents: The index of each query among the indexed documents, or -1 for a new one.
        corpus: The new documents, or None if the queries are indexed.
    """

    index: _Index
    pipeline: tf.Pipeline
    documents: tf.Array
    corpus: tf.Corpus | None = None

    @classmethod
    def of(cls, index: _Index, pipeline: tf.Pipeline, queries: tf.Array | tf.Corpus) -> Queries:
        """Return the batch of new documents, or of the indexed documents at these indices."""
        if isinstance(queries, tf.Corpus):
            return cls(index, pipeline, np.full(len(queries), NO_DOCUMENT, np.int64), queries)
        return cls(index, pipeline, np.asarray(queries, np.int64))

    def __len__(self) -> int:
        return len(self.documents)

    def slice(self, start: int, stop: int) -> Queries:
        """Return the queries `start:stop`."""
        if len(rows := np.arange(start, min(stop, len(self)))) == len(self):
            return self
        return self.of(
            self.index, self.pipeline, self.documents[rows] if self.corpus is None else self.corpus.take(rows)
        )

    @cached_property
    def texts(self) -> list[str]:
        """The text of each query."""
        if self.corpus is None:
            return self.pipeline.get_artifact(tf.Corpus).texts.take(self.documents).tolist()
        return self.corpus.texts.tolist()

    @cached_property
    def replayed(self) -> tf.Pipeline:
        """The steps applied to the new documents, or `pipeline` if the queries are indexed."""
        return self.pipeline if self.corpus is None else self.pipeline.replay(self.corpus)

    def get_vectors(self, artifact_type: type[tf.DocumentVectors]) -> tf.Array:
        """Return the queries' vectors in the artifact of this type, such as `tf.Model`, as queries x dimensions."""
        return self.replayed.get_artifact(artifact_type).get_vectors(self.documents if self.corpus is None else None)

    @cached_property
    def features(self) -> DocumentVectors:
        """The TF-IDF, context and topic vectors of the queries, over the columns of the index."""
        if self.corpus is None:
            return self.index.store.get_vectors(self.documents)
        return _vectorize_texts(self.index.store, self.texts, self.replayed.get_artifact(tf.Model))


def _vectorize_texts(store: VectorStore, texts: list[str], model: tf.Model) -> DocumentVectors:
    vectorizer, ctx = store.vectorizer, tf.Context()
    tokens = tf.Tokens.of(map(str, range(len(texts))), query_terms(texts, vectorizer.languages))
    counts, new_terms = vectorizer.count_terms(ctx, tokens)
    vectors = store.align_columns(vectorizer.unpack(vectorizer.compute_vectors(ctx, counts, model)), new_terms)
    # Unknown terms are dropped after normalization: they lower every cosine, but do not make a row non-empty.
    tfidf = vectors.tfidf
    is_known = tfidf.indices < store.term_count
    indptr = tf.compute_offsets(is_known)[tfidf.indptr]
    return vectors.replace(
        tfidf=tfidf.replace(indptr=indptr, indices=tfidf.indices[is_known], data=tfidf.data[is_known])
    )


def get_surface_forms(text: str, languages: Sequence[str]) -> dict[str, str]:
    """Return, for each content term of `text`, its first occurrence as it is spelled there."""
    surface_forms: dict[str, str] = {}
    for term, start, end in located_terms(text, languages):
        if not term.startswith(FUNCTION_WORD_PREFIX):
            surface_forms.setdefault(term, text[start:end])
    return surface_forms


def explain_hits(
    store: VectorStore, query: DocumentVectors, documents: tf.Array, hits: tf.Hits, surface_forms: dict[str, str]
) -> None:
    """Set the `words` and `topics` of each hit to those that it shares with the query.

    Args:
        store: The indexed vectors.
        query: The query's vectors, as one row.
        documents: The document index of each hit.
        hits: The hits, which are modified in place.
        surface_forms: The query's spelling of each term.
    """
    vectorizer, vectors = store.vectorizer, store.get_vectors(documents)
    added_terms = {column: term for term, column in store.added_term_columns.items()}
    normalize, overlap = (_to_proportions, np.minimum) if vectorizer.has_proportions else (normalize_rows, np.multiply)
    query_topics, hit_topics = normalize(query.topic_counts), normalize(vectors.topic_counts)

    @cache
    def get_word(column: int) -> str:
        term = added_terms.get(column) or vectorizer.terms[column]
        return surface_forms.get(term, term)

    for row, hit in enumerate(hits):
        columns = _rank_shared_columns(query.tfidf, vectors.tfidf.slice(row, row + 1), np.multiply, 0)
        topics = _rank_shared_columns(query_topics, hit_topics.slice(row, row + 1), overlap, _MIN_TOPIC_OVERLAP)
        hit.words, hit.topics = list(map(get_word, columns[:_MAX_WORDS])), topics[:_MAX_TOPICS]


def _to_proportions(rows: tf.Csr) -> tf.Csr:
    return rows.replace(data=rows.data / rows.sum_rows()[rows.get_entry_rows()])


def _rank_shared_columns(x: tf.Csr, y: tf.Csr, overlap: np.ufunc, min_overlap: float) -> list[int]:
    """Return the columns of two one-row matrices whose `overlap` exceeds `min_overlap`, in descending order."""
    columns, x_entries, y_entries = np.intersect1d(x.indices, y.indices, assume_unique=True, return_indices=True)
    overlaps = overlap(x.data[x_entries], y.data[y_entries])
    order = np.argsort(-overlaps, kind="stable")
    return columns[order[overlaps[order] > min_overlap]].tolist()
