"""Bibliographic exports: BibTeX, and the tagged formats RIS, Web of Science, PubMed, EndNote and RefWorks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

lazy from bibtexparser.entrypoint import parse_string
lazy from bibtexparser.model import Entry
lazy from pylatexenc.latex2text import LatexNodes2Text

import topicflow as tf

from .. import limits
from ..batches import Batch, Cell, Record, batch_records
from ..decoding import iterate_lines
from ..files import InputFile, wrap_read_errors
from ..options import ReadOptions

type Fields = dict[str, list[str]]


@dataclass(frozen=True)
class TaggedLayout:
    """A format in which a line is a tag and a value, or continues the previous value.

    Attributes:
        prefix_pattern: Matches the start of a file.
        line_pattern: Matches a line that has a tag. Its groups are the tag and the value.
        start_tag: The first tag of each record.
        columns: For each output column, its tags in order of preference, separated by spaces.
        itemized_tags: The tags whose continuation lines are further items.
        end_tag: The last tag of each record, if any tag may follow it as the first of the next record.
    """

    prefix_pattern: str
    line_pattern: str
    start_tag: str
    columns: dict[str, str]
    itemized_tags: tuple[str, ...] = ()
    end_tag: str | None = None

    def read(self, file: InputFile, options: ReadOptions) -> Iterator[Batch]:
        """Yield the records of `file`."""
        return batch_references(file, self._parse(file, iterate_lines(file, options)), self.columns)

    def _parse(self, file: InputFile, lines: Iterable[str]) -> Iterator[tuple[int, Fields]]:
        pattern, fields, tag, start_line = re.compile(self.line_pattern), dict[str, list[str]](), "", 0
        for line_number, line in enumerate(lines, 1):
            if match := pattern.fullmatch(line.lstrip("\ufeff").replace("\xa0", " ").rstrip()):
                tag, value = match[1], (match[2] or "").strip()
                if self._starts_record(tag, fields):
                    if start_line:
                        yield start_line, fields
                    fields, start_line = {}, line_number
                fields.setdefault(tag, []).append(value)
            elif tag and line.strip():
                fields[tag].append(line.strip() if tag in self.itemized_tags else _CONTINUATION + line.strip())
        if not start_line:
            raise tf.UserError(f"{file.name} has no record: no line starts with the tag {self.start_tag}.")
        if self.start_tag in fields or self.end_tag in fields:  # Ovid writes further tags after a record's end.
            yield start_line, fields

    def _starts_record(self, tag: str, fields: Fields) -> bool:
        if self.end_tag is None or tag == self.end_tag:
            return tag == self.start_tag
        return not fields or self.end_tag in fields or (tag == self.start_tag and tag in fields)


_CONTINUATION = "\n"
_COLUMNS = ("title", "abstract", "year", "authors", "venue", "keywords", "type", "doi", "accession")


def map_columns(*tags: str) -> dict[str, str]:
    """Return the `tags` of each output column, given in the order of `_COLUMNS`."""
    return dict(zip(_COLUMNS, tags, strict=True))


_RIS_COLUMNS = map_columns(
    "TI T1 CT BT", "AB N2", "PY Y1 YR DA", "AU A1", "T2 JF JO JA BT", "KW K1", "TY RT", "DO", "AN"
)
_BIBTEX_COLUMNS = map_columns(
    "title",
    "abstract",
    "year date",
    "author",
    "journal journaltitle booktitle",
    "author_keywords keywords",
    "@",
    "doi",
    "#",
)
_BIBTEX_TEXT_FIELDS = frozenset(" ".join(_BIBTEX_COLUMNS.values()).split()) - {"author"}
_AUTHOR_SEPARATOR_PATTERN = re.compile(r"\s+and\s+(?![^{}]{0,200}\})")  # A name in braces is one organization.
_ENCLOSED_PATTERN = re.compile(r'(?s)\A["{](.*)["}]\Z')
_ESCAPE_PATTERN = re.compile(r"\\([%&_#$])")
_PREAMBLE = r"(?:.{0,200}\n){0,12}?"
BIBTEX_PREFIX_PATTERN = rf"{_PREAMBLE}@\w+ ?\{{ ?[^\s,]*,\s*[\w-]+\s*="
TAGGED_LAYOUTS = {
    "ris": TaggedLayout(
        rf"{_PREAMBLE}TY {{1,2}}- \w.*\n+[A-Z]\w {{1,2}}-",
        r"([A-Z][A-Z0-9]) {1,2}[-–—](?: (.*))?",
        "TY",
        _RIS_COLUMNS,
        ("KW", "AU"),
        "ER",
    ),
    "refworks": TaggedLayout(
        rf"{_PREAMBLE}RT \w.*\n+(?:(?!RT )[A-Z]\w .*\n+)*?T1 ", r"([A-Z][A-Z0-9])(?: (.*))?", "RT", _RIS_COLUMNS
    ),
    "wos": TaggedLayout(
        rf"{_PREAMBLE}PT +[A-Z] *\n+[A-Z]\w ",
        r"([A-Z][A-Z0-9])(?: (.*))?",
        "PT",
        map_columns("TI", "AB", "PY EY", "AF AU", "SO", "DE ID", "DT PT", "DI", "UT"),
        ("AU", "AF"),
    ),
    "pubmed": TaggedLayout(
        rf"{_PREAMBLE}PMID- ?\d+ *\n",
        r"(?=.{4}[-–—])([A-Z]{2,4}) *[-–—](?: (.*))?",
        "PMID",
        map_columns("TI BTI", "AB OAB", "DP", "FAU AU", "JT TA", "OT MH", "PT", "AID LID", "PMID"),
    ),
    "endnote": TaggedLayout(
        rf"{_PREAMBLE}%0 \w.*\n+%",
        r"%(\S)(?: (.*))?",
        "0",
        map_columns("T", "X", "D", "A", "J B", "K", "0", "R", "M"),
        ("K",),
    ),
}


def read_bibtex(file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    """Yield the entries of a BibTeX file, with LaTeX converted to text. Entries may share a key."""
    return batch_references(file, _parse_bibtex(file, options), _BIBTEX_COLUMNS)


def _parse_bibtex(file: InputFile, options: ReadOptions) -> Iterator[tuple[int, Fields]]:
    lines, size = [], 0
    for line in iterate_lines(file, options):
        lines.append(line)
        limits.check_file_size(file.name, size := size + len(line))
    library: Any = parse_string("\n".join(lines))
    for block in library.blocks:
        entry = getattr(block, "ignore_error_block", block)
        if entry is None:
            raise tf.UserError(f"{file.name}, line {block.start_line + 1}: the entry is not valid. Check its braces.")
        if isinstance(entry, Entry):
            # The parser leaves the values of an entry with a repeated key in their quotes or braces.
            values = {
                f.key.lower(): f.value if entry is block else _ENCLOSED_PATTERN.sub(r"\1", f.value)
                for f in entry.fields
            }
            fields = {tag: [_convert_latex(value)] for tag, value in values.items() if tag in _BIBTEX_TEXT_FIELDS}
            fields["author"] = list(map(_convert_latex, _AUTHOR_SEPARATOR_PATTERN.split(values.get("author", ""))))
            for tag in ("author_keywords", "keywords"):
                fields[tag] = [text if ";" in text else text.replace(",", ";") for text in fields.get(tag, [])]
            yield block.start_line + 1, fields | {"@": [entry.entry_type], "#": [entry.key]}


def _convert_latex(text: str) -> str:
    unescaped = _ESCAPE_PATTERN.sub(r"\1", text) if "\\" in text else text
    if "\\" not in unescaped:  # The LaTeX parser is slow, and most fields have no other command.
        text = unescaped
    else:  # Exports leave % and & unescaped, and they are not a comment or a column separator there.
        text = _get_latex_converter().latex_to_text(re.sub(r"(?<!\\)([%&])", r"\\\1", text))
    return " ".join(text.replace("{", "").replace("}", "").split())


@cache
def _get_latex_converter() -> Any:
    return LatexNodes2Text()


def batch_references(
    file: InputFile, references: Iterable[tuple[int, Fields]], columns: dict[str, str] | None = None, unit: str = "line"
) -> Iterator[Batch]:
    """Yield the rows of `references`, each of which has the number of its first `unit`.

    Without `columns`, a field's tag is the name of its column.
    """
    columns = columns or map_columns(*_COLUMNS)
    records = ((f"{file.name}, {unit} {number}", _build_record(fields, columns)) for number, fields in references)
    with wrap_read_errors(file.name):
        yield from batch_records(file.name, records)


def _build_record(fields: Fields, columns: dict[str, str]) -> Record:
    record: dict[str, Cell] = {}
    for name, tags in columns.items():
        values = next((fields[tag] for tag in tags.split() if any(fields.get(tag, ()))), [])
        text = "\0".join(values).replace(f"\0{_CONTINUATION}", " ")
        if name in ("authors", "keywords"):
            record[name] = list(filter(None, map(str.strip, re.split("[\0;]", text))))
        elif name in ("year", "doi"):
            match = re.search(r"\b[12]\d{3}(?!\d)" if name == "year" else r"10\.\d+/[^\s\0]+", text)
            record[name] = match[0] if match else ""
        else:
            record[name] = text.replace("\0", " ") if name in ("title", "abstract") else text.partition("\0")[0]
    return record
