"""The file formats, and their recognition by extension and by content."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO, Any
lazy import zipfile

import topicflow as tf

from .batches import Batch, Record, batch_records
from .decoding import iterate_lines
from .files import InputFile, wrap_read_errors
from .options import ReadOptions
from .readers import bibliography, documents, mail, news, transcripts
from .readers.citations import CITATION_LAYOUTS
from .readers.csv import is_table, read_csv
from .readers.json import build_record, read_json
from .readers.lines import has_multiline_records, read_line_documents
from .readers.parquet import read_parquet
from .readers.sqlite import read_sqlite
from .readers.xls import XLS_SIGNATURE, read_xls
from .readers.xlsx import read_xlsx
from .readers.xml import XML_LAYOUTS

_MAX_SUBTITLE_HEADER_WORDS = 10

type TableReader = Callable[[InputFile, ReadOptions], Iterator[Batch]]
type DocumentReader = Callable[[InputFile, ReadOptions], Iterable[Record]]


@dataclass(frozen=True)
class Format:
    """A file format that a plugin returns from `topicflow_formats`.

    Attributes:
        name: The value of the `format` option.
        read: Takes the decompressed binary stream, and yields a text or a mapping of columns for each document.
        suffixes: The file extensions, each with its dot.
        detect: Takes the first bytes of a file with no known extension, and returns whether it has this format.
    """

    name: str
    read: Callable[[IO[bytes]], Iterable[str | Mapping[str, Any]]]
    suffixes: tuple[str, ...] = ()
    detect: Callable[[bytes], bool] | None = None


def _read_text_file(file: InputFile, options: ReadOptions, *, format_name: str) -> Iterable[Record]:
    text = documents.TEXT_EXTRACTORS[format_name](file, options)
    if not options.format and news.is_news_download(text):
        return news.split_articles(text.split("\n"))
    if not options.format and format_name in ("text", "docx", "rtf"):
        if transcripts.has_cues(text):
            return _build_turn_records(transcripts.parse_cues(filter(None, text.split("\n"))), options)
        if transcripts.is_transcript(text):
            return _build_turn_records(transcripts.parse_turns(text.split("\n")), options)
    if format_name == "pdf" and not text.strip():
        options.note(f"No text in {file.name!r}. A scanned PDF needs OCR first.")
    return [{"text": text}]


def _read_subtitles(file: InputFile, options: ReadOptions) -> Iterator[Record]:
    turns = transcripts.parse_cues(iterate_lines(file, options))
    first_turns = list(islice(turns, 1))
    if not first_turns and len(file.read_prefix().split()) > _MAX_SUBTITLE_HEADER_WORDS:
        raise tf.UserError(f"{file.name} has no subtitle: no text follows a timing line. Set `format: text`.")
    return _build_turn_records(chain(first_turns, turns), options)


def _build_turn_records(turns: Iterable[transcripts.Turn], options: ReadOptions) -> Iterator[Record]:
    if not options.learned.get("has_transcripts"):
        options.note("Speakers' labels and times are left out of the text of transcripts. `format: text` keeps them.")
    options.learned["has_transcripts"] = True
    return transcripts.build_records(turns, split=not options.learned["is_collection"])


_REFERENCE_LAYOUTS = bibliography.TAGGED_LAYOUTS | CITATION_LAYOUTS | XML_LAYOUTS
TABLE_READERS: dict[str, TableReader] = {
    "csv": read_csv,
    "xlsx": read_xlsx,
    "xls": read_xls,
    "json": read_json,
    "parquet": read_parquet,
    "sqlite": read_sqlite,
    "lines": read_line_documents,
    "bibtex": bibliography.read_bibtex,
    **{name: layout.read for name, layout in _REFERENCE_LAYOUTS.items()},
}
DOCUMENT_READERS: dict[str, DocumentReader] = {
    **{name: partial(_read_text_file, format_name=name) for name in documents.TEXT_EXTRACTORS},
    "eml": mail.read_messages,
    "mbox": mail.read_messages,
    "news": lambda file, options: news.split_articles(iterate_lines(file, options)),
    "subtitles": _read_subtitles,
    "transcript": lambda file, options: _build_turn_records(
        transcripts.parse_turns(iterate_lines(file, options)), options
    ),
}
_SUFFIXES = {
    "csv": "csv tsv tab psv",
    "xlsx": "xlsx xlsm",
    "json": "json jsonl ndjson",
    "parquet": "parquet pq",
    "sqlite": "sqlite sqlite3",
    "bibtex": "bib bibtex",
    "ris": "ris",
    "wos": "ciw isi",
    "pubmed": "nbib",
    "endnote": "enw",
    "html": "html htm xhtml",
    "markdown": "md markdown",
    "subtitles": "vtt srt sbv ass ssa",
    **{name: name for name in ("eml", "mbox", "pdf", "docx", "rtf")},
}
_FORMAT_BY_SUFFIX = {f".{suffix}": name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SIGNATURES = {b"%PDF-": "pdf", b"PAR1": "parquet", b"SQLite format 3\0": "sqlite", b"{\\rtf": "rtf"}
_PREFIX_PATTERNS = {
    "json": r'(?:window\.YTD\S+ = )?(?:\[\s*)?\{\s*"[^"]*"\s*:',
    "mbox": mail.SEPARATOR_PATTERN,
    "html": r"(?i)(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b",
    **{name: layout.prefix_pattern for name, layout in _REFERENCE_LAYOUTS.items()},
    "bibtex": bibliography.BIBTEX_PREFIX_PATTERN,
    "eml": mail.HEADERS_PATTERN,
}


def get_table_reader(format_name: str, formats: list[Format]) -> TableReader | None:
    """Return the reader of a format with columns, or None for a format of documents."""
    for custom in formats:
        if custom.name == format_name:
            return partial(_read_custom_format, custom)
    if format_name not in TABLE_READERS and format_name not in DOCUMENT_READERS:
        names = [*TABLE_READERS, *DOCUMENT_READERS, *(custom.name for custom in formats)]
        raise tf.UserError(tf.format_unknown_name("format", format_name, names))
    return TABLE_READERS.get(format_name)


def detect_format(file: InputFile, options: ReadOptions, formats: list[Format], *, is_alone: bool) -> str | None:
    """Return the name of the format of `file`, or None if it is binary data in no known format.

    Args:
        file: The file.
        options: Supplies the encoding and the text column's name.
        formats: The plugins' formats, which take precedence.
        is_alone: Whether the file is a corpus by itself, so that plain text has a document in each line.
    """
    suffix_format = next((custom.name for custom in formats if file.suffix in map(str.lower, custom.suffixes)), None)
    if suffix_format := suffix_format or _FORMAT_BY_SUFFIX.get(file.suffix):
        return suffix_format
    prefix = file.read_prefix()
    matches = [custom.name for custom in formats if custom.detect and custom.detect(prefix)]
    if matches := matches or [name for signature, name in _SIGNATURES.items() if prefix.startswith(signature)]:
        return matches[0]
    if file.suffix == ".xls" and prefix.startswith(XLS_SIGNATURE):  # Some services give text files this extension.
        return "xls"
    if prefix.startswith(b"PK\3\4"):
        with file.open() as stream, wrap_read_errors(file.name):
            members = zipfile.ZipFile(stream).namelist()
        return "docx" if "word/document.xml" in members else "xlsx" if "xl/workbook.xml" in members else None
    is_wide = prefix.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in prefix[:2] or "16" in (options.encoding or "")
    text = prefix.decode(tf.detect_encoding(prefix) if is_wide else "utf-8", "replace")
    if "\0" in text.rstrip("\0") and file.suffix != ".txt":
        return None
    text = re.sub("\r\n?", "\n", text).replace("\xa0", " ").lstrip("\ufeff \t\n")
    for name, pattern in _PREFIX_PATTERNS.items():
        if re.match(pattern, text) and (is_alone or name != "json" or file.suffix != ".txt"):
            return name
    if is_alone and file.suffix == ".xml":
        raise tf.UserError(f"{file.name}: XML does not define document boundaries. Save it as .csv or JSON Lines.")
    if news.is_news_download(text):
        return "news"
    if transcripts.has_cues(text):
        return "subtitles"
    if not is_alone:
        return "csv" if {"TI", "AB"} <= set(text.partition("\n")[0].split("\t")) else "text"
    if is_table(file, options):
        return "csv"
    return _detect_line_format(file, text) if options.is_corpus else "lines"


def _detect_line_format(file: InputFile, text: str) -> str:
    if has_multiline_records(text):
        raise tf.UserError(
            f"{file.name} has records of several lines, in a layout that is not known. Export them as CSV, RIS or "
            "JSON Lines, or set `format: lines` if each line is a document."
        )
    return "transcript" if transcripts.is_transcript(text) else "lines"


def _read_custom_format(custom: Format, file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    with file.open() as stream, wrap_read_errors(file.name):
        values = ((f"{file.name}, record {number}", value) for number, value in enumerate(custom.read(stream), 1))
        records = ((location, build_record(location, value)) for location, value in values)
        yield from batch_records(file.name, records)
