"""Selection of representative passages for each topic, period and group."""

from collections.abc import Iterator, Sequence

import numpy as np

import topicflow as tf
from topicflow_evaluate import Trend
from topicflow_report.documents import DocumentView
from topicflow_report.excerpts import EXCERPT_LENGTH
from topicflow_report.json_encoding import encode_json

MAX_COMPLETE_PASSAGES = 2000
MAX_TOPIC_PASSAGES = 400
MAX_GROUP_PASSAGES = 1000
MIN_TYPICALITY = 0.02  # a passage with a lower score only mentions the topic


class PassageCandidates:
    """The model's rows, followed by the rows of each duplicate document that is in another group than its original.

    Attributes:
        rows: Shape (candidates,): the model row of each candidate.
        document_indices: Shape (candidates,): the document of each candidate.
    """

    def __init__(self, model: tf.TopicModel, trends: Sequence[Trend]) -> None:
        rows, self.model = model.rows, model
        is_in_other_group = np.zeros(len(rows.ids), bool)
        for trend in trends:
            is_in_other_group |= trend.codes != trend.codes[rows.original]
        duplicates = np.flatnonzero(is_in_other_group)
        self._duplicate_rows, offsets = rows.get_document_rows(duplicates)
        self.rows = np.concatenate([np.arange(len(rows)), self._duplicate_rows])
        self.document_indices = np.concatenate([rows.document, np.repeat(duplicates, np.diff(offsets))])

    def iterate_scores(self, k: int = 1) -> Iterator[tf.Ranking]:
        """Yield, shard by shard, each candidate's typicality in each of its topics, for a top-`k` selection."""
        yield from tf.score_typicality(self.model, k)
        if len(self._duplicate_rows):
            duplicate_model = self.model.replace(row_counts=self.model.row_counts.take(self._duplicate_rows))
            for shard in tf.score_typicality(duplicate_model, k):
                yield shard._replace(items=shard.items + len(self.model.rows))

    def find_dominant_topics(self) -> tf.Ranking:
        """Return each non-empty candidate, in index order, with its highest-scoring topic."""
        topics, max_scores = np.zeros(len(self.rows), np.int32), np.zeros(len(self.rows))
        for shard in self.iterate_scores():
            np.maximum.at(max_scores, shard.items, shard.scores)
            dominant = shard.select(shard.scores == max_scores[shard.items])
            topics[dominant.items] = dominant.topics
        return tf.Ranking(np.arange(len(max_scores)), topics, max_scores).select(max_scores > 0)

    def get_keys(self, ranking: tf.Ranking) -> tf.Array:
        """Return the document index, model row and topic of each entry of `ranking`, with shape (entries, 3)."""
        return np.column_stack([self.document_indices[ranking.items], self.rows[ranking.items], ranking.topics])


def select_passages(documents: DocumentView, trends: Sequence[Trend]) -> tuple[list[str], bool]:
    """Select a sample of passages that is stratified by topic and by the groups of `trends`.

    Returns:
        The JSON-encoded passages in priority order, and whether they cover the whole corpus.
    """
    model = documents.model
    candidates = PassageCandidates(model, trends)
    strata = [_select_by_topic(candidates)]
    strata += [_select_by_group(candidates, trend, MAX_GROUP_PASSAGES // len(trends)) for trend in trends]
    relative_ranks = [np.linspace(0, 1, len(stratum.items)) for stratum in strata]
    if is_complete := len(candidates.rows) <= MAX_COMPLETE_PASSAGES:
        strata.append(candidates.find_dominant_topics())
        relative_ranks.append(np.ones(len(strata[-1].items)))
    selected = tf.Ranking.concat(strata).select(np.argsort(np.concatenate(relative_ranks), kind="stable"))
    _, first_occurrences = np.unique(selected.items * model.topics + selected.topics, return_index=True)
    selected = selected.select(np.sort(first_occurrences))
    length = EXCERPT_LENGTH if model.topics <= 3000 else EXCERPT_LENGTH // 5
    passages = documents.build_passages(candidates.get_keys(selected), length=length)
    for passage, score in zip(passages, selected.scores.round(4).tolist(), strict=True):
        passage |= {"score": score, "groups": [int(trend.codes[passage["document"]]) for trend in trends]}
    return list(map(encode_json, passages)), is_complete


def _select_by_topic(candidates: PassageCandidates) -> tf.Ranking:
    """Return the top passages of each topic, ordered by rank and then by descending topic share."""
    model = candidates.model
    k = int(np.clip(MAX_TOPIC_PASSAGES // model.topics, 5 if model.topics <= MAX_TOPIC_PASSAGES else 1, 50))
    top = tf.select_top_k(tf.score_typicality(model, k), model.topics, k)
    ranks = top.get_ranks()
    order = np.lexsort((-model.topic_shares[top.topics], ranks))
    return top.select(order[((ranks == 0) | (top.scores >= MIN_TYPICALITY))[order]])


def _select_by_group(candidates: PassageCandidates, trend: Trend, max_passages: int) -> tf.Ranking:
    """Return the top passages of each (group, topic) cell, round-robin over groups, highest-scoring topics first."""
    topic_count, codes = candidates.model.topics, trend.codes[candidates.document_indices].astype(np.int64)
    cell_count = len(trend.labels) * topic_count
    k = int(np.clip(2 * max_passages // cell_count, 1, 10))
    shards = (shard.select(codes[shard.items] >= 0) for shard in candidates.iterate_scores(k))
    cell_shards = (shard._replace(topics=codes[shard.items] * topic_count + shard.topics) for shard in shards)
    top = tf.select_top_k(cell_shards, cell_count, k)
    groups, topics = np.divmod(top.topics, topic_count)
    order = np.lexsort((-top.scores, top.get_ranks(), top.scores < MIN_TYPICALITY, groups))
    ranks_in_group = tf.Ranking(top.items, groups, top.scores).select(order).get_ranks()
    is_kept = (ranks_in_group == 0) | (top.scores[order] >= MIN_TYPICALITY)
    round_robin = order[is_kept][np.argsort(ranks_in_group[is_kept], kind="stable")]
    return top._replace(topics=topics).select(round_robin[:max_passages])
