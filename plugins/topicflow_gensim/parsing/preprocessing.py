"""Filters from string to string, and their default chain. STOPWORDS is topicflow's English list, not gensim's."""

import glob
import re
import string
from collections.abc import Callable, Container, Iterable
from pathlib import Path

from topicflow_text import get_default_stop_words

from ..utils import to_unicode
from .porter import PorterStemmer

type Text = str | bytes

STOPWORDS = get_default_stop_words("en")

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]+")
_TAG = re.compile(r"<[^>]+>")
_LETTER_DIGIT_BOUNDARY = re.compile(r"(?<=[a-z])(?=[0-9])|(?<=[0-9])(?=[a-z])")


def remove_stopword_tokens(tokens: Iterable[str], stopwords: Container[str] | None = None) -> list[str]:
    """Drop the tokens in `stopwords`, by default STOPWORDS. The comparison is case-sensitive."""
    stopwords = STOPWORDS if stopwords is None else stopwords
    return [token for token in tokens if token not in stopwords]


def remove_short_tokens(tokens: Iterable[str], minsize: int = 3) -> list[str]:
    return [token for token in tokens if len(token) >= minsize]


def remove_stopwords(s: Text, stopwords: Container[str] | None = None) -> str:
    return " ".join(remove_stopword_tokens(to_unicode(s).split(), stopwords))


def strip_short(s: Text, minsize: int = 3) -> str:
    return " ".join(remove_short_tokens(to_unicode(s).split(), minsize))


def strip_punctuation(s: Text) -> str:
    """Replace each run of ASCII punctuation by a space."""
    return _PUNCTUATION.sub(" ", to_unicode(s))


def strip_tags(s: Text) -> str:
    """Remove everything from `<` to the next `>`."""
    head, bracket, tail = to_unicode(s).rpartition(">")  # searching the tail would take quadratic time
    return _TAG.sub("", head + bracket) + tail


def strip_numeric(s: Text) -> str:
    return re.sub("[0-9]+", "", to_unicode(s))


def strip_non_alphanum(s: Text) -> str:
    """Replace each character other than a letter, digit or underscore by a space."""
    return re.sub(r"\W", " ", to_unicode(s))


def strip_multiple_whitespaces(s: Text) -> str:
    return re.sub(r"\s+", " ", to_unicode(s))


def split_alphanum(s: Text) -> str:
    """Insert a space between a lowercase ASCII letter and a digit."""
    return _LETTER_DIGIT_BOUNDARY.sub(" ", to_unicode(s))


def split_on_space(s: Text) -> list[str]:
    return [token for token in to_unicode(s).strip().split(" ") if token]


def lower_to_unicode(text: Text, encoding: str = "utf8", errors: str = "strict") -> str:
    return to_unicode(text, encoding, errors).lower()


def stem_text(text: Text) -> str:
    """Replace each whitespace-separated token by its lowercase Porter stem."""
    return PorterStemmer().stem_sentence(to_unicode(text))


stem = stem_text

DEFAULT_FILTERS: list[Callable[[str], str]] = [
    lower_to_unicode,
    strip_tags,
    strip_punctuation,
    strip_multiple_whitespaces,
    strip_numeric,
    remove_stopwords,
    strip_short,
    stem_text,
]


def preprocess_string(s: Text, filters: Iterable[Callable[[str], str]] = DEFAULT_FILTERS) -> list[str]:
    """Apply `filters` in order, and split the result at whitespace."""
    text = to_unicode(s)
    for apply_filter in filters:
        text = apply_filter(text)
    return text.split()


def preprocess_documents(docs: Iterable[Text]) -> list[list[str]]:
    return list(map(preprocess_string, docs))


def read_file(path: str) -> bytes:
    return Path(path).read_bytes()


def read_files(pattern: str) -> list[bytes]:
    """Return the content of each file that matches the glob `pattern`, in sorted order."""
    return list(map(read_file, sorted(glob.glob(pattern))))  # noqa: PTH207
