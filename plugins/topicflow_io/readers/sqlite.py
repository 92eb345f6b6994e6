"""SQLite databases."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
lazy import sqlite3

import topicflow as tf

from ..batches import Batch, batch_records, format_cells
from ..column_detection import select_table
from ..files import InputFile, wrap_read_errors
from ..options import ReadOptions

_SAMPLE_ROWS = 50


def read_sqlite(file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of one table. Views are not read, since a view can be a query that never ends."""
    uri = f"{Path(file.local_path).as_uri()}?mode=ro" if file.local_path and not file.is_compressed else ":memory:"
    with wrap_read_errors(file.name), closing(sqlite3.connect(uri, uri=True)) as database:
        if uri == ":memory:":
            content = bytearray(file.read_content())
            content[18:20] = b"\1\1"  # A database in memory cannot be in WAL mode.
            database.deserialize(content)

        def query_table(name: str) -> sqlite3.Cursor:
            return database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))

        def sample_cells(name: str) -> list[str]:
            cursor = query_table(name)
            values = [value for row in cursor.fetchmany(_SAMPLE_ROWS) for value in row if isinstance(value, str)]
            return [column[0] for column in cursor.description] + values

        listing = database.execute("PRAGMA main.table_list")
        names = sorted(row[1] for row in listing if row[2] in ("table", "virtual") and not row[1].startswith("sqlite_"))
        if not names:
            raise tf.UserError(f"{file.name} has no tables.")
        cursor = query_table(
            name := select_table(file.name, "table", dict.fromkeys(names, True), sample_cells, options)
        )
        columns = [column[0] for column in cursor.description]
        records = (
            (f"{file.name}, table {name}, row {number}", dict(zip(columns, format_cells(list(row)), strict=True)))
            for number, row in enumerate(cursor, 1)
        )
        yield from batch_records(file.name, records)
