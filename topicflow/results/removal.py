"""Removing documents, and the words that only they contain, from the steps of a result."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.artifacts.protocols import SupportsSelectWords, SupportsTake
from topicflow.artifacts.tokens import Tokens
from topicflow.engine.wiring import find_nearest_producer
from topicflow.errors import UserError
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.revision import Revision
from topicflow.topics.user_names import render_names_file

_TERM_SEPARATOR = re.compile(r"[\s,;:()\[\]'\"]+")


def remove_documents(revision: Revision, source: str, ids: set[str]) -> tuple[Revision, set[str]]:
    """Remove the documents `ids` that the step `source` had before this revision, and every trace of them.

    A step whose artifact cannot select its documents, or has a vocabulary and cannot select its words, is recomputed.

    Returns:
        The revision, and the words that no remaining document contains.
    """
    incapable = [name for name in revision.list_dependents(source) if not _can_remove(revision, name, source)]
    revision = revision.without_incapable_steps(incapable, "remove documents")
    artifacts = {name: revision.pipeline.get_unedited(name) for name in revision.list_dependents(source)}
    remaining_ids = _find_remaining_ids(revision.previous, source, ids, list(artifacts))
    kept = {
        name: artifact.take(_select_remaining(revision.previous, name, artifact, remaining_ids))
        for name, artifact in artifacts.items()
    }
    used = {name: _list_used_words(artifact) for name, artifact in kept.items() if isinstance(artifact, Tokens | Bow)}
    lost = {name: _list_used_words(artifacts[name]) - words for name, words in used.items()}
    lost_words = set[str]().union(*lost.values())
    for name, artifact in kept.items():
        if issubclass(type(artifact), SupportsSelectWords):
            # A model keeps the vocabulary of its counts, and counts keep every word that they still use.
            owner = name if name in used else _find_word_source(revision.previous, name)
            is_prunable = owner in used and not revision.steps[owner].has_fixed_vocabulary
            dropped = lost_words - used[owner or ""] if is_prunable else set()
            step = revision.steps[name]
            select_words = (step.use and revision.previous.get_stage(step).select_words) or type(artifact).select_words
            kept[name] = select_words(artifact, np.flatnonzero([word not in dropped for word in artifact.vocabulary]))
    revision = revision.with_parts({name: [artifact] for name, artifact in kept.items()})
    return _erase_mentions(revision, lost_words, ids), lost_words


def _can_remove(revision: Revision, name: str, source: str) -> bool:
    artifact, step = revision.parts[name][0], revision.steps[name]
    if isinstance(artifact, Corpus) and name != source and not revision.previous.get_stage(step).is_replayable:
        return False  # which of its documents derive from the removed ones is unknown
    has_words = "vocabulary" in artifact.get_alignment() or "vocabulary" in artifact.get_stored_field_names()
    can_remove_words = not has_words or isinstance(artifact, SupportsSelectWords)
    return isinstance(artifact, SupportsTake) and "documents" in artifact.get_alignment() and can_remove_words


def _find_remaining_ids(workflow: FittedWorkflow, source: str, ids: set[str], names: list[str]) -> dict[str, set[str]]:
    """Return, for each corpus among the steps `names`, the ids that do not derive from the documents `ids`.

    A stage that filters documents or cuts them into chunks is replayed on the remaining ones to find out.
    """
    corpus = workflow[source]
    indices = np.flatnonzero([id not in ids for id in corpus.ids])
    remaining, replayed = {source: set(corpus.ids) - ids}, None
    for name in names:
        if name == source or not isinstance(derived := workflow[name], Corpus):
            continue
        parent = workflow.get_upstream(name).resolve_step(Corpus)
        if parent in remaining and derived.ids.equals(workflow[parent].ids):
            remaining[name] = remaining[parent]
            continue
        replayed = replayed or workflow.replay({source: corpus.take(indices)})
        rows = derived.ids.find(replayed[name].ids)
        if (rows < 0).any() or not derived.texts.take(rows).equals(replayed[name].texts):
            raise UserError(f"step {name!r} gives its documents other ids when one is removed; nothing was changed")
        remaining[name] = set(replayed[name].ids)
    return remaining


def _select_remaining(workflow: FittedWorkflow, name: str, artifact: Any, remaining_ids: dict[str, set[str]]) -> Array:
    """Return the indices of the previous documents of step `name` that remain, and of those that were just added."""
    corpus_step = find_nearest_producer(workflow.steps, [name], Corpus)
    previous_ids = workflow.get_unedited(name).get_alignment()["documents"]
    if corpus_step not in remaining_ids or (workflow[corpus_step].ids.find(previous_ids) < 0).any():
        raise UserError(f"the documents of step {name!r} cannot be traced to the corpus by id; nothing was changed")
    is_kept = np.ones(len(artifact.get_alignment()["documents"]), bool)
    is_kept[: len(previous_ids)] = [id in remaining_ids[corpus_step] for id in previous_ids]
    return np.flatnonzero(is_kept)


def _find_word_source(workflow: FittedWorkflow, name: str) -> str | None:
    """Return the nearest counts behind step `name`, or else the nearest tokens."""
    return find_nearest_producer(workflow.steps, [name], Bow) or find_nearest_producer(workflow.steps, [name], Tokens)


def _list_used_words(artifact: Tokens | Bow) -> set[str]:
    is_used = np.zeros(len(artifact.vocabulary), bool)
    is_used[artifact.words if isinstance(artifact, Tokens) else artifact.counts.indices] = True
    return set(artifact.vocabulary.take(np.flatnonzero(is_used)))


def _erase_mentions(revision: Revision, words: set[str], ids: set[str]) -> Revision:
    """Erase the notes and automatic names that mention `words` or `ids`, and those words in the names file."""
    terms = {word.casefold() for word in words}

    def is_clean(text: str) -> bool:
        return terms.isdisjoint(_TERM_SEPARATOR.split(text.casefold().rstrip(".")))

    def erase(value: Any) -> Any:
        match value:
            case str():
                return value if is_clean(value) else ""
            case list():
                return list(map(erase, value))
            case dict():
                return {key: erase(item) for key, item in value.items()}
        return value

    workflow = revision.previous
    choosers = {source for step in workflow.steps.values() for source in step.chosen.values()}
    revision = revision.with_parts(
        {name: [workflow[name].replace(**erase(workflow[name].__getstate__()))] for name in choosers}
    )
    notes = {
        name: [note for note in notes if is_clean(note) and ids.isdisjoint(_TERM_SEPARATOR.split(note.rstrip(".")))]
        for name, notes in revision.notes.items()
    }
    revision = replace(revision, notes=notes, automatic_names=erase(revision.automatic_names))
    if revision.names_file and not is_clean(revision.names_file.decode(errors="replace")):
        names = workflow.get_topic_names()
        unmatched = [
            entry._replace(words=", ".join(filter(is_clean, entry.words.split(", "))) or "?")
            for entry in names.unmatched
        ]
        content = render_names_file(revision.pipeline.get_artifact(TopicModel), names.given, unmatched)
        revision = replace(revision, names_file=content.encode())
    return revision
