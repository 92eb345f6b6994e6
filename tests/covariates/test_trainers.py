from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import digamma

import topicflow as tf
from tests.covariates import planted
from topicflow_covariates import train_stm
from topicflow_covariates.kernels import sum_posterior_covariances
from topicflow_covariates.prevalence import _subtract_digammas
from topicflow_kernels.cvb0 import pad_to_lanes
from topicflow_kernels.inference import infer_topics

TRAINERS = {
    "dmr": ("dmr", {"formula": "party + age"}),
    "stm": ("stm", {"formula": "party + age"}),
    "ctm": ("stm", {}),
    "content": ("stm", {"content": "party"}),
    "dtm": ("dtm", {"time": "year"}),
}
TRAINING_COUNT = 3000


@cache
def get_split(model_type):
    data = planted.generate_corpus(model_type, TRAINING_COUNT + 1500, length=40)
    return data.take(range(TRAINING_COUNT)), data.take(range(TRAINING_COUNT, TRAINING_COUNT + 1500))


def train_model(model_type, data, threads=1, **options):
    stage, defaults = TRAINERS[model_type]
    options = {"topics": planted.TOPIC_COUNT, **defaults, **options}
    return tf.call(stage, data.bow, data.corpus, threads=threads, **options)


@cache
def get_model(model_type):
    return train_model(model_type, get_split(model_type)[0])


def infer_model(model, counts, metadata, ctx=None):
    bow = tf.Bow.of(counts, model.vocabulary)
    return train_stm.apply(model, bow, tf.Corpus.of([""] * counts.shape[0], metadata=metadata), ctx or tf.Context())


@pytest.mark.parametrize("model_type", TRAINERS)
def test_held_out_likelihood_is_above_lda(model_type):
    training, held_out = get_split(model_type)
    observed, scored = tf.split_for_completion(held_out.bow.counts, np.ones(planted.WORD_COUNT, bool), 0)
    inferred = infer_model(get_model(model_type), observed.matrix, pa.concat_tables([held_out.corpus.metadata] * 2))
    for trainer in "lda-variational", "lda-gibbs":
        lda = tf.train(training.bow, trainer, topics=planted.TOPIC_COUNT, threads=1)
        baseline = infer_topics(lda, tf.Bow.of(observed.matrix), tf.Context())
        assert tf.compute_log_likelihood(inferred, scored) > tf.compute_log_likelihood(baseline, scored) + 0.002


@pytest.mark.parametrize("model_type", ["dmr", "stm"])
def test_coefficients_are_recovered(model_type):
    model = get_model(model_type)
    topics, coefficients = get_split(model_type)[0].match_topics(model), model.coefficients
    assert list(coefficients) == ["Intercept", "party[T.right]", "age"]
    np.testing.assert_allclose(coefficients["party[T.right]"][topics], planted.PARTY_EFFECTS, atol=0.2)
    np.testing.assert_allclose(coefficients["age"][topics], planted.AGE_EFFECTS, atol=0.005)
    expected_intercept = np.log(0.3) if model_type == "dmr" else 0
    np.testing.assert_allclose(coefficients["Intercept"] + 50 * coefficients["age"], expected_intercept, atol=0.25)


@pytest.mark.parametrize("model_type", ["ctm", "stm"])
def test_correlations_are_recovered(model_type):
    model, centering = get_model(model_type), np.eye(planted.TOPIC_COUNT) - 1 / planted.TOPIC_COUNT
    topics, covariance = get_split(model_type)[0].match_topics(model), centering @ planted.get_covariance() @ centering
    expected = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    np.testing.assert_allclose(model.correlations[np.ix_(topics, topics)], expected, atol=0.12)


@pytest.mark.parametrize(("model_type", "first", "last"), [("dtm", 2000, 2007), ("content", "left", "right")])
def test_wording_is_recovered(model_type, first, last):
    model, data = get_model(model_type), get_split(model_type)[0]
    is_frequent = data.topic_word.mean(0) > 0.005
    expected = np.log(data.topic_word[-1] / data.topic_word[0])[is_frequent]
    actual = np.log(model.get_topic_word(last) / model.get_topic_word(first))[data.match_topics(model)][is_frequent]
    assert np.corrcoef(expected, actual)[0, 1] > 0.9
    assert 0.8 < np.polyfit(expected, actual, 1)[0] < 1.1


def test_drift_is_not_invented():
    model = train_model("dtm", data := get_split("dmr")[0])
    is_frequent = data.topic_word[0] > 0.005
    assert np.log(model.get_topic_word(7) / model.get_topic_word(0))[data.match_topics(model)][is_frequent].std() < 0.05


def test_prior_does_not_depend_on_origin_or_unit():
    data, options = get_split("dmr")[0], {"initial_passes": 5, "passes": 3}
    first = train_model("stm", data, formula="party * age", **options)
    second = train_model("stm", data, formula="party * I(365 * age + 700000)", **options)
    np.testing.assert_allclose(first.doc_topic, second.doc_topic, atol=2e-3)


@pytest.mark.parametrize("model_type", ["dmr", "content", "dtm"])
def test_result_does_not_depend_on_threads(model_type, monkeypatch):
    monkeypatch.setattr("topicflow_covariates.shards._MIN_SHARD_ENTRIES", 4000)
    first, second = (
        train_model(model_type, get_split(model_type)[0], threads, initial_passes=3, passes=3) for threads in (1, 3)
    )
    assert np.array_equal(first.doc_topic, second.doc_topic)
    assert np.array_equal(first.topic_word, second.topic_word)


