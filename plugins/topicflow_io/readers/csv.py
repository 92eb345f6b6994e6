"""CSV and TSV files: dialect detection from a sample, and strict parsing with line numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import topicflow as tf

from .. import limits
from ..batches import Batch, batch_records
from ..decoding import iterate_lines
from ..files import InputFile
from ..header_detection import MAX_SHORT_NAME_LENGTH, Row, convert_rows_to_records
from ..options import Quoting, ReadOptions
from ..shards import parse_csv_shard, read_sharded

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # Does not occur in text, so that each row is one field.
_UNSPACED_SEPARATOR_PATTERN = re.compile(r"[,;]\S|[\t|]")
_QUOTED_FIELD_PATTERN = re.compile(r'[,;\t|] ?"\w|^"[^"]*"[,;\t|]\S')
_MAX_TITLE_LINES = 12
_SAMPLE_LINES = 2_000
_SAMPLE_CHARACTERS = 200_000
_QUOTING_PARAMETERS: dict[Quoting, dict[str, Any]] = {
    "double": {},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}


def read_csv(file: InputFile, options: ReadOptions) -> Iterator[Batch]:
    """Yield the rows of a delimited file. The separator and the quoting are detected unless `options` sets them."""
    _raise_field_size_limit()
    lines = iterate_lines(file, options)
    sample = _take_sample(lines)
    separator = options.separator
    if sample and (declaration := re.fullmatch(r'"?sep=(.)"?\W*', sample[0], re.IGNORECASE)):
        separator, sample[0] = separator or declaration[1], ""
    if sample and sample[0].startswith("```"):
        raise tf.UserError(f"{file.name}, line 1 is a Markdown code fence. Remove it and the closing fence.")
    if re.match(r"(?i)\s*<(?:!doctype html|html)\b", "".join(sample[:_MAX_TITLE_LINES])):
        raise tf.UserError(f"{file.name} is an HTML page, such as a login page, and not a table. Download it again.")
    separator = separator or _find_header_separator(sample, options) or _detect_separator(sample, options.quoting)
    quoting = options.quoting or _detect_quoting(sample, separator)
    rows = _parse_rows(file, chain(sample, lines), separator, quoting, options)
    records = convert_rows_to_records(rows, options, separator=separator)
    if quoting != "double" or not separator.isascii() or separator == " ":
        return batch_records(file.name, records)
    return read_sharded(file, options, records, partial(parse_csv_shard, separator=separator), has_header=True)


def is_table(file: InputFile, options: ReadOptions) -> bool:
    """Return whether the first line is a header that names the text column, or all lines have the same fields."""
    _raise_field_size_limit()
    sample = list(filter(str.strip, _take_sample(iterate_lines(file, options))))
    # Prose can also have the word "text" between commas.
    if (separator := _find_header_separator(sample[:1], options)) is not None:
        return separator != "," or bool(options.text) or ", " not in sample[0]
    separator = options.separator or _detect_separator(sample, options.quoting)
    consistency, _, field_count = _score_separator(sample, separator, options.quoting)
    if len(sample) < 2 or field_count < 2 or consistency < 0.9:
        return False
    names = sample[0].split(separator)
    is_header = all(len(name) < MAX_SHORT_NAME_LENGTH and not name.startswith(" ") for name in names)
    has_prose = any(len(cell) > MAX_SHORT_NAME_LENGTH for line in sample for cell in line.split(separator))
    return (is_header and has_prose) or (separator == "\t" and all(name.strip() for name in names[:2]))


def _raise_field_size_limit() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))


def _take_sample(lines: Iterator[str]) -> list[str]:
    sample, character_count = [], 0
    for line in lines:
        sample.append(line)
        character_count += len(line)
        if len(sample) == _SAMPLE_LINES or character_count > _SAMPLE_CHARACTERS:
            break
    return sample


def _find_header_separator(sample: list[str], options: ReadOptions) -> str | None:
    """Return the separator next to the text column's name, which is more reliable than statistics over prose."""
    for line_index, line in enumerate(filter(str.strip, sample[:_MAX_TITLE_LINES])):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if (
                len(cells) > 1
                and options.contains_text_column(cells)
                and (line_index == 0 or max(map(len, cells)) < MAX_SHORT_NAME_LENGTH)
            ):
                return separator
        if line_index == 0 and options.contains_text_column([line.strip().strip('"')]):
            return _NO_SEPARATOR
    return None


def _detect_separator(sample: list[str], quoting: Quoting | None) -> str:
    if _is_single_prose_column(sample):
        return _NO_SEPARATOR
    return max(_SEPARATORS, key=lambda separator: _score_separator(sample, separator, quoting))


