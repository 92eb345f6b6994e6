"""The base class of corpora that are streamed from a file."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..interfaces import CorpusABC
from ..storage.files import append_extension, is_path, open_for_reading, open_for_writing, open_path
from ..unsupported import require_defaults
from ..utils import FakeDict, SlicedCorpus
from ..vectors import Corpus, Vector, count_ids


class IndexedCorpus(CorpusABC):
    """A file with one document per line. The offsets for random access are found on first use, not stored."""

    def __init__(self, fname: Any) -> None:
        self.fname = fname
        with self._open_at(0):
            pass

    @cached_property
    def index(self) -> Any:
        """The byte offset of each document."""
        return np.fromiter((offset for offset, _, _ in self._iter_lines()), np.int64)

    def __len__(self) -> int:
        return sum(1 for _ in self._iter_lines()) if self.index is None else len(self.index)

    def __iter__(self) -> Iterator[Any]:
        for _, line_number, line in self._iter_lines():
            try:
                yield self._parse_line(line.decode("utf-8-sig"))
            except ValueError as error:
                raise ValueError(f"{self.fname}, line {line_number}: cannot parse {line!r:.80} ({error})") from None

    def __getitem__(self, docno: Any) -> Any:
        if isinstance(docno, slice | list | np.ndarray):
            return SlicedCorpus(self, docno)
        if not isinstance(docno, numbers.Integral):
            raise ValueError(f"a corpus is indexed by an integer, a slice or a list of integers, not by {docno!r}")
        return self.docbyoffset(int(self.index[docno]))

    def docbyoffset(self, offset: int) -> Any:
        """Return the document at a byte offset."""
        with self._open_at(offset) as file:
            return self._parse_line(_to_bytes(file.readline()).decode("utf-8-sig"))

    @classmethod
    def serialize(
        cls,
        fname: Any,
        corpus: Corpus,
        id2word: Mapping[int, str] | None = None,
        index_fname: Any = None,
        progress_cnt: int | None = None,
        labels: Any = None,
        metadata: bool = False,
    ) -> None:
        """Write `corpus` to `fname`, reading it once. `progress_cnt` concerns only gensim's log."""
        require_defaults("no index file is needed for random access", index_fname=(index_fname, None))
        cls.save_corpus(fname, corpus, id2word, metadata=metadata, **({} if labels is None else {"labels": labels}))

    @classmethod
    def save_corpus(
        cls,
        fname: Any,
        corpus: Corpus,
        id2word: Mapping[int, str] | None = None,
        progress_cnt: int | None = None,
        metadata: bool = False,
        **options: Any,
    ) -> None:
        """Write `corpus` to `fname`, and the vocabulary to a file beside it if the format has one."""
        require_defaults("gensim stores the metadata as a pickle", metadata=(metadata, False))
        cls._write_files(fname, corpus, id2word, **options)
        append_extension(fname, ".index").unlink(missing_ok=True)  # gensim would trust its offsets of the old content

    @classmethod
    def _write_files(cls, fname: Any, corpus: Corpus, id2word: Mapping[int, str] | None) -> None:
        raise NotImplementedError

    def _parse_line(self, line: str) -> Vector:
        raise NotImplementedError

    def _is_document(self, line_number: int, line: bytes) -> bool:
        return not line.isspace()

    def _iter_lines(self) -> Iterator[tuple[int, int, bytes]]:
        """Yield the offset, line number and content of each document's line."""
        offset = 0
        with self._open_at(0) as file:
            for line_number, line in enumerate(map(_to_bytes, file), 1):
                if self._is_document(line_number, line):
                    yield offset, line_number, line
                offset += len(line)

    @contextmanager
    def _open_at(self, offset: int) -> Iterator[IO[Any]]:
        with open_for_reading(self.fname) as file:
            binary_file = file if is_path(self.fname) else getattr(file, "buffer", file)
            binary_file.seek(offset)
            yield binary_file


def parse_pairs(fields: Iterable[str], first_id: int = 0) -> Vector:
    """Parse fields of the form `id:weight`, whose ids start at `first_id`."""
    pairs = [(int(i) - first_id, float(weight)) for i, weight in (field.split(":") for field in fields)]
    if pairs and min(pairs)[0] < 0:
        raise ValueError(f"ids start at {first_id}")
    return pairs


def format_weight(weight: Any) -> str:
    """Return a decimal form that reads back exactly, without a fraction if `weight` is an integer."""
    return str(weight).removesuffix(".0")


def write_lines(path: Any, lines: Iterable[str]) -> None:
    with open_for_writing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def write_vocabulary(fname: Any, id2word: Mapping[int, str] | None, id_count: int) -> None:
    """Write one token per line, in id order, beside the corpus `fname`. The default tokens are the ids."""
    id2word = FakeDict(id_count) if id2word is None else id2word
    tokens = [str(id2word.get(i, "---")) for i in range(count_ids(id2word))]
    if invalid_token := next((token for token in tokens if "\n" in token), None):
        raise ValueError(f"the token {invalid_token!r:.80} contains a line break, but the file stores one per line")
    write_lines(append_extension(fname, ".vocab"), tokens)


def read_vocabulary(fname: Any, vocabulary_path: Any) -> dict[int, str]:
    """Read `vocabulary_path`, or by default the first of the usual files beside the corpus `fname`."""
    if vocabulary_path is None:
        path = Path(fname)
        candidates = append_extension(path, ".vocab"), path.with_suffix(".vocab"), path.with_name("vocab.txt")
        vocabulary_path = next((candidate for candidate in candidates if candidate.exists()), candidates[0])
    with open_path(vocabulary_path, encoding="utf-8-sig", newline="\n") as file:
        return dict(enumerate(line.rstrip() for line in file))


def _to_bytes(line: str | bytes) -> bytes:
    return line.encode() if isinstance(line, str) else line
