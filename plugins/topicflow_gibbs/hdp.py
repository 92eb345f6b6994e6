"""The hierarchical Dirichlet process, by direct assignment (Teh, Jordan, Beal and Blei 2006).

Given the corpus-level topic weights pi, it is LDA with alpha_k = concentration * pi_k, so it uses the same kernels.
A few empty topics share the weight of all unseen topics, and a token that is assigned to one creates a new topic.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, entr

import topicflow as tf
from topicflow_gibbs.chain import Chain
from topicflow_gibbs.count_histograms import CountHistograms
from topicflow_gibbs.schedule import Schedule
from topicflow_gibbs.training import INITIAL_BETA, TrainingState
from topicflow_kernels.topic_merging import compute_topic_mapping, iter_cheapest_merges

_EMPTY_TOPIC_COUNT = 8
_MERGE_INTERVAL = 20
_DUPLICATE_SIMILARITY = 1.0
_MIN_RELATIVE_TOPIC_SIZE = 0.1  # relative to the token count divided by the effective number of topics
_FIXED_POINT_ITERATIONS = 5


@dataclass(frozen=True)
class HdpModel:
    """A `GibbsModel` whose topic count varies, up to `max_topics`, until the end of the burn-in."""

    schedule: Schedule
    max_topics: int
    concentration: tf.Prior
    gamma: float
    beta: tf.Prior

    def get_initial_priors(self) -> tuple[tf.Array, float]:
        concentration = 1.0 if self.concentration == "auto" else self.concentration
        alpha = np.full(self.max_topics, concentration / self.max_topics)
        return alpha, INITIAL_BETA if self.beta == "auto" else self.beta

    def update_priors(self, histograms: CountHistograms, alpha: tf.Array, beta: float) -> tuple[tf.Array, float]:
        """Set pi_k = m_k / (m + gamma), where m_k is the expected number of tables of topic k over all rows."""
        is_empty = histograms.n_k == 0
        n_d, row_frequencies = histograms.row_lengths
        for _ in range(_FIXED_POINT_ITERATIONS):
            table_counts, concentration = histograms.compute_expected_table_counts(alpha), alpha.sum()
            if self.concentration == "auto":
                digamma_sum = row_frequencies @ (digamma(concentration + n_d) - digamma(concentration))
                concentration = (table_counts.sum() + 1) / (digamma_sum + 1)
            weights = np.where(is_empty, self.gamma / max(1, is_empty.sum()), table_counts)
            alpha = concentration * weights / weights.sum()
        return alpha, histograms.estimate_beta(beta) if self.beta == "auto" else beta

    def update_topics(self, chain: Chain, state: TrainingState) -> tf.Array | None:
        """Merge empty and duplicate topics, and sort by size. The final merge also removes the very small topics."""
        burn_in_end = self.schedule.get_burn_in_end(state.last_sweep)
        is_final = state.sweep == burn_in_end
        in_burn_in = burn_in_end is None or state.sweep < burn_in_end
        if not (is_final or (in_burn_in and state.sweep % _MERGE_INTERVAL == 0)):
            return None
        n_k = chain.n_k
        min_size = _MIN_RELATIVE_TOPIC_SIZE * n_k.sum() / np.exp(entr(n_k / n_k.sum()).sum()) if is_final else 1
        merges = iter_cheapest_merges(
            chain.compute_topic_overlaps(),
            n_k,
            lambda similarity: (n_k[:, None] < min_size) | (similarity > _DUPLICATE_SIMILARITY),
        )
        topic_mapping = compute_topic_mapping(list(merges), len(n_k))
        sizes = np.bincount(topic_mapping, n_k)
        topic_mapping = np.argsort(np.argsort(-sizes, kind="stable"))[topic_mapping]
        topic_count = len(sizes) if is_final else min(len(sizes) + _EMPTY_TOPIC_COUNT, self.max_topics)
        chain.remap_topics(topic_mapping, topic_count)
        alpha = np.maximum(np.bincount(topic_mapping, state.alpha, topic_count), tf.MIN_PRIOR)
        return self.update_priors(chain.build_histograms(), alpha, state.beta)[0]
