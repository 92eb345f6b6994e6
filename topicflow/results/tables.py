"""The tables of a result: its documents' topics, its topics, and those that its steps add."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import Model, TopicModel
from topicflow.artifacts.strings import Strings
from topicflow.artifacts.table import to_arrow_array
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name
from topicflow.results.exporters import ExportsTables
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.results.table_writers import get_table_writer
from topicflow.results.topic_summaries import summarize_topics
from topicflow.storage.atomic import atomic_write
from topicflow.topics.main_topics import UNASSIGNED, select_main_topics

BATCH_CELLS = 1 << 18


def list_tables(workflow: FittedWorkflow) -> dict[str, Callable[[], pa.RecordBatchReader]]:
    """Return, by table name, a function that opens the table as a stream."""
    tables: dict[str, Callable[[], pa.RecordBatchReader]] = {}
    if workflow.find_steps(Model):
        tables["doc_topics"] = partial(_open_doc_topics, workflow)
    if workflow.find_steps(TopicModel):
        tables["topics"] = partial(_open_topics, workflow)
    for step in workflow.find_steps(ExportsTables):
        for name, table in workflow[step].tables(step, workflow).items():
            tables[f"{step}_{name}" if name in tables else name] = table.to_reader
    return tables


def open_table(workflow: FittedWorkflow, name: str) -> pa.RecordBatchReader:
    """Return the table `name` as a stream, or raise UserError."""
    if name not in (tables := list_tables(workflow)):
        raise UserError(format_unknown_name("table", name, tables))
    return tables[name]()


def export_table(workflow: FittedWorkflow, name: str, path: Path) -> None:
    """Write the table `name` to `path` atomically, in the format of its suffix."""
    write, batches = get_table_writer(path), open_table(workflow, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as temporary_path:
        write(batches, temporary_path, workflow.runner.executor)


def _open_topics(workflow: FittedWorkflow) -> pa.RecordBatchReader:
    topics = summarize_topics(workflow)
    columns = {
        "topic": to_arrow_array(np.arange(len(topics))),
        "name": Strings.of(topic["name"] for topic in topics).to_arrow(),
        "share": to_arrow_array(np.round([topic["share"] for topic in topics], 6)),
        "words": Strings.of(", ".join(topic["words"]) for topic in topics).to_arrow(),
        "documents": to_arrow_array(np.array([topic["documents"] for topic in topics], np.int64)),
    }
    if any(groups := workflow.get_topic_groups()):
        columns["group"] = Strings.of(groups).to_arrow()
    return pa.Table.from_arrays(list(columns.values()), list(columns)).to_reader()


def _open_doc_topics(workflow: FittedWorkflow) -> pa.RecordBatchReader:
    first = next(batches := _iterate_doc_topics(workflow))
    return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))


def _iterate_doc_topics(workflow: FittedWorkflow) -> Iterator[pa.RecordBatch]:
    model = workflow[step := workflow.resolve_step(Model)]
    corpus = workflow.get_upstream(step).find_artifact(Corpus)
    metadata = None if corpus is None else corpus.metadata
    batch_size = max(256, BATCH_CELLS // model.topics)
    for start in range(0, max(1, len(model.rows.ids)), batch_size):
        ids = model.rows.ids[start : start + batch_size]
        documents = np.arange(start, start + len(ids))
        shares, topic_columns = model.get_vectors(documents), {}
        if isinstance(model, TopicModel):
            names = workflow.get_topic_names(step).names
            topic_columns = _build_main_topic_columns(shares, model.document_lengths[documents], names)
        for topic, column in enumerate(shares.T.round(7).astype(np.float32)):
            topic_columns[f"topic_{topic}"] = to_arrow_array(column)
        columns = {"id": ids.to_arrow()}
        for name, column in zip(metadata.column_names, metadata.columns, strict=True) if metadata is not None else ():
            while name in topic_columns or name in columns:
                name += "_"
            columns[name] = column.slice(start, len(ids)).combine_chunks()
        yield pa.RecordBatch.from_arrays([*columns.values(), *topic_columns.values()], [*columns, *topic_columns])


def _build_main_topic_columns(shares: Array, lengths: Array, names: list[str]) -> dict[str, pa.Array]:
    """Return `main_topic` and `main_topic_name`, which are null for an unassigned document."""
    topics = select_main_topics(shares, lengths)
    validity = pa.py_buffer(np.packbits(topics != UNASSIGNED, bitorder="little"))
    main = pa.Array.from_buffers(pa.int64(), len(shares), [validity, pa.py_buffer(topics.astype(np.int64))])
    return {"main_topic": main, "main_topic_name": Strings.of(names).to_arrow().take(main)}
