"""The phases of a run: annealing, convergence and averaging."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import topicflow as tf
from topicflow_gibbs.options import SweepCount

MAX_AVERAGED_SAMPLES = 13
_MIN_SAMPLE_INTERVAL = 2  # consecutive samples are too correlated to justify the cost of accumulating them
# The priors at which annealing starts, relative to the mean n_dk and the mean n_wk.
_SMOOTHED_ALPHA_RATIO, _MAX_SMOOTHED_ALPHA = 0.4, 0.25
_SMOOTHED_BETA_RATIO, _MAX_SMOOTHED_BETA = 0.27, 0.25
_BETA_DECAY_EXPONENT = 0.35
_ROW_LENGTH_OFFSET = 3

# With a fixed number of sweeps.
_ANNEALING_FRACTION = 0.7
_AVERAGING_FRACTION = 0.25
_EVALUATION_INTERVAL = 10
_MIN_TRACE_POINTS = 5

# With `sweeps: auto`, phases are measured in periods between evaluations. The reference corpus has the shortest.
_MIN_PERIOD, _MAX_PERIOD = 5, 21
_ANNEALING_PERIODS, _AVERAGING_PERIODS = 14, 4
_MAX_SWEEPS = 2000
_REFERENCE_TOKEN_COUNT = 2e6
_REFERENCE_ROW_LENGTH = 120
_REFERENCE_TOPIC_COUNT = 100
# Annealing starts on a subset of the rows, which grows at these fractions of it.
_SUBSET_ENDS = 0.2, 0.45
_MIN_SUBSET_CELLS = 45e6  # tokens x topics; smaller sweeps are too cheap for a subset to save much
_SUBSET_TOKENS_PER_TOPIC = 4500
_SUBSET_ROWS_PER_TOPIC = 45
_MIN_SUBSET_FRACTION = 0.25
_MAX_SUBSET_FRACTION = 0.5


class _ConvergenceCriterion(NamedTuple):
    """Converged means that `window` evaluations raise the log likelihood by a fraction of at most `tolerance`."""

    window: int
    tolerance: float


_ANNEALED_CONVERGENCE = _ConvergenceCriterion(window=1, tolerance=1e-2)
_PLAIN_CONVERGENCE = _ConvergenceCriterion(window=4, tolerance=4e-4)


class CorpusSize(NamedTuple):
    token_count: int
    nonempty_row_count: int
    vocabulary_size: int

    def choose_row_fraction(self, topic_count: int) -> float:
        """Return the fraction of the rows that suffices to initialize `topic_count` topics, or 1 if it saves little."""
        fraction = max(
            _MIN_SUBSET_FRACTION,
            max(_MIN_SUBSET_CELLS / topic_count, _SUBSET_TOKENS_PER_TOPIC * topic_count) / self.token_count,
            _SUBSET_ROWS_PER_TOPIC * topic_count / self.nonempty_row_count,
        )
        return fraction if fraction <= _MAX_SUBSET_FRACTION else 1.0


@dataclass(frozen=True)
class Schedule:
    """The priors to sample under in each sweep, and the sweeps to evaluate and to average. Sweeps count from 1.

    A parameter `last_sweep` is None until the end of the run is known.
    """

    sweep_count: SweepCount
    corpus_size: CorpusSize
    topic_count: int
    _: KW_ONLY
    anneal: bool
    average: bool
    learn_priors: bool
    anneal_alpha: bool = True
    initial_row_fraction: float = 1.0

    @cached_property
    def annealing_end(self) -> int:
        """The first sweep that uses the target priors, or 0 without annealing."""
        if not self.anneal:
            return 0
        if self.sweep_count == "auto":
            return _ANNEALING_PERIODS * self._period
        return int(_ANNEALING_FRACTION * self.sweep_count)

    @cached_property
    def averaging_sweeps(self) -> int:
        """The number of final sweeps from which the averaged samples are taken."""
        if not self.average:
            return 1
        if self.sweep_count == "auto":
            return _AVERAGING_PERIODS * self._period
        return max(1, int(_AVERAGING_FRACTION * self.sweep_count))

    @cached_property
    def row_fractions(self) -> list[float]:
        """The fractions of the rows that are sampled in turn: `initial_row_fraction`, its square root, and 1."""
        if self.sweep_count != "auto" or not self.anneal or self.initial_row_fraction == 1:
            return [1.0]
        return [self.initial_row_fraction, math.sqrt(self.initial_row_fraction), 1.0]

    @cached_property
    def _period(self) -> int:
        """Longer for long rows, which mix slowly, and for small corpora or few topics, whose sweeps are cheap."""
        token_count, row_count, _ = self.corpus_size
        length_factor = (token_count / row_count / _REFERENCE_ROW_LENGTH) ** 0.55
        size_factor = (_REFERENCE_TOKEN_COUNT / token_count) ** 0.35
        size_factor *= max(1, _REFERENCE_TOPIC_COUNT / self.topic_count) ** 0.22
        return int(min(_MIN_PERIOD * max(1, length_factor, size_factor), _MAX_PERIOD))

    def get_tier_count(self, sweep: int) -> int:
        """Return the number of `row_fractions` that have been reached at `sweep`."""
        return min(1 + sum(sweep > end * self.annealing_end for end in _SUBSET_ENDS), len(self.row_fractions))

    def get_smoothed_alpha(self, topic_count: int) -> float:
        """Return the alpha at which annealing starts. Its sum is below a row's length, so rows stay informative."""
        token_count, row_count, _ = self.corpus_size
        row_length = token_count / row_count
        alpha_sum = _SMOOTHED_ALPHA_RATIO * (row_length + min(row_length, _ROW_LENGTH_OFFSET))
        return min(alpha_sum / topic_count, _MAX_SMOOTHED_ALPHA)

    def get_smoothed_beta(self, topic_count: int) -> float:
        """Return the beta at which annealing starts: large enough for rare words to mix, without blurring topics."""
        token_count, _, vocabulary_size = self.corpus_size
        return min(_SMOOTHED_BETA_RATIO * token_count / vocabulary_size / topic_count, _MAX_SMOOTHED_BETA)

    def get_annealed_priors(self, sweep: int, alpha: tf.Array, beta: float) -> tuple[tf.Array, float]:
        """Return the priors for `sweep`, interpolated geometrically from the smoothed priors. Beta decays later.

        Args:
            sweep: The sweep to be sampled.
            alpha: Target alpha, of shape (K,).
            beta: Target beta.
        """
        topic_count = len(alpha)
        if sweep == 1:  # a large beta prevents the first tokens, or seed words, from determining the topics
            beta = max(beta, (100 / topic_count) ** 1.75)
        if sweep >= self.annealing_end:
            return alpha, beta
        alpha_weight = 1 - sweep / self.annealing_end
        beta_weight = alpha_weight**_BETA_DECAY_EXPONENT
        smoothed_alpha = self.get_smoothed_alpha(topic_count) if self.anneal_alpha else alpha
        row_fraction = self.row_fractions[self.get_tier_count(sweep) - 1]
        smoothed_beta = max(self.get_smoothed_beta(topic_count) * row_fraction, beta)
        return (
            smoothed_alpha**alpha_weight * alpha ** (1 - alpha_weight),
            smoothed_beta**beta_weight * beta ** (1 - beta_weight),
        )

    def get_last_sweep(self, trace: dict[str, list[float]]) -> int | None:
        """Return the last sweep of the run, or None if the log likelihood in `trace` has not converged."""
        if self.sweep_count != "auto":
            return self.sweep_count
        points = zip(trace["step"], trace["log_likelihood"], strict=True)
        log_likelihoods = [log_likelihood for sweep, log_likelihood in points if sweep >= self.annealing_end]
        window, tolerance = _ANNEALED_CONVERGENCE if self.anneal else _PLAIN_CONVERGENCE
        if len(log_likelihoods) <= window:
            return None
        is_improving = log_likelihoods[-1] - log_likelihoods[-1 - window] > tolerance * abs(log_likelihoods[-1])
        last_sweep = int(trace["step"][-1]) + self.averaging_sweeps
        return None if is_improving and last_sweep < _MAX_SWEEPS else last_sweep

    def get_burn_in_end(self, last_sweep: int | None) -> int | None:
        """Return the sweep after which samples are averaged, or None if it is not known yet."""
        return None if last_sweep is None else max(1, last_sweep - self.averaging_sweeps)

    def should_evaluate(self, sweep: int, last_sweep: int | None) -> bool:
        """Return whether to build the count histograms after `sweep`.

        That costs about one sweep of short rows, so the interval is longer if only the trace needs them.
        """
        interval = self._period if self.sweep_count == "auto" else _EVALUATION_INTERVAL
        if not self.learn_priors and self.sweep_count != "auto":
            interval *= max(1, self.sweep_count // (_EVALUATION_INTERVAL * _MIN_TRACE_POINTS))
        return sweep % interval == 0 or sweep == last_sweep

    def should_accumulate(self, sweep: int, last_sweep: int | None) -> bool:
        """Return whether the sample of `sweep` is included in the average."""
        if last_sweep is None:
            return False
        interval = max(_MIN_SAMPLE_INTERVAL, math.ceil(self.averaging_sweeps / MAX_AVERAGED_SAMPLES))
        remaining_sweeps = last_sweep - sweep
        return remaining_sweeps < self.averaging_sweeps and remaining_sweeps % interval == 0
