"""Tokenization, and helpers for streamed corpora."""

import numbers
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sized
from html.entities import name2codepoint
from itertools import batched, chain, islice, repeat
from typing import Any

import numpy as np

from .storage.encoding import trust
from .storage.files import append_extension, open_for_reading, open_path
from .storage.saveload import SaveLoad as SaveLoad
from .vectors import Corpus

open, open_file, smart_extension = open_path, open_for_reading, append_extension

_ALPHABETIC_RUN = re.compile(r"[^\W\d]+")
_HTML_ENTITY = re.compile(r"&(?:#([0-9]{1,7})|#[xX]([0-9a-fA-F]{1,6})|(\w{1,8}));")


def to_unicode(text: str | bytes, encoding: str = "utf8", errors: str = "strict") -> str:
    """Decode `text` if it is bytes."""
    return text if isinstance(text, str) else str(text, encoding, errors)


def to_utf8(text: str | bytes, errors: str = "strict", encoding: str = "utf8") -> bytes:
    """Return `text`, a string or bytes in `encoding`, as UTF-8."""
    return to_unicode(text, encoding, errors).encode()


any2unicode, any2utf8 = to_unicode, to_utf8


def deaccent(text: str | bytes) -> str:
    """Remove the nonspacing marks of `text`."""
    if (text := to_unicode(text)).isascii():
        return text
    characters = unicodedata.normalize("NFD", text)
    return unicodedata.normalize("NFC", "".join(c for c in characters if unicodedata.category(c) != "Mn"))


def simple_tokenize(text: str) -> Iterator[str]:
    """Yield the runs of letters and underscores in `text`."""
    yield from _ALPHABETIC_RUN.findall(text)


def tokenize(
    text: str | bytes,
    lowercase: bool = False,
    deacc: bool = False,
    encoding: str = "utf8",
    errors: str = "strict",
    to_lower: bool = False,
    lower: bool = False,
) -> Iterator[str]:
    """Yield the tokens of `simple_tokenize`. `lowercase`, `to_lower` and `lower` are synonyms."""
    text = to_unicode(text, encoding, errors)
    text = text.lower() if lowercase or to_lower or lower else text
    return simple_tokenize(deaccent(text) if deacc else text)


def simple_preprocess(doc: str | bytes, deacc: bool = False, min_len: int = 2, max_len: int = 15) -> list[str]:
    """Return the lowercase tokens of `min_len` to `max_len` characters that do not start with an underscore."""
    tokens = tokenize(doc, lower=True, deacc=deacc, errors="ignore")
    return [token for token in tokens if min_len <= len(token) <= max_len and token[0] != "_"]


def decode_htmlentities(text: str) -> str:
    """Replace each named or numeric entity by its code point. Invalid entities are kept."""

    def decode_entity(match: re.Match[str]) -> str:
        code = name2codepoint.get(match[3]) if match[3] else int(match[1] or match[2], 10 if match[1] else 16)
        return match[0] if code is None or code > 0x10FFFF else chr(code)

    return _HTML_ENTITY.sub(decode_entity, text)


@trust
def identity[T](p: T) -> T:
    return p


def get_random_state(seed: Any) -> np.random.RandomState:
    """Return NumPy's global generator for None, a new one for an integer, or the given `RandomState`."""
    if seed is None or seed is np.random:
        return np.random.mtrand._rand
    if isinstance(seed, numbers.Integral):
        return np.random.RandomState(int(seed))
    if isinstance(seed, np.random.RandomState):
        return seed
    raise ValueError(f"random_state must be None, an integer or a numpy.random.RandomState; it is {seed!r}")


def peek_first(items: Iterable[Any], default: Any) -> tuple[Any, Any]:
    """Return the first of `items` or `default`, and an iterable that still yields all items."""
    iterator = iter(items)
    for first in iterator:
        return first, chain([first], iterator) if iterator is items else items
    return default, items


def is_corpus(obj: Any) -> tuple[bool, Any]:
    """Return whether `obj` is a stream of sparse vectors, and `obj` or a replacement for a consumed iterator."""
    if "Corpus" in type(obj).__name__:
        return True, obj
    try:
        document, obj = peek_first(obj, None)
        if len(document):
            feature_id, weight = next(iter(document))
            int(feature_id), float(weight)
    except TypeError, ValueError:
        return False, obj
    return True, obj


def get_max_id(corpus: Corpus) -> int:
    """Return the largest id in `corpus`, or -1."""
    return max((feature_id for document in corpus for feature_id, _ in document), default=-1)


