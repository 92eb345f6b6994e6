"""Formatting of the phrases that errors and notices share."""

import re
from collections.abc import Iterable
lazy import difflib

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def format_unknown_name(category: str, name: object, choices: Iterable[str]) -> str:
    """Return a message that `name` is not a valid `category`, with the closest of `choices` or else all of them."""
    choices = list(choices)
    folded = {choice.casefold(): choice for choice in choices}
    if closest := difflib.get_close_matches(str(name).casefold(), folded, n=1):
        return f"unknown {category} {name!r}; did you mean {folded[closest[0]]!r}?"
    labels = [repr(choice) if "," in choice else choice for choice in choices]
    alternatives = f"the choices are {format_list(labels, 30)}" if choices else "there are none"
    return f"unknown {category} {name!r}; {alternatives}"


def format_list(items: Iterable[object], max_items: int = 5) -> str:
    """Return the first `max_items` items joined by commas, followed by the number of remaining ones."""
    names = [str(item) for item in items]
    remainder = f" and {len(names) - max_items:,} more" if len(names) > max_items else ""
    return ", ".join(names[:max_items]) + remainder


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`: `1 topic`, `1,000 topics`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_missing_extra(feature: str, extra: str) -> str:
    """Return a message that `feature` needs the optional dependencies `extra`, with the install command."""
    return f'{feature} needs the `{extra}` extra: in topicflow\'s directory, run `pip install ".[{extra}]"`'


def escape_control_characters(text: object) -> str:
    """Return `text` with control characters written as escape sequences, so that a terminal does not execute them."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))
