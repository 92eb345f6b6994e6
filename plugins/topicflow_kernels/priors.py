"""Dirichlet priors: their options, and their estimation as in Minka's "Estimating a Dirichlet distribution"."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from annotated_types import Interval
from numpy.typing import ArrayLike, NDArray
lazy from scipy.sparse import coo_array, csr_array
lazy from scipy.special import digamma

import topicflow as tf

type Concentration = Annotated[float, Interval(gt=0, le=1e6)]
type AlphaOption = tf.Prior | list[Concentration]
"""One value for all topics, `auto`, or one value per topic."""
type BetaOption = tf.Prior | list[Concentration] | list[list[Concentration]]
"""One value for all words, `auto`, one value per word, or a topics x words matrix."""
type _BetaExcess = csr_array | None  # a field annotation would import SciPy

SMALL_CORPUS_ALPHA, SMALL_CORPUS_BETA = 0.1, 0.05
# Below either limit, the likelihood favors priors so large that all topics become the same.
_MIN_TOKENS_TO_LEARN, _MIN_TOKENS_PER_WORD_TO_LEARN = 10_000, 3

# A weak Gamma hyperprior on each parameter keeps it positive for unused topics and finite for tiny corpora.
_GAMMA_SHAPE, _GAMMA_RATE = 1.001, 1.0
_MAX_ITERATIONS, _TOLERANCE = 50, 1e-3


class Priors(NamedTuple):
    """Validated priors. `auto` means that the trainer learns the prior.

    Attributes:
        alpha: One value for all topics, or an array of shape (K,).
        beta: The minimum of the topic-word prior.
        beta_excess: The topic-word prior minus `beta`, of shape (V, K), or None if the prior is symmetric. A trainer
            adds it to the word counts during training, and to the model's `word_counts`.
    """

    alpha: float | tf.Array | Literal["auto"]
    beta: tf.Prior
    beta_excess: _BetaExcess


def resolve_priors(alpha: AlphaOption, beta: BetaOption, bow: tf.Bow, topic_count: int) -> Priors:
    """Validate the shapes of the options `alpha` and `beta`, and replace `auto` with constants on a small corpus.

    Raises:
        UserError: A list does not match `topic_count` or the vocabulary of `bow`.
    """
    if is_small_corpus(bow):
        alpha = SMALL_CORPUS_ALPHA if alpha == "auto" else alpha
        beta = SMALL_CORPUS_BETA if beta == "auto" else beta
    if isinstance(alpha, list) and len(alpha) != topic_count:
        raise tf.UserError(f"alpha has {len(alpha):,} values, but topics is {topic_count:,}; give one value per topic")
    topic_prior = np.array(alpha, np.float64) if isinstance(alpha, list) else alpha
    if not isinstance(beta, list):
        return Priors(topic_prior, beta, None)
    word_prior = _broadcast_beta(beta, topic_count, len(bow.vocabulary))
    excess = csr_array(word_prior.T - word_prior.min())
    return Priors(topic_prior, float(word_prior.min()), excess if excess.nnz else None)


def is_small_corpus(bow: tf.Bow) -> bool:
    """Return whether `bow` has too few tokens to estimate the priors from."""
    counts = bow.counts
    if len(counts.data) >= max(_MIN_TOKENS_TO_LEARN, _MIN_TOKENS_PER_WORD_TO_LEARN * counts.columns):
        return False
    used_word_count = np.count_nonzero(counts.sum_columns())
    return bool(counts.data.sum() < max(_MIN_TOKENS_TO_LEARN, _MIN_TOKENS_PER_WORD_TO_LEARN * used_word_count))


def _broadcast_beta(beta: list[Any], topic_count: int, vocabulary_size: int) -> tf.Array:
    """Return the vector or matrix `beta` with shape (topic_count, vocabulary_size)."""
    is_matrix = bool(beta) and isinstance(beta[0], list)
    if is_matrix and len(beta) != topic_count:
        raise tf.UserError(f"beta has {len(beta):,} rows, but topics is {topic_count:,}; give one row per topic")
    for index, row in enumerate(beta if is_matrix else [beta]):
        if len(row) != vocabulary_size:
            raise tf.UserError(
                f"{f'row {index} of beta' if is_matrix else 'beta'} has {len(row):,} values, but the vocabulary has "
                f"{vocabulary_size:,} words; give one value per word, in the order of the vocabulary"
            )
    return np.broadcast_to(np.array(beta, np.float64), (topic_count, vocabulary_size))


def estimate_alpha(alpha: ArrayLike, histogram: Any, length_histogram: Any) -> NDArray[np.float64]:
    """Return the asymmetric document-topic prior that maximizes the posterior given the rows' topic counts n.

        alpha_k <- alpha_k * sum_d [psi(n_dk + alpha_k) - psi(alpha_k)] / sum_d [psi(n_d + A) - psi(A)],  A = sum alpha

    Args:
        alpha: The initial value, of shape (topics,).
        histogram: `[k, n]` is the number of rows in which topic k has exactly n tokens. Dense or scipy.sparse.
        length_histogram: `[n]` is the number of rows with n tokens. Dense or scipy.sparse.

    Returns:
        The estimate, of shape (topics,).
    """
    count_bins, length_bins = coo_array(histogram), coo_array(length_histogram)
    (k, n_dk), [n_d] = count_bins.coords, length_bins.coords
    prior = np.array(alpha, np.float64)
    for _ in range(_MAX_ITERATIONS):
        numerator = np.bincount(k, count_bins.data * _compute_digamma_difference(prior[k], n_dk), len(prior))
        previous = prior
        prior = _update_prior(
            prior, numerator, (length_bins.data * _compute_digamma_difference(prior.sum(), n_d)).sum()
        )
        if np.abs(prior - previous).sum() < _TOLERANCE * prior.sum():
            break
    return prior


def estimate_beta(
    beta: float, counts: ArrayLike, multiplicities: ArrayLike, topic_totals: ArrayLike, vocabulary_size: int
) -> float:
    """Return the symmetric topic-word prior that maximizes the posterior given the word-topic counts n.

        beta <- beta * sum_wk [psi(n_wk + beta) - psi(beta)] / (V * sum_k [psi(n_k + V beta) - psi(V beta)])

    Args:
        beta: The initial value.
        counts: The distinct values of n_wk. Zero may be omitted.
        multiplicities: The number of word-topic cells with each value in `counts`.
        topic_totals: The tokens per topic, n_k, of shape (topics,).
        vocabulary_size: V.
    """
    for _ in range(_MAX_ITERATIONS):
        numerator = (np.asarray(multiplicities) * _compute_digamma_difference(beta, counts)).sum()
        previous = beta
        beta = float(
            _update_prior(
                beta,
                numerator,
                vocabulary_size * _compute_digamma_difference(vocabulary_size * beta, topic_totals).sum(),
            )
        )
        if abs(beta - previous) < _TOLERANCE * beta:
            break
    return beta


def _compute_digamma_difference(prior: Any, counts: ArrayLike) -> NDArray[np.float64]:
    return digamma(prior + np.asarray(counts, np.float64)) - digamma(prior)


def _update_prior(prior: Any, numerator: Any, denominator: float) -> Any:
    return (prior * numerator + _GAMMA_SHAPE) / (denominator + _GAMMA_RATE)
