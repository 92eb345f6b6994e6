"""Mean topic shares of groups of documents, with confidence intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

import topicflow as tf
from topicflow_evaluate.grouping import Groups
from topicflow_evaluate.uncertainty import combine_variances

_SHARD_CELLS = 1 << 20


class Prevalence(NamedTuple):
    """Topic shares by group."""

    documents: tf.Array
    """Shape (groups,): the number of documents with at least one modeled word. The others are excluded."""
    share: tf.Array
    """Shape (groups, topics): the mean share, or NaN for a group without documents."""
    low: tf.Array
    """Shape (groups, topics): the lower bound, or NaN for a group with fewer than two sampling units."""
    high: tf.Array
    """The upper bound, like `low`."""


def estimate_prevalence(
    model: tf.TopicModel,
    groups: Groups,
    confidence: float = 0.95,
    clusters: tf.Array | None = None,
    other_fits: Sequence[tf.TopicModel] = (),
) -> Prevalence:
    """Estimate each group's mean of `model.doc_topic`, treating its sampling units as a random sample.

    The variance is the bias-reduced cluster-robust one, with Bell and McCaffrey's degrees of freedom.

    Args:
        model: The fitted model.
        groups: The group of each of its documents.
        confidence: The confidence level, in (0, 1).
        clusters: Each document's sampling unit, in [0, documents), or -1 to exclude it. By default a unit is a text
            with its duplicates.
        other_fits: Fits with other seeds and matching topics. The variance between fits is added.
    """
    clusters = model.rows.original if clusters is None else clusters
    included = np.flatnonzero((groups.codes >= 0) & (clusters >= 0) & (model.document_lengths > 0))
    group_count, document_count = len(groups.labels), max(len(groups.codes), 1)
    keys = groups.codes[included] * np.int64(document_count) + clusters[included]
    units, sizes = np.unique(keys, return_counts=True)
    documents, unit_groups = included[np.argsort(keys, kind="stable")], units // document_count

    def sum_by_group(values: tf.Array) -> tf.Array:
        return np.bincount(unit_groups, values, group_count)[:, None]

    totals = sum_by_group(sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        leverages = sizes / totals[unit_groups, 0]
        inflation = np.where(leverages < 1, 1 / (1 - leverages), np.nan)
        sums, products, squares = _sum_moments(model, documents, sizes, unit_groups, inflation, group_count)
        mean = sums / totals
        variance = np.maximum(squares - 2 * mean * products + mean**2 * sum_by_group(inflation * sizes**2), 0)
        variance /= totals**2
        scaled = leverages**2 * inflation
        degrees = 1 / (sum_by_group(leverages**2) + sum_by_group(scaled) ** 2 - sum_by_group(scaled**2))
        if other_fits:
            others = (_sum_moments(fit, documents, sizes, unit_groups, inflation, group_count)[0] for fit in other_fits)
            seed_variance = np.var([sums, *others], axis=0, ddof=1) / totals**2
            variance, degrees = combine_variances((variance, degrees), (seed_variance, len(other_fits)))
        low, high = _compute_wilson_interval(mean, variance, degrees, confidence)
    return Prevalence(totals[:, 0].astype(np.int64), mean, low, high)


def _sum_moments(
    model: tf.TopicModel,
    documents: tf.Array,
    sizes: tf.Array,
    unit_groups: tf.Array,
    inflation: tf.Array,
    group_count: int,
) -> tf.Array:
    """Return the sums of S, c n S and c S^2 over each group's units; shape (3, groups, topics).

    A unit is the next n = `sizes[u]` of `documents`, S is the sum of their shares, and c is its `inflation`.
    """
    moments, offsets = np.zeros((3, group_count, model.topics)), tf.compute_offsets(sizes)
    for start, stop in tf.compute_shard_bounds(offsets, max(1, _SHARD_CELLS // model.topics)) if len(sizes) else ():
        shares = model.get_vectors(documents[offsets[start] : offsets[stop]])
        sums = np.add.reduceat(shares, offsets[start:stop] - offsets[start])
        inflated = sums * inflation[start:stop, None]
        shard_groups, group_offsets = np.unique(unit_groups[start:stop], return_index=True)
        for moment, terms in zip(moments, (sums, inflated * sizes[start:stop, None], inflated * sums), strict=True):
            moment[shard_groups] += np.add.reduceat(terms, group_offsets)
    return moments


def _compute_wilson_interval(
    mean: tf.Array, variance: tf.Array, degrees: tf.Array, confidence: float
) -> tuple[tf.Array, tf.Array]:
    """Return Wilson's interval at the effective sample size, mean (1 - mean) / variance (Korn and Graubard).

    Topic shares are right-skewed, since most are near 0. Unlike mean +- t * standard error, so is this interval.
    """
    t = stdtrit(degrees, (1 + confidence) / 2)
    shrinkage = t**2 * variance / np.maximum(mean * (1 - mean), np.finfo(float).tiny)
    center = (mean + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(t**2 * variance + shrinkage**2 / 4) / (1 + shrinkage)
    return np.clip(center - half_width, 0, mean), np.clip(center + half_width, mean, 1)
