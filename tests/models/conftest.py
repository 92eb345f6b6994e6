import pytest

import topicflow as tf
from topicflow.testing import sample_corpus


@pytest.fixture(scope="session")
def simulated_data():
    """A simulation with five well-separated topics, and its bag of words."""
    simulation = tf.call("simulate", topics=5, words=200, documents=400, length=50, alpha=0.3, beta=0.1)
    return simulation, tf.call("simulated-counts", simulation)


@pytest.fixture(scope="session")
def run_workflow():
    """Returns a function that runs a trainer on the sample corpus, followed by `extra_steps`."""

    def run(model, **extra_steps):
        steps = {"docs": sample_corpus(), "tokens": {"use": "tokenize"}, "bow": {"use": "bag-of-words"}}
        return tf.run({"steps": {**steps, "model": {"topics": 3, **model}, **extra_steps}}, cache=False)

    return run
