"""Latent Dirichlet allocation: a fixed number of topics, with given or learned priors."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

import topicflow as tf
from topicflow_gibbs.chain import Chain
from topicflow_gibbs.count_histograms import CountHistograms
from topicflow_gibbs.schedule import Schedule
from topicflow_gibbs.training import INITIAL_BETA, TrainingState
from topicflow_kernels.topic_merging import compute_topic_mapping, iter_cheapest_merges

# Extra topics slow down each sweep, so a run of fixed length has them only if it is long and has few topics.
_MAX_TOPICS_FOR_AUTO_EXTRAS = 500
_MAX_TOPICS_FOR_FIXED_EXTRAS = 50
_MIN_SWEEPS_FOR_FIXED_EXTRAS = 100
_EXTRA_TOPIC_FRACTION = 0.5
_MERGE_ANNEALING_FRACTION = 0.62


@dataclass(frozen=True)
class LdaModel:
    """A `GibbsModel` that starts annealing with extra topics, and later merges the topics down to `topic_count`.

    This leaves fewer mixed, split or missing topics. The first `seeded_topic_count` topics keep their indices.
    `alpha` has shape (topic_count,), or is None if it is learned. Merges renumber the topics, so `allows_merges` must
    be false if a prior differs by topic.
    """

    schedule: Schedule
    topic_count: int
    alpha: tf.Array | None
    beta: tf.Prior
    seeded_topic_count: int
    allows_merges: bool

    def get_initial_priors(self) -> tuple[tf.Array, float]:
        topic_count = self.topic_count
        if self._should_add_extra_topics():
            topic_count += int(_EXTRA_TOPIC_FRACTION * topic_count) + 1
        if self.alpha is None:
            alpha = np.full(topic_count, min(0.1, self.schedule.get_smoothed_alpha(topic_count)))
        else:
            alpha = np.resize(self.alpha, topic_count)
        return alpha, INITIAL_BETA if self.beta == "auto" else self.beta

    def update_priors(self, histograms: CountHistograms, alpha: tf.Array, beta: float) -> tuple[tf.Array, float]:
        return (
            histograms.estimate_alpha(alpha) if self.alpha is None else alpha,
            histograms.estimate_beta(beta) if self.beta == "auto" else beta,
        )

    def update_topics(self, chain: Chain, state: TrainingState) -> tf.Array | None:
        current_count = len(state.alpha)
        if current_count == self.topic_count or state.sweep < _MERGE_ANNEALING_FRACTION * self.schedule.annealing_end:
            return None
        is_unseeded = np.arange(current_count)[:, None] >= self.seeded_topic_count
        merges = iter_cheapest_merges(chain.compute_topic_overlaps(), chain.n_k, lambda _: is_unseeded)
        topic_mapping = compute_topic_mapping(list(islice(merges, current_count - self.topic_count)), current_count)
        chain.remap_topics(topic_mapping, self.topic_count)
        return np.bincount(topic_mapping, state.alpha) if self.alpha is None else self.alpha

    def _should_add_extra_topics(self) -> bool:
        sweep_count = self.schedule.sweep_count
        if not self.schedule.anneal or not self.allows_merges:
            return False
        if sweep_count == "auto":
            return self.topic_count <= _MAX_TOPICS_FOR_AUTO_EXTRAS
        return sweep_count >= _MIN_SWEEPS_FOR_FIXED_EXTRAS and self.topic_count <= _MAX_TOPICS_FOR_FIXED_EXTRAS
