"""The map from training rows to documents."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from topicflow.artifacts.arrays import Array, compute_offsets, gather_ranges
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.strings import Strings


class Rows(Artifact, stored_name="topicflow.Rows"):
    """The document that each row of `Tokens`, a `Bow` or a model comes from.

    A long document has several rows, its passages. A duplicate uses those of its original; any rows of its own only
    add weight in training.
    """

    ids: Strings
    """The id of every document, including duplicates and empty documents."""
    document: Array
    """int32, ascending: the document index of each row."""
    original: Array
    """int32: for each document, the index of the first one with the same text, which is usually its own."""
    spans: Array | None = None
    """int64, rows x 2: each row's start and end in its document's text, in characters. None means entire texts."""

    @classmethod
    def from_ids(cls, ids: Strings) -> Rows:
        """Return the map with one row per document."""
        documents = np.arange(len(ids), dtype=np.int32)
        return cls(ids=ids, document=documents, original=documents)

    @classmethod
    def concat(cls, parts: Iterable[Rows]) -> Rows:
        """Return the map of the documents of all `parts`, in order."""
        parts = list(parts)
        shifted = list(zip(parts, compute_offsets([len(part.ids) for part in parts]).tolist(), strict=False))
        spans = [part.spans for part in parts if part.spans is not None]
        return cls(
            ids=Strings.concat(part.ids for part in parts),
            document=np.concatenate([part.document + offset for part, offset in shifted]),
            original=np.concatenate([part.original + offset for part, offset in shifted]),
            spans=np.concatenate(spans) if len(spans) == len(parts) else None,
        )

    @cached_property
    def row_offsets(self) -> Array:
        """Document d's own rows are `row_offsets[d]:row_offsets[d + 1]`."""
        return compute_offsets(np.bincount(self.document, minlength=len(self.ids)))

    def get_document_rows(self, documents: ArrayLike | None = None) -> tuple[Array, Array]:
        """Return the rows that represent `documents` (by default all), and the offsets that group them by document."""
        originals = self.original if documents is None else self.original[np.asarray(documents, np.int64)]
        return gather_ranges(self.row_offsets, originals)

    def get_text(self, corpus: Corpus, row: int) -> str:
        """Return the part of a document of `corpus` that `row` covers."""
        text = corpus.texts[int(self.document[row])]
        return text if self.spans is None else text[slice(*self.spans[row])]

    def sum_by_document(self, values: Array) -> Array:
        """Return, for each document, the sum of `values` (one per row) over the rows that represent it."""
        return np.bincount(self.document, values, len(self.ids))[self.original]

    def select_documents(self, documents: ArrayLike) -> tuple[Rows, Array]:
        """Return the map for the documents at these indices, and the previous index of each of its rows."""
        documents = np.asarray(documents, np.int64)
        _, first_indices, groups = np.unique(self.original[documents], return_index=True, return_inverse=True)
        originals = np.sort(first_indices)
        rows, offsets = self.get_document_rows(documents[originals])
        selected = Rows(
            ids=self.ids.take(documents),
            document=np.repeat(originals, np.diff(offsets)).astype(np.int32),
            original=first_indices[groups].astype(np.int32),
            spans=None if self.spans is None else self.spans[rows],
        )
        return selected, rows

    def format_summary(self) -> str:
        return f"{len(self):,} rows of {len(self.ids):,} documents"

    def __len__(self) -> int:
        return len(self.document)
