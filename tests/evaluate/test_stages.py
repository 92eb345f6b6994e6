import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import check_stage, sample_corpus
from topicflow_evaluate.quality import compute_diversity, compute_exclusivity, compute_quality


def test_evaluate_satisfies_stage_contract():
    scores = check_stage("evaluate", seeds=2)
    assert scores.overall["stability"] > 0.9
    assert scores.flags == [[], [], []]


def test_exclusivity_and_diversity_account_for_shared_word(make_topic_model):
    model = make_topic_model([[6, 4, 0], [0, 2, 8]])
    assert compute_exclusivity(model) == pytest.approx([(1 + 0.4 / 0.6) / 2, (1 + 0.2 / 0.6) / 2])
    assert compute_diversity(model) == 3 / 4


def test_quality_flags_junk_unused_and_duplicate_topics(make_topic_model):
    rng = np.random.default_rng(0)
    blocks = np.kron(np.eye(5), np.ones(10))
    row_topic = np.zeros((400, 6))
    row_topic[np.arange(400), np.arange(400) % 4] = 20  # topics 2 and 3 will have the same words
    row_topic[0, 4] = 300  # all of topic 4 is one document
    row_topic[:, 5] = 10  # topic 5's words occur in every document
    phi = blocks[[0, 1, 2, 2, 3, 4]] / 10
    counts = rng.multinomial(row_topic.astype(int), phi)
    model = make_topic_model([*counts.sum(0), np.zeros(50)], row_topic=np.pad(row_topic, [(0, 0), (0, 1)]))

    quality = compute_quality(model, tf.Bow.of(counts.sum(1)))
    assert quality.flags == [[], [], ["duplicate"], ["duplicate"], ["junk"], ["junk"], ["unused"]]
    assert "topic 3" in quality.reasons[2]
    assert "one or two documents" in quality.reasons[4]
    assert "chance" in quality.reasons[5]
    assert quality.overall["npmi"] == pytest.approx(quality.scores["npmi"][:6].mean())


def test_evaluate_gives_same_scores_on_loaded_result(work_directory):
    workflow = tf.standard_workflow(sample_corpus(), 3)
    workflow["steps"] = dict(list(workflow["steps"].items())[:4]) | {"scores": {"use": "evaluate"}}
    tf.run(workflow).save("out")
    result = tf.load("out")
    assert result.then("evaluate").overall == result["scores"].overall
    assert result.table("scores_topics")["name"].to_pylist() == result.topic_names


def test_stability_requires_trainer_in_workflow(sample_bow):
    bow = sample_bow(3, 30)
    with pytest.raises(tf.UserError, match="`seeds` needs a model that this workflow trains"):
        tf.call("evaluate", tf.train(bow, topics=3, sweeps=5), bow, seeds=2)
