"""The conversion from user input to a `Corpus`, which every entry point uses."""

import os
import sys
from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from scipy.sparse import csr_array, issparse

from topicflow.artifacts.base import Artifact
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.sparse import Csr
from topicflow.artifacts.strings import Strings
from topicflow.artifacts.table import Table
from topicflow.artifacts.tokens import Tokens
from topicflow.engine.pipeline import JobRunner
from topicflow.errors import UserError


def is_path(source: Any) -> bool:
    """Return whether `source` names a file, a directory, a glob or a URL, or is a list of `Path` objects."""
    is_path_list = isinstance(source, list) and bool(source) and all(isinstance(item, os.PathLike) for item in source)
    return is_path_list or isinstance(source, str | os.PathLike)


def get_path_option(source: Any) -> str | list[str]:
    """Return the value of the reader's `path` option for a `source` that satisfies `is_path`."""
    return list(map(os.fspath, source)) if isinstance(source, list) else os.fspath(source)


def convert_to_table(source: Any) -> Table:
    """Return the table of a `source` that satisfies `is_frame`."""
    if isinstance(source, list | Mapping):
        try:
            source = pd.DataFrame(source)
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"the records or columns do not form a table: {error}") from None
    return Table.of(source.collect() if type(source).__name__ == "LazyFrame" else source)


def is_frame(source: Any) -> bool:
    """Return whether `source` is a table: a frame, a list of records, or a mapping of columns that include `text`."""
    if isinstance(source, list):
        return bool(source) and isinstance(source[0], Mapping)
    if isinstance(source, Mapping):
        return isinstance(source.get("text"), list)
    return (hasattr(type(source), "columns") or hasattr(source, "columns")) and not isinstance(source, Artifact)


def is_matrix(source: Any) -> bool:
    """Return whether `source` is a documents x words matrix of numbers, sparse or dense."""
    if isinstance(source, list) and source and isinstance(source[0], list) and source[0]:
        return isinstance(source[0][0], Number)
    if isinstance(source, np.ndarray):
        return source.ndim == 2 and source.dtype.kind in "biuf"
    return "scipy.sparse" in sys.modules and issparse(source)


def count_words(tokens: Tokens, vocabulary: Strings) -> Bow:
    """Return the counts of the words of `tokens` that are in `vocabulary`."""
    known = tokens.recode(vocabulary.find(tokens.vocabulary), vocabulary)
    matrix = csr_array(
        (np.ones(len(known.words), np.int32), known.words.copy(), known.offsets), (len(known.rows), len(vocabulary))
    )
    return Bow(rows=tokens.rows, vocabulary=vocabulary, counts=Csr.of(matrix))


def convert_to_corpus(source: Any, runner: JobRunner, ids: Iterable[object] | None = None, **options: Any) -> Corpus:
    """Return the documents of `source`.

    Args:
        source: A path, a data frame, a mapping from ids to texts, an iterable of texts, or a `Corpus`. A text is
            a string or a list of tokens.
        runner: Runs the stage that reads a path or a frame.
        ids: The ids of an iterable of texts.
        **options: Options of that stage, such as `text` and `id`. None selects the default.

    Raises:
        UserError: `source` is of another type, cannot be read, or does not take the given arguments.
    """
    options = drop_unset(options)
    if ids is not None and (is_frame(source) or is_path(source)):
        raise UserError("ids= goes with a list of texts; for a file or a data frame, name a column with id=")
    if is_path(source):
        return runner.call_stage(
            runner.registry.get_default_stage("docs").name, (), options | {"path": get_path_option(source)}
        )
    if is_frame(source):
        return runner.call_stage(runner.registry.get_default_stage("table").name, (convert_to_table(source),), options)
    if options:
        raise UserError("text= and id= name columns, and a list of texts has none; give its ids with ids=")
    if isinstance(source, Corpus):
        return source
    if isinstance(source, Mapping):
        return Corpus.of(source.values(), source.keys() if ids is None else ids)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise UserError(f"documents come from a path, a data frame or a list of texts, not a {type(source).__name__}")
    return Corpus.of(source, ids)


def drop_unset(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` without those that are None."""
    return {name: value for name, value in options.items() if value is not None}
