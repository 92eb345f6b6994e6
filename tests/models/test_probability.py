from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

import topicflow as tf
from topicflow.testing import check_stage
from topicflow_models import probabilities


@pytest.fixture(scope="module")
def model():
    counts = np.array([[30, 5, 0], [2, 20, 4], [0, 1, 25], [10, 10, 0]], np.float32)
    bow = tf.Bow.of(np.ones((1, 4)), "abcd")
    return tf.TopicModel(
        rows=bow.rows,
        vocabulary=bow.vocabulary,
        word_counts=tf.Csr.of(counts),
        row_counts=tf.Csr.of(np.ones((1, 3))),
        alpha=np.array([0.1, 0.5, 0.3]),
        beta=0.2,
    )


def enumerate_log_probability(phi, alpha):
    """Return log p by summing over all topic assignments; phi has shape (tokens, topics)."""
    z = np.array(list(product(range(len(alpha)), repeat=len(phi))))
    n = (z[..., None] == np.arange(len(alpha))).sum(1)
    prior = (gammaln(n + alpha) - gammaln(alpha)).sum(1) + gammaln(alpha.sum()) - gammaln(alpha.sum() + len(phi))
    return logsumexp(prior + np.log(phi[np.arange(len(phi)), z]).sum(1))


def test_probability_satisfies_stage_contract():
    check_stage("probability")


def test_probability_matches_enumeration_with_unknown_word(model):
    unseen = model.beta / (model.topic_totals + 4 * model.beta)
    phi = np.vstack([model.topic_word.T[[2, 2, 0, 0, 0, 1, 3]], unseen, unseen])
    bow = tf.Bow.of([[2, 2, 3, 1, 1], [0] * 5], ["new", "c", "a", "b", "d"])
    scored = probabilities(model, bow, particles=50_000)
    assert scored.log_probability == pytest.approx([enumerate_log_probability(phi, model.alpha), 0], abs=0.03)
    assert (scored.words.tolist(), scored.new_words.tolist()) == ([9, 0], [2, 0])


def test_probability_is_unbiased_with_few_particles(model):
    bow = tf.Bow.of([[3, 2, 3, 0]], "abcd")
    estimates = [probabilities(model, bow, particles=16, seed=seed).log_probability[0] for seed in range(400)]
    expected = enumerate_log_probability(model.topic_word.T[[0, 0, 0, 1, 1, 2, 2, 2]], model.alpha)
    assert np.exp(np.array(estimates) - expected).mean() == pytest.approx(1, abs=0.06)


def test_probability_of_long_text_matches_integration(model):
    counts = np.array([5000, 3000, 2000, 2000])
    theta = np.random.default_rng(0).dirichlet(model.alpha, 400_000)
    expected = logsumexp(np.log(theta @ model.topic_word) @ counts) - np.log(len(theta))
    assert probabilities(model, tf.Bow.of([counts], "abcd")).log_probability[0] == pytest.approx(expected, rel=1e-3)


def test_probability_is_independent_of_batch(run_workflow):
    result = run_workflow({"use": "lda-gibbs"})
    texts = ["The river, the boat and a fish", "river loan rose", "a canoe: river and boat", "the of"]
    scored = result.then("probability", texts=texts)
    assert (scored.words.tolist(), scored.new_words.tolist()) == ([3, 3, 3, 0], [0, 0, 1, 0])
    assert scored.log_probability[0] > max(scored.log_probability[1:3])
    assert result.then("probability", texts=texts[2:3]).log_probability[0] == scored.log_probability[2]


def test_probability_excludes_words_pruned_as_frequent(run_workflow):
    result = run_workflow({"use": "lda-gibbs"}, bow={"use": "bag-of-words", "max_share": 0.4})
    assert "bank" not in result.vocabulary
    assert result.then("probability", texts=["river bank"]).words.tolist() == [1]


def test_probability_rejects_fractional_counts(model):
    with pytest.raises(tf.UserError, match="integer counts"):
        probabilities(model, tf.Bow.of([[0.5, 0, 0, 0]], "abcd"))
