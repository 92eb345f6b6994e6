"""The format of LDA-C: on each line, the number of distinct words and then `id:count` pairs."""

from collections.abc import Mapping
from typing import Any

from ..vectors import Corpus, Vector
from .indexedcorpus import IndexedCorpus, format_weight, parse_pairs, read_vocabulary, write_lines, write_vocabulary


class BleiCorpus(IndexedCorpus):
    """An LDA-C file, and its vocabulary as `id2word`."""

    def __init__(self, fname: Any, fname_vocab: Any = None) -> None:
        super().__init__(fname)
        self.id2word = read_vocabulary(fname, fname_vocab)

    def line2doc(self, line: str) -> Vector:
        pair_count, *fields = line.split()
        if int(pair_count) != len(fields):
            raise ValueError(f"the line declares {pair_count} pairs, but has {len(fields)}")
        return parse_pairs(fields)

    _parse_line = line2doc

    @classmethod
    def _write_files(cls, fname: Any, corpus: Corpus, id2word: Mapping[int, str] | None) -> None:
        max_id = -1

        def format_document(document: Any) -> str:
            nonlocal max_id
            pairs = [(i, weight) for i, weight in document if weight]
            max_id = max(max_id, max(pairs, default=(-1,))[0])
            return " ".join([str(len(pairs)), *(f"{i}:{format_weight(weight)}" for i, weight in pairs)])

        write_lines(fname, map(format_document, corpus))
        write_vocabulary(fname, id2word, max_id + 1)
