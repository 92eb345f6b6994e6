"""EM for a model with covariates, started from collapsed variational LDA."""

from typing import Any, Literal, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import topicflow as tf
from topicflow_covariates.covariates import Covariates
from topicflow_covariates.features import FeatureMap, RowFeatures
from topicflow_covariates.groups import Groups
from topicflow_covariates.inference import infer_duplicates
from topicflow_covariates.kernels import RowState, add_rows
from topicflow_covariates.model import CovariateModel, select_label_columns
from topicflow_covariates.prevalence import DirichletPrevalence, LogisticNormalPrevalence, Prevalence
from topicflow_covariates.shards import GroupTopics, Shard, compute_pooled_topics, split_shards
from topicflow_covariates.wording import GroupCounts, Wording
from topicflow_kernels.cvb0 import pad_to_lanes, prune_small_counts
from topicflow_kernels.inference import PRUNE_THRESHOLD
from topicflow_kernels.random import make_key
from topicflow_kernels.simd import aligned_zeros
from topicflow_variational import lda_variational

VALIDATION_PASSES, VALIDATION_INTERVAL = 5, 5
"""In the first passes, every fifth document only serves to choose how much the groups' wording may differ."""
_BYTES_PER_CELL = 24


class TrainingOptions(NamedTuple):
    """The options that the stages share. `is_correlated` selects the logistic normal prior."""

    topics: int
    formula: str | None
    groups: Groups | None
    is_correlated: bool
    initial_passes: int | Literal["auto"]
    passes: int
    beta: tf.Prior
    seed: int


def train_model(bow: tf.Bow, table: tf.ArrowTable | None, ctx: tf.Context, options: TrainingOptions) -> CovariateModel:
    """Train on the counts `bow` of documents with the metadata `table`.

    Raises:
        UserError: The formula is invalid, or the fit would exceed the available memory.
    """
    with threadpool_limits(1, "blas"):  # the last bits of a product depend on the number of threads
        feature_map, covariates = _fit_covariates(table, len(bow.rows.ids), ctx, options)
        lda_ctx = tf.Context(executor=ctx.executor)  # its notes would describe a model that the user does not get
        lda = lda_variational(
            bow, lda_ctx, topics=options.topics, passes=options.initial_passes, beta=options.beta, seed=options.seed
        )
        trainer, trace = _Trainer(bow, lda, covariates, options, ctx), []
        with ctx.progress("Fitting covariates", options.passes, "passes") as advance:
            for index in range(options.passes):
                trace.append(trainer.run_pass(index))
                advance(1)
        prevalence = trainer.prevalence
        priors = prevalence.get_pseudo_counts(prevalence.predict(covariates.features))
        model = CovariateModel(
            rows=bow.rows,
            vocabulary=bow.vocabulary,
            word_counts=prune_small_counts(trainer.word_counts, options.topics, lda.beta / 10),
            row_counts=prune_small_counts(trainer.get_row_counts(), options.topics, PRUNE_THRESHOLD),
            alpha=lda.alpha if options.is_correlated else priors.mean(0, np.float64),
            beta=lda.beta,
            trace={"step": list(range(1, options.passes + 1)), "log_likelihood": trace},
            feature_map=feature_map,
            prevalence=prevalence,
            wording=trainer.wording,
            document_priors=priors,
            document_groups=covariates.groups,
            document_labels=select_label_columns(table, feature_map),
            duplicate_counts=None,
        )
        return model.replace(duplicate_counts=infer_duplicates(model, bow.rows, bow.counts, covariates, ctx))


def _fit_covariates(
    table: tf.ArrowTable | None, document_count: int, ctx: tf.Context, options: TrainingOptions
) -> tuple[FeatureMap, Covariates]:
    extended, groups = table, options.groups
    if groups is not None:
        extended = groups.extend_table(table, indices := groups.assign_rows(table, document_count))
        if missing_count := int((indices < 0).sum()):
            documents = tf.format_count(missing_count, "document")
            ctx.note(f"The pooled topics are used for {documents} without a value in {groups.column!r}.")
    feature_map = FeatureMap.fit(options.formula, extended, document_count, ctx)
    return feature_map, Covariates.read(table, document_count, feature_map, groups)


