"""Arrow tables from NumPy arrays and strings, built without importing pandas."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Self

import numpy as np
lazy import pyarrow as pa

import topicflow as tf


class TopicAnalysis(tf.Artifact, tf.ExportsTables):
    """Base class of the analyses of a step's input `model`. Each has a flat `table`, exported under the step's name."""

    names: list[str] = field(default_factory=list)
    """The topic names. A result replaces the stored automatic names with its own."""

    @property
    def table(self) -> pa.Table:
        """The main table."""
        raise NotImplementedError

    def get_extra_tables(self) -> dict[str, pa.Table]:
        """Return further tables, which are exported as `STEP_KEY`."""
        return {}

    def with_topic_names(self, names: list[str], /) -> Self:
        """Return a copy whose tables use `names`."""
        return self.replace(names=names)

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        named = self.with_topic_names(workflow.get_topic_names(workflow.steps[step].inputs["model"]).names)
        return {step: named.table} | {f"{step}_{key}": table for key, table in named.get_extra_tables().items()}

    def build_topic_columns(self, topics: tf.Array) -> dict[str, tf.Array | Sequence[str]]:
        """Return the columns `topic` and `name` for the topic numbers `topics`."""
        return {"topic": topics, "name": [self.names[topic] for topic in topics.tolist()]}


def build_table(columns: Mapping[str, tf.Array | Sequence[str]]) -> pa.Table:
    """Return a table of `columns`, which are numeric arrays or strings of equal length. NaN or masked is null."""
    return pa.Table.from_arrays([_convert_column(values) for values in columns.values()], list(columns))


def build_score_table(scores: Mapping[str, float]) -> pa.Table:
    """Return a table with the columns `score` and `value`, and a row for each item of `scores`."""
    return build_table({"score": list(scores), "value": np.array(list(scores.values()), float)})


def _convert_column(values: tf.Array | Sequence[str]) -> pa.Array:
    if not isinstance(values, np.ndarray):
        return tf.Strings.of(values).to_arrow()
    is_valid = ~(np.isnan(np.ma.getdata(values)) | np.ma.getmaskarray(values))
    array, validity = tf.to_arrow_array(np.ma.getdata(values)), np.packbits(is_valid, bitorder="little")
    return pa.Array.from_buffers(array.type, len(values), [pa.py_buffer(validity), array.buffers()[1]])
