"""Selection of the files to read in a collection (a directory, glob or archive), and of a reader for each."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import chain, islice
lazy import mimetypes

import topicflow as tf

from .batches import Batch, LocatedRecord, batch_records
from .column_names import format_names
from .files import InputFile, open_archive
from .formats import DOCUMENT_READERS, Format, detect_format, get_table_reader
from .options import ReadOptions

_ALTERNATIVES_BY_UNSUPPORTED_SUFFIX = {
    **dict.fromkeys((".xlsb", ".ods", ".numbers"), ".xlsx or .csv"),
    **dict.fromkeys((".doc", ".odt", ".pages"), ".docx or .txt"),
    **dict.fromkeys((".ppt", ".pptx", ".epub"), ".pdf"),
    **dict.fromkeys((".7z", ".rar"), ".zip or .gz"),
    ".pst": ".mbox",
    ".msg": ".eml",
}
_WEB_ASSET_SUFFIXES = (".css", ".js", ".woff", ".woff2", ".ttf", ".webp")
_TWITTER_ARCHIVE_PATTERN = re.compile(r"(?:.*/)?tweets?(?:-part\d+)?\.js")


def read_files(
    source_name: str, files: list[InputFile], options: ReadOptions, *, is_collection: bool
) -> Iterator[Batch]:
    """Yield the rows of a single file or of a collection. An archive with one member is read as that member."""
    inherited_format = options.get_remembered("options", {}).get("format")
    suffixes = options.learned["suffixes"] = sorted({file.suffix for file in files})
    if inherited_format and not options.format and set(suffixes) <= set(options.get_remembered("suffixes", ())):
        options = replace(options, format=inherited_format)
    formats = options.ctx.collect("topicflow_formats")
    with ExitStack() as stack:
        if not is_collection and files[0].suffix in (".zip", ".tar"):
            files = [file for file in stack.enter_context(open_archive(files[0])) if not file.is_system_file]
            is_collection = len(files) != 1
        # A file that is added to a directory of documents is read as if it were in that directory.
        joins_documents = options.get_remembered("is_collection") and not options.get_remembered("text")
        options.learned["is_collection"] = is_collection or bool(joins_documents)
        if is_collection:
            selected = _select_files(source_name, files, options, formats)
            yield from _read_collection(source_name, selected, options, formats)
            return
        file_format = options.format or _require_format(files[0], options, formats)
        if reader := get_table_reader(file_format, formats):
            yield from reader(files[0], options)
        else:
            yield from _read_documents(source_name, {files[0]: file_format}, options)


def add_origin(batches: Iterator[Batch], name: str, origin: dict[str, str]) -> Iterator[Batch]:
    """Yield the batches of the file `name` with ids that start with it, and with the constant columns `origin`."""
    row_offset = 0
    for batch in batches:
        ids = batch.get_default_ids(row_offset)
        row_offset += len(batch)
        ids = [
            (name if name.endswith(id) else f"{name}/{id}") if is_named else f"{name}:{id}"
            for id, is_named in zip(ids, batch.named_ids or [False] * len(batch), strict=True)
        ]
        added_columns = {key: [value] * len(batch) for key, value in origin.items() if key not in batch.columns}
        yield replace(batch, source_name=name, default_ids=ids, columns=batch.columns | added_columns)


def _require_format(file: InputFile, options: ReadOptions, formats: list[Format]) -> str:
    if file_format := detect_format(file, options, formats, is_alone=not options.learned["is_collection"]):
        return file_format
    if alternatives := _ALTERNATIVES_BY_UNSUPPORTED_SUFFIX.get(file.suffix):
        raise tf.UserError(f"{file.name}: {file.suffix} files cannot be read. Save it as {alternatives}.")
    raise tf.UserError(f"{file.name} is not a text file, and not in a supported format.")


def _select_files(
    source_name: str, files: list[InputFile], options: ReadOptions, formats: list[Format]
) -> dict[InputFile, str]:
    """Return the format of either the tables or the documents of a collection, whichever are more numerous."""
    tweet_files = [file for file in files if _TWITTER_ARCHIVE_PATTERN.fullmatch(file.name)]
    if tweet_files and all(file.read_prefix().startswith(b"window.YTD.") for file in tweet_files):
        options.note(f"{source_name} is a Twitter archive. Reading {format_names(file.name for file in tweet_files)}.")
        return dict.fromkeys(tweet_files, "json")
    custom_suffixes = {suffix.lower() for custom in formats for suffix in custom.suffixes}
    detected = {
        file: options.format or detect_format(file, options, formats, is_alone=False)
        for file in files
        if file.suffix in custom_suffixes or not _is_media(file.suffix)
    }
    tables = {file: name for file, name in detected.items() if name and get_table_reader(name, formats)}
    documents = {file: name for file, name in detected.items() if name and file not in tables}
    selected = tables if tables and (options.has_custom_text_column or len(tables) >= len(documents)) else documents
    if not selected:
        listing = f" It has {format_names(file.name for file in files)}." if files else ""
        raise tf.UserError(f"{source_name} contains no files with text in a supported format.{listing}")
    if binary_names := sorted(file.name for file, name in detected.items() if name is None):
        options.note(f"Skipped binary files: {format_names(binary_names, 5)}. Their formats cannot be read.")
    if skipped_names := [file.name for file in files if file not in selected and detected.get(file, "media")]:
        options.note(
            f"Reading the {'tables' if selected is tables else 'documents'} in {source_name}, and skipping "
            f"{format_names(skipped_names, 5)}. Use a glob such as '*.txt' to select files."
        )
    return selected


@cache
def _is_media(suffix: str) -> bool:
    mime_type = mimetypes.MimeTypes().types_map[True].get(suffix, "")  # The built-in table is platform-independent.
    return mime_type.startswith(("image/", "audio/", "video/")) or suffix in _WEB_ASSET_SUFFIXES


def _read_collection(
    source_name: str, files: dict[InputFile, str], options: ReadOptions, formats: list[Format]
) -> Iterator[Batch]:
    has_subdirectories = any("/" in file.name for file in files)
    for file, file_format in files.items():
        if (reader := get_table_reader(file_format, formats)) is None:
            yield from _read_documents(source_name, files, options)
            return
        origin = {"file": file.name} | ({"folder": _get_directory(file)} if has_subdirectories else {})
        batches, is_empty = reader(file, options), True
        for batch in add_origin(batches, file.name, origin) if len(files) > 1 else batches:
            is_empty = False
            yield batch
        if is_empty:
            options.note(f"{file.name} has no rows.")


def _read_documents(source_name: str, files: dict[InputFile, str], options: ReadOptions) -> Iterator[Batch]:
    """Yield the documents. A file's only document has its name as id, and several are numbered."""
    has_subdirectories = any("/" in file.name for file in files)
    file_names = {file.name for file in files}

    def iterate_records() -> Iterator[LocatedRecord]:
        for file, file_format in files.items():
            origin = {"folder": _get_directory(file)} if has_subdirectories else {}
            try:
                records = iter(DOCUMENT_READERS[file_format](file, options))
                first_records = list(islice(records, 2))
            except tf.UserError as error:
                if not (options.skip_unreadable and len(files) > 1):
                    raise
                options.note(f"Skipped: {error}")
                continue
            if len(first_records) < 2:
                yield file.name, {"text": "", **next(iter(first_records), {}), **origin}
                continue
            prefix, origin = (f"{file.name}:", origin | {"file": file.name}) if len(files) > 1 else ("", origin)
            for number, record in enumerate(chain(first_records, records), 1):
                yield f"{prefix}{number}", {**record, **origin}

    for batch in batch_records(source_name, iterate_records()):
        ids = [batch.locations[row] for row in range(len(batch))]
        yield replace(batch, default_ids=ids, named_ids=[id in file_names for id in ids], is_plain_text=True)


def _get_directory(file: InputFile) -> str:
    return file.name.rpartition("/")[0]
