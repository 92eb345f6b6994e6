"""The Matrix Market coordinate format: a header, then `document word weight` lines, one-based and by document."""

import shutil
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any

import numpy as np

import topicflow as tf

from ..storage.files import open_for_writing
from ..vectors import Corpus, Vector, count_ids
from .indexedcorpus import IndexedCorpus, format_weight

_CHUNK_BYTES = 1 << 20
_ENTRY = np.dtype([("document", np.int64), ("word", np.int64), ("weight", np.float64)])


class MmCorpus(IndexedCorpus):
    """A Matrix Market file with a row for each document, and the header's `num_docs`, `num_terms` and `num_nnz`."""

    _HEADER_FORMAT = "%%MatrixMarket matrix coordinate real general\n{} {} {}\n"

    def __init__(self, fname: Any) -> None:
        super().__init__(fname)
        fields: list[bytes] = []
        with self._open_at(0) as file:
            self._body_offset = self._header_line_count = 0
            while len(fields) < 3 and (line := file.readline()):
                if b"%%matrixmarket" in line.lower() and not {b"coordinate", b"general"} <= {*line.lower().split()}:
                    raise ValueError(f"{fname} is not a general coordinate matrix: {line!r:.80}")
                fields += line.removeprefix(BOM_UTF8).partition(b"%")[0].split()
                self._body_offset, self._header_line_count = self._body_offset + len(line), self._header_line_count + 1
        if fields and (len(fields) != 3 or not all(map(bytes.isdigit, fields))):
            raise ValueError(
                f"{fname}, line {self._header_line_count}: expected the numbers of documents, words and entries"
            )
        self.num_docs, self.num_terms, self.num_nnz = map(int, fields or [b"0"] * 3)

    def __str__(self) -> str:
        return f"MmCorpus({self.num_docs} documents, {self.num_terms} features, {self.num_nnz} non-zero entries)"

    def __len__(self) -> int:
        return self.num_docs

    def __iter__(self) -> Iterator[Vector]:
        document: Vector = []
        document_number, entry_count = 1, 0
        for _, entries in self._iter_chunks():
            pairs = list(zip((entries["word"] - 1).tolist(), entries["weight"].tolist(), strict=True))
            starts = np.flatnonzero(np.diff(entries["document"], prepend=0))
            bounds = pairwise([*starts.tolist(), len(pairs)])
            for number, (start, stop) in zip(entries["document"][starts].tolist(), bounds, strict=True):
                for _ in range(number - document_number):
                    yield document
                    document = []
                document_number = number
                document += pairs[start:stop]
            entry_count += len(pairs)
        if entry_count < self.num_nnz:
            raise ValueError(f"{self.fname} declares {self.num_nnz:,} entries but has {entry_count:,}; it is truncated")
        if self.num_docs:
            yield document
        yield from map(list, repeat((), self.num_docs - document_number))

    @cached_property
    def index(self) -> Any:
        """The byte offset of each document's first entry, or -1 if it has none."""
        offsets, chunk_offset = np.full(self.num_docs, -1), self._body_offset
        for lines, entries in self._iter_chunks():
            line_offsets = chunk_offset + tf.compute_offsets(list(map(len, lines)))
            documents, first_entries = np.unique(entries["document"] - 1, return_index=True)
            entry_offsets = line_offsets[:-1][[not line.isspace() for line in lines]]
            is_new = offsets[documents] < 0
            offsets[documents[is_new]], chunk_offset = entry_offsets[first_entries[is_new]], line_offsets[-1]
        return offsets

    def docbyoffset(self, offset: int) -> Vector:
        document: Vector = []
        if offset >= 0:
            with self._open_at(offset) as file:
                first_number = None
                for number, word, weight in filter(None, map(bytes.split, file)):
                    if (first_number := first_number or int(number)) != int(number):
                        break
                    document.append((int(word) - 1, float(weight)))
        return document

    def _iter_chunks(self) -> Iterator[tuple[list[bytes], tf.Array]]:
        """Yield consecutive lines of the body, and the entries on them."""
        line_number, min_document = self._header_line_count + 1, 1
        with self._open_at(self._body_offset) as file:
            while lines := file.readlines(_CHUNK_BYTES):
                if (entries := self._parse_entries(lines, min_document)) is None:
                    raise self._create_error(lines, line_number, min_document)
                yield lines, entries
                line_number, min_document = line_number + len(lines), entries["document"].max(initial=min_document)

    def _parse_entries(self, lines: list[bytes], min_document: int) -> tf.Array | None:
        """Return the entries on `lines`, or None if one is malformed, out of range or out of order."""
        try:
            entries = (
                np.zeros(0, _ENTRY) if all(map(bytes.isspace, lines)) else np.loadtxt(lines, _ENTRY, None, ndmin=1)
            )
        except ValueError:
            return None
        is_sorted = (np.diff(entries["document"], prepend=min_document, append=max(self.num_docs, 1)) >= 0).all()
        return entries if is_sorted and ((entries["word"] > 0) & (entries["word"] <= self.num_terms)).all() else None

    def _create_error(self, lines: list[bytes], line_number: int, min_document: int) -> ValueError:
        index = 0
        while (entries := self._parse_entries([lines[index]], min_document)) is not None:
            index, min_document = index + 1, entries["document"].max(initial=min_document)
        return ValueError(
            f"{self.fname}, line {line_number + index}: expected a document from {min_document} to {self.num_docs}, "
            f"a word from 1 to {self.num_terms} and a weight, but found {lines[index]!r:.80}"
        )

    @classmethod
    def _write_files(cls, fname: Any, corpus: Corpus, id2word: Mapping[int, str] | None) -> None:
        document_count, word_count, entry_count = 0, 0 if id2word is None else count_ids(id2word), 0
        with tempfile.TemporaryFile() as body:  # the header precedes the entries that it counts
            for document_count, document in enumerate(corpus, 1):
                pairs = sorted(pair for pair in map(tuple, document) if pair[1])
                body.write("".join([f"{document_count} {i + 1} {format_weight(w)}\n" for i, w in pairs]).encode())
                word_count, entry_count = max(word_count, pairs[-1][0] + 1 if pairs else 0), entry_count + len(pairs)
            body.seek(0)
            with open_for_writing(fname) as file:
                file.write(cls._HEADER_FORMAT.format(document_count, word_count, entry_count).encode())
                shutil.copyfileobj(body, file)
