"""Kernels that sample words from topics by the alias method (Walker 1977; tables built as in Vose 1991)."""

from typing import Any

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.random import draw_bits

_PROBABILITY_SCALE = 2**32


def build_alias_tables(probabilities: tf.Array) -> tf.Array:
    """Build an alias table for each row of `probabilities`, which has shape (rows, outcomes).

    Returns:
        Shape (rows, outcomes, 2), uint32: each outcome's acceptance probability times 2^32, and its alias.
    """
    outcome_count = probabilities.shape[1]
    tables = np.empty((*probabilities.shape, 2), np.uint32)
    _fill_tables(probabilities * outcome_count, np.empty(outcome_count, np.int64), tables)
    return tables


def sample_words(theta: tf.Array, phi_tables: tf.Array, offsets: tf.Array, key: np.uint64) -> tf.Array:
    """Sample a topic z from theta_d and then a word from phi_z, for each token of each document d.

    Args:
        theta: Shape (documents, topics).
        phi_tables: The alias tables of phi, shape (topics, vocabulary, 2).
        offsets: Shape (documents + 1,): the token offsets of the documents.
        key: The key of the random stream.

    Returns:
        Shape (tokens,), int32: the word indices.
    """
    words = np.empty(offsets[-1], np.int32)
    _fill_words(build_alias_tables(theta), phi_tables, offsets, key, words)
    return words


@jit(allocates=False)
def _fill_tables(scaled: tf.Array, worklist: tf.Array, tables: tf.Array) -> None:
    """`worklist` holds two stacks: outcomes below the mean in [:small_stop], and the others in [large_start:]."""
    for row in range(len(scaled)):
        p, table, small_stop, large_start = scaled[row], tables[row], 0, len(worklist)
        for i in range(len(p)):
            table[i, 0], table[i, 1] = 0, i
            if p[i] < 1:
                worklist[small_stop] = i
                small_stop += 1
            else:
                large_start -= 1
                worklist[large_start] = i
        while small_stop and large_start < len(worklist):
            small, large = worklist[small_stop - 1], worklist[large_start]
            table[small, 0], table[small, 1] = int(p[small] * _PROBABILITY_SCALE), large
            p[large] = (p[large] + p[small]) - 1
            if p[large] < 1:
                worklist[small_stop - 1] = large
                large_start += 1
            else:
                small_stop -= 1


@jit(allocates=False)
def _fill_words(
    theta_tables: tf.Array, phi_tables: tf.Array, offsets: tf.Array, key: np.uint64, words: tf.Array
) -> None:
    for document in range(len(theta_tables)):
        for i in range(offsets[document], offsets[document + 1]):
            words[i] = _sample_outcome(theta_tables, document, draw_bits(key, 2 * i))
    # `words` now holds topics. In a separate loop, the cache misses on `phi_tables` overlap.
    for i in range(len(words)):
        words[i] = _sample_outcome(phi_tables, words[i], draw_bits(key, 2 * i + 1))


@inline
def _sample_outcome(tables: Any, row: int, random_bits: Any) -> Any:
    outcome = ((random_bits >> np.uint64(32)) * np.uint64(tables.shape[1])) >> np.uint64(32)
    threshold, alias = tables[row, outcome, 0], tables[row, outcome, 1]
    return np.int32(outcome) if np.uint32(random_bits) < threshold else np.int32(alias)
