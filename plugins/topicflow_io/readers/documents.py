"""Formats with one document per file: plain text, HTML, Markdown, RTF, PDF and Word."""

import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

lazy import webencodings
lazy from markdown_it import MarkdownIt
lazy from selectolax.lexbor import LexborHTMLParser
lazy from striprtf.striprtf import rtf_to_text

import topicflow as tf

from .. import limits
from ..decoding import get_encoding, read_text
from ..files import InputFile, check_zip_size, wrap_read_errors
from ..options import ReadOptions

_EXCLUDED_TAGS = ["script", "style", "template", "noscript", "svg", "iframe", "nav", "title"]
_BLOCK_SELECTOR = (
    "address, article, aside, blockquote, br, button, caption, dd, details, div, dl, dt, figcaption, footer, form, "
    "h1, h2, h3, h4, h5, h6, header, hr, label, li, main, ol, option, p, pre, section, summary, table, td, th, tr, ul"
)
_TAG_PATTERN = re.compile(r"<(/?)([a-z][\w:-]*+)(?![^<>]*/>)")
_NON_NESTING_TAG_PATTERN = re.compile("a|area|br|col|dd|dt|hr|img|input|li|link|meta|option|p|td|th|tr|wbr")
_CHARSET_PATTERN = re.compile(rb"""(?i)<(?:meta|\?xml)\s[^<>]*?(?:charset|encoding)\s*=\s*["']?([\w-]+)""")
# In XHTML these are empty elements. An HTML parser would take the rest of the page as their content.
_SELF_CLOSED_PATTERN = re.compile(r"(?i)<(?:script|style|title|textarea|iframe|noscript|template|nav)\b[^<>]*/>")
_FRONT_MATTER_PATTERN = re.compile(r"--- *\n(?=[\w-]+:)(?:(?:[\w-]+:.*|[ \t#].*|- .*|)\n)+?(?:---|\.\.\.) *\n")
_DOCX_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_DOCX_NAMESPACE = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_DOCX_SEPARATORS = {
    f"{_DOCX_NAMESPACE}p": "\n\n",
    f"{_DOCX_NAMESPACE}br": "\n",
    f"{_DOCX_NAMESPACE}cr": "\n",
    f"{_DOCX_NAMESPACE}tab": "\t",
    f"{_DOCX_NAMESPACE}noBreakHyphen": "-",
}
_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe.


def _read_plain_text(file: InputFile, options: ReadOptions) -> str:
    text = read_text(file, options)
    if "\0" in text[:4096].rstrip("\0"):
        raise tf.UserError(f"{file.name} is not a text file. Move it, or use a glob such as 'directory/**/*.txt'.")
    return text


def _read_html(file: InputFile, options: ReadOptions) -> str:
    """Return the visible text. A `<meta>` charset has its WHATWG meaning, unless the file is Unicode."""
    prefix = file.read_prefix()
    declared = (match := _CHARSET_PATTERN.search(prefix[:4096])) and webencodings.lookup(match[1].decode())
    if declared and not options.encoding and not declared.name.startswith("utf"):
        is_unicode = get_encoding(file, replace(options, note=lambda _: None, learned={})).startswith("utf")
        options = options if is_unicode else replace(options, encoding=declared.codec_info.name)
    return extract_visible_text(file, _SELF_CLOSED_PATTERN.sub("", _read_plain_text(file, options)))


