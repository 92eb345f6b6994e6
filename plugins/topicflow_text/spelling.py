"""Spelling variants. A word's key is shared by its variants, and is not itself shown."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

import topicflow as tf
from topicflow_text.normalization import normalize_word, strip_accents

LETTER_VARIANTS = str.maketrans("ёأإآٱىیکةşţ", "еااااييكهșț")
"""Letters that writers interchange in Russian, Arabic, Persian and Romanian."""

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_ACCENT_OPTIONAL_LANGUAGES = ("en", "el")
# The patterns apply to words on separate lines. A look-behind excludes short words such as four, rise and filled.
_AMERICAN_BY_BRITISH = {
    r"our(?<=\w{3}our)(?=(?:s|ed|ing|ful|less|abl[ey]|ites?|ers?|hoods?|al)?\n)": "or",
    r"is(?<=\w{4}is)(?=(?:e[dsr]?|ers|ing|ations?|ational)\n)": "iz",
    r"lys(?=(?:e[dr]?|ing)\n)": "lyz",
    r"re(?<=(?:ent|eat|met|lit|fib)re)(?=s?\n)": "er",
    r"ence(?<=(?:def|off|lic)ence)": "ense",
    r"ell(?<=\w{3}ell)(?=(?:ed|ing|[eo]rs?)\n)": "el",
    r"gramme(?=s?\n)": "gram",
    r"alogue(?=s?\n)": "alog",
    r"ae(?=(?:diatr|mia|mic|sthe|mo[gr]|olog))": "e",
}


def compute_spelling_keys(languages: Sequence[str], words: Sequence[str]) -> list[str]:
    """Return the key of each of `words`, which are normalized and contain no newline."""
    if not all(map(str.isascii, words)):
        words = [word if word.isascii() else _fold_letters(word, languages) for word in words]
    lines = "\n".join([*words, ""]).replace("-", "")
    if "en" in languages:
        for pattern, replacement in _AMERICAN_BY_BRITISH.items():
            lines = re.sub(pattern, replacement, lines)
    return lines.split("\n")[:-1]


def _fold_letters(word: str, languages: Sequence[str]) -> str:
    word = word.translate(LETTER_VARIANTS)
    if "de" in languages:
        return word.translate(_UMLAUTS)
    return strip_accents(word) if all(code in _ACCENT_OPTIONAL_LANGUAGES for code in languages) else word


def index_spellings(languages: Sequence[str], vocabulary: tf.Strings) -> dict[str, str]:
    """Return the first word of `vocabulary` for each key. Words with a newline, from token lists, are omitted."""
    words = [word for word in vocabulary if "\n" not in word][::-1]
    return dict(zip(compute_spelling_keys(languages, words), words, strict=True))


def find_words(vocabulary: tf.Strings, words: Iterable[str]) -> tf.Array:
    """Return the int32 index in `vocabulary` of each word that a user typed, or -1 if it is absent.

    A word is looked up as it is written, then normalized, then in capitals, and then as a spelling variant.
    """
    words = list(words)
    normalized = [normalize_word(" ".join(word.split())) for word in words]
    indices = vocabulary.find(words)
    for spellings in normalized, [word.replace(".", "").upper() for word in normalized]:
        indices = np.where(indices < 0, vocabulary.find(spellings), indices)
    if (indices < 0).any():
        word_by_key = index_spellings(["en"], vocabulary)
        variants = vocabulary.find(word_by_key.get(key, "") for key in compute_spelling_keys(["en"], normalized))
        indices = np.where(indices < 0, variants, indices)
    return indices
