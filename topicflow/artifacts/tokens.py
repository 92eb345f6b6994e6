"""Documents as sequences of words."""

from collections.abc import Callable, Iterable
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topicflow.artifacts.arrays import (
    Array,
    ArrayBuilder,
    compute_offsets,
    compute_shard_bounds,
    concatenate,
    gather_ranges,
)
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.protocols import SupportsConcat, SupportsSelectWords, SupportsTake
from topicflow.artifacts.row_map import Rows
from topicflow.artifacts.sparse import SHARD_ENTRIES
from topicflow.artifacts.strings import Strings


class Tokens(Artifact, SupportsConcat, SupportsTake, SupportsSelectWords, stored_name="topicflow.Tokens"):
    """Row r's words, in text order, are `words[offsets[r]:offsets[r + 1]]`: int32 indices into `vocabulary`."""

    rows: Rows
    vocabulary: Strings
    words: Array
    offsets: Array
    spans: Array | None = None
    """int32, tokens x 2: each token's start and end in its document's text, in characters. Kept for new text only."""
    learned: dict[str, Any] = field(default_factory=dict)
    """The state that the producing stage needs to process new text in the same way."""

    @classmethod
    def of(cls, ids: Iterable[str] | Strings, documents: Iterable[Iterable[str]]) -> Tokens:
        """Build tokens with one row per document from each document's words."""
        word_indices: dict[str, int] = {}
        encoded = [[word_indices.setdefault(word, len(word_indices)) for word in document] for document in documents]
        return cls(
            rows=Rows.from_ids(Strings.of(ids)),
            vocabulary=Strings.of(word_indices),
            words=concatenate(encoded, np.int32),
            offsets=compute_offsets(list(map(len, encoded))),
        )

    @classmethod
    def concat(cls, parts: Iterable[Tokens]) -> Tokens:
        """Concatenate `parts` as they are produced, in bounded memory. Their vocabularies are merged in order."""
        word_indices: dict[str, int] = {}
        words, lengths, spans = ArrayBuilder(np.int32), ArrayBuilder(np.int64), ArrayBuilder(np.int32)
        rows, learned = [], []
        for part in parts:
            mapping = np.array([word_indices.setdefault(word, len(word_indices)) for word in part.vocabulary], np.int32)
            words.append(mapping[part.words])
            lengths.append(np.diff(part.offsets))
            if part.spans is not None:
                spans.append(part.spans)
            rows.append(part.rows)
            learned.append(part.learned)
        all_spans = spans.finish()
        return cls(
            rows=Rows.concat(rows),
            vocabulary=Strings.of(word_indices),
            words=words.finish(),
            offsets=compute_offsets(lengths.finish()),
            spans=all_spans.reshape(-1, 2) if len(all_spans) == len(words) else None,
            learned=learned[0],
        )

    def row(self, row: int) -> list[str]:
        """Return the words of the row at this index."""
        return self.vocabulary.take(self.words[self.offsets[row] : self.offsets[row + 1]]).tolist()

    def map_words(self, transform: Callable[[str], str | None]) -> Tokens:
        """Replace each word by `transform(word)`, or drop it if that is empty. Each distinct word is passed once."""
        word_indices: dict[str, int] = {}
        mapping = [
            word_indices.setdefault(new, len(word_indices)) if (new := transform(old)) else -1
            for old in self.vocabulary
        ]
        return self.recode(np.array(mapping, np.int32), Strings.of(word_indices))

    def recode(self, mapping: Array, vocabulary: Strings) -> Tokens:
        """Replace word w by word `mapping[w]` of `vocabulary`, or drop it if that is negative."""
        words, lengths = ArrayBuilder(np.int32), ArrayBuilder(np.int64)
        for start, stop in compute_shard_bounds(self.offsets, SHARD_ENTRIES):
            offsets = self.offsets[start : stop + 1]
            recoded = mapping[self.words[offsets[0] : offsets[-1]]]
            kept = np.flatnonzero(recoded >= 0)
            words.append(recoded[kept])
            lengths.append(np.diff(np.searchsorted(kept, offsets - offsets[0])))
        spans = None if self.spans is None else self.spans[mapping[self.words] >= 0]
        offsets = compute_offsets(lengths.finish())
        return Tokens(rows=self.rows, vocabulary=vocabulary, words=words.finish(), offsets=offsets, spans=spans)

    def take(self, documents: ArrayLike) -> Tokens:
        rows, row_indices = self.rows.select_documents(documents)
        token_indices, offsets = gather_ranges(self.offsets, row_indices)
        spans = None if self.spans is None else self.spans[token_indices]
        return self.replace(rows=rows, words=self.words[token_indices], offsets=offsets, spans=spans)

    def select_words(self, words: Array) -> Tokens:
        mapping = np.full(len(self.vocabulary), -1, np.int32)
        mapping[words] = np.arange(len(words))
        return self.recode(mapping, self.vocabulary.take(words)).replace(learned=self.learned)

    def get_alignment(self) -> dict[str, Strings]:
        return {"documents": self.rows.ids}

    def format_summary(self) -> str:
        return f"{int(self.offsets[-1]):,} tokens, {len(self.vocabulary):,} distinct"
