"""The training loop: sweeps, prior updates, the trace and checkpoints."""

from typing import Protocol

import topicflow as tf
from topicflow_gibbs.chain import Chain, ChainState
from topicflow_gibbs.count_histograms import CountHistograms
from topicflow_gibbs.schedule import Schedule

INITIAL_BETA = 0.01
"""The value from which `beta: auto` is learned."""

_TRACE_KEYS = "step", "log_likelihood", "topics", "alpha_sum", "beta"


class TrainingState(tf.Artifact, stored_name="topicflow_gibbs.TrainingState"):
    """The target priors and the trace after `sweep` sweeps. `last_sweep` is None until the run has converged."""

    sweep: int
    last_sweep: int | None
    alpha: tf.Array
    beta: float
    trace: dict[str, list[float]]


class Checkpoint(tf.Artifact, stored_name="topicflow_gibbs.TrainingCheckpoint"):
    """Everything that is needed to resume a run."""

    training_state: TrainingState
    chain_state: ChainState


class GibbsModel(Protocol):
    """The model-specific steps of the training loop. Alpha has shape (K,), where K is the current topic count."""

    @property
    def schedule(self) -> Schedule: ...

    def get_initial_priors(self) -> tuple[tf.Array, float]:
        """Return alpha, whose length sets the initial topic count, and beta."""

    def update_priors(self, histograms: CountHistograms, alpha: tf.Array, beta: float) -> tuple[tf.Array, float]:
        """Return the next alpha and beta, given the current sample's `histograms`."""

    def update_topics(self, chain: Chain, state: TrainingState) -> tf.Array | None:
        """Merge or add topics of `chain` if that is due after `state.sweep`. Return their alpha, or None if not due."""


def train_model(bow: tf.Bow, ctx: tf.Context, chain: Chain, model: GibbsModel, seed: int) -> tf.TopicModel:
    """Run `chain` to the end of the model's schedule, resuming from the checkpoint of `ctx` if there is one.

    Args:
        bow: The corpus that `chain` samples.
        ctx: The stage's context.
        chain: A chain whose shards are not open yet.
        model: The model to train.
        seed: Random seed.

    Returns:
        The trained topic model.

    Raises:
        UserError: The estimated memory use exceeds the available memory.
    """
    checkpoint: Checkpoint | None = ctx.resume()
    state = checkpoint.training_state if checkpoint else _create_initial_state(model)

    def create_checkpoint() -> Checkpoint:
        return Checkpoint(training_state=state, chain_state=chain.get_state())

    with (
        chain.open_shards(
            ctx, len(state.alpha), model.schedule.row_fractions, checkpoint.chain_state if checkpoint else None
        ),
        ctx.progress("Sampling", state.last_sweep, "sweeps") as advance_progress,
    ):
        advance_progress(state.sweep)
        while state.sweep != state.last_sweep:
            ctx.checkpoint(create_checkpoint)
            state = _run_iteration(state, chain, model, seed)
            advance_progress(1)
        word_counts, row_counts, assignments = chain.get_results()
    return tf.TopicModel(
        rows=bow.rows,
        vocabulary=bow.vocabulary,
        word_counts=word_counts,
        row_counts=row_counts,
        alpha=state.alpha.copy(),
        beta=state.beta,
        assignments=assignments,
        trace=state.trace,
    )


def _create_initial_state(model: GibbsModel) -> TrainingState:
    trace: dict[str, list[float]] = {key: [] for key in _TRACE_KEYS}
    alpha, beta = model.get_initial_priors()
    return TrainingState(sweep=0, last_sweep=model.schedule.get_last_sweep(trace), alpha=alpha, beta=beta, trace=trace)


def _run_iteration(state: TrainingState, chain: Chain, model: GibbsModel, seed: int) -> TrainingState:
    schedule, sweep = model.schedule, state.sweep + 1
    alpha, beta = schedule.get_annealed_priors(sweep, state.alpha, state.beta)
    tier_count = schedule.get_tier_count(sweep)
    chain.run_sweep(alpha, beta, f"{seed} {sweep}", over_relax=schedule.anneal, tier_count=tier_count)
    state = state.replace(sweep=sweep)
    if schedule.should_evaluate(sweep, state.last_sweep):
        state = _evaluate_sample(state, chain.build_histograms(), model)
    if (remapped_alpha := model.update_topics(chain, state)) is not None:
        state = state.replace(alpha=remapped_alpha)
    if schedule.should_accumulate(sweep, state.last_sweep):
        chain.accumulate_sample()
    return state


def _evaluate_sample(state: TrainingState, histograms: CountHistograms, model: GibbsModel) -> TrainingState:
    """Update the priors, append a point to the trace, and test for convergence."""
    alpha, beta = model.update_priors(histograms, state.alpha, state.beta)
    point = {
        "step": state.sweep,
        "log_likelihood": histograms.compute_log_likelihood(alpha, beta),
        "topics": int((histograms.n_k > 0).sum()),
        "alpha_sum": float(alpha.sum()),
        "beta": beta,
    }
    trace = {key: [*values, point[key]] for key, values in state.trace.items()}
    last_sweep = state.last_sweep or model.schedule.get_last_sweep(trace)
    return state.replace(last_sweep=last_sweep, alpha=alpha, beta=beta, trace=trace)
