"""Compiled loops over the chunk ids and the tokens of a batch."""

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels.jit import jit


def find_by_value(table: NDArray[np.uint8 | np.bool_], indices: NDArray[np.int32], value: int = 1) -> NDArray[np.int64]:
    """Return `np.flatnonzero(table[indices] == value)`, without temporary arrays."""
    positions = np.empty(len(indices) + 1, np.int64)
    return positions[: _write_positions(table.view(np.uint8), indices, value, positions)]


@jit(allocates=False)
def _write_positions(
    table: NDArray[np.uint8], indices: NDArray[np.int32], value: int, positions: NDArray[np.int64]
) -> int:
    count = 0
    for position in range(len(indices)):
        positions[np.uint64(count)] = position
        count += table[indices[position]] == value
    return count


def expand_chunks(
    chunk_ids: NDArray[np.int32], term_starts: NDArray[np.int32], term_counts: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Replace each chunk id by the `term_counts[id]` consecutive term indices from `term_starts[id]`.

    Returns:
        The term indices, and each chunk's offset in them, with shape (len(chunk_ids) + 1,).
    """
    chunk_offsets = np.empty(len(chunk_ids) + 1, np.int32)
    words = np.empty(len(chunk_ids) + 1, np.int32)
    while not _write_term_indices(chunk_ids, term_starts, term_counts, chunk_offsets, words):
        words = np.empty(int(chunk_offsets[-1]) + 1, np.int32)
    return words[: chunk_offsets[-1]], chunk_offsets


@jit(allocates=False)
def _write_term_indices(
    chunk_ids: NDArray[np.int32],
    term_starts: NDArray[np.int32],
    term_counts: NDArray[np.int32],
    chunk_offsets: NDArray[np.int32],
    words: NDArray[np.int32],
) -> bool:
    """Fill `chunk_offsets` and `words`, and return whether `words` had enough capacity."""
    total = chunk_offsets[0] = 0
    for chunk in range(len(chunk_ids)):
        term, count = term_starts[np.uint64(chunk_ids[chunk])], term_counts[np.uint64(chunk_ids[chunk])]
        if total + count < len(words):
            words[np.uint64(total)] = term  # written even if count is 0, which avoids a mispredicted branch
            for i in range(1, count):
                words[total + i] = term + i
        total = chunk_offsets[chunk + 1] = total + count
    return total < len(words)


def renumber_by_first_use(words: NDArray[np.int32], term_count: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Renumber `words` in place, in order of first use. Return the previous number and the count of each used term."""
    new_indices, previous_indices, counts = np.zeros((3, term_count), np.int32)
    used_count = _renumber_words(words, new_indices, previous_indices, counts)
    return previous_indices[:used_count], counts[:used_count]


@jit(allocates=False)
def _renumber_words(
    words: NDArray[np.int32],
    new_indices: NDArray[np.int32],
    previous_indices: NDArray[np.int32],
    counts: NDArray[np.int32],
) -> int:
    """Return the number of used terms. `new_indices` holds each term's new index plus 1, or 0 before its first use."""
    used_count = 0
    for token in range(len(words)):
        term = np.uint64(words[token])
        if new_indices[term] == 0:
            previous_indices[used_count] = term
            new_indices[term] = used_count = used_count + 1
        words[token] = new_indices[term] - 1
        counts[np.uint64(words[token])] += 1
    return used_count


@jit(allocates=False)
def count_rows_with_other_words(
    shard: tuple[NDArray[np.int32], NDArray[np.int64]], is_ignored: NDArray[np.bool_]
) -> int:
    """Return the number of a shard's rows that have a word for which `is_ignored` is not set."""
    (words, offsets), row_count = shard, 0
    for row in range(1, len(offsets)):
        for token in range(offsets[row - 1], offsets[row]):
            if not is_ignored[words[token]]:
                row_count += 1
                break
    return row_count


def count_row_frequencies(shard: tuple[NDArray[np.int32], NDArray[np.int64]], word_count: int) -> NDArray[np.int32]:
    """Return the number of rows that contain each word, given a shard's words and row offsets."""
    last_rows, frequencies = np.zeros((2, word_count), np.int32)
    _count_row_frequencies(*(*shard, last_rows, frequencies))
    return frequencies


@jit(allocates=False)
def _count_row_frequencies(
    words: NDArray[np.int32], offsets: NDArray[np.int64], last_rows: NDArray[np.int32], frequencies: NDArray[np.int32]
) -> None:
    for row in range(1, len(offsets)):
        for token in range(offsets[row - 1], offsets[row]):
            word = np.uint64(words[np.uint64(token)])
            frequencies[word] += last_rows[word] != row
            last_rows[word] = row
