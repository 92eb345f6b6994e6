"""Checks of what an artifact says about each document, and of the protocols that updates rely on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from topicflow.artifacts.arrays import LazyArray
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import DocumentVectors
from topicflow.artifacts.protocols import SupportsConcat, SupportsSelectWords, SupportsTake
from topicflow.artifacts.row_map import Rows
from topicflow.artifacts.sparse import Csr
from topicflow.artifacts.strings import Strings
from topicflow.artifacts.tokens import Tokens
from topicflow.engine.pipeline import Pipeline
from topicflow.results.indexes import SearchIndex, SimilarityIndex

BUILT_IN_TYPES = Corpus | Tokens | Bow | DocumentVectors


def require(condition: object, failure: str) -> None:
    """Raise AssertionError with the description `failure` unless `condition` holds."""
    if not condition:
        raise AssertionError(f"the stage breaks the contract: {failure}")


def check_batch_independence(fitted: Pipeline, step: str, batch: Corpus) -> None:
    """Check that `step` gives each document of `batch` the same data alone, in the batch, and after `concat`."""
    together, ids = fitted.replay(batch)[step], batch.ids.tolist()
    singles = [fitted.replay(batch.take([index]))[step] for index in range(len(batch))]
    if not isinstance(together, BUILT_IN_TYPES | SearchIndex | SimilarityIndex):
        _check_document_fields(together, singles, batch)
    for single, text in zip(singles, batch.texts, strict=True):
        is_same = all(describe_document(single, id) == describe_document(together, id) for id in _get_ids(single))
        require(is_same, f"it treats the new text {text!r} differently alone and in a batch")
    stored_ids = _get_ids(together)
    if isinstance(together, SupportsConcat):
        joined: Any = type(together).concat(singles)
        is_same = _get_ids(joined) == stored_ids and all(
            describe_document(joined, id) == describe_document(together, id) for id in ids
        )
        require(is_same, "`concat` of single documents differs from their batch")


def check_selection(artifact: Any) -> None:
    """Check `take` and `select_words`, and that an artifact that can drop documents can also drop their words."""
    ids, has_vocabulary = _get_ids(artifact), "vocabulary" in artifact.get_stored_field_names()
    if issubclass(type(artifact), SupportsTake):
        require(
            "documents" in artifact.get_alignment(), "its artifact has `take`, but no `documents` in `get_alignment`"
        )
        require(
            not has_vocabulary or isinstance(artifact, SupportsSelectWords),
            "its artifact has `take` and a vocabulary, but no `select_words`",
        )
        indices = list(range(len(ids)))[::-2]
        selected = artifact.take(np.array(indices, np.int64))
        require(
            _get_ids(selected) == [ids[index] for index in indices], "`take` returns other documents than requested"
        )
        if isinstance(artifact, BUILT_IN_TYPES):
            is_same = all(describe_document(selected, ids[i]) == describe_document(artifact, ids[i]) for i in indices)
        else:
            rows = dict(_iterate_sequences(selected))
            is_same = all(
                rows[name] == [values[i] for i in indices]
                for name, values in _iterate_sequences(artifact)
                if len(values) == len(ids) != len(artifact.get_alignment().get("vocabulary", ()))
            )
        require(is_same, "`take` changes the data of the documents that it selects")
    if isinstance(artifact, SupportsSelectWords) and has_vocabulary:
        words = artifact.vocabulary.tolist()  # type: ignore[attr-defined]
        remaining: Any = artifact.select_words(np.arange(1, len(words)))
        require(remaining.vocabulary.tolist() == words[1:], "`select_words` returns other words than requested")


def describe_document(artifact: Any, id: str) -> Any:
    """Return the data of document `id` in an artifact of a built-in type, without batch-dependent numbering."""
    if not isinstance(artifact, BUILT_IN_TYPES) or id not in (
        indices := artifact.get_alignment()["documents"].index_by_string
    ):
        return None
    if isinstance(artifact, Corpus):
        return artifact.texts[indices[id]], artifact.get_metadata(indices[id])
    if isinstance(artifact, DocumentVectors):
        return artifact.get_vectors([indices[id]]).astype(np.float32).tolist()
    selected = artifact.take([indices[id]])
    if isinstance(selected, Tokens):
        return [selected.row(row) for row in range(len(selected.rows))]
    return selected.vocabulary.take(selected.counts.indices).tolist(), selected.counts.data.tolist()


def _get_ids(artifact: Artifact) -> list[str]:
    return list(artifact.get_alignment().get("documents", ()))


def _check_document_fields(together: Artifact, singles: list[Any], batch: Corpus) -> None:
    """Check the fields of a custom artifact whose length follows the number of documents."""
    single_fields = [dict(_iterate_sequences(single)) for single in singles]
    for name, values in _iterate_sequences(together):
        lengths = {len(fields.get(name, ())) for fields in single_fields}
        if len(lengths) > 1 or len(values) - (length := lengths.pop()) != len(batch) - 1 or length > 1:
            continue  # it has another unit, such as words, or it holds offsets
        require(length == 1, f"its field {name!r} has {len(values)} rows for {len(batch)} documents")
        for fields, value, text in zip(single_fields, values, batch.texts, strict=True):
            require(
                fields[name][0] == value, f"its field {name!r} differs for the new text {text!r} alone and in a batch"
            )


def _iterate_sequences(artifact: Artifact, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield each field of `artifact`, nested ones included, that is a sequence of rows."""
    for name in artifact.get_stored_field_names():
        match value := getattr(artifact, name):
            case Strings() | list():
                yield prefix + name, list(value)
            case Csr():
                yield (
                    prefix + name,
                    [
                        (row.indices.tolist(), row.data.tolist())
                        for row in map(value.slice, range(len(value)), range(1, len(value) + 1), strict=True)
                    ],
                )
            case LazyArray() | np.ndarray() if value.shape:
                yield prefix + name, [np.asarray(row).tobytes() for row in value[:]]
            case Artifact() if not isinstance(value, Rows):
                yield from _iterate_sequences(value, f"{prefix}{name}.")
            case _ if isinstance(value, pa.Table):
                yield prefix + name, value.to_pylist()