class FakeDict(SaveLoad, Mapping[int, str]):
    """Maps each id below `num_terms` to its decimal string."""

    def __init__(self, num_terms: int) -> None:
        self.num_terms = num_terms

    def __getitem__(self, token_id: int) -> str:
        if not 0 <= token_id < self.num_terms:
            raise KeyError(token_id)
        return str(token_id)

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.num_terms))

    def __len__(self) -> int:
        return self.num_terms


def dict_from_corpus(corpus: Corpus) -> FakeDict:
    """Return a `FakeDict` that covers the ids in `corpus`."""
    return FakeDict(get_max_id(corpus) + 1)


class ClippedCorpus(SaveLoad):
    """The first `max_docs` documents of `corpus`."""

    def __init__(self, corpus: Any, max_docs: int | None = None) -> None:
        self.corpus, self.max_docs = corpus, max_docs

    def __iter__(self) -> Iterator[Any]:
        return islice(self.corpus, self.max_docs)

    def __len__(self) -> int:
        return len(range(len(self.corpus))[: self.max_docs])


class SlicedCorpus(SaveLoad):
    """The documents of `corpus` at `slice_`, which is a slice or a sequence of indices."""

    def __init__(self, corpus: Any, slice_: Any) -> None:
        self.corpus, self.slice_ = corpus, slice_

    def __iter__(self) -> Iterator[Any]:
        if not isinstance(self.slice_, slice):
            return (self.corpus[index] for index in self.slice_)
        if hasattr(self.corpus, "__getitem__") and isinstance(self.corpus, Sized):
            return (self.corpus[index] for index in range(len(self.corpus))[self.slice_])  # type: ignore[index]
        return islice(self.corpus, self.slice_.start, self.slice_.stop, self.slice_.step)

    def __len__(self) -> int:
        return sum(1 for _ in self) if isinstance(self.slice_, slice) else len(self.slice_)


class RepeatCorpus(SaveLoad):
    """`reps` documents, taken from `corpus` cyclically."""

    def __init__(self, corpus: Corpus, reps: int) -> None:
        self.corpus, self.reps = corpus, reps

    def __iter__(self) -> Iterator[Any]:
        return islice(chain.from_iterable(repeat(self.corpus, self.reps)), self.reps)


class RepeatCorpusNTimes(SaveLoad):
    """All documents of `corpus`, `n` times over."""

    def __init__(self, corpus: Corpus, n: int) -> None:
        self.corpus, self.n = corpus, n

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(repeat(self.corpus, self.n))


def grouper(iterable: Iterable[Any], chunksize: int) -> Iterator[list[Any]]:
    """Yield lists of `chunksize` items. The last may be shorter."""
    return map(list, batched(iterable, int(chunksize), strict=False))


chunkize_serial = grouper


def chunkize(corpus: Iterable[Any], chunksize: int, maxsize: int = 0) -> Iterator[list[Any]]:
    """See `grouper`. No chunk is prepared in advance, which is within any `maxsize`."""
    return grouper(corpus, chunksize)


def revdict(d: Mapping[Any, Any]) -> dict[Any, Any]:
    """Swap keys and values."""
    return {value: key for key, value in d.items()}


def flatten(nested_list: Iterable[Any]) -> list[Any]:
    """Return the leaves of nested iterables. Strings are leaves."""
    parts = (flatten(x) if isinstance(x, Iterable) and not isinstance(x, str | bytes) else [x] for x in nested_list)
    return list(chain.from_iterable(parts))


def strided_windows(ndarray: Any, window_size: int) -> np.ndarray:
    """Return a view of shape (windows, window_size), or of shape (0, 0) if `ndarray` is shorter than a window."""
    if window_size > len(array := np.asarray(ndarray)):
        return np.empty((0, 0))
    return np.lib.stride_tricks.sliding_window_view(array, window_size, writeable=True)


def iter_windows(
    texts: Iterable[Any],
    window_size: int,
    copy: bool = False,
    ignore_below_size: bool = True,
    include_doc_num: bool = False,
) -> Iterator[Any]:
    """Yield the sliding windows of each text. A shorter text is skipped, or is one window."""
    for index, text in enumerate(texts):
        is_whole = len(text) < window_size and not ignore_below_size
        for view in [text] if is_whole else strided_windows(text, window_size):
            window = view.copy() if copy else view
            yield (index, window) if include_doc_num else window


def save_as_line_sentence(corpus: Iterable[Iterable[str]], filename: Any) -> None:
    """Write each document's tokens on one line, separated by spaces."""
    with open(filename, "w") as file:
        file.writelines(" ".join(tokens) + "\n" for tokens in corpus)
