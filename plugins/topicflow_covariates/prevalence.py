"""The priors of a row's topic shares as regressions on its features: Dirichlet (DMR) and logistic normal (STM)."""

from functools import cached_property
from typing import Any, Self

import numpy as np

import topicflow as tf
from topicflow_covariates.features import RowFeatures
lazy from topicflow_covariates.kernels import (
    RowState,
    fit_logistic_normal_rows,
    infer_dirichlet_rows,
    sample_dirichlet_rows,
    sum_posterior_covariances,
)
lazy from topicflow_kernels.cvb0 import TopicParameters, allocate_row_buffers, pad_to_lanes
lazy from topicflow_kernels.inference import MAX_SWEEPS, TOLERANCE

SLOPE_VARIANCE, INTERCEPT_VARIANCE = 2.0, 100.0
"""The variances of the normal priors of the features' coefficients."""
_MAX_LOG_PRIOR = 15.0
_EMPTY_ROW_WEIGHT = 1e-4
_MAX_UNITS_PER_ENTRY, _NEWTON_STEPS = 64, 2
_INITIAL_VARIANCE, _COVARIANCE_PSEUDO_ROWS = 4.0, 5.0
_MIN_COVARIANCE_SAMPLE, _COVARIANCE_CELLS = 200, 1 << 24
_TRAINING_CONVERGENCE, _INFERENCE_CONVERGENCE = (5, 0.03), (200, 0.002)


class Prevalence(tf.Artifact):
    """A prior whose parameter for topic k, a log weight, is `features @ coefficients[:, k]`."""

    coefficients: tf.Array
    """Features x topics."""

    def predict(self, features: tf.Array) -> tf.Array:
        """Return rows x topics: the log weights, clipped so that an outlier cannot overflow."""
        return np.clip(features @ self.coefficients, -_MAX_LOG_PRIOR, _MAX_LOG_PRIOR).astype(np.float32)

    def get_pseudo_counts(self, log_weights: tf.Array) -> tf.Array:
        """Return what is added to the topic counts of documents with these `log_weights` to give their shares."""
        raise NotImplementedError

    def infer_rows(self, rows: tf.Csr, table: tf.Array, log_weights: tf.Array) -> tf.Array:
        """Return the topic counts of `rows`, with padded topics, given phi as `table`. No random number is used."""
        raise NotImplementedError

    def train_rows(self, rows: tf.Csr, table: tf.Array, log_weights: tf.Array, state: RowState, key: Any) -> RowState:
        """Return the `state` of `rows` after one E-step. `key` identifies a stream of random numbers."""
        raise NotImplementedError

    def update(self, features: RowFeatures, counts: tf.Array, statistics: tf.Array) -> Self:
        """Return the prior after an M-step, given the `counts` and `statistics` of rows that are not empty."""
        raise NotImplementedError

    def combine_topics(self, weights: tf.Array, shares: tf.Array) -> Self:
        """Return the first-order approximation of the prior of combined topics. `shares` are the current sizes."""
        mixture = _get_mixture(weights, shares)
        coefficients = self.coefficients @ mixture
        coefficients[0] = np.log(np.maximum(np.exp(self.coefficients[0]) @ weights, tf.MIN_PRIOR))
        return self.replace(coefficients=coefficients)


