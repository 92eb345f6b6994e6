"""Text files with one document per line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import topicflow as tf

from ..batches import Batch, LocatedRecord, batch_records
from ..decoding import iterate_lines
from ..files import InputFile
from ..options import ReadOptions

_BINARY_CHECK_LINES = 10
_MAX_RECORD_LINES = 100
_MAX_LINES_PER_TAG = 20
# A field's label, as in "Title: ", "- title: " or "TI  - ", or a label on a line of its own.
_FIELD_PATTERN = re.compile(
    r"""(?:- )?["']?((?i:title|abstract|authors?|date|year|source|subject|keywords|text|body|doi|pmid|isbn|issn|url"""
    r"""|author (?:information|keywords)|document type|full text|from|sent))["']?\s*(?::|=|$)|(TI|AB|AU|PY) *[ :-]"""
)
# An XML or SGML tag on a line of its own, or a field marker of the SMART collections.
_MARKUP_PATTERN = re.compile(r"</?[\w:-]+(?:\s[^<>]*)?>$|\.[A-Z](?: \d+)?$")


def strip_lines(lines: Iterable[str]) -> Iterator[str]:
    """Yield the non-blank lines without surrounding whitespace, and with spaces for no-break spaces."""
    return filter(None, (line.replace("\xa0", " ").strip() for line in lines))


def has_multiline_records(text: str) -> bool:
    """Return whether `text` is markup, or several field labels recur at the start of its lines."""
    lines = list(strip_lines(text.split("\n")))
    counts = Counter((match[1] or match[2]).lower() for match in map(_FIELD_PATTERN.match, lines) if match)
    recurring = [count for count in counts.values() if count >= max(2, len(lines) / _MAX_RECORD_LINES)]
    markup_count = len(list(filter(_MARKUP_PATTERN.match, lines)))
    return len(recurring) > 1 or markup_count > max(2, len(lines) / _MAX_LINES_PER_TAG) or text.startswith("<?xml")


def read_line_documents(file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    """Yield the non-blank lines. The id is the line number, so a blank line does not shift later ids."""
    for batch in batch_records(file.name, _iterate_line_records(file, options)):
        line_numbers = [batch.locations[row].rpartition(" ")[2] for row in range(len(batch))]
        yield replace(batch, default_ids=line_numbers, is_plain_text=True)


def _iterate_line_records(file: InputFile, options: ReadOptions) -> Iterator[LocatedRecord]:
    last_line_number = document_count = 0
    for line_number, line in enumerate(iterate_lines(file, options), 1):
        if text := line.strip():
            last_line_number = line_number
            document_count += 1
            if document_count <= _BINARY_CHECK_LINES and "\0" in text.rstrip("\0"):
                raise tf.UserError(f"{file.name} is not a text file, and not in a supported format.")
            yield f"{file.name}, line {line_number}", {"text": text}
    if blank_count := last_line_number - document_count:
        options.note(f"Blank lines in {file.name} are not documents: {blank_count:,} skipped.")
