"""Search tokenization: every visible word, stemmed. This module imports no heavy library.

`SearchSplitter` and `make_term_normalizer` define the terms of a chunk. The `search-terms` stage applies them to the
distinct chunks of a corpus; the functions here apply them to single texts, through a cache of chunks.
"""

import functools
import operator
import re
import string
import threading
import unicodedata
from collections.abc import Callable, Iterable, Sequence, Set
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from topicflow_text.chunk_cache import ChunkCache
from topicflow_text.cleaning import MARKUP_RULES, CleaningRule, clean_text
from topicflow_text.normalization import (
    CHUNK_PATTERN,
    CJK_BLOCK_START,
    EDGE_PUNCTUATION,
    MAX_NORMALIZED_LENGTH,
    LocatedTerm,
    build_byte_table,
    find_plain_words,
    iter_script_runs,
    normalize_word,
    split_letters,
    strip_accents,
)
from topicflow_text.snowball import make_snowball_stemmer
from topicflow_text.step_tokenizer import StepTokenizer
from topicflow_text.stop_words import build_stop_lists
lazy from topicflow_text.scanner import ScanResult

FUNCTION_WORD_PREFIX = "_"
"""Begins the term of a function word, so that it differs from every stem: "wills" does not match "will"."""

NO_LANGUAGE = "none"
"""The language of text that is already tokenized."""

type Analyzer = Sequence[str] | StepTokenizer
"""`learned["languages"]` of the `search-terms` output that terms must match, or the step that replaces that stage."""


def query_terms(texts: Iterable[str], languages: Analyzer) -> list[list[str]]:
    """Return the search terms of each text, in text order."""
    return encode_search_terms(texts, languages, str)


def located_terms(text: str, languages: Analyzer) -> list[LocatedTerm]:
    """Return `(term, start, end)` for each search term of `text`, where `text[start:end]` is the original word."""
    if isinstance(languages, StepTokenizer):
        return languages.locate_terms(text)
    tokenizer = _get_tokenizer(languages, str)
    return [
        (term, chunk.start() + start, chunk.start() + end)
        for chunk in tokenizer.chunk_pattern.finditer(clean_text(text, tokenizer.rules))
        for term, start, end in tokenizer.locations[chunk[0]]
    ]


def encode_search_terms[T](texts: Iterable[str], languages: Analyzer, encode: Callable[[str], T]) -> list[list[T]]:
    """Return `encode(term)` for each search term of each text.

    Args:
        texts: The texts to tokenize.
        languages: How the documents were analyzed.
        encode: A pure function, such as a hash. Its results are cached per function object, so do not pass a lambda.
    """
    if isinstance(languages, StepTokenizer):
        return [list(map(encode, terms)) for terms in languages.list_terms(texts)]
    tokenizer = _get_tokenizer(languages, encode)
    terms, rules, find_chunks = tokenizer.terms, tokenizer.rules, tokenizer.chunk_pattern.findall
    return [[term for chunk in find_chunks(clean_text(text, rules)) for term in terms[chunk]] for text in texts]


def find_search_terms[T](
    text: str, targets: Set[T], languages: Analyzer, encode: Callable[[str], T]
) -> list[tuple[int, int, T]]:
    """Find the occurrences of some terms. No Python code runs for a cached chunk that contains none of them.

    Args:
        text: The text to search.
        targets: The encoded terms to find.
        languages: How the documents were analyzed.
        encode: As in `encode_search_terms`.

    Returns:
        `(start, end, encoded_term)` for each occurrence, sorted. Offsets are in characters.
    """
    if isinstance(languages, StepTokenizer):
        located = languages.locate_terms(text)
        return sorted((start, end, encode(term)) for term, start, end in located if encode(term) in targets)
    tokenizer = _get_tokenizer(languages, encode)
    spaced_text = f" {clean_text(text, tokenizer.rules).translate(tokenizer.separators_to_spaces)} "
    chunks = set(spaced_text.split(" ")) - {""}
    has_target = map(operator.not_, map(targets.isdisjoint, map(tokenizer.terms.__getitem__, chunks)))
    matches = []
    for chunk in compress(chunks, has_target):
        spans = [(start, end, term) for term, start, end in tokenizer.locations[chunk] if term in targets]
        offset = -1
        while (offset := spaced_text.find(f" {chunk} ", offset + 1)) >= 0:
            matches += [(offset + start, offset + end, term) for start, end, term in spans]
    return sorted(matches)


