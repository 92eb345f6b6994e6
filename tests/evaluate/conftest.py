import numpy as np
import pytest

import topicflow as tf


@pytest.fixture(scope="session")
def sample_bow():
    """Returns a function that samples a bag of words from LDA's generative process."""

    def sample(topics, documents, length=60, words=300, seed=0):
        rng = np.random.default_rng(seed)
        phi, theta = rng.dirichlet(np.full(words, 0.05), topics), rng.dirichlet(np.full(topics, 0.1), documents)
        return tf.Bow.of(rng.multinomial(length, tf.normalize_rows(theta @ phi)))

    return sample
