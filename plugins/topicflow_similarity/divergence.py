"""The Jensen-Shannon divergence between the topic proportions of documents."""

import math

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import inline, jit


def compute_jensen_shannon(left: tf.Csr, right: tf.Csr, pairs: tuple[tf.Array, tf.Array], alpha: tf.Array) -> tf.Array:
    """Return the divergence in bits of each pair of rows, with shape (pair_count,).

    Args:
        left: Topic counts, documents x topics.
        right: Topic counts, documents x topics.
        pairs: The row indices into `left` and into `right`, each of shape (pair_count,).
        alpha: The prior that is added to the counts, of shape (topic_count,).
    """
    divergences = np.empty(len(pairs[0]))
    p, q = ((counts.indptr, counts.indices, counts.data, counts.sum_rows()) for counts in (left, right))
    _fill_divergences(p, q, *pairs, alpha, alpha.sum(), divergences)
    return np.clip(divergences, 0, 1)


@jit(allocates=False)
def _fill_divergences(
    left: tuple[tf.Array, ...],
    right: tuple[tf.Array, ...],
    left_rows: tf.Array,
    right_rows: tf.Array,
    alpha: tf.Array,
    alpha_sum: float,
    out: tf.Array,
) -> None:
    """Compute sum_k f(p_k, q_k), with p_k = (n_k + alpha_k) / (N + alpha_sum) (Lin 1991).

    Because f(c p, c q) = c f(p, q), the topics that are absent from both documents are summed in one step.
    """
    p_indptr, p_topics, p_counts, p_lengths = left
    q_indptr, q_topics, q_counts, q_lengths = right
    for pair in range(len(out)):
        x, y = left_rows[pair], right_rows[pair]
        p_scale, q_scale = 1 / (p_lengths[x] + alpha_sum), 1 / (q_lengths[y] + alpha_sum)
        i, j, total, remaining_alpha = p_indptr[x], q_indptr[y], 0.0, alpha_sum
        while i < p_indptr[x + 1] or j < q_indptr[y + 1]:
            in_p = j == q_indptr[y + 1] or (i < p_indptr[x + 1] and p_topics[i] <= q_topics[j])
            in_q = i == p_indptr[x + 1] or (j < q_indptr[y + 1] and q_topics[j] <= p_topics[i])
            prior = alpha[p_topics[i] if in_p else q_topics[j]]
            p, q = prior + (p_counts[i] if in_p else 0.0), prior + (q_counts[j] if in_q else 0.0)
            total += _compute_summand(p * p_scale, q * q_scale)
            remaining_alpha -= prior
            i, j = i + in_p, j + in_q
        out[pair] = total + remaining_alpha * _compute_summand(p_scale, q_scale)


@inline
def _compute_summand(p: float, q: float) -> float:
    """Return f(p, q), the contribution of one topic to the divergence."""
    mean = (p + q) / 2
    return (p * math.log2(p / mean) + q * math.log2(q / mean)) / 2
