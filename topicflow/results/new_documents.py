"""Reading new documents for a fitted workflow, and inferring their topics."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import Model, TopicModel
from topicflow.artifacts.tokens import Tokens
from topicflow.engine.options import list_files
from topicflow.engine.pipeline import Pipeline
from topicflow.engine.stage import Stage
from topicflow.engine.step import Step, fill_defaults, validate_option
from topicflow.errors import UserError
from topicflow.formatting import format_list
from topicflow.log import logger
from topicflow.results.conversion import (
    convert_to_corpus,
    convert_to_table,
    count_words,
    drop_unset,
    get_path_option,
    is_frame,
    is_matrix,
    is_path,
)


def read_documents(pipeline: Pipeline, source: Any, ids: Iterable[object] | None = None, **overrides: Any) -> Corpus:
    """Convert `source` to a corpus in the way that the fitted corpus was read.

    Args:
        pipeline: The fitted steps.
        source: Anything that `fit` takes.
        ids: The ids of a list of texts.
        **overrides: Options of the reader that differ for `source`. None keeps the fitted value.
    """
    source = _convert_columns(pipeline, source)
    if ids is not None or not (is_path(source) or is_frame(source)) or not (name := pipeline.find_corpus_source()):
        return convert_to_corpus(source, pipeline.runner, ids, **overrides)
    step, registry = pipeline.steps[name], pipeline.runner.registry
    if is_frame(source):
        stage = registry.get_default_stage("table")
        inputs, given = {next(iter(stage.inputs)): convert_to_table(source)}, drop_unset(overrides)
    else:
        stage, path_option = _find_file_reader(pipeline, step)
        inputs, given = {}, drop_unset(overrides) | {path_option: get_path_option(source)}
    is_related = step.use in (stage.name, *(registry.get_default_stage(role).name for role in ("docs", "table")))
    inherited = {
        key: step.options[key] for key in stage.options if is_related and key in step.options and key not in given
    }
    options = fill_defaults(
        stage, inherited | {key: validate_option(stage, key, value) for key, value in given.items()}
    )
    ctx = pipeline.runner.without_cache().create_context()
    corpus: Any = stage.replay(pipeline[name], inputs, options, ctx, pipeline.get_upstream(name))
    for note in ctx.notes:
        logger.info(note)
    return corpus


def get_reader_overrides(pipeline: Pipeline, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `overrides` by option name. Their keys may start with the name of the step that reads the corpus."""
    prefix = f"{pipeline.find_corpus_source()}."
    for target in overrides:
        if "." in target.removeprefix(prefix):
            raise UserError(f"--set {target}: only options of the reader, {prefix}OPTION, apply here")
    return {target.removeprefix(prefix): value for target, value in overrides.items()}


def convert_texts(pipeline: Pipeline, texts: Any, **overrides: Any) -> Corpus:
    """Like `read_documents`, except that a string is one text and not a path."""
    texts = _convert_columns(pipeline, texts)
    if is_frame(texts) and overrides.get("id") is None and (source := pipeline.find_corpus_source()):
        texts, id_column = convert_to_table(texts).table, pipeline[source].learned.get("id")
        if id_column and id_column.casefold() not in map(str.casefold, texts.column_names):
            overrides["id"] = False  # the documents are not stored, so missing ids need no notice
    return read_documents(pipeline, [texts] if isinstance(texts, str) else texts, **overrides)


def replay_documents(pipeline: Pipeline, documents: Any, **overrides: Any) -> Pipeline:
    """Return the steps applied to `documents`: what `convert_texts` takes, a `Bow`, or a matrix of counts."""
    is_counts = isinstance(documents, Bow) or is_matrix(documents)
    corpus = None if is_counts else convert_texts(pipeline, documents, **overrides)
    source = pipeline.find_corpus_source()
    if (
        corpus is not None
        and source
        and (not pipeline.find_steps(Model) or pipeline.depends_on(pipeline.resolve_step(Model), [source]))
    ):
        return pipeline.replay(corpus)
    model = pipeline.get_unedited(model_step := pipeline.resolve_step(Model))
    if corpus is not None:
        bow = count_words(_tokenize(pipeline, corpus), model.vocabulary)
    else:
        bow = documents if isinstance(documents, Bow) else Bow.of(documents, model.vocabulary)
    bow_step = pipeline.get_upstream(model_step).resolve_step(Bow) if pipeline.steps[model_step].inputs else None
    return pipeline.replay({bow_step: bow}) if bow_step else _attach_counts(pipeline, model_step, bow)


def infer_model(pipeline: Pipeline, documents: Any, **overrides: Any) -> Model:
    """Return the main model with `documents` as its own. Documents without a known word are logged."""
    model = replay_documents(pipeline, documents, **overrides).get_artifact(Model)
    if isinstance(model, TopicModel) and len(empty := np.flatnonzero(model.document_lengths == 0)):
        ids = format_list(model.rows.ids.take(empty))
        logger.warning(f"The model knows no word of text {ids}, so the shares are only the prior.")
    return model


def _convert_columns(pipeline: Pipeline, source: Any) -> Any:
    """Return `source` as a table if it is a mapping or a pandas row whose keys are the corpus's columns."""
    is_row = type(source).__name__ == "Series" and hasattr(source, "keys")
    if not (is_row or isinstance(source, Mapping)) or not (name := pipeline.find_corpus_source()):
        return source
    corpus, keys = pipeline[name], set(source.keys())
    text_columns = np.atleast_1d(corpus.learned.get("text") or "text").tolist()
    has_id = (corpus.learned.get("id") or "id") in keys
    has_only_columns = keys <= {*text_columns, *getattr(corpus.metadata, "column_names", ())}
    if not (keys.issuperset(text_columns) and (has_id or has_only_columns)):
        return source
    return convert_to_table([dict(source)] if isinstance(source[text_columns[0]], str) else dict(source)).table


def _find_file_reader(pipeline: Pipeline, step: Step) -> tuple[Stage, str]:
    """Return the stage of `step` if it reads files, or else the default reader, with its option for the path."""
    paths = [key for key in pipeline.get_stage(step).options if list_files(step.options[key])] if step.use else []
    return (
        (pipeline.get_stage(step), paths[0])
        if paths and not step.inputs
        else (pipeline.runner.registry.get_default_stage("docs"), "path")
    )


def _tokenize(pipeline: Pipeline, corpus: Corpus) -> Tokens:
    return pipeline.runner.call_stage(pipeline.runner.registry.get_default_stage("tokens").name, (corpus,), {})


def _attach_counts(pipeline: Pipeline, model_step: str, bow: Bow) -> Pipeline:
    """Return the replay on `bow` of a supplied model that no counts precede."""
    step = pipeline.steps[model_step]
    if step.use or not issubclass(step.output, TopicModel):
        raise UserError(f"step {model_step!r} takes no counts, so it cannot infer new documents")
    steps = {"(counts)": Step("(counts)", None, Bow), model_step: replace(step, inputs={"bow": "(counts)"})}
    return Pipeline(steps, lambda _, step: pipeline.get_unedited(step.name), pipeline.runner).replay({"(counts)": bow})
