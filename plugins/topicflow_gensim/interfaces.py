"""The base classes of corpora and transformations."""

import numbers
from collections.abc import Iterator
from typing import Any

from .utils import SaveLoad, is_corpus


class CorpusABC(SaveLoad):
    """An iterable of documents."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError


class TransformedCorpus(CorpusABC):
    """`obj[document]` for each document of `corpus`, computed on each iteration.

    Args:
        obj: The transformation.
        corpus: The documents.
        chunksize: The documents are transformed one at a time, which is within any chunk size.
        **options: Passed to `obj.transform_document`.
    """

    def __init__(self, obj: Any, corpus: Any, chunksize: int | None = None, **options: Any) -> None:
        self.obj, self.corpus, self.chunksize, self.options = obj, corpus, chunksize, options

    def __iter__(self) -> Iterator[Any]:
        return map(self._transform_document, self.corpus)

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, docno: Any) -> Any:
        if not hasattr(self.corpus, "__getitem__"):
            raise RuntimeError(f"a {type(self.corpus).__name__} has no random access; convert it to a list")
        if isinstance(docno, numbers.Integral):
            return self._transform_document(self.corpus[docno])
        return TransformedCorpus(self.obj, self.corpus[docno], self.chunksize, **self.options)

    def _transform_document(self, document: Any) -> Any:
        # A user's subclass may define `__getitem__` alone, so only options bypass it.
        return self.obj.transform_document(document, **self.options) if self.options else self.obj[document]


class TransformationABC(SaveLoad):
    """`model[document]` transforms a sparse vector, and `model[corpus]` lazily transforms each of a stream."""

    def __getitem__(self, bow: Any) -> Any:
        return self._transform(bow)

    def transform_document(self, bow: Any) -> Any:
        """Transform one document."""
        raise NotImplementedError

    def _transform(self, bow: Any, **options: Any) -> Any:
        has_documents, bow = is_corpus(bow)
        return self._apply(bow, **options) if has_documents else self.transform_document(bow, **options)

    def _apply(self, corpus: Any, chunksize: int | None = None, **options: Any) -> TransformedCorpus:
        return TransformedCorpus(self, corpus, chunksize, **options)
