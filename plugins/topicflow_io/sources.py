"""Reading of a `tf.Source` as batches, records or lines."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import topicflow as tf

from .batches import Batch
from .column_names import deduplicate_names
from .decoding import iterate_lines
from .files import InputFile, normalize_file_name
from .options import ReadOptions
lazy from .file_selection import add_origin, read_files


def read_records(
    path: tf.Source | Path | str,
    note: Callable[[str], object],
    *,
    expect: Sequence[str] = (),
    format: str | None = None,
    header: bool | None = None,
) -> list[tuple[str, dict[str, str]]]:
    """Read a small table, such as queries or relevance judgments, by the rules of the `read` stage.

    Args:
        path: A file, directory, glob or URL.
        note: Called with each notice.
        expect: Column names that the header may contain, which guide header and separator detection.
        format: The file format, if the extension does not determine it.
        header: Whether the table has a header row. None detects it.

    Returns:
        A (location, record) pair per row. The location is for messages, such as "queries.csv, line 7". The record maps
        column names to unparsed text. A text file has the single column `text`.

    Raises:
        UserError: If the input is missing, malformed or over a limit.
    """
    options = ReadOptions(note, tuple(expect), format=format, header=header, is_corpus=False)
    records = []
    for batch in read_batches([_to_source(path)], options):
        rows = zip(*map(batch.get_cells, batch.columns), strict=True) if batch.columns else [()] * len(batch)
        for row, cells in enumerate(rows):
            records.append((batch.locations[row], dict(zip(batch.columns, cells, strict=True))))
    return records


def read_lines(path: tf.Source | Path | str, encoding: str | None = None) -> Iterator[str]:
    """Stream the lines of one text file, decompressed, decoded and limited as in the `read` stage.

    Args:
        path: A file or URL.
        encoding: The codec name. None detects it.

    Returns:
        An iterator over the lines, without line endings.

    Raises:
        UserError: If `path` is not exactly one file or, during iteration, cannot be decoded or exceeds a limit.
    """
    source = _to_source(path)
    options = ReadOptions(lambda _: None, encoding=encoding)
    files = _list_files(source, options.note)
    if len(files) != 1:
        raise tf.UserError(f"{get_source_name([source])} must be one file, but it matches {len(files):,}.")

    def iterate_redacted() -> Iterator[str]:
        with source.redact_errors():
            yield from iterate_lines(files[0], options)

    return iterate_redacted()


def read_batches(sources: list[tf.Source], options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of every selected file of `sources`. Each is read as it would be alone."""
    if len(sources) == 1:
        yield from _read_source(sources[0], options)
        return
    for source, name in zip(sources, _get_distinct_names(sources), strict=True):
        yield from add_origin(_read_source(source, options), name, {"file": name} if source.is_file() else {})


def get_source_name(sources: list[tf.Source]) -> str:
    """Return only the last path components, because notices are saved with the result."""
    return tf.format_list(_split_path(source)[-1] for source in sources)


def _read_source(source: tf.Source, options: ReadOptions) -> Iterator[Batch]:
    with source.redact_errors():
        files = _list_files(source, options.note)
        yield from read_files(get_source_name([source]), files, options, is_collection=not source.is_file())


def _get_distinct_names(sources: list[tf.Source]) -> list[str]:
    """Return the shortest path suffixes that distinguish `sources`."""
    paths = list(map(_split_path, sources))
    for length in range(1, max(map(len, paths)) + 1):
        if len(set(names := ["/".join(parts[-length:]) for parts in paths])) == len(set(paths)):
            break
    return deduplicate_names(names)


def _split_path(source: tf.Source) -> tuple[str, ...]:
    return PurePosixPath(source.redacted.replace("\\", "/")).parts or (".",)


def _list_files(source: tf.Source, note: Callable[[str], object]) -> list[InputFile]:
    return [
        InputFile(normalize_file_name(file.name), file.open)
        if source.is_url
        else InputFile(normalize_file_name(file.name), partial(_open_local, file.path), file.path)
        for file in source.list_files(note)
    ]


def _open_local(path: str) -> IO[bytes]:
    """Open a file without fsspec, whose overhead dominates in a directory of small files."""
    return Path(path).open("rb")


def _to_source(path: tf.Source | Path | str) -> tf.Source:
    return path if isinstance(path, tf.Source) else tf.Source(str(path))
