"""Steps and their artifacts, which can be replayed on new text or fitted again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from topicflow.artifacts.base import Artifact
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import Model
from topicflow.engine.context import Context
from topicflow.engine.executors import Executor
from topicflow.engine.job import Job, JobResult
from topicflow.engine.options import hash_file, to_json
from topicflow.engine.registry import Registry
from topicflow.engine.stage import Stage, Upstream
from topicflow.engine.step import Step, fill_defaults, validate_option
from topicflow.engine.wiring import find_nearest_producer, list_ancestors, list_producers
from topicflow.errors import UserError
from topicflow.formatting import format_list, format_unknown_name
from topicflow.storage.segment import hash_artifact, hash_json

type ComputeStep = Callable[[Pipeline, Step], Artifact]
type Replacements = Corpus | Iterable[str] | Mapping[str, Artifact]
"""New documents, or artifacts by the names of the steps that they replace."""


class JobRunner(Protocol):
    """What a pipeline needs in order to run stages. `Runner` implements and documents it."""

    @property
    def registry(self) -> Registry: ...
    @property
    def executor(self) -> Executor: ...
    def run_job(self, job: Job) -> JobResult: ...
    def run_and_log(self, job: Job) -> Any: ...
    def call_stage(self, name: str, inputs: Sequence[Artifact], options: Mapping[str, Any]) -> Any: ...
    def create_context(self) -> Context: ...
    def without_cache(self, memo: dict[str, JobResult] | None = None) -> JobRunner: ...


class Pipeline(Upstream):
    """Artifacts by step name, each computed on first access.

    A stage with a parameter of this type gets the steps that lead to it, and reruns when any of them changes.

    Attributes:
        steps: The steps by name, in workflow order.
        notes: What each step reported to the user.
        parts: For a stored step, the fitted artifact followed by one for each batch of added documents.
        consumer: For the upstream view of a step, that step. Lookups by type then follow its inputs.
    """

    def __init__(
        self,
        steps: dict[str, Step],
        compute: ComputeStep,
        runner: JobRunner,
        notes: dict[str, list[str]] | None = None,
        parts: Mapping[str, Sequence[Artifact]] | None = None,
        consumer: Step | None = None,
    ) -> None:
        self.steps, self.runner, self.consumer = steps, runner, consumer
        self.notes = {} if notes is None else notes
        self.parts = parts or {}
        self._compute = compute
        self._computed: dict[str, Artifact] = {}
        self._artifacts: dict[str, Artifact] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._artifacts:
            artifact = self.get_unedited(name)
            topic_map = self.steps[name].topic_map
            self._artifacts[name] = artifact.map_topics(topic_map) if topic_map else artifact
        return self._artifacts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.steps)

    def get_unedited(self, name: str) -> Any:
        """Return the artifact of step `name` as its stage produced it, before any topics were merged or dropped."""
        if name not in self.steps:
            raise KeyError(format_unknown_name("step", name, self.steps))
        if name not in self._computed:
            parts: Any = self.parts.get(name) or [self._compute(self, self.steps[name])]
            self._computed[name] = parts[0] if len(parts) == 1 else type(parts[0]).concat(list(parts))
        return self._computed[name]

    def get_parts(self, name: str) -> list[Artifact]:
        """Return the stored parts of step `name`, or its unedited artifact as the only part."""
        return list(self.parts.get(name) or [self.get_unedited(name)])

    def find_steps(self, artifact_type: type) -> list[str]:
        """Return the steps whose output is an `artifact_type` or implements that protocol, in order."""
        return list_producers(self.steps, artifact_type)

    def resolve_step(self, artifact_type: type[Artifact]) -> str:
        """Return the step that provides an `artifact_type`.

        In the upstream view of a step, that is its own input of the type, or else the nearest behind its inputs.
        In an entire workflow, it is the last step of the type.

        Raises:
            UserError: No step produces one.
        """
        start = self.consumer.dependencies if self.consumer else reversed(self.steps)
        if name := find_nearest_producer(self.steps, start, artifact_type):
            return name
        stages = [
            stage.name for stage in self.runner.registry.stages.values() if issubclass(stage.output, artifact_type)
        ]
        raise UserError(
            f"this needs a {artifact_type.__name__}, and no step makes one; these stages do: {format_list(stages)}"
        )

    def get_artifact[A: Artifact](self, artifact_type: type[A]) -> A:
        """Return the artifact of the step that `resolve_step` selects."""
        return self[self.resolve_step(artifact_type)]

    def find_artifact[A: Artifact](self, artifact_type: type[A]) -> A | None:
        """Return what `get_artifact` returns, or None if no step produces an `artifact_type`."""
        return self.get_artifact(artifact_type) if self.find_steps(artifact_type) else None

    def get_input(self, step_name: str, input_name: str) -> Any:
        """Return the artifact that is wired to input `input_name` of step `step_name`."""
        return self[self.steps[step_name].inputs[input_name]]

    def get_upstream(self, step: str | Step) -> Pipeline:
        """Return a view of the steps that lead to `step`."""
        consumer = self.steps[step] if isinstance(step, str) else step
        ancestors = set(list_ancestors(self.steps, consumer.dependencies))
        steps = {name: step for name, step in self.steps.items() if name in ancestors}
        notes = {name: notes for name, notes in self.notes.items() if name in ancestors}
        view = Pipeline(steps, lambda _, step: self.get_unedited(step.name), self.runner, notes, self.parts, consumer)
        view._computed, view._artifacts = self._computed, self._artifacts  # so that parts are concatenated once
        return view

    def find_corpus_source(self) -> str | None:
        """Return the step that reads the documents of the main model, or else of the last step that has documents."""
        models = [self.resolve_step(Model)] if self.find_steps(Model) else []
        for start in [*models, *(self.consumer.dependencies if self.consumer else reversed(self.steps))]:
            for name in list_ancestors(self.steps, [start]):
                outputs = [self.steps[source].output for source in self.steps[name].inputs.values()]
                if issubclass(self.steps[name].output, Corpus) and not any(
                    issubclass(output, Corpus) for output in outputs
                ):
                    return name
        return None

    def resolve_corpus_source(self) -> str:
        """Return what `find_corpus_source` returns, or raise UserError if there is no such step."""
        if (source := self.find_corpus_source()) is None:
            raise UserError("this result was not made from text, so it cannot take new text")
        return source

    def depends_on(self, name: str, sources: Iterable[str]) -> bool:
        """Return whether step `name` is one of `sources`, or depends on one."""
        return not set(list_ancestors(self.steps, [name])).isdisjoint(sources)

    def get_stage(self, step: Step) -> Stage:
        """Return the stage of `step`, or raise UserError if its plugin is not loaded."""
        if step.use is None:
            raise UserError(f"step {step.name!r} is a supplied artifact, so it cannot be computed again")
        if step.use not in self.runner.registry.stages:
            fix = "install it, or name its file with --plugin (in Python, plugins=[...])"
            raise UserError(f"step {step.name!r} needs the stage {step.use!r}, whose plugin is not loaded; {fix}")
        return self.runner.registry.get_stage(step.use)

    def create_job(self, step: Step) -> Job:
        """Return the job that computes `step` from the artifacts of this pipeline."""
        inputs = {key: self[source] for key, source in step.inputs.items()}
        return Job(self.get_stage(step), inputs, step.runnable_options, self.get_upstream(step))

    def create_context(self) -> Context:
        """Return a context for work that is not a step, such as a query."""
        return self.runner.create_context()

    def collect(self, hook: str) -> list[Any]:
        """Return all items that the plugins, including local ones, return from a `hook` such as `topicflow_rankers`."""
        return self.runner.registry.collect(hook)

    def replay(self, new: Replacements) -> Pipeline:
        """Return the same steps applied to `new` documents, without learning from them."""

        def apply_step(replayed: Pipeline, step: Step) -> Artifact:
            return self.replay_step(step, replayed, self.get_parts(step.name)[0])

        return self._derive(self._resolve_replacements(new), self.steps, set(), apply_step)

    def replay_step(self, step: Step, replayed: Pipeline, fitted: Artifact) -> Artifact:
        """Apply `step`, with the learned state `fitted`, to its inputs in `replayed`."""
        if step.use is None:  # a supplied topic model, which gets the inference of the default trainer
            stage = self.runner.registry.get_default_stage("model")
            step = replace(step, use=stage.name, options=fill_defaults(stage, {}))
        stage = self.get_stage(step)
        if not stage.is_replayable:
            raise UserError(f"step {step.name!r} cannot take new text: {step.use!r} has no apply= for it")
        inputs = {key: replayed[source] for key, source in step.inputs.items()}
        ctx = self.runner.without_cache().create_context()
        return stage.replay(fitted, inputs, step.runnable_options, ctx, self.get_upstream(step))

    def refit(self, new: Replacements | None = None, set: Mapping[str, Any] | None = None) -> Pipeline:
        """Return the same steps fitted again through the cache.

        Args:
            new: The documents to fit instead of the corpus.
            set: Option overrides, such as `{"model.seed": 1}`.
        """
        steps = dict(self.steps)
        for target, value in (set or {}).items():
            name, _, option = target.partition(".")
            options = {
                **steps[name].runnable_options,
                option: validate_option(self.get_stage(steps[name]), option, value),
            }
            steps[name] = replace(steps[name], options=options, portable_options=None)

        def fit_step(refitted: Pipeline, step: Step) -> Artifact:
            return self.runner.run_job(refitted.create_job(step)).artifact

        changed = {name for name in steps if steps[name] is not self.steps[name]}
        replacements = {} if new is None else self._resolve_replacements(new)
        for name, step in steps.items():
            if step.topic_map and self.depends_on(name, changed | replacements.keys()):
                steps[name] = replace(step, topic_map=None)  # the edits do not apply to other topics
        return self._derive(replacements, steps, changed, fit_step)

    def hash_formats(self) -> list[str]:
        return self.runner.registry.hash_hooks("topicflow_formats")

    def hash_steps(self) -> dict[str, str]:
        """Return a digest of each step's artifact, options and code, and one of the rankers' and measures' code."""
        contents: dict[str, Any] = {
            "the rankers": self.runner.registry.hash_hooks("topicflow_rankers", "topicflow_measures")
        }
        for name, step in self.steps.items():
            code = step.use and self.get_stage(step).code_digest
            # A step without inputs never runs again, so its artifact stands for its files.
            options = to_json(dict(step.runnable_options), hash_file if step.inputs else lambda _: None)
            contents[name] = [code, options, hash_artifact(self[name])]
        return {name: hash_json(content) for name, content in contents.items()}

    def _resolve_replacements(self, new: Replacements) -> Mapping[str, Artifact]:
        if isinstance(new, Mapping):
            return new
        return {self.resolve_corpus_source(): new if isinstance(new, Corpus) else Corpus.of(new)}

    def _derive(
        self, replacements: Mapping[str, Artifact], steps: dict[str, Step], changed: set[str], recompute: ComputeStep
    ) -> Pipeline:
        """Return a pipeline that shares this one's artifacts, except those that depend on a change."""
        affected = changed | replacements.keys()
        for name, step in steps.items():
            if affected.intersection(step.inputs.values()):
                affected.add(name)

        steps = {name: replace(step, topic_map=None) if name in replacements else step for name, step in steps.items()}

        def compute(derived: Pipeline, step: Step) -> Artifact:
            if step.name in replacements:
                return replacements[step.name]
            return recompute(derived, step) if step.name in affected else self.get_unedited(step.name)

        return Pipeline(steps, compute, self.runner, consumer=self.consumer)
