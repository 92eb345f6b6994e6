"""Mean-field inference with fixed topics, and the evidence lower bound of its result."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, gammaln

import topicflow as tf
from topicflow_kernels.cvb0 import PREFETCH_DISTANCE, Float32Array, RowBuffers, TopicParameters, load_row, pad_to_lanes
from topicflow_kernels.jit import jit
from topicflow_kernels.simd import LANES
from topicflow_variational.e_step import run_mean_field_sweeps

_MIN_LOG_WEIGHT = -27.0  # relative to the largest; a product of two such weights is not subnormal in float32


class MeanFieldTopics:
    """Topics in the layout of the mean-field kernel. The methods are thread-safe.

    Args:
        log_phi: E[log phi], of shape (topics, words).
    """

    def __init__(self, log_phi: tf.Array) -> None:
        self._topic_count = len(log_phi)
        self._log_scales = log_phi.max(0)
        self._table = pad_to_lanes(np.exp(np.maximum(log_phi - self._log_scales, _MIN_LOG_WEIGHT)).T)

    def infer_gamma(
        self, offsets: tf.Array, words: tf.Array, counts: tf.Array, alpha: tf.Array, max_sweeps: int, tolerance: float
    ) -> Float32Array:
        """Return the Dirichlet parameters of each row's topic shares, of shape (rows, topics).

        Args:
            offsets: The int64 offsets of the rows in `words` and `counts`.
            words: The int32 word indices.
            counts: The float32 count of each entry.
            alpha: The document-topic prior, of shape (topics,).
            max_sweeps: The maximum number of sweeps per row.
            tolerance: A row has converged when a sweep changes its gamma by at most this, in L1 norm.

        Raises:
            UserError: If a word index is out of range, or a count is negative or not finite.
        """
        if alpha.shape != (self._topic_count,):
            raise tf.UserError(f"alpha has the shape {alpha.shape}, but there are {self._topic_count} topics")
        gamma = np.empty((len(offsets) - 1, self._topic_count), np.float32)
        alpha = alpha.astype(np.float32)
        if (entry := _infer_rows(offsets, words, counts, self._table, alpha, max_sweeps, tolerance, gamma)) >= 0:
            raise tf.UserError(
                f"a document has word id {words[entry]} with count {counts[entry]:g}; "
                f"ids must be from 0 to {len(self._table) - 1}, and counts finite and non-negative"
            )
        return gamma

    def compute_entry_probabilities(self, rows: tf.Array, words: tf.Array, gamma: tf.Array) -> tf.Array:
        """Return the topic probabilities of each entry (`rows[i]`, `words[i]`), of shape (entries, topics)."""
        weights = self._weight_entries(rows, words, digamma(gamma.astype(np.float64)))[0]
        return weights / weights.sum(1, keepdims=True)

    def compute_bound(self, counts: tf.Csr, alpha: tf.Array, gamma: tf.Array) -> float:
        """Return the rows' part of the evidence lower bound, for `gamma` of shape (rows, topics)."""
        alpha, gamma, rows = alpha.astype(np.float64), gamma.astype(np.float64), counts.get_entry_rows()
        log_theta = digamma(gamma) - digamma(gamma.sum(1, keepdims=True))
        weights, row_scales = self._weight_entries(rows, counts.indices, log_theta)
        log_normalizers = np.log(weights.sum(1)) + row_scales[rows] + self._log_scales[counts.indices]
        return float((counts.data * log_normalizers).sum()) - compute_dirichlet_divergence(gamma, alpha)

    def _weight_entries(self, rows: tf.Array, words: tf.Array, log_theta: tf.Array) -> tuple[tf.Array, tf.Array]:
        row_scales = log_theta.max(1, initial=-np.inf)
        theta = np.exp(np.maximum(log_theta - row_scales[:, None], _MIN_LOG_WEIGHT)).astype(np.float32)
        return theta[rows] * self._table[words, : self._topic_count], row_scales


def compute_dirichlet_divergence(posterior: tf.Array, prior: tf.Array) -> float:
    """Return the sum over the rows of `posterior` of KL(Dirichlet(row) || Dirichlet(`prior`)). `prior` broadcasts."""
    totals, prior = posterior.sum(1), np.atleast_2d(prior)
    expected_logs = digamma(posterior) - digamma(totals)[:, None]
    cell_terms = (posterior - prior) * expected_logs - gammaln(posterior) + gammaln(prior)
    return float(cell_terms.sum() + (gammaln(totals) - gammaln(prior.sum(1))).sum())


@jit
def _infer_rows(
    offsets: NDArray[np.int64],
    words: NDArray[np.int32],
    counts: Float32Array,
    table: Float32Array,
    alpha: Float32Array,
    max_sweeps: int,
    tolerance: float,
    gamma: Float32Array,
) -> int:
    """Fill `gamma` and return -1, or return the index of the first invalid entry."""
    for entry in range(len(words)):
        if not (0 <= words[entry] < len(table) and 0 <= counts[entry] < np.inf):
            return entry
    capacity = LANES
    for row in range(len(gamma)):
        capacity = max(capacity, offsets[row + 1] - offsets[row] + LANES)
    vectors, entries = np.zeros((6, table.shape[1]), np.float32), np.ones((2, capacity), np.float32)
    for k in range(len(alpha)):
        vectors[4, k], vectors[5, k] = 1, alpha[k]
    row_words = np.zeros(capacity + PREFETCH_DISTANCE, np.int32)
    buffers = RowBuffers(row_words, entries[0], entries[1], vectors[:2], vectors[:0], vectors[2], vectors[3])
    topics = TopicParameters(table, vectors[4], vectors[5], np.float32(0))
    for row in range(len(gamma)):
        load_row(words, counts, offsets[row], offsets[row + 1], buffers)
        run_mean_field_sweeps(offsets[row + 1] - offsets[row], topics, max_sweeps, tolerance, buffers)
        for k in range(len(alpha)):
            gamma[row, k] = alpha[k] + buffers.n[k]
    return -1
