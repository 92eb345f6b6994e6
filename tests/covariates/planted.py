"""Corpora drawn from the models, with known parameters."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

import topicflow as tf

TOPIC_COUNT, WORD_COUNT, PERIOD_COUNT = 6, 400, 8
PARTY_EFFECTS = np.array([1.2, -1.2, 0.6, -0.6, 0, 0])
AGE_EFFECTS = np.array([0, 0, -0.04, 0, 0.04, 0])


class Planted(NamedTuple):
    bow: tf.Bow
    corpus: tf.Corpus
    topic_word: np.ndarray
    """Groups x topics x words."""

    def take(self, documents):
        return Planted(self.bow.take(documents), self.corpus.take(documents), self.topic_word)

    def match_topics(self, model):
        """Return the model's topic for each planted one."""
        return linear_sum_assignment(np.sqrt(self.topic_word.mean(0)) @ np.sqrt(model.topic_word).T, maximize=True)[1]


def get_covariance():
    covariance = np.eye(TOPIC_COUNT)
    covariance[[0, 1], [1, 0]], covariance[[2, 3], [3, 2]] = 0.8, -0.6
    return 2 * covariance


def generate_corpus(model_type, document_count=3000, length=60, seed=0):
    """`model_type` is dmr, stm, ctm, content or dtm. Every corpus has the columns party, age and year."""
    generator = np.random.default_rng(seed)
    party, age = generator.integers(0, 2, document_count), generator.uniform(20, 80, document_count)
    period = generator.integers(0, PERIOD_COUNT, document_count)
    log_weights = (np.outer(party, PARTY_EFFECTS) + np.outer(age - 50, AGE_EFFECTS)) * (model_type in ("dmr", "stm"))
    if model_type in ("stm", "ctm"):
        shares = softmax(
            log_weights + generator.multivariate_normal(np.zeros(TOPIC_COUNT), get_covariance(), len(age)), 1
        )
    else:
        shares = tf.normalize_rows(generator.gamma(0.3 * np.exp(log_weights)))
    log_phi = np.log(generator.dirichlet(np.full(WORD_COUNT, 0.08), TOPIC_COUNT) + 1e-9)
    noise = generator.normal(size=(PERIOD_COUNT, *log_phi.shape))
    deviations, groups = {"dtm": (0.35 * noise.cumsum(0), period), "content": (0.5 * noise[:2], party)}.get(
        model_type, (0 * noise[:1], 0 * party)
    )
    topic_word = softmax(log_phi + deviations, 2)
    counts = generator.multinomial(length, np.einsum("dk,dkw->dw", shares, topic_word[groups]))
    metadata = pa.table({"party": np.array(["left", "right"])[party], "age": age, "year": 2000 + period})
    return Planted(tf.Bow.of(counts), tf.Corpus.of([""] * document_count, metadata=metadata), topic_word)
