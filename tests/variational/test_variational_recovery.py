"""Recovery of planted topics, and behavior on degenerate corpora."""

import numpy as np
import pytest
from scipy.sparse import random_array

import topicflow as tf
from topicflow.testing import THEMES, check_stage, sample_corpus
from topicflow_variational.stages import lda_variational


@pytest.mark.parametrize("seed", range(3))
def test_defaults_recover_planted_topics_and_priors(planted_corpus, train_variational, match_topics, seed):
    bow, topic_word, alpha = planted_corpus
    model = train_variational(bow, topics=10, seed=seed)
    matched_topics, distances = match_topics(topic_word, model)
    assert distances.max() < 0.06
    assert model.alpha[matched_topics] == pytest.approx(alpha, rel=0.35)
    assert 0.03 < model.beta < 0.08
    assert len(model.trace["step"]) < 40


@pytest.mark.parametrize("mean_field_method", ["online", "batch"])
def test_mean_field_methods_recover_most_planted_topics(
    planted_corpus, train_variational, match_topics, mean_field_method
):
    bow, topic_word, alpha = planted_corpus
    model = train_variational(bow, topics=10, method=mean_field_method)
    assert np.median(match_topics(topic_word, model)[1]) < 0.06
    assert model.alpha.sum() == pytest.approx(alpha.sum(), rel=0.4)


def test_held_out_perplexity_decreases_up_to_true_topic_count(
    planted_corpus, train_variational, compute_perplexity, method
):
    counts = planted_corpus[0].counts.dense(np.int64)
    two, five, ten = (
        compute_perplexity(train_variational(counts[:1000], topics=k, method=method), counts[1000:]) for k in (2, 5, 10)
    )
    assert two > five > ten


def test_sorted_rows_match_perplexity_of_shuffled_rows(planted_corpus, train_variational, compute_perplexity, method):
    counts = planted_corpus[0].counts.dense(np.int64)
    shuffled, held_out = counts[:1000], counts[1000:]
    ordered = shuffled[np.argsort((shuffled @ planted_corpus[1].T).argmax(1))]

    def compute_best_perplexity(rows):
        return min(
            compute_perplexity(train_variational(rows, topics=10, method=method, seed=seed), held_out)
            for seed in range(2)
        )

    assert compute_best_perplexity(ordered) < 1.03 * compute_best_perplexity(shuffled)


def test_model_counts_sum_to_corpus_counts(planted_corpus, train_variational, method):
    model = train_variational(planted_corpus[0], topics=7, method=method, passes=3, seeds={"a": ["3"]})
    assert model.word_counts.sum_rows() == pytest.approx(planted_corpus[0].counts.sum_columns(), rel=1e-4)
    assert model.row_counts.sum_rows() == pytest.approx(planted_corpus[0].counts.sum_rows(), rel=1e-4)


def test_seeded_topics_keep_name_index_and_words(method):
    seeds = {"plants": ["rose", "unicorn"], "finance": ["loan"]}
    options = {"use": "lda-variational", "method": method, "passes": 40, "seeds": seeds}
    result = tf.fit(sample_corpus(150), 3, set={f"model.{name}": value for name, value in options.items()})
    assert result["model"].names == ["plants", "finance"]
    for topic, theme in zip(result.topic_word, ["garden", "money", "river"], strict=True):
        assert {result.vocabulary[word] for word in np.argsort(-topic)[:6]} <= set(THEMES[theme].split())
    assert any("'unicorn'" in note for note in result.notes["model"])


def test_fractional_counts_are_weights(planted_corpus, train_variational, match_topics, method):
    bow, topic_word, _ = planted_corpus
    model = train_variational(bow.counts.matrix * 0.5, topics=10, method=method)
    assert model.topic_totals.sum() == pytest.approx(bow.counts.data.sum() / 2, rel=1e-4)
    assert np.median(match_topics(topic_word, model)[1]) < 0.1


def is_distribution(rows):
    return np.isfinite(rows).all() and (rows >= 0).all() and np.allclose(rows.sum(1), 1)


def test_training_handles_500_topics_with_tiny_priors_and_singleton_words(method):
    counts, ctx = random_array((30, 3000), density=0.005, rng=0, data_sampler=lambda size: np.ones(size)), tf.Context()
    model = lda_variational(tf.Bow.of(counts), ctx, topics=500, method=method, alpha=0.001, beta=0.001, passes=60)
    assert is_distribution(model.topic_word)
    assert is_distribution(model.doc_topic)
    assert "more topics (500) than documents (30)" in ctx.notes[0]
    assert "topics are unused" in ctx.notes[1]


@pytest.mark.parametrize(
    ("counts", "options"),
    [
        ([[1]], {"topics": 1}),
        ([[1]], {}),
        ([[0, 0, 0], [2, 0, 1], [0, 0, 0]], {}),
        ([[2**31 - 1, 1, 0], [0, 2**30, 5]], {}),
        ([[1e-9, 0, 2e-9], [0, 3e-9, 1e-9]], {}),
        ([[3, 1, 0], [0, 1, 4]], {"alpha": 1e-30, "beta": 1e-30}),
        ([[3, 1, 0], [0, 1, 4]], {"alpha": 1e6, "beta": 1e6}),
        ([[3, 1, 0], [0, 1, 4]], {"batch_size": 1}),
    ],
)
def test_extreme_corpora_and_priors_give_distributions(train_variational, method, counts, options):
    model = train_variational(np.array(counts), **{"topics": 3, "method": method, **options})
    assert is_distribution(model.topic_word)
    assert is_distribution(model.doc_topic)
    assert np.isfinite(model.trace["log_likelihood"]).all()
    assert model.word_counts.sum_rows() == pytest.approx(np.sum(counts, 0), rel=1e-3)


def test_counts_exceed_float32_integer_range(train_variational, method):
    model = train_variational(np.full((2000, 2), [10_000, 1]), topics=1, method=method, passes=2)
    assert model.word_counts.data == pytest.approx([2e7, 2000], rel=1e-6)


@pytest.mark.parametrize(
    "invalid_options", [{"alpha": 0}, {"alpha": np.nan}, {"topics": 0}, {"topics": True}, {"passes": 0}]
)
def test_invalid_option_error_names_option(train_variational, invalid_options):
    with pytest.raises(tf.UserError, match=next(iter(invalid_options))):
        train_variational(np.ones((2, 2)), **invalid_options)


def test_lda_variational_satisfies_stage_contract(method):
    check_stage("lda-variational", topics=3, method=method)
