"""Selecting the best-scoring items of each topic from a stream of shards."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from topicflow.artifacts.arrays import Array, compute_shard_bounds
from topicflow.artifacts.sparse import Csr


class Ranking(NamedTuple):
    """Items (words or rows), each with a topic and its score there. Sorted means by topic, then by descending score."""

    items: Array
    topics: Array
    scores: Array

    @classmethod
    def concat(cls, parts: Iterable[Ranking]) -> Ranking:
        """Concatenate one or more `parts`."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, selector: Array) -> Ranking:
        """Return the entries that a boolean mask or an array of indices selects."""
        if selector.dtype != bool:
            return Ranking(*(column[selector] for column in self))
        return self if selector.all() else self.select(np.flatnonzero(selector))

    def get_ranks(self) -> Array:
        """Return each entry's rank within its topic, from 0. The ranking must be sorted."""
        return np.arange(len(self.topics)) - np.searchsorted(self.topics, self.topics)

    def split_by_topic(self, topic_count: int) -> list[Array]:
        """Return the items of each topic. The ranking must be sorted."""
        return np.split(self.items, np.searchsorted(self.topics, np.arange(1, topic_count)))


def select_top_k(shards: Iterable[Ranking], topics: int, count: int) -> Ranking:
    """Return the sorted `count` best entries of each of `topics` topics. Of equal scores, the earlier entry wins."""
    best = Ranking(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0))
    thresholds = np.full(topics, -np.inf)
    for shard in shards:
        merged = Ranking.concat(
            [best, _prefilter(shard.select(shard.scores > thresholds[shard.topics]), topics, count)]
        )
        merged = merged.select(np.lexsort((-merged.scores, merged.topics)))
        ranks = merged.get_ranks()
        best, last = merged.select(ranks < count), merged.select(ranks == count - 1)
        thresholds[last.topics] = last.scores
    return best


def iterate_entries(counts: Csr, count: int) -> Iterator[Ranking]:
    """Yield the entries of `counts` (items x topics) in shards that suit `select_top_k` with this `count`.

    Small shards stay in the processor's cache, and large ones reduce how often the best entries are sorted again.
    """
    shard_size = max(1 << 18, 4 * counts.columns * min(count, len(counts)))
    for start, stop in compute_shard_bounds(counts.indptr, shard_size):
        shard = counts.slice(start, stop)
        yield Ranking(shard.get_entry_rows() + start, shard.indices, shard.data.astype(np.float64))


def _prefilter(ranking: Ranking, topic_count: int, count: int) -> Ranking:
    """Drop most entries that cannot be among the best `count` of their topic, at far less cost than a sort.

    A topic's entries are hashed into buckets. An entry is dropped if `count` buckets each hold a better one.
    """
    bucket_count = 2 * count
    if len(ranking.scores) <= topic_count * bucket_count:
        return ranking
    maxima = np.full((topic_count, bucket_count), -np.inf)
    np.maximum.at(
        maxima.ravel(), ranking.topics * np.int64(bucket_count) + ranking.items % bucket_count, ranking.scores
    )
    return ranking.select(ranking.scores >= np.partition(maxima, count)[:, count][ranking.topics])
