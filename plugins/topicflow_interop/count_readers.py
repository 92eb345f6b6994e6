"""Parsers for LDA-C, UCI bag-of-words and Matrix Market files."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
lazy import pyarrow.compute as pc

import topicflow as tf

from .coo_builder import CooBuilder, is_valid_count, is_valid_index
from .line_parser import LineReader, cast_to_numpy, check_all, strip_lines

CountFormat = Literal["lda-c", "uci", "matrix-market"]

_HEADER_NUMBER = re.compile(r"[0-9]{1,18}")
_LDA_C_LINE = re.compile(r"\s*+(?:[0-9]{1,9}(?:\s++[0-9]++:[^\s:]++)*+\s*+)?")
_MATRIX_MARKET_BANNER = re.compile(
    r"%%matrixmarket\s+matrix\s+coordinate\s+(real|double|(?:unsigned-)?integer|pattern)\s+general\s*", re.IGNORECASE
)


class _ParsedCounts(NamedTuple):
    builder: CooBuilder
    document_count: int
    word_count: int


def parse_counts(file_name: str, lines: Iterator[str], format: CountFormat | None) -> tuple[tf.Csr, CountFormat]:
    """Parse a count file.

    Args:
        file_name: The name to use in error messages.
        lines: The file's lines.
        format: The file's format, or None to detect it from the first line.

    Returns:
        The counts, of shape (documents, words), and the format.

    Raises:
        UserError: If the file is malformed or has no documents.
    """
    if (first_line := next(lines, None)) is None:
        raise tf.UserError(f"{file_name} is empty")
    format = format or _detect_format(first_line)
    builder, document_count, word_count = _PARSERS[format](LineReader(file_name, chain([first_line], lines)))
    if not document_count:
        raise tf.UserError(f"{file_name} has no documents")
    return builder.build_matrix(document_count, word_count), format


def _detect_format(first_line: str) -> CountFormat:
    if first_line.startswith("%"):
        return "matrix-market"
    return "lda-c" if ":" in first_line or first_line.strip() == "0" else "uci"


def _parse_lda_c(reader: LineReader) -> _ParsedCounts:
    """Parse one document per line: its number of distinct words, then `word:count` pairs with zero-based words."""
    builder, document_count = CooBuilder(reader.file_name), 0
    expected = "the number of distinct words, then exactly that many word:count pairs, each value from 0 to 2^31 - 1"
    for is_nonblank, pair_counts, words, counts in reader.parse_chunks(_parse_lda_c_chunk, expected):
        rows = np.arange(document_count, document_count + len(pair_counts))
        line_indices = np.arange(reader.line_number - len(is_nonblank), reader.line_number)[is_nonblank]
        if (shifted_rows := rows[rows != line_indices]).size:
            raise tf.UserError(f"{reader.file_name}, line {shifted_rows[0] + 1} is blank; write an empty document as 0")
        builder.add_entries(np.repeat(rows, pair_counts), words, counts)
        document_count += len(pair_counts)
    return _ParsedCounts(builder, document_count, builder.column_count)


def _parse_lda_c_chunk(chunk: list[str]) -> tuple[tf.Array, tf.Array, tf.Array, tf.Array]:
    """Return a mask of the non-blank lines, the number of pairs on each, and the words and counts of all pairs."""
    check_all(all(map(_LDA_C_LINE.fullmatch, chunk)))
    is_nonblank = np.array([bool(line.strip()) for line in chunk])
    pair_counts = np.array([line.count(":") for line in chunk])[is_nonblank]
    values = _parse_table([" ".join(chunk).replace(":", " ")], 2 * pair_counts.sum() + len(pair_counts)).ravel()
    line_offsets = tf.compute_offsets(2 * pair_counts + 1)[:-1]
    words, counts = np.delete(values, line_offsets).reshape(-1, 2).T
    check_all(values[line_offsets] == pair_counts)
    check_all(is_valid_index(words) & is_valid_count(counts))
    return is_nonblank, pair_counts, words, counts


def _parse_uci(reader: LineReader) -> _ParsedCounts:
    """Parse three header lines, then `document word count` lines with one-based indices."""
    return _parse_coordinates(reader, _parse_header(reader, line_count=3), has_counts=True)


def _parse_matrix_market(reader: LineReader) -> _ParsedCounts:
    """Parse a banner, comments and a header line, then `document word count` lines with one-based indices."""
    (line,) = reader.read_lines(1)
    if not (banner := _MATRIX_MARKET_BANNER.fullmatch(line)):
        raise reader.create_error(1, line, "'%%MatrixMarket matrix coordinate real general' (or integer, or pattern)")
    return _parse_coordinates(reader, _parse_header(reader, line_count=1), has_counts=banner[1].lower() != "pattern")


def _parse_header(reader: LineReader, line_count: int) -> list[int]:
    """Return the numbers of documents, words and entries, skipping blank lines and comments."""
    header: list[str] = []
    while len(header) < line_count and (lines := reader.read_lines(1)):
        header += [line for line in lines if line.strip() and not line.startswith("%")]
    fields = " ".join(header).split()
    if len(fields) != 3 or not all(map(_HEADER_NUMBER.fullmatch, fields)):
        line_number = reader.line_number - len(header[1:])
        raise reader.create_error(line_number, " ".join(fields), "the numbers of documents, words and entries")
    return list(map(int, fields))


def _parse_coordinates(reader: LineReader, header: list[int], has_counts: bool) -> _ParsedCounts:
    document_count, word_count, entry_count = header

    def parse_chunk(chunk: list[str]) -> tuple[tf.Array, tf.Array, tf.Array]:
        table = _parse_table(chunk, 3 if has_counts else 2)
        rows, columns = table[:, 0] - 1, table[:, 1] - 1
        counts = table[:, 2] if has_counts else np.ones(len(table))
        check_all(is_valid_index(rows, document_count) & is_valid_index(columns, word_count) & is_valid_count(counts))
        return rows, columns, counts

    expected = f"a document from 1 to {document_count}, a word from 1 to {word_count}"
    if has_counts:
        expected += " and a count from 0 to 2^31 - 1"
    builder = CooBuilder(reader.file_name)
    for entries in reader.parse_chunks(parse_chunk, expected):
        builder.add_entries(*entries)
    if len(builder) != entry_count:
        raise tf.UserError(
            f"{reader.file_name} declares {entry_count:,} entries but has {len(builder):,}; it may be truncated"
        )
    return _ParsedCounts(builder, document_count, word_count)


def _parse_table(chunk: list[str], field_count: int) -> tf.Array:
    """Return the numbers on the non-blank lines, with shape (lines, field_count)."""
    fields = pc.ascii_split_whitespace(strip_lines(chunk))
    check_all(cast_to_numpy(fields.value_lengths(), "int64") == field_count)
    return cast_to_numpy(fields.flatten(), "float64").reshape(-1, field_count) if field_count else np.zeros(0)


_PARSERS = {"lda-c": _parse_lda_c, "uci": _parse_uci, "matrix-market": _parse_matrix_market}
