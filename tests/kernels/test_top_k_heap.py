import numpy as np
import pytest

from topicflow_kernels.top_k_heap import select_top_documents


@pytest.mark.parametrize("k", [0, 1, 7, 50, 80])
def test_select_top_documents_matches_full_sort_with_ties(k):
    rng = np.random.default_rng(k)
    documents, scores = rng.permutation(50), rng.integers(-3, 4, 50) / 7
    expected = np.lexsort((documents, -scores))[:k]
    top_documents, top_scores = select_top_documents(documents, scores, k)
    assert (top_documents.tolist(), top_scores.tolist()) == (documents[expected].tolist(), scores[expected].tolist())


def test_select_top_documents_omits_nan_and_negative_infinity():
    documents, scores = select_top_documents(np.arange(4), np.array([np.nan, 1, -np.inf, 2]), 4)
    assert (documents.tolist(), scores.tolist()) == ([3, 1], [2, 1])
