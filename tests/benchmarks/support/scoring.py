"""Scores any trainer from its topic-word matrix, with none of topicflow's own code."""

import numpy as np
from numba import njit

from tests.benchmarks.support.corpora import Split

ALPHA, BETA = 0.1, 0.01
INFERENCE_SWEEPS = 30


@njit(fastmath=True)
def infer_topic_weights(phi: np.ndarray) -> np.ndarray:
    """Return the topic weights n of a document whose token i has probability phi[i, k] in topic k.

    CVB0 with fixed topics (Asuncion et al. 2009): gamma[i, k] ∝ phi[i, k] (n[k] - gamma[i, k]), n = alpha + Σ gamma.
    """
    tokens, topics = phi.shape
    gamma, n = np.zeros((tokens, topics)), np.full(topics, ALPHA)
    for _ in range(INFERENCE_SWEEPS):
        for i in range(tokens):
            norm = 0.0
            for k in range(topics):
                norm += phi[i, k] * (n[k] - gamma[i, k])
            for k in range(topics):
                excluded = n[k] - gamma[i, k]
                gamma[i, k] = phi[i, k] * excluded / norm
                n[k] = excluded + gamma[i, k]
    return n


def normalize_rows(rows: np.ndarray) -> np.ndarray:
    rows = np.asarray(rows, np.float64)
    return rows / rows.sum(axis=1, keepdims=True)


def compute_perplexity(topic_word: np.ndarray, split: Split, shares: np.ndarray | None = None) -> float:
    """Return the document-completion perplexity: half of each held-out document predicts the other half.

    To score a tool's own inference, pass the `shares` that it infers from `split.observed`.
    """
    phi = normalize_rows(normalize_rows(topic_word).clip(1e-12)).T.copy()  # an unsmoothed model may contain zeros
    if shares is None:
        shares = np.array([infer_topic_weights(phi[document]) for document in split.observed])
    pairs = zip(split.held_out, normalize_rows(shares), strict=True)
    likelihoods = np.concatenate([phi[document[1::2]] @ theta for document, theta in pairs])
    return float(np.exp(-np.log(likelihoods).mean()))


def compute_npmi(topic_word: np.ndarray, split: Split, word_count: int = 10) -> float:
    """Return the mean NPMI of the pairs of each topic's top words, over the training documents."""
    occurrences = split.counts.sign().T.tocsr()
    first, second = np.triu_indices(word_count, 1)

    def compute_topic_npmi(words: np.ndarray) -> float:
        p = (occurrences[words] @ occurrences[words].T).toarray() / len(split.train)
        joint = p[first, second] + 1e-12
        return np.mean(np.log(p[first, first] * p[second, second]) / np.log(joint) - 1)

    return float(np.mean([compute_topic_npmi(np.argsort(-topic)[:word_count]) for topic in topic_word]))
