"""Document completion (Wallach et al., 2009): one half of a document predicts the other."""

from itertools import pairwise

import numpy as np
from xxhash import xxh3_64_intdigest

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.models import TopicModel
from topicflow.artifacts.sparse import Csr

MAX_UNITS_PER_ENTRY = 1024
"""A larger count is split in this many equal units instead of token by token."""


def split_for_completion(counts: Csr, known: Array, seed: int) -> tuple[Csr, Csr]:
    """Split the tokens of each row into two random halves. The split depends only on that row and `seed`.

    Args:
        counts: Rows x words.
        known: A boolean mask over the words. Tokens of other words are dropped.
        seed: The random seed.

    Returns:
        The observed and the scored counts, each (2 x rows) x words. Row r of the first predicts row r of the second,
        and each input row appears in both directions.
    """
    first, second = np.zeros((2, len(counts.data)), np.float32)
    for start, stop in pairwise(counts.indptr.tolist()):
        words, weights = counts.indices[start:stop], counts.data[start:stop].astype(np.float64)
        units = np.minimum(np.ceil(weights), MAX_UNITS_PER_ENTRY).astype(np.int64) * known[words]
        if (total := int(units.sum())) > 1:
            generator = np.random.default_rng([seed, xxh3_64_intdigest(words.tobytes() + weights.tobytes())])
            drawn = generator.multivariate_hypergeometric(units, total // 2, method="count")
            unit_weights = weights / np.maximum(units, 1)
            first[start:stop], second[start:stop] = drawn * unit_weights, (units - drawn) * unit_weights
    halves = [Csr.of(counts.replace(data=half).matrix) for half in (first, second)]
    return Csr.concat(halves), Csr.concat(halves[::-1])


def compute_log_likelihood(model: TopicModel, scored: Csr) -> float:
    """Return the mean log probability per token of `scored`, or NaN if it has no token.

    Args:
        model: A model whose documents were inferred from the observed halves.
        scored: Documents x vocabulary: the other halves.
    """
    if not len(scored.data):
        return np.nan
    return float(np.sum(scored.data * np.log(model.predict_words(scored))) / scored.data.sum(dtype=np.float64))
