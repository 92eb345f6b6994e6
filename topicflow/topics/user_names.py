"""The file in which users name topics. docs/topics.md gives its format."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from topicflow.artifacts.models import TopicModel
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name
from topicflow.topics.auto_names import generate_topic_names
from topicflow.topics.name_matching import NameEntry, get_signature_words, match_entries
from topicflow.topics.word_ranking import top_words
from topicflow.yaml_files import parse_yaml

NAMES_FILE = "topic_names.yaml"
NAMES_HEADER = """\
# Name a topic by typing between the quotes after `name:`. With no name here, it has an automatic one.
# Leave `words`: they keep the name on its topic when the model is retrained and the numbers change.
"""
ENTRY_KEYS = ("topic", "name", "words")
MAX_LISTED_TOPICS = 1000

_UNNAMED_ENTRIES = re.compile(rb'(?:- topic: \d+\n  name: ""\n  words: ".*"\n)*')
_TYPOGRAPHIC_QUOTES = re.compile('[“”„]([^“”„"]*)[“”"]')


@dataclass(frozen=True)
class TopicNames:
    """The automatic and user-given names of a model's topics."""

    automatic: list[str]
    """One for each topic."""
    given: dict[int, str] = field(default_factory=dict)
    """The user's names, by topic."""
    unmatched: list[NameEntry] = field(default_factory=list)
    """The user's entries that match no topic of this model."""

    @property
    def names(self) -> list[str]:
        """For each topic, the user's name or else the automatic one."""
        return [self.given.get(topic, name) for topic, name in enumerate(self.automatic)]

    @property
    def lost(self) -> list[str]:
        """The user's names that match no topic."""
        return [entry.name for entry in self.unmatched]


def resolve_names(model: TopicModel, content: bytes | None, automatic: list[str] | None = None) -> TopicNames:
    """Return the names of the topics of `model`.

    Args:
        model: The topics.
        content: The content of the names file, if there is one.
        automatic: The result of `generate_topic_names`, if it is known.

    Raises:
        UserError: `content` is not a valid names file.
    """
    entries = list(_parse_entries(content, model)) if content and not is_unnamed(content) else []
    matches = match_entries(entries, model) if any(entry.name for entry in entries) else {}
    given = {topic: entries[index].name for index, topic in matches.items()}
    unmatched = [entry for index, entry in enumerate(entries) if entry.name and index not in matches]
    return TopicNames(automatic or generate_topic_names(model), given, unmatched)


def render_names_file(model: TopicModel, given: Mapping[int, str] = {}, unmatched: Iterable[NameEntry] = ()) -> str:
    """Return a names file with the `MAX_LISTED_TOPICS` largest topics, the `given` names and `unmatched`."""
    words = get_signature_words(model)
    largest = np.argsort(-model.topic_totals, kind="stable")[:MAX_LISTED_TOPICS].tolist()
    entries = [
        NameEntry(topic, given.get(topic, ""), words[topic]) for topic in sorted({*largest, *given}) if words[topic]
    ]
    return NAMES_HEADER + "".join(
        ("- " if entry.topic is None else f"- topic: {entry.topic}\n  ")
        + f"name: {_quote_string(entry.name)}\n  words: {_quote_string(entry.words)}\n"
        for entry in [*entries, *unmatched]
    )


def is_unnamed(content: bytes) -> bool:
    """Return whether `content` is a names file as `render_names_file` writes it without any name."""
    header = NAMES_HEADER.encode()
    return content.startswith(header) and _UNNAMED_ENTRIES.fullmatch(content, len(header)) is not None


def _quote_string(text: str) -> str:
    """Return `text` as a JSON string, which is valid YAML once its unprintable characters are escaped."""
    quoted = json.dumps(text, ensure_ascii=False)
    return quoted if quoted.isprintable() else "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


def _parse_entries(content: bytes, model: TopicModel) -> Iterator[NameEntry]:
    items: Any = parse_yaml(content, NAMES_FILE) or []
    if not isinstance(items, list):
        is_mapping = isinstance(items, Mapping)
        line, (topic, name) = (items.lc.line + 1, next(iter(items.items()))) if is_mapping else (1, (None, None))
        raise UserError(f"{NAMES_FILE}:{line}: {_format_entry_help(model, topic, name)}")
    for index, item in enumerate(items):
        try:
            yield _parse_entry(item, model)
        except UserError as error:
            raise UserError(f"{NAMES_FILE}:{items.lc.item(index)[0] + 1}: {error}") from None  # type: ignore[attr-defined]


def _parse_entry(item: Any, model: TopicModel) -> NameEntry:
    if not isinstance(item, Mapping):
        raise UserError(_format_entry_help(model, None, item))
    for key in item.keys() - ENTRY_KEYS:
        raise UserError(format_unknown_name("key", key, ENTRY_KEYS))
    topic, name, words = (item.get(key) for key in ENTRY_KEYS)
    if topic is not None and not str(topic).isdecimal():
        raise UserError(f"`topic` must be a non-negative integer; it is {topic!r}")
    name = " ".join(_parse_text(name, "name").split())
    words = ", ".join(_parse_text(word, "words") for word in (words if isinstance(words, list) else [words]))
    if name and not words.strip(", "):
        raise UserError(_format_entry_help(model, topic, name))
    return NameEntry(None if topic is None else int(topic), name, words)


def _parse_text(value: Any, key: str) -> str:
    """Return a scalar as text. A plain integer converts back to what was typed; 007, 1.10 and a date do not."""
    if value is not None and not isinstance(value, str) and type(value) is not int:
        raise UserError(f'`{key}` must be text; put it in quotes, as in {key}: "1.10"')
    text = "" if value is None else str(value)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON escapes an emoji as two surrogates
    return match[1] if (match := _TYPOGRAPHIC_QUOTES.fullmatch(text)) else text


def _format_entry_help(model: TopicModel, topic: Any, name: Any) -> str:
    is_topic = type(topic) is int and 0 <= topic < model.topics
    words = ", ".join(top_words(model, 5, "relevance")[topic]) if is_topic else "football, goal, match"
    example = f"- {{name: {_quote_string(name if isinstance(name, str) else 'Sport')}, words: {_quote_string(words)}}}"
    return f"each entry needs a name and some of its topic's words, by which it follows retraining; write `{example}`"
