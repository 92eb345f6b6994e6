import numpy as np
import pytest

import topicflow as tf


def test_vector_alpha_is_kept_and_orders_the_topics(planted_corpus, train_variational, method):
    alpha = [5.0, 0.01, 0.01]
    model = train_variational(planted_corpus[0], topics=3, alpha=alpha, method=method, passes=8)
    assert model.alpha.tolist() == alpha
    assert model.topic_shares.argmax() == 0


@pytest.mark.parametrize("beta", [[0.5, 1.0, 2.0], [[0.5, 1.0, 2.0]]])
def test_asymmetric_beta_gives_the_posterior_mean(train_variational, method, beta):
    model = train_variational([[3, 0, 1], [1, 2, 0]], topics=1, beta=beta, method=method)
    np.testing.assert_allclose(model.topic_word, np.array([[4.5, 3, 3]]) / 10.5, rtol=1e-4)
    model = tf.call("lda-continue", model, tf.Bow.of([[0, 4, 0]]))
    np.testing.assert_allclose(model.topic_word, np.array([[4.5, 7, 3]]) / 14.5, rtol=1e-4)


def test_default_priors_separate_a_tiny_corpus(train_variational):
    counts = np.kron(np.eye(2, dtype=int), [[1, 1, 0, 1], [0, 1, 1, 0], [1, 0, 1, 1], [0, 0, 1, 1]])
    for seed in range(3):
        main_topics = train_variational(counts, topics=2, seed=seed).doc_topic.argmax(1)
        assert main_topics.tolist() in ([0] * 4 + [1] * 4, [1] * 4 + [0] * 4)


def test_step_size_options_need_the_online_method(train_variational):
    with pytest.raises(tf.UserError, match="only to method: online"):
        train_variational([[1, 2]], topics=1, decay=0.7)
