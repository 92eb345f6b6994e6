"""The mapping of gensim's training parameters to the stages `lda-variational` and `lda-continue`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import topicflow as tf

from ..vectors import to_bow

_DEFAULT_STEP_SIZE = 0.5, 1.0  # decay and offset
_MIN_UPDATES_PER_PASS = 16
# With gensim's priors of 1 / K, collapsed inference makes the topics of a smaller corpus identical.
_MIN_COLLAPSED_TOKENS = 2000


@dataclass(frozen=True)
class Schedule:
    """The training parameters of `LdaModel`."""

    chunksize: int
    decay: float
    offset: float
    passes: int
    update_every: int
    iterations: int

    @property
    def has_default_step_size(self) -> bool:
        return (self.decay, self.offset) == _DEFAULT_STEP_SIZE

    def train_model(self, counts: tf.Csr, **options: Any) -> tf.TopicModel:
        """Train from a random start. `options` has the topic count, the priors, the seed and the threads."""
        max_batch_size = int(self.chunksize * self.update_every)
        if not self.update_every:
            options["method"] = "batch"
        elif not self.has_default_step_size or counts.data.sum() < _MIN_COLLAPSED_TOKENS:
            options.update(method="online", batch_size=max_batch_size, decay=self.decay, offset=self.offset)
        elif len(counts) > max_batch_size:
            options["batch_size"] = min(max_batch_size, -(-len(counts) // _MIN_UPDATES_PER_PASS))
        row_sweeps = max(int(self.iterations), 1)
        return tf.train(to_bow(counts), "lda-variational", passes=int(self.passes), row_sweeps=row_sweeps, **options)

    def update_statistics(
        self,
        counts: tf.Csr,
        statistics: tf.Array,
        document_count: int,
        alpha: tf.Array,
        eta: tf.Array,
        threads: int | None,
    ) -> tf.Array:
        """Return `statistics`, of shape (topics, words), after learning from the new documents `counts`.

        Old and new documents have equal weight by default. With another step size, the weight that remains with the
        `document_count` old ones is the product of 1 - rho over the minibatches of the new ones.
        """
        bow, beta = to_bow(counts), float(eta.min())
        prior_counts = (statistics + (eta - beta)).astype(np.float32)
        model = tf.TopicModel(
            rows=bow.rows,
            vocabulary=bow.vocabulary,
            word_counts=tf.Csr.of(prior_counts.T),
            row_counts=tf.Csr.of(np.zeros((len(counts), len(alpha)), np.float32)),
            alpha=alpha.astype(np.float64),
            beta=beta,
        )
        model = tf.call("lda-continue", model, bow, passes=int(self.passes), threads=threads)
        added = model.word_counts.dense(np.float32).T - prior_counts
        if self.has_default_step_size:
            return statistics + added
        total_count = document_count + len(counts)
        update_indices = np.arange(document_count, total_count, self.chunksize * max(self.update_every, 1))
        retention = np.prod(1 - np.minimum((self.offset + update_indices / self.chunksize) ** -self.decay, 1))
        return total_count * (retention / document_count * statistics + (1 - retention) / len(counts) * added)
