"""The samplers against independent references: enumeration, planted topics and a sequential sampler."""

import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import gammaln, softmax

import topicflow as tf
from topicflow_gibbs.chain import Chain
from topicflow_kernels.jit import jit

PLAIN_OPTIONS = {"alpha": 0.1, "beta": 0.01, "ease": False, "average": False}


def expand_tokens(counts):
    return np.repeat(counts.get_entry_rows(), counts.data), np.repeat(counts.indices, counts.data)


def compute_log_joint(z, counts, alpha, beta):
    """Return log p(words, z). `beta` has shape (V, K)."""
    rows, words = expand_tokens(counts)
    n_dk, n_wk = np.zeros((len(counts), len(alpha))), np.zeros(beta.shape)
    np.add.at(n_dk, (rows, z), 1)
    np.add.at(n_wk, (words, z), 1)

    def sum_log_beta(x):
        return gammaln(x).sum() - gammaln(x.sum(1)).sum()

    return (
        sum_log_beta(n_dk + alpha)
        - sum_log_beta(0 * n_dk + alpha)
        + sum_log_beta((n_wk + beta).T)
        - sum_log_beta(beta.T)
    )


def iter_sampled_states(counts, alpha, beta, pseudo_counts, kernel, sweeps, over_relax):
    chain, token_count = Chain(counts, csr_array(pseudo_counts), kernel, "auto"), counts.data.sum()
    with chain.open_shards(tf.Context(), len(alpha), [1.0]):
        z = chain.get_state().shard_states[0][0][:token_count]  # a view that each sweep modifies
        for sweep in range(sweeps):
            chain.run_sweep(alpha, beta, str(sweep), over_relax=over_relax)
            yield z.copy()


@pytest.mark.parametrize("over_relax", [False, True])
def test_state_frequencies_match_enumerated_posterior(kernel, over_relax):
    counts, alpha, beta = tf.Csr.of(np.array([[2, 1], [1, 0]], np.int32)), np.array([0.4, 0.9, 1.5]), 0.3
    pseudo_counts = np.array([[0, 0, 0], [1, 0, 0]])
    expected = softmax(
        [compute_log_joint(z, counts, alpha, beta + pseudo_counts) for z in itertools.product(range(3), repeat=4)]
    )
    states = np.array(list(iter_sampled_states(counts, alpha, beta, pseudo_counts, kernel, 15_000, over_relax)))
    observed = states @ [27, 9, 3, 1]
    assert np.abs(np.bincount(observed, minlength=81) / len(observed) - expected).sum() / 2 < 0.045


def test_over_relaxation_increases_topic_changes(kernel):
    arguments = tf.Csr.of(np.array([[1]], np.int32)), np.ones(2), 1e-3, np.array([[5, 5]]), kernel, 500
    plain, relaxed = (
        np.diff(np.concatenate(list(iter_sampled_states(*arguments, over_relax)))) != 0 for over_relax in (False, True)
    )
    assert plain.mean() == pytest.approx(0.5, abs=0.07)
    assert relaxed.mean() > 0.85


@pytest.mark.parametrize("over_relax", [False, True])
def test_topic_frequencies_match_posterior_in_every_lane_and_step(kernel, over_relax):
    topics, rng = 83, np.random.default_rng(0)
    counts, alpha = tf.Csr.of(np.array([[1, 0]], np.int32)), rng.uniform(0.2, 2, topics)
    pseudo_counts = rng.integers(0, 3, (2, topics))
    expected = softmax([compute_log_joint([k], counts, alpha, 0.7 + pseudo_counts) for k in range(topics)])
    states = np.concatenate(list(iter_sampled_states(counts, alpha, 0.7, pseudo_counts, kernel, 6000, over_relax)))
    observed = np.bincount(states, minlength=topics)
    assert (
        (observed - 6000 * expected) ** 2 / (6000 * expected)
    ).sum() < 130  # chi-squared, 82 degrees of freedom, p = 0.0006


def test_lda_recovers_planted_topics_and_priors(planted_bow, planted_topic_word, kernel, match_topics):
    model = tf.train(planted_bow, topics=10, sweeps=100, kernel=kernel, shards=4)
    matched_topics, distances = match_topics(planted_topic_word, model.topic_word)
    assert distances.max() < 0.07
    np.testing.assert_allclose(model.alpha[matched_topics], np.geomspace(0.05, 0.4, 10), rtol=0.2)
    assert model.beta == pytest.approx(0.03, rel=0.25)


def test_lda_merges_extra_topics_and_retains_planted_topics(
    planted_bow, planted_topic_word, kernel, match_topics, counts_match_assignments
):
    model = tf.train(
        planted_bow, topics=10, kernel=kernel, average=False, seeds={"small": [str(planted_topic_word[0].argmax())]}
    )
    matched_topics, distances = match_topics(planted_topic_word, model.topic_word)
    assert (model.trace["topics"][0], model.topics, matched_topics[0]) == (16, 10, 0)
    assert distances.max() < 0.08
    assert counts_match_assignments(planted_bow, model)


