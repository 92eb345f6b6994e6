"""Further fits of a trainer: without held-out documents, or with other seeds."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Interval
lazy from scipy.optimize import linear_sum_assignment

import topicflow as tf
from topicflow_evaluate.held_out import Completion, DocumentSplit, compute_perplexity, split_rows
from topicflow_evaluate.stability import compute_profiles, generate_seeds
lazy from topicflow_kernels.inference import infer_topics

SeedCount = Annotated[int, Interval(ge=1, le=100)]


class Fold(NamedTuple):
    """The counts of a split: those to train on, and the held-out ones in the same vocabulary."""

    split: DocumentSplit
    training: tf.Bow
    completion: Completion


class Trainer(NamedTuple):
    """A stage that trains a `TopicModel`, with its inputs for all documents and its options."""

    stage: tf.Stage
    inputs: Mapping[str, Any]
    options: Mapping[str, Any]

    @classmethod
    def from_step(cls, pipeline: tf.Pipeline, name: str) -> Trainer:
        """Return the trainer of step `name`."""
        step = pipeline.steps[name]
        inputs = {key: pipeline[source] for key, source in step.inputs.items()}
        return cls(pipeline.get_stage(step), inputs, step.runnable_options)

    @property
    def reads_only_counts(self) -> bool:
        """Whether the inputs are counts and metadata. Others, such as embeddings, would reveal the scored tokens."""
        return all(isinstance(artifact, tf.Bow | tf.Corpus) for artifact in self.inputs.values())

    def get_training_inputs(self, fold: Fold) -> tuple[Any, ...]:
        """Return the stage's inputs, in order, for the training documents of `fold`."""
        inputs = self._select_inputs(fold.training, fold.split.training)
        return tuple(inputs.get(key) for key in self.stage.inputs)

    def score(self, model: tf.TopicModel, fold: Fold, pipeline: tf.Pipeline) -> float:
        """Return the perplexity of a `model` that was trained on `fold`."""
        return compute_perplexity(self.infer(model, fold, pipeline), fold.completion.scored)

    def infer(self, model: tf.TopicModel, fold: Fold, pipeline: tf.Pipeline) -> Any:
        """Return `model` with the observed halves of `fold` as its documents, by the stage's inference if it can."""
        observed, _, documents = fold.completion
        runner: Any = pipeline.runner.without_cache()
        ctx = runner.create_context()
        if not (self.stage.apply and self.reads_only_counts):
            return infer_topics(model, observed, ctx)
        inputs = self._select_inputs(observed, fold.split.held_out[documents])
        ordered = [inputs.get(key) for key in self.stage.inputs]
        options = runner.create_job(self.stage.name, ordered, self.options).options  # validated and complete
        return self.stage.replay(model, inputs, options, ctx, pipeline)

    def _select_inputs(self, bow: tf.Bow, documents: tf.Array) -> dict[str, Any]:
        def select(artifact: Any) -> Any:
            if isinstance(artifact, tf.Bow):
                return bow
            is_by_document = "documents" in artifact.get_alignment() and isinstance(artifact, tf.SupportsTake)
            return artifact.take(documents) if is_by_document else artifact

        return {key: select(artifact) for key, artifact in self.inputs.items()}


def find_training_step(pipeline: tf.Pipeline) -> str | None:
    """Return the step that trains the model from counts, or None if it was trained elsewhere."""
    if not pipeline.find_steps(tf.TopicModel):
        return None
    step = pipeline.steps[pipeline.resolve_step(tf.TopicModel)]
    has_counts = not set(step.inputs.values()).isdisjoint(pipeline.find_steps(tf.Bow))
    is_imported = step.fitted is not None or pipeline[step.name].learned.get("imported")
    return step.name if has_counts and not is_imported else None


def build_fold(bow: tf.Bow, split: DocumentSplit, seed: int, pipeline: tf.Pipeline | None = None) -> Fold:
    """Divide `bow` by `split`.

    Args:
        bow: The counts of all documents.
        split: The training and held-out documents.
        seed: Random seed for splitting each held-out row into halves.
        pipeline: The steps that lead to `bow`. They are fitted again on the training documents, so that the held-out
            ones affect neither phrases nor vocabulary.
    """
    if pipeline is None or not pipeline.find_steps(tf.Bow):
        training, held_out = map(bow.take, split)
    else:
        bow_step = pipeline.resolve_step(tf.Bow)
        sources = _find_source_steps(pipeline, bow_step)
        refitted = pipeline.refit({name: pipeline[name].take(split.training) for name in sources})
        replayed = refitted.replay({name: pipeline[name].take(split.held_out) for name in sources})
        training, held_out = refitted[bow_step], replayed[bow_step]
    return Fold(split, training, split_rows(held_out, training.counts.sum_columns() > 0, seed))


def iterate_other_fits(pipeline: tf.Pipeline, seed_count: int) -> Iterator[tf.TopicModel]:
    """Yield the model of each of the `seed_count - 1` seeds that follow the trainer's own."""
    if seed_count == 1:
        return
    step = find_training_step(pipeline)
    if step is None or "seed" not in pipeline.steps[step].options:
        raise tf.UserError("`seeds` needs a model that this workflow trains, with a trainer that has a `seed` option")
    for seed in generate_seeds(pipeline.steps[step].options["seed"], seed_count)[1:]:
        yield pipeline.refit(set={f"{step}.seed": seed})[step]


def iterate_aligned_fits(model: tf.TopicModel, pipeline: tf.Pipeline, seed_count: int) -> Iterator[tf.TopicModel]:
    """Yield `iterate_other_fits` with the topics of `model`, matched one to one by their words.

    The match is with the topics before they were merged or dropped, and those edits are then applied to each fit. If
    a fit has more topics, each remaining one joins the most similar. If it has fewer, the unmatched ones are empty.
    """
    for other in iterate_other_fits(pipeline, seed_count):
        step = pipeline.steps[pipeline.resolve_step(tf.TopicModel)]
        original = pipeline.get_unedited(step.name) if step.topic_map else model
        profiles = compute_profiles(other, original.vocabulary), compute_profiles(original)
        similarities = (profiles[0].matrix @ profiles[1].matrix.T).toarray()
        targets = similarities.argmax(1)
        matched, matches = linear_sum_assignment(similarities, maximize=True)
        targets[matched] = matches
        aligned = other.combine_topics(np.eye(original.topics)[targets])
        yield aligned.map_topics(step.topic_map) if step.topic_map else aligned


def _find_source_steps(pipeline: tf.Pipeline, bow_step: str) -> list[str]:
    """Return the earliest steps that hold the documents of `bow_step`, and from which new text can reach it."""
    ids, upstream = pipeline[bow_step].rows.ids, pipeline.get_upstream(bow_step)

    def is_candidate(name: str) -> bool:
        own_ids = upstream[name].get_alignment().get("documents")
        if own_ids is None or not isinstance(upstream[name], tf.SupportsTake) or not own_ids.equals(ids):
            return False
        later = (other for other in [*upstream, bow_step] if other != name and pipeline.depends_on(other, [name]))
        return all(pipeline.get_stage(pipeline.steps[other]).is_replayable for other in later)

    candidates = list(filter(is_candidate, upstream))
    return [name for name in candidates if set(upstream.get_upstream(name)).isdisjoint(candidates)] or [bow_step]
