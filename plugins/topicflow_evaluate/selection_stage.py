"""The `select-topics` stage."""

from collections.abc import Sequence
from itertools import batched, cycle
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Interval, Len

import topicflow as tf
from topicflow_evaluate.coherence import compute_npmi
from topicflow_evaluate.cooccurrence import count_row_cooccurrences
from topicflow_evaluate.held_out import HeldOutFraction, split_documents
from topicflow_evaluate.quality import average_scores, compute_diversity, compute_exclusivity
from topicflow_evaluate.refitting import Fold, SeedCount, Trainer, build_fold
from topicflow_evaluate.selection import Selection, hash_vocabulary
from topicflow_evaluate.stability import compute_profiles, compute_stability, generate_seeds
from topicflow_evaluate.topic_count_search import (
    compute_penalty,
    find_best_count,
    find_plausible_counts,
    pool_perplexities,
    propose_candidates,
)

DEFAULT_MAX_TOPICS = 320
MIN_ROWS_PER_TOPIC = 5
MIN_HELD_OUT_ROWS = 1000
"""With fewer, the fits use different folds of the documents."""
MIN_DEFAULT_SEEDS, MAX_DEFAULT_SEEDS = 3, 10


class _Trial(NamedTuple):
    """The fits of one topic count, one per seed."""

    scores: dict[str, list[float]]
    profiles: list[tf.Csr]
    topic_names: list[str]


@tf.stage("select-topics", chooses="topics", aligned=False)
def select_topics(
    bow: tf.Bow,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    corpus: tf.Corpus | None = None,
    vectors: tf.DocumentVectors | None = None,
    *,
    topics: Annotated[list[tf.TopicCount], Len(1, 1000)] | None = None,
    min_topics: tf.TopicCount | None = None,
    max_topics: tf.TopicCount | None = None,
    seeds: SeedCount | None = None,
    trainer: str = "lda-gibbs",
    settings: dict[str, Any] | None = None,
    held_out: HeldOutFraction = 0.1,
    gain: Annotated[float, Interval(ge=0, le=0.5)] = 0.003,
    seed: tf.Seed = 0,
) -> Selection:
    """Fit several topic counts with several seeds, score them on held-out documents, and recommend one.

    The inputs `corpus` and `vectors` are passed to a trainer that takes them.

    Args:
        topics: The topic counts to evaluate. By default they are searched from `min_topics` to `max_topics`.
        min_topics: By default 2, or the number of seeded topics.
        max_topics: By default a fifth of the number of rows, and at most 320.
        seeds: Number of fits per topic count. By default 3, and up to 10 on a small corpus. Stability requires 2.
        trainer: The stage that trains the models.
        settings: The trainer's other options, such as `{sweeps: 200}`.
        held_out: Fraction of the documents that the fits exclude and are scored on.
        gain: Fraction by which each additional topic must lower perplexity. Raise it for fewer topics.
        seed: Random seed for the held-out split and for the first fit.
    """
    settings = settings or {}
    if reserved := settings.keys() & {"topics", "seed"}:
        raise tf.UserError(f"`settings` cannot contain {min(reserved)!r}; set it as an option of select-topics instead")
    if topics and (min_topics or max_topics):
        raise tf.UserError("give either `topics`, or `min_topics` and `max_topics`")
    min_topics, max_topics = _resolve_range(bow, min_topics, max_topics, settings)
    base = _resolve_trainer(trainer, settings, [bow, corpus, vectors], pipeline)
    fold_count = min(int(np.ceil(MIN_HELD_OUT_ROWS / max(held_out * len(bow.rows), 1))), int(1 / held_out))
    seeds = seeds or min(max(fold_count, MIN_DEFAULT_SEEDS), MAX_DEFAULT_SEEDS)
    has_seed = "seed" in base.stage.options
    seed_values = generate_seeds(seed, seeds) if has_seed else [seed] * min(seeds, fold_count)
    folds = _build_folds(bow, pipeline, held_out, seed, min(fold_count, seeds))
    token_counts = np.array([fold.completion.scored.data.sum(dtype=np.float64) for fold in folds])
    penalty = compute_penalty(gain, token_counts.sum())
    fold_inputs = [base.get_training_inputs(fold) for fold in folds]

    trials: dict[int, _Trial] = {}
    pooled: dict[int, float] = {}
    costs: dict[int, float] = {}
    pending = sorted(set(topics)) if topics else propose_candidates(costs, min_topics, max_topics)
    while pending:
        calls = [
            (inputs, settings | {"topics": count} | ({"seed": value} if has_seed else {}))
            for count in pending
            for value, inputs in zip(seed_values, cycle(fold_inputs))
        ]
        trainers = (base._replace(options=options) for _, options in calls)
        fits_by_count = batched(zip(trainers, ctx.run_many(trainer, calls), strict=True), len(seed_values), strict=True)
        for count, fits in zip(pending, fits_by_count, strict=True):
            trials[count] = _score_fits(fits, folds, bow, pipeline, ctx)
            pooled[count] = pool_perplexities(np.array(trials[count].scores["perplexity"]), token_counts)
            costs[count] = float(np.log(pooled[count]) + count * penalty)
        pending = [] if topics else propose_candidates(costs, min_topics, max_topics)

    best, candidates = find_best_count(costs), sorted(trials)
    curves = {name: np.array([trials[count].scores[name] for count in candidates]) for name in trials[best].scores}
    plausible = find_plausible_counts(costs, dict(zip(candidates, curves["perplexity"], strict=True)))
    range_hint = f" From {plausible[0]:,} to {plausible[-1]:,} fit about as well." if len(plausible) > 1 else ""
    edge_hint = _format_edge_hint(best, candidates, bool(topics), pipeline.consumer.name if pipeline.consumer else "")
    ctx.note(f"{best:,} topics are recommended, of {tf.format_list(candidates, 20)}.{range_hint}{edge_hint}")
    return Selection(
        recommended=best,
        at_edge=bool(edge_hint),
        candidates=candidates,
        seeds=seed_values,
        curves=curves,
        vocabulary_digest=hash_vocabulary(bow.vocabulary),
        profiles=trials[best].profiles,
        topic_names=trials[best].topic_names,
        decision={
            "pooled_perplexity": np.array([pooled[count] for count in candidates]),
            "cost": np.array([costs[count] for count in candidates]),
        },
        plausible=plausible,
        folds=len(folds),
    )


