"""Seeded topics: the user names a topic and some of its words, and pseudo-counts bias training toward them."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import topicflow as tf

SeedWords = dict[str, list[str]]
"""The seed words or phrases of each topic, by topic name."""
type _WordLookup = Callable[[tf.Strings, list[str]], tf.Array]

_MIN_SEED_SHARE = 0.05  # of an average topic's tokens, so that rare seed words also have an effect


class SeedPseudoCounts(NamedTuple):
    """Topic names, and pseudo-counts: training adds `weights[i]` to the count at (`words[i]`, `topics[i]`)."""

    names: list[str]
    words: tf.Array
    topics: tf.Array
    weights: tf.Array


def resolve_seed_words(
    seeds: SeedWords | None, bow: tf.Bow, topic_count: int, ctx: tf.Context, find_words: _WordLookup = tf.Strings.find
) -> SeedPseudoCounts:
    """Look up the seed words in the vocabulary and assign each an integer pseudo-count.

    A word's pseudo-count is at least its corpus frequency, so its influence scales with the corpus.

    Args:
        seeds: The seed words by topic name. Seeded topics get the lowest indices, in this order.
        bow: The training counts.
        topic_count: The number of topics in the model.
        ctx: Receives a note for each topic with seed words that do not occur in `bow`.
        find_words: Returns the vocabulary index of each word, or -1. It may accept variant spellings.

    Returns:
        Pseudo-counts whose three arrays have one element per seed word found.

    Raises:
        UserError: If `seeds` has more than `topic_count` topics, or none of a topic's words occurs in `bow`.
    """
    if not seeds:
        return SeedPseudoCounts([], np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    if len(seeds) > topic_count:
        raise tf.UserError(
            f"seeds names {len(seeds)} topics, but topics is {topic_count}; raise topics or drop some seeds"
        )
    word_totals = bow.counts.sum_columns()
    word_groups = [
        _find_word_indices(name, words, partial(find_words, bow.vocabulary), word_totals, ctx)
        for name, words in seeds.items()
    ]
    sizes = [len(group) for group in word_groups]
    words, topic_indices = np.concatenate(word_groups), np.repeat(np.arange(len(word_groups)), sizes)
    min_weights = _MIN_SEED_SHARE * word_totals.sum() / topic_count / np.repeat(sizes, sizes)
    return SeedPseudoCounts(list(seeds), words, topic_indices, np.ceil(np.maximum(word_totals[words], min_weights)))


def _find_word_indices(
    name: str, seeds: list[str], find_words: Callable[[list[str]], tf.Array], word_totals: tf.Array, ctx: tf.Context
) -> tf.Array:
    """Return the vocabulary indices of `seeds`. A phrase that is not one term of the vocabulary seeds its words."""

    def find_term(text: str) -> int | None:
        words = _split_phrase(text)
        indices = find_words([text, text.lower(), "_".join(words), "-".join(words), "".join(words)])
        return next((int(index) for index in indices if index >= 0 and word_totals[index] > 0), None)

    terms = [term for seed in seeds for term in ([seed] if find_term(seed) is not None else _split_phrase(seed))]
    term_indices = {term: find_term(term) for term in terms}
    missing = tf.format_list((repr(term) for term, index in term_indices.items() if index is None), 20)
    found_indices = [index for index in term_indices.values() if index is not None]
    if not found_indices:
        raise tf.UserError(
            f"no seed word of {name!r} is in the vocabulary ({missing or 'it has none'}); "
            "give words as the topics show them, or keep rarer words in bag-of-words"
        )
    if missing:
        ctx.note(f"Seed words of {name!r} that are not in the vocabulary were left out: {missing}.")
    return np.unique(found_indices)


def _split_phrase(text: str) -> list[str]:
    return re.findall(r"[^\s_-]+", text.lower())
