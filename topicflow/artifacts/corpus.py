"""Documents as the user supplied them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pyarrow as pa

from topicflow.artifacts.arrays import Array, compute_shard_bounds
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.protocols import SupportsConcat, SupportsTake
from topicflow.artifacts.strings import Strings
from topicflow.artifacts.table import ArrowTable, concat_tables, take_rows
from topicflow.errors import UserError
from topicflow.formatting import format_count

SHARD_BYTES = 4 << 20


class Corpus(Artifact, SupportsConcat, SupportsTake, stored_name="topicflow.Corpus"):
    """Documents: distinct ids, texts, and an Arrow table with one row of metadata each (None without columns)."""

    ids: Strings
    texts: Strings
    metadata: ArrowTable | None = None
    token_lists: ArrowTable | None = None
    """If any document came as a list of tokens, the list column `tokens`, which is null for the other documents.
    The text of such a document is its tokens joined by single spaces."""
    field_ends: ArrowTable | None = None
    """If the text joins several columns, for each of them the byte offset at which it ends in each text."""
    generated_ids: Array | None = None
    """A boolean mask of the documents whose id the user did not give, such as a row number. None means all False."""
    learned: dict[str, Any] = field(default_factory=dict)
    """The options that the reader was given or detected, with which it reads further documents in the same way."""

    @classmethod
    def of(
        cls, texts: Iterable[Any], ids: Iterable[object] | None = None, metadata: ArrowTable | None = None
    ) -> Corpus:
        """Build a corpus from Python values.

        Args:
            texts: For each document, a string or a list of tokens. None and NaN are empty texts.
            ids: One value per document, converted with `str`. By default "0", "1", ...
            metadata: One row per document.

        Raises:
            UserError: A text is of another type, the lengths differ, or an id is repeated.
        """
        token_lists: dict[int, list[str]] = {}

        def convert_document(index: int, value: Any) -> str:
            if isinstance(value, list | tuple | np.ndarray):
                return " ".join(token_lists.setdefault(index, _validate_tokens(value, index)))
            return _convert_text(value, index)

        strings = Strings.of(starmap(convert_document, enumerate(texts)))
        id_list = [str(id) for id in (range(len(strings)) if ids is None else ids)]
        if len(id_list) != len(strings):
            raise UserError(f"there are {len(strings):,} texts but {len(id_list):,} ids")
        first_indices: dict[str, int] = {}
        for index, id in enumerate(id_list):
            if (first_index := first_indices.setdefault(id, index)) != index:
                raise UserError(f"texts {first_index} and {index} (counting from 0) have the same id, {id!r}")
        return cls(
            ids=Strings.of(id_list),
            texts=strings,
            metadata=metadata,
            token_lists=_build_token_table(map(token_lists.get, range(len(strings)))) if token_lists else None,
            generated_ids=np.ones(len(strings), bool) if ids is None else None,
        )

    @classmethod
    def concat(cls, parts: Iterable[Corpus]) -> Corpus:
        """Concatenate `parts`: a list without reading its texts, any other iterable in bounded memory."""
        headers: list[Corpus] = []

        def iterate_texts() -> Iterator[Strings]:
            for part in parts:
                headers.append(part.replace(texts=part.ids))  # so that its text can be freed
                yield part.texts

        is_list = isinstance(parts, list)
        texts = Strings.concat_lazily(list(iterate_texts())) if is_list else Strings.concat(iterate_texts())
        sizes = list(map(len, headers))
        has_generated_ids = any(part.generated_ids is not None for part in headers)
        return Corpus(
            ids=Strings.concat(part.ids for part in headers),
            texts=texts,
            metadata=concat_tables([part.metadata for part in headers], sizes),
            field_ends=concat_tables([part.field_ends for part in headers], sizes),
            token_lists=concat_tables([part.token_lists for part in headers], sizes),
            generated_ids=np.concatenate([part.get_generated_mask() for part in headers])
            if has_generated_ids
            else None,
            learned=headers[0].learned if headers else {},
        )

    def map_text(self, transform: Callable[[str], str]) -> Corpus:
        """Return the corpus with `transform` applied to each text. Token lists become raw text."""
        return self.replace(texts=Strings.of(map(transform, self.texts)), token_lists=None, field_ends=None)

    def take(self, documents: ArrayLike) -> Corpus:
        documents = np.asarray(documents, np.int64)
        return self._select(documents, self.ids.take(documents), self.texts.take(documents))

    def split_shards(self, shard_bytes: int = SHARD_BYTES) -> Iterator[Corpus]:
        """Yield views of consecutive documents with about `shard_bytes` of text each; always at least one."""
        for start, stop in compute_shard_bounds(self.texts.offsets, shard_bytes):
            yield self._select(slice(start, stop), self.ids[start:stop], self.texts[start:stop])

    def _select(self, documents: Array | slice, ids: Strings, texts: Strings) -> Corpus:
        def select_rows(table: ArrowTable | None) -> ArrowTable | None:
            if table is None:
                return None
            return table[documents] if isinstance(documents, slice) else take_rows(table, documents)

        return Corpus(
            ids=ids,
            texts=texts,
            metadata=select_rows(self.metadata),
            field_ends=select_rows(self.field_ends),
            token_lists=select_rows(self.token_lists),
            generated_ids=None if self.generated_ids is None else self.generated_ids[documents],
            learned=self.learned,
        )

    def get_generated_mask(self) -> Array:
        """Return `generated_ids` as a mask, also if it is None."""
        return np.zeros(len(self), bool) if self.generated_ids is None else self.generated_ids

    def get_metadata(self, document: int) -> dict[str, Any]:
        """Return the metadata of the document at this index, by column name."""
        return {} if self.metadata is None else dict(self.metadata.slice(document, 1).to_pylist()[0])

    def get_alignment(self) -> dict[str, Strings]:
        return {"documents": self.ids}

    def format_summary(self) -> str:
        return format_count(len(self), "document")

    def __len__(self) -> int:
        return len(self.ids)


def _convert_text(value: Any, index: int) -> str:
    if isinstance(value, str):
        return value
    if value is None or str(value) in ("nan", "<NA>"):
        return ""
    raise UserError(f"text {index} (counting from 0) is of type {type(value).__name__}, not a string or a list")


def _validate_tokens(tokens: Iterable[Any], index: int) -> list[str]:
    for token in tokens:
        if not isinstance(token, str):
            raise UserError(f"text {index} (counting from 0) has the token {token!r}; tokens must be strings")
    return list(tokens)


def _build_token_table(token_lists: Iterable[list[str] | None]) -> ArrowTable:
    return pa.table({"tokens": pa.array(list(token_lists), pa.large_list(pa.large_string()))})
