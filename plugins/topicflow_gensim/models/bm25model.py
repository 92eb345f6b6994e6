"""BM25 weights of documents, whose dot product with a query's binary vector is its score."""

import math
from typing import Any

from ..interfaces import TransformationABC
from ..vectors import Corpus, Vector
from .tfidfmodel import TfidfModel


class BM25ABC(TransformationABC):
    """Weights a count n by idf n / (n + k1 (1 - b + b length / avgdl)), times `k1 + 1` unless a subclass omits that.

    The statistics come from `dictionary` or else `corpus`. As in gensim, `avgdl` is the mean number of tokens in the
    former, and of distinct words in the latter.
    """

    has_k1_factor = True

    def __init__(self, corpus: Corpus | None = None, dictionary: Any = None, k1: float = 1.5, b: float = 0.75) -> None:
        statistics = TfidfModel(corpus) if dictionary is None else dictionary
        if not statistics.num_docs:
            raise ValueError("corpus or dictionary must have at least one document")
        self.k1, self.b, self.idfs = k1, b, self.precompute_idfs(statistics.dfs, statistics.num_docs)
        self.avgdl = (statistics.num_nnz if dictionary is None else sum(dictionary.cfs.values())) / statistics.num_docs

    def precompute_idfs(self, dfs: dict[int, int], num_docs: int) -> dict[int, float]:
        """Return the inverse document frequency of each id."""
        raise NotImplementedError

    def transform_document(self, bow: Any) -> Vector:
        saturation = self.k1 * (1 - self.b + self.b * sum(count for _, count in bow) / self.avgdl)
        factor = self.k1 + 1 if self.has_k1_factor else 1
        return [(word, self.idfs.get(word, 0.0) * factor * count / (count + saturation)) for word, count in bow]


class OkapiBM25Model(BM25ABC):
    """The idf is ln((N - df + 0.5) / (df + 0.5)). A negative one is replaced by `epsilon` times the mean."""

    def __init__(
        self,
        corpus: Corpus | None = None,
        dictionary: Any = None,
        k1: float = 1.5,
        b: float = 0.75,
        epsilon: float = 0.25,
    ) -> None:
        self.epsilon = epsilon
        super().__init__(corpus, dictionary, k1, b)

    def precompute_idfs(self, dfs: dict[int, int], num_docs: int) -> dict[int, float]:
        idfs = {word: math.log((num_docs - df + 0.5) / (df + 0.5)) for word, df in dfs.items()}
        replacement = self.epsilon * sum(idfs.values()) / max(len(idfs), 1)
        return {word: replacement if idf < 0 else idf for word, idf in idfs.items()}


class LuceneBM25Model(BM25ABC):
    """The idf is ln((N + 1) / (df + 0.5)), and the factor `k1 + 1` is omitted."""

    has_k1_factor = False

    def precompute_idfs(self, dfs: dict[int, int], num_docs: int) -> dict[int, float]:
        return {word: math.log((num_docs + 1) / (df + 0.5)) for word, df in dfs.items()}


class AtireBM25Model(BM25ABC):
    """The idf is ln(N / df)."""

    def precompute_idfs(self, dfs: dict[int, int], num_docs: int) -> dict[int, float]:
        return {word: math.log(num_docs / df) for word, df in dfs.items() if df}
