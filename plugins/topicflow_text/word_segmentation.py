"""Unsupervised word segmentation for scripts that are written without spaces."""

from collections.abc import Mapping, Sequence
from math import inf

import numpy as np

import topicflow as tf
from topicflow_text.normalization import split_letters

_MIN_COUNT = 3
_MAX_WORD_LETTERS = 5
_AUTONOMY_BIAS_BY_LENGTH = {1: -1, 2: 1}  # most Chinese words have two characters


def fit_lexicon(runs: Sequence[Sequence[str]]) -> dict[str, float]:
    """Score letter n-grams by their variation of branching entropy.

    With h(x) the entropy of the letter after x, the variation is h(x[:n]) - h(x[:n-1]), minus its mean over the
    n-grams of that length. Autonomy is the sum of the right and left variations, and the score is n * autonomy
    (Magistry and Sagot 2012, "Unsupervized Word Segmentation: the case for Mandarin Chinese").

    Args:
        runs: The letters of each run of unspaced text.

    Returns:
        The score of each frequent letter, and of each frequent n-gram with positive autonomy.
    """
    letters = [letter for run in runs for letter in ("", *run)] + [""]
    letter_ids, is_within_run = _encode_letters(letters)
    ngram_ids, scores = letter_ids, {}  # ngram_ids[i] identifies letters[i : i + n]
    previous_left = previous_right = np.zeros(len(letter_ids) + 1)
    for n in range(1, min(_MAX_WORD_LETTERS, len(letter_ids) - 2) + 1):
        keys = ngram_ids[:-1] * len(letter_ids) + letter_ids[n:]
        _, first_positions, next_ids, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        right_entropy = _compute_entropy(ngram_ids[first_positions], counts)[ngram_ids]
        left_entropy = _compute_entropy(ngram_ids[first_positions + 1], counts)[ngram_ids]
        positions = np.flatnonzero(is_within_run & (np.bincount(ngram_ids)[ngram_ids] >= _MIN_COUNT))
        positions = positions[np.unique(ngram_ids[positions], return_index=True)[1]]
        variation = (right_entropy - previous_right[:-1] + left_entropy - previous_left[1:])[positions]
        autonomies = variation - variation.sum() / max(len(positions), 1) + _AUTONOMY_BIAS_BY_LENGTH.get(n, 0)
        for position, autonomy in zip(positions.tolist(), autonomies.tolist(), strict=True):
            if n == 1 or autonomy > 0:
                scores["".join(letters[position : position + n])] = n * autonomy
        ngram_ids, is_within_run = next_ids, is_within_run[:-1] & is_within_run[1:]
        previous_left, previous_right = left_entropy, right_entropy
    return scores


def _encode_letters(letters: list[str]) -> tuple[tf.Array, tf.Array]:
    """Return an id for each letter, and a mask of the real letters. Each run boundary ("") gets a unique id."""
    id_by_letter = {letter: index for index, letter in enumerate(dict.fromkeys(letters))}
    letter_ids = np.fromiter(map(id_by_letter.__getitem__, letters), np.int64, len(letters))
    is_letter = letter_ids > 0
    letter_ids[~is_letter] = len(id_by_letter) + np.arange(np.count_nonzero(~is_letter))
    return letter_ids - 1, is_letter


def _compute_entropy(contexts: tf.Array, counts: tf.Array) -> tf.Array:
    """Return, by context id, the entropy of the `counts` that share the context."""
    probabilities = counts / np.bincount(contexts, counts)[contexts]
    return np.bincount(contexts, -probabilities * np.log(probabilities), contexts.max() + 2)


def add_suffixes(scores: Mapping[str, float]) -> dict[str, float]:
    """Return `scores` with each word's suffixes at -inf, so that `segment_run` can stop at the first missing key."""
    suffixes = {word[start:]: -inf for word in scores for start in range(1, len(word) - 1)}
    return {suffix: score for suffix, score in suffixes.items() if len(split_letters(suffix)[0]) > 1} | dict(scores)


def segment_run(letters: Sequence[str], scores: Mapping[str, float]) -> list[int]:
    """Return the word boundaries, from 0 to `len(letters)`, that maximize the sum of `scores` (Viterbi search)."""
    best_scores, backpointers, get_score = [0.0], [0], scores.get
    for position, word in enumerate(letters):
        best_score, best_start, start = best_scores[position] + get_score(word, 0.0), position, position - 1
        while start >= 0 and (score := get_score(word := letters[start] + word)) is not None:
            if best_scores[start] + score > best_score:
                best_score, best_start = best_scores[start] + score, start
            start -= 1
        best_scores.append(best_score)
        backpointers.append(best_start)
    boundaries = [len(letters)]
    while boundaries[-1]:
        boundaries.append(backpointers[boundaries[-1]])
    return boundaries[::-1]
