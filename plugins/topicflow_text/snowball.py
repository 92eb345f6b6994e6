"""Snowball stemmers by language code."""

from collections.abc import Callable, Sequence

lazy import Stemmer

from topicflow_text.language_detection import LANGUAGE_NAMES
from topicflow_text.stop_words import LATIN_SCRIPT_END, uses_latin_script


def make_snowball_stemmer(languages: Sequence[str]) -> Callable[[str], str]:
    """Return a stemmer that uses the first Latin-script or the first other of `languages`, by the word's script.

    The stemmer has state, so it must not be shared between threads.
    """
    stem_latin = _make_language_stemmer(next((code for code in languages if uses_latin_script(code)), "en"))
    stem_other = next((_make_language_stemmer(code) for code in languages if not uses_latin_script(code)), None)
    if stem_other is None:
        return stem_latin
    return lambda word: stem_latin(word) if word < LATIN_SCRIPT_END else stem_other(word)


def has_snowball_stemmer(language: str) -> bool:
    """Return whether Snowball has an algorithm for the language code `language`."""
    return LANGUAGE_NAMES[language].lower() in Stemmer.algorithms()


def _make_language_stemmer(language: str) -> Callable[[str], str]:
    """Return the stemmer for `language`, or the identity if Snowball has none."""
    if not has_snowball_stemmer(language):
        return str
    return Stemmer.Stemmer(LANGUAGE_NAMES[language].lower(), maxCacheSize=0).stemWord
