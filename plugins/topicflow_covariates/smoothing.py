"""Poisson regression of counts on groups, under a Gaussian prior with a tridiagonal precision Q.

Each column is an independent series. For a random walk, the solver is a Kalman smoother.
"""

from typing import NamedTuple

import numpy as np

import topicflow as tf
from topicflow_covariates.groups import Groups

_MIN_VARIANCE, _MAX_VARIANCE = 1e-3, 100.0
_MAX_STEP, _MAX_LOG_VARIANCE_STEP = 1.5, 1.2
_CHUNK_CELLS, _MIN_CHUNK_COLUMNS = 1 << 15, 1024
_TINY = np.float32(1e-20)


class Series(NamedTuple):
    """counts ~ Poisson(level * expected * ratios), with a free level in each column.

    Attributes:
        counts: Of shape (folds, groups, columns). A second fold is for validation: it only determines the variance.
        expected: In the shape of `counts`.
        ratios: Of shape (groups, columns).
        totals: For each column, the sum that expected * ratios must have.
    """

    counts: tf.Array
    expected: tf.Array
    ratios: tf.Array
    totals: tf.Array


def update_ratios(series: Series, groups: Groups, variance: float, ctx: tf.Context) -> tuple[tf.Array, float]:
    """Take a Newton step on the log ratios, and one on the log `variance` that raises the validation likelihood."""
    group_count, column_count = series.ratios.shape
    precision = [(part / variance).astype(np.float32)[:, None] for part in groups.get_prior_precision()]
    size = max(_MIN_CHUNK_COLUMNS, _CHUNK_CELLS // group_count)
    starts = range(0, max(column_count, 1), size)
    chunks = (Series(*(array[..., start : start + size] for array in series)) for start in starts)
    ratios, gradients, curvatures = zip(*ctx.map(_smooth_series, chunks, *precision), strict=True)
    step = np.clip(sum(gradients) / (sum(curvatures) + 1e-6), -_MAX_LOG_VARIANCE_STEP, _MAX_LOG_VARIANCE_STEP)
    return np.hstack(ratios), float(np.clip(variance * np.exp(step), _MIN_VARIANCE, _MAX_VARIANCE))


def _smooth_series(series: Series, diagonal: tf.Array, couplings: tf.Array) -> tuple[tf.Array, float, float]:
    """Return the new ratios, and the gradient and curvature of the validation likelihood in the log variance.

    With x = log ratios and H the curvature of the training likelihood, dx / d log variance = (H + Q)^-1 Q x.
    """
    x = np.log(series.ratios)
    x -= x.mean(0)
    fitted = series.expected * series.ratios
    fitted *= series.counts.sum(1, keepdims=True) / (fitted.sum(1, keepdims=True) + _TINY)
    residuals = series.counts - fitted
    # The larger curvature avoids overshooting where a count exceeds its mean. The constant is for empty columns.
    pivots = fitted[0] + np.maximum(residuals[0], 0) / 2 + (diagonal + np.float32(1e-4) * diagonal.mean() / len(x))
    for g in range(1, len(x)):
        pivots[g] -= couplings[g - 1] ** 2 / pivots[g - 1]
    steps = _solve(pivots, couplings, residuals[0] - _multiply_precision(x, diagonal, couplings))
    x += np.clip(steps, -_MAX_STEP, _MAX_STEP, out=steps)
    x -= x.mean(0)
    ratios = np.exp(x)
    ratios *= (series.totals + _TINY) / ((series.expected.sum(0) * ratios).sum(0) + _TINY)
    if len(fitted) == 1:
        return ratios, 0.0, 0.0
    direction = _solve(pivots, couplings, _multiply_precision(x, diagonal, couplings))
    direction -= (fitted[1] * direction).sum(0) / (fitted[1].sum(0) + _TINY)
    gradient = ((residuals[1] - fitted[1] * steps) * direction).sum(dtype=np.float64)
    return ratios, float(gradient), float((fitted[1] * direction**2).sum(dtype=np.float64))


def _solve(pivots: tf.Array, couplings: tf.Array, values: tf.Array) -> tf.Array:
    """Overwrite `values` with (H + Q)^-1 values, given the `pivots` of the matrix's elimination."""
    values[0] /= pivots[0]
    for g in range(1, len(values)):
        values[g] = (values[g] + couplings[g - 1] * values[g - 1]) / pivots[g]
    for g in reversed(range(len(values) - 1)):
        values[g] += couplings[g] * values[g + 1] / pivots[g]
    return values


def _multiply_precision(x: tf.Array, diagonal: tf.Array, couplings: tf.Array) -> tf.Array:
    product = diagonal * x
    product[1:] -= couplings * x[:-1]
    product[:-1] -= couplings * x[1:]
    return product
