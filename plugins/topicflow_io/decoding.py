"""Streaming decoding of a file into blocks or lines of text."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain, islice

import topicflow as tf

from . import limits
from .files import InputFile
from .options import ReadOptions

_BLOCK_BYTES = 1 << 20
_ENCODING_HINT = (
    "If it is text, name its encoding with the `encoding` option (cp1251, gbk, utf-16-le...) or save it as UTF-8."
)


def get_encoding(file: InputFile, options: ReadOptions) -> str:
    """Return `options.encoding`, or else detect it from the first block and the next one that is not ASCII."""
    if options.encoding:
        return options.encoding
    blocks = file.iterate_blocks(_BLOCK_BYTES)
    sample = next(blocks, b"") + b"".join(islice((block for block in blocks if not block.isascii()), 1))
    inherited = options.get_remembered("options", {}).get("encoding", "utf")
    remembered = options.get_remembered("encoding") if inherited.lower().startswith("utf") else inherited
    encoding = tf.detect_encoding(sample, remembered)
    if not encoding.startswith("utf") and options.learned.get("encoding") is None:
        options.learned["encoding"] = encoding
        options.note(f"{file.name} is not UTF-8, and is read as {encoding}. Set `encoding` to override.")
    return encoding


def iterate_text_blocks(file: InputFile, options: ReadOptions) -> Iterator[str]:
    """Yield the text in blocks, with line endings translated to line feeds and without a byte-order mark.

    Raises:
        UserError: If the encoding is unknown, or the file is binary or has bytes that are invalid in its encoding.
    """
    encoding = get_encoding(file, options)
    decoder = io.IncrementalNewlineDecoder(_create_decoder(encoding), translate=True)
    line_number = 1
    for block_index, block in enumerate(chain(file.iterate_blocks(_BLOCK_BYTES), [b""])):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            line_number += block.count(b"\n", 0, getattr(error, "start", 0))
            raise tf.UserError(
                f"{file.name}, line {line_number}: this is not {encoding} text. {_ENCODING_HINT}"
            ) from None
        if not block_index and "\0" in text[:4096].rstrip("\0").partition("\n")[0]:
            raise tf.UserError(f"{file.name}: the content is binary data. {_ENCODING_HINT}")
        line_number += text.count("\n")
        if text:
            yield text if block_index else text.removeprefix("\ufeff")


def iterate_lines(file: InputFile, options: ReadOptions) -> Iterator[str]:
    """Yield the lines without line endings. Raise `UserError` if one exceeds the document size limit."""
    fragments: list[str] = []
    line_number = 1
    for block in iterate_text_blocks(file, options):
        *lines, remainder = block.split("\n")
        if lines:
            lines[0] = "".join([*fragments, lines[0]])
            fragments.clear()
        yield from lines
        line_number += len(lines)
        fragments.append(remainder)
        limits.check_document_size(f"{file.name}, line {line_number}", sum(map(len, fragments)))
    if last_line := "".join(fragments):
        yield last_line


def read_text(file: InputFile, options: ReadOptions) -> str:
    """Return the whole text. Raise `UserError` if it exceeds the document size limit."""
    blocks = []
    for block in iterate_text_blocks(file, options):
        blocks.append(block)
        limits.check_document_size(file.name, sum(map(len, blocks)))
    return "".join(blocks)


def _create_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)  # Also rejects codecs that are not text encodings, such as zlib.
    except LookupError, ValueError:
        raise tf.UserError(f"There is no encoding named {encoding!r}. Try utf-8, cp1252 or shift_jis.") from None
    return codecs.getincrementaldecoder(encoding)()
