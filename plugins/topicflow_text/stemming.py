"""The `stem` and `lemmatize` stages, which merge the inflected forms of a word."""

from collections.abc import Callable
from typing import Literal

import numpy as np
lazy from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

import topicflow as tf
from topicflow_text.counting import count_word_totals
from topicflow_text.extras import import_extra
from topicflow_text.language_detection import LANGUAGE_NAMES, LanguageOption, resolve_languages
from topicflow_text.multilingual import get_language_state
from topicflow_text.nltk_tools import NltkStemmer, make_nltk_stemmer, make_wordnet_lemmatizer
from topicflow_text.normalization import normalize_word
from topicflow_text.snowball import has_snowball_stemmer, make_snowball_stemmer
from topicflow_text.word_groups import find_most_frequent

Stemmer = Literal["snowball"] | NltkStemmer
Lemmatizer = Literal["simplemma", "wordnet"]


def _apply_stem(fitted: tf.Tokens, tokens: tf.Tokens, *, stemmer: Stemmer) -> tf.Tokens:
    stem_word = _make_stemmer(stemmer, fitted.learned["languages"])
    index_by_stem = fitted.learned["stems"].index_by_string

    def get_surface_form(word: str) -> str:
        return word if (index := index_by_stem.get(stem_word(word))) is None else fitted.vocabulary[index]

    return tokens.map_words(get_surface_form).replace(learned={"languages": fitted.learned["languages"]})


def _select_stems(tokens: tf.Tokens, words: tf.Array) -> tf.Tokens:
    stems = tokens.learned["stems"]
    return tokens.select_words(words).replace(learned=tokens.learned | {"stems": stems.take(words[words < len(stems)])})


@tf.stage("stem", apply=_apply_stem, select_words=_select_stems)
def stem(
    tokens: tf.Tokens, ctx: tf.Context, *, stemmer: Stemmer = "snowball", language: LanguageOption = "auto"
) -> tf.Tokens:
    """Merge the words that share a stem, and represent each group by its most frequent word.

    Args:
        stemmer: `snowball`, or the name of an nltk stemmer.
        language: `auto` is the language that `tokenize` detected.
    """
    languages = _get_languages(tokens, language)
    if stemmer == "snowball" and not any(map(has_snowball_stemmer, languages)):
        raise tf.UserError(f"Snowball has no stemmer for {LANGUAGE_NAMES[languages[0]]}; remove this step")
    stem_word, index_by_stem = _make_stemmer(stemmer, languages), dict[str, int]()
    word_to_stem = np.array(
        [index_by_stem.setdefault(stem_word(word), len(index_by_stem)) for word in tokens.vocabulary], np.int32
    )
    stems = tf.Strings.of(index_by_stem)
    ctx.note(f"Stemming merged {len(word_to_stem):,} words into {len(stems):,}.")
    surface_forms = find_most_frequent(tokens.vocabulary, count_word_totals(tokens), word_to_stem)
    stemmed = tokens.recode(word_to_stem, tokens.vocabulary.take(surface_forms))
    return stemmed.replace(learned=get_language_state(tokens) | {"languages": languages, "stems": stems})


def _apply_lemmatize(fitted: tf.Tokens, tokens: tf.Tokens, *, lemmatizer: Lemmatizer) -> tf.Tokens:
    languages = fitted.learned["languages"]
    return tokens.map_words(_make_lemmatizer(lemmatizer, languages)).replace(learned={"languages": languages})


@tf.stage("lemmatize", apply=_apply_lemmatize)
def lemmatize(
    tokens: tf.Tokens, ctx: tf.Context, *, lemmatizer: Lemmatizer = "simplemma", language: LanguageOption = "auto"
) -> tf.Tokens:
    """Replace each word by its dictionary form.

    Args:
        lemmatizer: `simplemma` (the lemmatize extra; many languages, no download) or nltk's `wordnet` (English).
        language: `auto` is the language that `tokenize` detected.
    """
    languages = _get_languages(tokens, language)
    lemmas = tokens.map_words(_make_lemmatizer(lemmatizer, languages))
    ctx.note(f"Lemmatization merged {len(tokens.vocabulary):,} words into {len(lemmas.vocabulary):,}.")
    return lemmas.replace(learned=get_language_state(tokens) | {"languages": languages})


def _get_languages(tokens: tf.Tokens, language: LanguageOption) -> list[str]:
    return resolve_languages(tokens.learned.get("languages", "en") if language == "auto" else language, [])


def _make_stemmer(name: Stemmer, languages: list[str]) -> Callable[[str], str]:
    stem_word = make_snowball_stemmer(languages) if name == "snowball" else make_nltk_stemmer(name, languages[0])
    return lambda word: word if word.isupper() else stem_word(word) or word


def _make_lemmatizer(name: Lemmatizer, languages: list[str]) -> Callable[[str], str]:
    if name == "wordnet":
        return make_wordnet_lemmatizer(languages[0])
    simplemma = import_extra("simplemma", extra="lemmatize", feature="lemmatize")
    codes = ("nb" if code == "no" else code for code in languages)
    supported_codes = tuple(code for code in codes if code in SUPPORTED_LANGUAGES)
    if not supported_codes:
        raise tf.UserError(f"simplemma has no dictionary for {LANGUAGE_NAMES[languages[0]]}; remove this step")
    return lambda word: word if word.isupper() else normalize_word(simplemma.lemmatize(word, supported_codes))
