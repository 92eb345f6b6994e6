"""The `evaluate` stage."""

from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval
lazy import pyarrow as pa

import topicflow as tf
from topicflow_evaluate.coherence import compute_c_v, compute_npmi
from topicflow_evaluate.cooccurrence import count_window_cooccurrences
from topicflow_evaluate.held_out import HeldOutFraction, split_documents
from topicflow_evaluate.quality import Quality, average_scores, compute_quality
from topicflow_evaluate.refitting import SeedCount, Trainer, build_fold, find_training_step, iterate_other_fits
from topicflow_evaluate.stability import compute_profiles, compute_stability
from topicflow_evaluate.tables import build_score_table, build_table

NPMI_WINDOW_SIZE = 10
C_V_WINDOW_SIZE = 110
_BYTES_PER_PAIR = 64


class Evaluation(Quality, tf.ExportsTables, tf.ExportsPreview, stored_name="topicflow_evaluate.Evaluation"):
    """A model's `Quality`, extended by the scores that need the tokens or further fits."""

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        topic_columns: dict[str, tf.Array | list[str]] = {
            "topic": np.arange(len(self.flags)),
            "name": workflow.get_topic_names(workflow.steps[step].inputs["model"]).names,
            **self.scores,
            "flags": [", ".join(flags) for flags in self.flags],
            "reasons": self.reasons,
        }
        return {step: build_score_table(self.overall), f"{step}_topics": build_table(topic_columns)}

    def get_preview_rows(self, step: str, workflow: tf.FittedWorkflow) -> list[dict[str, Any]]:
        return [{name: round(value, 3) for name, value in self.overall.items()}]

    def format_summary(self) -> str:
        perplexity = f"perplexity {self.overall['perplexity']:,.1f}, " if "perplexity" in self.overall else ""
        return f"{perplexity}NPMI {self.overall['npmi']:.3f}, {sum(map(bool, self.flags)):,} flagged"


@tf.stage("evaluate")
def evaluate_model(
    model: tf.TopicModel,
    bow: tf.Bow,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    tokens: tf.Tokens | None = None,
    *,
    words: Annotated[int, Interval(ge=2, le=100)] = 10,
    held_out: HeldOutFraction | Literal[0] = 0.1,
    windows: Literal["exact", "gensim"] = "exact",
    seeds: SeedCount = 1,
    seed: tf.Seed = 0,
) -> Evaluation:
    """Score a model by held-out perplexity, coherence, diversity and exclusivity, and flag low-quality topics.

    Args:
        words: Number of top words per topic for coherence and exclusivity.
        held_out: Fraction of the documents that a second fit excludes and is scored on; 0 skips perplexity.
        windows: `gensim` counts sliding windows as gensim does, so that `c_v` and `c_npmi` match its values.
        seeds: Total number of fits with different seeds. Above 1, each topic gets a stability score.
        seed: Random seed for the held-out split.
    """
    ctx.require_memory(model.topics * words**2 * _BYTES_PER_PAIR, "lower `words`")
    quality = compute_quality(model, bow, words, ctx)
    scores = {}
    if tokens is not None:
        top_words, gensim_compatible = tf.top_words(model, words), windows == "gensim"
        for name, measure, size in ("c_npmi", compute_npmi, NPMI_WINDOW_SIZE), ("c_v", compute_c_v, C_V_WINDOW_SIZE):
            scores[name] = measure(count_window_cooccurrences(top_words, tokens, size, ctx, gensim_compatible))
    if seeds > 1:
        other_profiles = [compute_profiles(other, model.vocabulary) for other in iterate_other_fits(pipeline, seeds)]
        scores["stability"] = compute_stability(compute_profiles(model), other_profiles)
    held_out_scores = _measure_perplexity(pipeline, ctx, held_out, seed) if held_out else {}
    for flag in "junk", "duplicate":  # trainers already report unused topics
        if flagged_topics := [topic for topic, flags in enumerate(quality.flags) if flag in flags]:
            ctx.note(f"Topics flagged as {flag}: {tf.format_list(flagged_topics, 10)}.")
    return Evaluation(
        overall=held_out_scores | quality.overall | average_scores(model, scores),
        scores=quality.scores | scores,
        flags=quality.flags,
        reasons=quality.reasons,
    )


def _measure_perplexity(pipeline: tf.Pipeline, ctx: tf.Context, fraction: float, seed: int) -> dict[str, float]:
    """Refit every step from tokenization to training without the held-out documents, and score them as new text."""
    if (step := find_training_step(pipeline)) is None:
        ctx.note("There is no perplexity: the model was not trained on these documents in this workflow.")
        return {}
    upstream, trainer = pipeline.get_upstream(step), Trainer.from_step(pipeline, step)
    split, perplexity = split_documents(bow := upstream.get_artifact(tf.Bow), fraction, seed), np.nan
    if len(split.held_out):
        try:
            fold = build_fold(bow, split, seed, upstream)
            model = ctx.run(trainer.stage.name, *trainer.get_training_inputs(fold), **trainer.options)
            perplexity = trainer.score(model, fold, upstream)
        except tf.UserError as error:
            hint = "`held_out: 0` skips it"
            raise tf.UserError(f"the fit without the held-out documents failed ({hint}): {error}") from error
    if np.isnan(perplexity):
        ctx.note("There is no perplexity: too few documents share words for a held-out split.")
        return {}
    return {"perplexity": perplexity, "held_out_documents": len(split.held_out)}
