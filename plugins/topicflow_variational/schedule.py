"""The training schedule: rounds per pass, annealing and stopping."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

import topicflow as tf

MAX_PASSES = 300
_ANNEALING_FRACTION = 0.6  # the fraction of the passes in which the step size decays
_GAIN_WINDOW = 3  # passes over which the gain is measured
_MIN_LOG_LIKELIHOOD_GAIN = 0.015  # per token, over _GAIN_WINDOW passes
_BURN_IN_PASSES = 2  # passes before the priors are first updated
_INITIAL_BETA = 0.01

_MIN_ROWS_PER_ROUND = 16
_MAX_CELLS_PER_ROUND = 1 << 28  # entries x topics
_SHORT_ROW_ENTRIES, _MAX_SHORT_ROW_ROUNDS = 10, 16
_LARGE_CORPUS_ENTRIES, _MIN_LARGE_CORPUS_ROUNDS = 1 << 22, 4


@dataclass(frozen=True)
class TrainingOptions:
    """The options of the stage `lda-variational`."""

    topics: int
    method: str
    passes: int | Literal["auto"]
    alpha: float | tf.Array | Literal["auto"]
    beta: float | Literal["auto"]
    batch_size: int | Literal["auto"]
    seed: int
    row_sweeps: int | Literal["auto"] = "auto"
    decay: float = 0.5
    offset: float = 1.0

    @property
    def learns_alpha(self) -> bool:
        return isinstance(self.alpha, str)


def get_round_count(counts: tf.Csr, options: TrainingOptions, completed_passes: int, round_count: int) -> int:
    """Return the number of rounds in the next pass.

    Each round updates every word, so it should read at least as many entries; on a cluster it also costs a network
    exchange. The minibatches of a large corpus therefore double in size with each of the first passes.

    Args:
        counts: The corpus, of shape (rows, words).
        options: An explicit `batch_size` overrides all other rules.
        completed_passes: The number of passes so far.
        round_count: The preferred number of rounds.
    """
    if options.batch_size != "auto":
        return -(-len(counts) // options.batch_size)
    entry_count = len(counts.data)
    if entry_count < _SHORT_ROW_ENTRIES * len(counts):  # small minibatches of short rows are too noisy
        round_count = min(round_count, _MAX_SHORT_ROW_ROUNDS)
    if entry_count > _LARGE_CORPUS_ENTRIES:
        round_count = max(round_count >> completed_passes, _MIN_LARGE_CORPUS_ROUNDS)
    round_count = max(
        min(round_count, entry_count // counts.columns), entry_count * options.topics // _MAX_CELLS_PER_ROUND
    )
    return max(1, min(round_count, len(counts) // _MIN_ROWS_PER_ROUND))


class Progress(tf.Artifact, stored_name="topicflow_variational.Progress"):
    """The state of a fit between passes, excluding the word-topic counts."""

    alpha: tf.Array
    beta: float
    trace: dict[str, list[float]]
    total_passes: int | None = None
    """The total number of passes, or None until convergence determines it."""
    annealing_start: int | None = None
    """The index of the first pass in which the step size decays."""
    accepted_alpha: tf.Array | None = None
    """The alpha of the last accepted pass."""
    rejected_passes: int = 0
    """The number of passes rejected because the bound decreased."""

    @classmethod
    def create_initial(cls, options: TrainingOptions) -> Self:
        """Return the progress before the first pass."""
        topics, passes = options.topics, options.passes
        alpha = np.full(topics, 1 / topics if options.learns_alpha else np.maximum(options.alpha, tf.MIN_PRIOR))
        beta = _INITIAL_BETA if options.beta == "auto" else max(options.beta, tf.MIN_PRIOR)
        initial = cls(alpha=alpha, beta=beta, trace={"step": [], "log_likelihood": [], "alpha_sum": [], "beta": []})
        return (
            initial
            if passes == "auto"
            else initial.replace(total_passes=passes, annealing_start=passes - round(passes * _ANNEALING_FRACTION))
        )

    @property
    def completed_passes(self) -> int:
        return len(self.trace["step"])

    @property
    def can_update_priors(self) -> bool:
        """Whether the next pass may update the priors. They are frozen after a rejected pass, which they may cause."""
        return self.completed_passes >= _BURN_IN_PASSES and not self.rejected_passes

    def get_annealing_progress(self, pass_fraction: float = 0.5) -> float:
        """Return the completed fraction of the step-size decay, in [0, 1].

        Args:
            pass_fraction: Fraction of the next pass to count as completed.
        """
        if self.annealing_start is None or self.total_passes is None or self.completed_passes < self.annealing_start:
            return 0.0
        return (self.completed_passes + pass_fraction - self.annealing_start) / (
            self.total_passes - self.annealing_start
        )

    def is_regression(self, log_likelihood: float) -> bool:
        """Return whether `log_likelihood` is below that of the previous pass."""
        return self.completed_passes > 0 and log_likelihood < self.trace["log_likelihood"][-1]

    def accept_pass(self, log_likelihood: float) -> Self:
        """Return the progress with one more pass in the trace."""
        point = {
            "step": self.completed_passes + 1,
            "log_likelihood": log_likelihood,
            "alpha_sum": float(self.alpha.sum()),
            "beta": self.beta,
        }
        trace = {name: [*values, point[name]] for name, values in self.trace.items()}
        return self.replace(trace=trace, accepted_alpha=self.alpha)

    def reject_pass(self) -> Self:
        """Return the progress with one more pass that repeats the priors and objective of the last accepted pass."""
        reverted = self.replace(
            alpha=self.accepted_alpha, beta=self.trace["beta"][-1], rejected_passes=self.rejected_passes + 1
        )
        return reverted.accept_pass(self.trace["log_likelihood"][-1])

    def schedule_stop(self, anneals: bool) -> Self:
        """Set `total_passes` if the fit has converged: to the current pass, plus the annealing passes if `anneals`."""
        if self.total_passes is not None or not has_converged(self.trace["log_likelihood"]):
            return self
        return self.replace(
            annealing_start=self.completed_passes,
            total_passes=self.completed_passes
            + (round(self.completed_passes * _ANNEALING_FRACTION / (1 - _ANNEALING_FRACTION)) if anneals else 0),
        )


def has_converged(log_likelihoods: list[float]) -> bool:
    """Return whether the gain is small and shrinking. While topics are nearly identical it is small but growing."""
    if len(log_likelihoods) <= 2 * _GAIN_WINDOW:
        return False
    gain = log_likelihoods[-1] - log_likelihoods[-1 - _GAIN_WINDOW]
    previous_gain = log_likelihoods[-1 - _GAIN_WINDOW] - log_likelihoods[-1 - 2 * _GAIN_WINDOW]
    return len(log_likelihoods) >= MAX_PASSES or gain <= min(max(previous_gain, 0), _MIN_LOG_LIKELIHOOD_GAIN)
