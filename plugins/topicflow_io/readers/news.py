"""Downloads from the news databases Nexis and Factiva, which hold many articles."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ..batches import Record
from ..date_parsing import is_date
from .lines import strip_lines

_NEXIS_START = r"(?:\d+ of \d+ DOCUMENTS?|Dokument \d+ von \d+)"
_END = r"(?:End of Document|Do[ck]umento? (?=\w*\d{8})[A-Z0-9]\w{19,24})"
_LENGTH = r"(?:(?i:length|länge): *|WC\s+)?\d[\d,.]* (?i:words|wörter|mots|palabras)"
_EVIDENCE_PATTERNS = [
    re.compile(rf"(?m)^[ \t]*(?:{pattern})[ \t]*$") for pattern in (f"{_NEXIS_START}|{_END}", f"{_LENGTH}|Body")
]
_START_PATTERN, _END_PATTERN, _LENGTH_PATTERN = map(re.compile, (_NEXIS_START, _END, _LENGTH))
_WEEKDAY = r"(?i:\w+(?:day|tag|dag|di)|mittwoch|dimanche)"
_DATE_PATTERN = re.compile(
    rf"(?:PD\s+)?(?:{_WEEKDAY},? )?(\d\d?\.? (?:de )?\w+ (?:de )?\d{{4}}|\w+\.? \d\d?, \d{{4}})"
    rf"(?:,? {_WEEKDAY}\b.*|, .*| \d\d?:\d\d.*)?"
)
_FIELD_PATTERN = re.compile(r"(?i)(section|byline|length|dateline|highlight|rubrik|autor|länge|source): *(.*)")
_FOOTER_PATTERN = re.compile(
    r"(?i:load-date|publication-type):.*|(?:LANGUAGE|SUBJECT|GRAPHIC|URL|UPDATE):.*|Classification|Graphic"
)
_COPYRIGHT_PATTERN = re.compile(r"(?i)(?:CY\s+)?\(?(?:copyright|©|\(c\))\W.*|all rights reserved\.?")
_FACTIVA_TAG_PATTERN = re.compile(
    r"(SE|HD|BY|CR|WC|PD|ET|SN|SC|ED|PG|VOL|LA|CY|LP|TD|CT|RF|CO|IN|NS|RE|IPC|IPD|PUB)(?:\s+(.*))?"
)
_EDITION_PATTERN = re.compile(r"(?i)\bedition\b")
_MAX_HEADER_LINES = 25


def is_news_download(text: str) -> bool:
    """Return whether `text` has a boundary between articles, and a line of an article's header."""
    has_keyword = any(keyword in text for keyword in ("Document", "DOCUMENT", "Dokument"))
    return has_keyword and all(pattern.search(text.replace("\xa0", " ")) for pattern in _EVIDENCE_PATTERNS)


def split_articles(lines: Iterable[str]) -> Iterator[Record]:
    """Yield each article's headline and body as `text`, with its date, source, section and byline."""
    article: list[str] = []
    is_numbered = False
    for line in strip_lines(lines):
        is_start = _START_PATTERN.fullmatch(line)
        if not (is_start or _END_PATTERN.fullmatch(line)):
            article.append(line)
            continue
        if article and (is_numbered or not is_start):  # A cover page precedes the first numbered article.
            yield _parse_article(article, is_numbered=is_numbered)
        article, is_numbered = [], bool(is_start)
    if article and (is_numbered or any(map(_LENGTH_PATTERN.fullmatch, article))):  # Otherwise, a search summary.
        yield _parse_article(article, is_numbered=is_numbered)


