"""The example workflows behave as docs/models.md describes."""

from pathlib import Path

import pytest

import topicflow as tf

EXAMPLES = Path(__file__).parents[2] / "workflows" / "examples"


def test_bank_example_assigns_topic_by_context():
    result = tf.run(EXAMPLES / "bank.yaml")
    bank_topics = [result.word_topics(f"{word} bank")[1].topic for word in ("river", "loan")]
    assert bank_topics == result["found"].matches.tolist()


def test_overfitting_example_overfits_plsi_but_not_lda():
    result = tf.run(EXAMPLES / "overfitting.yaml", {"lda.topics": [8, 64], "plsi.topics": [8, 64]})
    lda, plsi = (result[step].curves["perplexity"][:, 0] for step in ("lda", "plsi"))
    assert lda[1] < 1.1 * lda[0]
    assert plsi[1] > 1.5 * plsi[0]


def test_recovery_rejects_added_documents(tmp_path):
    tf.run(EXAMPLES / "bank.yaml").save(tmp_path / "bank")
    with pytest.raises(tf.UserError, match="no ground truth"):
        tf.update(tmp_path / "bank", {"new": "river bank"})
