"""The stages `read` and `read-table`."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from annotated_types import Len

import topicflow as tf

from .options import DecimalMark, Quoting, ReadOptions
lazy from .batches import BATCH_ROWS, Batch
lazy from .corpus_builder import build_corpus
lazy from .readers.parquet import convert_arrow_batches
lazy from .sources import get_source_name, read_batches

TextColumns = str | Annotated[list[str], Len(1)] | None
IdColumn = str | Literal[False] | None
Paths = tf.Source | Annotated[list[tf.Source], Len(1)]

# Further input may lack the fitted columns, or have another format. Its reader applies these where they fit.
_CONDITIONAL_OPTIONS = ("text", "id", "format", "encoding")
_INPUT_PARAMETERS = ("ctx", "path", "table")


def read_more(fitted: tf.Corpus, ctx: tf.Context, *, path: Paths, **options: Any) -> tf.Corpus:
    """Read further documents as `fitted` was read. An option that is not None overrides the remembered one."""
    return _read_paths(path, _resolve_options(ctx, options, fitted))


@tf.stage("read", role="docs", apply=read_more)
def read(
    ctx: tf.Context,
    *,
    path: Paths,
    text: TextColumns = None,
    id: IdColumn = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: Annotated[str, Len(1, 1)] | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    decimal: DecimalMark | None = None,
    surplus: str | None = None,
    skip_unreadable: bool | None = None,
) -> tf.Corpus:
    """Read documents from a table, a text file, a directory or an archive.

    Args:
        path: A file, directory, glob or URL, or a list of them.
        text: The text column, or several to join. Detected by default.
        id: The id column. By default `id` if it exists; without one, or with `false`, rows are numbered from 1.
        format: The name of the file format. Detected by default, from the extension or the content.
        encoding: The character encoding. Detected by default.
        separator: The field separator of a CSV file. Detected by default.
        quoting: How a CSV file escapes a quote in a quoted field: doubled, with a backslash, or no field is quoted.
        header: Whether a table has a header row. Without one, the columns are column1, column2 and so on.
        sheet: The worksheet, or the table of a database, to read. By default, the one with the text column.
        day_first: Whether 01/02/2024 is in February. Needed only if every date in the column is ambiguous.
        decimal: The decimal mark. Needed only if every number in the column is ambiguous.
        surplus: The column that takes the extra fields of a CSV row that has more than the header.
        skip_unreadable: Whether a directory's corrupt documents are left out with a notice, and are not an error.

    Returns:
        The corpus, with every other column as metadata.

    Raises:
        UserError: If the input is empty, malformed or over a limit, or its text column is ambiguous.
    """
    return _read_paths(path, _resolve_options(ctx, locals()))


def read_more_rows(fitted: tf.Corpus, table: tf.Table, ctx: tf.Context, **options: Any) -> tf.Corpus:
    """Read a table of further documents as `fitted` was read. An option that is not None overrides."""
    return _read_rows(table, _resolve_options(ctx, options, fitted))


@tf.stage("read-table", role="table", apply=read_more_rows)
def read_table(
    table: tf.Table, ctx: tf.Context, *, text: TextColumns = None, id: IdColumn = None, day_first: bool | None = None
) -> tf.Corpus:
    """Read documents from an in-memory table, such as a data frame.

    Args:
        text: The text column, or several to join. Detected by default.
        id: The id column. By default `id` if it exists; without one, or with `false`, rows are numbered from 0.
        day_first: Whether 01/02/2024 is in February. Needed only if every date in the column is ambiguous.

    Returns:
        The corpus, with every other column as metadata.

    Raises:
        UserError: If the table is empty or over a limit, its text column is ambiguous, or its ids are not unique.
    """
    return _read_rows(table, _resolve_options(ctx, locals()))


def _resolve_options(ctx: tf.Context, arguments: dict[str, Any], fitted: tf.Corpus | None = None) -> ReadOptions:
    """Return the options among a stage's `arguments` that are not None, over those with which `fitted` was read."""
    inherited = {} if fitted is None else fitted.learned.get("options", {})
    given = {name: value for name, value in arguments.items() if name not in _INPUT_PARAMETERS and value is not None}
    options = inherited | given
    if isinstance(options.get("text"), str):
        options["text"] = [options["text"]]
    binding: dict[str, Any] = {
        name: tuple(value) if name == "text" else value
        for name, value in options.items()
        if not (name in _CONDITIONAL_OPTIONS and value and value == inherited.get(name))
    }
    return ReadOptions(ctx.note, ctx=ctx, fitted=fitted, learned={"options": options}, **binding)


def _read_paths(path: Paths, options: ReadOptions) -> tf.Corpus:
    sources = path if isinstance(path, list) else [path]
    with options.ctx.progress("Reading", unit="documents") as advance:
        batches = _report_progress(read_batches(sources, options), advance)
        return build_corpus(get_source_name(sources), batches, options)


def _read_rows(table: tf.Table, options: ReadOptions) -> tf.Corpus:
    batches = convert_arrow_batches("The table", table.table.to_batches(16 * BATCH_ROWS), start_row=0)
    return build_corpus("The table", batches, options)


def _report_progress(batches: Iterator[Batch], advance: Callable[[float], None]) -> Iterator[Batch]:
    for batch in batches:
        yield batch
        advance(len(batch))
