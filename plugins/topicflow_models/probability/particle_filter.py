"""A particle filter for log p(words | phi, alpha), with the topic shares integrated out.

This is the left-to-right method of Wallach et al. 2009, "Evaluation methods for topic models", extended by weights and
resampling, which make the estimate of p unbiased. With n the topic counts of the preceding words:

    p(w_i | preceding words) = E[ sum_k phi_k,w_i (n_k + alpha_k) / (i + sum alpha) ]
"""

import math
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

import topicflow as tf
from topicflow_kernels.jit import inline, jit
from topicflow_kernels.random import draw_bits, draw_uniform, fill_uniform
from topicflow_kernels.simd import LANES, aligned_zeros, fma, load, round_up_to_lanes, splat, store, where

_TOKENS_PER_CALL = 1 << 12  # a kernel call cannot be interrupted


def estimate_log_probability(phi: tf.Array, counts: tf.Array, alpha: tf.Array, particle_count: int, seed: int) -> float:
    """Estimate the log probability of one document.

    Args:
        phi: Shape (distinct words, topics): each word's probability in each topic.
        counts: Shape (distinct words,), int64: each word's frequency in the document.
        alpha: Shape (topics,): the prior on topic shares.
        particle_count: Number of particles, rounded up to whole SIMD vectors.
        seed: Random seed.
    """
    rng = np.random.default_rng([seed, xxh3_64_intdigest(counts.tobytes())])
    # The probability is invariant to token order, and a random order gives the particle weights the least variance.
    tokens = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    max_phi = phi.max(1, initial=0)
    scaled_phi = np.maximum(phi / max_phi[:, None], 1e-20).astype(np.float32)
    particle_count = round_up_to_lanes(particle_count)
    n, cumulative = (aligned_zeros((len(alpha), particle_count), np.float32) for _ in range(2))
    n += np.maximum(alpha, 1e-12)[:, None]
    weights, uniforms = np.full(particle_count, 1 / particle_count), aligned_zeros(particle_count, np.float32)
    log_probability = counts @ np.log(max_phi) - np.log(alpha.sum() + np.arange(len(tokens))).sum()
    for start in range(0, len(tokens), _TOKENS_PER_CALL):
        chunk, key = tokens[start : start + _TOKENS_PER_CALL], rng.integers(2**64, dtype=np.uint64)
        log_probability += _filter_tokens(chunk, scaled_phi, key, n, weights, cumulative, uniforms)
    return float(log_probability)


@jit(allocates=False)
def _filter_tokens(
    tokens: Any, phi: Any, key: np.uint64, n: Any, weights: Any, cumulative: Any, uniforms: Any
) -> float:
    """Advance the particles over `tokens`, and return the sum of the logs of the expectation's numerators.

    `n` has shape (topics, particles) and includes alpha. `cumulative` and `uniforms` are work buffers.
    """
    topic_count, particle_count = n.shape
    log_sum = 0.0
    for i in range(len(tokens)):
        fill_uniform(draw_bits(key, i), uniforms)
        for p in range(0, particle_count, LANES):
            mass = splat(np.float32(0))
            for k in range(topic_count):
                mass = fma(load(n, (k, p)), phi[tokens[i], k], mass)
                store(cumulative, (k, p), mass)
            target, increment = load(uniforms, p) * mass, splat(np.float32(1))
            for k in range(topic_count - 1):
                exceeds_target = load(cumulative, (k, p)) > target
                store(n, (k, p), load(n, (k, p)) + where(exceeds_target, increment, 0))
                increment = where(exceeds_target, 0, increment)
            store(n, (topic_count - 1, p), load(n, (topic_count - 1, p)) + increment)
        weight_sum = squared_sum = 0.0
        for p in range(particle_count):
            weights[p] *= cumulative[topic_count - 1, p]
            weight_sum, squared_sum = weight_sum + weights[p], squared_sum + weights[p] ** 2
        for p in range(particle_count):
            weights[p] /= weight_sum
        log_sum += math.log(weight_sum)
        if weight_sum**2 < squared_sum * particle_count / 2:  # the effective sample size is below half
            _resample_particles(n, weights, draw_uniform(key, -1 - i), cumulative)
    return log_sum


@inline
def _resample_particles(n: Any, weights: Any, offset: Any, buffer: Any) -> None:
    """Systematic resampling: particle p copies the particle at quantile (p + offset) / particles of the weights."""
    topic_count, particle_count = n.shape
    parent, cumulative_weight = 0, weights[0]
    for p in range(particle_count):
        while cumulative_weight * particle_count <= p + offset and parent < particle_count - 1:
            parent += 1
            cumulative_weight += weights[parent]
        for k in range(topic_count):
            buffer[k, p] = n[k, parent]
    for k in range(topic_count):
        for p in range(0, particle_count, LANES):
            store(n, (k, p), load(buffer, (k, p)))
    for p in range(particle_count):
        weights[p] = 1 / particle_count
