"""The training loop: restarts, passes, prior estimation and checkpoints."""

from dataclasses import replace
from functools import partial

import numpy as np
lazy from scipy.sparse import csr_array

import topicflow as tf
from topicflow_kernels.inference import infer_topic_counts
from topicflow_kernels.seed_words import SeedPseudoCounts
from topicflow_kernels.simd import round_up_to_lanes
from topicflow_kernels.topic_merging import compute_topic_mapping, iter_nearest_merges
from topicflow_variational.beta_estimation import estimate_beta
from topicflow_variational.coordinator import Coordinator, start_coordinator
from topicflow_variational.optimizers import OPTIMIZERS, Optimizer
from topicflow_variational.schedule import MAX_PASSES, Progress, TrainingOptions, get_round_count
from topicflow_variational.state import CorpusStatistics, VariationalState

_RESTART_COUNT, _MAX_SPARE_TOPICS = 4, 12
_MAX_RESTART_CELLS = 1 << 22  # entries x topics
_MIN_ASSUMED_ENTRIES = 1 << 15  # excludes fits with hundreds of topics from restarts, however small the corpus

_MERGE_ANNEALING_PROGRESS = 0.5  # late enough to compare topics, and early enough for merged topics to adapt
_COMPARED_WORD_COUNT = 2000


class Checkpoint(tf.Artifact, stored_name="topicflow_variational.Checkpoint"):
    """The complete state of a fit after a pass."""

    progress: Progress
    counts: tf.Array
    block_totals: tf.Array


def train_model(
    bow: tf.Bow, ctx: tf.Context, options: TrainingOptions, seeds: SeedPseudoCounts, beta_excess: csr_array | None
) -> tf.TopicModel:
    """Train the topics, then infer the topic counts of every row.

    Args:
        bow: The training counts.
        ctx: Supplies the workers, checkpoints and progress display.
        options: The stage's options.
        seeds: The pseudo-counts of the seed words.
        beta_excess: The topic-word prior minus `options.beta`, of shape (words, topics), if it is asymmetric.

    Raises:
        UserError: If the fit would exceed the available memory.
    """
    pseudo_counts = _build_pseudo_counts(seeds, bow.counts.columns, options.topics)
    if beta_excess is not None:
        pseudo_counts = tf.Csr.of(pseudo_counts.matrix + beta_excess)
    can_merge = beta_excess is None and np.ndim(options.alpha) == 0  # merging renumbers the unseeded topics
    progress, word_counts = _fit_with_restarts(bow.counts, ctx, options, pseudo_counts, len(seeds.names), can_merge)
    if beta_excess is not None:
        word_counts = tf.Csr.of((word_counts.matrix + beta_excess).astype(np.float32))
    model = tf.TopicModel(
        rows=bow.rows,
        vocabulary=bow.vocabulary,
        word_counts=word_counts,
        row_counts=bow.counts,
        alpha=np.array(progress.alpha),
        beta=progress.beta,
        names=seeds.names,
        trace=progress.trace,
    )
    return model.replace(row_counts=infer_topic_counts(model, bow.counts, ctx))


