"""Split chunks into the terms of a topic model."""

import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np

import topicflow as tf
from topicflow_text.acronyms import DIGIT_TERM
from topicflow_text.cleaning import PADDING
from topicflow_text.extras import import_extra
from topicflow_text.normalization import (
    LocatedTerm,
    ScriptRun,
    Span,
    build_byte_table,
    find_plain_words,
    iter_script_runs,
    mask_words,
    normalize_word,
    split_letters,
)
from topicflow_text.word_segmentation import segment_run
lazy from topicflow_text.scanner import ScanResult

Segmenter = Literal["learned", "icu"]

_MAX_WORD_LENGTH = 64
_DOTTED_ACRONYM = re.compile(f"(?:[a-zI]{PADDING})+[a-zI]")
_KOREAN_PARTICLE = re.compile("(?<=..)(?:에서는|에서|에게|에는|으로|부터|까지|[은는을를이가의에와과도로])$")
_HIRAGANA = re.compile("[ぁ-ゟー]+")
_INFLECTION = re.compile("(?![のはがをにでともやへだ]|から|まで|など)[ぁ-ゖ]")  # hiragana other than a particle


@dataclass(frozen=True)
class WordSplitter:
    """A `ChunkSplitter` that segments unspaced scripts, and filters terms by stop list, length and leading digit."""

    stop_words: frozenset[str]
    language: str
    keep_numbers: bool
    min_length: int
    segmenter: Segmenter
    lexicon: Mapping[str, float] = field(default_factory=dict)
    digit_terms: frozenset[str] | None = None
    """The terms that are kept besides those of `DIGIT_TERM`. With None, neither are."""
    acronyms: frozenset[str] = frozenset()
    """The stop words that are terms where they are in capitals."""
    keep_underscores: bool = False

    @property
    def is_turkish(self) -> bool:
        return self.language == "tr"

    @property
    def byte_table(self) -> bytes:
        return build_byte_table(self.is_turkish, "_" if self.keep_underscores else "")

    def select_simple_chunks(self, scan: ScanResult) -> tf.Array:
        is_term = (scan.distinct_sizes >= self.min_length) & (scan.distinct_sizes <= _MAX_WORD_LENGTH)
        if not self.keep_numbers:
            utf8, offsets = scan.distinct
            is_number = utf8[offsets[:-1]] <= ord("9")
            suffixed = np.flatnonzero(is_number & (utf8[offsets[1:] - 2] > ord("9")))
            is_number[suffixed] = ~mask_words(self._is_kept_number, scan.distinct.decode(suffixed))
            is_term &= ~is_number
        return is_term & ~scan.mask_chunks(self.stop_words)

    def split_chunk(self, chunk: str) -> list[str]:
        if "_" in chunk or (words := find_plain_words(chunk)) is None:
            return [term for term, _, _ in self.locate_terms(chunk)]
        return list(filter(None, map(self._get_term, words)))

    def get_compound_term(self, compound: str) -> str | None:
        """Return the term of two words that a hyphen or a space separates, or None if it is filtered out."""
        term = self._get_term(compound.replace(" ", ""))
        return term if term and term.replace("-", "") not in self.stop_words else None

    def locate_terms(self, chunk: str) -> list[LocatedTerm]:
        located = []
        runs = _merge_joined_runs(chunk) if "_" in chunk else iter_script_runs(chunk)
        for script, run, positions in _merge_adjacent_runs(runs) if self.segmenter == "icu" else runs:
            if script == "spaced":
                start, end = positions[0], positions[-1] + 1
                if term := self._get_dotted_acronym(chunk[start:end]) or self._get_term(run):
                    located.append((term, start, end))
                continue
            letters, offsets = split_letters(run)
            # A single Han character is usually a classifier or label in Chinese, but a noun or verb stem in Japanese.
            is_noun = script == "han" and self.language == "ja" and not _INFLECTION.match(chunk, positions[-1] + 1)
            min_length = 1 if is_noun else min(self.min_length, 2)
            for start, end in self._segment_letters(script, letters):
                term = "".join(letters[start:end])
                if min_length <= len(term) <= _MAX_WORD_LENGTH and term not in self.stop_words:
                    located.append((term, positions[offsets[start]], positions[offsets[end] - 1] + 1))
        return located

    def _get_term(self, word: str) -> str | None:
        """Return the normalized `word`, or None if it is filtered out."""
        term = normalize_word(word, self.is_turkish)
        has_valid_length = self.min_length <= len(term) <= _MAX_WORD_LENGTH and len(word) >= self.min_length
        is_kept = (
            has_valid_length and term not in self.stop_words and (not term[0].isdigit() or self._is_kept_number(term))
        )
        return term if is_kept else None

    def _is_kept_number(self, term: str) -> bool:
        if self.keep_numbers or self.digit_terms is None:
            return self.keep_numbers
        return term in self.digit_terms or bool(DIGIT_TERM.fullmatch(term))

    def _get_dotted_acronym(self, word: str) -> str | None:
        """Return `US` for U.S. after `DOTTED_ACRONYM_RULE`, or None if `word` is not one of `acronyms` with dots."""
        letters = word.replace(PADDING, "").lower()
        return letters.upper() if letters in self.acronyms and _DOTTED_ACRONYM.fullmatch(word) else None

    def _segment_letters(self, script: str, letters: Sequence[str]) -> list[Span]:
        """Return the words of an unspaced run, as spans of `letters`."""
        match script:
            case "hiragana":  # inflections and particles
                return []
            case "hangul":
                word = "".join(letters)
                particle = None if word in self.stop_words else _KOREAN_PARTICLE.search(word)
                return [(0, len(letters) - (len(particle[0]) if particle else 0))]
            case "sentence":
                return _segment_with_icu(letters)
            case "han" | "thai" if len(letters) > 2:
                return self._segment_with_lexicon(letters)
        return [(0, len(letters))]

    def _segment_with_lexicon(self, letters: Sequence[str]) -> list[Span]:
        """Return the words of the lexicon, and overlapping bigrams of the single letters between them."""
        spans: list[Span] = []
        single_count = 0  # consecutive one-letter words
        for start, end in pairwise(segment_run(letters, self.lexicon)):
            single_count = single_count + 1 if end - start == 1 and letters[start] not in self.stop_words else 0
            if single_count == 2:
                spans.pop()
            spans.append((start - 1 if single_count > 1 else start, end))
        return spans


