"""The prior options, and seed words."""

import numpy as np
import pytest

import topicflow as tf
from topicflow_kernels.priors import resolve_priors
from topicflow_kernels.seed_words import resolve_seed_words

# Deerwester et al. (1990), "Indexing by latent semantic analysis", table 2.
TITLES = [
    "Human machine interface for lab abc computer applications",
    "A survey of user opinion of computer system response time",
    "The EPS user interface management system",
    "System and human system engineering testing of EPS",
    "Relation of user perceived response time to error measurement",
    "The generation of random binary unordered trees",
    "The intersection graph of paths in trees",
    "Graph minors IV Widths of trees and well quasi ordering",
    "Graph minors A survey",
]


def test_default_priors_separate_nine_titles():
    bow = tf.fit(TITLES, topics=2, cache=False)["bow"]
    main_topics = [tf.train(bow, topics=2, seed=seed).doc_topic.argmax(1) for seed in range(20)]
    assert sum((topics != topics[0]).tolist() == [False] * 5 + [True] * 4 for topics in main_topics) >= 18


@pytest.mark.parametrize(
    ("counts", "is_learned"), [(np.full((100, 100), 2), True), (np.ones((9, 9)), False), (np.ones((2, 9000)), False)]
)
def test_auto_priors_are_learned_only_with_enough_tokens(counts, is_learned):
    priors = resolve_priors("auto", "auto", tf.Bow.of(counts), 2)
    assert priors == (("auto", "auto", None) if is_learned else (0.1, 0.05, None))


@pytest.mark.parametrize("beta", [[0.5, 0.1, 2.0], [[0.5, 0.1, 2.0], [0.2, 0.3, 0.4]], [0.3, 0.3, 0.3]])
def test_beta_is_split_into_minimum_and_excess(beta):
    priors = resolve_priors([1.0, 2.0], beta, tf.Bow.of(np.ones((2, 3))), 2)
    excess = np.zeros((2, 3)) if priors.beta_excess is None else priors.beta_excess.toarray().T
    assert (priors.alpha.tolist(), priors.beta) == ([1, 2], np.min(beta))
    np.testing.assert_allclose(priors.beta + excess, np.broadcast_to(beta, (2, 3)))


@pytest.mark.parametrize(
    ("alpha", "beta", "message"),
    [
        ([1.0], 1.0, "alpha has 1 values, but topics is 2"),
        (1.0, [], "beta has 0 values, but the vocabulary has 3 words"),
        (1.0, [[1.0] * 3] * 3, "beta has 3 rows, but topics is 2"),
        (1.0, [[1.0] * 3, [1.0] * 2], "row 1 of beta has 2 values"),
    ],
)
def test_prior_of_wrong_shape_is_rejected(alpha, beta, message):
    with pytest.raises(tf.UserError, match=message):
        resolve_priors(alpha, beta, tf.Bow.of(np.ones((2, 3))), 2)


@pytest.mark.parametrize(
    ("seed", "expected_words", "missing_word"),
    [
        ("Interest rates", ["interest", "rates"], None),
        ("New York", ["new_york"], None),
        ("e-mail", ["email"], None),
        ("interest-free", ["interest"], "free"),
    ],
)
def test_phrase_seeds_joined_term_or_its_words(seed, expected_words, missing_word):
    vocabulary = ["interest", "rates", "new", "york", "new_york", "email"]
    bow = tf.Bow.of(np.ones((2, 6))).replace(vocabulary=tf.Strings.of(vocabulary))
    seed_words = resolve_seed_words({"topic": [seed]}, bow, 2, ctx := tf.Context())
    assert [vocabulary[index] for index in seed_words.words] == expected_words
    assert [repr(missing_word) in note for note in ctx.notes] == ([True] if missing_word else [])
