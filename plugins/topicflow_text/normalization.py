"""Word boundaries and Unicode normalization. Runs of unspaced scripts are not segmented here."""

import functools
import re
import string
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import regex

from topicflow_text.cleaning import PADDING

type Span = tuple[int, int]
type LocatedTerm = tuple[str, int, int]
"""A term with its start and end offsets in characters."""
type ScriptRun = tuple[str, str, Sequence[int]]
"""A script name, the visible characters of a run in that script, and the offset of each character."""

MAX_NORMALIZED_LENGTH = 256
CJK_BLOCK_START = "\u3000"
EDGE_PUNCTUATION = ".,;:!?\"'()[]“”‘’«»…"
"""What prose attaches to either end of a word."""

# A chunk is a maximal run of these and of non-ASCII characters. It contains zero or more words.
_CHUNK_CHARACTERS = string.ascii_letters + string.digits + "'`&+#" + PADDING
CHUNK_PATTERN = re.compile("[^" + re.escape("".join(sorted(set(map(chr, range(128))) - set(_CHUNK_CHARACTERS)))) + "]+")

_APOSTROPHES = "'`´‘’ʼ′＇"
_APOSTROPHE = re.compile(f"[{_APOSTROPHES}]")
_WORD_TEMPLATE = (
    r"(?P<spaced>{first}{{1,2}}&{first}{{1,2}}(?!{rest})"  # R&D
    r"|[cfgjCFGJ](?:\+\+|\#)(?!{rest})"  # C++
    r"|{first}{rest}*(?:{apostrophe}{rest}+){{0,3}})"
)
_ASCII_WORD = re.compile(_WORD_TEMPLATE.format(first="[A-Za-z0-9]", rest="[A-Za-z0-9]", apostrophe="['`]"))
_ALPHABETIC_WORD = re.compile("[0-9A-Za-zÀ-ÖØ-öø-ɏΑ-ΡΣ-ώЀ-џ]+")  # Latin, Greek and Cyrillic
_ELIDED_WORDS = "[cdjlmnst]|qu|jusqu|lorsqu|puisqu|un|quest|(?:a|da|de|ne|su|que)ll"  # French and Italian
_CLITIC = re.compile(rf"^(?:{_ELIDED_WORDS})'(?=[aeiouyhà-ü])|(?:'(?:s|ve|ll|d|re|m))+$")
_ACCENTS = re.compile("(?<=[A-ω])[\u0300-\u036f]+")
_UNSPACED_SCRIPTS = {
    "han": r"\p{Han}",
    "katakana": r"\p{Katakana}ーｰﾞﾟ",
    "hiragana": r"\p{Hiragana}",
    "hangul": r"\p{Hangul}",
    "thai": r"\p{Line_Break=Complex_Context}",  # also Lao, Khmer and Burmese
}


@functools.cache
def build_byte_table(is_turkish: bool = False, extra_characters: str = "") -> bytes:
    """Return the scanner's table, which lowercases ASCII letters and maps separators to 0.

    Args:
        is_turkish: Leave I as it is.
        extra_characters: ASCII characters that belong to chunks, besides those of `CHUNK_PATTERN`.
    """
    characters = map(chr, range(256))
    table = bytearray(ord(c) if CHUNK_PATTERN.match(c) or c in extra_characters else 0 for c in characters).lower()
    table[ord("I")] = ord("I" if is_turkish else "i")
    return bytes(table)


def mask_words(predicate: Callable[[str], bool], words: list[str]) -> NDArray[np.bool_]:
    """Return `predicate(word)` for each of `words`, as a boolean array."""
    return np.frombuffer(bytes(map(predicate, words)), bool)


def find_plain_words(chunk: str) -> list[str] | None:
    """Return the words that `iter_script_runs` would yield, or None if finding them needs the Unicode tables."""
    if chunk.isascii() and PADDING not in chunk:
        return _ASCII_WORD.findall(chunk)
    return [chunk] if _ALPHABETIC_WORD.fullmatch(chunk) else None


