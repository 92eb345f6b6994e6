"""The `search-index` stage."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

import topicflow as tf
from topicflow_search.index import TextIndex, encode_terms, resolve_field_weights
from topicflow_search.postings import Bm25
from topicflow_search.rankers import get_ranker
from topicflow_search.vector_spaces import (
    LATENT_SPACE,
    MODEL_SPACE,
    Space,
    VectorSpace,
    build_latent_space,
    build_model_space,
    compute_latent_vectors,
    compute_model_vectors,
)
from topicflow_similarity import DenseVectors, extract_passage_terms, get_tokenizer_language
from topicflow_text import LanguageOption
lazy from topicflow_text import StepTokenizer, count_mapped_words


def _index_added_documents(
    fitted: TextIndex, corpus: tf.Corpus, model: tf.Model | None, ctx: tf.Context, pipeline: tf.Pipeline
) -> TextIndex:
    """Return an index with one segment for `corpus`. The vector spaces stay in `fitted`."""
    if _list_fields(corpus) != fitted.fields:
        corpus = corpus.replace(field_ends=None)
    terms = extract_passage_terms(corpus, ctx, fitted.get_analyzer(pipeline))
    segment, keys = encode_terms(terms, ctx)
    if corpus.field_ends is None:  # undivided text belongs to the last field
        last_fields = np.full(len(segment.sizes), len(fitted.fields) - 1, np.min_scalar_type(len(fitted.fields)))
        segment = segment.replace(passages=segment.passages.replace(fields=last_fields))
    vectors = {} if model is None else {MODEL_SPACE: compute_model_vectors(model, ctx)}
    if isinstance(space := fitted.spaces.get(LATENT_SPACE), VectorSpace):
        counts = count_mapped_words(terms.merge_passages(), np.arange(len(keys)), len(keys), ctx)
        vectors[LATENT_SPACE] = compute_latent_vectors(space, counts, keys, ctx)
    return fitted.replace(
        segments=[segment.replace(vectors=vectors)], spaces={}, bm25=fitted.bm25.replace(mean_length=None)
    )


@tf.stage("search-index", apply=_index_added_documents, role="search", concurrent=True)
def build_search_index(
    corpus: tf.Corpus,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    model: tf.Model | None = None,
    vectors: DenseVectors | None = None,
    *,
    ranker: str | None = None,
    language: LanguageOption | None = None,
    tokenizer: str | None = None,
    fields: dict[str, float] | None = None,
    k1: Annotated[float, Ge(0.1), Le(10)] = 1.5,
    b: Annotated[float, Ge(0), Le(1)] = 0.8,
    latent: bool = True,
) -> TextIndex:
    """Index every word of the documents, together with their topics if the workflow has a model.

    Args:
        ranker: The default ranker: `hybrid`, `bm25`, `likelihood`, `lda-likelihood`, `topics`, or one from a plugin.
            Defaults to the ranker that `vectors` names, or to `hybrid`.
        language: The language for stemming, as in `tokenize`. Defaults to that of the model's tokenizer, or `auto`.
        tokenizer: The name of a step that leads to the model, such as a plugin's tokenizer. Documents and queries are
            tokenized by it, in place of `search-terms`.
        fields: The default weight of each text column, such as `{title: 3}`. The others have a weight of 1.
        k1: The term frequency saturation of BM25. With a higher value, repeated terms count for more.
        b: The document length normalization of BM25, from none (0) to full (1).
        latent: Whether to store LSI vectors, which improve `hybrid` but add to the index's size and build time.
    """
    ranker = get_ranker(ranker or ("hybrid" if vectors is None else vectors.ranker), pipeline).name
    resolve_field_weights(fields or {}, _list_fields(corpus))
    step_tokenizer = StepTokenizer(pipeline, tokenizer) if tokenizer else None
    terms = extract_passage_terms(corpus, ctx, step_tokenizer or language or get_tokenizer_language(pipeline))
    (segment, keys), languages = encode_terms(terms, ctx), terms.tokens.learned["languages"]
    spaces: dict[str, Space] = {}
    document_vectors = {}
    if model is not None:
        spaces[MODEL_SPACE] = build_model_space(model, segment, step_tokenizer or languages, ctx)
        document_vectors[MODEL_SPACE] = compute_model_vectors(model, ctx)
    if latent:
        term_space = ctx.run("term-space", terms.merge_passages())
        spaces[LATENT_SPACE] = space = build_latent_space(term_space, keys, segment)
        document_vectors[LATENT_SPACE] = compute_latent_vectors(space, term_space.counts, keys, ctx)
    return TextIndex(
        segments=[segment.replace(vectors=document_vectors)],
        bm25=Bm25(k1=k1, b=b),
        spaces=spaces,
        languages=languages,
        ranker=ranker,
        tokenizer=tokenizer,
        fields=_list_fields(corpus),
        field_weights=fields or {},
    )


def _list_fields(corpus: tf.Corpus) -> list[str]:
    """Return the names of the text columns of `corpus`."""
    if corpus.field_ends is not None:
        return corpus.field_ends.column_names
    names = corpus.learned.get("text")
    return [names] if isinstance(names, str) else list(names) if names and len(names) == 1 else ["text"]