@pytest.mark.parametrize("model_type", TRAINERS)
def test_inference_agrees_with_training_and_ignores_other_rows(model_type):
    model, data = get_model(model_type), get_split(model_type)[0]
    inferred = infer_model(model, data.bow.counts.matrix, data.corpus.metadata)
    assert np.abs(inferred.doc_topic - model.doc_topic).sum(1).mean() < 0.08
    alone = infer_model(model, data.bow.counts.slice(7, 8).matrix, data.corpus.metadata.slice(7, 1))
    np.testing.assert_allclose(alone.doc_topic[0], inferred.doc_topic[7], atol=1e-5)


@pytest.mark.parametrize("model_type", ["dmr", "stm"])
def test_missing_and_unknown_covariates_get_their_expectation(model_type):
    model, empty = get_model(model_type), np.zeros((4, planted.WORD_COUNT))
    metadata = pa.table({"party": ["left", "right", "other", None], "age": [50.0, 50, 50, None]})
    shares = infer_model(model, empty, metadata, ctx := tf.Context()).doc_topic
    topic = get_split(model_type)[0].match_topics(model)[0]
    assert 1.5 * shares[0, topic] < shares[2, topic] < shares[1, topic] / 1.3
    np.testing.assert_allclose(shares[3], infer_model(model, empty, None).doc_topic[0], atol=1e-6)
    assert ctx.notes == ["Averages replace the missing covariates or unknown levels of 2 documents."]


def test_unseen_times_get_the_nearest_period():
    metadata = pa.table({"year": [1900, 2003.4, 2003.6, 2050, None]})
    inferred = infer_model(get_model("dtm"), np.ones((5, planted.WORD_COUNT)), metadata)
    assert inferred.document_groups.tolist() == [0, 3, 4, 7, -1]
    expected = inferred.doc_topic[1] @ inferred.get_topic_word("2003")
    predicted = inferred.predict_words(tf.Csr.of(np.ones((5, planted.WORD_COUNT)))).reshape(5, -1)
    np.testing.assert_allclose(predicted[1], expected, rtol=1e-4)
    np.testing.assert_allclose(predicted.sum(1), 1, rtol=1e-4)


@pytest.mark.parametrize("model_type", TRAINERS)
@pytest.mark.parametrize("edit", ["merge", "drop", "split"])
def test_combined_topics_are_inferred_consistently(model_type, edit):
    model, data, weights = get_model(model_type), get_split(model_type)[0].take(range(300)), np.eye(planted.TOPIC_COUNT)
    if edit == "merge":
        weights[1, 0] = 1
    weights = np.delete(weights, 1, 1) if edit != "split" else np.column_stack([weights, weights[:, 1]])
    weights /= np.maximum(weights.sum(1, keepdims=True), 1)
    combined = model.combine_topics(weights)
    np.testing.assert_allclose(combined.doc_topic, tf.normalize_rows(model.doc_topic @ weights), atol=1e-4)
    inferred = infer_model(combined, data.bow.counts.matrix, data.corpus.metadata).doc_topic
    is_unaffected = model.doc_topic[:300, 1] < (0.05 if edit == "drop" else 1)
    assert np.abs(inferred - combined.doc_topic[:300])[is_unaffected].sum(1).mean() < 0.2
    for group in model.groups:
        np.testing.assert_allclose(
            combined.get_topic_word(group)[4], model.get_topic_word(group)[weights[:, 4].argmax()], rtol=1e-3
        )


@pytest.mark.parametrize("model_type", TRAINERS)
@pytest.mark.parametrize(("topics", "scale"), [(1, 1), (17, 0.3), (3, 10**8)])
def test_degenerate_input_gives_finite_shares(model_type, topics, scale):
    data = get_split(model_type)[0].take(range(12))
    counts = data.bow.counts.dense() * scale
    counts[3] = 0
    model = train_model(model_type, data._replace(bow=tf.Bow.of(counts)), topics=topics, initial_passes=3)
    for shares in model.doc_topic, infer_model(model, counts, data.corpus.metadata).doc_topic, model.topic_word:
        np.testing.assert_allclose(shares.sum(1), 1)
        assert (shares >= 0).all()
    assert np.isfinite([*model.trace["log_likelihood"], *np.ravel(list(model.coefficients.values()))]).all()
    np.testing.assert_allclose(model.document_lengths, counts.sum(1), rtol=1e-3)


def test_posterior_covariances_equal_inverses():
    generator = np.random.default_rng(0)
    precision, counts = np.cov(generator.normal(size=(19, 40))), generator.gamma(1, 5, (3, 19)).astype(np.float32)
    buffer, total = np.zeros((2, 19, 32), np.float32)
    sum_posterior_covariances(pad_to_lanes(precision), counts, buffer, total)
    np.testing.assert_allclose(total[:, :19], sum(np.linalg.inv(precision + np.diag(row)) for row in counts), atol=1e-4)


def test_digamma_differences_equal_scipy():
    x, n = np.meshgrid(np.geomspace(1e-6, 1e5, 50), np.geomspace(0.1, 1e4, 20))
    np.testing.assert_allclose(_subtract_digammas(x, n), digamma(x + n) - digamma(x), rtol=2e-3)
