"""Character encoding detection, shared by workflow files and input files."""

import codecs

lazy import chardet


def detect_encoding(sample: bytes, legacy_encoding: str | None = None) -> str:
    """Return the name of the Python codec for a text that contains `sample`.

    UTF-8 with a few invalid bytes, and binary data, are reported as "utf-8", so that strict decoding fails at the
    invalid byte. chardet would report a legacy encoding, which would silently corrupt every non-ASCII character.

    Args:
        sample: The bytes of a file, or a part of them. The decoded text may start with a byte-order mark.
        legacy_encoding: The encoding of text that is not Unicode, if that is known.
    """
    if _is_mostly_utf8(sample):
        return "utf-8"
    detected = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(sample), prefer_superset=True
    )
    encoding = codecs.lookup(detected["encoding"] or "utf-8").name
    return encoding if encoding.startswith("utf") else legacy_encoding or encoding


def _is_mostly_utf8(sample: bytes) -> bool:
    """Return whether `sample` is not UTF-16 or ISO-2022, and its multibyte characters outnumber errors."""
    if b"\0" in sample[:2] or b"\x1b$" in sample or sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    valid_text = sample.decode(errors="ignore")
    invalid_count = len(sample.decode(errors="replace")) - len(valid_text)
    return invalid_count <= len(valid_text) - len(valid_text.encode("ascii", errors="ignore"))