def _read_markdown(file: InputFile, options: ReadOptions) -> str:
    text = _read_plain_text(file, options)
    if front_matter := _FRONT_MATTER_PATTERN.match(text):
        text = text[front_matter.end() :]
    return extract_visible_text(file, MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def extract_visible_text(file: InputFile, html: str) -> str:
    """Return the title and the rendered text, with one line per block element."""
    _check_html_depth(file, html)
    page = LexborHTMLParser(html)
    title_node = page.css_first("head > title")
    title = " ".join(title_node.text().split()) if title_node else ""
    page.strip_tags(_EXCLUDED_TAGS)
    for node in reversed(page.css("body [hidden], body [role=navigation]")):  # Descendants before their ancestors.
        node.decompose()
    for node in page.css(_BLOCK_SELECTOR):
        node.insert_before("\n")
        node.insert_after("\n")
    text = page.body.text() if page.body else ""
    lines = [line for line in (" ".join(line.split()) for line in text.split("\n")) if line]
    return "\n".join(lines if not title or lines[:1] == [title] else [title, *lines])


def _check_html_depth(file: InputFile, html: str) -> None:
    """Raise `UserError` if the nesting exceeds `MAX_HTML_DEPTH`. Parsing time is quadratic in the depth."""
    if html.count("<") < limits.MAX_HTML_DEPTH:
        return
    open_counts: Counter[str] = Counter()
    depth = 0
    for closing_slash, tag in _TAG_PATTERN.findall(html.lower()):
        if not _NON_NESTING_TAG_PATTERN.fullmatch(tag) and not (closing_slash and open_counts[tag] == 0):
            change = -1 if closing_slash else 1
            open_counts[tag] += change
            depth += change
            if depth > limits.MAX_HTML_DEPTH:
                raise tf.UserError(f"{file.name}: HTML nesting exceeds the limit of {limits.MAX_HTML_DEPTH:,} levels.")


def _read_rtf(file: InputFile, options: ReadOptions) -> str:
    content = file.read_content()
    with wrap_read_errors(file.name):
        # RTF writes a character beyond U+FFFF as two surrogates.
        text = rtf_to_text(content.decode(options.encoding or tf.detect_encoding(content)), errors="replace")
    return text.replace("|\n", "\n").encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()


def _read_pdf(file: InputFile, options: ReadOptions) -> str:
    pdfium = _import_optional("pypdfium2", file)
    page_texts = []
    character_count = 0
    with file.open() as stream, wrap_read_errors(file.name), _PDFIUM_LOCK, pdfium.PdfDocument(stream.read()) as pdf:
        for page in pdf:
            page_texts.append(page.get_textpage().get_text_range())
            page.close()
            character_count += len(page_texts[-1])
            limits.check_document_size(file.name, character_count)
    # PDFium writes U+FFFE or U+0002 for the hyphen of a word that is broken across lines.
    return "\n\n".join(page_texts).replace("\r\n", "\n").replace("\ufffe", "").replace("\x02", "")


def _read_docx(file: InputFile, options: ReadOptions) -> str:
    docx = _import_optional("docx", file)
    with file.open() as stream, wrap_read_errors(file.name):
        check_zip_size(file.name, stream)
        body = docx.Document(stream).element.body
    for duplicate in list(body.iter(_DOCX_FALLBACK, f"{_DOCX_NAMESPACE}moveFrom")):
        duplicate.clear()
    for text_box in body.iter(f"{_DOCX_NAMESPACE}txbxContent"):  # The enclosing paragraph continues after it.
        text_box.append(text_box.makeelement(f"{_DOCX_NAMESPACE}br"))
    # Unlike `Document.paragraphs`, the element tree includes tables, text boxes and tracked insertions.
    nodes = body.iter(f"{_DOCX_NAMESPACE}t", *_DOCX_SEPARATORS)
    return "".join(_DOCX_SEPARATORS.get(node.tag) or node.text or "" for node in nodes).strip()


def _import_optional(module_name: str, file: InputFile) -> Any:
    try:
        return import_module(module_name)
    except ImportError:
        raise tf.UserError(tf.format_missing_extra(f"Reading {file.name}", "documents")) from None


TEXT_EXTRACTORS: dict[str, Callable[[InputFile, ReadOptions], str]] = {
    "text": _read_plain_text,
    "html": _read_html,
    "markdown": _read_markdown,
    "rtf": _read_rtf,
    "pdf": _read_pdf,
    "docx": _read_docx,
}
