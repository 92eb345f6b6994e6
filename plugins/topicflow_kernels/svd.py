"""Truncated SVD of a sparse matrix, with bit-identical results for any thread count.

The dense matrices are overwritten block by block: at these sizes, page faults on new arrays cost more than arithmetic.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import topicflow as tf
from topicflow_kernels.matmul import multiply_rows
from topicflow_kernels.simd import aligned_zeros

_BLOCK_ROWS = 1024  # dense rows per task
_SHARD_COST = 1 << 16  # per sparse task: 1 per entry, plus _ROW_COST per row
_ROW_COST = 16
_RANK_TOLERANCE = 1e-6  # relative to the largest; smaller singular values are rounding noise in float32


class DocumentTermMatrix:
    """A sparse matrix X of shape (documents, terms), stored together with its transpose.

    Args:
        by_document: X.
        by_term: The transpose of X.
        ctx: Runs the tasks, which must share this process's memory.
        slots: For each column of `by_document`, its row in `by_term`, or a negative value to skip it.
    """

    def __init__(self, by_document: tf.Csr, by_term: tf.Csr, ctx: tf.Context, slots: tf.Array | None = None) -> None:
        self.by_document, self.by_term, self._ctx, self._slots = by_document, by_term, ctx, slots

    def project_to_documents(self, term_vectors: tf.Array, out: tf.Array, shift: float = 0) -> None:
        """Overwrite `out`, of shape (documents, width), with X @ term_vectors - shift * out."""
        self._multiply(self.by_document, term_vectors, self._slots, out, shift)

    def project_to_terms(self, document_vectors: tf.Array, out: tf.Array, shift: float = 0) -> None:
        """Overwrite `out`, of shape (terms, width), with X.T @ document_vectors - shift * out."""
        self._multiply(self.by_term, document_vectors, np.arange(len(document_vectors), dtype=np.int32), out, shift)

    def map_blocks[T](self, function: Callable[..., T], *arrays: tf.Array, **shared: Any) -> list[T]:
        """Return `function(*blocks, **shared)` for the views of each block of rows of `arrays`."""

        def process_block(start: int) -> T:
            return function(*(array[start : start + _BLOCK_ROWS] for array in arrays), **shared)

        return list(self._ctx.map(process_block, range(0, len(arrays[0]), _BLOCK_ROWS)))

    def orthonormalize(self, A: tf.Array, rank_tolerance: float) -> tf.Array:
        """Overwrite `A` with its left singular vectors, and return the singular values, in descending order.

        A vector whose singular value is at most `rank_tolerance` times the largest is set to zero.
        """
        gram_matrix = np.zeros((A.shape[1],) * 2)
        blocks = (A[start : start + _BLOCK_ROWS] for start in range(0, len(A), _BLOCK_ROWS))
        eigenvalues, R = np.linalg.eigh(sum(self._ctx.map(_compute_gram_matrix, blocks), gram_matrix))
        singular_values, R = np.sqrt(eigenvalues[::-1].clip(0)), R[:, ::-1]
        is_kept = singular_values > rank_tolerance * singular_values[0]
        self.map_blocks(_rotate_block, A, R=(R / np.where(is_kept, singular_values, np.inf)).astype(np.float32))
        return singular_values

    def _multiply(self, rows: tf.Csr, table: tf.Array, slots: tf.Array | None, out: tf.Array, shift: float) -> None:
        def multiply_shard(bounds: tuple[int, int]) -> None:
            block = out[slice(*bounds)]
            shifted = np.float32(shift) * block if shift else None
            multiply_rows(rows.slice(*bounds), table, slots, block)
            if shifted is not None:
                block -= shifted

        costs = rows.indptr + _ROW_COST * np.arange(len(rows) + 1)
        list(self._ctx.map(multiply_shard, tf.compute_shard_bounds(costs, _SHARD_COST)))


def compute_singular_vectors(X: DocumentTermMatrix, width: int, passes: int, seed: int = 0) -> tf.Array:
    """Return the leading right singular vectors of `X`.

    This is randomized subspace iteration (Halko, Martinsson and Tropp 2011) on the smaller of X X' and X' X, minus
    shift I. The shift stays below half the smallest retained eigenvalue, which speeds up convergence (Feng et al.
    2024, "dashSVD").

    Args:
        X: The matrix.
        width: The number of vectors, a multiple of PANEL_WIDTH.
        passes: The number of power iterations, besides the last one, which yields the vectors.
        seed: The seed of the random start.

    Returns:
        A float32 array of shape (terms, width). Columns beyond the rank of `X` are zero.
    """
    U, V = (aligned_zeros((len(rows), width), np.float32) for rows in (X.by_document, X.by_term))
    sides = [(U, X.project_to_documents), (V, X.project_to_terms)]
    (Q, project_to_smaller), (buffer, project_to_larger) = sorted(sides, key=lambda side: len(side[0]))
    X.map_blocks(_fill_random, Q, np.arange(len(Q)), seed=seed)
    shift = 0.0
    with threadpool_limits(1, "blas"):  # the rounding of BLAS and LAPACK depends on their thread count
        for iteration in range(passes + (Q is V)):
            project_to_larger(Q, buffer)
            project_to_smaller(buffer, Q, shift)
            singular_values = X.orthonormalize(Q, _RANK_TOLERANCE)
            if iteration:  # the random start is not orthonormal, so its singular values do not estimate those of X
                shift = (shift + singular_values[-1]) / 2
        if Q is U:
            X.project_to_terms(U, V)
            X.orthonormalize(V, _RANK_TOLERANCE**0.5)
    return V


def _fill_random(block: tf.Array, rows: tf.Array, seed: int) -> None:
    np.random.default_rng([seed, rows[0]]).random(dtype=np.float32, out=block)
    block -= np.float32(0.5)


def _compute_gram_matrix(block: tf.Array) -> tf.Array:
    block_float64 = block.astype(np.float64)
    return block_float64.T @ block_float64


def _rotate_block(block: tf.Array, R: tf.Array) -> None:
    block[:] = block @ R
