"""Matching, deduplication and formatting of column names."""

import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

import topicflow as tf

TEXT_COLUMN_NAMES = ("text", "body", "content", "contents", "full_text", "fulltext")
ID_COLUMN_NAMES = ("id", "_id", "doc_id", "docid")


@lru_cache(maxsize=4_096)
def normalize_name(name: str) -> str:
    """Return `name` in NFKC and case-folded, with whitespace collapsed and format characters removed."""
    visible = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """Find a column by name, ignoring case and spacing unless there is an exact match.

    Args:
        name: The requested name.
        columns: The available column names.

    Returns:
        The matching element of `columns`, or None if there is none.
    """
    columns = list(columns)
    if name in columns:
        return name
    normalized = normalize_name(name)
    return next((column for column in columns if normalize_name(column) == normalized), None)


def find_first_column(names: Iterable[str], columns: Collection[str]) -> str | None:
    """Return the element of `columns` that matches the earliest of `names`, or None if none does."""
    return next(filter(None, (match_column(name, columns) for name in names)), None)


def deduplicate_names(names: list[str]) -> list[str]:
    """Return `names` with the suffixes `_2`, `_3`, ... on repeated non-empty names."""
    seen: set[str] = set()
    unique_names = []
    for name in names:
        candidate, count = name, 1
        while name and candidate in seen:
            count += 1
            candidate = f"{name}_{count}"
        seen.add(candidate)
        unique_names.append(candidate)
    return unique_names


def format_names(names: Iterable[str], max_count: int = 12) -> str:
    """Format up to `max_count` names for a message, each quoted and truncated to 80 characters."""
    return tf.format_list((repr(name if len(name) <= 80 else name[:77] + "...") for name in names), max_count)
