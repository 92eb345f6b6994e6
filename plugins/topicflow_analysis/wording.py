"""The `topic-wording` stage: the words that set a topic apart in each period or group."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Interval
lazy import pyarrow as pa

import topicflow as tf
from topicflow_analysis.sample import exclude_documents
from topicflow_evaluate import Groups, Period, TopicAnalysis, build_table, group_documents, list_time_columns
lazy from topicflow_analysis.wording_kernel import count_topic_words

CANDIDATE_WORD_COUNT = 500
PRIOR_STRENGTH = 500
"""The total weight of the prior, in word occurrences."""
MIN_OCCURRENCES = 1.5
"""A word must have more expected passages than one in a group to be listed for it."""


class Wording(TopicAnalysis):
    """The distinctive words of each topic and group. The arrays have an entry per word, by topic, group and rank."""

    column: str
    labels: list[str]
    """The groups, with periods in chronological order."""
    topics: tf.Array
    groups: tf.Array
    """Indices in `labels`."""
    words: tf.Strings
    scores: tf.Array
    """The z-score of the log odds ratio between the group and the other groups, within the topic."""
    frequencies: tf.Array
    """Shape (entries, 2): the word's fraction of the topic in the group, and in the other groups."""

    @property
    def table(self) -> pa.Table:
        """A row for each topic, group and word."""
        cells = self.topics * len(self.labels) + self.groups
        return build_table(
            {
                **self.build_topic_columns(self.topics),
                "by": [self.column] * len(cells),
                "group": [self.labels[group] for group in self.groups.tolist()],
                "rank": 1 + np.arange(len(cells)) - np.searchsorted(cells, cells),
                "word": self.words.tolist(),
                "score": self.scores,
                "frequency": self.frequencies[:, 0],
                "frequency_elsewhere": self.frequencies[:, 1],
            }
        )

    def get_words(self, topic: int) -> dict[str, list[str]]:
        """Return the words of `topic` by group label, best first."""
        entries = np.flatnonzero(self.topics == topic)
        return {
            label: self.words.take(entries[self.groups[entries] == group]).tolist()
            for group, label in enumerate(self.labels)
        }

    def format_summary(self) -> str:
        return f"{len(self.labels):,} groups by {self.column}"


@tf.stage("topic-wording")
def compare_wording(
    model: tf.TopicModel,
    bow: tf.Bow,
    corpus: tf.Corpus,
    ctx: tf.Context,
    *,
    by: str | None = None,
    words: Annotated[int, Interval(ge=1, le=100)] = 10,
    min_score: Annotated[float, Ge(0)] = 2.0,
    period: Period = "auto",
    width: Annotated[float, Gt(0)] | None = None,
    groups: Annotated[int, Ge(2)] = 8,
) -> Wording:
    """List the words that set each topic apart in each period or group, against the same topic elsewhere.

    Args:
        by: A column. By default, the first date column or a column named `year`.
        words: Maximum number of words for each topic and group.
        min_score: The z-score that a word must exceed. Lower it for a small corpus.
        period: The period for dates; `auto` is the shortest that gives at most `groups` groups.
        width: The bin width for numbers; by default a round width that gives at most `groups` groups.
        groups: Maximum number of groups, unless `period` or `width` is set. The smallest categories are merged.
    """
    if not (by := by or next(iter(list_time_columns(corpus.metadata) if corpus.metadata else ()), None)):
        raise tf.UserError("no column contains dates; set `by` to a column of the documents")
    grouping = group_documents(corpus, by, "by", period, width, groups)
    if len(grouping.labels) < 2:
        raise tf.UserError(f"column {by!r} gives one group; set `by` to another column, or change `period` or `width`")
    if len(bow.rows) != len(model.rows):
        raise tf.UserError(
            f"bow has {len(bow.rows):,} rows, but model has {len(model.rows):,}; pass the model's counts"
        )
    exclude_documents(np.ones(len(corpus), bool), grouping.codes < 0, f"have no {by}", ctx)
    cell_count = len(model.vocabulary) * 2 + len(grouping.labels) * CANDIDATE_WORD_COUNT * 8
    ctx.require_memory(8 * model.topics * cell_count, "use a longer `period` or fewer `groups`")
    candidates = tf.rank_words(model, CANDIDATE_WORD_COUNT)
    counts = _count_by_group(model, bow, grouping, candidates).transpose(1, 0, 2)
    scores, frequencies = _score_words(counts)
    scores[counts < MIN_OCCURRENCES] = scores[..., -1] = 0
    best = np.argsort(-scores, axis=2, kind="stable")[..., :words]
    topics, group_indices, positions = np.nonzero(np.take_along_axis(scores, best, 2) > min_score)
    entries = topics, group_indices, (ranks := best[topics, group_indices, positions])
    return Wording(
        names=tf.generate_topic_names(model),
        column=by,
        labels=grouping.labels,
        topics=topics,
        groups=group_indices,
        words=model.vocabulary.take(candidates.items[np.searchsorted(candidates.topics, topics) + ranks]),
        scores=scores[entries],
        frequencies=np.column_stack([values[entries] for values in frequencies]),
    )


def _count_by_group(model: tf.TopicModel, bow: tf.Bow, grouping: Groups, candidates: tf.Ranking) -> tf.Array:
    """Return groups x topics x (candidates + 1): the expected passages with each word. The last is all other words.

    A word counts once in a passage, and a text once in a group, so that repetition does not make a word distinctive.
    """
    included = np.flatnonzero(grouping.codes >= 0)
    keys = np.unique(model.rows.original[included] * np.int64(len(grouping.labels)) + grouping.codes[included])
    documents, document_groups = np.divmod(keys, len(grouping.labels))
    rows, offsets = model.rows.get_document_rows(documents)
    ranks = np.full(model.word_counts.shape, CANDIDATE_WORD_COUNT, np.int16)
    ranks[candidates.items, candidates.topics] = candidates.get_ranks()
    phi = model.word_counts.dense(np.float32)
    phi += np.float32(max(model.beta, tf.MIN_PRIOR))
    phi /= phi.sum(0, dtype=np.float64)
    counts, row_counts = np.zeros((len(grouping.labels), model.topics, CANDIDATE_WORD_COUNT + 1)), model.row_counts
    topic_arrays = row_counts.indptr, row_counts.indices, row_counts.data.astype(np.float32, copy=False)
    row_groups = document_groups.repeat(np.diff(offsets))
    count_topic_words(rows, row_groups, bow.counts.indptr, bow.counts.indices, *topic_arrays, phi, ranks, counts)
    return counts


def _score_words(counts: tf.Array) -> tuple[tf.Array, list[tf.Array]]:
    """Return Monroe, Colaresi and Quinn's z-scores for topics x groups x words, and the frequencies on both sides.

    The informative Dirichlet prior is proportional to the topic's counts in all groups.
    """
    pooled = counts.sum(1, keepdims=True)
    prior = PRIOR_STRENGTH * tf.normalize_rows(pooled) + 1e-6
    sides = counts, pooled - counts
    posteriors = [side + prior for side in sides]
    inside, outside = (np.log(values / (values.sum(2, keepdims=True) - values)) for values in posteriors)
    scores = (inside - outside) / np.sqrt(1 / posteriors[0] + 1 / posteriors[1])
    return scores, [side / side.sum(2, keepdims=True).clip(tf.MIN_PRIOR) for side in sides]
