"""The mapping between tokens and integer ids."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched, chain, count, islice, repeat
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..interfaces import TransformationABC
from ..storage.files import open_for_writing, open_path
from ..utils import FakeDict, SaveLoad, revdict, to_unicode
from ..vectors import Corpus, Vector, iter_shards

type Document = Iterable[str]

_BATCH_DOCUMENTS = 500
_PRUNE_INTERVAL = 10_000  # in documents


class Dictionary(SaveLoad, Mapping[int, str]):
    """Maps ids to tokens. A document's new tokens get the next ids, in sorted order.

    Attributes:
        token2id: The id of each token.
        id2token: Its inverse, which is filled on the first lookup by id.
        dfs: The number of documents that contain each id.
        cfs: The number of occurrences of each id.
        num_docs: The number of documents added.
        num_pos: Their number of tokens.
        num_nnz: The sum of their numbers of distinct tokens.
    """

    def __init__(self, documents: Iterable[Document] | None = None, prune_at: int | None = 2_000_000) -> None:
        self.token2id: dict[str, int] = {}
        self.id2token: dict[int, str] = {}
        self.cfs: dict[int, int] = {}
        self.dfs: dict[int, int] = {}
        self.num_docs = self.num_pos = self.num_nnz = 0
        if documents is not None:
            self.add_documents(documents, prune_at)

    def __getitem__(self, tokenid: int) -> str:
        if len(self.id2token) != len(self.token2id):
            self.id2token = revdict(self.token2id)
        return self.id2token[tokenid]

    def __iter__(self) -> Iterator[int]:
        return iter(self.token2id.values())

    def __len__(self) -> int:
        return len(self.token2id)

    def __str__(self) -> str:
        return (
            f"Dictionary<{len(self)} unique tokens: {list(islice(self.token2id, 5))}{'...' if len(self) > 5 else ''}>"
        )

    def keys(self) -> list[int]:  # type: ignore[override]
        return list(self)

    iterkeys, itervalues, iteritems = __iter__, Mapping.values, Mapping.items

    @classmethod
    def from_documents(cls, documents: Iterable[Document]) -> Self:
        return cls(documents)

    @classmethod
    def from_corpus(cls, corpus: Corpus, id2word: Mapping[int, str] | None = None) -> Self:
        """Return the statistics of a corpus of sparse vectors. By default, each token is its id as a string."""
        dictionary, dfs, cfs = cls(), Counter[int](), Counter[int]()
        for shard in iter_shards(corpus):
            dfs.update(shard.indices.tolist())
            totals = shard.sum_columns()
            cfs.update({i: _to_number(totals[i]) for i in np.flatnonzero(totals).tolist()})
            dictionary.num_docs += len(shard)
        id2word = FakeDict(max(dfs, default=-1) + 1) if id2word is None else id2word
        dictionary.token2id = {to_unicode(token): token_id for token_id, token in id2word.items()}
        dictionary.dfs, dictionary.cfs = ({i: counts[i] for i in id2word.keys()} for counts in (dfs, cfs))  # noqa: SIM118
        dictionary.num_nnz, dictionary.num_pos = dfs.total(), cfs.total()
        return dictionary

    def add_documents(self, documents: Iterable[Document], prune_at: int | None = 2_000_000) -> None:
        """Count the tokens of `documents`. Every 10,000 documents, only the `prune_at` most frequent are kept."""
        for batch_index, batch in enumerate(batched(map(to_token_list, documents), _BATCH_DOCUMENTS, strict=False)):
            if batch_index * _BATCH_DOCUMENTS % _PRUNE_INTERVAL == 0 and prune_at is not None and len(self) > prune_at:
                self.filter_extremes(no_below=0, no_above=1.0, keep_n=prune_at)
            self._add_batch(batch)

    def _add_batch(self, documents: tuple[list[str], ...]) -> None:
        token2id, document_counts = self.token2id, Counter[str]()
        for tokens in documents:
            distinct_tokens = set(tokens)
            if new_tokens := distinct_tokens.difference(token2id):
                token2id.update(zip(sorted(new_tokens), count(len(token2id))))
            document_counts.update(distinct_tokens)
        cfs, dfs = self.cfs, self.dfs
        for token, token_count in Counter(chain.from_iterable(documents)).items():
            token_id = token2id[token]
            cfs[token_id] = cfs.get(token_id, 0) + token_count
            dfs[token_id] = dfs.get(token_id, 0) + document_counts[token]
        self.num_docs += len(documents)
        self.num_pos += sum(map(len, documents))
        self.num_nnz += document_counts.total()

    def doc2bow(self, document: Document, allow_update: bool = False, return_missing: bool = False) -> Any:
        """Return the (id, count) pairs of the known tokens, sorted by id.

        Args:
            document: A list of tokens.
            allow_update: Add the document to the dictionary first.
            return_missing: Also return the count of each token that was unknown.
        """
        token2id = self.token2id
        if isinstance(document, list) and not (allow_update or return_missing):
            counts: Counter[Any] = Counter(map(token2id.get, document))
            if not counts.pop(None, 0) or {str}.issuperset(map(type, document)):
                ids = sorted(counts)
                return list(zip(ids, map(counts.get, ids), strict=True))
        tokens = to_token_list(document)
        if return_missing:
            missing = dict(Counter(sorted(token for token in tokens if token not in token2id)))
            return self.doc2bow(tokens, allow_update), missing
        if allow_update:
            self._add_batch((tokens,))
        return self.doc2bow(tokens)

    def doc2idx(self, document: Document, unknown_word_index: int = -1) -> list[int]:
        """Return the id of each token, in order."""
        return list(map(self.token2id.get, to_token_list(document), repeat(unknown_word_index)))

    def filter_extremes(
        self,
        no_below: int = 5,
        no_above: float = 0.5,
        keep_n: int | None = 100_000,
        keep_tokens: Iterable[str] | None = None,
    ) -> None:
        """Remove rare and common tokens, and renumber the rest.

        Args:
            no_below: The minimum number of documents that contain a token.
            no_above: The maximum fraction of documents.
            keep_n: The maximum number of tokens. Those in the most documents are kept.
            keep_tokens: Tokens that are exempt from both limits, and rank first for `keep_n`.
        """
        exempt_ids = {self.token2id[token] for token in keep_tokens or () if token in self.token2id}
        max_count, dfs = int(no_above * self.num_docs), self.dfs
        ids = [i for i in self if no_below <= dfs.get(i, 0) <= max_count or i in exempt_ids]
        if keep_n is not None and keep_n < len(ids):
            ids = sorted(ids, key=lambda i: -self.num_docs if i in exempt_ids else -dfs.get(i, 0))[:keep_n]
        self.filter_tokens(good_ids=ids)

    def filter_n_most_frequent(self, remove_n: int) -> None:
        """Remove the `remove_n` tokens that occur in the most documents, and renumber the rest."""
        self.filter_tokens(bad_ids=sorted(self, key=lambda i: -self.dfs.get(i, 0))[:remove_n])

    def filter_tokens(self, bad_ids: Iterable[int] | None = None, good_ids: Iterable[int] | None = None) -> None:
        """Remove `bad_ids` and all but `good_ids`, and renumber the rest in their order."""
        kept_ids = set(self) if good_ids is None else set(self).intersection(good_ids)
        self._renumber(dict(zip(sorted(kept_ids.difference(() if bad_ids is None else bad_ids)), count())))

    def compactify(self) -> None:
        """Make the ids consecutive."""
        self.filter_tokens()

    def _renumber(self, new_ids: Mapping[int, int]) -> None:
        self.token2id = {token: new_ids[i] for token, i in self.token2id.items() if i in new_ids}
        self.dfs, self.cfs = ({new_ids[i]: n for i, n in old.items() if i in new_ids} for old in (self.dfs, self.cfs))
        self.id2token = {}

    def patch_with_special_tokens(self, special_token_dict: Mapping[str, int]) -> None:
        """Give tokens fixed ids. A token that had one of those ids gets the lowest free id."""
        new_ids = {self.token2id[token]: i for token, i in special_token_dict.items() if token in self.token2id}
        reserved_ids, other_ids = set(special_token_dict.values()), set(self).difference(new_ids)
        free_ids = (i for i in count() if i not in reserved_ids and i not in other_ids)
        self._renumber(new_ids | {i: next(free_ids) if i in reserved_ids else i for i in sorted(other_ids)})
        self.token2id.update(special_token_dict)

    def merge_with(self, other: Any) -> IdMapping:
        """Add the tokens and counts of `other`, and return a transformation from its ids to those of this one."""
        new_ids = {i: self.token2id.setdefault(token, len(self.token2id)) for i, token in other.items()}
        for name in "dfs", "cfs":
            counts, other_counts = getattr(self, name), getattr(other, name, {})
            for old_id, new_id in new_ids.items():
                counts[new_id] = counts.get(new_id, 0) + other_counts.get(old_id, 0)
        for name in "num_docs", "num_nnz", "num_pos":
            setattr(self, name, getattr(self, name) + getattr(other, name, 0))
        return IdMapping(new_ids)

    def most_common(self, n: int | None = None) -> list[tuple[str, int]]:
        """Return the `n` tokens with the most occurrences, and their counts."""
        return [(self[i], total) for i, total in sorted(self.cfs.items(), key=lambda item: (-item[1], item[0]))[:n]]

    def save_as_text(self, fname: Any, sort_by_word: bool = True) -> None:
        """Write `num_docs`, then a tab-separated id, token and document frequency per line, by token or frequency."""
        rows = [(i, token, self.dfs.get(i, 0)) for token, i in self.token2id.items()]
        rows.sort(key=lambda row: row[1] if sort_by_word else -row[2])
        with open_for_writing(fname) as file:
            file.write("".join([f"{self.num_docs}\n", *(f"{i}\t{token}\t{df}\n" for i, token, df in rows)]).encode())

    @classmethod
    def load_from_text(cls, fname: Any) -> Self:
        """Read the format of `save_as_text`, in which the first line is optional."""
        dictionary = cls()
        with open_path(fname, encoding="utf-8-sig", newline="\n") as file:
            for line_number, line in enumerate(file, 1):
                token_id, _, rest = line.partition("\t")
                token, _, frequency = rest.rpartition("\t")
                if line_number == 1 and line.strip().isdecimal():
                    dictionary.num_docs = int(line)
                elif token_id.isdecimal() and frequency.strip().isdecimal() and token not in dictionary.token2id:
                    dictionary.token2id[token], dictionary.dfs[int(token_id)] = int(token_id), int(frequency)
                elif line.strip():
                    raise ValueError(
                        f"{fname}, line {line_number}: expected an id, a new token and a count, separated by tabs, "
                        f"but found {line!r:.80}"
                    )
        return dictionary

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        vars(self).setdefault("cfs", {})


class IdMapping(TransformationABC):
    """Replaces the ids of sparse vectors, and drops those that `old2new` lacks."""

    def __init__(self, old2new: dict[int, int], id2token: Mapping[int, str] | None = None) -> None:
        self.old2new, self.id2token = old2new, id2token

    def transform_document(self, bow: Any) -> Vector:
        return sorted((self.old2new[i], weight) for i, weight in bow if i in self.old2new)


def to_token_list(document: Any) -> list[str]:
    if isinstance(document, str):
        raise TypeError(f"a document must be a list of tokens, not the string {document!r:.60}; split it first")
    tokens = document if isinstance(document, list) else list(document)
    return tokens if {str}.issuperset(map(type, tokens)) else [str(to_unicode(token)) for token in tokens]


def _to_number(value: Any) -> Any:
    return int(value) if value.is_integer() else float(value)
