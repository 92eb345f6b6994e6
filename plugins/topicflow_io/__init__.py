"""Reading files and data frames into a corpus."""

import topicflow as tf

lazy from .column_names import match_column
lazy from .formats import Format
lazy from .limits import check_document_size
lazy from .sources import read_lines, read_records
lazy from .stages import read, read_table

__all__ = ["Format", "check_document_size", "match_column", "read", "read_lines", "read_records", "read_table"]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [read, read_table]
