"""E-mail messages and mailboxes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
lazy from email import message_from_bytes
lazy from email.errors import HeaderParseError
lazy from email.header import decode_header
lazy from email.utils import parsedate_to_datetime

lazy import webencodings

import topicflow as tf

from .. import limits
from ..batches import Record
from ..files import InputFile, wrap_read_errors
from ..options import ReadOptions
from .documents import extract_visible_text

# RFC 4155: "From ", the sender and a date. Archives often fail to escape body lines that merely start with "From ".
SEPARATOR_PATTERN = r"From (?:\S.{0,200} )?[A-Z][a-z]{2},? (?:[A-Z][a-z]{2} +\d\d?|\d\d? \w{3} \d{4}) +\d\d?:\d\d"
# A message has a sender and a header that only mail software writes. A memo may also start with From and Subject.
_TRANSPORT_HEADERS = "message-id|received|return-path|delivered-to|mime-version|content-type|content-transfer-encoding"
HEADERS_PATTERN = "".join(rf"(?=(?:.+\n)*?(?i:{names}): )" for names in ("from", _TRANSPORT_HEADERS)) + r"[\w-]+: "
_SEPARATOR = re.compile(f"(?:\xef\xbb\xbf)?{SEPARATOR_PATTERN}".encode("latin-1"))
_ESCAPED_SEPARATOR = re.compile(rb">+From ")
# Pipermail puts this line before each further part, and a description in place of each attachment.
_PIPERMAIL_PATTERN = re.compile(
    r"(?m)^[> ]*-{14} next part -{14}$"
    r"|^[> ]*An? [\w -]{1,60} (?:was|is) scrubbed\.\.\."
    r"(?:\n[> ]*(?:Name|Type|Size|Desc|From|Subject|Date|(?i:url)) ?:.*)*"
)


def read_messages(file: InputFile, options: ReadOptions) -> Iterator[Record]:
    """Yield the subject and body, date and sender of each message of a mailbox, or of a single message."""
    lines: list[bytes] = []
    size, is_mailbox = 0, False
    with file.open() as stream, wrap_read_errors(file.name):
        blocks = iter(lambda: stream.readline(limits.MAX_DOCUMENT_BYTES + 1), b"")
        for line in (line for block in blocks for line in block.splitlines(keepends=True)):
            if (is_mailbox or not b"".join(lines[:9]).strip()) and _SEPARATOR.match(line):
                if is_mailbox:
                    yield _parse_message(file, b"".join(lines), options)
                lines, size, is_mailbox = [], 0, True
            else:
                lines.append(line[1:] if is_mailbox and _ESCAPED_SEPARATOR.match(line) else line)
                limits.check_message_size(file.name, size := size + len(line))
        yield _parse_message(file, b"".join(lines).removeprefix(b"\xef\xbb\xbf"), options)


def _parse_message(file: InputFile, content: bytes, options: ReadOptions) -> Record:
    message = message_from_bytes(content)
    subject, sender = (_decode_header(message.get(name, ""), options) for name in ("subject", "from"))
    text = "\n\n".join(filter(None, [subject, *_iterate_texts(file, message, options)]))
    date = ""
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(str(message.get("date", ""))).isoformat()
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "next part" in text or "scrubbed..." in text:
        text = _PIPERMAIL_PATTERN.sub("", text).strip()
    return {"text": text, "date": date, "sender": sender}


def _iterate_texts(file: InputFile, part: Any, options: ReadOptions) -> Iterator[str]:
    """Yield the text of each inline part, and of only one of several alternatives, preferably the plain one."""
    if part.get_content_disposition() == "attachment":
        return
    if part.get_content_type() == "multipart/alternative" and part.is_multipart():
        children = sorted(part.get_payload(), key=lambda child: child.get_content_type() != "text/plain")
        yield next(filter(None, ("\n\n".join(_iterate_texts(file, child, options)) for child in children)), "")
    elif part.is_multipart():
        for child in part.get_payload():
            yield from _iterate_texts(file, child, options)
    elif part.get_content_type() in ("text/plain", "text/html") or part.get_content_maintype() == "multipart":
        text = _decode(part.get_payload(decode=True), part.get_content_charset(), options)
        yield extract_visible_text(file, text) if part.get_content_subtype() == "html" else text.strip()


def _decode_header(value: Any, options: ReadOptions) -> str:
    with suppress(HeaderParseError):
        words = decode_header(value)
        value = "".join(word if isinstance(word, str) else _decode(word, label, options) for word, label in words)
    return " ".join(str(value).split())


def _decode(content: bytes, label: str | None, options: ReadOptions) -> str:
    """Decode as a mail client does: by the WHATWG meaning of `label`, with invalid bytes replaced."""
    if options.encoding or label == "us-ascii" or not (encoding := webencodings.lookup(label or "")):
        return content.decode(options.encoding or tf.detect_encoding(content), "replace")
    return webencodings.decode(content, encoding)[0]
