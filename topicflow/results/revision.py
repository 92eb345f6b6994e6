"""The pending next state of a saved result."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from topicflow.artifacts.base import Artifact
from topicflow.artifacts.models import Model
from topicflow.engine.job import JobResult
from topicflow.engine.pipeline import Pipeline
from topicflow.engine.step import Step
from topicflow.errors import UserError
from topicflow.results.fitted_workflow import FittedWorkflow, Provenance

type Parts = dict[str, list[Artifact]]


@dataclass(frozen=True)
class Revision:
    """The parts that some steps keep. Every other step is recomputed."""

    previous: FittedWorkflow
    steps: dict[str, Step]
    parts: Parts
    notes: dict[str, list[str]]
    automatic_names: list[str]
    """Empty where a name must be generated again."""
    names_file: bytes | None

    @classmethod
    def of(cls, workflow: FittedWorkflow) -> Revision:
        """Return the revision that keeps every step."""
        parts = {name: workflow.get_parts(name) for name in workflow}
        return cls(workflow, workflow.steps, parts, workflow.notes, workflow.automatic_names, workflow.names_file)

    def with_parts(self, parts: Parts) -> Revision:
        """Return a revision in which these steps have these `parts`."""
        return replace(self, parts=self.parts | parts)

    def without_steps(self, names: Iterable[str]) -> Revision:
        """Return a revision that recomputes the steps `names` and their dependents.

        A step that determined another step's option keeps its artifact, since the option keeps its value.
        """
        names = set(names)
        choosers = {source for step in self.steps.values() for source in step.chosen.values()}
        stale = {name for name in self.steps if name not in choosers and self.previous.depends_on(name, names)}
        return replace(self, parts={name: parts for name, parts in self.parts.items() if name not in stale})

    def without_incapable_steps(self, names: Iterable[str], action: str) -> Revision:
        """Like `without_steps`, but raise UserError rather than train a model again because a step cannot `action`."""
        for name in names:
            for model in self.previous.find_steps(Model):
                if model in self.parts and model not in self.without_steps([name]).parts:
                    raise UserError(
                        f"step {name!r} cannot {action} without training step {model!r} again; nothing was changed"
                    )
        return self.without_steps(names)

    def list_dependents(self, source: str) -> list[str]:
        """Return the kept steps that depend on the step `source`, including it, except those that chose an option."""
        return [name for name in self.parts if name not in self.without_steps([source]).parts]

    @cached_property
    def _memo(self) -> dict[str, JobResult]:
        return {}

    @cached_property
    def pipeline(self) -> Pipeline:
        """The revised steps, computed on access."""
        runner, notes = self.previous.runner.without_cache(), dict(self.notes)

        def recompute_step(pipeline: Pipeline, step: Step) -> Artifact:
            result = runner.without_cache(self._memo).run_job(pipeline.create_job(step))
            notes[step.name] = result.notes
            return result.artifact

        return Pipeline(self.steps, recompute_step, runner, notes, self.parts)

    def build_workflow(self, provenance: Provenance) -> FittedWorkflow:
        """Return the next state, with every step computed."""
        workflow = FittedWorkflow(self.pipeline, provenance, self.names_file)
        workflow.origin, workflow.saved_names_file = self.previous.origin, self.previous.saved_names_file
        for name in workflow:
            workflow.get_parts(name)
        self._memo.clear()
        if self.automatic_names:
            workflow.automatic_names = [
                name or workflow.automatic_names[topic] for topic, name in enumerate(self.automatic_names)
            ]
        return workflow
