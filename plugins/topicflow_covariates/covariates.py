"""The covariates of documents in the form that a model uses."""

from typing import NamedTuple, Self

import numpy as np

import topicflow as tf
from topicflow_covariates.features import FeatureMap
from topicflow_covariates.groups import Groups


class Covariates(NamedTuple):
    """Each document's features and group (-1 for none), and the mask of those with a missing or unknown value."""

    features: tf.Array
    groups: tf.Array
    is_incomplete: tf.Array

    @classmethod
    def read(cls, table: tf.ArrowTable | None, count: int, feature_map: FeatureMap, groups: Groups | None) -> Self:
        """Return the covariates of `count` documents with the metadata `table`."""
        indices = np.full(count, -1)
        if groups is not None and table is not None and groups.column in table.column_names:
            indices = groups.assign_rows(table, count)
        if groups is not None:
            table = groups.extend_table(table, indices)
        features, is_incomplete = feature_map.build_features(table, count)
        return cls(features, indices, is_incomplete | ((indices < 0) & (groups is not None)))
