"""Filtering and pagination of the passages of the whole corpus."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
lazy import pyarrow.compute as pc

import topicflow as tf
from topicflow_evaluate import Trend
from topicflow_report.documents import DocumentView
from topicflow_report.passage_selection import MIN_TYPICALITY, PassageCandidates
from topicflow_report.trend_data import format_labels

_MAX_CACHED_ENTRIES = 1 << 22


class PassageFinder:
    """Finds the passages of `documents` by topic, by groups of `trends`, and by substring."""

    def __init__(self, documents: DocumentView, trends: Sequence[Trend]) -> None:
        self._documents = documents
        self._trends_by_column = {trend.column: trend for trend in trends}
        self._candidates = PassageCandidates(documents.model, trends)
        # Consecutive requests usually differ only in `offset` or `text`.
        self._get_ranking = lru_cache(max(8, _MAX_CACHED_ENTRIES // max(1, len(self._candidates.rows))))(
            self._rank_passages
        )
        self._get_text_mask = lru_cache(16)(self._build_text_mask)

    def find_passages(
        self, topic: int | None, groups: Mapping[str, int | str], text: str, offset: int, k: int
    ) -> dict[str, Any]:
        """Return one page of matching passages, in descending order of typicality.

        Args:
            topic: The topic, or None for all topics.
            groups: For columns of `trends`, the label or the index of the group that each passage must be in.
            text: A case-insensitive substring that each passage must contain.
            offset: The number of matches to skip.
            k: The page size.

        Returns:
            The JSON fields `passages` and `total`.

        Raises:
            UserError: If `groups` is invalid, or `text` is given but the documents' text is hidden.
        """
        matches = self._get_ranking(topic)
        if not groups:
            matches = matches.select(matches.items < len(self._documents.model.rows))
        for column, group in groups.items():
            codes, code = self._resolve_group(column, group)
            matches = matches.select(codes[self._candidates.document_indices[matches.items]] == code)
        if text:
            matches = matches.select(self._get_text_mask(text)[self._candidates.rows[matches.items]])
        total = len(matches.items)
        page = matches.select(np.arange(offset, min(offset + k, total)))
        return {"passages": self._documents.build_passages(self._candidates.get_keys(page), text), "total": total}

    def _resolve_group(self, column: str, group: int | str) -> tuple[tf.Array, int]:
        """Return each document's group index in `column`, and the index of `group`."""
        if column not in self._trends_by_column:
            raise tf.UserError(tf.format_unknown_name("column", column, self._trends_by_column))
        trend = self._trends_by_column[column]
        if isinstance(group, str):
            if group not in (labels := format_labels(trend, self._documents.privacy)):
                raise tf.UserError(tf.format_unknown_name(f"group of {column!r}", group, labels))
            group = labels.index(group)
        if group >= len(trend.labels):
            raise tf.UserError(f"`group` must be from 0 to {len(trend.labels) - 1} for column {column!r}, got {group}")
        return trend.codes, group

    def _rank_passages(self, topic: int | None) -> tf.Ranking:
        """Rank the passages of `topic` or, if it is None, all passages round-robin over their dominant topics."""
        if topic is None:
            ranking = self._candidates.find_dominant_topics()
        else:
            shards = self._candidates.iterate_scores()
            ranking = tf.Ranking.concat(shard.select(shard.topics == topic) for shard in shards)
            ranking = ranking.select(ranking.scores >= min(MIN_TYPICALITY, ranking.scores.max(initial=0) / 2))
        ranking = ranking.select(np.lexsort((-ranking.scores, ranking.topics)))
        return ranking.select(np.lexsort((-ranking.scores, ranking.get_ranks())))

    def _build_text_mask(self, text: str) -> tf.Array:
        """Return a boolean mask of the model rows that contain `text`, ignoring case."""
        documents, rows = self._documents, self._documents.model.rows
        if documents.corpus is None or not documents.has_text:
            raise tf.UserError("this result shows no text, so the `text` filter is not available")
        shard_masks = [
            pc.match_substring(shard.texts.to_arrow(), text, ignore_case=True).to_numpy(zero_copy_only=False)
            for shard in documents.corpus.split_shards()
        ]
        mask = np.concatenate(shard_masks)[rows.document]
        # In a matching document with several rows, each row is tested separately.
        pattern = re.compile(re.escape(text), re.IGNORECASE)
        split_rows = np.flatnonzero(mask & (np.diff(rows.row_offsets) > 1)[rows.document])
        mask[split_rows] = [pattern.search(row) is not None for row in documents.iterate_row_texts(split_rows)]
        return mask
