"""Merging, dropping, splitting, renaming and grouping topics.

The trainer's model stays stored, and infers new text. The step's `topic_map` turns its topics into the visible ones, so
a merged topic's share is exactly the sum of its members' shares. Only a split changes the stored model, reversibly.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from topicflow.artifacts.bow import Bow
from topicflow.artifacts.models import TopicModel
from topicflow.engine.options import MAX_TOPICS, to_json
from topicflow.errors import UserError
from topicflow.formatting import format_list
from topicflow.log import logger
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.revision import Parts, Revision
from topicflow.topics.name_matching import NameEntry, get_signature_words, match_entries
from topicflow.topics.passages import find_typical_rows
from topicflow.topics.user_names import render_names_file
lazy from topicflow.results.topic_splitting import split_topics

DROPPED = -1
MAX_PARTS = 100
MIN_SPLIT_CONTRAST = 0.2
_EXAMPLES = {
    "merge": "merge=[[1, 2]]",
    "drop": "drop=[3]",
    "split": "split={4: 2}",
    "rename": "rename={0: 'Tax'}",
    "group": "group={'Economy': [1, 2]}",
}

type Topic = int | str


@dataclass(frozen=True)
class Edit:
    """One set of changes. Its topic numbers are those before it. Pairs stand for mappings, which keeps it JSON."""

    merge: list[list[int]] = field(default_factory=list)
    drop: list[int] = field(default_factory=list)
    split: list[tuple[int, int]] = field(default_factory=list)
    rename: list[tuple[int, str]] = field(default_factory=list)
    group: list[tuple[int, str]] = field(default_factory=list)

    @property
    def restructured_topics(self) -> list[int]:
        """The topics that are merged, dropped or split."""
        return [*(topic for members in self.merge for topic in members), *self.drop, *dict(self.split)]

    def renumber(self, numbers: Mapping[int, int]) -> Edit:
        """Return the edit with each topic k as `numbers[k]`, without the topics that `numbers` lacks."""
        merged = ([numbers[topic] for topic in members if topic in numbers] for members in self.merge)

        def renumber_pairs[T](pairs: list[tuple[int, T]]) -> list[tuple[int, T]]:
            return [(numbers[topic], value) for topic, value in pairs if topic in numbers]

        return Edit(
            [members for members in merged if len(members) > 1],
            [numbers[topic] for topic in self.drop if topic in numbers],
            renumber_pairs(self.split),
            renumber_pairs(self.rename),
            renumber_pairs(self.group),
        )

    def map_topics(self, topic_count: int) -> list[list[int]]:
        """Return, for each of the `topic_count` topics before the edit, the topics that it becomes."""
        leaders = {topic: min(members) for members in self.merge for topic in members}
        targets: list[list[int]] = []
        next_topic = 0
        for topic in range(topic_count):
            if leaders.get(topic, topic) != topic:
                targets.append(targets[leaders[topic]])
                continue
            part_count = 0 if topic in self.drop else dict(self.split).get(topic, 1)
            targets.append(list(range(next_topic, next_topic := next_topic + part_count)))
        return targets


def parse_edit(
    workflow: FittedWorkflow,
    merge: Iterable[Iterable[Topic]] = (),
    drop: Iterable[Topic] = (),
    split: Mapping[Topic, int] | None = None,
    rename: Mapping[Topic, str] | None = None,
    group: Mapping[str, Iterable[Topic]] | None = None,
) -> Edit:
    """Validate the arguments of `Result.edit_topics`, and resolve their topic names to numbers."""

    def resolve_topics(topics: Any, argument: str) -> list[int]:
        return list(dict.fromkeys(map(workflow.resolve_topic, _validate_list(topics, argument))))

    edit = Edit(
        [resolve_topics(members, "merge") for members in _validate_list(merge, "merge")],
        resolve_topics(drop, "drop"),
        [(workflow.resolve_topic(topic), to_json(part_count)) for topic, part_count in _list_pairs(split, "split")],
        [(workflow.resolve_topic(topic), _normalize_name(name)) for topic, name in _list_pairs(rename, "rename")],
        [
            (topic, _normalize_name(name))
            for name, members in _list_pairs(group, "group")
            for topic in resolve_topics(members, "group")
        ],
    )
    topics, topic_count = edit.restructured_topics, workflow.get_artifact(TopicModel).topics
    if edit == Edit():
        raise UserError("name topics to merge, drop, split, rename or group")
    if any(len(members) < 2 for members in edit.merge):
        raise UserError(f"a merge needs at least two different topics; it has {min(edit.merge, key=len)}")
    if repeated := sorted({topic for topic in topics if topics.count(topic) > 1}):
        raise UserError(f"topic {format_list(repeated)} is merged, dropped or split more than once; use separate edits")
    if dropped := sorted({*dict(edit.rename), *dict(edit.group)} & set(edit.drop)):
        raise UserError(f"topic {format_list(dropped)} is dropped, so it cannot be renamed or grouped")
    if ambiguous := sorted({topic for topic, name in edit.group if name != dict(edit.group)[topic]}):
        raise UserError(f"topic {format_list(ambiguous)} is in more than one group, but can have only one parent")
    if len(edit.drop) == topic_count:
        raise UserError("that would drop every topic")
    for topic, part_count in edit.split:
        if type(part_count) is not int or not 2 <= part_count <= min(MAX_PARTS, MAX_TOPICS - topic_count):
            raise UserError(f"topic {topic} must be split into 2 to {MAX_PARTS} parts, not {part_count!r}")
    return edit


def _validate_list(value: Any, argument: str) -> Iterable[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise UserError(f"{argument} takes lists of topics, as in {_EXAMPLES[argument]}; it has {value!r}")
    return value


def _list_pairs(value: Any, argument: str) -> Iterable[tuple[Any, Any]]:
    if value is not None and not isinstance(value, Mapping):
        raise UserError(f"{argument} takes a mapping, as in {_EXAMPLES[argument]}; it is {value!r}")
    return (value or {}).items()


def _normalize_name(name: object) -> str:
    return "" if name is None else " ".join(str(name).split())


def apply_edit(workflow: FittedWorkflow, edit: Edit) -> FittedWorkflow:
    """Return `workflow` after `edit`, with the steps that depend on the topics recomputed."""
    model_step, names = workflow.resolve_step(TopicModel), workflow.get_topic_names()
    model, previous_map = workflow.get_unedited(model_step), workflow.steps[model_step].topic_map
    visible = previous_map or list(range(model.topics))
    targets = edit.map_topics(len(names.automatic))
    topic_map = [targets[topic][0] if topic != DROPPED and targets[topic] else DROPPED for topic in visible]
    parents = list(range(model.topics))
    for topic, part_count in edit.split:
        members = [stored for stored, number in enumerate(visible) if number == topic]
        bow = workflow.get_upstream(model_step).get_artifact(Bow)
        model = split_topics(model, members, part_count, bow, workflow.runner, workflow.provenance.seed)
        parents += members * (part_count - 1)
        topic_map += [part for part in targets[topic][1:] for _ in members]
    topic_count = max(topic_map) + 1
    # The first name among the members of a merge wins, and the first part of a split inherits the name.
    given = {
        targets[topic][0]: name
        for topic, name in [*sorted(names.given.items(), reverse=True), *edit.rename]
        if targets[topic]
    }
    grouped = [*reversed(list(enumerate(workflow.get_topic_groups()))), *edit.group]
    groups = {part: name for topic, name in grouped if name or (topic, name) in edit.group for part in targets[topic]}
    automatic = {
        targets[topic][0]: name for topic, name in enumerate(names.automatic) if topic not in edit.restructured_topics
    }
    affected = {*edit.restructured_topics, *dict(edit.rename)}
    record = {
        "edit": asdict(edit),
        "groups": [groups.get(topic, "") for topic in range(topic_count)],
        "previous_map": previous_map,
        "previous_names": [(topic, names.given.get(topic, "")) for topic in sorted(affected)],
        "parents": parents if edit.split else None,
    }
    edits = [*workflow.provenance.edits, record]
    edited = _revise_topics(workflow, model if edit.split else None, topic_map, given, automatic, edits)
    if edit.split:
        _check_split(edited, model_step, [targets[topic] for topic, _ in edit.split])
    return edited


def undo_edit(workflow: FittedWorkflow) -> FittedWorkflow:
    """Return `workflow` without its last edit. Later updates and names are kept."""
    if not workflow.provenance.edits:
        raise UserError("there is no edit to undo")
    *edits, record = workflow.provenance.edits
    model, names = workflow.get_unedited(workflow.resolve_step(TopicModel)), workflow.get_topic_names()
    if record["parents"]:
        model = model.map_topics(record["parents"]).replace(names=model.names)
    edit, topic_map = Edit(**record["edit"]), record["previous_map"] or list(range(model.topics))
    targets = edit.map_topics(max(topic_map) + 1)
    unchanged = {topic: parts[0] for topic, parts in enumerate(targets) if topic not in edit.restructured_topics}
    given = {topic: names.given.get(target, "") for topic, target in unchanged.items()} | dict(record["previous_names"])
    automatic = {topic: names.automatic[target] for topic, target in unchanged.items()}
    return _revise_topics(workflow, model if record["parents"] else None, topic_map, given, automatic, edits)


def transfer_edits(previous: FittedWorkflow, workflow: FittedWorkflow) -> FittedWorkflow:
    """Apply the edits of `previous` to the topics of `workflow` that have the same words. The others are logged."""
    if not (previous.provenance.edits and workflow.find_steps(TopicModel)):
        return workflow
    records, history = previous.provenance.edits, workflow.provenance.history
    for record, signatures in zip(records, _list_earlier_signatures(previous), strict=True):
        entries = [NameEntry(topic, str(topic), words) for topic, words in enumerate(signatures)]
        numbers = match_entries(entries, workflow.get_artifact(TopicModel))
        edit = Edit(**record["edit"])
        for topic in sorted({*edit.restructured_topics, *dict(edit.group)} - numbers.keys()):
            words = format_list(signatures[topic].split(", ")[:5])
            logger.warning(f"No topic matches the edited topic {topic} ({words}) any more, so its edit is dropped.")
        edit = edit.renumber(numbers)
        if edit != Edit() and len(edit.drop) < workflow.get_artifact(TopicModel).topics:
            workflow = apply_edit(workflow, edit)
            previous_names = [(numbers[topic], name) for topic, name in record["previous_names"] if topic in numbers]
            workflow.provenance.edits[-1]["previous_names"] = previous_names
    workflow.provenance.history = history
    return workflow


def _list_earlier_signatures(workflow: FittedWorkflow) -> list[list[str]]:
    """Return, for each edit, the signature words of the topics that were visible before it."""
    model, signatures = workflow.get_unedited(workflow.resolve_step(TopicModel)), []
    for record in reversed(workflow.provenance.edits):
        model = model.map_topics(record["parents"]) if record["parents"] else model
        signatures.append(
            get_signature_words(model.map_topics(record["previous_map"]) if record["previous_map"] else model)
        )
    return signatures[::-1]


def _revise_topics(
    workflow: FittedWorkflow,
    model: TopicModel | None,
    topic_map: list[int],
    given: Mapping[int, str],
    automatic: Mapping[int, str],
    edits: list[dict[str, Any]],
) -> FittedWorkflow:
    """Return `workflow` with a new stored `model` (None keeps it), `topic_map`, names and list of `edits`."""
    step, revision = workflow.steps[model_step := workflow.resolve_step(TopicModel)], Revision.of(workflow)
    new_map = None if topic_map == list(range(len(topic_map))) else topic_map
    if model is not None or new_map != step.topic_map:
        parts: Parts = {model_step: workflow.get_parts(model_step) if model is None else [model]}
        revision = revision.without_steps([model_step]).with_parts(parts)
        revision = replace(revision, steps=revision.steps | {model_step: replace(step, topic_map=new_map)})
    given, unmatched = {topic: name for topic, name in given.items() if name}, workflow.get_topic_names().unmatched
    names_file = (
        render_names_file(revision.pipeline[model_step], given, unmatched).encode() if given or unmatched else None
    )
    automatic_names = [automatic.get(topic, "") for topic in range(max(topic_map) + 1)]
    revision = replace(revision, names_file=names_file, automatic_names=automatic_names)
    return revision.build_workflow(workflow.provenance.with_change(edits, edits=edits))


def _check_split(workflow: FittedWorkflow, model_step: str, splits: Sequence[list[int]]) -> None:
    """Raise UserError if the trainer's inference ignores the words that distinguish the parts of a split."""
    model, source = workflow[model_step], workflow.find_corpus_source()
    if type(model) is TopicModel or source is None:
        return
    documents = np.unique(model.rows.document[np.concatenate(find_typical_rows(model))])
    corpus = workflow[source]
    shares = workflow.replay(corpus.take(documents[documents < len(corpus)]))[model_step].get_document_counts()
    for parts in splits:
        counts = shares[:, parts][shares[:, parts].sum(1) > 0]
        if not len(counts) or np.ptp(counts[:, 0] / counts.sum(1)) < MIN_SPLIT_CONTRAST:
            raise UserError(f"{workflow.steps[model_step].use} cannot infer a split topic; refit with more topics")
