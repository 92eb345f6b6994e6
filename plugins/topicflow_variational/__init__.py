"""Variational LDA: training from a random initialization, and incremental training of an existing model."""

import topicflow as tf
from topicflow_variational.stages import lda_continue, lda_variational
lazy from topicflow_variational.mean_field import MeanFieldTopics, compute_dirichlet_divergence

__all__ = ["MeanFieldTopics", "compute_dirichlet_divergence", "lda_variational"]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [lda_variational, lda_continue]
