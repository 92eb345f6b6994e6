import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import topicflow as tf
from topicflow_kernels.inference import infer_topics


@pytest.fixture(params=["collapsed", "online", "batch"])
def method(request):
    return request.param


@pytest.fixture(scope="session")
def planted_corpus():
    """A corpus sampled from LDA with an asymmetric alpha, with its true topic-word matrix and alpha."""
    rng, alpha = np.random.default_rng(1), np.geomspace(0.05, 0.3, 10)
    topic_word = rng.dirichlet(np.full(600, 0.04), 10)
    counts = rng.multinomial(rng.poisson(70, 1200), rng.dirichlet(alpha, 1200) @ topic_word)
    return tf.Bow.of(counts), topic_word, alpha


@pytest.fixture(scope="session")
def train_variational():
    def train_variational(counts, threads=1, **options):
        return tf.train(counts, "lda-variational", threads=threads, **options)

    return train_variational


@pytest.fixture(scope="session")
def match_topics():
    def match_topics(true_topic_word, model):
        """Return the model topic matched to each true topic, and their squared Hellinger distances."""
        distances = 1 - np.sqrt(true_topic_word) @ np.sqrt(model.topic_word).T
        rows, columns = linear_sum_assignment(distances)
        return columns, distances[rows, columns]

    return match_topics


@pytest.fixture(scope="session")
def compute_perplexity():
    def compute_perplexity(model, counts):
        """Return the perplexity of half of each row's tokens, given the other half."""
        observed = np.random.default_rng(0).binomial(counts, 0.5)
        theta = infer_topics(model, tf.Bow.of(observed), tf.Context()).doc_topic
        return np.exp(-np.average(np.log(theta @ model.topic_word), weights=counts - observed))

    return compute_perplexity
