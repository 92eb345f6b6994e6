"""The `embed` stage."""

from collections.abc import Callable
from itertools import chain
from typing import Annotated

import numpy as np
from annotated_types import Ge
from xxhash import xxh3_128_intdigest

import topicflow as tf
from topicflow_embeddings.approximate_search import Partition
from topicflow_embeddings.encoder import Encoder
from topicflow_embeddings.model_loading import ModelName, ModelReference
from topicflow_embeddings.passages import Passage
from topicflow_embeddings.vectors import Embeddings
from topicflow_similarity import quantize_rows

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_LANGUAGE_SAMPLE_SIZE = 400
_SHARD_BYTES = 1 << 20


def _embed_new_documents(fitted: Embeddings, corpus: tf.Corpus, ctx: tf.Context) -> Embeddings:
    rows, codes = _embed_corpus(fitted.encoder, corpus, ctx)
    codes = codes.reshape(len(rows), fitted.codes.shape[1])
    return fitted.replace(rows=rows, codes=codes, partition=fitted.partition and fitted.partition.assign_cells(codes))


@tf.stage("embed", apply=_embed_new_documents, role="embed")
def embed_documents(
    corpus: tf.Corpus,
    ctx: tf.Context,
    *,
    model: ModelName = "auto",
    passage_tokens: Annotated[int, Ge(32)] = 256,
    document_prompt: str | None = None,
    query_prompt: str | None = None,
    max_exact_passages: tf.Count = 200_000,
) -> Embeddings:
    """Embed the passages of each document with a sentence-transformers model, which is downloaded if necessary.

    Args:
        model: A model of the Hugging Face Hub, optionally with `@REVISION`, or a directory. `auto` is
            all-MiniLM-L6-v2 for English, and paraphrase-multilingual-MiniLM-L12-v2 for other or mixed languages.
        passage_tokens: The maximum length of a passage, in the model's tokens. The model's own limit also applies.
        document_prompt: A prefix for passages, such as "passage: ". By default, that of the model's configuration.
        query_prompt: A prefix for queries, such as "query: ". By default, that of the model's configuration.
        max_exact_passages: With more passages than this, search uses an approximate index.
    """
    encoder = Encoder(
        model=ModelReference.resolve(_choose_model(corpus, ctx) if model == "auto" else model, "SentenceTransformer"),
        passage_tokens=passage_tokens,
        document_prompt=document_prompt,
        query_prompt=query_prompt,
    )
    rows, codes = _embed_corpus(encoder, corpus, ctx)
    if not len(rows):
        raise tf.UserError("every document is empty, so there is nothing to embed")
    partition = Partition.fit(codes) if len(rows) > max_exact_passages else None
    return Embeddings(rows=rows, encoder=encoder, codes=codes, partition=partition)


def _choose_model(corpus: tf.Corpus, ctx: tf.Context) -> str:
    sample = np.random.default_rng(0).permutation(len(corpus))[:_LANGUAGE_SAMPLE_SIZE]
    languages = ctx.run("search-terms", tf.Corpus.of(corpus.texts.take(np.sort(sample)))).learned["languages"]
    return ENGLISH_MODEL if list(languages) == ["en"] else MULTILINGUAL_MODEL


def _embed_corpus(encoder: Encoder, corpus: tf.Corpus, ctx: tf.Context) -> tuple[tf.Rows, tf.Array]:
    """Return the passages of `corpus` and their codes. A repeated text is embedded once."""
    first_copies: dict[int, int] = {}
    original = np.array(
        [first_copies.setdefault(xxh3_128_intdigest(text.encode()), index) for index, text in enumerate(corpus.texts)],
        np.int32,
    )
    distinct = np.flatnonzero(original == np.arange(len(corpus)))
    byte_counts = corpus.texts.byte_lengths[distinct]
    passage_counts, spans, codes = list[int](), tf.ArrayBuilder(np.int64), tf.ArrayBuilder(np.int8)
    with ctx.progress("Embedding", byte_counts.sum() / 1000, "kB") as advance:
        for start, stop in tf.compute_shard_bounds(tf.compute_offsets(byte_counts), _SHARD_BYTES):
            texts = corpus.texts.take(distinct[start:stop]).tolist()
            passages_by_text = encoder.split_texts(texts) if texts else []
            passage_counts += map(len, passages_by_text)
            if passages := list(chain.from_iterable(passages_by_text)):
                spans.append([(passage.start, passage.end) for passage in passages])
                codes.append(_encode_passages(encoder, passages, ctx, advance))
    documents = np.repeat(distinct, passage_counts).astype(np.int32)
    rows = tf.Rows(ids=corpus.ids, document=documents, original=original, spans=spans.finish().reshape(-1, 2))
    return rows, codes.finish()


def _encode_passages(
    encoder: Encoder, passages: list[Passage], ctx: tf.Context, advance: Callable[[float], None]
) -> tf.Array:
    """Return the codes of `passages`. Batches hold passages of similar length, so that they need little padding."""
    token_counts = np.array([passage.token_count for passage in passages])
    order = np.argsort(token_counts, kind="stable")
    bounds = tf.compute_shard_bounds(tf.compute_offsets(token_counts[order]), encoder.get_batch_tokens())
    batches, codes = [[passages[index].text for index in order[start:stop]] for start, stop in bounds], []
    for batch, batch_codes in zip(batches, ctx.map(_encode_batch, batches, encoder), strict=True):
        codes.append(batch_codes)
        advance(sum(len(text.encode()) for text in batch) / 1000)
    return np.concatenate(codes)[np.argsort(order)]


def _encode_batch(texts: list[str], encoder: Encoder) -> tf.Array:
    return quantize_rows(encoder.encode_passages(texts))[0]
