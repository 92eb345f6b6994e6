"""Numba kernels that encode and decode the postings and the term sequences of a segment."""

import numpy as np

from topicflow import Array
from topicflow_kernels.jit import jit
from topicflow_similarity import read_entry, read_varint, write_entry, write_varint

COUNT, LAST_PASSAGE, CURSOR, LAST_DOCUMENT = range(4)  # the columns of a term's state, which share a cache line


@jit(allocates=False)
def encode_passages(
    words: Array,
    offsets: Array,
    first_passage: int,
    word_ranks: Array,
    passage_documents: Array,
    is_content: Array,
    states: Array,
    buffer: Array,
    frequencies: Array,
    lengths: Array,
    sequence_offsets: Array,
    sequences: Array,
    postings: Array,
) -> None:
    """Append the passages of a shard to `sequences` and to their terms' `postings`. Terms are indexed by rank.

    If `sequences` and `postings` are empty, only the cursors advance, and `frequencies` and `lengths` are counted.
    `buffer` has room for the distinct terms of a passage.
    """
    for passage in range(len(offsets) - 1):
        cursor, distinct_count = sequence_offsets[passage], 0
        for i in range(np.uint64(offsets[passage]), np.uint64(offsets[passage + 1])):
            rank = np.int64(word_ranks[np.uint64(words[i])])
            cursor = write_varint(sequences, cursor, rank)
            buffer[np.uint64(distinct_count)] = rank
            distinct_count += states[np.uint64(rank), COUNT] == 0
            states[np.uint64(rank), COUNT] += 1
        sequence_offsets[passage + 1] = cursor
        for j in range(distinct_count):
            term = np.uint64(buffer[j])
            count, gap = states[term, COUNT], first_passage + passage - states[term, LAST_PASSAGE]
            states[term, CURSOR] = write_entry(postings, states[term, CURSOR], gap, count)
            states[term, COUNT], states[term, LAST_PASSAGE] = 0, first_passage + passage
            if not len(postings):
                frequencies[term] += states[term, LAST_DOCUMENT] != passage_documents[passage] + 1
                states[term, LAST_DOCUMENT] = passage_documents[passage] + 1
                lengths[passage] += count * is_content[term]


@jit(allocates=False)
def append_postings(data: Array, terms: Array, stops: Array, last_passages: Array, states: Array, out: Array) -> None:
    """Append a shard's postings of `terms`, which end at `stops` in `data`, to those of the earlier shards in `out`.

    The first gap of each is from passage 0, and is rewritten. If `out` is empty, only the cursors advance.
    """
    start = 0
    for i in range(len(terms)):
        term = np.uint64(terms[i])
        passage, count, start = read_entry(data, start)
        cursor = write_entry(out, states[term, CURSOR], passage - states[term, LAST_PASSAGE], count)
        for j in range(stops[i] - start if len(out) else 0):
            out[np.uint64(cursor + j)] = data[np.uint64(start + j)]
        states[term, CURSOR], states[term, LAST_PASSAGE], start = cursor + stops[i] - start, last_passages[i], stops[i]


@jit(allocates=False)
def decode_sequences(
    data: Array, starts: Array, stops: Array, terms_by_rank: Array, cursors: Array, out: Array
) -> None:
    """Write the terms in each byte range `starts[i]:stops[i]` to `out`, from `cursors[i]` on."""
    for i in range(len(starts)):
        offset, cursor = starts[i], cursors[i]
        while offset < stops[i]:
            rank, offset = read_varint(data, offset)
            out[np.uint64(cursor)] = terms_by_rank[np.uint64(rank)]
            cursor += 1


@jit(allocates=False)
def decode_postings(
    data: Array,
    starts: Array,
    stops: Array,
    passage_rows: Array,
    passage_weights: Array,
    length_norms: Array,
    cursors: Array,
    rows: Array,
    values: Array,
) -> None:
    """Write the postings in each byte range `starts[t]:stops[t]` from `cursors[t]` on, and advance that cursor.

    The weighted counts of the passages of a row are summed to tf. A value is the BM25 impact tf / (tf + K), with K
    from `length_norms`, or tf if that array is empty. An empty `passage_weights` means weights of 1.
    """
    for term in range(len(starts)):
        offset, cursor, passage, last_row, total = starts[term], cursors[term], 0, -1, np.float32(0)
        while offset < stops[term]:
            gap, count, offset = read_entry(data, offset)
            passage += gap
            weight = passage_weights[np.uint64(passage)] if len(passage_weights) else np.float32(1)
            if weight > 0:
                row = passage_rows[np.uint64(passage)]
                total = total * np.float32(row == last_row) + weight * np.float32(count)
                cursor += row != last_row
                rows[np.uint64(cursor - 1)], last_row = row, row
                values[np.uint64(cursor - 1)] = (
                    total / (total + length_norms[np.uint64(row)]) if len(length_norms) else total
                )
        cursors[term] = cursor
