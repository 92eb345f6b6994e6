"""Adding, replacing and removing the documents of a saved result."""

import gc
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, compress, count
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
lazy from threadpoolctl import threadpool_limits

from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import Model, TopicModel
from topicflow.artifacts.strings import Strings
from topicflow.errors import UserError
from topicflow.formatting import format_count, format_list
from topicflow.log import logger
from topicflow.results.addition import add_documents, compact_parts, learn_from_documents
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.loading import load
from topicflow.results.manifest import lock_result, read_manifest
from topicflow.results.new_documents import get_reader_overrides, read_documents
from topicflow.results.refitting import refit_workflow
from topicflow.results.removal import remove_documents
from topicflow.results.result import Result
from topicflow.results.revision import Revision
from topicflow.results.saving import delete_unreferenced_files, save_workflow
from topicflow.storage.segment import hash_artifact
lazy from topicflow.results.cache_erasure import erase_from_cache


def update(
    folder: str | Path,
    *sources: Any,
    text: str | list[str] | None = None,
    id: str | bool | None = None,
    ids: Iterable[object] | None = None,
    remove: Iterable[object] = (),
    learn: bool = False,
    set: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
    threads: int | None = None,
) -> Result:
    """Add, replace and remove the documents of a saved result, and save it.

    Args:
        folder: The result's directory.
        *sources: New documents, in any form that `fit` takes. They are read as the corpus was. A document with an id
            of its own replaces the one with that id; the others get new numbers.
        text: The column or columns of text, if they differ from those of the corpus.
        id: The column of ids, likewise.
        ids: The ids of a list of texts.
        remove: The ids of the documents to remove.
        learn: Continue training on the new documents, and extend the vocabulary. Topics keep their names.
        set: Other options of the reader that differ for these sources, such as `{"docs.sheet": "March"}`.
        plugins: The local plugin files that the result needs.
        threads: The number of threads; by default every core.

    Returns:
        The updated result.

    Raises:
        UserError: A source cannot be read, an id to remove does not exist, or a step cannot be updated. The result
            is then unchanged.
    """
    directory, plugins = Path(folder), list(plugins)
    removed_ids = {str(id) for id in ([remove] if isinstance(remove, str | Integral) else remove)}
    if not (sources or removed_ids):
        raise UserError("name the files to add, or the ids to remove")
    read_manifest(directory)  # so that no lock file is left in a directory that is not a result
    with lock_result(directory):
        workflow = load(directory, plugins=plugins, threads=threads).workflow
        options = {"text": text, "id": id} | get_reader_overrides(workflow, set or {})
        new = _read_sources(workflow, sources, ids, options)
        with threadpool_limits(1, "blas"):  # as in a run
            save_workflow(_revise_workflow(workflow, new, removed_ids, learn=learn), directory)
        del workflow, new
        if delete_unreferenced_files(directory):
            gc.collect()  # unmaps the replaced segments
            if remaining := delete_unreferenced_files(directory):
                logger.warning(
                    f"{format_count(len(remaining), 'replaced segment')} in use will be deleted by the next save."
                )
        return load(directory, plugins=plugins, threads=threads)


