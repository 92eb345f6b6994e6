"""Ranking metrics as trec_eval defines them, and a significance test."""

from collections.abc import Mapping, Sequence

import numpy as np
lazy from scipy.special import stdtr

from topicflow import Array


def compute_ranking_metrics(ranked_ids: Sequence[str], grades: Mapping[str, int], cutoff: int) -> dict[str, float]:
    """Compute trec_eval's ndcg_cut, map, recall and recip_rank for one query.

    Args:
        ranked_ids: The retrieved document ids, best first.
        grades: The relevance grade by document id. A grade above 0 is relevant, and is the gain.
        cutoff: The number of hits for nDCG and for the first recall.

    Returns:
        The values of `ndcg@CUTOFF`, `map`, `recall@CUTOFF`, `recall` and `mrr`, in that order.
    """
    gains = np.array([max(grades.get(document_id, 0), 0) for document_id in ranked_ids])
    ideal_gains = np.sort([grade for grade in grades.values() if grade > 0])[::-1]
    ranks, relevant_count = np.flatnonzero(gains) + 1, max(len(ideal_gains), 1)
    return {
        f"ndcg@{cutoff}": _compute_dcg(gains[:cutoff]) / (_compute_dcg(ideal_gains[:cutoff]) or 1),
        "map": float(np.sum(np.arange(1, len(ranks) + 1) / ranks) / relevant_count),
        f"recall@{cutoff}": float(np.sum(ranks <= cutoff) / relevant_count),
        "recall": len(ranks) / relevant_count,
        "mrr": float(1 / ranks[0]) if len(ranks) else 0.0,
    }


def _compute_dcg(gains: Array) -> float:
    return float(np.sum(gains / np.log2(np.arange(len(gains)) + 2)))


def compute_paired_p_value(values: Array, baseline: Array) -> float | None:
    """Return the p-value of Student's two-sided paired t-test, or None if there are fewer than two pairs."""
    differences, pair_count = values - baseline, len(values)
    if pair_count < 2:
        return None
    if (standard_error := differences.std(ddof=1) / np.sqrt(pair_count)) == 0:
        return 0.0 if differences.any() else 1.0
    return float(2 * stdtr(pair_count - 1, -abs(differences.mean()) / standard_error))
