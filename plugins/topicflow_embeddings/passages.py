"""Splitting texts into passages that fit the context window of a model."""

from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

_RESERVED_TOKENS = 8
"""Left free in a passage, for special tokens, a prompt, and the rest of a word that spans a boundary."""
_MAX_WORD_CHARACTERS = 16


class Passage(NamedTuple):
    """A span of a text, in characters, and its approximate number of tokens."""

    text: str
    start: int
    end: int
    token_count: int


def split_passages(tokenizer: Any, texts: list[str], max_tokens: int) -> list[list[Passage]]:
    """Return each text's passages, which are of about equal length and cover it. A text without tokens has none.

    Args:
        tokenizer: A `tokenizers.Tokenizer` that neither truncates nor pads.
        texts: The texts to split.
        max_tokens: The maximum length of a passage, in tokens of `tokenizer`.
    """
    encodings = tokenizer.encode_batch(texts, add_special_tokens=False)
    return [_split_text(text, encoding, max_tokens) for text, encoding in zip(texts, encodings, strict=True)]


def _split_text(text: str, encoding: Any, max_tokens: int) -> list[Passage]:
    if not len(encoding) or text.isspace():
        return []
    passage_count = ceil(len(encoding) / (max_tokens - _RESERVED_TOKENS))
    starts = (encoding.token_to_chars(len(encoding) * n // passage_count)[0] for n in range(1, passage_count))
    boundaries = [0, *(_find_word_start(text, start) for start in starts), len(text)]
    return [Passage(text[start:end], start, end, len(encoding) // passage_count) for start, end in pairwise(boundaries)]


def _find_word_start(text: str, index: int) -> int:
    """Return the index after the last space shortly before `index`, or `index` in text without spaces."""
    return text.rfind(" ", max(index - _MAX_WORD_CHARACTERS, 0), index + 1) + 1 or index