class _Trainer:
    """The state of EM. Shard i belongs to fold `_folds[i]`, where 1 is the validation fold, and has `_states[i]`."""

    def __init__(
        self, bow: tf.Bow, lda: tf.TopicModel, covariates: Covariates, options: TrainingOptions, ctx: tf.Context
    ) -> None:
        self._ctx, self._options, self._beta, self._row_count = ctx, options, lda.beta, len(bow.rows)
        group_count = len(options.groups.labels) if options.groups else 0
        group_cells = 2 * group_count * (len(lda.word_counts.data) + len(bow.vocabulary))
        cell_count = (len(bow.rows) + len(bow.vocabulary)) * lda.topics + group_cells
        ctx.require_memory(cell_count * _BYTES_PER_CELL, "use fewer topics, periods or content levels")
        self.word_counts = pad_to_lanes(lda.word_counts.dense(np.float32))
        self.wording = (
            Wording.from_counts(options.groups, self.word_counts[:, : lda.topics]) if options.groups else None
        )
        feature_count = covariates.features.shape[1]
        self.prevalence: Prevalence = (
            LogisticNormalPrevalence.from_shares(lda.trained_shares, feature_count)
            if options.is_correlated
            else DirichletPrevalence(coefficients=np.eye(feature_count, 1) * np.log(lda.alpha))
        )
        # Whole documents are held out, so that a word that one document repeats does not count as a trait of its group.
        document_ranks = np.random.default_rng(0).permutation(len(bow.rows.ids))
        row_folds = (document_ranks[bow.rows.document] % VALIDATION_INTERVAL == 0) & (self.wording is not None)
        row_groups = covariates.groups[bow.rows.document]
        folds = [list(split_shards(bow.counts, row_groups, self.wording, row_folds == fold)) for fold in (0, 1)]
        self._shards, self._folds = folds[0] + folds[1], [0] * len(folds[0]) + [1] * len(folds[1])
        self._rows = np.concatenate([shard.rows for shard in self._shards])
        self._features = RowFeatures.of(covariates.features[bow.rows.document[self._rows]])
        smoothing = lda.alpha * options.is_correlated
        self._states = [
            RowState.create(lda.row_counts.take(shard.rows).dense(np.float32) + smoothing, len(shard.counts.data))
            for shard in self._shards
        ]

    def get_row_counts(self) -> tf.Array:
        """Return rows x padded topics."""
        counts = np.zeros((self._row_count, self.word_counts.shape[1]), np.float32)
        counts[self._rows] = np.concatenate([state.row_counts for state in self._states])
        return counts

    def run_pass(self, pass_index: int) -> float:
        """Run an E-step and an M-step, and return the log likelihood per token in the E-step."""
        topic_count, wording = self._options.topics, self.wording
        topics = GroupTopics.of(compute_pooled_topics(self.word_counts, self._beta, topic_count), wording)
        log_weights = self.prevalence.predict(self._features.distinct)[self._features.indices]
        offsets = tf.compute_offsets([len(shard.rows) for shard in self._shards])
        keys = [make_key(self._options.seed, pass_index, index) for index in range(len(self._shards))]
        tasks = zip(self._shards, np.split(log_weights, offsets[1:-1]), list(self._states), keys, strict=True)
        group_counts, log_likelihood = wording and GroupCounts.create_zeros(wording), 0.0
        self.word_counts[:] = 0
        for index, state in enumerate(self._ctx.map(_train_shard, tasks, topics, self.prevalence)):
            shard, self._states[index] = self._shards[index], state._replace(word_counts=np.empty(0, np.float32))
            add_rows(state.word_counts, shard.words, self.word_counts)
            log_likelihood += (shard.counts.data * np.log(state.likelihoods)).sum(dtype=np.float64)
            if group_counts and shard.group >= 0:
                cell = self._folds[index], shard.group
                group_counts.topics[cell] += state.row_counts.sum(0)[:topic_count]
                group_counts.words[cell][shard.words] += np.einsum("wk->w", state.word_counts)
                group_counts.pairs[cell][shard.pairs] += state.word_counts.take(shard.cells)
        counts = np.concatenate([state.row_counts[:, :topic_count] for state in self._states])
        statistics = np.concatenate([state.row_statistics[:, :topic_count] for state in self._states])
        self.prevalence = self.prevalence.update(self._features, counts, statistics)
        is_validating = pass_index < min(VALIDATION_PASSES, self._options.passes * 2 // 3)
        # After validation the wording changes little, and its M-step costs as much as an E-step.
        if wording and group_counts and (is_validating or (self._options.passes - pass_index) % 2):
            phi = compute_pooled_topics(self.word_counts, self._beta, topic_count)[:, :topic_count]
            self.wording = wording.update(phi, group_counts if is_validating else group_counts.merge_folds(), self._ctx)
        return float(log_likelihood / counts.sum(dtype=np.float64))


def _train_shard(task: tuple[Shard, tf.Array, RowState, Any], topics: GroupTopics, prevalence: Prevalence) -> RowState:
    shard, log_weights, state, key = task
    table = topics.build_table(shard)
    # The copies are writable on a cluster too, and leave the task intact for a retry.
    state = RowState._make(np.array(array) for array in state)._replace(
        word_counts=aligned_zeros(table.shape, np.float32)
    )
    return prevalence.train_rows(shard.counts, table, log_weights, state, key)
