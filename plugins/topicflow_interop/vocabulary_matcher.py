"""Tokenization against a fixed vocabulary whose original tokenizer is unknown.

Words and texts are both split into segments: alphanumeric runs, or single characters in scripts without spaces. The
longest sequence of segments that equals a word is a match. This handles `new_york`, `covid-19`, `don't` and Chinese.
"""

import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
import regex

import topicflow as tf

_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_SEGMENT = regex.compile(
    rf"[{_UNSPACED_SCRIPTS}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED_SCRIPTS}]]+", regex.VERSION1
)
_PREFIX_ONLY = -1


def match_vocabulary(corpus: tf.Corpus, vocabulary: tf.Strings) -> tf.Tokens:
    """Return the occurrences of the vocabulary's words, with one row per document. Token lists are taken as is."""
    lookup = _build_lookup(vocabulary)
    words, spans, lengths = tf.ArrayBuilder(np.int32), tf.ArrayBuilder(np.int32), []
    token_lists = [None] * len(corpus) if corpus.token_lists is None else corpus.token_lists["tokens"].to_pylist()
    for text, tokens in zip(corpus.texts, token_lists, strict=True):
        found = _find_matches(text, lookup) if tokens is None else _find_tokens(tokens, vocabulary.index_by_string)
        matches = np.array(list(found), np.int32).reshape(-1, 3)
        words.append(matches[:, 0])
        spans.append(matches[:, 1:])
        lengths.append(len(matches))
    return tf.Tokens(
        rows=tf.Rows.from_ids(corpus.ids),
        vocabulary=vocabulary,
        words=words.finish(),
        offsets=tf.compute_offsets(lengths),
        spans=spans.finish().reshape(-1, 2),
    )


@lru_cache(maxsize=1)
def _build_lookup(vocabulary: tf.Strings) -> dict[str, int]:
    """Map each word's space-joined segments to its index, and each other prefix of them to _PREFIX_ONLY."""
    lookup: dict[str, int] = {}
    for word_index, word in enumerate(vocabulary):
        segments = [_fold_case(segment) for segment in _SEGMENT.findall(word)]
        key = " ".join(segments)
        # If `Apple`, `apple.` and `apple` share a key, the word that equals the key takes precedence.
        if lookup.get(key, _PREFIX_ONLY) == _PREFIX_ONLY or word == key:
            lookup[key] = word_index
        for length in range(1, len(segments)):
            lookup.setdefault(" ".join(segments[:length]), _PREFIX_ONLY)
    return lookup


def _find_matches(text: str, lookup: dict[str, int]) -> Iterator[tuple[int, int, int]]:
    """Yield the word index, start offset and end offset of each leftmost longest match."""
    segments = [(_fold_case(match[0]), int(match.start()), int(match.end())) for match in _SEGMENT.finditer(text)]
    start = 0
    while start < len(segments):
        key, stop, longest = segments[start][0], start + 1, None
        while (word_index := lookup.get(key)) is not None:
            if word_index != _PREFIX_ONLY:
                longest = word_index, stop
            if stop == len(segments):
                break
            key, stop = f"{key} {segments[stop][0]}", stop + 1
        if longest:
            yield longest[0], segments[start][1], segments[longest[1] - 1][2]
        start = longest[1] if longest else start + 1


def _find_tokens(tokens: list[str], word_indices: Mapping[str, int]) -> Iterator[tuple[int, int, int]]:
    """Yield the word index of each known token, and its offsets in the tokens joined by spaces."""
    start = 0
    for token in tokens:
        if token in word_indices:
            yield word_indices[token], start, start + len(token)
        start += len(token) + 1


def _fold_case(segment: str) -> str:
    return segment.lower() if segment.isascii() else unicodedata.normalize("NFKC", segment).casefold()
