"""Tempered EM for the aspect model of Hofmann 1999, "Probabilistic latent semantic indexing".

    p(w | d) = sum_k theta_dk phi_wk,   and in the E-step   p(k | d, w) ∝ (theta_dk phi_wk) ^ power

A pass updates phi and then theta, each after its own E-step. This converges faster than a simultaneous update, and
with a power of 1 neither update can lower the likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import topicflow as tf
from topicflow_kernels.cvb0 import Float32Array, pad_to_lanes
from topicflow_models.plsi.kernels import compute_expected_counts, compute_scored_counts, normalize_counts

MAX_PASSES = 500
INFERENCE_PASSES = 30
_HELD_OUT_FRACTION = 0.1
_POWER_DECAY_PER_PLATEAU = 0.85
_POWER_DECAY_PER_PASS = 0.98
_MIN_LOG_LIKELIHOOD_GAIN = 2e-4  # per token and pass
_FINAL_PASSES = 10
_SHARD_CELLS = 1 << 22


@dataclass
class EmState:
    """The expected counts and the history of an EM run. The topic axis is padded to whole SIMD vectors."""

    n_dk: Float32Array
    """Shape (rows, padded topics)."""
    n_wk: Float32Array
    """Shape (vocabulary, padded topics)."""
    topic_count: int
    ctx: tf.Context
    advance_progress: Callable[[float], None]
    trace: dict[str, list[float]] = field(default_factory=lambda: {"step": [], "log_likelihood": [], "tempering": []})

    @property
    def pass_count(self) -> int:
        """The number of completed passes."""
        return len(self.trace["step"])

    def run_pass(self, by_row: tf.Csr, by_word: tf.Csr, power: float) -> float:
        """Update the expected counts from the corpus `by_row` and its transpose `by_word`.

        Returns:
            The mean log likelihood per token under the updated phi and the previous theta.
        """
        theta = normalize_counts(self.n_dk, self.topic_count, 1, power)
        self.n_wk = compute_expected_counts(
            by_word, normalize_counts(self.n_wk, self.topic_count, 0, power), theta, self.ctx
        )
        phi = normalize_counts(self.n_wk, self.topic_count, 0, power)
        if power == 1:
            self.n_dk, log_likelihood = compute_scored_counts(by_row, theta, phi, self.ctx)
        else:
            log_likelihood = self.compute_log_likelihood(by_row)
            self.n_dk = compute_expected_counts(by_row, theta, phi, self.ctx)
        self.trace["step"].append(self.pass_count + 1)
        self.trace["log_likelihood"].append(log_likelihood)
        self.trace["tempering"].append(power)
        self.advance_progress(1)
        return log_likelihood

    def compute_log_likelihood(self, counts: tf.Csr) -> float:
        """Return the untempered mean log likelihood per token of `counts`, whose rows are the training rows."""
        theta, phi = normalize_counts(self.n_dk, self.topic_count, 1), normalize_counts(self.n_wk, self.topic_count, 0)
        return compute_scored_counts(counts, theta, phi, self.ctx)[1]


def draw_initial_counts(row_count: int, topic_count: int, rng: np.random.Generator) -> Float32Array:
    """Return random positive counts of shape (row_count, padded topics)."""
    return pad_to_lanes(rng.standard_exponential((row_count, topic_count), np.float32))


def run_em(state: EmState, counts: tf.Csr, target_power: float, passes: int | None) -> float:
    """Run `passes` passes, or until convergence if it is None, and return the power of the last pass.

    The power decays from 1 to `target_power`, because a low power keeps randomly initialized topics from separating.
    """
    by_word = tf.Csr.of(counts.matrix.T)
    log_likelihoods = []
    for pass_index in range(passes or MAX_PASSES):
        power = max(target_power, _POWER_DECAY_PER_PASS**pass_index)
        log_likelihoods.append(state.run_pass(counts, by_word, power))
        if not passes and power == target_power and _has_converged(abs(np.diff(log_likelihoods))):
            break
    return power


def run_tempered_em(state: EmState, counts: tf.Csr, rng: np.random.Generator) -> float:
    """Run Hofmann's schedule and return the selected power.

    The power is lowered at each plateau of the held-out likelihood, until lowering it brings no further gain.
    """
    training, held_out = _split_tokens(counts, rng)
    if not len(held_out.data):
        return run_em(state, counts, 1, None)
    by_word = tf.Csr.of(training.matrix.T)
    power, best_score, best_parameters = 1.0, -np.inf, (state.n_dk, state.n_wk, 1.0)
    while state.pass_count < MAX_PASSES:
        previous_best_score = best_score
        scores: list[float] = []
        while not _has_converged(np.diff(scores)) and state.pass_count < MAX_PASSES:
            state.run_pass(training, by_word, power)
            scores.append(state.compute_log_likelihood(held_out))
            if scores[-1] > best_score:
                best_score, best_parameters = scores[-1], (state.n_dk, state.n_wk, power)
        if best_score - previous_best_score < _MIN_LOG_LIKELIHOOD_GAIN:
            break
        power *= _POWER_DECAY_PER_PLATEAU
    state.n_dk, state.n_wk, power = best_parameters
    # Words that occur only among the held-out tokens are reinitialized uniformly.
    state.n_wk[np.diff(by_word.indptr) == 0, : state.topic_count] = 1
    by_word = tf.Csr.of(counts.matrix.T)
    for _ in range(_FINAL_PASSES):
        state.run_pass(counts, by_word, power)
    return power


def infer_row_counts(model: tf.TopicModel, counts: tf.Csr, power: float, ctx: tf.Context) -> list[Float32Array]:
    """Run EM on theta alone, from uniform shares, for `counts` in the model's vocabulary.

    Returns:
        The expected counts of consecutive shards, each of shape (shard rows, padded topics).
    """
    bounds = tf.compute_shard_bounds(counts.indptr + np.arange(len(counts) + 1), _SHARD_CELLS // model.topics)
    return list(ctx.map(_infer_shard, (counts.slice(start, stop) for start, stop in bounds), model, power))


def _infer_shard(counts: tf.Csr, model: tf.TopicModel, power: float) -> Float32Array:
    words, local_indices = np.unique(counts.indices, return_inverse=True)
    counts = counts.replace(indices=local_indices.astype(np.int32), data=counts.data.astype(np.float32))
    topic_totals = model.topic_totals + len(model.vocabulary) * model.beta
    phi = pad_to_lanes(((model.word_counts.take(words).dense() + model.beta) / topic_totals) ** power)
    n_dk = pad_to_lanes(np.ones((len(counts), model.topics), np.float32))
    for _ in range(INFERENCE_PASSES):
        n_dk = compute_expected_counts(counts, normalize_counts(n_dk, model.topics, 1, power), phi, tf.Context())
    return n_dk


def _has_converged(gains: tf.Array) -> bool:
    """Return whether the last gain is small and not increasing. Before topics separate, it is small but increasing."""
    return len(gains) >= 3 and gains[-1] <= min(max(gains[-2], 0), _MIN_LOG_LIKELIHOOD_GAIN)


def _split_tokens(counts: tf.Csr, rng: np.random.Generator) -> tuple[tf.Csr, tf.Csr]:
    """Return training and held-out counts. Held-out tokens whose word or row has no training token are dropped."""
    held_out = rng.binomial(counts.data.astype(np.int64), _HELD_OUT_FRACTION).astype(np.float32)
    held_out += counts.data % 1 * (rng.random(len(held_out), np.float32) < _HELD_OUT_FRACTION)
    training = tf.Csr.of(counts.replace(data=counts.data - held_out).matrix)
    held_out *= (training.sum_columns() > 0)[counts.indices] & (np.diff(training.indptr) > 0)[counts.get_entry_rows()]
    return training, tf.Csr.of(counts.replace(data=held_out).matrix)
