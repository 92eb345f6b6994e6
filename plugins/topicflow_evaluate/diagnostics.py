"""The notices about a fit that every run gives: chance-level topics, duplicates, and clustered documents."""

import numpy as np

import topicflow as tf
from topicflow_evaluate.clusters import note_cluster_column
from topicflow_evaluate.held_out import split_documents
from topicflow_evaluate.quality import MIN_POSITIVE_NPMI, Quality, compute_keyword_coherence
from topicflow_evaluate.refitting import Trainer, build_fold, find_training_step

MAX_PERPLEXITY_RATIO = 0.96
"""Topics are at chance level unless their held-out perplexity is below this multiple of a unigram model's."""
REFIT_LIMITS = ((50_000, 0.3), (250_000, 0.125))
"""Pairs of a corpus size in tokens, and a median keyword coherence that topics fitted to noise can reach at it."""
_MIN_SCORED_TOKENS = 1500
_DECISIVE_RATIO, _MIN_DECISIVE_TOKENS = 0.87, 200
_FOLD_COUNT = 5


def note_fit_problems(pipeline: tf.Pipeline, quality: Quality | None, ctx: tf.Context) -> None:
    """Report topics that are no better than chance, duplicate topics, and a column to cluster intervals by.

    Args:
        pipeline: The steps that lead to the calling stage, which takes a `TopicModel`.
        quality: That model's `compute_quality`, or None if it has no counts.
        ctx: Receives the notices.
    """
    model = pipeline[model_step := pipeline.resolve_step(tf.TopicModel)]
    upstream = pipeline.get_upstream(model_step)
    if quality is not None and model.topics > 1:
        duplicates = [topic for topic, flags in enumerate(quality.flags) if "duplicate" in flags]
        if reason := _explain_chance_level(model, upstream.get_artifact(tf.Bow), pipeline, ctx):
            ctx.note(
                f"The topics are not reliable, and little or no better than chance: {reason}. Try more or longer "
                "documents, fewer topics, or for short texts embeddings (`--embed`, or in Python `embed=True`)."
            )
        elif duplicates:
            ctx.note(
                f"Topics {tf.format_list(duplicates, 10)} each duplicate another. Fit fewer topics, or merge them "
                "(`topicflow edit --merge`, or in Python `edit_topics`)."
            )
    if (corpus := upstream.find_artifact(tf.Corpus)) is not None:
        note_cluster_column(model, corpus, (), ctx)


def _explain_chance_level(model: tf.TopicModel, bow: tf.Bow, pipeline: tf.Pipeline, ctx: tf.Context) -> str | None:
    """Return the evidence that the topics are no better than chance, or None.

    In a large corpus, coherence shows it. In a small one, any topics are coherent on their training documents, and
    further fits are cheap, so held-out documents decide.
    """
    coherence, token_count = np.median(compute_keyword_coherence(model, bow, ctx)), bow.counts.data.sum()
    needs_refit = any(token_count <= size and coherence < limit for size, limit in REFIT_LIMITS)
    step = find_training_step(pipeline)
    trainer = None if step is None else Trainer.from_step(pipeline, step)
    if trainer and not trainer.reads_only_counts:
        return None
    is_updated = len(pipeline.get_parts(pipeline.resolve_step(tf.Bow))) > 1
    if needs_refit and trainer and trainer.stage.role == "model" and not is_updated:
        is_at_chance = _compute_perplexity_ratio(trainer, bow, pipeline) > MAX_PERPLEXITY_RATIO
        return "they predict held-out documents hardly better than word frequencies do" if is_at_chance else None
    return (
        "in most topics the words occur together no more than in shuffled text"
        if coherence < MIN_POSITIVE_NPMI
        else None
    )


def _compute_perplexity_ratio(trainer: Trainer, bow: tf.Bow, pipeline: tf.Pipeline) -> float:
    """Return held-out perplexity with the topics over that without them, or NaN if no token can be scored.

    The topics' predictions are mixed with the word frequencies at the best weight, so that priors which make them
    overconfident do not hide what they have found.
    """
    ctx, ratios, counts = pipeline.runner.without_cache().create_context(), np.zeros(0), np.zeros(0)
    weights, ratio = np.linspace(0, 1, 11)[:, None], np.nan
    for index in range(_FOLD_COUNT):
        split = split_documents(bow, 1 / _FOLD_COUNT, 0, index)
        if not (len(split.held_out) and len((scored := (fold := build_fold(bow, split, 0)).completion.scored).data)):
            continue
        model = ctx.run(trainer.stage.name, *trainer.get_training_inputs(fold), **trainer.options)
        frequencies = tf.compute_word_mass(model, model.trained_shares)[scored.indices]
        ratios = np.append(ratios, trainer.infer(model, fold, pipeline).predict_words(scored) / frequencies)
        counts = np.append(counts, scored.data)
        ratio = float(np.exp(-np.max(np.log1p(weights * (ratios - 1)) @ counts) / counts.sum()))
        if counts.sum() >= (_MIN_DECISIVE_TOKENS if ratio < _DECISIVE_RATIO else _MIN_SCORED_TOKENS):
            break
    return ratio