def _resolve_range(
    bow: tf.Bow, min_topics: int | None, max_topics: int | None, settings: dict[str, Any]
) -> tuple[int, int]:
    if min_topics and max_topics and min_topics > max_topics:
        raise tf.UserError(f"`min_topics` ({min_topics}) is above `max_topics` ({max_topics})")
    seeded_topics = settings.get("seeds")
    seeded_count = len(seeded_topics) if isinstance(seeded_topics, dict | list) else 0
    min_topics = min_topics or min(max(2, seeded_count), max_topics or tf.MAX_TOPICS)
    default_max = min(DEFAULT_MAX_TOPICS, len(bow.rows) // MIN_ROWS_PER_TOPIC, len(bow.vocabulary))
    return min_topics, max_topics or max(min_topics, default_max)


def _resolve_trainer(name: str, settings: dict[str, Any], artifacts: list[Any], pipeline: tf.Pipeline) -> Trainer:
    """Return stage `name` with each input taken from `artifacts`, or else from the steps that lead to them."""
    stage = pipeline.runner.registry.get_stage(name)
    if not issubclass(stage.output, tf.TopicModel):
        raise tf.UserError(f"trainer {name!r} gives no probabilities to score; set its `topics` to a number")
    inputs = {}
    for key, spec in stage.inputs.items():
        given = next((artifact for artifact in artifacts if isinstance(artifact, spec.type)), None)
        if (artifact := pipeline.find_artifact(spec.type) if given is None else given) is not None:
            inputs[key] = artifact
    return Trainer(stage, inputs, settings)


def _build_folds(bow: tf.Bow, pipeline: tf.Pipeline, fraction: float, seed: int, count: int) -> list[Fold]:
    """Return those of `count` folds that have tokens to score."""
    splits = (split_documents(bow, fraction, seed, index) for index in range(count))
    folds = (build_fold(bow, split, seed, pipeline) for split in splits if len(split.held_out))
    if not (usable := [fold for fold in folds if len(fold.completion.scored.data)]):
        raise tf.UserError("too few documents share words for a held-out split; set the model's `topics` to a number")
    return usable


def _score_fits(
    fits: Sequence[tuple[Trainer, tf.TopicModel]],
    folds: list[Fold],
    bow: tf.Bow,
    pipeline: tf.Pipeline,
    ctx: tf.Context,
) -> _Trial:
    profiles = [compute_profiles(model, bow.vocabulary) for _, model in fits]
    scores: dict[str, list[float]] = {}
    for index, (trainer, model) in enumerate(fits):
        fold = folds[index % len(folds)]
        topic_scores = {
            "npmi": compute_npmi(count_row_cooccurrences(tf.top_words(model), fold.training, ctx)),
            "exclusivity": compute_exclusivity(model),
            "stability": compute_stability(profiles[index], profiles[:index] + profiles[index + 1 :]),
        }
        model_scores = {
            "perplexity": trainer.score(model, fold, pipeline),
            **average_scores(model, topic_scores),
            "diversity": compute_diversity(model),
        }
        for name, value in model_scores.items():
            scores.setdefault(name, []).append(value)
    return _Trial(scores, profiles, tf.generate_topic_names(fits[0][1]))


def _format_edge_hint(best: int, candidates: list[int], is_explicit_list: bool, step: str) -> str:
    """Return advice on widening the range of `step` if `best` is at its edge, and otherwise an empty string."""
    if best == candidates[-1]:
        direction, option, value = "more", "max_topics", min(2 * best, tf.MAX_TOPICS)
    elif best == candidates[0] > 1:
        direction, option, value = "fewer", "min_topics", best // 2
    else:
        return ""
    if is_explicit_list:
        action = f"add {value} to `topics`"
    elif not step or " " in step:  # not a step of a workflow
        action = f"pass `{option}={value}`"
    else:
        action = f'add `--set {step}.{option}={value}`, or in Python `set={{"{step}.{option}": {value}}}`'
    return f" That is at the edge of the range, so {direction} may be better. To check, {action}."