def _revise_workflow(workflow: FittedWorkflow, new: Corpus, removed_ids: set[str], *, learn: bool) -> FittedWorkflow:
    corpus = workflow[source := workflow.resolve_corpus_source()]
    named_ids = list(removed_ids | (new_ids := set(new.ids)))
    known_ids = set(compress(named_ids, corpus.ids.find(named_ids) >= 0))
    if missing := sorted(removed_ids - known_ids):
        raise UserError(f"there is no document {format_list(map(repr, missing))} to remove; nothing was changed")
    if len(removed_ids) == len(corpus) and not new_ids:
        raise UserError("that would remove every document; nothing was changed")
    if workflow.find_steps(Model) and not workflow.depends_on(model_step := workflow.resolve_step(Model), [source]):
        raise UserError(f"step {model_step!r} does not take its documents from step {source!r}; nothing was changed")
    step = workflow.steps[workflow.resolve_step(TopicModel)] if learn and new_ids else None
    can_continue = step is not None and workflow.get_stage(step).learn is not None
    revision, lost_words = Revision.of(workflow), set[str]()
    if new_ids:
        revision = (learn_from_documents if can_continue else add_documents)(revision, source, new)
    if erased_ids := removed_ids | (known_ids & new_ids):
        revision, lost_words = remove_documents(revision, source, erased_ids)
    change = {
        "added": len(new_ids) - len(known_ids & new_ids),
        "replaced": len(known_ids & new_ids),
        "removed": len(removed_ids - new_ids),
        "documents": hash_artifact(new),
        "next_number": _find_next_number(workflow, erased_ids),
    }
    provenance = workflow.provenance.with_change(
        [change, sorted(erased_ids)], updates=[*workflow.provenance.updates, change]
    )
    revised = compact_parts(revision, source).build_workflow(provenance)
    _check_distinct_ids(revised, source)
    if step and not can_continue:
        logger.info(f"{step.use} cannot continue training, so it is run again on all documents.")
        revised = refit_workflow(revised, cache=False).workflow
    if erased_ids:  # before the save, so that an interrupted update can be repeated
        erased_texts = set(corpus.texts.take(corpus.ids.find(erased_ids))) - set(new.texts)
        erase_from_cache(
            {hash_artifact(part) for name in workflow for part in workflow.get_parts(name)}, erased_texts, lost_words
        )
    return revised


def _read_sources(workflow: FittedWorkflow, sources: Iterable[Any], ids: Any, options: dict[str, Any]) -> Corpus:
    """Return the documents of all `sources`, whose generated ids are replaced by unused ones."""
    fitted = workflow[workflow.resolve_corpus_source()]
    corpora = []
    for source in sources:
        corpora.append(corpus := read_documents(workflow, source, ids, **options))
        if not (ids is not None or options["id"] or isinstance(source, Mapping | Corpus)):
            _check_detected_ids(fitted, corpus)
    new = Corpus.concat(corpora or [Corpus.of([], [])])
    new_ids, is_generated = new.ids.tolist(), new.get_generated_mask()
    given_ids = Counter(id for id, generated in zip(new_ids, is_generated, strict=True) if not generated)
    if repeated := [id for id, use_count in given_ids.items() if use_count > 1]:
        raise UserError(f"two of the new files have the id {format_list(map(repr, repeated))}; nothing was changed")
    if not is_generated.any():
        return new
    fitted_ids, used_ids = fitted.ids.index_by_string, set(given_ids)
    numbers, renumbered = map(str, count(_find_next_number(workflow, chain(fitted_ids, given_ids)))), []
    for index in np.flatnonzero(is_generated):
        if new_ids[index].isdecimal() or new_ids[index] in fitted_ids or new_ids[index] in used_ids:
            new_ids[index] = next(numbers)
            renumbered.append(new_ids[index])
        used_ids.add(new_ids[index])
    if renumbered:
        logger.info(f"The new documents have no ids of their own, so they are numbered from {renumbered[0]}.")
    return new.replace(ids=Strings.of(new_ids))


def _check_detected_ids(fitted: Corpus, new: Corpus) -> None:
    """Raise UserError if an id column that the user did not name would replace documents that are only numbered."""
    indices = fitted.ids.find(new.ids)[~new.get_generated_mask()]
    if len(clashes := [index for index in indices if index >= 0 and fitted.get_generated_mask()[index]]):
        raise UserError(
            f"the new ids {format_list(map(repr, fitted.ids.take(clashes)))} are row numbers in the result. To replace "
            "those documents, name the column with --id; to add the new ones, use --set id=false"
        )


def _find_next_number(workflow: FittedWorkflow, ids: Iterable[str]) -> int:
    """Return a number above all numeric `ids`, and above that of every document that was ever removed."""
    numbers = (int(id) + 1 for id in filter(str.isdecimal, ids) if len(id) < 20)
    return max([0, *numbers, *(change.get("next_number", 0) for change in workflow.provenance.updates[-1:])])


def _check_distinct_ids(workflow: FittedWorkflow, source: str) -> None:
    for name in workflow.find_steps(Corpus):
        if name != source and len(workflow[name].ids.index_by_string) < len(workflow[name]):
            raise UserError(f"step {name!r} gives the new documents ids that it has used before; nothing was changed")
