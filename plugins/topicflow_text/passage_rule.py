"""Decide whether a corpus trains as passages, and at which tokens its documents are split."""

from typing import Any, Literal, NamedTuple

import numpy as np

import topicflow as tf

_AUTO_PASSAGE_WORDS = 120
_LONG_TEXT_FACTOR = 8  # a text is long if it has more than this many times `passage_words` tokens
_MIN_LONG_TEXT_FRACTION = 1 / 3  # of the tokens, for `auto` to split a corpus
_SPLIT_FACTOR = 1.5  # the smallest multiple of `passage_words` that rounds to two passages


class PassageRule(NamedTuple):
    """Texts of more than `split_factor * passage_words` tokens become passages of about `passage_words`."""

    passage_words: int
    split_factor: float

    @classmethod
    def from_learned(cls, learned: dict[str, Any]) -> PassageRule | None:
        """Return the rule that `tokenize` stored. Format 1 results split long texts only."""
        passage_words = learned["passage_words"]
        return cls(passage_words, learned.get("split_factor", _LONG_TEXT_FACTOR)) if passage_words else None

    def compute_boundaries(self, text_offsets: tf.Array) -> tuple[tf.Array, tf.Array]:
        """Return the text index and the token offset of each passage that is not the first of its text."""
        token_counts = np.diff(text_offsets)
        is_split = token_counts > self.split_factor * self.passage_words
        passage_counts = np.where(is_split, np.rint(token_counts / self.passage_words), 1).astype(np.int64)
        texts = np.repeat(np.arange(len(token_counts)), passage_counts - 1)
        passage_numbers = np.arange(len(texts)) - tf.compute_offsets(passage_counts - 1)[texts] + 1
        return texts, text_offsets[texts] + token_counts[texts] * passage_numbers // passage_counts[texts]


def fit_passage_rule(token_counts: tf.Array, passage_words: int | Literal["auto"] | None) -> dict[str, Any]:
    """Return the entries of `learned` for a corpus whose documents have about `token_counts` tokens.

    Passages yield other topic shares than entire documents do. So a corpus has either all of its documents split or
    none, and the shares do not jump at any length.
    """
    min_fraction = _MIN_LONG_TEXT_FRACTION if passage_words == "auto" else 0
    length = _AUTO_PASSAGE_WORDS if passage_words == "auto" else passage_words
    long_token_count = token_counts[token_counts > _LONG_TEXT_FACTOR * (length or np.inf)].sum()
    is_split = long_token_count > min_fraction * token_counts.sum()
    return {"passage_words": length if is_split else None, "split_factor": _SPLIT_FACTOR}


def compute_passage_spans(starts: tf.Array, text_lengths: tf.Array) -> tf.Array:
    """Return the spans of consecutive passages, given each one's start and the length of its text."""
    next_starts = np.append(starts[1:], 0)[: len(starts)]
    return np.column_stack([starts, np.where(next_starts, next_starts, text_lengths)])
