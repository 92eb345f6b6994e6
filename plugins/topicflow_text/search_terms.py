"""The `search-terms` stage, which extracts the terms that search and similarity index."""

from collections.abc import Sequence
from functools import partial

import topicflow as tf
from topicflow_text.corpus_sampling import decode_excerpts, select_sample
from topicflow_text.duplicates import hash_texts
from topicflow_text.language_detection import MAX_SAMPLE_TEXTS, LanguageOption, resolve_languages
from topicflow_text.search_words import NO_LANGUAGE, create_search_splitter, make_term_normalizer
from topicflow_text.token_lists import is_pretokenized
lazy from topicflow_text.batch_tokenizer import TokenizerConfig
lazy from topicflow_text.corpus_tokenizer import tokenize_corpus


def _apply_search_terms(fitted: tf.Tokens, corpus: tf.Corpus, ctx: tf.Context) -> tf.Tokens:
    return _tokenize_for_search(corpus, fitted.learned["languages"], ctx)


def _select_search_terms(tokens: tf.Tokens, words: tf.Array) -> tf.Tokens:
    surface = tf.Strings.concat([tokens.learned["surface"], tokens.vocabulary[len(tokens.learned["surface"]) :]])
    return tokens.select_words(words).replace(learned=tokens.learned | {"surface": surface.take(words)})


@tf.stage("search-terms", apply=_apply_search_terms, select_words=_select_search_terms)
def extract_search_terms(corpus: tf.Corpus, ctx: tf.Context, *, language: LanguageOption = "auto") -> tf.Tokens:
    """Extract every visible word, stemmed and in text order, with one row per document.

    `learned["surface"]` holds each term's most frequent spelling. A function word's term begins with an underscore.

    Args:
        language: A code or name such as `de` or `german`, a list of them, or `auto` to detect it. `none` splits at
            whitespace only and does not stem, which is also what `auto` does for token lists.
    """
    if language in (NO_LANGUAGE, [NO_LANGUAGE]) or (language == "auto" and is_pretokenized(corpus)):
        return _tokenize_for_search(corpus, [NO_LANGUAGE], ctx)
    sample = []
    if language == "auto":
        sampled = select_sample(corpus.texts, hash_texts(corpus.texts, ctx))
        sample = decode_excerpts(corpus.texts, sampled[:MAX_SAMPLE_TEXTS])
    return _tokenize_for_search(corpus, resolve_languages(language, sample), ctx)


def _tokenize_for_search(corpus: tf.Corpus, languages: Sequence[str], ctx: tf.Context) -> tf.Tokens:
    splitter = create_search_splitter(languages)
    config = TokenizerConfig(splitter, splitter.rules)
    tokens, terms, _ = tokenize_corpus(corpus, config, ctx, get_keys=partial(_normalize_terms, languages))
    learned = {"languages": list(languages), "surface": tokens.vocabulary}
    return tokens.replace(rows=tf.Rows.from_ids(corpus.ids), vocabulary=terms, learned=learned)


def _normalize_terms(languages: Sequence[str], words: list[str]) -> list[str]:
    return list(map(make_term_normalizer(languages), words))
