"""The `plsi` stage. docs/models.md describes the method."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

import topicflow as tf
from topicflow_kernels.inference import align_counts
from topicflow_kernels.validation import check_corpus, report_unused_topics
from topicflow_models.validation import ZERO_PRIOR
lazy from topicflow_kernels.cvb0 import prune_small_counts
lazy from topicflow_kernels.simd import round_up_to_lanes
lazy from topicflow_models.plsi.training import EmState, draw_initial_counts, infer_row_counts, run_em, run_tempered_em

_PRUNE_THRESHOLD = 1e-4


def _apply_plsi(model: tf.TopicModel, bow: tf.Bow, ctx: tf.Context) -> tf.TopicModel:
    shards = infer_row_counts(model, align_counts(model, bow, ctx), model.learned.get("tempering", 1), ctx)
    row_counts = tf.Csr.concat(prune_small_counts(shard, model.topics, _PRUNE_THRESHOLD) for shard in shards)
    return model.replace(rows=bow.rows, row_counts=row_counts)


@tf.stage("plsi", apply=_apply_plsi)
def train_plsi(
    bow: tf.Bow,
    ctx: tf.Context,
    *,
    topics: tf.TopicCount = 20,
    tempering: Annotated[float, Interval(ge=0.6, le=1)] | Literal["auto"] = "auto",
    passes: tf.Count | Literal["auto"] = "auto",
    seed: tf.Seed = 0,
) -> tf.TopicModel:
    """Train probabilistic latent semantic indexing, a topic model without priors, by tempered EM.

    Args:
        topics: Number of topics.
        tempering: The exponent in the E-step. 1 is plain EM, which overfits; lower values smooth more. `auto` lowers
            it while the held-out likelihood improves, or is 1 if `passes` is a number.
        passes: Number of passes over the corpus. `auto` stops when the likelihood converges.
        seed: Random seed for the initialization and the held-out tokens.
    """
    check_corpus(bow, topics, ctx)
    required_bytes = 20 * round_up_to_lanes(topics) * sum(bow.counts.shape) + 40 * len(bow.counts.data)
    ctx.require_memory(required_bytes, "lower `topics`, or use `lda-variational`, which needs O(vocabulary x topics)")
    counts, rng = bow.counts.replace(data=bow.counts.data.astype(np.float32)), np.random.default_rng(seed)
    fixed_passes = None if passes == "auto" else passes
    with ctx.progress("Training", fixed_passes, "passes") as advance:
        n_dk, n_wk = (draw_initial_counts(size, topics, rng) for size in counts.shape)
        state = EmState(n_dk, n_wk, topics, ctx, advance)
        if tempering == passes == "auto":
            power = run_tempered_em(state, counts, rng)
        else:
            power = run_em(state, counts, 1 if tempering == "auto" else tempering, fixed_passes)
    model = tf.TopicModel(
        rows=bow.rows,
        vocabulary=bow.vocabulary,
        word_counts=prune_small_counts(state.n_wk, topics, _PRUNE_THRESHOLD),
        row_counts=prune_small_counts(state.n_dk, topics, _PRUNE_THRESHOLD),
        alpha=np.full(topics, ZERO_PRIOR),
        beta=ZERO_PRIOR,
        trace=state.trace,
        learned={"tempering": power},
    )
    report_unused_topics(model, ctx)
    return model
