"""The hierarchical Dirichlet process infers the number of topics."""

import numpy as np
import pytest

import topicflow as tf
from topicflow_gibbs.stages import train_hdp
from topicflow_kernels.inference import infer_topics


@pytest.fixture(scope="module")
def model(planted_bow):
    return tf.train(planted_bow, "hdp", max_topics=60, threads=1)


def test_hdp_recovers_exactly_the_planted_topics(planted_topic_word, model, match_topics):
    assert model.topics == 10
    assert match_topics(planted_topic_word, model.topic_word)[1].max() < 0.07
    assert (np.diff(model.topic_shares) < 0.005).all()
    assert model.alpha.sum() == pytest.approx(np.geomspace(0.05, 0.4, 10).sum(), rel=0.15)


@pytest.mark.parametrize("topics", [1, 3, 6])
def test_hdp_infers_topic_count(topics):
    rng = np.random.default_rng(topics)
    words = rng.dirichlet(np.full(topics, 0.3), 300) @ rng.dirichlet(np.full(200, 0.05), topics)
    assert tf.train(rng.multinomial(50, words), "hdp", max_topics=40).topics == topics


def test_inference_assigns_planted_topic_to_new_text(planted_topic_word, model, match_topics):
    counts = np.random.default_rng(0).multinomial(40, planted_topic_word)
    assert (
        infer_topics(model, tf.Bow.of(counts), tf.Context()).doc_topic.argmax(1).tolist()
        == match_topics(planted_topic_word, model.topic_word)[0].tolist()
    )


@pytest.mark.parametrize(("sweeps", "max_topics"), [(1, 20), (25, 20), (25, 500)])
def test_hdp_is_consistent_and_independent_of_thread_count(
    planted_bow, are_identical, counts_match_assignments, sweeps, max_topics
):
    bow, options = (
        planted_bow.take(range(200)),
        {"sweeps": sweeps, "max_topics": max_topics, "shards": 4, "average": False},
    )
    serial, parallel = (tf.train(bow, "hdp", threads=threads, **options) for threads in (1, 3))
    assert are_identical(serial, parallel)
    assert counts_match_assignments(bow, serial)


def test_hdp_retains_fixed_concentration_and_reports_max_topics(planted_bow):
    model = train_hdp(planted_bow.take(range(300)), ctx := tf.Context(), max_topics=4, alpha=2.5, sweeps=40)
    assert (model.topics, model.alpha.sum()) == (4, pytest.approx(2.5))
    assert "max_topics is 4" in ctx.notes[0]
