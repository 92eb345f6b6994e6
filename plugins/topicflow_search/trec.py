"""Readers for query and relevance judgment files, and the TREC run format."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

import topicflow as tf
lazy from topicflow_io import read_lines, read_records

type Judgments = dict[str, dict[str, int]]  # the grade by query id and document id, both TREC-encoded

_QUERY_ID_COLUMNS = ("id", "_id", "qid", "query_id")
_QUERY_TEXT_COLUMNS = ("text", "query", "question", "title")
_QRELS_QUERY_COLUMNS = ("query", "qid", "query_id")
_QRELS_DOCUMENT_COLUMNS = ("document", "doc", "docid", "docno", "doc_id", "document_id", "corpus_id", "id")
_QRELS_GRADE_COLUMNS = ("relevance", "rel", "grade", "score", "label")
_QRELS_LINE = re.compile(r"\s*(\S+)\s+(?:Q?[\d.]+|ITER)\s+(\S+)\s+(-?\d+)\s*", re.IGNORECASE)
_TREC_TOPIC = re.compile(r"<num>\s*(?:Number:)?([^<]*).*?<title>\s*(?:Topic:)?([^<]*)", re.DOTALL)
_SMART_RECORD = re.compile(r"^\.I +(\S+).*?^\.W$(.*?)(?=^\.[A-Z]\b|\Z)", re.DOTALL | re.MULTILINE)


class _QueryRecord(NamedTuple):
    location: str
    """The file name and line, for error messages."""
    id: str
    text: str


def read_queries(path: Path, note: Callable[[str], object]) -> dict[str, str]:
    """Return the query texts by id. If the file has no ids, they are 1, 2, and so on.

    Args:
        path: A table, a TREC topics file, SMART records, or a text file with one query per line.
        note: Receives the reader's notices.

    Raises:
        UserError: If the file has no queries, or an id is empty, duplicated or ambiguous.
    """
    queries: dict[str, str] = {}
    for location, query_id, text in _read_query_records(path, note):
        if not query_id:
            raise tf.UserError(f"{location}: the query has no id")
        if query_id in queries:
            raise tf.UserError(f"{location}: the query id {query_id!r} is used twice; query ids must be unique")
        queries[query_id] = text
    if not queries:
        raise tf.UserError(f"{path.name} contains no queries")
    return queries


def _read_query_records(path: Path, note: Callable[[str], object]) -> list[_QueryRecord]:
    notices: list[str] = []  # forwarded only if the file is a table with a header
    rows = read_records(path, notices.append, expect=_QUERY_ID_COLUMNS + _QUERY_TEXT_COLUMNS)
    columns = [name for name in rows[0][1] if any(record.get(name) for _, record in rows)] if rows else []
    if columns == ["text"]:
        return _parse_query_lines(path, [(location, record.get("text", "").strip()) for location, record in rows])
    if len(columns) == 2 and re.search(r"\d", columns[0]):  # no header, as in MS MARCO
        headerless_rows = read_records(path, note, header=False)
        if "column2" in headerless_rows[0][1]:
            return [
                _QueryRecord(location, record["column1"].strip(), record["column2"].strip())
                for location, record in headerless_rows
            ]
    for notice in notices:
        note(notice)
    return [
        _QueryRecord(
            location,
            _get_field(record, _QUERY_ID_COLUMNS, location, default=str(row_number)),
            _get_field(record, _QUERY_TEXT_COLUMNS, location),
        )
        for row_number, (location, record) in enumerate(rows, 1)
    ]


def _parse_query_lines(path: Path, lines: list[tuple[str, str]]) -> list[_QueryRecord]:
    """Parse (location, line) pairs as TREC topics, SMART records, `id<TAB>text` lines, or plain queries."""
    if lines[0][1].startswith("<top>"):
        topics = _TREC_TOPIC.findall(" ".join(line for _, line in lines))
        return [_QueryRecord(path.name, query_id.strip(), title.strip()) for query_id, title in topics]
    if lines[0][1].startswith(".I "):
        records = _SMART_RECORD.findall("\n".join(line for _, line in lines))
        return [_QueryRecord(path.name, query_id.lstrip("0"), " ".join(text.split())) for query_id, text in records]
    if all(re.match(r"\S+\t", line) for _, line in lines):
        return [_QueryRecord(location, *line.split("\t", 1)) for location, line in lines]
    if len(lines) > 2 and all(re.match(r"\d+[.:),]?\s", line) for _, line in lines):
        raise tf.UserError(
            f"every line of {path.name} begins with a number; if it is the query id, follow it with a tab, "
            "and otherwise use a table with the columns id and text"
        )
    return [_QueryRecord(location, str(number), line) for number, (location, line) in enumerate(lines, 1)]


def read_judgments(path: Path, note: Callable[[str], object]) -> Judgments:
    """Return the relevance grades by query id and document id. The ids are encoded by `encode_trec_id`.

    Args:
        path: A table, or a file of TREC `query 0 document grade` lines.
        note: Receives the reader's notices.

    Raises:
        UserError: If a line is malformed, an id is empty, or a grade is not an integer or contradicts an earlier one.
    """
    judgments: Judgments = {}
    for location, query_id, document_id, grade_text in _iterate_judgment_records(path, note):
        if not (query_id and document_id):
            raise tf.UserError(f"{location}: the {'document' if query_id else 'query'} id is empty")
        if not re.fullmatch(r"-?\d{1,9}(\.0*)?([eE]\+?0+)?", grade_text):
            raise tf.UserError(f"{location}: the grade {grade_text!r} is not an integer")
        grade, grades = int(float(grade_text)), judgments.setdefault(encode_trec_id(query_id), {})
        if (previous_grade := grades.setdefault(encode_trec_id(document_id), grade)) != grade:
            raise tf.UserError(
                f"{location}: query {query_id!r} and document {document_id!r} have grade {grade}, "
                f"but an earlier line gives grade {previous_grade}"
            )
    return judgments


def _iterate_judgment_records(path: Path, note: Callable[[str], object]) -> Iterator[tuple[str, str, str, str]]:
    """Yield the location, query id, document id and unparsed grade of each judgment."""
    raw_lines = [] if {".parquet", ".xlsx"} & set(path.suffixes) else list(read_lines(path))
    lines = [
        (f"{path.name}, line {number}", line)
        for number, line in enumerate(raw_lines, 1)
        if line.strip() and not line.lstrip().startswith("#")
    ]
    if lines and _QRELS_LINE.fullmatch(lines[0][1]):
        for location, line in lines:
            if not (match := _QRELS_LINE.fullmatch(line)):
                raise tf.UserError(f"{location}: expected a query id, 0, a document id and an integer grade")
            yield location, match[1], match[2], match[3]
        return
    columns = _QRELS_QUERY_COLUMNS + _QRELS_DOCUMENT_COLUMNS + _QRELS_GRADE_COLUMNS
    for location, record in read_records(path, note, expect=columns):
        query_id = _get_field(record, _QRELS_QUERY_COLUMNS, location)
        document_id = _get_field(record, _QRELS_DOCUMENT_COLUMNS, location)
        # The grade defaults to 1 only with two columns: an unrecognized third column might hold the grades.
        grade = _get_field(record, _QRELS_GRADE_COLUMNS, location, default="1" if len(record) == 2 else None)
        yield location, query_id, document_id, grade


def _get_field(record: dict[str, str], names: tuple[str, ...], location: str, default: str | None = None) -> str:
    """Return the value of the first of `names` in `record`, ignoring letter case and the choice of word separator."""
    fields = {re.sub("[ -]", "_", name.strip().lower()): value for name, value in record.items()}
    if (value := next((fields[name] for name in names if name in fields), default)) is None:
        raise tf.UserError(f"{location}: expected a column named {' or '.join(names)}; found {tf.format_list(record)}")
    return value.strip()


def encode_trec_id(identifier: str) -> str:
    """Return `identifier` with whitespace percent-encoded, because whitespace separates the fields of TREC files."""
    return re.sub(r"\s", lambda match: quote(match[0]), identifier)


def format_run_lines(query_id: str, hits: Iterable[tuple[str, float]], tag: str) -> Iterator[str]:
    """Yield a `query Q0 document rank score tag` line for each (document id, score) in `hits`.

    trec_eval ignores the rank and orders equal scores by id, so a tied score is written as the next lower float32.
    """
    query_id, tag, max_score = encode_trec_id(query_id), encode_trec_id(tag), np.float32(np.inf)
    for rank, (document_id, score) in enumerate(hits, 1):
        written_score = min(np.float32(score), max_score)
        max_score = np.nextafter(written_score, np.float32(-np.inf))
        yield f"{query_id} Q0 {encode_trec_id(document_id)} {rank} {written_score!s} {tag}\n"
