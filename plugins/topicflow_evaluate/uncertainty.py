"""The sources of uncertainty that an interval covers, and their combination."""

from typing import Annotated

import numpy as np
from annotated_types import Gt, Lt

import topicflow as tf

Confidence = Annotated[float, Gt(0), Lt(1)]


def combine_variances(*components: tuple[tf.Array, tf.Array | float]) -> tuple[tf.Array, tf.Array]:
    """Return the sum of independent (variance, degrees of freedom) `components`, and Satterthwaite's degrees."""
    total = np.sum(np.broadcast_arrays(*(variance for variance, _ in components)), axis=0)
    fractions = [(variance / total.clip(np.finfo(float).tiny), degrees) for variance, degrees in components]
    inverse = np.sum([fraction**2 / degrees for fraction, degrees in fractions], axis=0)
    return total, 1 / inverse.clip(1e-12)


def describe_intervals(confidence: float, coverage: str) -> str:
    """Return the sentence that says what intervals at the level `confidence` cover."""
    return f"The {confidence * 100:g}% intervals cover {coverage}."


def describe_coverage(cluster: str | None, seed_count: int = 1, has_share_uncertainty: bool = False) -> str:
    """Return the `coverage` of `describe_intervals` for the options of an analysis."""
    sources = [
        f"the sampling of documents in clusters by {cluster}" if cluster else "the sampling of independent documents"
    ]
    if has_share_uncertainty:
        sources.append("the uncertainty of each document's shares")
    if seed_count > 1:
        return f"{', '.join(sources)} and the variation between {seed_count} seeds"
    return f"{' and '.join(sources)}, with the topics taken as fixed"
