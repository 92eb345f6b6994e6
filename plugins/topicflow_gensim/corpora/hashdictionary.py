"""A dictionary that needs no pass over the corpus, since a token's id is its hash."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from ..utils import SaveLoad, to_utf8
from .dictionary import Document, to_token_list
from .indexedcorpus import write_lines


class HashDictionary(SaveLoad, Mapping[int, set[str]]):
    """Maps each id below `id_range` to the set of tokens that were hashed to it.

    Args:
        documents: Lists of tokens to count.
        id_range: The number of ids.
        myhash: Maps a token's UTF-8 bytes to an integer; by default `zlib.adler32`.
        debug: Keep `token2id`, `id2token`, and the document frequencies of ids (`dfs`) and of tokens (`dfs_debug`).
    """

    def __init__(
        self,
        documents: Iterable[Document] | None = None,
        id_range: int = 32000,
        myhash: Callable[[bytes], int] | None = None,
        debug: bool = True,
    ) -> None:
        self.id_range, self.debug, self.allow_update = id_range, debug, True
        self.myhash = None if myhash is zlib.adler32 else myhash  # a built-in function cannot be saved
        self.token2id: dict[str, int] = {}
        self.id2token: dict[int, set[str]] = {}
        self.dfs: dict[int, int] = {}
        self.dfs_debug: dict[str, int] = {}
        self.num_docs = self.num_pos = self.num_nnz = 0
        self.add_documents(() if documents is None else documents)

    def __getitem__(self, tokenid: int) -> set[str]:
        return self.id2token.get(tokenid, set())

    def __contains__(self, tokenid: object) -> bool:
        return tokenid in range(self.id_range)

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.id_range))

    def __len__(self) -> int:
        return self.id_range

    def __str__(self) -> str:
        return f"HashDictionary({self.id_range} id range)"

    @classmethod
    def from_documents(cls, *arguments: Any, **options: Any) -> Self:
        return cls(*arguments, **options)

    def restricted_hash(self, token: str) -> int:
        """Return the id of `token`."""
        token_id = (self.myhash or zlib.adler32)(to_utf8(token)) % self.id_range
        if self.debug:
            self.token2id[token] = token_id
            self.id2token.setdefault(token_id, set()).add(token)
        return token_id

    def add_documents(self, documents: Iterable[Document]) -> None:
        for document in documents:
            self.doc2bow(document, allow_update=True)

    def doc2bow(self, document: Document, allow_update: bool = False, return_missing: bool = False) -> Any:
        """Return the (id, count) pairs, sorted by id. Either `allow_update` makes the statistics count them."""
        token_counts, counts = Counter(to_token_list(document)), Counter[int]()
        for token, count in sorted(token_counts.items()):
            counts[self.restricted_hash(token)] += count
        if allow_update or self.allow_update:
            self.num_docs, self.num_pos = self.num_docs + 1, self.num_pos + counts.total()
            self.num_nnz += len(counts)
            if self.debug:
                self.dfs.update({i: self.dfs.get(i, 0) + 1 for i in counts})
                self.dfs_debug.update({token: self.dfs_debug.get(token, 0) + 1 for token in token_counts})
        return (sorted(counts.items()), {}) if return_missing else sorted(counts.items())

    def filter_extremes(self, no_below: int = 5, no_above: float = 0.5, keep_n: int | None = 100_000) -> None:
        """Drop the statistics of rare and common tokens. `doc2bow` still hashes them."""
        ranked = sorted(self.dfs_debug.items(), key=lambda item: -item[1])
        max_count = int(no_above * self.num_docs)
        self.dfs_debug = dict([item for item in ranked if no_below <= item[1] <= max_count][:keep_n])
        self.token2id = {token: i for token, i in self.token2id.items() if token in self.dfs_debug}
        self.id2token = {i: tokens & self.dfs_debug.keys() for i, tokens in self.id2token.items()}
        self.dfs = {i: count for i, count in self.dfs.items() if self[i]}

    def save_as_text(self, fname: Any) -> None:
        """Write a line for each id in use: the id, its document frequency and its tokens, separated by tabs."""
        rows = ([i, self.dfs.get(i, 0), *sorted(self[i])] for i in sorted(self.id2token) if self[i])
        write_lines(fname, ("\t".join(map(str, row)) for row in rows))
