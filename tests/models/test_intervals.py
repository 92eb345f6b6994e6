from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

import topicflow as tf
from topicflow.testing import check_stage
from topicflow_models.intervals.exact_gibbs import GibbsChain


def test_credible_intervals_satisfies_stage_contract():
    check_stage("credible-intervals", samples=20)


def test_single_topic_interval_matches_beta_posterior():
    bow = tf.Bow.of([[40, 60]], ["white", "black"])
    model = tf.train(bow, topics=1, alpha=1, beta=1, sweeps=1)
    intervals = tf.call("credible-intervals", model, bow, level=0.95, samples=1000, spacing=1)
    assert intervals.words.tolist() == [1, 0]
    assert intervals.topic_word[1] == pytest.approx(stats.beta.interval(0.95, 41, 61), abs=0.012)


@pytest.mark.parametrize("topics", [2, 19])
def test_gibbs_chain_matches_enumerated_posterior(topics):
    bow = tf.Bow.of([[1, 1], [1, 0]])
    alpha, beta = np.linspace(0.2, 1, topics), 0.3
    model = tf.TopicModel.of(bow, np.ones((topics, 2)), np.ones((2, topics))).replace(alpha=alpha, beta=beta)
    rows, words = np.array([0, 0, 1]), np.array([0, 1, 0], np.int32)

    def compute_joint(z):
        n_dk, n_wk = np.zeros((2, 2, topics))
        np.add.at(n_dk, (rows, z), 1)
        np.add.at(n_wk, (words, z), 1)
        return np.exp(gammaln(n_dk + alpha).sum() + gammaln(n_wk + beta).sum() - gammaln(n_wk.sum(0) + 2 * beta).sum())

    def get_pattern(z):
        return z[0], z[0] == z[1], z[0] == z[2]

    chain, observed, expected = (
        GibbsChain(model, np.array([0, 2, 3]), words, np.zeros(3, np.uint16), "test"),
        Counter(),
        Counter(),
    )
    for batch in chain.iter_batches(40_000):
        chain.sample_batch(batch)
        observed[get_pattern(chain.state.z.tolist())] += 1 / 40_000
    for z in product(range(topics), repeat=3):
        expected[get_pattern(z)] += compute_joint(np.array(z))
    assert max(abs(observed[key] - weight / expected.total()) for key, weight in expected.items()) < 0.012


@pytest.mark.parametrize(
    ("trainer", "alpha", "level"), [("lda-gibbs", 0.05, 0.9), ("lda-gibbs", 1, 0.5), ("lda-variational", 0.3, 0.9)]
)
def test_intervals_have_nominal_coverage(trainer, alpha, level):
    priors = {"topics": 4, "alpha": alpha, "beta": 0.1}
    simulation = tf.call("simulate", words=300, documents=400, length=50, **priors)
    bow = tf.call("simulated-counts", simulation)
    model = tf.train(bow, trainer, **priors)
    intervals = tf.call("credible-intervals", model, bow, level=level, words=60)
    scores = tf.call("recovery", model, simulation, intervals).overall
    assert scores["shares_covered"] == pytest.approx(level, abs=0.04)
    assert scores["words_covered"] == pytest.approx(level, abs=0.09)


def test_interval_tables_list_documents_and_top_words(run_workflow):
    result = run_workflow({"use": "lda-gibbs"}, intervals={"use": "credible-intervals", "words": 2})
    documents, words = (result.table(name).to_pylist() for name in ("intervals_documents", "intervals_words"))
    assert [row["word"] for row in words] == [word for topic in result.topics(2) for word in topic["words"]]
    assert all(row["lower"] < row["probability"] < row["upper"] for row in words)
    assert {row["id"] for row in documents} == set(result.ids)
    assert all(row["upper"] - row["lower"] > 0.8 for row in documents if row["id"] == "doc-57")  # an empty document


def test_credible_intervals_rejects_too_few_samples(run_workflow):
    with pytest.raises(tf.UserError, match="at least 199 samples"):
        run_workflow({"use": "lda-gibbs"}, intervals={"use": "credible-intervals", "level": 0.99})
