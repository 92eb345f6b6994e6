"""Corpora of raw text, which are also the base classes of users' own text corpora."""

import os
import random
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ..interfaces import CorpusABC
from ..parsing import preprocessing
from ..storage.encoding import trust
from ..storage.files import is_path, open_for_reading, open_path
from ..utils import deaccent, simple_tokenize
from .dictionary import Dictionary

type Filters = Iterable[Callable[[Any], Any]]

_CHARACTER_FILTERS: Filters = (preprocessing.lower_to_unicode, deaccent, preprocessing.strip_multiple_whitespaces)
_TOKEN_FILTERS: Filters = (preprocessing.remove_short_tokens, preprocessing.remove_stopword_tokens)
for _function in (*_CHARACTER_FILTERS, simple_tokenize, *_TOKEN_FILTERS):
    trust(_function)


class TextCorpus(CorpusABC):
    """A file with one text per line, as sparse vectors. A subclass overrides `getstream` or `get_texts`.

    Args:
        input: A path or a seekable file.
        dictionary: By default, one is built from `input`.
        metadata: Yield each document with a tuple that holds its line index.
        character_filters: Applied to each text. By default they lowercase it and remove accents.
        tokenizer: By default `simple_tokenize`.
        token_filters: Applied to each list of tokens. By default they remove short tokens and stop words.
    """

    def __init__(
        self,
        input: Any = None,
        dictionary: Dictionary | None = None,
        metadata: bool = False,
        character_filters: Filters | None = None,
        tokenizer: Callable[[str], Any] | None = None,
        token_filters: Filters | None = None,
    ) -> None:
        self.input, self.metadata, self.tokenizer = input, False, tokenizer or simple_tokenize
        self.character_filters = list(_CHARACTER_FILTERS if character_filters is None else character_filters)
        self.token_filters = list(_TOKEN_FILTERS if token_filters is None else token_filters)
        self.length: int | None = None
        self.init_dictionary(dictionary)
        self.metadata = metadata

    def init_dictionary(self, dictionary: Dictionary | None) -> None:
        """Use `dictionary`, or build one from the texts if it is None."""
        self.dictionary = Dictionary() if dictionary is None else dictionary
        if dictionary is None and self.input is not None:
            texts = self.get_texts()
            self.dictionary.add_documents((tokens for tokens, _ in texts) if self.metadata else texts)
            self.length = self.dictionary.num_docs

    def __iter__(self) -> Iterator[Any]:
        if self.metadata:
            return ((self.dictionary.doc2bow(tokens), metadata) for tokens, metadata in self.get_texts())
        return map(self.dictionary.doc2bow, self.get_texts())

    def __len__(self) -> int:
        if self.length is None:
            self.length = sum(1 for _ in self.get_texts())
        return self.length

    def getstream(self) -> Iterator[Any]:
        """Yield the raw texts."""
        with open_for_reading(self.input) as file:
            if not is_path(self.input):
                file.seek(0)
            yield from file

    def preprocess_text(self, text: Any) -> Any:
        for step in *self.character_filters, self.tokenizer, *self.token_filters:
            text = step(text)
        return text

    def get_texts(self) -> Iterator[Any]:
        """Yield each document's tokens."""
        for index, tokens in enumerate(map(self.preprocess_text, self.getstream())):
            yield (tokens, (index,)) if self.metadata else tokens

    def sample_texts(self, n: int, seed: int | None = None, length: int | None = None) -> Iterator[Any]:
        """Yield the tokens of `n` random documents among the first `length`, by default all, in the corpus's order."""
        length = len(self) if length is None else length
        if not 0 <= n <= length:
            raise ValueError(f"n must be from 0 to the {length} documents of the corpus; it is {n}")
        indices = set((random if seed is None else random.Random(seed)).sample(range(length), n))
        for index, text in zip(range(length), self.getstream(), strict=False):
            if index in indices:
                indices.remove(index)
                yield self.preprocess_text(text)
        if indices:
            raise ValueError(f"length is {length}, but the corpus has fewer documents")


class TextDirectoryCorpus(TextCorpus):
    """The files under the directory `input`, in sorted order. Each is a document, or each of its lines.

    Args:
        min_depth: The fewest subdirectories between `input` and a file.
        max_depth: The most.
        pattern: A regular expression that the start of a file's name must match.
        exclude_pattern: One that it must not match.
        lines_are_documents: Whether each line is a document.
        encoding: The encoding of the files.
        **kwargs: The filters and the tokenizer of `TextCorpus`.
    """

    def __init__(
        self,
        input: Any,
        dictionary: Dictionary | None = None,
        metadata: bool = False,
        min_depth: int = 0,
        max_depth: int | None = None,
        pattern: str | None = None,
        exclude_pattern: str | None = None,
        lines_are_documents: bool = False,
        encoding: str = "utf-8",
        **kwargs: Any,
    ) -> None:
        self.min_depth, self.max_depth, self.pattern, self.exclude_pattern = (
            min_depth,
            max_depth,
            pattern,
            exclude_pattern,
        )
        self.lines_are_documents, self.encoding = lines_are_documents, encoding
        super().__init__(input, dictionary, metadata, **kwargs)

    def __len__(self) -> int:
        """Count anew each time, since the attributes that select the files may be changed."""
        self.length = sum(1 for _ in (self.getstream() if self.lines_are_documents else self.iter_filepaths()))
        return self.length

    def iter_filepaths(self) -> Iterator[str]:
        """Yield the path of each selected file."""
        for directory, subdirectories, names in Path(self.input).walk(on_error=_raise_error):
            depth = len(directory.relative_to(self.input).parts)
            subdirectories[:] = sorted(subdirectories) if self.max_depth is None or depth < self.max_depth else []
            for name in sorted(names) if depth >= self.min_depth else ():
                is_excluded = self.exclude_pattern and re.match(self.exclude_pattern, name)
                if re.match(self.pattern or "", name) and not is_excluded and (directory / name).is_file():
                    yield os.fspath(directory / name)

    def getstream(self) -> Iterator[str]:
        for path in self.iter_filepaths():
            with open_path(path, encoding=self.encoding) as file:
                try:
                    yield from map(str.strip, file if self.lines_are_documents else [file.read()])
                except UnicodeDecodeError as error:
                    raise ValueError(f"{path} is not in the encoding {self.encoding!r}: {error.reason}") from None


def _raise_error(error: OSError) -> None:
    raise error
