"""A saved model without its documents, as bytes that another artifact can hold."""

import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.artifacts.protocols import SupportsTake
from topicflow.engine.pipeline import Pipeline
from topicflow.engine.wiring import list_ancestors
from topicflow.results.attachments import extract_files
from topicflow.results.fitted_workflow import FittedWorkflow, Provenance
from topicflow.results.loading import load_workflow
from topicflow.results.new_documents import infer_model
from topicflow.results.saving import save_workflow


class ModelBundle(Artifact, stored_name="topicflow.ModelBundle"):
    """The files of a result that has only the steps up to a topic model, and no document."""

    contents: dict[str, Array]
    topic_names: list[str]

    @classmethod
    def of(cls, directory: Path, pipeline: Pipeline) -> ModelBundle:
        """Bundle the main model of the result in `directory`, whose stages `pipeline` must have."""
        workflow = load_workflow(directory, pipeline.runner)
        needed = list_ancestors(workflow.steps, [workflow.resolve_step(TopicModel)])
        choosers = {source for step in workflow.steps.values() for source in step.chosen.values()}
        steps = {
            name: replace(step, chosen={})
            for name, step in workflow.steps.items()
            if name in needed and name not in choosers
        }
        fitted = {name: workflow.get_parts(name)[0] for name in steps}
        parts = {name: [part.take([]) if isinstance(part, SupportsTake) else part] for name, part in fitted.items()}
        empty = FittedWorkflow(Pipeline(steps, lambda _, step: parts[step.name][0], workflow.runner), Provenance())
        empty.automatic_names = []
        with tempfile.TemporaryDirectory() as temporary:
            save_workflow(empty, Path(temporary), outputs=False)
            paths = sorted(path for path in Path(temporary).rglob("[!.]*") if path.is_file())
            contents = {path.relative_to(temporary).as_posix(): np.fromfile(path, np.uint8) for path in paths}
        return cls(contents=contents, topic_names=workflow.get_topic_names().names)

    def infer_model(self, corpus: Corpus, pipeline: Pipeline) -> TopicModel:
        """Return the bundled model, under its topics' names, with the documents of `corpus` as its own."""
        model = infer_model(load_workflow(Path(self._extracted.name), pipeline.runner), corpus)
        return model.replace(names=self.topic_names)  # type: ignore[return-value]

    @cached_property
    def _extracted(self) -> tempfile.TemporaryDirectory[str]:
        return extract_files(self.contents)