class DirichletPrevalence(Prevalence):
    """theta ~ Dirichlet(exp(log weights)) (Mimno and McCallum 2008)."""

    def get_pseudo_counts(self, log_weights: tf.Array) -> tf.Array:
        return np.exp(log_weights)

    def infer_rows(self, rows: tf.Csr, table: tf.Array, log_weights: tf.Array) -> tf.Array:
        ones, counts = np.ones(log_weights.shape[1]), np.zeros((len(rows), table.shape[1]), np.float32)
        topics = TopicParameters(table, pad_to_lanes(ones), pad_to_lanes(ones), np.float32(0))
        alphas, buffers = pad_to_lanes(np.exp(log_weights)), allocate_row_buffers(rows, table.shape[1])
        infer_dirichlet_rows(_get_entries(rows), topics, alphas, (MAX_SWEEPS, TOLERANCE), buffers, counts)
        return counts

    def train_rows(self, rows: tf.Csr, table: tf.Array, log_weights: tf.Array, state: RowState, key: Any) -> RowState:
        """Training samples, because the expected counts of CVB0 give biased estimates of small priors."""
        units = np.ceil(np.minimum(rows.data, _MAX_UNITS_PER_ENTRY)).astype(np.int32)
        if is_first_sweep := not len(state.assignments):
            state = state._replace(assignments=np.zeros(units.sum(), np.uint16))
        alphas, buffers = pad_to_lanes(np.exp(log_weights)), pad_to_lanes(np.zeros((3, table.shape[1])))
        sample_dirichlet_rows(_get_entries(rows), units, table, alphas, key, is_first_sweep, buffers, state)
        return state

    def update(self, features: RowFeatures, counts: tf.Array, statistics: tf.Array) -> Self:
        """Maximize the Dirichlet-multinomial likelihood of the sampled counts n by Newton steps on Minka's bound.

        sum_dk T_dk log alpha_dk - u_d alpha_dk,  T_dk = alpha_dk (psi(alpha_dk + n_dk) - psi(alpha_dk)),
        u_d = psi(A_d + N_d) - psi(A_d),  A_d = sum_k alpha_dk
        """
        x, topic_count, prior = features.distinct, counts.shape[1], self
        entries, lengths, ridge = np.flatnonzero(statistics > 1e-4), counts.sum(1), _get_ridge(x.shape[1])
        cells, n = (
            features.indices[entries // topic_count] * topic_count + entries % topic_count,
            statistics.take(entries),
        )
        for _ in range(_NEWTON_STEPS):
            alphas = np.exp(prior.predict(x))
            totals, cell_alphas = alphas.sum(1)[features.indices], alphas.take(cells)
            exposures = np.bincount(features.indices, _subtract_digammas(totals, lengths), len(x))
            tables = np.bincount(cells, _subtract_digammas(cell_alphas, n), alphas.size).reshape(alphas.shape) * alphas
            expected = alphas * exposures[:, None]
            gradients = x.T @ (tables - expected) - ridge @ prior.coefficients
            curvatures = np.maximum(expected, (tables + expected) / 2)  # avoids overshooting where T exceeds its mean
            steps = [
                np.linalg.solve((x.T * curvature) @ x + ridge, gradient)
                for curvature, gradient in zip(curvatures.T, gradients.T, strict=True)
            ]
            prior = prior.replace(coefficients=prior.coefficients + np.transpose(steps))
        return prior


class LogisticNormalPrevalence(Prevalence):
    """theta = softmax(eta), eta ~ N(log weights, covariance) (Blei and Lafferty 2007; Roberts et al. 2014).

    No topic is the reference: eta, the coefficients and the covariance are centered over the topics.
    """

    covariance: tf.Array

    @classmethod
    def from_shares(cls, shares: tf.Array, feature_count: int) -> Self:
        """Return the initial prior for topics of these sizes."""
        coefficients, centering = np.zeros((feature_count, len(shares))), _get_centering(len(shares))
        coefficients[0] = centering @ np.log(shares + 1e-6)
        return cls(coefficients=coefficients, covariance=_INITIAL_VARIANCE * centering)

    @cached_property
    def precision(self) -> tf.Array:
        """The pseudo-inverse of the covariance, with padded rows."""
        mean = 1 / len(self.covariance)
        return pad_to_lanes(np.linalg.inv(self.covariance + mean) - mean)

    def get_pseudo_counts(self, log_weights: tf.Array) -> tf.Array:
        """The row counts are proportional to the posterior shares, so these only decide those of an empty document."""
        return (_EMPTY_ROW_WEIGHT * tf.normalize_rows(np.exp(log_weights))).astype(np.float32)

    def infer_rows(self, rows: tf.Csr, table: tf.Array, log_weights: tf.Array) -> tf.Array:
        shares = (tf.normalize_rows(np.exp(log_weights)) + 1 / log_weights.shape[1]) / 2
        state = RowState.create(rows.sum_rows()[:, None] * shares, len(rows.data))
        return self._fit_rows(rows, table, log_weights, state, _INFERENCE_CONVERGENCE).row_counts

    def train_rows(self, rows: tf.Csr, table: tf.Array, log_weights: tf.Array, state: RowState, key: Any) -> RowState:
        return self._fit_rows(rows, table, log_weights, state, _TRAINING_CONVERGENCE)

    def _fit_rows(
        self, rows: tf.Csr, table: tf.Array, log_weights: tf.Array, state: RowState, convergence: tuple[int, float]
    ) -> RowState:
        buffers = pad_to_lanes(np.zeros((4, table.shape[1])))
        fit_logistic_normal_rows(_get_entries(rows), table, log_weights, self.precision, convergence, buffers, state)
        return state

    def update(self, features: RowFeatures, counts: tf.Array, statistics: tf.Array) -> Self:
        """Regress the posterior means, and add the mean posterior covariance of a sample to that of the residuals."""
        (row_count, topic_count), x = counts.shape, features.distinct
        centering, row_weights = _get_centering(topic_count), np.bincount(features.indices, minlength=len(x))
        ridge = _get_ridge(x.shape[1]) * self.covariance.diagonal().mean()
        gram = (x.T * row_weights) @ x + ridge
        coefficients = np.linalg.solve(gram, x.T @ features.sum_rows(statistics)) @ centering
        residuals = statistics - (x @ coefficients).astype(np.float32)[features.indices]
        residuals -= residuals.mean(1, keepdims=True)
        sample_size = max(_MIN_COVARIANCE_SAMPLE, _COVARIANCE_CELLS // topic_count**3)
        sample = counts[np.random.default_rng(0).permutation(row_count)[:sample_size]]
        buffer, posterior = np.zeros((2, *self.precision.shape), np.float32)
        sum_posterior_covariances(self.precision, sample, buffer, posterior)
        posterior = posterior[:, :topic_count].astype(np.float64) * (row_count / len(sample))
        scatter = residuals.T @ residuals + (posterior + posterior.T) / 2
        scatter += _COVARIANCE_PSEUDO_ROWS * _INITIAL_VARIANCE * np.eye(topic_count)
        covariance = centering @ scatter @ centering / (row_count + _COVARIANCE_PSEUDO_ROWS)
        return self.replace(coefficients=coefficients, covariance=covariance)

    def combine_topics(self, weights: tf.Array, shares: tf.Array) -> Self:
        """The parts of a split topic get independent variance as well, which keeps the covariance invertible."""
        mixture, centering = _get_mixture(weights, shares), _get_centering(weights.shape[1])
        independent = _INITIAL_VARIANCE * np.maximum(1 - (mixture * weights).sum(0), 1e-3)
        return self.replace(
            coefficients=super().combine_topics(weights, shares).coefficients @ centering,
            covariance=centering @ (mixture.T @ self.covariance @ mixture + np.diag(independent)) @ centering,
        )


def _subtract_digammas(x: tf.Array, n: tf.Array) -> tf.Array:
    """Return psi(x + n) - psi(x), from psi(x) ≈ log(x + 1/2 + 1 / (24 x + 16.3)) - 1 / x."""
    y = x + n
    return n / (x * y) + np.log1p((n + 1 / (24 * y + 16.3) - 1 / (24 * x + 16.3)) / (x + 0.5 + 1 / (24 * x + 16.3)))


def _get_entries(rows: tf.Csr) -> tuple[tf.Array, tf.Array, tf.Array]:
    return rows.indptr, rows.indices, rows.data


def _get_ridge(feature_count: int) -> tf.Array:
    return np.diag([1 / INTERCEPT_VARIANCE] + [1 / SLOPE_VARIANCE] * (feature_count - 1))


def _get_centering(topic_count: int) -> tf.Array:
    return np.eye(topic_count) - 1 / topic_count


def _get_mixture(weights: tf.Array, shares: tf.Array) -> tf.Array:
    """Return current topics x new topics: the fraction of each new topic that comes from each current one."""
    return tf.normalize_rows(weights.T * (shares + tf.MIN_PRIOR)).T
