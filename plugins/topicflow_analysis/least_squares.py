"""Least squares for many outcomes at once, with robust variances of any linear combinations of the coefficients.

With the weighted design X = Q R, the estimate l'b is u'y, where u = Q R^-T l is the influence of each row. Every
variance is a quadratic form in u and the residuals, so no covariance matrix is built for an outcome.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
lazy from scipy.linalg import qr, solve_triangular

import topicflow as tf
from topicflow_evaluate import combine_variances

ErrorType = Literal["bias-reduced", "robust", "classical"]

_BATCH_CELLS = 1 << 19
_MIN_EIGENVALUE = 1e-9
"""A direction in which I - H is smaller is fitted exactly by one cluster, and leaves no residual."""
_MAX_PAIRED_CLUSTERS = 256
"""The degrees of freedom account for the pairs among this many clusters. Those with less leverage add little."""


class Estimates(NamedTuple):
    """Linear combinations of the coefficients. The first three fields have shape (combinations, outcomes)."""

    estimate: tf.Array
    variance: tf.Array
    degrees: tf.Array
    """The degrees of freedom of `variance`."""
    is_single_cluster: tf.Array
    """Shape (combinations,): whether the estimate depends on a cluster that is fitted exactly."""

    def add_variance(self, variance: tf.Array, degrees: float) -> Estimates:
        """Return the estimates with an independent source of `variance`."""
        total, combined = combine_variances((self.variance, self.degrees), (variance, degrees))
        return self._replace(variance=total, degrees=combined)


class LeastSquares:
    """A factorized design.

    Args:
        design: Rows x terms, of full column rank, with more rows than terms.
        combinations: Combinations x terms: the linear combinations to estimate.
        weights: Each row's positive weight.
        clusters: Each row's cluster; by default each row is its own.
    """

    def __init__(
        self, design: tf.Array, combinations: tf.Array, weights: tf.Array | None, clusters: tf.Array | None
    ) -> None:
        self._root_weights = np.ones((len(design), 1)) if weights is None else np.sqrt(weights)[:, None]
        basis, triangle = qr(design * self._root_weights, mode="economic", overwrite_a=True, check_finite=False)
        self._basis = np.ascontiguousarray(basis)
        self._loadings = solve_triangular(triangle, combinations.T, trans="T")  # terms x combinations
        codes = np.arange(len(design)) if clusters is None else clusters
        order = np.argsort(codes, kind="stable")
        _, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
        self.cluster_count = len(sizes)
        self._is_clustered = clusters is not None
        # For each cluster size, the rows of its clusters, of shape (clusters, size).
        self._cluster_rows = [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]

    def estimate(self, outcomes: tf.Array) -> tf.Array:
        """Return combinations x outcomes, for `outcomes` of shape (rows, outcomes)."""
        return self._loadings.T @ ((self._basis * self._root_weights).T @ outcomes)

    def propagate_variance(self, variances: tf.Array) -> tf.Array:
        """Return the variance of `estimate` due to independent errors in the outcomes with these `variances`."""
        batch_size = max(1, _BATCH_CELLS // self._loadings.shape[1])
        batches = (slice(start, start + batch_size) for start in range(0, len(variances), batch_size))
        influences = ((rows, self._basis[rows] * self._root_weights[rows] @ self._loadings) for rows in batches)
        return np.sum([np.square(influence).T @ variances[rows] for rows, influence in influences], axis=0)

    def fit(self, outcomes: tf.Array, errors: ErrorType) -> Estimates:
        """Return the estimates for `outcomes` of shape (rows, outcomes).

        `robust` is HC1, or CR1 with clusters. `bias-reduced` is HC2 or CR2, with Bell-McCaffrey degrees of freedom.
        """
        residuals = outcomes * self._root_weights
        projection = self._basis.T @ residuals
        residuals -= self._basis @ projection
        row_count, term_count = self._basis.shape
        residual_degrees = row_count - term_count
        residual_variance = np.einsum("ij,ij->j", residuals, residuals) / residual_degrees
        norms = np.square(self._loadings).sum(0)
        pooled_degrees = self.cluster_count - 1 if self._is_clustered else residual_degrees
        degrees = np.full((len(norms), outcomes.shape[1]), float(pooled_degrees))
        is_single_cluster = np.zeros(len(norms), bool)
        if errors == "classical":
            variance = np.outer(norms, residual_variance)
        elif errors == "robust":
            factor = self.cluster_count / (self.cluster_count - 1) * (row_count - 1) / residual_degrees
            variance = factor * self._sum_squared_scores(self._basis, residuals)
        else:
            adjusted, exact_norms, exact_bounds = self._adjust_basis()
            # Without a residual, a cluster counts as perfectly correlated, with the variance of all the residuals.
            variance, degrees = combine_variances(
                (self._sum_squared_scores(adjusted, residuals), self._compute_degrees(adjusted)[:, None]),
                (np.outer(exact_bounds, residual_variance), pooled_degrees),
            )
            is_single_cluster = exact_norms > norms / 100
        return Estimates(self._loadings.T @ projection, variance, degrees, is_single_cluster)

    def _iterate_batches(self, cells_per_cluster: int = 0) -> Iterator[tf.Array]:
        """Yield the rows of clusters of one size, of shape (clusters, size), in batches that stay in the cache."""
        for rows in self._cluster_rows:
            cells = max(cells_per_cluster, rows.shape[1] * sum(self._loadings.shape))
            batch_size = max(1, _BATCH_CELLS // cells)
            yield from (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))

    def _sum_squared_scores(self, basis: tf.Array, residuals: tf.Array) -> tf.Array:
        """Return the sum over the clusters g of (u_g' e_g)^2, for the influence u = `basis` @ loadings."""
        total = np.zeros((self._loadings.shape[1], residuals.shape[1]))
        for rows in self._iterate_batches():
            influence, errors, size = self._compute_influence(basis, rows), residuals[rows], rows.shape[1]
            if size <= 4:  # expanding the square takes one matrix product for all clusters
                for i, j in zip(*np.triu_indices(size), strict=True):
                    total += (
                        (1 if i == j else 2) * (influence[:, i] * influence[:, j]).T @ (errors[:, i] * errors[:, j])
                    )
                continue
            step = max(1, _BATCH_CELLS // 4 // total.size)
            for start in range(0, len(rows), step):
                scores = influence[start : start + step].mT @ errors[start : start + step]
                total += np.einsum("gmk,gmk->mk", scores, scores)
        return total.clip(0)

    def _compute_influence(self, basis: tf.Array, rows: tf.Array) -> tf.Array:
        return (basis[rows.ravel()] @ self._loadings).reshape(*rows.shape, -1)

    def _adjust_basis(self) -> tuple[tf.Array, tf.Array, tf.Array]:
        """Multiply each cluster's rows of Q by (I - H_gg)^-1/2, as a pseudo-inverse.

        Returns:
            The adjusted Q; and for the influence u in the directions that are fitted exactly, the sum of u^2 and the
            sum over the clusters of (sum |u|)^2, each of shape (combinations,).
        """
        adjusted, (exact_norms, exact_bounds) = np.empty_like(self._basis), np.zeros((2, self._loadings.shape[1]))
        for rows in self._iterate_batches():
            blocks = self._basis[rows]
            # Q_g Q_g' and Q_g' Q_g have the same eigenvalues, so the smaller is decomposed.
            is_wide = rows.shape[1] <= blocks.shape[2]
            blocks = blocks if is_wide else blocks.mT
            leverages, vectors = np.linalg.eigh(blocks @ blocks.mT)
            is_exact, rotated = 1 - leverages < _MIN_EIGENVALUE, vectors.mT @ blocks
            scaled = vectors @ (rotated / np.sqrt(np.where(is_exact, np.inf, 1 - leverages))[..., None])
            adjusted[rows] = scaled if is_wide else scaled.mT
            if (has_exact := is_exact.any(1)).any():
                exact = vectors[has_exact] @ (rotated * is_exact[..., None])[has_exact]
                influence = (exact if is_wide else exact.mT) @ self._loadings
                exact_norms += np.square(influence).sum((0, 1))
                exact_bounds += np.square(np.abs(influence).sum(1)).sum(0)
        return adjusted, exact_norms, exact_bounds

    def _compute_degrees(self, adjusted: tf.Array) -> tf.Array:
        """Return tr(G)^2 / tr(G^2) for each combination, where G = diag(|u_g|^2) - B B' and row g of B is Q_g' u_g."""
        leverages = np.einsum("ij,ij->i", self._basis, self._basis)
        cluster_leverages = np.concatenate([leverages[rows].sum(1) for rows in self._cluster_rows])
        is_paired = np.zeros(self.cluster_count, bool)
        is_paired[np.argsort(-cluster_leverages, kind="stable")[:_MAX_PAIRED_CLUSTERS]] = True
        (traces, squares), paired, start = np.zeros((2, self._loadings.shape[1])), [], 0
        for rows in self._iterate_batches():
            influence = self._compute_influence(adjusted, rows)
            selected, start = is_paired[start : start + len(rows)], start + len(rows)
            paired.append(self._basis[rows[selected]].mT @ influence[selected])
            # |u_g|^2 - |Q_g' u_g|^2 is the squared norm of the unadjusted influence, except in exact directions.
            unadjusted = self._compute_influence(self._basis, rows)
            diagonal = np.einsum("gim,gim->gm", unadjusted, unadjusted)
            diagonal[selected] = np.square(influence[selected]).sum(1) - np.square(paired[-1]).sum(1)
            traces += diagonal.sum(0)
            squares += np.square(diagonal).sum(0)
        for index, products in enumerate(np.concatenate(paired).transpose(2, 0, 1)):
            gram = products @ products.T if len(products) < products.shape[1] else products.T @ products
            squares[index] += np.square(gram).sum() - np.square(np.square(products).sum(1)).sum()
        return np.maximum(traces**2 / squares.clip(np.finfo(float).tiny), 1)
