"""Log-entropy weighting."""

import math
from typing import Any

import numpy as np

from ..interfaces import TransformationABC
from ..matutils import unitvec
from ..vectors import Corpus, Vector, read_matrix


class LogEntropyModel(TransformationABC):
    """Weights a count n by ln(n + 1) (1 - H / ln(documents + 1)), where H is the word's entropy over documents."""

    def __init__(self, corpus: Corpus, normalize: bool = True) -> None:
        counts = read_matrix(corpus)
        if not len(counts):
            raise ValueError("corpus has no documents")
        totals = counts.sum_columns()
        shares = counts.data / totals[counts.indices]
        weights = 1 + np.bincount(counts.indices, shares * np.log(shares)) / np.log(len(counts) + 1)
        self.entr = {word: float(weights[word]) for word in np.flatnonzero(totals).tolist()}
        self.normalize, self.n_docs, self.n_words = normalize, len(counts), len(counts.data)

    def transform_document(self, bow: Any) -> Vector:
        vector = [(word, math.log1p(count) * self.entr[word]) for word, count in bow if word in self.entr]
        return unitvec(vector) if self.normalize else vector
