"""Acronyms that are spelled like a function word, such as WHO, and terms that begin with a digit, such as 5G."""

import re
from collections import Counter
from collections.abc import Set

import numpy as np

import topicflow as tf
lazy from topicflow_text.scanner import ScanResult
lazy from topicflow_text.token_kernels import find_by_value

_COMMON_ACRONYMS = frozenset({"us", "who", "it", "ms", "mit"})
_EMPHASIZED_WORDS = (
    "ok ii iii yes lot not no none never very really all and but the so is must do any only this you too"
)
_MIN_CAPITALIZED_FRACTION = 0.2
_NEIGHBOR_OFFSETS = (-2, -1, 1, 2)

_UNITS = """st nd rd th s am pm h hr hrs min mins sec secs ms ns yr yrs yo mm cm m km ft in mi mph kph kmh mpg g mg kg
    lb lbs oz ml l cl cc k b bn mn mil p c f x v w kw mw kwh hp hz khz mhz ghz kb mb gb tb meg megs bit bps kbps mbps
    fps dpi rpm px pt em pp ish e er re ère ème eme te ter º ª"""
DIGIT_TERM = re.compile(rf"[1-9][0-9]{{0,2}}(?!(?:{'|'.join(_UNITS.split())})$)[a-z]{{1,4}}")
"""Fully matches a term of digits and letters, such as 3d or 2fa, but no ordinal or quantity."""
_AMBIGUOUS_TERMS = ("2g", "3g", "4g", "5g", "6g", "4k", "8k", "401k", "720p", "1080p")


def fit_acronyms(scan: ScanResult, function_words: Set[str]) -> list[str]:
    """Return the `function_words` that are acronyms if in capitals: those that often are, and a few more."""
    candidates = frozenset(function_words) - set(_EMPHASIZED_WORDS.split())
    positions = find_capitalized_chunks(scan, candidates)
    totals = np.bincount(scan.chunk_ids)
    chunk_ids, counts = np.unique(scan.chunk_ids[positions], return_counts=True)
    frequent_ids = chunk_ids[counts >= _MIN_CAPITALIZED_FRACTION * totals[chunk_ids]]
    return sorted((_COMMON_ACRONYMS & candidates).union(scan.distinct.decode(frequent_ids)))


def add_possessives(acronyms: frozenset[str]) -> frozenset[str]:
    """Return `acronyms` with chunks such as "who's". "IT'S" is nearly always emphasis."""
    return acronyms | {acronym + suffix for acronym in acronyms - {"it"} for suffix in ("'s", "’s")}


def find_capitalized_chunks(scan: ScanResult, chunks: frozenset[str]) -> tf.Array:
    """Return the positions at which one of `chunks` is in capitals, unless most nearby words are too."""
    is_candidate = scan.mask_chunks(chunks) & (scan.distinct_sizes > 1)
    positions = find_by_value(is_candidate, scan.chunk_ids)
    positions = positions[_is_capitalized(scan, positions)]
    segments = np.searchsorted(scan.segment_offsets, positions, "right")
    starts, stops, votes = scan.segment_offsets[segments - 1], scan.segment_offsets[segments], np.zeros(len(positions))
    for offset in _NEIGHBOR_OFFSETS:
        neighbors = np.clip(positions + offset, starts, stops - 1)
        votes += np.where(_is_capitalized(scan, neighbors), -1, 1) * (neighbors == positions + offset)
    return positions[votes >= 0]


def _is_capitalized(scan: ScanResult, positions: tf.Array) -> tf.Array:
    """Return whether the second byte of each chunk, or its only one, is an ASCII capital."""
    letters = scan.texts.data[scan.byte_starts[positions] + (scan.distinct_sizes[scan.chunk_ids[positions]] > 1)]
    return (letters >= ord("A")) & (letters <= ord("Z"))


def fit_digit_terms(scan: ScanResult) -> list[str]:
    """Return the terms such as 5g and 4k whose letter is not mainly a unit in the sample, as it is in 250g and 64k."""
    balances: Counter[str] = Counter()
    numbers = np.flatnonzero(scan.distinct.utf8[scan.distinct.offsets[:-1]] <= ord("9"))
    for chunk, total in zip(scan.distinct.decode(numbers), np.bincount(scan.chunk_ids)[numbers].tolist(), strict=True):
        if chunk[:-1].isdigit():
            balances[chunk[-1]] += total if chunk in _AMBIGUOUS_TERMS else -total
    return [term for term in _AMBIGUOUS_TERMS if balances[term[-1]] >= 0]
