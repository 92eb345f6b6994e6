"""Estimation of beta from expected counts, after unbiased rounding to integers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicflow_kernels import priors
from topicflow_kernels.cvb0 import Float32Array
from topicflow_kernels.jit import jit
from topicflow_kernels.simd import LANES, bitmask, convert, count_trailing_zeros, lane_indices, load, prefix_sum, where
from topicflow_variational.special_functions import INVERSE_GOLDEN_RATIO


class CountHistogram(NamedTuple):
    """`multiplicities[i]` word-topic cells have the count `counts[i]`, and topic k has `topic_totals[k]` tokens."""

    counts: NDArray[np.int64]
    multiplicities: NDArray[np.int64]
    topic_totals: NDArray[np.int64]


def compute_count_histogram(counts: Float32Array, topic_count: int, word_offset: int) -> CountHistogram:
    """Return the histogram of the rounded `counts`, of shape (words, padded topics), whose row 0 is `word_offset`."""
    rounded, topic_totals = np.empty(len(counts) * topic_count, np.int64), np.zeros(topic_count, np.int64)
    return CountHistogram(
        *np.unique(rounded[: _round_counts(counts, word_offset, rounded, topic_totals)], return_counts=True),
        topic_totals,
    )


def estimate_beta(beta: float, histograms: list[CountHistogram], vocabulary_size: int) -> float:
    """Return the estimate of beta from the `histograms` of all word slices, starting the iteration at `beta`."""
    counts, multiplicities, topic_totals = zip(*histograms, strict=True)
    distinct_counts, bin_indices = np.unique(np.concatenate(counts), return_inverse=True)
    return priors.estimate_beta(
        beta,
        distinct_counts,
        np.bincount(bin_indices, np.concatenate(multiplicities)),
        sum(topic_totals),
        vocabulary_size,
    )


@jit(allocates=False)
def _round_counts(
    counts: Float32Array, word_offset: int, rounded: NDArray[np.int64], topic_totals: NDArray[np.int64]
) -> int:
    """Write the nonzero rounded counts to `rounded`, and return their number.

    Rounding is by systematic sampling: a cell gets the number of integers in its interval of the word's prefix sum.
    """
    end, topic_count = 0, len(topic_totals)
    for w in range(len(counts)):
        cumulative = (word_offset + w) * INVERSE_GOLDEN_RATIO % 1
        for k in range(0, topic_count, LANES):
            x = convert(where(lane_indices() < topic_count - k, load(counts, (w, k)), 0), np.float64)
            upper = prefix_sum(x) + cumulative
            n, cumulative = convert(upper, np.int64) - convert(upper - x, np.int64), upper[LANES - 1]
            nonzero_bits = bitmask(n > 0)
            while nonzero_bits:
                lane = count_trailing_zeros(nonzero_bits)
                rounded[end] = n[lane]
                topic_totals[k + lane] += n[lane]
                end, nonzero_bits = end + 1, nonzero_bits & (nonzero_bits - 1)
    return end
