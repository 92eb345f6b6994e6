"""Labels that keep beginning lines, such as the speakers of a transcript."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set

import numpy as np
from numpy.typing import NDArray
lazy from xxhash import xxh3_64_intdigest

_NAME = r"[^\W\d_][\w'’.-]{0,24}+(?: [\w'’.-]{1,24}+){0,3}"
_TIME = r"[\[(]?\d[\d:.,]{2,12}+[\])]?"
_LINE_LABEL = rf"^[ \t*-]{{0,4}}+(?:{_TIME} )?\[?({_NAME})\]?(?: ?\([^()\n]{{1,30}}+\)| {_TIME})?\*{{0,2}} ?"
_INLINE_LABEL = r"(?<=[.?!] )([A-Z]\w{1,24}+(?: \d)?)"
_COLON = re.compile(r":(?=[\s*])|：")
_LABEL = re.compile(rf"(?:{_LINE_LABEL}|{_INLINE_LABEL})(?:{_COLON.pattern})", re.MULTILINE)
_MAX_LABEL_LENGTH = 170

_MAX_SAMPLE_CHARACTERS = 200_000
_EXCERPT_LENGTH = 4000
_MIN_LABEL_COUNT = 3
_MIN_LINE_FRACTION = 0.05  # of all lines that recurring labels begin, for the corpus to have labels
_TRANSCRIPT_LINE_FRACTION = 0.5
_MIN_LABEL_FRACTION = 0.7  # of a word's occurrences; otherwise it is a subject tag, as in "Excel: how to sort"


def fit_speaker_labels(sample: Sequence[str]) -> NDArray[np.uint64] | None:
    """Return the hashes of the labels that several texts of `sample` share, or None if it has too few labels."""
    excerpts = [text[:_EXCERPT_LENGTH] for text in sample]
    excerpts = excerpts[: np.searchsorted(np.cumsum(list(map(len, excerpts))), _MAX_SAMPLE_CHARACTERS) + 1]
    labels_by_text = [Counter(map(_get_label, _find_labels(text))) for text in excerpts]
    counts, text_counts = Counter[str](), Counter[str]()
    for labels in labels_by_text:
        counts.update(labels)
        text_counts.update(labels.keys())
    joined = "\n".join(excerpts).casefold()
    line_count = sum(map(bool, joined.splitlines()))
    recurring = [label for label, count in counts.items() if count >= _MIN_LABEL_COUNT or count > text_counts[label]]
    if sum(counts[label] for label in recurring) < _TRANSCRIPT_LINE_FRACTION * line_count:
        recurring = [label for label in recurring if counts[label] >= _MIN_LABEL_FRACTION * joined.count(label)]
    if not recurring or sum(counts[label] for label in recurring) < _MIN_LINE_FRACTION * line_count:
        return None
    return np.array(sorted(_hash_label(label) for label in recurring if text_counts[label] > 1), np.uint64)


def mask_speaker_labels(text: str, label_hashes: Set[int]) -> tuple[str, int]:
    """Mask each label that has one of `label_hashes` or recurs in `text`. Also return the masked length."""
    matches = list(_find_labels(text))
    if not matches:
        return text, 0
    counts = Counter(map(_get_label, matches))
    labels = {label for label, count in counts.items() if count > 1 or _hash_label(label) in label_hashes}
    parts, position, masked_count = list[str](), 0, 0
    for match in matches:
        if _get_label(match) in labels:
            parts += text[position : match.start()], " " * len(match[0])
            position, masked_count = match.end(), masked_count + len(match[0])
    return "".join([*parts, text[position:]]), masked_count


def _find_labels(text: str) -> Iterator[re.Match[str]]:
    """Yield the matches of `_LABEL`. It is slow to search for, so only the text before a colon is searched."""
    position = 0
    for colon in _COLON.finditer(text):
        start = max(position, colon.start() - _MAX_LABEL_LENGTH, text.rfind("\n", position, colon.start()))
        if match := _LABEL.search(text, start, colon.end() + 1):
            yield match
        position = colon.end()


def _get_label(match: re.Match[str]) -> str:
    return (match[1] or match[2]).casefold()


def _hash_label(label: str) -> int:
    return xxh3_64_intdigest(label.encode())
