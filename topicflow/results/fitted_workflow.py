"""The state of a result: its fitted steps, their provenance and the topic names."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import Model, TopicModel
from topicflow.artifacts.strings import Strings
from topicflow.engine.pipeline import Pipeline
from topicflow.errors import UserError
from topicflow.formatting import format_list, format_unknown_name
from topicflow.log import logger
from topicflow.storage.segment import hash_json
from topicflow.topics.auto_names import generate_topic_names
from topicflow.topics.user_names import NAMES_FILE, TopicNames, resolve_names

MAX_SUGGESTION_CANDIDATES = 20_000


@dataclass
class Provenance:
    """How a result was produced."""

    seed: int = 0
    plugins: list[Path] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    recipes: dict[str, Any] = field(default_factory=dict)
    """For each step, the digests of its code, its inputs and its input files."""
    updates: list[dict[str, Any]] = field(default_factory=list)
    """What each `update` added and removed."""
    edits: list[dict[str, Any]] = field(default_factory=list)
    """The topic edits that are in effect, oldest first, each with what is needed to undo it."""
    history: list[str] = field(default_factory=list)
    """A digest of each update, edit and refit. A save is refused unless it extends the history of its destination."""

    def with_change(self, change: Any, **fields: Any) -> Provenance:
        """Return a copy with new values for `fields`, whose history has the JSON value `change` appended."""
        return replace(self, history=[*self.history, hash_json(change)], **fields)


class FittedWorkflow(Pipeline):
    """A pipeline with its provenance and topic names. Exporters receive this, never the `Result`.

    Where several steps have a type, the last one is the main one: it answers queries and has the user's names.

    Attributes:
        provenance: How the steps were produced.
        names_file: The content of the file of topic names, if it names any.
        saved_names_file: That content when the result was last loaded or saved.
        origin: The directory that the result was last loaded from or saved to, if any.
    """

    def __init__(self, pipeline: Pipeline, provenance: Provenance, names_file: bytes | None = None) -> None:
        super().__init__(
            pipeline.steps,
            lambda _, step: pipeline.get_unedited(step.name),
            pipeline.runner,
            pipeline.notes,
            pipeline.parts,
        )
        self.provenance, self.names_file, self.saved_names_file = provenance, names_file, names_file
        self.origin: Path | None = None
        self._topic_names: dict[tuple[str, bytes | None], TopicNames] = {}

    @cached_property
    def ids(self) -> Strings:
        """The document ids of the main model, or else of the last corpus."""
        if (ids := self._find_alignment("documents", [*self.steps][::-1] + self.find_steps(Corpus))) is None:
            raise UserError("this result has no documents")
        return ids

    @cached_property
    def vocabulary(self) -> Strings:
        """The vocabulary of the main model, or else of the last step that has one."""
        if (vocabulary := self._find_alignment("vocabulary", [*self.steps])) is None:
            counter = self.runner.registry.get_default_stage("bow").name
            raise UserError(f"this result has no vocabulary; add a step with `use: {counter}`")
        return vocabulary

    @cached_property
    def automatic_names(self) -> list[str]:
        """The automatic names of the main model. Generating them reads the corpus, so a saved result stores them."""
        return self._generate_names(self.resolve_step(TopicModel)) if self.find_steps(TopicModel) else []

    def get_topic_names(self, model_step: str | None = None) -> TopicNames:
        """Return the names of the topics of `model_step`, by default the main model."""
        main_step = self.resolve_step(TopicModel)
        if (key := (model_step := model_step or main_step, self.names_file)) not in self._topic_names:
            self._topic_names[key] = (
                resolve_names(self[model_step], self.names_file, self.automatic_names)
                if model_step == main_step
                else TopicNames(self._generate_names(model_step))
            )
        return self._topic_names[key]

    def select_model(self, step: str) -> FittedWorkflow:
        """Return a workflow whose main model is that of `step`, without the other models and their dependents."""
        if step not in (models := self.find_steps(Model)):
            raise UserError(format_unknown_name("model step", step, models))
        if step == self.resolve_step(Model):
            return self
        others = [name for name in models if not self.depends_on(step, [name])]
        steps = {name: each for name, each in self.steps.items() if not self.depends_on(name, others)}
        pipeline = Pipeline(steps, lambda _, each: self.get_unedited(each.name), self.runner, self.notes, self.parts)
        if self.find_steps(TopicModel)[-1:] == [step]:  # the user's names and edits are those of the last topic model
            return FittedWorkflow(pipeline, replace(self.provenance, history=[]), self.names_file)
        return FittedWorkflow(pipeline, replace(self.provenance, edits=[], history=[]))

    def get_topic_groups(self) -> list[str]:
        """Return, for each topic of the main model, the name of the group that the user put it in, or ""."""
        edits = self.provenance.edits
        return list(edits[-1]["groups"]) if edits else [""] * self.get_artifact(TopicModel).topics

    def resolve_topic(self, topic: int | str) -> int:
        """Return the number of the main model's `topic`, given by number or by name, or raise UserError."""
        topic_count = self.get_artifact(TopicModel).topics
        if str(topic).isdecimal() and int(topic) < topic_count:
            return int(topic)
        if str(topic) not in (names := self.get_topic_names().names):
            raise UserError(f"{format_unknown_name('topic', topic, names)} (or a number from 0 to {topic_count - 1})")
        if len(matches := [number for number, name in enumerate(names) if name == str(topic)]) > 1:
            raise UserError(f"topics {format_list(matches)} are all named {topic!r}; give the number of one")
        return matches[0]

    def resolve_document(self, id: object) -> int:
        """Return the index of the document with this `id`, or raise UserError."""
        if str(id) not in (indices := self.ids.index_by_string):
            raise UserError(format_unknown_name("document id", str(id), self.ids[:MAX_SUGGESTION_CANDIDATES]))
        return indices[str(id)]

    def warn_about_lost_names(self) -> None:
        """Log each of the user's names that matches no topic."""
        if self.names_file and self.find_steps(TopicModel):
            for name in self.get_topic_names().lost:
                logger.warning(f"No topic fits your name {name!r} any more. It stays in {NAMES_FILE}.")

    def _generate_names(self, model_step: str) -> list[str]:
        return generate_topic_names(self[model_step], self.get_upstream(model_step).find_artifact(Corpus))

    def _find_alignment(self, axis: str, fallback_steps: list[str]) -> Strings | None:
        """Return `axis` of the last model, or else of the last of `fallback_steps` that has it."""
        alignments = (self[name].get_alignment() for name in reversed([*fallback_steps, *self.find_steps(Model)]))
        return next((alignment[axis] for alignment in alignments if axis in alignment), None)
