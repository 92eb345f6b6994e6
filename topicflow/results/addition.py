"""Adding documents to a result, with fixed topics or with continued training."""

from typing import Any

import numpy as np

from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.artifacts.protocols import SupportsCompact, SupportsConcat
from topicflow.artifacts.strings import Strings
from topicflow.engine.job import Job
from topicflow.engine.step import fill_defaults
from topicflow.formatting import format_list
from topicflow.log import logger
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.revision import Revision

MAX_DELTA_RATIO = 1 / 8
"""Added documents accumulate in a second part of each step, until that exceeds this fraction of the first."""


def add_documents(revision: Revision, source: str, new: Corpus) -> Revision:
    """Append the `new` documents, processed as new text, to the step `source` and to its dependents."""
    workflow = revision.previous
    incapable = [name for name in revision.list_dependents(source) if not _can_append(workflow, name, source)]
    revision = revision.without_incapable_steps(incapable, "take new documents")
    replayed = workflow.replay({source: new})
    return revision.with_parts(
        {name: [*revision.parts[name], replayed.get_unedited(name)] for name in revision.list_dependents(source)}
    )


def learn_from_documents(revision: Revision, source: str, new: Corpus) -> Revision:
    """Continue training on the `new` documents over an extended vocabulary, and recompute the later steps."""
    workflow = revision.previous
    step = workflow.steps[model_step := workflow.resolve_step(TopicModel)]
    learner = workflow.runner.registry.get_stage(workflow.get_stage(step).learn)
    bow = workflow[bow_step := workflow.get_upstream(model_step).resolve_step(Bow)]
    # Only the steps before the counts grow as usual. Counting them all anew gives the words that now pass pruning.
    appended = add_documents(revision.without_steps([bow_step]), source, new)
    is_fixed = workflow.steps[bow_step].has_fixed_vocabulary
    extended = bow if is_fixed else _extend_vocabulary(bow, appended.pipeline[bow_step].vocabulary)
    counts: Any = workflow.replay_step(workflow.steps[bow_step], workflow.replay({source: new}), extended)
    replayed, model = workflow.replay({source: new, bow_step: counts}), workflow.get_unedited(model_step)
    model_input, *data_inputs = learner.inputs
    upstream = replayed.get_upstream(model_step)
    inputs = {model_input: model} | {
        key: artifact
        for key in data_inputs
        if (artifact := upstream.find_artifact(learner.inputs[key].type)) is not None
    }
    continued = workflow.runner.without_cache().run_and_log(Job(learner, inputs, fill_defaults(learner, {}), upstream))
    return appended.with_parts({bow_step: [Bow.concat([bow, counts])], model_step: [model.concat([model, continued])]})


def compact_parts(revision: Revision, source: str) -> Revision:
    """Merge the parts of each step into at most two, so that neither files nor query times grow with updates."""
    base_size, *delta_sizes = (len(part.get_alignment()["documents"]) for part in revision.parts[source])
    kept_count = 1 if sum(delta_sizes) <= MAX_DELTA_RATIO * base_size else 0
    compacted: dict[str, list[Any]] = {}
    for name, parts in revision.parts.items():
        if len(merged_parts := parts[kept_count:]) > 1:
            merged = revision.steps[name].output.concat(merged_parts)  # type: ignore[attr-defined]
            compacted[name] = [*parts[:kept_count], merged.compact() if isinstance(merged, SupportsCompact) else merged]
    return revision.with_parts(compacted)


def _can_append(workflow: FittedWorkflow, name: str, source: str) -> bool:
    step = workflow.steps[name]
    return issubclass(step.output, SupportsConcat) and (
        name == source or not step.use or workflow.get_stage(step).is_replayable
    )


def _extend_vocabulary(bow: Bow, words: Strings) -> Bow:
    """Return `bow` with an empty column appended for each of `words` that it lacks."""
    added = words.take(np.flatnonzero(bow.vocabulary.find(words) < 0))
    if len(added):
        logger.info(f"The model gains {len(added):,} new words: {format_list(added)}.")
    vocabulary = Strings.concat([bow.vocabulary, added])
    return bow.replace(vocabulary=vocabulary, counts=bow.counts.replace(columns=len(vocabulary)))
