import numpy as np
import pytest

import topicflow as tf


@pytest.fixture(scope="module")
def dense(make_topic_model):
    rng = np.random.default_rng(0)
    return make_topic_model(1 + rng.gamma(0.3, 50, (7, 900)) * rng.gamma(0.5, 1, 900), beta=0.01)


def get_top_words(scores, count=10):
    return [list(map(str, row)) for row in np.argsort(-scores, kind="stable")[:, :count]]


def test_rankings_follow_their_formulas(dense):
    phi = dense.topic_word
    p = dense.trained_shares @ phi
    assert tf.top_words(dense) == get_top_words(phi)
    assert tf.top_words(dense, by="relevance") == get_top_words(0.6 * np.log(phi) + 0.4 * np.log(phi / p))

    frequent, exclusive = ((values[:, :, None] >= values[:, None]).mean(2) for values in (phi, phi / phi.sum(0)))
    assert tf.top_words(dense, by="frex") == get_top_words(1 / (0.5 / frequent + 0.5 / exclusive))


@pytest.mark.parametrize("weight", [0, 0.2, 0.5, 0.9, 1])
def test_relevance_candidates_include_top_words_at_any_weight(dense, weight):
    candidates, top_ranking = tf.find_relevance_candidates(dense, 10), tf.rank_words(dense, 10, "relevance", weight)
    assert set(zip(*top_ranking[:2], strict=True)) <= set(zip(*candidates[:2], strict=True))
    assert len(candidates.items) < len(dense.word_counts.data) / 4


@pytest.mark.parametrize("shards", [1, 7])
def test_select_top_k_is_stable_for_any_sharding(shards):
    rng = np.random.default_rng(0)
    all_field_types = tf.Ranking(np.arange(5000), rng.integers(0, 5, 5000), rng.integers(0, 300, 5000).astype(float))
    found = tf.select_top_k(
        map(all_field_types.select, np.array_split(all_field_types.items, shards)), topics=6, count=8
    )
    for topic, items in enumerate(found.split_by_topic(6)):
        extra_steps = all_field_types.select(all_field_types.topics == topic)
        assert items.tolist() == extra_steps.items[np.argsort(-extra_steps.scores, kind="stable")][:8].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"), [((0,), "at least 1"), ((5, "frx"), "frex"), ((5, "frex", 2), "0 to 1")]
)
def test_top_words_rejects_invalid_arguments(dense, arguments, message):
    with pytest.raises(tf.UserError, match=message):
        tf.top_words(dense, *arguments)


def test_typical_rows_prefer_full_passages(make_topic_model):
    model = make_topic_model([[1, 0], [0, 1]], row_topic=[[2, 0], [45, 5], [25, 25], [0, 50]])
    assert [rows.tolist() for rows in tf.find_typical_rows(model, 3)] == [[1, 2, 0], [3, 2, 1]]


def test_automatic_names_skip_inflections_and_are_all_different(make_topic_model):
    words = ["game", "games", "company", "companies", "team", "goal"]
    model = make_topic_model([[9, 8, 7, 6, 5, 4]] * 3 + [[0] * 6], words)
    assert tf.generate_topic_names(model) == [
        "game, company, team",
        "game, company, team, goal",
        "game, company, team, goal (topic 2)",
        "(topic 3)",
    ]


def test_automatic_names_join_adjacent_words(make_topic_model):
    corpus = tf.Corpus.of(["The Supreme Court heard a judge on the law."] * 5)
    model = make_topic_model([[9, 8, 7, 6]], ["court", "law", "supreme", "judge"], row_topic=[[4]] * 5)
    assert tf.generate_topic_names(model, corpus) == ["Supreme Court, law, judge"]