def make_term_normalizer(languages: Sequence[str]) -> Callable[[str], str]:
    """Return the function from a normalized word to its search term. It must not be shared between threads.

    A query is too short for language detection, so the stop list of the main language applies to all text.
    """
    if NO_LANGUAGE in languages:
        return str
    shared_words, sentence_lists = build_stop_lists(languages)
    function_words = shared_words.union(*sentence_lists[:1])
    stem_word, is_english = make_snowball_stemmer(languages), languages[0] == "en"

    def get_term(word: str) -> str:
        if word in function_words:
            return FUNCTION_WORD_PREFIX + word
        if word.isascii():
            return stem_word(word) or word
        if word >= CJK_BLOCK_START:  # these scripts have no stemmer and no accents
            return word
        # Accents are optional in English; the stemmers of other languages need them.
        return strip_accents(stem_word(strip_accents(word) if is_english else word)) or word

    return get_term


class SearchSplitter:
    """A `ChunkSplitter` that keeps every word. Unspaced scripts yield all letter unigrams and bigrams."""

    rules: Sequence[CleaningRule] = MARKUP_RULES
    chunk_pattern = CHUNK_PATTERN
    byte_table = build_byte_table()

    def select_simple_chunks(self, scan: ScanResult) -> NDArray[np.bool_]:
        return scan.distinct_sizes <= MAX_NORMALIZED_LENGTH

    def split_chunk(self, chunk: str) -> list[str]:
        if (plain_words := find_plain_words(chunk)) is not None:
            return _normalize_words(plain_words)
        words: list[str] = []
        for script, run, _ in iter_script_runs(chunk):
            words += _normalize_words([run]) if script == "spaced" else _list_ngrams(split_letters(run)[0])
        return words

    def locate_terms(self, chunk: str) -> list[LocatedTerm]:
        located: list[LocatedTerm] = []
        for script, run, positions in iter_script_runs(chunk):
            if script == "spaced":
                located += [(word, positions[0], positions[-1] + 1) for word in _normalize_words([run])]
                continue
            letters, offsets = split_letters(run)
            for i, ngram in enumerate(_list_ngrams(letters)):
                located.append((ngram, positions[offsets[i // 2]], positions[offsets[(i + 3) // 2] - 1] + 1))
        return located


class TokenSplitter(SearchSplitter):
    """Keeps each whitespace-separated token whole. Unspaced scripts yield n-grams, since queries have no spaces."""

    rules = ()
    chunk_pattern = re.compile(r"[^\x00- ]+")
    byte_table = build_byte_table(extra_characters=string.punctuation)

    def split_chunk(self, chunk: str) -> list[str]:
        return [term for term, _, _ in self.locate_terms(chunk)]

    def locate_terms(self, chunk: str) -> list[LocatedTerm]:
        token = chunk.strip(EDGE_PUNCTUATION + FUNCTION_WORD_PREFIX) or chunk
        if token >= CJK_BLOCK_START and token.isalpha():
            return super().locate_terms(chunk)
        start, term = chunk.index(token), unicodedata.normalize("NFC", token[:MAX_NORMALIZED_LENGTH]).casefold()
        return [(term, start, start + len(token))] if len(token) <= MAX_NORMALIZED_LENGTH else []


def create_search_splitter(languages: Sequence[str]) -> SearchSplitter:
    """Return the splitter for text in `languages`."""
    return TokenSplitter() if NO_LANGUAGE in languages else SearchSplitter()


def _normalize_words(words: list[str]) -> list[str]:
    return [normalize_word(word) for word in words if len(word) <= MAX_NORMALIZED_LENGTH]


def _list_ngrams(letters: Sequence[str]) -> list[str]:
    """Return the unigrams and bigrams in text order: a, ab, b, bc, c for "abc"."""
    ngrams = [""] * (2 * len(letters) - 1)
    ngrams[::2], ngrams[1::2] = letters, map(operator.add, letters, letters[1:], strict=False)
    return ngrams


class _CachedTokenizer[T]:
    """The encoded terms of each chunk, without spans (`terms`) and with them (`locations`)."""

    def __init__(self, languages: Sequence[str], encode: Callable[[str], T]) -> None:
        get_term, splitter = make_term_normalizer(languages), create_search_splitter(languages)
        self.rules, self.chunk_pattern = splitter.rules, splitter.chunk_pattern
        self.separators_to_spaces = "".join(chr(byte) if splitter.byte_table[byte] else " " for byte in range(128))
        self.terms = ChunkCache(lambda chunk: tuple(map(encode, map(get_term, splitter.split_chunk(chunk)))))
        self.locations = ChunkCache(
            lambda chunk: [(encode(get_term(word)), start, end) for word, start, end in splitter.locate_terms(chunk)]
        )


def _get_tokenizer[T](languages: Sequence[str], encode: Callable[[str], T]) -> _CachedTokenizer[T]:
    return _get_thread_tokenizer(tuple(languages), encode, threading.get_ident())


@functools.lru_cache(16)
def _get_thread_tokenizer[T](
    languages: tuple[str, ...], encode: Callable[[str], T], thread_id: int
) -> _CachedTokenizer[T]:
    """Return one tokenizer per `thread_id`, because a stemmer has state."""
    return _CachedTokenizer(languages, encode)
