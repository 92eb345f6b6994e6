import numpy as np

from topicflow_kernels import topic_merging

WORD_COUNTS = np.array([[9.0, 0, 4, 0], [9, 0, 4, 0], [0, 8, 0, 1], [0, 0, 0, 3]])  # topics 0 and 2 are proportional


def test_nearest_merges_use_original_topic_indices():
    assert list(topic_merging.iter_nearest_merges(WORD_COUNTS, 2, 0)) == [(2, 0), (3, 1)]


def test_nearest_merges_keep_fixed_topics():
    assert list(topic_merging.iter_nearest_merges(WORD_COUNTS, 3, 3)) == [(3, 1)]


def test_cheapest_merges_start_with_duplicate_topic():
    overlaps = np.sqrt(WORD_COUNTS).T @ np.sqrt(WORD_COUNTS)
    assert next(topic_merging.iter_cheapest_merges(overlaps, WORD_COUNTS.sum(0), lambda x: x >= 0)) == (2, 0)


def test_topic_mapping_follows_chained_merges():
    mapping = topic_merging.compute_topic_mapping([(0, 2), (2, 3)], 4)
    assert mapping.tolist() == [1, 0, 1, 1]
