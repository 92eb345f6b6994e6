"""The UCI bag-of-words format: Matrix Market's entries after a header of three lines."""

from collections.abc import Mapping
from typing import Any

from ..vectors import Corpus
from .dictionary import Dictionary
from .indexedcorpus import read_vocabulary, write_vocabulary
from .mmcorpus import MmCorpus


class UciCorpus(MmCorpus):
    """A UCI file, and its vocabulary as `id2word`."""

    _HEADER_FORMAT = "{}\n{}\n{}\n"

    def __init__(self, fname: Any, fname_vocab: Any = None) -> None:
        super().__init__(fname)
        self.id2word = read_vocabulary(fname, fname_vocab)

    def create_dictionary(self) -> Dictionary:
        return Dictionary.from_corpus(self, self.id2word)

    @classmethod
    def _write_files(cls, fname: Any, corpus: Corpus, id2word: Mapping[int, str] | None) -> None:
        super()._write_files(fname, corpus, id2word)
        write_vocabulary(fname, id2word, MmCorpus(fname).num_terms)
