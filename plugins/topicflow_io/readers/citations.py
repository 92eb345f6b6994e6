"""The plain-text exports of PubMed ("Abstract"), Scopus and IEEE Xplore, in which position identifies some fields."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from ..batches import Batch
from ..decoding import iterate_lines
from ..files import InputFile
from ..options import ReadOptions
from .bibliography import Fields, batch_references

_PUBMED_CITATION = r"\d+[.:] ([^.\n]+)\. ((?:19|20)\d\d)\b.*"
_PUBMED_NOTE_PATTERN = re.compile(
    r"Author information:|Collaborators:|Copyright|©|DOI:|PMCID:|PMID:|Conflict of interest|RETRACTED|\[Article in "
    r"|(?:Comment|Erratum|Update|Retraction|Republished|Expression of concern) (?:in|on|of|for|from)$"
)
_SCOPUS_CITATION = r"\(((?:19|20)\d\d)\) (.+?)(?:, (?:\d|art\.|pp?\.|Cited|\.).*)?"
_SCOPUS_FIELD_PATTERN = re.compile(r"([A-Z][A-Z ]{2,30}): (.*)")
_SCOPUS_COLUMNS = {"ABSTRACT": "abstract", "AUTHOR KEYWORDS": "keywords", "DOCUMENT TYPE": "type", "DOI": "doi"}
_MAX_SCOPUS_HEADER_LINES = 4
_IEEE_CITATION = r'(?:([^"\n]+), )?"(.{1,1000}?)," (?:in )?([^,\n]+),.*'
_IEEE_FIELD_PATTERN = re.compile(r"(Abstract|keywords|doi): \{?(.*?)(?:\},)?")

type Paragraph = tuple[int, list[str]]
"""The number of the first line, and consecutive non-blank lines."""


@dataclass(frozen=True)
class CitationLayout:
    """A plain-text export: a pattern for the start of its file, and a parser of its paragraphs."""

    prefix_pattern: str
    parse: Callable[[Iterable[Paragraph]], Iterator[tuple[int, Fields]]]

    def read(self, file: InputFile, options: ReadOptions) -> Iterator[Batch]:
        """Yield the records of `file`."""
        lines = (line.replace("\xa0", " ").strip("\ufeff \t") for line in iterate_lines(file, options))
        runs = (list(run) for has_text, run in groupby(enumerate(lines, 1), lambda item: bool(item[1])) if has_text)
        return batch_references(file, self.parse((run[0][0], [line for _, line in run]) for run in runs))


def _parse_pubmed(paragraphs: Iterable[Paragraph]) -> Iterator[tuple[int, Fields]]:
    """A record is a citation, the title, the authors, the abstract and labelled notes, and ends with its PMID."""
    start_line, texts = 0, list[str]()
    for line_number, lines in paragraphs:
        text = " ".join(lines)
        if not texts and not re.match(r"\d+[.:] ", text):
            if lines[-1].startswith("PMID:"):
                raise ValueError(f"the record that ends after line {line_number} has no numbered citation")
            continue
        start_line = start_line if texts else line_number
        is_title = len(texts) == 1 and not text.startswith("RETRACTED")
        if is_title or not _PUBMED_NOTE_PATTERN.match(lines[0]):
            texts.append(text)
        if pmid := re.match(r"PMID: (\d+)", lines[-1]):
            citation = re.match(_PUBMED_CITATION, texts[0])
            title, authors, *abstract = [*texts[1:], "", ""]
            yield start_line, {
                "title": [title],
                "abstract": [" ".join(abstract).strip()],
                "year": [texts[0]],
                "authors": re.sub(r"\(\d+\)|\.$", "", authors).split(","),
                "venue": [citation[1]] if citation else [],
                "doi": [text],
                "accession": [pmid[1]],
            }  # fmt: skip
            texts = []
    if texts:
        raise ValueError(f"the record in line {start_line} has no PMID; the file may be truncated")


def _parse_scopus(paragraphs: Iterable[Paragraph]) -> Iterator[tuple[int, Fields]]:
    """A record is the authors, the title and a citation that begins with the year, and then labelled lines."""
    start_line, fields = 0, dict[str, list[str]]()
    for line_number, lines in paragraphs:
        for index, line in enumerate(lines):
            if field := _SCOPUS_FIELD_PATTERN.fullmatch(line):
                _set_field(fields, _SCOPUS_COLUMNS.get(field[1], ""), field[2], line_number + index)
            elif index and (citation := re.fullmatch(_SCOPUS_CITATION, line)) and _follows_title(lines, index):
                if start_line:
                    yield start_line, fields
                start_line, fields = line_number, {"title": [lines[index - 1]], "year": [citation[1]]}
                fields |= {"venue": [citation[2]], "authors": re.split(r"(?<=\.), ", lines[0]) if index > 1 else []}
    if start_line:
        yield start_line, fields


def _set_field(fields: Fields, name: str, value: str, line_number: int) -> None:
    """A second abstract, or one before any title, belongs to a record whose citation was not recognized."""
    if name == "abstract" and (name in fields or "title" not in fields):
        raise ValueError(f"the abstract in line {line_number} follows no recognized citation; export RIS or CSV")
    if not any(fields.get(name, ())):
        fields[name] = [value]


def _follows_title(lines: list[str], index: int) -> bool:
    """Return whether line `index` is in a record's first paragraph, and not in a list of references."""
    return index <= _MAX_SCOPUS_HEADER_LINES and not any(line.startswith("REFERENCES:") for line in lines[:index])


def _parse_ieee(paragraphs: Iterable[Paragraph]) -> Iterator[tuple[int, Fields]]:
    """A record is a citation with the title in quotes, and then labelled lines."""
    start_line, fields = 0, dict[str, list[str]]()
    for line_number, lines in paragraphs:
        for index, line in enumerate(lines):
            if field := _IEEE_FIELD_PATTERN.fullmatch(line):
                _set_field(fields, field[1].lower(), field[2], line_number + index)
            elif citation := re.fullmatch(_IEEE_CITATION, line):
                if start_line:
                    yield start_line, fields
                details, _, doi = line[citation.end(3) :].partition("doi:")
                start_line, fields = line_number + index, {"title": [citation[2]], "venue": [citation[3]], "doi": [doi]}
                fields["year"] = re.findall(r"(?<= )(?<!pp\. )(?:19|20)\d\d(?=[,.])", details)[-1:]
                fields["authors"] = re.split(r",? and |, ", citation[1] or "")
    if start_line:
        yield start_line, fields


CITATION_LAYOUTS = {
    "pubmed-text": CitationLayout(rf"{_PUBMED_CITATION}\n(?:.*\n)*?PMID: \d", _parse_pubmed),
    "scopus-text": CitationLayout(rf"Scopus *\n+EXPORT DATE:.*\n(?:.*\n)*?{_SCOPUS_CITATION}\n", _parse_scopus),
    "ieee-text": CitationLayout(rf"{_IEEE_CITATION}\n(?:doi: .*\n)?(?:Abstract|keywords|URL): ", _parse_ieee),
}
