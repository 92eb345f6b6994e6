"""Topic models trained by collapsed Gibbs sampling."""

import topicflow as tf
from topicflow_gibbs.stages import train_hdp, train_lda


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [train_lda, train_hdp]
