"""Documents as word counts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import issparse

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.protocols import SupportsConcat, SupportsSelectWords, SupportsTake
from topicflow.artifacts.row_map import Rows
from topicflow.artifacts.sparse import Csr
from topicflow.artifacts.strings import Strings
from topicflow.errors import UserError
from topicflow.formatting import format_count


class Bow(Artifact, SupportsConcat, SupportsTake, SupportsSelectWords, stored_name="topicflow.Bow"):
    """A bag of words: `counts` is rows x vocabulary, int32, or float32 if any count is fractional."""

    rows: Rows
    vocabulary: Strings
    counts: Csr

    @classmethod
    def of(cls, counts: Any, vocabulary: Iterable[str] | None = None, ids: Iterable[str] | None = None) -> Bow:
        """Build a bag of words with one row per document.

        Args:
            counts: Documents x words, sparse or dense.
            vocabulary: The word of each column. By default "0", "1", ...
            ids: The id of each row. By default "0", "1", ...

        Raises:
            UserError: A count is outside [0, 2^31), or the shapes disagree.
        """
        counts = counts if isinstance(counts, np.ndarray) or issparse(counts) else np.asarray(counts)
        if counts.ndim != 2 or counts.dtype.kind not in "biuf":
            raise UserError("counts must be a matrix of numbers, with a row for each document")
        matrix = Csr.of(np.asarray(counts) if isinstance(counts, np.ndarray) else counts)
        if not (is_valid := (matrix.data >= 0) & (matrix.data < 2**31)).all():
            entry = int(np.argmin(is_valid))
            location = f"row {matrix.get_entry_rows()[entry]}, column {matrix.indices[entry]}"
            raise UserError(f"the count in {location} is {matrix.data[entry]}; counts must be from 0 to 2^31 - 1")
        integers = matrix.data.astype(np.int32)
        matrix = matrix.replace(data=integers if (integers == matrix.data).all() else matrix.data.astype(np.float32))
        row_ids = Strings.of(map(str, range(len(matrix)) if ids is None else ids))
        words = Strings.of(map(str, range(matrix.columns) if vocabulary is None else vocabulary))
        if (len(row_ids), len(words)) != matrix.shape:
            raise UserError(f"counts has shape {matrix.shape}, but there are {len(row_ids)} ids and {len(words)} words")
        return cls(rows=Rows.from_ids(row_ids), vocabulary=words, counts=matrix)

    @classmethod
    def concat(cls, parts: Iterable[Bow]) -> Bow:
        """Concatenate `parts`, whose vocabularies must all be prefixes of the longest one."""
        parts = list(parts)
        rows, counts = Rows.concat(part.rows for part in parts), Csr.concat(part.counts for part in parts)
        return cls(rows=rows, vocabulary=max((part.vocabulary for part in parts), key=len), counts=counts)

    def take(self, documents: ArrayLike) -> Bow:
        rows, row_indices = self.rows.select_documents(documents)
        return self.replace(rows=rows, counts=self.counts.take(row_indices))

    def select_words(self, words: Array) -> Bow:
        return self.replace(vocabulary=self.vocabulary.take(words), counts=Csr.of(self.counts.matrix[:, words]))

    def get_alignment(self) -> dict[str, Strings]:
        return {"documents": self.rows.ids, "vocabulary": self.vocabulary}

    def format_summary(self) -> str:
        sizes = *self.counts.shape, round(float(self.counts.data.sum()))
        return ", ".join(map(format_count, sizes, ("row", "word", "token"), strict=True))
