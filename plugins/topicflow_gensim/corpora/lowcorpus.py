"""The list-of-words format of GibbsLDA++: the number of documents, then each document's tokens on one line."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from ..parsing.preprocessing import split_on_space
from ..storage.encoding import trust
from ..utils import revdict
from ..vectors import Corpus
from .indexedcorpus import IndexedCorpus, write_lines


class LowCorpus(IndexedCorpus):
    """A list-of-words file. By default, `id2word` numbers its tokens in sorted order."""

    def __init__(
        self,
        fname: Any,
        id2word: Mapping[int, str] | None = None,
        line2words: Callable[..., Any] = trust(split_on_space),  # noqa: B008
    ) -> None:
        super().__init__(fname)
        self.line2words, self.use_wordids = line2words, False
        self.id2word = id2word or dict(enumerate(sorted({token for document in self for token, _ in document})))
        self.num_terms, self.num_docs, self.use_wordids = len(self.id2word), len(self), True

    @property
    def id2word(self) -> Mapping[int, str]:
        return self._id2word

    @id2word.setter
    def id2word(self, id2word: Mapping[int, str]) -> None:
        self._id2word, self.word2id = id2word, revdict(id2word)

    def line2doc(self, line: str) -> list[tuple[Any, int]]:
        counts = Counter(self.line2words(line)).items()
        return [(self.word2id[w], n) for w, n in counts if w in self.word2id] if self.use_wordids else list(counts)

    def _parse_line(self, line: str) -> list[tuple[Any, int]]:
        return self.line2doc(line)

    def _is_document(self, line_number: int, line: bytes) -> bool:
        return line_number > 1

    @classmethod
    def _write_files(cls, fname: Any, corpus: Corpus, id2word: Mapping[int, str] | None) -> None:
        lines = [format_tokens(document, id2word) for document in corpus]
        write_lines(fname, [str(len(lines)), *lines])


def format_tokens(document: Any, id2word: Mapping[int, str] | None) -> str:
    """Return each token as many times as the integer part of its weight, separated by spaces."""
    get_token = str if id2word is None else id2word.__getitem__
    return " ".join(get_token(i) for i, weight in document for _ in range(int(weight)))
