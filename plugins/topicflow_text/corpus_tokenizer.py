"""Tokenize raw texts shard by shard, and merge the shards into `Tokens`."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import topicflow as tf
from topicflow_text.batch_tokenizer import TokenizerConfig, compute_token_spans, select_content_tokens, tokenize_batch
from topicflow_text.corpus_sampling import check_document_sizes
from topicflow_text.diagnostics import TOTAL_KEY
from topicflow_text.lines import encode_lines
from topicflow_text.passages import split_passages
from topicflow_text.scanner import TextBatch, count_characters, intern_lines
from topicflow_text.token_kernels import renumber_by_first_use
from topicflow_text.word_groups import find_most_frequent

_MIN_SHARD_BYTES = 1 << 19
_MAX_SHARD_BYTES = 1 << 21  # so that a shard's hash table and arrays stay in the CPU cache
_WORDS_PER_BATCH = 4096

type GetKeys = Callable[[list[str]], list[str]]
"""Returns a key, such as the stem, for each word. Words with the same key become one."""


class TokenizedCorpus(NamedTuple):
    """The result of `tokenize_corpus`."""

    tokens: tf.Tokens  # each word is spelled as the most frequent word with its key
    keys: tf.Strings  # the key of each word of `tokens.vocabulary`
    removed_counts: Counter[str]  # removed characters by category, and the input size under `TOTAL_KEY`


class _TokenizedShard(NamedTuple):
    term_lines: bytes  # the terms in order of first use, each followed by a newline; they may repeat
    term_counts: tf.Array
    words: tf.Array
    row_lengths: tf.Array
    rows_per_text: tf.Array
    row_spans: tf.Array
    token_spans: tf.Array | None
    removed_counts: Counter[str]


def tokenize_corpus(
    corpus: tf.Corpus,
    config: TokenizerConfig,
    ctx: tf.Context,
    *,
    is_selected: tf.Array | None = None,
    with_spans: bool = False,
    get_keys: GetKeys | None = None,
) -> TokenizedCorpus:
    """Tokenize the texts of `corpus`. Words are numbered in order of first use, so the shards do not affect the result.

    Args:
        corpus: The documents.
        config: The tokenizer.
        ctx: Runs the shards.
        is_selected: A mask of the documents to tokenize; by default all. The result has only those.
        with_spans: Whether to compute `Tokens.spans`.
        get_keys: Groups the words; by default each is its own key.

    Raises:
        UserError: A document exceeds the size limit.
    """
    check_document_sizes(corpus)
    is_selected = np.ones(len(corpus), bool) if is_selected is None else is_selected
    terms, token_spans, shards = tf.ArrayBuilder(np.int32), tf.ArrayBuilder(np.int32), []
    for shard in ctx.map(_tokenize_shard, _iter_text_shards(corpus.texts, is_selected, ctx), config, with_spans):
        terms.append(shard.words)
        if shard.token_spans is not None:
            token_spans.append(shard.token_spans)
        shards.append(shard._replace(words=np.empty(0), token_spans=None))
    vocabulary, keys, term_to_word = _merge_terms(shards, get_keys, ctx)
    term_offsets = tf.compute_offsets([len(shard.term_counts) for shard in shards])[1:-1]
    token_offsets = tf.compute_offsets([shard.row_lengths.sum() for shard in shards])[1:-1]
    words = tf.ArrayBuilder(np.int32)
    for shard_words in ctx.map(
        _map_terms, zip(np.split(term_to_word, term_offsets), np.split(terms.finish(), token_offsets), strict=True)
    ):
        words.append(shard_words)
    documents = np.arange(np.count_nonzero(is_selected), dtype=np.int32)
    rows = tf.Rows(
        ids=corpus.ids if is_selected.all() else corpus.ids.take(np.flatnonzero(is_selected)),
        document=np.repeat(documents, np.concatenate([shard.rows_per_text for shard in shards])),
        original=documents,
        spans=np.concatenate([shard.row_spans for shard in shards]),
    )
    offsets, spans = tf.compute_offsets(np.concatenate([shard.row_lengths for shard in shards])), token_spans.finish()
    tokens = tf.Tokens(
        rows=rows, vocabulary=vocabulary, words=words.finish(), offsets=offsets, spans=spans if with_spans else None
    )
    return TokenizedCorpus(tokens, keys, sum((shard.removed_counts for shard in shards), Counter()))


def _iter_text_shards(
    texts: tf.Strings, is_selected: tf.Array, ctx: tf.Context
) -> Iterator[tuple[tf.Strings, tf.Array]]:
    """Yield consecutive shards of `texts`, each with the indices of its selected texts, and report progress."""
    shard_bytes = int(np.clip(texts.offsets[-1] // ctx.threads + 1, _MIN_SHARD_BYTES, _MAX_SHARD_BYTES))
    with ctx.progress("Tokenizing", len(texts), "documents") as advance:
        for start, stop in tf.compute_shard_bounds(texts.offsets, shard_bytes):
            yield texts[start:stop], np.flatnonzero(is_selected[start:stop])
            advance(stop - start)


def _tokenize_shard(shard: tuple[tf.Strings, tf.Array], config: TokenizerConfig, with_spans: bool) -> _TokenizedShard:
    strings, selected = shard
    texts = TextBatch(strings.utf8.read_all(), strings.offsets[selected], strings.offsets[selected + 1])
    text_lengths = count_characters(texts)
    batch = tokenize_batch(texts, config)
    batch.removed_counts[TOTAL_KEY] = int(text_lengths.sum())
    text_indices, offsets, row_spans = split_passages(batch, text_lengths, config.passage_rule)
    words = batch.words
    spans = compute_token_spans(batch, config.splitter) if with_spans else None
    if config.sentence_stop_lists:
        is_content = select_content_tokens(batch, config.sentence_stop_lists)
        words, offsets = words[is_content], tf.compute_offsets(is_content)[offsets]
        spans = None if spans is None else spans[is_content]
    used_terms, term_counts = renumber_by_first_use(words, len(batch.terms.offsets))
    term_lines = batch.terms.join(used_terms)
    rows_per_text = np.bincount(text_indices, minlength=len(selected))
    return _TokenizedShard(
        term_lines, term_counts, words, np.diff(offsets), rows_per_text, row_spans, spans, batch.removed_counts
    )


def _merge_terms(
    shards: list[_TokenizedShard], get_keys: GetKeys | None, ctx: tf.Context
) -> tuple[tf.Strings, tf.Strings, tf.Array]:
    """Return the vocabulary, its keys, and the index in it of each term of each shard."""
    words, term_to_word = intern_lines(shard.term_lines for shard in shards)
    if get_keys is None:
        return words, words, term_to_word
    batches = (words[start : start + _WORDS_PER_BATCH] for start in range(0, len(words), _WORDS_PER_BATCH))
    keys, word_to_key = intern_lines(ctx.map(_encode_keys, batches, get_keys))
    totals = np.bincount(term_to_word, np.concatenate([shard.term_counts for shard in shards]), len(words))
    return words.take(find_most_frequent(words, totals, word_to_key)), keys, word_to_key[term_to_word]


def _encode_keys(words: tf.Strings, get_keys: GetKeys) -> bytes:
    return encode_lines(get_keys(words.tolist()))


def _map_terms(shard: tuple[tf.Array, tf.Array]) -> tf.Array:
    term_to_word, terms = shard
    return term_to_word.take(terms)
