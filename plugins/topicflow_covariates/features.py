"""The regressors of a prevalence model: a formula's terms, orthogonalized and with missing values imputed."""

from typing import NamedTuple, Self

import numpy as np

import topicflow as tf
from topicflow_covariates.formulas.design import Design, fit_design


class FeatureMap(tf.Artifact):
    """Maps metadata to features: a constant, then the centered terms made orthogonal and scaled to a range of 1.

    A ridge prior on the coefficients of these features does not depend on a column's unit or origin.
    """

    design: Design
    factor: tf.Array
    """R in the QR decomposition of the centered terms, without the intercept."""
    transform: tf.Array
    """The features after the constant are the centered terms times this matrix."""

    @classmethod
    def fit(cls, formula: str | None, table: tf.ArrowTable | None, row_count: int, ctx: tf.Context) -> Self:
        """Return the map of `formula` for the `row_count` rows of `table`. An intercept is always included."""
        if not formula:
            design = Design(formula="1", terms=["Intercept"], columns={}, levels={}, states={}, means=[1.0])
            return cls(design=design, factor=np.zeros((0, 0)), transform=np.zeros((0, 0)))
        fitted = fit_design(formula, table, mask := np.ones(row_count, bool))
        if fitted.design.terms[0] != "Intercept":
            fitted = fit_design(f"{formula} + 1", table, mask)
        if fitted.omitted_count:
            ctx.note(f"The prior of {fitted.format_missing()} is predicted from the values that they have.")
        centered = (fitted.matrix - fitted.design.means)[:, 1:]
        factor = np.linalg.qr(centered, mode="r")
        inverse = np.linalg.inv(factor)
        return cls(design=fitted.design, factor=factor, transform=inverse / np.ptp(centered @ inverse, axis=0))

    def build_features(self, table: tf.ArrowTable | None, row_count: int) -> tuple[tf.Array, tf.Array]:
        """Return rows x features, and the mask of the rows with a missing value or an unknown level.

        A missing term is imputed by its linear regression on the present ones in the training data.
        """
        centered = (self.design.build_matrix(table, row_count) - self.design.means)[:, 1:]
        is_missing = np.isnan(centered)
        incomplete = np.flatnonzero(is_incomplete := is_missing.any(1))
        patterns, pattern_indices = np.unique(is_missing[incomplete], axis=0, return_inverse=True)
        for index, missing in enumerate(patterns):
            rows = incomplete[pattern_indices == index]
            weights = np.linalg.lstsq(self.factor[:, ~missing], self.factor[:, missing])[0]
            centered[np.ix_(rows, missing)] = centered[np.ix_(rows, ~missing)] @ weights
        return np.column_stack([np.ones(row_count), centered @ self.transform]), is_incomplete

    def convert_coefficients(self, coefficients: tf.Array) -> tf.Array:
        """Return the coefficients of the formula's terms, given those of the features. Both are rows x topics."""
        slopes = self.transform @ coefficients[1:]
        return np.vstack([coefficients[0] - np.array(self.design.means[1:]) @ slopes, slopes])


class RowFeatures(NamedTuple):
    """The features of rows, each distinct vector once: row r has `distinct[indices[r]]`."""

    distinct: tf.Array
    indices: tf.Array

    @classmethod
    def of(cls, features: tf.Array) -> Self:
        """Return the distinct rows of `features`, which a random projection identifies."""
        keys = features @ np.random.default_rng(0).random(features.shape[1])
        _, first_rows, indices = np.unique(keys, return_index=True, return_inverse=True)
        return cls(features[first_rows], indices)

    def sum_rows(self, values: tf.Array) -> tf.Array:
        """Return the sums of `values`, of shape (rows, topics), over the rows of each distinct vector."""
        indicators = tf.Csr(
            indptr=np.arange(len(values) + 1),
            indices=self.indices,
            data=np.ones(len(values), values.dtype),
            columns=len(self.distinct),
        )
        return (indicators.matrix.T @ values).astype(np.float64)
