import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf


@pytest.mark.parametrize("cluster", [None, "author"])
def test_correlation_intervals_cover_dirichlet_correlation(run_on_counts, cluster):
    rng, alpha, covered = np.random.default_rng(0), np.array([1.0, 0.5, 0.5, 2, 1]), []
    authors = np.arange(150).repeat(rng.integers(1, 5, 150)) if cluster else np.arange(300)
    odds = np.sqrt(alpha / (alpha.sum() - alpha))
    pairs, expected = np.triu_indices(5, 1), -np.outer(odds, odds)
    for _ in range(400):
        shares = rng.dirichlet(alpha, 300)[authors]
        result = run_on_counts("topic-correlations", 100 * shares, {"author": authors}, cluster=cluster)
        covered.append(((result.low <= expected) & (expected <= result.high))[pairs])
    assert result.correlation == pytest.approx(np.corrcoef(shares.T), abs=1e-5)
    assert result.baseline[pairs] == pytest.approx(expected[pairs], abs=0.07)
    assert 0.93 <= np.mean(covered) <= 0.97


def test_hierarchy_recovers_parents_and_suggests_merging_duplicates(make_topic_model):
    rng = np.random.default_rng(0)
    own, shared = np.kron(np.eye(5), np.ones(10)), np.kron(np.eye(2), np.ones(10))
    topic_word = np.hstack([100 * own[[0, 1, 2, 3, 4, 4]], 40 * shared[[0, 1, 0, 1, 0, 0]]])
    row_topic = rng.dirichlet(np.full(6, 0.1), 200) * 50
    hierarchy = tf.call("topic-hierarchy", make_topic_model(topic_word, row_topic=row_topic))
    assert hierarchy.cut(2) == [[0, 2, 4, 5], [1, 3]]
    assert hierarchy.merges == [[4, 5]]
    *_, root = rows = hierarchy.table.to_pylist()
    assert (root["parent"], root["share"]) == (None, pytest.approx(1))
    assert [row["merge"] for row in rows[:6]] == [None] * 4 + [0, 0]


def test_hierarchy_of_one_topic_is_its_root(make_topic_model):
    assert tf.call("topic-hierarchy", make_topic_model([[1, 2]])).table["parent"].to_pylist() == [None]


def test_wording_finds_planted_words_and_ignores_prevalence_and_repetition(make_topic_model):
    vocabulary = ["army", "war", "musket", "missile", "tax", "loan", "repeated"]
    is_late, is_war = np.arange(200) >= 100, np.arange(200) % 100 < np.repeat([70, 30], 100)
    counts = np.where(is_war[:, None], [2, 2, 0, 0, 0, 0, 0], [0, 0, 0, 0, 2, 2, 0])
    counts[is_war & ~is_late, 2] = counts[is_war & is_late, 3] = 1
    counts[199, 6] = 500
    row_topic = np.column_stack([is_war, ~is_war]) * counts.sum(1, keepdims=True)
    model = make_topic_model([counts[is_war].sum(0), counts[~is_war].sum(0)], vocabulary, row_topic)
    corpus = tf.Corpus.of([""] * 200, metadata=pa.table({"year": np.where(is_late, 1990, 1790)}))
    wording = tf.call("topic-wording", model, tf.Bow.of(counts, vocabulary), corpus)
    assert wording.get_words(0) == {"1790": ["musket"], "1990": ["missile"]}
    assert wording.get_words(1) == {"1790": [], "1990": []}
    assert wording.table["frequency"].to_pylist() == pytest.approx([1 / 3, 1 / 3])
