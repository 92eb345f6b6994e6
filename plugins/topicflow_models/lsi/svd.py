"""The truncated SVD of `lsi`, and projection onto its components."""

from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits
lazy from scipy.sparse.linalg import svds

import topicflow as tf
from topicflow_kernels.matmul import PANEL_WIDTH, multiply_rows
from topicflow_kernels.simd import aligned_zeros, round_up_to_lanes
from topicflow_kernels.svd import DocumentTermMatrix, compute_singular_vectors

_OVERSAMPLING = 20  # extra components, which absorb most of the randomized SVD's error
_MIN_RELATIVE_SINGULAR_VALUE = 1e-3  # smaller ones are float32 rounding error
_SHARD_ENTRIES = 1 << 18


def compute_components(
    X: tf.Csr, component_count: int, passes: int | Literal["exact"], seed: int, ctx: tf.Context
) -> tf.Array:
    """Compute the top right singular vectors of `X`, each signed so that its largest weight is positive.

    Args:
        X: Shape (documents, vocabulary), float32.
        component_count: The maximum number of vectors.
        passes: Iterations of the randomized SVD, or `exact` for ARPACK.
        seed: Random seed for the initialization.
        ctx: Gives the number of threads and the memory limit.

    Returns:
        Shape (vocabulary, components), float32, with fewer than `component_count` components if the rank is lower.

    Raises:
        UserError: If the computation would exceed the available memory.
    """
    width = round_up_to_lanes(component_count + _OVERSAMPLING, PANEL_WIDTH)
    required_bytes = 16 * width * (sum(X.shape) + 2 * width) + 8 * len(X.data)
    ctx.require_memory(required_bytes, "lower `topics`, or keep fewer words in bag-of-words")
    # If `width` reaches the maximum rank, the randomized SVD is exact too.
    if passes == "exact" and width < min(X.shape):
        V = _run_arpack(X, component_count, seed)
    else:
        matrix = DocumentTermMatrix(X, tf.Csr.of(X.matrix.T), tf.Context(ctx.threads))
        V = compute_singular_vectors(matrix, width, 2 if passes == "exact" else passes, seed)[:, :component_count]
    maxima, minima = V.max(0), V.min(0)
    signs = np.sign(np.where(maxima >= -minima, maxima, minima))
    return np.ascontiguousarray((V * signs).compress(signs != 0, 1), np.float32)


def project_rows(X: tf.Csr, V: tf.Array, ctx: tf.Context) -> tf.Array:
    """Return X V as float32. Only the rows of `V` that `X` uses are read, and no row depends on the rest of `X`."""
    is_used = np.zeros(len(V), bool)
    is_used[X.indices] = True
    used_vectors = aligned_zeros((int(is_used.sum()), round_up_to_lanes(V.shape[1], PANEL_WIDTH)), np.float32)
    used_vectors[:, : V.shape[1]] = V[is_used]
    row_by_word = np.cumsum(is_used, dtype=np.int32) - 1
    products = ctx.map(multiply_rows, X.split_shards(_SHARD_ENTRIES), used_vectors, row_by_word)
    return tf.concatenate((product[:, : V.shape[1]] for product in products), np.float32)


def _run_arpack(X: tf.Csr, component_count: int, seed: int) -> tf.Array:
    solve = svds  # resolves the lazy import first: threadpool_limits affects only loaded BLAS libraries
    with threadpool_limits(1):
        _, values, Vt = solve(X.matrix, component_count, return_singular_vectors="vh", rng=np.random.default_rng(seed))
    order = np.argsort(-values, kind="stable")
    return Vt[order[values[order] > _MIN_RELATIVE_SINGULAR_VALUE * values.max()]].T