def iter_script_runs(chunk: str) -> Iterator[ScriptRun]:
    """Yield each word of a spaced script, under the name "spaced", and each maximal run of an unspaced script."""
    positions: Sequence[int] = range(len(chunk))
    is_plain = chunk.isascii() and PADDING not in chunk
    if not is_plain and _compile_unicode_patterns().invisible.search(chunk):
        invisible = {match.start() for match in _compile_unicode_patterns().invisible.finditer(chunk)}
        positions = [position for position in positions if position not in invisible]
        chunk = "".join([chunk[position] for position in positions])
    for match in (_ASCII_WORD if is_plain else _compile_unicode_patterns().run).finditer(chunk):
        yield str(match.lastgroup), match[0], positions[match.start() : match.end()]


def normalize_word(word: str, is_turkish: bool = False) -> str:
    """Return `word` in NFKC and case-folded, with ASCII apostrophes and without clitics such as 's and l'.

    Args:
        word: The word. It is truncated to `MAX_NORMALIZED_LENGTH` characters.
        is_turkish: Fold I to ı, and remove the suffixes that follow an apostrophe.
    """
    word = word[:MAX_NORMALIZED_LENGTH]
    if is_turkish:
        word = unicodedata.normalize("NFKC", _APOSTROPHE.split(word)[0]).replace("I", "ı")
    if word.isascii():
        word = word.lower().replace("`", "'")
    else:
        word = unicodedata.normalize("NFKC", _APOSTROPHE.sub("'", word)).casefold()
        word = unicodedata.normalize("NFKC", word.replace("i\u0307", "i").replace("œ", "oe"))
        if len(word) > 1 and word[-1] == "σ":
            word = word[:-1] + "ς"
    if "'" not in word:
        return word
    return stem if (stem := word.removesuffix("'s")).isalpha() else _CLITIC.sub("", word)


def strip_accents(word: str) -> str:
    """Return `word` without the diacritics of Latin and Greek letters, and with ё, ı and ł as е, i and l."""
    if word.isascii() or word >= "\u0500":
        return word
    word = word.replace("ё", "е").replace("ı", "i").replace("ł", "l")
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))


def split_letters(run: str) -> tuple[Sequence[str], Sequence[int]]:
    """Split an unspaced run into letters: grapheme clusters, which in Thai include their vowels.

    Returns:
        The normalized letters, and their `len(letters) + 1` offsets in `run`.
    """
    if run >= CJK_BLOCK_START and run.isalpha() and unicodedata.is_normalized("NFKC", run):
        return run, range(len(run) + 1)
    matches = list(_compile_unicode_patterns().letter.finditer(run))
    return [_normalize_letter(match[0]) for match in matches], [0, *(match.end() for match in matches)]


def _normalize_letter(letter: str) -> str:
    """Apply NFKC, but recompose the Thai vowel SARA AM, which is never written decomposed."""
    return unicodedata.normalize("NFKC", letter[:MAX_NORMALIZED_LENGTH]).replace("\u0e4d\u0e32", "\u0e33")


class _UnicodePatterns(NamedTuple):
    invisible: Any
    run: Any
    letter: Any


@functools.cache
def _compile_unicode_patterns() -> _UnicodePatterns:
    # Arabic and Hebrew vowel points are optional, so they are treated as invisible, as is the Catalan middle dot.
    invisible = (
        r"[\p{Default_Ignorable_Code_Point}\x7f\u0640\u064b-\u0652\u0670[[\u0591-\u05c7]&&\p{Mn}]]|(?<=[lL])·(?=[lL])"
    )
    first = rf"[[\p{{L}}\p{{Nd}}]--[{''.join(_UNSPACED_SCRIPTS.values())}ʼ]]"
    word = _WORD_TEMPLATE.format(first=first, rest=rf"[{first}\p{{Mn}}\p{{Mc}}₀-₉]", apostrophe=_APOSTROPHE.pattern)
    # Kangxi radicals count as letters, because PDFs often contain them instead of the identical-looking characters.
    letter_classes = {
        script: rf"[[{members}]&&[\p{{L}}\p{{Nl}}\u2f00-\u2fd5]]" for script, members in _UNSPACED_SCRIPTS.items()
    }
    unspaced_runs = [rf"(?P<{script}>{letter}[{letter}\p{{M}}]*)" for script, letter in letter_classes.items()]
    patterns = invisible, "|".join([*unspaced_runs, word]), r"[เ-ไ]?\X[ะาๅ]?"
    return _UnicodePatterns(*(regex.compile(pattern, regex.V1) for pattern in patterns))
