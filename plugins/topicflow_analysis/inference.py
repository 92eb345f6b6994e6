"""Confidence intervals, p-values, and their correction for many tests."""

from typing import Literal

import numpy as np
lazy from scipy.special import stdtr, stdtrit

import topicflow as tf

Correction = Literal["fdr", "holm", "bonferroni", "none"]
CORRECTION_NAMES = {
    "fdr": "the false discovery rate (Benjamini and Hochberg 1995)",
    "holm": "the family-wise error rate (Holm 1979)",
    "bonferroni": "the family-wise error rate (Bonferroni)",
}


def compute_intervals(
    estimate: tf.Array, variance: tf.Array, degrees: tf.Array, confidence: float
) -> dict[str, tf.Array]:
    """Return the columns `estimate`, `std_error`, `low`, `high` and the two-sided `p_value`, from t distributions."""
    error = np.sqrt(variance)
    margin = stdtrit(degrees, (1 + confidence) / 2) * error
    # An outcome that is constant has an estimate and an error of rounding size, and their ratio is meaningless.
    statistic = np.abs(estimate) / np.maximum(error, 1e-12)
    return {
        "estimate": estimate,
        "std_error": error,
        "low": estimate - margin,
        "high": estimate + margin,
        "p_value": 2 * stdtr(degrees, -statistic),
    }


def adjust_p_values(p_values: tf.Array, correction: Correction) -> tf.Array:
    """Return `p_values`, of any shape, adjusted as one family of tests. NaN is no test, and stays NaN."""
    adjusted = p_values.flatten()
    order = np.argsort(adjusted, kind="stable")[: np.count_nonzero(~np.isnan(adjusted))]
    ascending, ranks = adjusted[order], np.arange(1, len(order) + 1)
    if correction == "fdr":
        adjusted[order] = np.minimum.accumulate((ascending * len(order) / ranks)[::-1])[::-1]
    elif correction == "holm":
        adjusted[order] = np.maximum.accumulate(ascending * ranks[::-1])
    elif correction == "bonferroni":
        adjusted[order] = ascending * len(order)
    return np.minimum(adjusted, 1).reshape(p_values.shape)