@jit
def run_sequential_sweep(rows, words, z, draws, n_dk, n_wk, n_k, cumulative_weights):
    for i in range(len(z)):
        d, w, k = rows[i], words[i], z[i]
        n_dk[d, k], n_wk[w, k], n_k[k] = n_dk[d, k] - 1, n_wk[w, k] - 1, n_k[k] - 1
        total = 0.0
        for k in range(len(n_k)):
            total += (n_dk[d, k] + 0.1) * (n_wk[w, k] + 0.01) / (n_k[k] + 0.01 * len(n_wk))
            cumulative_weights[k] = total
        k = 0
        while cumulative_weights[k] < draws[i] * total:
            k += 1
        z[i], n_dk[d, k], n_wk[w, k], n_k[k] = k, n_dk[d, k] + 1, n_wk[w, k] + 1, n_k[k] + 1


@pytest.mark.parametrize("shards", [4, 16])
def test_log_likelihood_matches_sequential_sampler(planted_bow, kernel, shards):
    """Both sample the same posterior mode, so a bias from blocks or batches would shift the log likelihood."""
    counts, rng = planted_bow.counts, np.random.default_rng(0)
    model = tf.train(planted_bow, topics=10, sweeps=300, kernel=kernel, shards=shards, **PLAIN_OPTIONS | {"ease": True})
    z, priors = model.assignments.astype(np.int64), (np.full(10, 0.1), np.full((1000, 10), 0.01))
    assert model.trace["log_likelihood"][-1] == pytest.approx(compute_log_joint(z, counts, *priors) / len(z))
    tables, log_likelihoods = (model.row_counts.dense(), model.word_counts.dense(), model.topic_totals.copy()), []
    for sweep in range(1, 51):
        run_sequential_sweep(*expand_tokens(counts), z, rng.random(len(z)), *tables, np.zeros(10))
        if sweep % 10 == 0:
            log_likelihoods.append(compute_log_joint(z, counts, *priors) / len(z))
    assert np.mean(model.trace["log_likelihood"][-2:]) == pytest.approx(np.mean(log_likelihoods[1:]), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_averaging_reduces_distance_to_planted_topics(match_topics, seed):
    """The topics overlap, so that much of a sample's error comes from its assignments, which averaging reduces."""
    rng = np.random.default_rng(0)
    topic_word = rng.dirichlet(np.full(300, 0.3), 5)
    bow = tf.Bow.of(rng.multinomial(40, rng.dirichlet(np.full(5, 0.2), 2000) @ topic_word))
    last_sample, averaged = (tf.train(bow, topics=5, sweeps=100, average=flag, seed=seed) for flag in (False, True))
    sample_distances, averaged_distances = (match_topics(topic_word, m.topic_word)[1] for m in (last_sample, averaged))
    assert averaged_distances.mean() < 0.95 * sample_distances.mean()
    np.testing.assert_allclose(averaged.row_counts.sum_rows(), bow.counts.sum_rows(), rtol=1e-5)
    np.testing.assert_allclose(averaged.word_counts.sum_rows(), bow.counts.sum_columns(), rtol=1e-5)


def test_seeded_topics_retain_name_index_and_words(
    planted_bow, planted_topic_word, kernel, match_topics, counts_match_assignments
):
    seeds = {
        name: [str(word) for word in np.argsort(-planted_topic_word[k])[:3]]
        for name, k in {"seventh": 7, "second": 2}.items()
    }
    model = tf.train(planted_bow, topics=10, sweeps=60, seeds=seeds, average=False, kernel=kernel, shards=2)
    assert model.names == ["seventh", "second"]
    assert match_topics(planted_topic_word, model.topic_word)[0][[7, 2]].tolist() == [0, 1]
    assert counts_match_assignments(planted_bow, model)


def test_vector_priors_identify_topics(planted_bow, planted_topic_word, match_topics):
    alpha, beta = np.geomspace(0.05, 0.4, 10), 0.01 + 300 * planted_topic_word
    model = tf.train(planted_bow, topics=10, sweeps=40, alpha=alpha, beta=beta, average=False)
    assert match_topics(planted_topic_word, model.topic_word)[0].tolist() == list(range(10))
    assert model.alpha.tolist() == alpha.tolist()
    n_wk = csr_array((np.ones(len(model.assignments)), (expand_tokens(planted_bow.counts)[1], model.assignments)))
    expected = n_wk.toarray().T + beta
    np.testing.assert_allclose(model.topic_word, expected / expected.sum(1, keepdims=True))
