import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import check_stage
from topicflow_evaluate.held_out import score_documents


@pytest.mark.parametrize("options", [{}, {"tempering": 0.8, "passes": 20}])
def test_plsi_satisfies_stage_contract(options):
    check_stage("plsi", topics=3, **options)


@pytest.mark.parametrize("power", [1, 0.7])
def test_plsi_pass_matches_reference_em(simulated_data, power):
    counts = simulated_data[1].counts.dense()[:60]
    before, after = (tf.train(counts, "plsi", topics=3, tempering=power, passes=passes) for passes in (20, 21))

    def compute_expected_counts(theta, phi):
        return counts[..., None] * tf.normalize_rows((theta[:, None] * phi.T) ** power)

    phi = tf.normalize_rows(compute_expected_counts(before.doc_topic, before.topic_word).sum(0).T)
    np.testing.assert_allclose(after.topic_word, phi, atol=1e-4)
    np.testing.assert_allclose(
        after.doc_topic, tf.normalize_rows(compute_expected_counts(before.doc_topic, phi).sum(1)), atol=1e-3
    )
    likelihood = (counts * np.log(before.doc_topic @ phi + 1e-300)).sum() / counts.sum()
    assert after.trace["log_likelihood"][-1] == pytest.approx(likelihood, abs=1e-4)


@pytest.mark.parametrize("topics", [2, 5, 40])
def test_untempered_likelihood_never_decreases(simulated_data, topics):
    log_likelihoods = tf.train(simulated_data[1], "plsi", topics=topics, tempering=1, passes=150).trace[
        "log_likelihood"
    ]
    assert len(log_likelihoods) == 150
    assert np.diff(log_likelihoods).min() > -1e-6


@pytest.mark.parametrize("tempering", ["auto", 0.8])
def test_plsi_recovers_true_topics(simulated_data, tempering):
    model = tf.train(simulated_data[1], "plsi", topics=5, tempering=tempering)
    assert tf.call("recovery", model, simulated_data[0]).overall["found"] == 5


def test_tempering_reduces_overfitting(simulated_data):
    training, held_out = simulated_data[1].take(range(300)), simulated_data[1].take(range(300, 400))
    plain, tempered = (tf.train(training, "plsi", topics=30, tempering=power) for power in (1, "auto"))
    assert tempered.learned["tempering"] < 1
    assert score_documents(tempered, held_out) < 0.9 * score_documents(plain, held_out)


def test_plsi_is_independent_of_thread_count():
    counts = np.random.default_rng(0).poisson(0.5, (600, 300))
    one, three = (tf.train(counts, "plsi", topics=300, passes=2, threads=threads) for threads in (1, 3))
    assert np.array_equal(one.topic_word, three.topic_word)


@pytest.mark.parametrize("counts", [[[1]], [[0.5, 0, 0], [0, 0, 0], [0, 0, 2.5]], [[2**31 - 1, 1], [1, 1]]])
def test_plsi_handles_extreme_counts(counts):
    model = tf.train(counts, "plsi", topics=2)
    np.testing.assert_allclose(model.doc_topic.sum(1), 1)
    np.testing.assert_allclose(model.word_counts.sum_rows(), np.sum(counts, 0), rtol=1e-4)


def test_plsi_supports_inference_and_downstream_stages(run_workflow):
    downstream_steps = {name: {"use": name} for name in ("similarity", "search-index", "report", "evaluate")}
    result = run_workflow({"use": "plsi"}, **downstream_steps)
    np.testing.assert_allclose(result.infer(list(result["docs"].texts)), result.doc_topic, atol=0.02)
    assert result.infer("zzzz")[0] == pytest.approx([1 / 3] * 3)
    for hits in result.similar("doc-2"), result.search("rose"), result.search("rose loan", ranker="topics"):
        assert np.isfinite([hit.score for hit in hits]).all()
    assert {int(hit.id[4:]) % 3 for hit in result.search("rose")} == {2}
    assert result["evaluate"].overall["perplexity"] < len(result.vocabulary)


@pytest.mark.parametrize("stage", ["simulate", "credible-intervals", "probability"])
def test_bayesian_stages_reject_plsi(run_workflow, stage):
    with pytest.raises(tf.UserError, match="pLSI model has none"):
        run_workflow({"use": "plsi"}, last={"use": stage})
