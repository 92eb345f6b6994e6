"""Compounds: two words that are one term, such as co-operation, sci-fi and per cent.

A stored compound is `left-right`, which joins the hyphenated form only, or `left right`, which joins both forms.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import compress

import numpy as np

import topicflow as tf
from topicflow_text.chunk_cache import ChunkCache
from topicflow_text.normalization import mask_words
lazy from topicflow_text.scanner import ScanResult
lazy from topicflow_text.token_kernels import find_by_value

_PREFIXES = frozenset(
    """al anti bi co de e ex inter intra micro mid multi neo non pre pro pseudo quasi re semi sub t tri ultra un
    x""".split()  # noqa: SIM905
)
_COMMON_COMPOUNDS = ("per cent", "viet nam", "sci-fi", "hi-fi", "wi-fi", "hip-hop")
_SEPARATOR = re.compile("[ -]")
_MIN_BOUND_COUNT = 2
_MIN_BOUND_FRACTION = 0.5  # of a word's occurrences, for it to be bound to the other word
_MIN_CLOSED_RATIO = 0.25  # of the closed form's count to the spaced form's


class CompoundMatcher:
    """Finds the stored compounds, and the hyphenated words that begin with a prefix such as `anti`.

    Args:
        stored: The result of `fit_compounds`.
        get_term: Returns the term of a compound as it is written, or None if it is a stop word.
    """

    def __init__(self, stored: Iterable[str], get_term: Callable[[str], str | None]) -> None:
        self._compounds, self._get_term = frozenset([*stored, *_COMMON_COMPOUNDS]), get_term
        self._left_words = _PREFIXES.union(_SEPARATOR.split(compound)[0] for compound in self._compounds)
        self._spaced_words = frozenset(word for words in self._compounds if " " in words for word in words.split())

    def find_compounds(self, scan: ScanResult) -> tuple[tf.Array, tf.Array, list[str], list[str]]:
        """Return each occurrence's position and distinct index, and the distinct compounds as written and as terms.

        The term of a stop word is empty.
        """
        hyphenated = find_separated_chunks(scan, "-")
        hyphenated = hyphenated[scan.mask_chunks(self._left_words)[scan.chunk_ids[hyphenated]]]
        is_spaced_word = scan.mask_chunks(self._spaced_words)
        spaced = find_by_value(is_spaced_word, scan.chunk_ids[:-1])
        spaced = _select_adjacent(scan, spaced[is_spaced_word[scan.chunk_ids[spaced + 1]]], " ")
        matches, written = [], list[str]()
        for separator, positions in ("-", hyphenated), (" ", spaced):
            keys, pair_indices = np.unique(_get_pair_keys(scan, positions), return_inverse=True)
            pairs = list(map(separator.join, zip(*map(scan.distinct.decode, np.divmod(keys, 1 << 32)), strict=True)))
            is_compound = mask_words(self._is_compound.__getitem__, pairs)
            is_match = is_compound[pair_indices]
            matches.append([positions[is_match], (len(written) + np.cumsum(is_compound) - 1)[pair_indices[is_match]]])
            written += compress(pairs, is_compound.tobytes())
        positions, indices = np.hstack(matches)
        is_last = ~np.isin(positions + 1, positions, kind="sort")  # of overlapping compounds, the last is joined
        return positions[is_last], indices[is_last], written, list(map(self._terms.__getitem__, written))

    @cached_property
    def _terms(self) -> ChunkCache[str]:
        return ChunkCache(lambda compound: self._get_term(compound) or "")

    @cached_property
    def _is_compound(self) -> ChunkCache[bool]:
        return ChunkCache(self._match_pair)

    def _match_pair(self, pair: str) -> bool:
        left, _, right = pair.partition("-")
        has_prefix = left in _PREFIXES and len(right) > 1 and right.isalpha()
        return has_prefix or pair in self._compounds or pair.replace("-", " ") in self._compounds


def fit_compounds(scan: ScanResult, stop_words: frozenset[str]) -> list[str]:
    """Return the compounds of a sample.

    A hyphenated pair is one if it is also written as one word, or if both words occur mainly in it. A spaced pair is
    one if it is often written as one word, and one of its words occurs mainly in it.
    """
    chunks, totals = scan.distinct.decode(), np.bincount(scan.chunk_ids)
    total_by_chunk = dict(zip(chunks, totals.tolist(), strict=True))
    is_word = mask_words(str.isalpha, chunks) & (scan.distinct_sizes > 1)
    compounds = []
    for a, b, count in _count_pairs(scan, find_separated_chunks(scan, "-")).tolist():
        is_bound = count >= max(_MIN_BOUND_COUNT, _MIN_BOUND_FRACTION * max(totals[a], totals[b]))
        has_content = is_word[a] and is_word[b] and not (chunks[a] in stop_words and chunks[b] in stop_words)
        if has_content and (is_bound or chunks[a] + chunks[b] in total_by_chunk):
            compounds.append(f"{chunks[a]}-{chunks[b]}")
    is_content = (is_word & ~scan.mask_chunks(stop_words)).take(scan.chunk_ids)
    positions = _select_adjacent(scan, np.flatnonzero(is_content[:-1] & is_content[1:]), " ")
    pairs = _count_pairs(scan, positions)
    is_bound = pairs[:, 2] >= _MIN_BOUND_FRACTION * np.minimum(totals[pairs[:, 0]], totals[pairs[:, 1]])
    for a, b, count in pairs[is_bound].tolist():
        if total_by_chunk.get(chunks[a] + chunks[b], 0) >= max(min(count, _MIN_BOUND_COUNT), _MIN_CLOSED_RATIO * count):
            compounds.append(f"{chunks[a]} {chunks[b]}")
    return sorted(compounds)


def find_separated_chunks(scan: ScanResult, separator: str) -> tf.Array:
    """Return the positions of the chunks that only `separator` separates from the next chunk of the same text."""
    return _select_adjacent(scan, find_by_value(scan.texts.data, scan.byte_starts[1:] - 1, ord(separator)), separator)


def _select_adjacent(scan: ScanResult, positions: tf.Array, separator: str) -> tf.Array:
    """Return those of `positions` that `find_separated_chunks` would find."""
    ends = scan.byte_starts[positions] + scan.distinct_sizes[scan.chunk_ids[positions]]
    positions, ends = positions[is_next := ends + 1 == scan.byte_starts[positions + 1]], ends[is_next]
    is_adjacent = ~np.isin(positions + 1, scan.segment_offsets[scan.text_offsets], kind="table")
    return positions[is_adjacent & (scan.texts.data.take(ends, mode="clip") == ord(separator))]


def _get_pair_keys(scan: ScanResult, positions: tf.Array) -> tf.Array:
    return scan.chunk_ids[positions].astype(np.int64) << 32 | scan.chunk_ids[positions + 1]


def _count_pairs(scan: ScanResult, positions: tf.Array) -> tf.Array:
    """Return a row of left id, right id and count for each distinct pair of chunks that begins at `positions`."""
    keys, counts = np.unique(_get_pair_keys(scan, positions), return_counts=True)
    return np.column_stack([*np.divmod(keys, 1 << 32), counts])
