"""The text of a passage, and the excerpt of a text that matches a query best."""

from collections import Counter

import topicflow as tf
from topicflow_search.collection import Collection

type Span = tuple[int, int]  # start and end offsets, in characters
type Match = tuple[int, int, int]  # a span and the key of its term

EXCERPT_LENGTH = 240  # characters


def read_passage(collection: Collection, texts: tf.Strings, passage: int) -> str:
    """Return the text of `passage` without reading the rest of its document."""
    document, byte_starts = collection.passage_documents[passage], collection.passages.byte_starts
    offset, end = texts.offsets[document : document + 2].tolist()
    if passage + 1 < collection.passage_offsets[document + 1]:
        end = offset + int(byte_starts[passage + 1])
    return texts.utf8[offset + int(byte_starts[passage]) : end].tobytes().decode()


def find_excerpt(text: str, matches: list[Match], weights: dict[int, float]) -> Span:
    """Return the span around the best window of matches, cut at whitespace."""
    window_start, window_end = _find_best_window(matches, weights)
    left_margin = max(EXCERPT_LENGTH - (window_end - window_start), 0) // 3
    start = max(0, min(window_start - left_margin, len(text) - EXCERPT_LENGTH))
    end = max(window_end, min(start + EXCERPT_LENGTH, len(text)))
    if start:
        start = next((i + 1 for i in range(start - 1, window_start) if text[i].isspace()), start)
    if end < len(text):
        end = next((i for i in range(end, max(window_end - 1, start), -1) if text[i].isspace()), end)
    return start, end


def _find_best_window(matches: list[Match], weights: dict[int, float]) -> Span:
    """Return the first highest-scoring span that fits in an excerpt. The n-th match of a term scores weight / n^3."""
    best_span, best_score, score, left = (0, 0), 0.0, 0.0, 0
    counts = Counter[int]()
    for right, (_, end, key) in enumerate(matches):
        counts[key] += 1
        score += weights[key] / counts[key] ** 3
        while left < right and end - matches[left][0] > EXCERPT_LENGTH:
            removed_key = matches[left][2]
            score -= weights[removed_key] / counts[removed_key] ** 3
            counts[removed_key] -= 1
            left += 1
        if score > best_score + 1e-9:
            best_span, best_score = (matches[left][0], end), score
    return best_span


def merge_spans(spans: list[Span]) -> list[Span]:
    """Return `spans` in ascending order, with overlapping and adjacent spans merged."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
