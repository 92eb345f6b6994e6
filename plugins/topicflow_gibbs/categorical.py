"""Categorical sampling for LANES tokens at once.

A prefix sum does not vectorize, so each token's weights are accumulated per lane, one vector per step, and every
partial sum is stored. A draw selects a lane from the lane totals, and then a step from that lane's partial sums.
In this module, `lane_totals[j]` is a vector that holds every token's total for lane j.
"""

from typing import Any

import numpy as np

import topicflow as tf
from topicflow_kernels import simd
from topicflow_kernels.jit import inline

LANES = 8


@inline
def get_lane_indices() -> Any:
    """Return the vector 0, 1, ..., LANES - 1."""
    return simd.split_halves(simd.lane_indices())[0]


@inline
def sum_lane_totals(lane_totals: Any) -> Any:
    """Return each token's total weight."""
    low = (lane_totals[0] + lane_totals[1]) + (lane_totals[2] + lane_totals[3])
    high = (lane_totals[4] + lane_totals[5]) + (lane_totals[6] + lane_totals[7])
    return low + high


@inline
def compute_cumulative_weight(lane_totals: Any, positions: Any) -> Any:
    """Return each token's weight below a fractional lane position: 2.25 covers lanes 0 and 1, and a quarter of 2."""
    weight = simd.splat_lanes(np.float32(0), LANES)
    for lane in range(LANES):
        weight = simd.fma(lane_totals[lane], simd.minimum(simd.maximum(positions - lane, 0), 1), weight)
    return weight


@inline
def apply_over_relaxation(u: Any, total: Any, relaxation: np.float32) -> Any:
    """Return `(u + relaxation * total) mod total`, where `u` is a uniform point in the token's current weight.

    A cyclic shift preserves the uniform distribution, and thus the posterior, but far fewer tokens keep their topic.
    This is the shifted tower of Suwa, "Reducing rejection exponentially improves Markov chain Monte Carlo sampling".
    """
    u = simd.fma(total, relaxation, u)
    return simd.where(u < total, u, u - total)


@inline
def select_lanes(lane_totals: Any, u: Any) -> tuple[Any, Any]:
    """Return the lane that contains each token's cumulative weight `u`, and the offset of `u` within that lane."""
    cumulative = lane_start = simd.splat_lanes(np.float32(0), LANES)
    lanes = simd.splat_lanes(np.int32(0), LANES)
    for lane in range(LANES - 1):
        cumulative += lane_totals[lane]
        is_past_lane = cumulative <= u
        lane_start = simd.where(is_past_lane, cumulative, lane_start)
        lanes += simd.convert(is_past_lane, np.int32)
    return lanes, u - lane_start


@inline
def advance_binary_search(partial_sums: tf.Array, indices: Any, u: Any, jump: Any, step_stride: int) -> Any:
    """Add `jump` to each index for which `partial_sums[index + jump - step_stride] <= u`."""
    preceding_sums = simd.gather(partial_sums, simd.convert(indices + jump - step_stride, np.uint32))
    return simd.where(preceding_sums <= u, indices + jump, indices)
