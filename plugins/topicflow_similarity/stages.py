"""The stages `similarity`, `neighbours` and `near-duplicates`."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Le
lazy import pyarrow as pa

import topicflow as tf
from topicflow_similarity.index import Similarity
from topicflow_similarity.measures import DenseVectors, get_measure
from topicflow_similarity.passages import extract_passage_terms
from topicflow_similarity.quantization import quantize_rows
from topicflow_similarity.segments import Segment
from topicflow_similarity.term_space import get_tokenizer_language
from topicflow_similarity.vectors import Vectorizer
lazy from topicflow_kernels.top_k_heap import NO_DOCUMENT
lazy from topicflow_similarity.context_vectors import TfidfSample, fit_term_contexts
lazy from topicflow_similarity.prefix_filter import find_earliest_matches
lazy from topicflow_similarity.queries import Queries


def _index_added_documents(fitted: Similarity, corpus: tf.Corpus, model: tf.Model, ctx: tf.Context) -> Similarity:
    """Return an index with one segment for `corpus`. The vectorizer stays in `fitted`."""
    vectorizer = fitted.get_vectorizer()
    tokens = extract_passage_terms(corpus, ctx, vectorizer.languages).merge_passages()
    counts, new_terms = vectorizer.count_terms(ctx, tokens)
    segment = Segment(ids=corpus.ids, vectors=vectorizer.compute_vectors(ctx, counts, model), new_terms=new_terms)
    return Similarity(vectorizer=None, segments=[segment], measure=fitted.measure)


@tf.stage("similarity", apply=_index_added_documents, role="similar", concurrent=True)
def build_similarity_index(
    corpus: tf.Corpus,
    model: tf.Model,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    vectors: DenseVectors | None = None,
    *,
    measure: str | None = None,
) -> Similarity:
    """Index the documents, to find those most similar to an indexed document or to a new text.

    Args:
        measure: The default measure of `similar`. `hybrid` combines TF-IDF, context vectors and topics. `hellinger`,
            `jensen-shannon` and `cosine` compare only topics, and `tf-idf` only terms. Plugins add
            others. Defaults to the measure that `vectors` names, or to `hybrid`.
    """
    measure = measure or ("hybrid" if vectors is None else vectors.measure)
    get_measure(measure, pipeline).validate_model(isinstance(model, tf.TopicModel))
    terms = extract_passage_terms(corpus, ctx, get_tokenizer_language(pipeline))
    tokens, space = terms.tokens, ctx.run("term-space", terms.merge_passages())
    term_contexts, center = fit_term_contexts(TfidfSample(space.tfidf, ctx), space.vectors)
    term_contexts, context_scales = quantize_rows(term_contexts)
    vectorizer = Vectorizer(
        languages=tokens.learned["languages"],
        document_count=len(corpus),
        terms=tokens.vocabulary,
        idf=space.idf,
        embedded_terms=space.embedded_terms,
        term_contexts=term_contexts,
        context_scales=context_scales,
        center=center,
        alpha=np.asarray(model.alpha, np.float64) if isinstance(model, tf.TopicModel) else np.zeros(model.topics),
        has_proportions=isinstance(model, tf.TopicModel),
    )
    features = vectorizer.compute_vectors(ctx, space.counts, model, space.tfidf)
    segment = Segment(ids=corpus.ids, vectors=features, new_terms=tf.Strings.of([]))
    return Similarity(vectorizer=vectorizer, segments=[segment], measure=measure)


@tf.stage("neighbours")
def find_neighbors(
    index: Similarity, ctx: tf.Context, pipeline: tf.Pipeline, *, k: tf.Count = 10, measure: str | None = None
) -> tf.Table:
    """List the exact nearest neighbors of every document, in the columns `id`, `rank`, `neighbour` and `score`.

    Args:
        k: The number of neighbors per document.
        measure: As in `similarity`. Defaults to the measure of the index.
    """
    k, queries = min(k, len(index)), Queries.of(index, pipeline, np.arange(len(index)))
    ctx.require_memory(len(index) * k * (48 + 2 * index.ids.byte_lengths.mean()), "use a smaller k")
    scores, documents = index.resolve_measure(measure, pipeline).search_all(queries, k, ctx)
    is_found = documents != NO_DOCUMENT
    sources, ranks = np.nonzero(is_found)
    return _build_table(index.ids, id=sources, rank=ranks + 1, neighbour=documents[is_found], score=scores[is_found])


@tf.stage("near-duplicates")
def find_near_duplicates(
    corpus: tf.Corpus, ctx: tf.Context, *, threshold: Annotated[float, Ge(0.5), Le(1)] = 0.9
) -> tf.Table:
    """List the near-duplicates of earlier documents, in the columns `id`, `duplicate_of`, `score` and `group`.

    `duplicate_of` is the earliest document that reaches the threshold, and `group` is the root of those links.

    Args:
        threshold: The minimum cosine between two documents' TF-IDF vectors, function words included.
    """
    matches, scores = find_earliest_matches(ctx, ctx.run("search-terms", corpus), threshold)
    roots = matches
    while not np.array_equal(ancestors := roots[roots], roots):
        roots = ancestors
    duplicates = np.flatnonzero(matches != np.arange(len(matches)))
    return _build_table(
        corpus.ids, id=duplicates, duplicate_of=matches[duplicates], score=scores[duplicates], group=roots[duplicates]
    )


def _build_table(ids: tf.Strings, **columns: tf.Array) -> tf.Table:
    """Return `columns` as a table. All but `rank` and `score` hold document indices, which are converted to `ids`."""
    arrays = {name: tf.to_arrow_array(values) for name, values in columns.items()}
    converted = [array if name in ("rank", "score") else ids.to_arrow().take(array) for name, array in arrays.items()]
    return tf.Table(table=pa.Table.from_arrays(converted, list(columns)))
