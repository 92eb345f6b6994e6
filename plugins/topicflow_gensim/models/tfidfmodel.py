"""TF-IDF with gensim's weighting schemes, which use logarithms to base 2."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import batched, chain, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ..interfaces import TransformationABC
from ..matutils import compute_norm
from ..storage.encoding import trust
from ..utils import identity
from ..vectors import Corpus, Vector, split_vector

# The letters of the SMART notation.
_TERM_WEIGHTS: dict[str, Callable[[Any], Any]] = {
    "n": identity,
    "b": lambda counts: (counts != 0).astype(float),
    "a": lambda counts: 0.5 + 0.5 * counts / counts.max(),
    "l": lambda counts: 1 + np.log2(counts),
    "d": lambda counts: 1 + np.log2(1 + np.log2(counts)),
    "L": lambda counts: (1 + np.log2(counts)) / (1 + np.log2(counts.mean())),
}
_DOCUMENT_WEIGHTS: dict[str, Callable[[int, int], float]] = {
    "n": lambda df, total: 1.0,
    "f": lambda df, total: df2idf(df, total),
    "t": lambda df, total: df2idf(df, total + 1),
    "p": lambda df, total: df2idf(df, max(total - df, df)),
}
_NORMALIZATIONS = "ncub"
_BATCH_DOCUMENTS = 100


@trust
def df2idf(docfreq: int, totaldocs: int, log_base: float = 2.0, add: float = 0.0) -> float:
    """Return add + log(totaldocs / docfreq)."""
    return add + math.log(totaldocs / docfreq, log_base)


def precompute_idfs(wglobal: Callable[[int, int], float], dfs: Mapping[int, int], total_docs: int) -> dict[int, float]:
    """Return `wglobal(df, total_docs)` for each id that occurs in a document."""
    return {word: wglobal(df, total_docs) for word, df in dfs.items() if df}


def resolve_weights(smartirs: str) -> str:
    """Validate three SMART letters, and replace the synonyms of `n`."""
    if isinstance(smartirs, str) and len(smartirs) == 3:
        letters = smartirs[0].replace("t", "n") + smartirs[1:].replace("x", "n")
        if letters[0] in _TERM_WEIGHTS and letters[1] in _DOCUMENT_WEIGHTS and letters[2] in _NORMALIZATIONS:
            return letters
    raise ValueError(f"smartirs must have one letter each of 'btnaldL', 'xnftp' and 'xncub'; it is {smartirs!r}")


class TfidfModel(TransformationABC):
    """Weights each entry by `wlocal(count) * wglobal(df, num_docs)`, and normalizes the document.

    Args:
        corpus: The documents in which to count frequencies, unless `dictionary` is given.
        id2word: The token of each id.
        dictionary: Supplies the frequencies.
        wlocal: Maps an array of counts to weights.
        wglobal: Maps a document frequency and the number of documents to a weight.
        normalize: Whether to scale to unit length, or a function from a sparse vector to the normalized one.
        smartirs: Three SMART letters, which replace the preceding three parameters.
        pivot: Divide by `(1 - slope) * pivot + slope * norm`. The letters `u` and `b` set it to the mean norm.
        slope: See `pivot`.
    """

    def __init__(
        self,
        corpus: Corpus | None = None,
        id2word: Mapping[int, str] | None = None,
        dictionary: Any = None,
        wlocal: Callable[[Any], Any] = identity,
        wglobal: Callable[[int, int], float] = df2idf,
        normalize: Any = True,
        smartirs: str | None = None,
        pivot: float | None = None,
        slope: float = 0.25,
    ) -> None:
        self.id2word = dictionary if id2word is None else id2word
        self.wlocal, self.wglobal, self.normalize, self.pivot, self.slope = wlocal, wglobal, normalize, pivot, slope
        self.smartirs = None if smartirs is None else resolve_weights(smartirs)
        self.num_docs = self.num_nnz = 0
        self.idfs: dict[int, float] = {}
        if self.smartirs and self.smartirs[2] == "b" and dictionary is None:
            raise ValueError(f"smartirs={smartirs!r} normalizes by the lengths of the tokens, so it needs dictionary")
        if dictionary is not None:
            self._set_frequencies(dict(dictionary.dfs), dictionary.num_docs, dictionary.num_nnz)
            self.term_lens = {word: len(token) for word, token in dictionary.items()}
        elif corpus is not None:
            self.initialize(corpus)
        if self.num_docs and self.smartirs and self.smartirs[2] == "u":
            self.pivot = self.num_nnz / self.num_docs
        elif self.num_docs and self.smartirs and self.smartirs[2] == "b":
            self.pivot = self._count_characters(dictionary.cfs.items()) / self.num_docs

    def __str__(self) -> str:
        return f"TfidfModel<num_docs={self.num_docs}, num_nnz={self.num_nnz}>"

    def __getitem__(self, bow: Any, eps: float = 1e-12) -> Any:
        return self._transform(bow, eps=eps)

    def initialize(self, corpus: Corpus) -> None:
        """Count the document frequencies in `corpus`."""
        dfs, document_count = Counter[int](), 0
        for documents in batched(corpus, _BATCH_DOCUMENTS, strict=False):
            dfs.update(map(itemgetter(0), chain.from_iterable(documents)))
            document_count += len(documents)
        if invalid_ids := [word for word in dfs if isinstance(word, str)]:
            raise ValueError(f"corpus has the id {invalid_ids[0]!r}; create its documents with dictionary.doc2bow")
        self._set_frequencies(dict(dfs), document_count, dfs.total())

    def _set_frequencies(self, dfs: dict[int, int], document_count: int, entry_count: int) -> None:
        self.dfs, self.num_docs, self.num_nnz = dfs, document_count, entry_count
        wglobal = _DOCUMENT_WEIGHTS[self.smartirs[1]] if self.smartirs else self.wglobal
        self.idfs = precompute_idfs(wglobal, dfs, document_count)

    def transform_document(self, bow: Any, eps: float = 1e-12) -> Vector:
        """Return the weights whose magnitude exceeds `eps`. Unknown ids are dropped."""
        words, counts = split_vector(bow)
        if not len(words):
            return []
        local_weights = (_TERM_WEIGHTS[self.smartirs[0]] if self.smartirs else self.wlocal)(counts)
        weights = np.fromiter(map(self.idfs.get, words.tolist(), repeat(0)), np.float64, len(words))
        weights *= list(local_weights) if isinstance(local_weights, Iterator) else local_weights
        if callable(self.normalize) and not self.smartirs:
            vector = [pair for pair in zip(words.tolist(), weights, strict=True) if pair[1]]
            if self.pivot is None:
                return [pair for pair in self.normalize(vector) if abs(pair[1]) > eps]
            norm = self.normalize(vector, return_norm=True)[1]
        else:
            norm = self._compute_norm(words, counts, weights)
        weights /= (norm if self.pivot is None else (1 - self.slope) * self.pivot + self.slope * norm) or 1
        is_kept = np.abs(weights) > eps
        return list(zip(words[is_kept].tolist(), weights[is_kept], strict=True))

    def _compute_norm(self, words: Any, counts: Any, weights: Any) -> float:
        match self.smartirs[2] if self.smartirs else "c" if self.normalize else "n":
            case "c":
                return compute_norm(weights, "l2")
            case "u":
                return compute_norm(weights, "unique")
            case "b":
                return self._count_characters(zip(words.tolist(), counts, strict=True))
        return 1.0 if self.pivot is None else compute_norm(weights, "l2")

    def _count_characters(self, counts: Any) -> float:
        return sum(count * (self.term_lens.get(word, 0) + 1) for word, count in counts)

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        vars(self).update({"smartirs": None, "pivot": None, "slope": 0.25} | vars(self))
        if self.smartirs:
            self.smartirs = resolve_weights(self.smartirs)
            return
        if None in (self.wlocal, self.wglobal, self.normalize):
            raise ValueError("its weighting uses functools.partial, which is not loaded")