def _parse_article(lines: list[str], *, is_numbered: bool) -> Record:
    if {"HD", "WC"} <= {line.split()[0] for line in lines[:_MAX_HEADER_LINES]}:
        return _parse_tagged_article(lines)
    length_index = next((index for index, line in enumerate(lines) if _LENGTH_PATTERN.fullmatch(line)), -1)
    is_factiva = length_index >= 0 and lines[length_index][0].isdigit()
    if "Body" in lines and not is_numbered and not is_factiva:
        body_start = lines.index("Body") + 1
    elif is_factiva:
        following = list(enumerate(lines))[length_index : length_index + 12]
        body_start = 1 + next((i for i, line in following if _COPYRIGHT_PATTERN.fullmatch(line)), length_index + 2)
    else:
        body_start = length_index + 1
        while body_start < len(lines) and _FIELD_PATTERN.fullmatch(lines[body_start]):
            body_start += 1
    header, body = lines[max(0, body_start - _MAX_HEADER_LINES) : body_start], lines[body_start:]
    body = body[: next((index for index, line in enumerate(body) if _FOOTER_PATTERN.fullmatch(line)), len(body))]
    fields = {match[1].lower(): match[2] for match in map(_FIELD_PATTERN.fullmatch, header) if match}
    date_index = _find_date_line(header)
    before, after = ["", "", *header[:date_index]], [*header[date_index + 1 :], "", ""]
    if is_factiva:
        titles, source = before[:-1], next(line for line in after if not re.match(r"\d\d?:\d\d", line))
        fields["byline"] = next((line for line in titles if line.startswith("By ")), "")
        titles = [line for line in titles if line != fields["byline"]]
    elif is_numbered:
        plain = [line for line in after if line and not _FIELD_PATTERN.fullmatch(line)]
        # An edition such as "Edition 1;" continues on the next line.
        pairs = pairwise(["", *plain])
        titles = [line for previous, line in pairs if not (_EDITION_PATTERN.search(line) or previous.endswith(";"))]
        source = before[-1]
    else:
        titles, source = before[-2:-1], before[-1]
    body = [fields.get("highlight", ""), *(line for line in body if not _COPYRIGHT_PATTERN.fullmatch(line))]
    return _build_record(titles, body, header[date_index] if header else "", source, fields)


def _find_date_line(header: list[str]) -> int:
    """Return the index of the last full date, or else of the last line with a year, as for a monthly magazine."""
    indices = [
        index
        for index, line in enumerate(header)
        if re.search(r"\b(?:19|20)\d\d\b", line) and not (_COPYRIGHT_PATTERN.match(line) or _FIELD_PATTERN.match(line))
    ]
    return max(indices, key=lambda index: (bool(_DATE_PATTERN.fullmatch(header[index])), index), default=0)


def _parse_tagged_article(lines: list[str]) -> Record:
    tagged: dict[str, list[str]] = {}
    values: list[str] = []
    for line in lines:
        if (match := _FACTIVA_TAG_PATTERN.fullmatch(line)) and match[1] not in tagged and not _is_prose(match, tagged):
            values = tagged[match[1]] = [match[2] or ""]
        else:
            values.append(line)
    date, source, section, byline = (" ".join(tagged.get(tag, [])).strip() for tag in ("PD", "SN", "SE", "BY"))
    body = tagged.get("LP", []) + tagged.get("TD", [])
    return _build_record(tagged.get("HD", []), body, date, source, {"section": section, "byline": byline})


def _is_prose(match: re.Match[str], tagged: dict[str, list[str]]) -> bool:
    """Return whether a line of the body merely starts with a word such as IN. An index term has a colon."""
    return "LP" in tagged and match[1] in ("IN", "BY", "RE", "CO", "LA", "ET") and " : " not in (match[2] or " : ")


def _build_record(titles: list[str], body: list[str], date_line: str, source: str, fields: dict[str, str]) -> Record:
    match = _DATE_PATTERN.fullmatch(date_line)
    return {
        "text": "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in (titles, body)))),
        "date": match[1] if match else date_line if is_date(date_line) else "",
        "source": source,
        "section": fields.get("section", ""),
        "byline": fields.get("byline", ""),
    }
