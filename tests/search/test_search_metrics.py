import numpy as np
import pytest

from topicflow_search.metrics import compute_paired_p_value, compute_ranking_metrics


def test_compute_ranking_metrics_matches_known_values():
    metrics = compute_ranking_metrics(["x", "a", "y", "b"], {"a": 1, "b": 3, "c": 2, "x": -1}, cutoff=2)
    ndcg = (1 / np.log2(3)) / (3 + 2 / np.log2(3))
    assert metrics == pytest.approx({"ndcg@2": ndcg, "map": 1 / 3, "recall@2": 1 / 3, "recall": 2 / 3, "mrr": 1 / 2})


def test_compute_paired_p_value_handles_zero_variance():
    values = np.array([0.5, 0.25])
    assert [compute_paired_p_value(values, values), compute_paired_p_value(values + 1, values)] == [1, 0]
    assert compute_paired_p_value(values[:1], values[1:]) is None