class PretokenizedSplitter(WordSplitter):
    """Treats each chunk, a token of another tokenizer, as one term, unless it is punctuation or a clitic."""

    @property
    def byte_table(self) -> bytes:
        return build_byte_table(self.is_turkish, string.punctuation)

    def split_chunk(self, chunk: str) -> list[str]:
        is_word = any(map(str.isalnum, chunk)) and not normalize_word(chunk[:3]).startswith(("'", "n't"))
        return [term] if is_word and (term := self._get_term(chunk)) else []

    def locate_terms(self, chunk: str) -> list[LocatedTerm]:
        return [(term, 0, len(chunk)) for term in self.split_chunk(chunk)]


def _merge_joined_runs(chunk: str) -> Iterator[ScriptRun]:
    """Yield the runs of `chunk`, with those that single underscores connect as one word."""
    groups: list[list[ScriptRun]] = []
    for run in iter_script_runs(chunk):
        if groups and chunk[groups[-1][-1][2][-1] + 1 : run[2][0]] == "_":
            groups[-1].append(run)
        else:
            groups.append([run])
    for group in groups:
        joined = "spaced", "_".join(word for _, word, _ in group), (group[0][2][0], group[-1][2][-1])
        yield joined if len(group) > 1 else group[0]


def _merge_adjacent_runs(runs: Iterable[ScriptRun]) -> Iterator[ScriptRun]:
    """Merge adjacent unspaced runs into the script "sentence", because ICU needs all three Japanese scripts at once."""
    pending_runs: list[str] = []
    pending_positions: list[int] = []
    for script, run, positions in runs:
        is_separate = script in ("spaced", "hangul")
        if pending_runs and (is_separate or positions[0] != pending_positions[-1] + 1):
            yield "sentence", "".join(pending_runs), pending_positions
            pending_runs, pending_positions = [], []
        if is_separate:
            yield script, run, positions
        else:
            pending_runs.append(run)
            pending_positions += positions
    if pending_runs:
        yield "sentence", "".join(pending_runs), pending_positions


def _segment_with_icu(letters: Sequence[str]) -> list[Span]:
    """Return ICU's words as spans of `letters`, except all-hiragana words, which are mostly function words."""
    breakers = import_extra("icu4py.breakers", extra="icu", feature="segmenter: icu")
    boundaries = set(accumulate(map(len, breakers.WordBreaker("".join(letters), "und"))))
    ends = [end for end, offset in enumerate(accumulate(map(len, letters)), 1) if offset in boundaries]
    return [(start, end) for start, end in pairwise([0, *ends]) if not _HIRAGANA.fullmatch("".join(letters[start:end]))]
