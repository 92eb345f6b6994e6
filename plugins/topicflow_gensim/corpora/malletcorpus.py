"""MALLET's input format: on each line, a document's id, its label and its tokens."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..vectors import Corpus
from .indexedcorpus import write_lines
from .lowcorpus import LowCorpus, format_tokens


class MalletCorpus(LowCorpus):
    """A MALLET input file. With `metadata`, each document comes with a tuple of its id and label."""

    def __init__(self, fname: Any, id2word: Mapping[int, str] | None = None, metadata: bool = False) -> None:
        self.metadata = False
        super().__init__(fname, id2word)
        self.metadata = metadata

    def line2doc(self, line: str) -> Any:
        document_id, label, *tokens = line.split()
        document = super().line2doc(" ".join(tokens))
        return (document, (document_id, label)) if self.metadata else document

    def _is_document(self, line_number: int, line: bytes) -> bool:
        return not line.isspace()

    @classmethod
    def save_corpus(  # type: ignore[override]
        cls, fname: Any, corpus: Corpus, id2word: Mapping[int, str] | None = None, metadata: bool = False
    ) -> None:
        """Write `corpus`. With `metadata`, its items are pairs of a document and a tuple of its id and label."""
        super().save_corpus(fname, corpus, id2word, has_metadata=metadata)

    @classmethod
    def _write_files(
        cls, fname: Any, corpus: Corpus, id2word: Mapping[int, str] | None, has_metadata: bool = False
    ) -> None:
        def iter_lines() -> Iterator[str]:
            for index, item in enumerate(corpus):
                document, (document_id, label) = item if has_metadata else (item, (index, "__unknown__"))
                yield f"{document_id} {label} {format_tokens(document, id2word)}"

        write_lines(fname, iter_lines())
