"""Selecting the documents that a query may return."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.engine.pipeline import Pipeline
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name
from topicflow.results.filter_columns import COMPARISONS, FilterColumn, create_filter_column

MIN_TOPIC_SHARE = 0.2

# Artifacts are immutable, so what a filter derives from one is kept for later queries.
_columns_by_corpus: WeakKeyDictionary[Corpus, dict[str, FilterColumn]] = WeakKeyDictionary()
_packed_masks_by_model: WeakKeyDictionary[TopicModel, dict[int, Array]] = WeakKeyDictionary()


def build_document_mask(
    pipeline: Pipeline, where: Mapping[str, Any] | None, topic: int | None, model: TopicModel | None = None
) -> Array | None:
    """Return a boolean mask of the documents that pass the filters, or None without filters.

    Args:
        pipeline: The steps that provide the corpus.
        where: By column, a value, a list of values, or comparisons such as `{">=": 1990}`.
        topic: Keep the documents whose main topic this is, or that have `MIN_TOPIC_SHARE` of their tokens in it.
        model: The model of `topic`, by default that of `pipeline`.

    Raises:
        UserError: A column or the topic does not exist, or a comparison is undefined for its column's type.
    """
    masks = [build_metadata_mask(pipeline.get_artifact(Corpus), where)] if where else []
    if topic is not None:
        masks.append(_get_topic_mask(model or pipeline.get_artifact(TopicModel), topic))
    return np.all(masks, 0) if masks else None


def build_metadata_mask(corpus: Corpus, where: Mapping[str, Any]) -> Array:
    """Return a boolean mask of the documents of `corpus` that meet every condition in `where`."""
    if not isinstance(where, Mapping):
        raise UserError(f"where must map columns to conditions, as in {{'year': {{'>=': 1990}}}}; it is {where!r}")
    mask = np.ones(len(corpus), bool)
    for name, condition in where.items():
        column = _get_column(corpus, str(name))
        for comparison, operand in condition.items() if isinstance(condition, Mapping) else [("=", condition)]:
            if comparison not in COMPARISONS:
                raise UserError(format_unknown_name("comparison", comparison, COMPARISONS))
            if isinstance(operand, np.ndarray | np.generic) and operand.dtype.kind == "M":
                operand = operand.astype(str)  # `tolist` gives integers for nanoseconds.
            operand = operand.tolist() if hasattr(operand, "tolist") else operand
            operands = list(operand) if isinstance(operand, list | tuple | set | frozenset | range) else [operand]
            mask &= column.select(comparison, operands)
    return mask


def _get_column(corpus: Corpus, name: str) -> FilterColumn:
    """Return the metadata column `name`, whatever its letter case, or else the ids under `id` or their own name."""
    columns = _columns_by_corpus.setdefault(corpus, {})
    if name not in columns:
        table: Any = corpus.metadata
        names = [] if table is None else table.column_names
        matches = [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
        if matches:
            separator = (table.field(matches[0]).metadata or {}).get(b"list_separator", b"").decode()
            columns[name] = create_filter_column(name, table[matches[0]].combine_chunks(), separator)
        elif name.casefold() in ("id", str(corpus.learned.get("id") or "id").casefold()):
            columns[name] = create_filter_column(name, corpus.ids.to_arrow())
        else:
            raise UserError(format_unknown_name("metadata column", name, list(dict.fromkeys([*names, "id"]))))
    return columns[name]


def _get_topic_mask(model: TopicModel, topic: int) -> Array:
    if not 0 <= topic < model.topics:
        raise UserError(f"there is no topic {topic}; the numbers go from 0 to {model.topics - 1}")
    packed_masks = _packed_masks_by_model.setdefault(model, {})
    if topic not in packed_masks:
        packed_masks[topic] = np.packbits(_build_topic_mask(model, topic))
    return np.unpackbits(packed_masks[topic], count=len(model.rows.ids)).view(bool)


def _build_topic_mask(model: TopicModel, topic: int) -> Array:
    mask = np.zeros(len(model.rows.ids), bool)
    batch_size = max(1, (1 << 21) // model.topics)
    for start in range(0, len(mask), batch_size):
        counts = model.get_document_counts(np.arange(start, min(start + batch_size, len(mask))))
        thresholds = np.minimum(counts.max(1), MIN_TOPIC_SHARE * counts.sum(1))
        mask[start : start + batch_size] = (counts[:, topic] >= thresholds) & (counts[:, topic] > 0)
    return mask