def _fit_with_restarts(
    counts: tf.Csr, ctx: tf.Context, options: TrainingOptions, pseudo_counts: tf.Csr, seeded_count: int, can_merge: bool
) -> tuple[Progress, tf.Csr]:
    """Return the progress and word counts of one fit, or of the best of several if a fit is cheap.

    Only every second restart has spare topics: they help if the true topics are distinct, and harm if they overlap.
    """
    cell_count = max(len(counts.data), _MIN_ASSUMED_ENTRIES) * round_up_to_lanes(options.topics)
    if options.passes != "auto" or cell_count > _MAX_RESTART_CELLS:
        return _fit_topics(counts, ctx, options, pseudo_counts, seeded_count)
    spare_count = min(options.topics // 3 + 1, _MAX_SPARE_TOPICS) if options.method == "collapsed" and can_merge else 0
    thread_count = 1 if ctx.executor.remote else max(1, ctx.threads // _RESTART_COUNT)

    def fit_restart(index: int) -> tuple[Progress, tf.Csr]:
        restart_options = replace(options, seed=_RESTART_COUNT * options.seed + index)
        restart_ctx = tf.Context(thread_count)  # without checkpoints, which all restarts would share
        return _fit_topics(counts, restart_ctx, restart_options, pseudo_counts, seeded_count, index % 2 * spare_count)

    fits = ctx.map(fit_restart, range(_RESTART_COUNT))
    return max(fits, key=lambda fit: fit[0].trace["log_likelihood"][-1])


def _fit_topics(
    counts: tf.Csr,
    ctx: tf.Context,
    options: TrainingOptions,
    pseudo_counts: tf.Csr,
    seeded_count: int,
    spare_count: int = 0,
) -> tuple[Progress, tf.Csr]:
    requested_options, options = options, replace(options, topics=options.topics + spare_count)
    optimizer_class = OPTIMIZERS[options.method]
    corpus_statistics = CorpusStatistics.of(
        counts, pseudo_counts.replace(columns=options.topics), optimizer_class.resolution
    )
    checkpoint: Checkpoint | None = ctx.resume()
    progress = checkpoint.progress if checkpoint else Progress.create_initial(options)
    round_count = get_round_count(counts, options, MAX_PASSES, optimizer_class.ROUNDS)
    with (
        start_coordinator(counts, corpus_statistics, round_count, ctx) as coordinator,
        ctx.progress("Training", progress.total_passes, "passes") as advance,
    ):
        optimizer = optimizer_class(coordinator, options, advance)
        if checkpoint:
            coordinator.update_state(VariationalState.restore_arrays, checkpoint.counts, checkpoint.block_totals)
        else:
            optimizer.initialize()
        advance(progress.completed_passes)
        while progress.completed_passes != progress.total_passes:
            progress = _run_pass(progress, optimizer).schedule_stop(anneals=optimizer_class.is_collapsed)
            has_spare_topics = len(progress.alpha) > requested_options.topics
            if has_spare_topics and progress.get_annealing_progress(0) >= _MERGE_ANNEALING_PROGRESS:
                progress = _merge_spare_topics(progress, coordinator, requested_options, seeded_count)
            ctx.checkpoint(partial(_create_checkpoint, progress, coordinator))
        if options.learns_alpha:
            progress = progress.replace(alpha=optimizer.finalize_alpha(progress))
        return progress, tf.Csr.concat(coordinator.query_state(VariationalState.export_word_counts, progress.beta))


def _merge_spare_topics(
    progress: Progress, coordinator: Coordinator, options: TrainingOptions, seeded_count: int
) -> Progress:
    """Merge the most similar topics until `options.topics` remain. The first `seeded_count` keep their indices.

    A fit can converge with one true topic split in two and two others combined, which local updates cannot repair.
    With spare topics, each true topic gets at least one, and the parts of a split topic are the most similar.
    """
    word_totals = coordinator.corpus_statistics.word_totals
    frequent_words = np.sort(np.argsort(-word_totals, kind="stable")[:_COMPARED_WORD_COUNT])
    word_counts = np.concatenate(coordinator.query_state(VariationalState.get_word_rows, frequent_words))
    merges = iter_nearest_merges(word_counts, options.topics, seeded_count)
    topic_mapping = compute_topic_mapping(merges, word_counts.shape[1])
    coordinator.update_state(VariationalState.merge_topics, topic_mapping)
    alpha = np.bincount(topic_mapping, progress.alpha) if options.learns_alpha else progress.alpha[: options.topics]
    return progress.replace(alpha=alpha)


def _build_pseudo_counts(seeds: SeedPseudoCounts, word_count: int, topic_count: int) -> tf.Csr:
    order = np.lexsort((seeds.topics, seeds.words))
    indptr = np.searchsorted(seeds.words[order], np.arange(word_count + 1))
    return tf.Csr(
        indptr=indptr, indices=seeds.topics[order].astype(np.int32), data=seeds.weights[order], columns=topic_count
    )


def _run_pass(progress: Progress, optimizer: Optimizer) -> Progress:
    """Run one pass, update the priors, and return the new progress."""
    coordinator, options = optimizer.coordinator, optimizer.options
    if (statistics := optimizer.run_pass(progress)) is None:
        return progress.reject_pass()
    updated = progress.accept_pass(float(statistics.log_likelihood[0]) / coordinator.corpus_statistics.token_count)
    if len(statistics.alpha_numerator):
        updated = updated.replace(alpha=statistics.estimate_alpha(len(progress.alpha)))
    # Before annealing, the counts mostly reflect the last minibatch and give a poor estimate of beta.
    has_stable_counts = progress.get_annealing_progress() > 0 or not optimizer.is_collapsed
    if options.beta == "auto" and progress.can_update_priors and has_stable_counts:
        histograms = coordinator.query_state(VariationalState.compute_histogram)
        beta = estimate_beta(progress.beta, histograms, coordinator.corpus_statistics.vocabulary_size)
        updated = updated.replace(beta=beta)
    return updated


def _create_checkpoint(progress: Progress, coordinator: Coordinator) -> Checkpoint:
    counts, block_totals = map(np.concatenate, zip(*coordinator.query_state(VariationalState.get_arrays), strict=True))
    return Checkpoint(progress=progress, counts=counts, block_totals=block_totals)
