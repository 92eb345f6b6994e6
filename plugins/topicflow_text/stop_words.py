"""Normalized stop word lists, and their combination for a multilingual corpus."""

import functools
from collections.abc import Callable, Sequence

from topicflow_text.normalization import normalize_word
from topicflow_text.stop_word_data import FUNCTION_WORDS, LIGHT_WORDS

LATIN_SCRIPT_END = "\u0250"  # the first code point after Latin Extended-B

_NEGATION_PREFIXES = (
    "ain aren can couldn didn doesn don hadn hasn haven isn mightn mustn needn shan shouldn wasn weren won wouldn"
)
_ENGLISH_TITLE_WORDS = ("the", "of", "and", "with")  # text in any language quotes English names and titles


@functools.cache
def get_function_words(language: str) -> frozenset[str]:
    """Return the normalized function words for the language code `language`."""
    words = FUNCTION_WORDS[language].split()
    if language == "en":
        words += [f"{prefix}'t" for prefix in _NEGATION_PREFIXES.split()]
    return frozenset(normalize_word(word) for word in words)


def get_default_stop_words(language: str) -> frozenset[str]:
    """Return the words that `tokenize` removes by default: the function words and light words of `language`."""
    return get_function_words(language).union(map(normalize_word, LIGHT_WORDS.get(language, "").split()))


def uses_latin_script(language: str) -> bool:
    """Return whether the language with the code `language` is written in Latin script."""
    return FUNCTION_WORDS[language][0] < LATIN_SCRIPT_END


def build_stop_lists(
    languages: Sequence[str], get_words: Callable[[str], frozenset[str]] = get_function_words
) -> tuple[frozenset[str], list[frozenset[str]]]:
    """Combine the stop lists of a corpus's languages.

    Lists in Latin script cannot be merged: "war", "die" and "hat" are function words in German only.

    Args:
        languages: Language codes.
        get_words: Returns the stop list of one language.

    Returns:
        The words to remove from every text, and the lists of which one is chosen for each sentence. The latter is
        empty unless several of `languages` use Latin script.
    """
    latin_lists = [get_words(language) for language in languages if uses_latin_script(language)] or [get_words("en")]
    other_lists = [get_words(language) for language in languages if not uses_latin_script(language)]
    shared_words = frozenset.intersection(*latin_lists).union(*other_lists, _ENGLISH_TITLE_WORDS)
    return shared_words, latin_lists if len(latin_lists) > 1 else []
