"""Masking of e-mail addresses and phone numbers. A mask has the length of its match, so text offsets stay valid."""

import re
from collections.abc import Iterator
from typing import Any

MASK_CHARACTER = "•"
_MAX_MATCH_LENGTH = 400  # characters
_MAX_LOCAL_PART_LENGTH = 64  # characters
_AT_DOMAIN = re.compile(r"(?:@|＠|%40|&#64;|\[at\] ?|\(at\) ?)[\w-]{1,63}+(?:\.[\w-]{1,63}+){0,4}\.[^\W\d_]{2,24}")
_REVERSED_LOCAL_PART = re.compile(r" ?[\w.+%'-]+")
_SEPARATOR = r"(?:[ \u00a0]?[-‐‑–/][ \u00a0]?|[ \u00a0.])"
_PHONE_FORMATS = (
    rf"(?:\+|00)[1-9](?:{_SEPARATOR}?\(?\d\)?){{7,14}}",  # international
    rf"(?:1{_SEPARATOR}?)?(?:\(\d{{3}}\){_SEPARATOR}?|\d{{3}}{_SEPARATOR})\d{{3}}{_SEPARATOR}?\d{{4}}",  # North America
    rf"(?!\d\d([./-])\d\d\1\d\d(?:\d\d)?(?![\d./-]))\(?0[1-9]\)?(?:{_SEPARATOR}?\d\)?){{7,11}}",  # with a trunk prefix
    rf"\(\d{{2,4}}\) ?\d{{3,5}}{_SEPARATOR}?\d{{4}}",  # with an area code
    r"1[3-9]\d[ -]?\d{4}[ -]?\d{4}|[6-9]\d{4}[ -]\d{5}|[6-9]\d\d \d\d \d\d \d\d",  # China, India, Spain
    r"1?[2-9]\d{9}",
    r"(?!\d\d0-[1-9]\d00)[2-9]\d\d-\d{4}",  # local, but not a range such as 500-1000
)
_PHONE_START = r"(?:(?=[(+])|(?<![\d$€£])(?<!\d[.-]))"  # not within an amount or a longer number
_PHONE = re.compile(rf"{_PHONE_START}(?:{'|'.join(_PHONE_FORMATS)})(?!\d|[.-]\d)")
_DIGIT_RUN = re.compile(r"[\d+(][\d ()\u00a0./‐‑–+-]{7,}")


def mask_text(text: str) -> str:
    """Return `text` with each character of an e-mail address or a phone number replaced by `MASK_CHARACTER`."""
    parts, position = [], 0
    for start, stop in sorted([*_find_addresses(text), *_find_phone_numbers(text)]):
        if stop > position:
            parts += [text[position:start], MASK_CHARACTER * (stop - max(start, position))]
            position = stop
    return "".join(parts) + text[position:]


def mask_range(text: str, start: int, stop: int) -> str:
    """Return `mask_text(text)[start:stop]`, in time proportional to the range."""
    margin = min(start, _MAX_MATCH_LENGTH)
    return mask_text(text[start - margin : stop + _MAX_MATCH_LENGTH])[margin : margin + stop - start]


def mask_json(value: Any) -> Any:
    """Return the JSON `value` with every string masked."""
    if isinstance(value, str):
        return mask_text(value)
    if isinstance(value, dict):
        return {mask_json(key): mask_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not (value and all(type(item) in (int, float) for item in value)):
        return list(map(mask_json, value))
    return value


def _find_addresses(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each e-mail address. The search starts from the at sign, which is much faster."""
    for domain in _AT_DOMAIN.finditer(text):
        before = text[max(0, domain.start() - _MAX_LOCAL_PART_LENGTH) : domain.start()]
        if local_part := _REVERSED_LOCAL_PART.match(before[::-1]):
            yield domain.start() - local_part.end(), domain.end()


def _find_phone_numbers(text: str) -> Iterator[tuple[int, int]]:
    for run in _DIGIT_RUN.finditer(text):
        yield from (match.span() for match in _PHONE.finditer(text, run.start(), run.end() + 2))
