"""The objective and the search strategy for the number of topics."""

from collections.abc import Mapping

import numpy as np
lazy from scipy.special import stdtrit

import topicflow as tf

INITIAL_CANDIDATES = (2, 5, 10, 20, 40)
COST_TOLERANCE = 0.01
MIN_LOG_LIKELIHOOD_GAIN = 2  # per additional topic, summed over all held-out tokens


def pool_perplexities(perplexities: tf.Array, token_counts: tf.Array) -> float:
    """Return the perplexity of all folds together, each with its best fit.

    A poor local optimum says nothing about the number of topics, so a fold's other fits are ignored.

    Args:
        perplexities: Shape (fits,). Fit i was scored on fold i % folds.
        token_counts: Shape (folds,): the number of scored tokens.
    """
    best = [perplexities[fold :: len(token_counts)].min() for fold in range(len(token_counts))]
    return float(np.exp(np.average(np.log(best), weights=token_counts)))


def compute_penalty(min_gain: float, token_count: float) -> float:
    """Return the cost of one topic, in log perplexity.

    Args:
        min_gain: The fraction by which an additional topic must lower perplexity.
        token_count: The number of held-out tokens. With few tokens the penalty is raised above the sampling noise.
    """
    return float(max(-np.log1p(-min_gain), MIN_LOG_LIKELIHOOD_GAIN / token_count))


def find_plausible_counts(costs: Mapping[int, float], perplexities: Mapping[int, tf.Array]) -> list[int]:
    """Return the topic counts whose cost is not significantly above the lowest, by a one-sided paired t-test at 5%.

    Args:
        costs: The objective of each topic count.
        perplexities: For each topic count, shape (fits,). Fits with the same index share their seed and their fold.
    """
    best = find_best_count(costs)
    if (fit_count := len(perplexities[best])) < 2:
        return [best]
    scale = stdtrit(fit_count - 1, 0.95) / np.sqrt(fit_count)
    margins = {count: scale * np.log(values / perplexities[best]).std(ddof=1) for count, values in perplexities.items()}
    return [count for count in sorted(costs) if costs[count] - costs[best] <= margins[count]]


def find_best_count(costs: Mapping[int, float]) -> int:
    """Return the topic count with the lowest cost, and the smallest such count in a tie."""
    return min(sorted(costs), key=costs.__getitem__)


def propose_candidates(costs: Mapping[int, float], min_topics: int, max_topics: int) -> list[int]:
    """Return the topic counts to evaluate next, given the `costs` so far; empty when the search has converged.

    The count doubles while the largest is best. The intervals on both sides of the best are then bisected until no
    count is left in them or the costs differ by less than `COST_TOLERANCE`.
    """
    if not costs:
        return sorted({min_topics, *(min(max(count, min_topics), max_topics) for count in INITIAL_CANDIDATES)})
    best, evaluated = find_best_count(costs), sorted(costs)
    if best == evaluated[-1] < max_topics:
        return [min(2 * best, max_topics)]
    best_index = evaluated.index(best)
    bracket = evaluated[max(0, best_index - 1) : best_index + 2]
    if max(costs[count] for count in bracket) - costs[best] < COST_TOLERANCE and bracket[-1] - bracket[0] <= best:
        return []
    return sorted({(best + count) // 2 for count in bracket} - costs.keys())
