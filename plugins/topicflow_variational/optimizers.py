"""The three optimizers, one for each value of the option `method`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

import topicflow as tf
from topicflow_kernels.cvb0 import pad_to_lanes
from topicflow_kernels.random import make_key
from topicflow_variational.coordinator import Coordinator
from topicflow_variational.e_step import ConvergenceCriteria, EStepStatistics
from topicflow_variational.minibatches import Minibatch
from topicflow_variational.schedule import Progress, TrainingOptions, get_round_count
from topicflow_variational.state import VariationalState
from topicflow_variational.sufficient_statistics import MAX_UNITS

_SEEDING_ROUNDS, _SEEDING_ENTRIES = 4, 1 << 20


@dataclass
class Optimizer:
    """An algorithm that updates the variational state through `coordinator`, and reports passes to `advance`.

    Attributes:
        resolution: The fixed-point resolution of the sufficient statistics; see `CorpusStatistics.of`.
        is_collapsed: Whether the E-step is CVB0 and the step size is annealed.
        ROUNDS: The preferred number of rounds (minibatches) per pass.
    """

    coordinator: Coordinator
    options: TrainingOptions
    advance: Callable[[float], None]

    resolution: ClassVar[float] = 256
    is_collapsed: ClassVar[bool] = False
    ROUNDS: ClassVar[int] = 1

    def initialize(self) -> None:
        """Draw nearly identical initial topics, so that the first minibatches do not determine the result."""
        self._initialize_counts(np.ones_like(self.coordinator.corpus_statistics.word_totals), 0.2)

    def run_pass(self, progress: Progress) -> EStepStatistics | None:
        """Run one pass and return its statistics, or return None if it is rejected and the state is unchanged."""
        raise NotImplementedError

    def finalize_alpha(self, progress: Progress) -> tf.Array:
        """Return the learned alpha of the finished model, of shape (topics,)."""
        return progress.alpha

    def _initialize_counts(self, mean: tf.Array, noise: float) -> None:
        """Initialize N. Seeded topics first train while the others are identical, so noise cannot dominate them."""
        coordinator = self.coordinator
        key = make_key(self.options.seed, "start")
        shares = pad_to_lanes(np.ones(self.options.topics))
        pseudo_counts = coordinator.corpus_statistics.pseudo_counts
        if len(pseudo_counts.data):
            initial = Progress.create_initial(self.options)
            round_count = 1 + len(coordinator.counts.data) // _SEEDING_ENTRIES
            unseeded_mean = mean * (np.diff(pseudo_counts.indptr) == 0)
            coordinator.update_state(VariationalState.initialize_counts, unseeded_mean, shares, 0.0, key)
            minibatch = Minibatch(key, 0, round_count, True, CollapsedOptimizer.CRITERIA, initial.alpha, initial.beta)
            for round_index in range(_SEEDING_ROUNDS):
                coordinator.run_e_step(minibatch._replace(round_index=round_index % round_count))
                coordinator.run_m_step(0.5, round_count)
            mean = mean * np.float32(0.5)
        coordinator.update_state(VariationalState.initialize_counts, mean, shares, noise, key)

    def _create_minibatch(
        self, progress: Progress, round_index: int, round_count: int, alpha: tf.Array, criteria: ConvergenceCriteria
    ) -> Minibatch:
        """Return the parameters of round `round_index` of the next pass."""
        key = make_key(self.options.seed, "pass", progress.completed_passes)
        learns_alpha = self.options.learns_alpha and progress.can_update_priors
        if self.options.row_sweeps != "auto":
            criteria = criteria._replace(max_sweeps=min(criteria.max_sweeps, self.options.row_sweeps))
        return Minibatch(key, round_index, round_count, self.is_collapsed, criteria, alpha, progress.beta, learns_alpha)

    def _run_mean_field_e_step(
        self, progress: Progress, round_index: int, round_count: int, criteria: ConvergenceCriteria
    ) -> EStepStatistics:
        self.coordinator.update_state(VariationalState.update_weights, progress.beta)
        minibatch = self._create_minibatch(progress, round_index, round_count, progress.alpha, criteria)
        statistics = self.coordinator.run_e_step(minibatch)
        self.advance(1 / round_count)
        return statistics


class CollapsedOptimizer(Optimizer):
    """Foulds et al. 2013, "Stochastic collapsed variational Bayesian inference for latent Dirichlet allocation".

    N <- (1 - rho) N + rho M S,  rho = 1 / (1 + M * window) in a pass of M rounds

    The averaging window is measured in passes. While it is short, minibatch noise moves the topics out of poor local
    optima. Annealing then lengthens it, which averages the noise out.
    """

    is_collapsed, ROUNDS = True, 32
    CRITERIA = ConvergenceCriteria(max_sweeps=7, tolerance=0.0)
    MIN_INITIAL_ROUNDS = 4
    LONG_ROW_TOKENS = 50
    MAX_ALPHA_SUM = 5.0  # during annealing
    FINAL_WINDOW = 0.5
    SAMPLE_ENTRIES = 10_000
    SAMPLE_ROWS = 50
    SAMPLE_ITERATIONS = 6
    SAMPLE_CRITERIA = ConvergenceCriteria(max_sweeps=30, tolerance=0.01)

    def initialize(self) -> None:
        self._initialize_counts(self.coordinator.corpus_statistics.word_totals / self.options.topics, 1.0)

    def run_pass(self, progress: Progress) -> EStepStatistics:
        counts, options = self.coordinator.counts, self.options
        max_rounds = get_round_count(counts, options, progress.completed_passes, self.ROUNDS)
        min_rounds = get_round_count(counts, options, progress.completed_passes, self.MIN_INITIAL_ROUNDS)
        # A short fit cannot recover from large steps. Short rows move the topics little, so they need larger steps.
        initial_rounds = max_rounds if options.passes == "auto" else min(max_rounds, max(options.passes, min_rounds))
        initial_window = 0.5 / initial_rounds * self._row_length_factor**1.5
        window_growth = max(1, self.FINAL_WINDOW / initial_window)

        def get_window(pass_fraction: float) -> float:
            return initial_window * window_growth ** progress.get_annealing_progress(pass_fraction)

        round_count = max_rounds
        if options.batch_size == "auto":
            round_count = min(max_rounds, max(2, round(1 / get_window(0.5))))
        minibatch = self._create_minibatch(progress, 0, round_count, self._get_training_alpha(progress), self.CRITERIA)
        rhos = [1 / (1 + round_count * get_window((index + 1) / round_count)) for index in range(round_count)]
        return self.coordinator.run_collapsed_pass(minibatch, rhos, self.advance)

    def finalize_alpha(self, progress: Progress) -> tf.Array:
        """Rescale alpha by mean-field fits to a sample of rows. Collapsed counts are too smooth to give its sum."""
        counts, alpha, key = self.coordinator.counts, progress.alpha, make_key(self.options.seed, "sample")
        round_count = max(1, min(len(counts.data) // self.SAMPLE_ENTRIES, len(counts) // self.SAMPLE_ROWS))
        self.coordinator.update_state(VariationalState.update_weights, progress.beta)
        for _ in range(self.SAMPLE_ITERATIONS):
            statistics = self.coordinator.run_e_step(
                Minibatch(key, 0, round_count, False, self.SAMPLE_CRITERIA, alpha, progress.beta, True)
            )
            alpha = alpha * (statistics.estimate_alpha(len(alpha)).sum() / alpha.sum())
        return alpha

    @cached_property
    def _row_length_factor(self) -> float:
        """The mean row length relative to LONG_ROW_TOKENS, at most 1: how well a row determines its topic shares."""
        counts = self.coordinator.counts
        token_count = max(self.coordinator.corpus_statistics.token_count, len(counts.data))
        return min(1.0, token_count / len(counts) / self.LONG_ROW_TOKENS)

    def _get_training_alpha(self, progress: Progress) -> tf.Array:
        """Return the alpha for the E-step, with a limited sum if alpha is learned.

        A learned alpha is large while the topics are diffuse, and would keep them diffuse. In short rows its asymmetry
        would outweigh the words, so it is also flattened.
        """
        if not self.options.learns_alpha:
            return progress.alpha
        shape = progress.alpha**self._row_length_factor
        alpha_sum = 1.0
        if progress.get_annealing_progress():
            alpha_sum = min(progress.alpha.sum(), self.MAX_ALPHA_SUM) ** self._row_length_factor
        return np.maximum(self._row_length_factor * alpha_sum * shape / shape.sum(), tf.MIN_PRIOR)


class OnlineOptimizer(Optimizer):
    """Hoffman, Blei and Bach 2010, "Online learning for latent Dirichlet allocation".

    N <- (1 - rho) N + rho M S,  rho = (offset + t) ^ -decay in round t, with M rounds per pass
    """

    CRITERIA = ConvergenceCriteria(max_sweeps=10, tolerance=0.01)
    ROUNDS = 4  # more rounds add noise, and mean-field updates rarely restore a word that a topic has lost

    def run_pass(self, progress: Progress) -> EStepStatistics:
        round_count = get_round_count(self.coordinator.counts, self.options, 0, self.ROUNDS)
        round_statistics = []
        for round_index in range(round_count):
            round_statistics.append(self._run_mean_field_e_step(progress, round_index, round_count, self.CRITERIA))
            rho = (
                self.options.offset + progress.completed_passes * round_count + round_index + 1
            ) ** -self.options.decay
            self.coordinator.run_m_step(rho, round_count)
        return EStepStatistics.combine(round_statistics)


class BatchOptimizer(Optimizer):
    """Blei, Ng and Jordan 2003: N <- S over the whole corpus. The objective is the evidence lower bound.

    Rows are refitted from scratch in each pass, so the bound can decrease. Such a pass is rejected, and later passes
    use stricter convergence criteria.
    """

    resolution = MAX_UNITS
    CRITERIA = ConvergenceCriteria(max_sweeps=14, tolerance=0.01)

    def run_pass(self, progress: Progress) -> EStepStatistics | None:
        sweep_factor = 2 ** min(progress.rejected_passes, 3)
        criteria = ConvergenceCriteria(
            self.CRITERIA.max_sweeps * sweep_factor, self.CRITERIA.tolerance / sweep_factor**2
        )
        statistics = self._run_mean_field_e_step(progress, 0, 1, criteria)
        word_terms = self.coordinator.query_state(VariationalState.compute_bound_terms, progress.beta)
        statistics.log_likelihood[0] += np.concatenate(word_terms).sum()
        if progress.is_regression(statistics.log_likelihood[0] / self.coordinator.corpus_statistics.token_count):
            self.coordinator.update_state(VariationalState.clear_statistics)
            return None
        self.coordinator.run_m_step(1.0, 1)
        return statistics


OPTIMIZERS: dict[str, type[Optimizer]] = {
    "collapsed": CollapsedOptimizer,
    "online": OnlineOptimizer,
    "batch": BatchOptimizer,
}
