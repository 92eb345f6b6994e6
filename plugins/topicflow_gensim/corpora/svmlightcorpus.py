"""The format of SVMlight: on each line, a label and then `id:weight` pairs with one-based ids."""

from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

from ..vectors import Corpus, Vector
from .indexedcorpus import IndexedCorpus, format_weight, parse_pairs, write_lines


class SvmLightCorpus(IndexedCorpus):
    """An SVMlight file. If `store_labels`, iterating fills `labels`. Comments and `qid` are skipped."""

    def __init__(self, fname: Any, store_labels: bool = True) -> None:
        super().__init__(fname)
        self.store_labels = store_labels
        self.labels: list[str] = []

    def __iter__(self) -> Iterator[Vector]:
        if self.store_labels:
            self.labels = [line.split(None, 1)[0].decode("utf-8-sig") for _, _, line in self._iter_lines()]
        return super().__iter__()

    def line2doc(self, line: str) -> tuple[Vector, str]:
        label, *fields = line.partition("#")[0].split()
        return parse_pairs((field for field in fields if not field.startswith("qid:")), first_id=1), label

    @staticmethod
    def doc2line(doc: Any, label: Any = 0) -> str:
        return " ".join([str(label), *(f"{i + 1}:{format_weight(weight)}" for i, weight in doc)]) + "\n"

    def _parse_line(self, line: str) -> Vector:
        return self.line2doc(line)[0]

    def _is_document(self, line_number: int, line: bytes) -> bool:
        return bool(line.partition(b"#")[0].strip())

    @classmethod
    def _write_files(cls, fname: Any, corpus: Corpus, id2word: Mapping[int, str] | None, labels: Any = False) -> None:
        has_labels = labels is not False and labels is not None
        rows = zip(corpus, labels if has_labels else repeat(0), strict=has_labels)
        write_lines(fname, (cls.doc2line(document, label).rstrip() for document, label in rows))
