"""Selection of the substring of a passage that is displayed."""

import re
from typing import Any, NamedTuple

import numpy as np

import topicflow as tf

EXCERPT_LENGTH = 600  # characters
_SEARCH_REGION_LENGTH = 1200  # characters
_SENTENCE_SEPARATORS = (". ", "? ", "! ", "。", "\n\n")
_WORD_SEPARATORS = (" ", "\n")


class SearchRegion(NamedTuple):
    """The substring of a passage that is tokenized and searched for the best excerpt."""

    text: str
    offset: int
    """The offset of `text` in its document."""
    has_text_before: bool
    has_text_after: bool


def select_search_region(text: str, row_start: int, row_stop: int, query: str) -> SearchRegion:
    """Return the part of `text[row_start:row_stop]` around the first match of `query`, or else its beginning."""
    row = text[row_start:row_stop]
    start = max(0, _find_match_offset(row, query) - _SEARCH_REGION_LENGTH // 2)
    limit = start + _SEARCH_REGION_LENGTH
    stop = len(row) if len(row) <= limit else _find_last_boundary(row, limit - 50, limit)
    return SearchRegion(row[start:stop], row_start + start, start > 0, stop < len(row))


def build_excerpt(region: SearchRegion, spans: tf.Array, topic: int, query: str, length: int) -> dict[str, Any]:
    """Extract the excerpt that contains `query` or, if `query` is empty, the most tokens of `topic`.

    Args:
        region: The text to extract from.
        spans: Shape (tokens, 3): the start offset, end offset and topic of each token of `region`.
        topic: The topic that the excerpt illustrates.
        query: A case-insensitive substring.
        length: The approximate excerpt length, in characters.

    Returns:
        The JSON fields `text`, `start` (its offset in the document), `words` (flattened spans, relative to the
        excerpt) and `cut`.
    """
    start, stop = _select_window(region.text, spans[spans[:, 2] == topic, 0], query, length)
    excerpt_spans = spans[(spans[:, 0] >= start) & (spans[:, 1] <= stop)] - (start, start, 0)
    return {
        "text": region.text[start:stop].rstrip(),
        "start": region.offset + start,
        "words": excerpt_spans.ravel().tolist(),
        "cut": [start > 0 or region.has_text_before, stop < len(region.text) or region.has_text_after],
    }


def find_prefix_end(text: str) -> int:
    """Return the end offset of a half-length excerpt from the start of `text`."""
    return _select_window(text, np.zeros(0), "", EXCERPT_LENGTH // 2)[1]


def _select_window(text: str, token_offsets: tf.Array, query: str, length: int) -> tuple[int, int]:
    """Return the (start, stop) offsets of the window around `query`, or of the one with the most `token_offsets`."""
    if len(text) <= length * 1.2:
        return 0, len(text)
    anchor, margin = 0, length // 4
    if query:
        anchor = _find_match_offset(text, query)
    elif len(token_offsets):
        token_counts = np.searchsorted(token_offsets, token_offsets + length - margin) - np.arange(len(token_offsets))
        anchor = int(token_offsets[np.argmax(token_counts)])
    anchor = min(anchor, len(text) - length + margin)
    start = 0 if anchor < margin else _find_last_boundary(text, anchor - margin, anchor)
    stop = start + length
    if stop + margin // 2 >= len(text):
        return start, len(text)
    return start, _find_last_boundary(text, stop - margin // 2, stop + margin // 2)


def _find_match_offset(text: str, query: str) -> int:
    match = re.search(re.escape(query), text, re.IGNORECASE)
    return match.start() if match else 0


def _find_last_boundary(text: str, start: int, stop: int) -> int:
    """Return the offset of the last sentence boundary in `text[start:stop]`, else word boundary, else `stop`."""
    for separators in _SENTENCE_SEPARATORS, _WORD_SEPARATORS:
        matches = ((text.rfind(separator, start, stop), len(separator)) for separator in separators)
        if boundaries := [offset + width for offset, width in matches if offset >= 0]:
            return max(boundaries)
    return stop