def _score_separator(sample: list[str], separator: str, quoting: Quoting | None) -> tuple[float, bool, int]:
    """Return a sort key: the fraction of rows with the modal field count, whether it is a tab, and that count.

    A separator that splits fewer than half of the rows has the lowest key.
    """
    reader = _create_reader(sample, separator, quoting or _detect_quoting(sample, separator), strict=False)
    field_counts: Counter[int] = Counter()
    with suppress(csv.Error):
        field_counts.update(len(cells) for cells in reader if any(map(str.strip, cells)))
    row_count = field_counts.total()
    del field_counts[1]
    if not field_counts or 2 * field_counts.total() < row_count:
        return 0.0, False, 0
    [(modal_field_count, frequency)] = field_counts.most_common(1)
    return frequency / row_count, separator == "\t", modal_field_count


def _is_single_prose_column(sample: list[str]) -> bool:
    """Return whether one name heads lines whose separators are punctuation: spaced, and varying in count."""
    header, *lines = [line for line in sample if line.strip()] or [""]
    if re.search(f"[{_SEPARATORS}]", header) or not lines or any(map(_QUOTED_FIELD_PATTERN.search, lines)):
        return False
    counts_by_separator = ({line.count(separator) for line in lines} for separator in _SEPARATORS)
    is_irregular = all(len(counts) > 1 or counts == {0} for counts in counts_by_separator)
    return is_irregular and len(list(filter(_UNSPACED_SEPARATOR_PATTERN.search, lines))) < len(lines) / 4


def _detect_quoting(sample: list[str], separator: str) -> Quoting:
    if _is_valid_dialect(sample, separator, "double"):
        return "double"
    if any('\\"' in line for line in sample) and _is_valid_dialect(sample, separator, "backslash"):
        return "backslash"
    # Tab-separated files are often unquoted. In any other file, a stray quote is an error to report.
    return "none" if separator == "\t" and _are_quotes_literal(sample) else "double"


def _are_quotes_literal(sample: list[str]) -> bool:
    """Return whether a tab-separated sample has no evidence of quoting: a doubled quote, or mostly closed quotes."""
    fields = [field for line in sample for field in line.split("\t") if field.startswith('"')]
    closed_fields = [field for field in fields if field[1:].endswith('"')]
    return 2 * len(closed_fields) <= len(fields) and not any('""' in field[1:-1] for field in closed_fields)


def _is_valid_dialect(sample: list[str], separator: str, quoting: Quoting) -> bool:
    try:
        for _ in _create_reader(sample, separator, quoting):
            pass
    except csv.Error as error:
        is_truncated = len(sample) == _SAMPLE_LINES or sum(map(len, sample)) > _SAMPLE_CHARACTERS
        return is_truncated and "end of data" in str(error)
    return True


def _create_reader(lines: Iterable[str], separator: str, quoting: Quoting, *, strict: bool = True) -> Any:
    return csv.reader(
        (line + "\n" for line in lines),
        delimiter=separator,
        strict=strict,
        skipinitialspace=separator != " ",
        **_QUOTING_PARAMETERS[quoting],
    )


def _parse_rows(
    file: InputFile, lines: Iterable[str], separator: str, quoting: Quoting, options: ReadOptions
) -> Iterator[Row]:
    last_line, field_count, start_line = "", 0, 1
    reader = _create_reader((last_line := line for line in lines), separator, quoting)
    repaired_lines = []
    while True:
        location = f"{file.name}, line {start_line}"
        try:
            if (cells := next(reader, None)) is None:
                break
        except csv.Error as error:
            if "field limit" in str(error):
                limits.check_document_size(f"{location} (or a quote is not closed)", csv.field_size_limit() + 1)
            cells = _split_at_outer_quotes(last_line, separator)
            if reader.line_num != start_line or len(cells) != field_count:
                raise tf.UserError(
                    f"{location}: a quoted field is not closed properly ({error}). "
                    'Write a quote inside a field as "", or set `quoting: none` if quotes are literal text.'
                ) from None
            repaired_lines.append(str(start_line))
        yield Row(location, cells)
        start_line, field_count = reader.line_num + 1, len(cells) or field_count
    if repaired_lines:
        options.note(f"In {file.name}, undoubled quotes are read as text in line {tf.format_list(repaired_lines, 5)}.")


def _split_at_outer_quotes(line: str, separator: str) -> list[str]:
    """Return the fields, given that only a quote before an unspaced separator closes one. Return [] if none does."""
    escaped = re.escape(separator)
    pattern = re.compile(rf'"(.*?)"(?:{escaped}(?! )|$)|(?!")([^{escaped}]*){escaped}')
    cells, offset, line = [], 0, line + separator
    while offset < len(line):
        if not (match := pattern.match(line, offset)):
            return []
        cells.append((match[1] or match[2] or "").replace('""', '"'))
        offset = match.end()
    return cells
