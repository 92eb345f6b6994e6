"""Checks that a stage satisfies the contract that the cache, saved results and new text rely on."""

import copy
import random
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow as pa

from topicflow.api import run
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import DocumentVectors, TopicModel
from topicflow.artifacts.tokens import Tokens
from topicflow.engine.executors import ThreadExecutor
from topicflow.engine.pipeline import Pipeline
from topicflow.engine.registry import get_installed_registry
from topicflow.engine.runner import Runner
from topicflow.engine.stage import Stage
from topicflow.results.standard_workflow import standard_workflow
from topicflow.storage.segment import Segment, hash_artifact
from topicflow.testing.protocol_checks import check_batch_independence, check_selection, require

THEMES = {
    "river": "river bank water boat fish stream flood bridge shore current",
    "money": "money bank loan interest credit market price savings tax profit",
    "garden": "garden rose soil seed flower leaf root hedge bloom compost",
}
CHECKED_STEP = "checked"


def sample_corpus(documents: int = 60, seed: int = 0) -> Corpus:
    """Return documents on three themes, with metadata. The last three are empty, a duplicate, and in other scripts."""
    generator, themes = random.Random(seed), [list(THEMES)[index % len(THEMES)] for index in range(documents)]
    texts = [
        f"The {' '.join(generator.choices(THEMES[theme].split(), k=generator.randint(8, 30)))}." for theme in themes
    ]
    texts[-3:] = "", texts[0], "Café Łódź भारत 主题模型 river water"
    metadata = pa.table({"theme": themes, "year": [2000 + index % 7 for index in range(documents)]})
    return Corpus.of(texts, [f"doc-{index}" for index in range(documents)], metadata)


def check_stage(stage: Stage | str, *inputs: Artifact, plugins: Iterable[Any] = (), **options: Any) -> Any:
    """Check that a stage satisfies the contract, and return its artifact.

    The stage must give the same artifact on any number of threads, leave its inputs unmodified, keep its rows aligned
    with the documents, survive storage and, if it takes new text, process a document identically in any batch. Its
    artifact's `concat`, `take` and `select_words` must agree with that.

    Args:
        stage: A stage, or the name of one.
        *inputs: Its inputs. By default it runs after the standard steps on `sample_corpus()`.
        plugins: Local plugins to load.
        **options: Its options.

    Raises:
        AssertionError: The stage breaks the contract.
    """
    stage = get_installed_registry().with_plugins(plugins).get_stage(stage) if isinstance(stage, str) else stage
    steps: dict[str, Any] = {f"input-{name}": artifact for name, artifact in zip(stage.inputs, inputs, strict=False)}
    steps = (steps or _build_upstream_steps(stage)) | {CHECKED_STEP: {"use": stage, **options}}
    result = run({"plugins": list(plugins), "steps": steps}, threads=1, cache=False)
    workflow = result.workflow
    job = workflow.create_job(workflow.steps[CHECKED_STEP])
    copies = copy.deepcopy(dict(job.inputs))  # in memory and writable, as `tf.call` passes them
    output = Runner(workflow.runner.registry, ThreadExecutor(3)).run_job(replace(job, inputs=copies)).artifact
    require(
        hash_artifact(output) == hash_artifact(result[CHECKED_STEP]),
        "it gave another artifact when run again on three threads",
    )
    for name, artifact in job.inputs.items():
        require(hash_artifact(copies[name]) == hash_artifact(artifact), f"it changed its input {name!r}")
    _check_alignment(output, job.inputs.values() if stage.aligned else ())
    check_selection(output)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        stored = Segment.write(Path(directory, "artifact"), output, {}).load_artifact()
        require(
            hash_artifact(copy.deepcopy(stored)) == hash_artifact(output), "its artifact changed when it was stored"
        )
        result.save(Path(directory, "result"))
    if stage.is_replayable and workflow.find_corpus_source() not in (None, CHECKED_STEP):
        _check_replay(workflow)
    return result[CHECKED_STEP]


def _build_upstream_steps(stage: Stage) -> dict[str, Any]:
    """Return the standard steps, up to the last one that `stage` needs."""
    steps, registry = standard_workflow(sample_corpus(), topics=len(THEMES))["steps"], get_installed_registry()
    outputs = [registry.get_default_stage(role).output for role in steps]
    step_count = 0
    for name, spec in stage.inputs.items():
        counts = [count for count, output in enumerate(outputs, 1) if issubclass(output, spec.type)]
        require(counts or spec.optional, f"no standard step makes its input {name!r}; pass the inputs yourself")
        step_count = max([step_count, *counts[:1]])
    return dict(list(steps.items())[:step_count])


def _check_alignment(output: Artifact, inputs: Iterable[Artifact]) -> None:
    ids = output.get_alignment().get("documents")
    for input_ids in (artifact.get_alignment().get("documents") for artifact in inputs):
        if ids is not None and input_ids is not None:
            indices = input_ids.find(ids)
            is_subset = isinstance(output, Corpus) and (indices >= 0).all() and (np.diff(indices) > 0).all()
            require(is_subset or ids.equals(input_ids), "its documents are not those of its input, in their order")
    if isinstance(output, Corpus):
        require(len(output.texts) == len(output.ids), "it does not have one text for each id")
        require(output.metadata is None or len(output.metadata) == len(output), "its metadata has other rows")
    if isinstance(output, Tokens):
        require(len(output.offsets) == len(output.rows) + 1, "it does not have tokens for each row")
    if isinstance(output, Bow):
        require(output.counts.shape == (len(output.rows), len(output.vocabulary)), "its counts have the wrong shape")
    if isinstance(output, TopicModel):
        require(len(output.row_counts) == len(output.rows), "it does not have topic counts for each row")
        require(len(output.word_counts) == len(output.vocabulary), "it does not have topic counts for each word")
    if isinstance(output, DocumentVectors):
        require(np.isfinite(output.get_vectors()).all(), "some documents' vectors are not finite")


def _check_replay(fitted: Pipeline) -> None:
    batch = sample_corpus(6, seed=1)
    replayed = fitted.replay(batch)
    _check_alignment(
        replayed[CHECKED_STEP], [replayed[source] for source in fitted.steps[CHECKED_STEP].inputs.values()]
    )
    check_batch_independence(fitted, CHECKED_STEP, batch)
