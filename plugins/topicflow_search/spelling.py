"""The words of a query that no document contains, and corrections for them."""

from collections.abc import Sequence

import numpy as np
lazy from rapidfuzz import process
lazy from rapidfuzz.distance import OSA

from topicflow_search.collection import Collection
from topicflow_search.excerpts import Span, merge_spans
lazy from topicflow_text import FUNCTION_WORD_PREFIX, Analyzer, located_terms

MAX_SUGGESTIONS = 3
_MAX_CORRECTED_WORDS = 16
_MIN_WORD_LENGTH = 3
_MIN_LENGTH_FOR_TWO_EDITS = 6


def find_unknown_spans(text: str, collection: Collection, analyzer: Analyzer) -> list[Span]:
    """Return the start and end offsets of the words of the query `text` that occur in no document."""
    terms = located_terms(text, analyzer)
    terms = [(term, start, end) for term, start, end in terms if not term.startswith(FUNCTION_WORD_PREFIX)] or terms
    # Terms overlap in compounds and in scripts without spaces. A span that a known term covers is not unknown.
    is_covered = np.zeros(len(text), bool)
    for (_, start, end), index in zip(terms, collection.find([term for term, _, _ in terms]), strict=True):
        is_covered[start:end] |= index >= 0
    return merge_spans([(start, end) for _, start, end in terms if not is_covered[start:end].any()])


def suggest_queries(text: str, spans: Sequence[Span], collection: Collection) -> list[str]:
    """Return versions of `text` in which the words at `spans` are corrected, best first."""
    corrections = {span: _find_corrections(text[slice(*span)], collection) for span in spans[:_MAX_CORRECTED_WORDS]}
    suggestions = []
    for choice in range(max(map(len, corrections.values()), default=0)):
        suggestion = text
        for (start, end), words in reversed(corrections.items()):
            if words:
                suggestion = suggestion[:start] + words[choice if choice < len(words) else 0] + suggestion[end:]
        suggestions.append(suggestion)
    return suggestions


def _find_corrections(word: str, collection: Collection) -> list[str]:
    """Return the corpus's words at the smallest edit distance from `word`, by descending document frequency."""
    if len(word) < _MIN_WORD_LENGTH:
        return []
    max_distance = 1 if len(word) < _MIN_LENGTH_FOR_TWO_EDITS else 2
    matches = process.extract(
        word.lower(), collection.spellings, scorer=OSA.distance, score_cutoff=max_distance, limit=None
    )
    nearest = [
        (-collection.frequencies[term], spelling) for spelling, distance, term in matches if distance == matches[0][1]
    ]
    return list(dict.fromkeys(spelling for _, spelling in sorted(nearest)))[:MAX_SUGGESTIONS]
