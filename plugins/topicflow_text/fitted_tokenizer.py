"""Tokenize raw texts and token lists with the state that `tokenize` learned."""

from collections import Counter
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

import topicflow as tf
from topicflow_text.diagnostics import TOTAL_KEY
from topicflow_text.passage_rule import PassageRule
from topicflow_text.spelling import compute_spelling_keys, index_spellings
from topicflow_text.token_lists import encode_token_lists, get_token_list_mask, match_raw_texts, split_token_rows
lazy from topicflow_text.batch_tokenizer import TokenizerConfig
lazy from topicflow_text.corpus_tokenizer import tokenize_corpus
lazy from topicflow_text.tokenizer_fitting import build_tokenizer_config


class _Tokenizer:
    """Tokenizes documents by `learned`. With the fitted `vocabulary`, it tokenizes new text, and records spans."""

    def __init__(self, learned: dict[str, Any], vocabulary: tf.Strings | None = None) -> None:
        self._learned, self._vocabulary = learned, vocabulary

    @cached_property
    def _config(self) -> TokenizerConfig:
        return build_tokenizer_config(self._learned)

    @cached_property
    def _word_by_key(self) -> dict[str, str]:
        return index_spellings(self._learned["languages"], self._vocabulary or tf.Strings.of([]))

    def tokenize(self, corpus: tf.Corpus, is_selected: tf.Array, ctx: tf.Context) -> tuple[tf.Tokens, Counter[str]]:
        """Return the tokens of the selected documents only, and the number of removed characters by category."""
        is_list = get_token_list_mask(corpus)[is_selected]
        if not is_list.any():
            return self._tokenize_texts(corpus, is_selected, ctx)
        corpus = corpus if is_selected.all() else corpus.take(np.flatnonzero(is_selected))
        lists = corpus if is_list.all() else corpus.take(np.flatnonzero(is_list))
        tokens = self._finish_token_lists(encode_token_lists(lists), lists)
        removed_counts = Counter({TOTAL_KEY: int(lists.texts.offsets[-1])})
        if is_list.all():
            return tokens, removed_counts
        text_tokens, text_counts = self._tokenize_texts(corpus, ~is_list, ctx)
        order = np.argsort(np.argsort(~is_list, kind="stable"))
        return tf.Tokens.concat([tokens, text_tokens]).take(order), removed_counts + text_counts

    def _finish_token_lists(self, tokens: tf.Tokens, corpus: tf.Corpus) -> tf.Tokens:
        if stop_tokens := set(self._learned.get("stop_tokens", ())):
            tokens = tokens.map_words(lambda word: None if word in stop_tokens else word)
        tokens = split_token_rows(tokens, corpus, PassageRule.from_learned(self._learned))
        return tokens.replace(spans=None) if self._vocabulary is None else tokens

    def _tokenize_texts(
        self, corpus: tf.Corpus, is_selected: tf.Array, ctx: tf.Context
    ) -> tuple[tf.Tokens, Counter[str]]:
        if self._learned.get("pretokenized"):
            corpus = corpus.take(np.flatnonzero(is_selected))
            known_tokens = {} if self._vocabulary is None else self._vocabulary.index_by_string
            return self._finish_token_lists(match_raw_texts(corpus, known_tokens), corpus), Counter()
        is_new, merges_variants = self._vocabulary is not None, "compounds" in self._learned
        get_keys = partial(compute_spelling_keys, self._learned["languages"])
        tokens, _, removed_counts = tokenize_corpus(
            corpus,
            self._config,
            ctx,
            is_selected=is_selected,
            with_spans=is_new,
            get_keys=get_keys if merges_variants and not is_new else None,
        )
        if merges_variants and is_new:
            tokens = self._respell_words(tokens)
        return tokens, removed_counts

    def _respell_words(self, tokens: tf.Tokens) -> tf.Tokens:
        """Replace each word that the fitted vocabulary lacks by its spelling variant there, if it has one."""
        assert self._vocabulary is not None
        words = tokens.vocabulary.take(np.flatnonzero(self._vocabulary.find(tokens.vocabulary) < 0)).tolist()
        keys = compute_spelling_keys(self._learned["languages"], words)
        variants = {word: self._word_by_key.get(key, word) for word, key in zip(words, keys, strict=True)}
        return tokens.map_words(lambda word: variants.get(word, word))


_tokenizer_cache: WeakKeyDictionary[tf.Tokens, _Tokenizer] = WeakKeyDictionary()


def tokenize_documents(
    corpus: tf.Corpus, is_selected: tf.Array, learned: dict[str, Any], ctx: tf.Context
) -> tuple[tf.Tokens, Counter[str]]:
    """Return the tokens of the selected documents of the fitted `corpus`, and the removed characters by category."""
    return _Tokenizer(learned).tokenize(corpus, is_selected, ctx)


def apply_tokenizer(fitted: tf.Tokens, corpus: tf.Corpus, ctx: tf.Context) -> tf.Tokens:
    """Return the tokens of new documents, with spans. Spelling variants take the spelling that `fitted` has."""
    if fitted not in _tokenizer_cache:
        _tokenizer_cache[fitted] = _Tokenizer(fitted.learned, fitted.vocabulary)
    tokens, _ = _tokenizer_cache[fitted].tokenize(corpus, np.ones(len(corpus), bool), ctx)
    return tokens.replace(learned={"languages": fitted.learned["languages"]})
