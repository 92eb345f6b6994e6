"""The artifact of `dmr`, `stm` and `dtm`."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import topicflow as tf
from topicflow_covariates.features import FeatureMap
from topicflow_covariates.groups import Periods
from topicflow_covariates.prevalence import LogisticNormalPrevalence, Prevalence
from topicflow_covariates.shards import GroupTopics, compute_pooled_topics, create_shard, split_shards
from topicflow_covariates.tables import build_tables
from topicflow_covariates.wording import Wording
lazy from topicflow_covariates.formulas.columns import read_column
lazy from topicflow_kernels.cvb0 import pad_to_lanes

_CHUNK_CELLS = 1 << 20


class CovariateModel(tf.TopicModel, tf.ExportsTables):
    """A topic model whose prior, and optionally whose topics, depend on each document's metadata.

    `word_counts` and `topic_word` are pooled over the groups. For `stm`, `row_counts` is a row's length times its
    posterior mean shares, and `alpha` is the prior of the LDA model from which training started.
    """

    feature_map: FeatureMap
    prevalence: Prevalence
    wording: Wording | None
    document_priors: tf.Array
    """float32, documents x topics."""
    document_groups: tf.Array
    """The group of each document, or -1 if it uses the pooled topics."""
    document_labels: tf.ArrowTable | None
    """The formula's text columns, which show the levels that the current documents have."""
    duplicate_counts: tf.Csr | None
    """Documents x topics: the counts of the duplicates whose covariates differ from their original's."""

    @property
    def coefficients(self) -> dict[str, tf.Array]:
        """Each term's effect on the log prior weight of each topic."""
        rows = self.feature_map.convert_coefficients(self.prevalence.coefficients)
        return dict(zip(self.feature_map.design.terms, rows, strict=True))

    @property
    def correlations(self) -> tf.Array | None:
        """For `stm`, topics x topics: the correlations of the centered log shares, given the covariates."""
        if not isinstance(self.prevalence, LogisticNormalPrevalence):
            return None
        deviations = np.sqrt(np.maximum(self.prevalence.covariance.diagonal(), tf.MIN_PRIOR))
        return self.prevalence.covariance / np.outer(deviations, deviations)

    @property
    def groups(self) -> list[str]:
        """The periods of `dtm`, or the levels of the content covariate of `stm`."""
        return [] if self.wording is None else self.wording.groups.labels

    @cached_property
    def group_topics(self) -> GroupTopics:
        """The topics in the layout of the kernels."""
        phi = compute_pooled_topics(pad_to_lanes(self.word_counts.dense(np.float32)), self.beta, self.topics)
        return GroupTopics.of(phi, self.wording)

    def get_topic_word(self, group: int | str) -> tf.Array:
        """Return phi, topics x vocabulary, in the group with this index or label in `groups`."""
        if isinstance(group, str) or not 0 <= group < len(self.groups):
            if str(group) not in self.groups:
                raise tf.UserError(tf.format_unknown_name("group", group, self.groups))
            group = self.groups.index(str(group))
        every_word = tf.Csr.of(np.ones((1, len(self.vocabulary))))
        table = self.group_topics.build_table(create_shard(every_word, np.zeros(1, int), group, self.wording))
        return tf.normalize_rows(table[:, : self.topics].T)

    def get_document_priors(self, documents: ArrayLike | None = None) -> tf.Array:
        return self.document_priors if documents is None else self.document_priors[np.asarray(documents, np.int64)]

    def get_document_counts(self, documents: ArrayLike | None = None) -> tf.Array:
        counts = super().get_document_counts(documents)
        if self.duplicate_counts is None:
            return counts
        own = self.duplicate_counts if documents is None else self.duplicate_counts.take(documents)
        return np.where(np.diff(own.indptr)[:, None] > 0, own.dense(), counts)

    def predict_words(self, counts: tf.Csr) -> tf.Array:
        if self.wording is None:
            return super().predict_words(counts)
        return self.reduce_entries(counts, self.doc_topic, self.document_groups, np.sum)

    def reduce_entries(self, counts: tf.Csr, weights: tf.Array, groups: tf.Array, reduce: Any) -> tf.Array:
        """Return, for each entry (r, w) of `counts`, `reduce` over k of weights[r, k] * phi[groups[r], k, w]."""
        results, size = np.zeros(len(counts.data)), max(1, _CHUNK_CELLS // self.topics)
        for shard in split_shards(counts, groups, self.wording):
            table, rows = (
                self.group_topics.build_table(shard)[:, : self.topics],
                shard.rows[shard.counts.get_entry_rows()],
            )
            entries = tf.gather_ranges(counts.indptr, shard.rows)[0]
            for chunk in (slice(start, start + size) for start in range(0, len(entries), size)):
                results[entries[chunk]] = reduce(weights[rows[chunk]] * table[shard.counts.indices[chunk]], axis=1)
        return results

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        sizes, duplicate_counts = [len(part.rows.ids) for part in parts], None
        if any(part.duplicate_counts is not None for part in parts):
            duplicate_counts = tf.Csr.concat(
                part.duplicate_counts or tf.Csr.of(np.zeros((size, part.topics), np.float32))
                for part, size in zip(parts, sizes, strict=True)
            )
        return (
            super()
            .concat(parts)
            .replace(
                document_priors=np.concatenate([part.document_priors for part in parts]),
                document_groups=np.concatenate([part.document_groups for part in parts]),
                document_labels=tf.concat_tables([part.document_labels for part in parts], sizes),
                duplicate_counts=duplicate_counts,
            )
        )

    def take(self, documents: ArrayLike) -> Self:
        """A level that none of `documents` has loses its name, and is unknown to later inference."""
        documents = np.asarray(documents, np.int64)
        labels = None if self.document_labels is None else tf.take_rows(self.document_labels, documents)
        design, groups, wording = self.feature_map.design, self.document_groups[documents], self.wording
        for name in [] if labels is None else labels.column_names:
            design = design.erase_levels(name, set(read_column(labels, name, "text", len(documents))))
        if wording is not None and not isinstance(wording.groups, Periods):
            kept = set(groups.tolist())
            names = [label if index in kept else f"(removed {index})" for index, label in enumerate(self.groups)]
            wording = wording.replace(groups=wording.groups.replace(labels=names))
        return (
            super()
            .take(documents)
            .replace(
                feature_map=self.feature_map.replace(design=design),
                wording=wording,
                document_priors=self.document_priors[documents],
                document_groups=groups,
                document_labels=labels,
                duplicate_counts=None if self.duplicate_counts is None else self.duplicate_counts.take(documents),
            )
        )

    def select_words(self, words: tf.Array) -> Self:
        return super().select_words(words).replace(wording=self.wording and self.wording.select_words(words))

    def combine_topics(self, weights: tf.Array) -> Self:
        duplicates, wording = self.duplicate_counts, self.wording
        return (
            super()
            .combine_topics(weights)
            .replace(
                prevalence=self.prevalence.combine_topics(weights, self.trained_shares),
                wording=wording and wording.combine_topics(weights, self.word_counts.dense(np.float32)),
                document_priors=(self.document_priors @ weights).astype(np.float32),
                duplicate_counts=duplicates and tf.Csr.of((duplicates.dense() @ weights).astype(np.float32)),
            )
        )

    def tables(self, step: str, workflow: tf.FittedWorkflow, /) -> dict[str, tf.ArrowTable]:
        tables = build_tables(self, workflow.get_topic_names(step).names)
        return {f"{step}_{name}": table for name, table in tables.items()}


def select_label_columns(table: tf.ArrowTable | None, feature_map: FeatureMap) -> tf.ArrowTable | None:
    """Return the columns of `table` that the formula reads as text, or None if there are none."""
    present = [] if table is None else table.column_names
    names = [
        name for name, column_type in feature_map.design.columns.items() if column_type == "text" and name in present
    ]
    return table.select(names) if table is not None and names else None
