"""The rows (passages, or entire documents) that are typical of each topic."""

from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np

from topicflow.artifacts.arrays import Array, compute_offsets, compute_shard_bounds
from topicflow.artifacts.corpus import SHARD_BYTES, Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.topics.top_k import Ranking, iterate_entries, select_top_k


def find_typical_rows(model: TopicModel, count: int = 5, mask: Array | None = None) -> list[Array]:
    """Return the indices of each topic's `count` most typical rows, best first, among those of the boolean `mask`."""
    shards = (shard if mask is None else shard.select(mask[shard.items]) for shard in score_typicality(model, count))
    return select_top_k(shards, model.topics, count).split_by_topic(model.topics)


def score_typicality(model: TopicModel, count: int = 5) -> Iterator[Ranking]:
    """Yield every row's score in each of its topics, in shards that suit `select_top_k` with this `count`.

    The score is n[r, k] / (n[r] + the median n[r]), so a full passage on a topic scores above two words on it.
    The extra rows on which copies of a frequent text train are omitted.
    """
    lengths = model.row_counts.sum_rows()
    padded = lengths + (np.median(lengths[lengths > 0]) if lengths.any() else 1)
    is_original = model.rows.original[model.rows.document] == model.rows.document
    for shard in iterate_entries(model.row_counts, count):
        yield shard._replace(scores=shard.scores / padded[shard.items]).select(is_original[shard.items])


def iterate_row_texts(model: TopicModel, corpus: Corpus, rows: Array) -> Iterator[str]:
    """Yield the text of each of `rows`, which must be ascending so that each document is decoded once."""
    spans = model.rows.spans
    documents, first_indices = np.unique(model.rows.document[rows], return_index=True)
    offsets = compute_offsets(corpus.texts.offsets[documents + 1] - corpus.texts.offsets[documents])
    batches = (corpus.texts.take(documents[start:stop]) for start, stop in compute_shard_bounds(offsets, SHARD_BYTES))
    for text, (start, stop) in zip(chain.from_iterable(batches), pairwise([*first_indices, len(rows)]), strict=True):
        for row in rows[start:stop].tolist():
            yield text if spans is None else text[spans[row, 0] : spans[row, 1]]
