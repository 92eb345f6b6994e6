import numpy as np
import pytest
from scipy import stats

import topicflow as tf
from topicflow.testing import check_stage
from topicflow_models.simulation import generative_process


def test_simulation_stages_satisfy_stage_contract(simulated_data):
    check_stage("simulate", documents=50)  # from the standard steps' model
    check_stage("simulated-counts", simulated_data[0])
    check_stage("recovery", tf.train(simulated_data[1], topics=5, sweeps=10), simulated_data[0])


def test_samples_follow_generative_process():
    alpha = np.array([0.2, 1, 3])
    simulation = tf.call("simulate", topics=3, words=30, beta=2, zipf=1, alpha=alpha, documents=3000, length=40)
    counts = tf.call("simulated-counts", simulation).counts.dense()
    for k in range(3):
        assert stats.kstest(simulation.doc_topic[:, k], "beta", (alpha[k], alpha.sum() - alpha[k])).pvalue > 0.001
    lengths = counts.sum(1)
    assert (lengths.mean(), lengths.var()) == pytest.approx((40, 40), rel=0.1)
    expected = lengths[:, None] * (simulation.doc_topic @ simulation.process.topic_word)
    for group in simulation.doc_topic[:, 1] > 0.3, simulation.doc_topic[:, 1] <= 0.3:
        assert stats.chisquare(counts[group].sum(0), expected[group].sum(0)).pvalue > 0.001


def test_synthetic_words_survive_tokenization():
    steps = {"docs": {"use": "simulate", "words": 6000, "beta": 10, "documents": 300}, "tokens": {"use": "tokenize"}}
    result = tf.run({"steps": steps}, cache=False)
    assert [" ".join(result["tokens"].row(row)) for row in range(300)] == list(result["docs"].texts)
    assert len(result["docs"].process.vocabulary.index_by_string) == 6000


def test_write_is_independent_of_thread_count(tmp_path, monkeypatch):
    monkeypatch.setattr(generative_process, "_SHARD_CELLS", 1000)
    few, many = (tf.call("simulate", documents=documents, threads=1) for documents in (4, 50))
    few.write(tmp_path / "simulation.csv", 50, threads=3)
    read = tf.call("read", path=str(tmp_path / "simulation.csv"), id="id")
    assert list(read.texts) == list(many.texts)
    assert len(set(read.texts)) == 50


def test_simulate_accepts_topic_definitions():
    topics = {"cities": {"new york": 3, "łódź": 1}, "pets": ["cat"]}
    simulation = tf.call("simulate", topics=topics, alpha=[1, 1e-6], documents=200)
    bow = tf.call("simulated-counts", simulation)
    assert list(bow.vocabulary) == ["new_york", "łódź", "cat"]
    assert tf.normalize_rows(bow.counts.sum_columns()) == pytest.approx([0.75, 0.25, 0], abs=0.01)


def test_corpus_simulated_from_model_recovers_its_topics(run_workflow):
    refitted = {"use": "lda-gibbs", "topics": 3, "inputs": {"bow": "counts"}}
    result = run_workflow(
        {"use": "lda-gibbs"},
        simulation={"use": "simulate", "documents": 300},
        counts={"use": "simulated-counts"},
        refitted=refitted,
        found={"use": "recovery", "inputs": {"model": "refitted"}},
    )
    assert result["found"].distances.max() < 0.1
    assert result["counts"].counts.sum_rows().mean() == pytest.approx(result["bow"].counts.sum_rows().mean(), rel=0.1)
    assert result.table("found_topics")["true_name"].to_pylist() == tf.generate_topic_names(result["model"])


def test_recovery_scores_complete_and_partial_models(simulated_data):
    simulation, bow = simulated_data

    def score_topics(topics):
        model = tf.TopicModel.of(bow, simulation.process.topic_word[topics], simulation.doc_topic[:, topics], 1e-9)
        return tf.call("recovery", model, simulation)

    exact, partial = score_topics([2, 0, 1, 4, 3]), score_topics([4, 1])
    assert exact.matches.tolist() == [1, 2, 0, 4, 3]
    assert exact.overall == pytest.approx(
        {"topics": 5, "agreement": 1, "found": 5, "topic_error": 0, "share_error": 0}, abs=1e-3
    )
    assert partial.matches.tolist() == [-1, 1, -1, -1, 0]
    assert (partial.overall["found"], partial.overall["topic_error"]) == pytest.approx((2, 0.6), abs=1e-3)
    assert partial.overall["agreement"] < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": [1, 2]}, "2 values, but there are 10 topics"),
        ({"alpha": 0}, "alpha"),
        ({"topics": {"a": []}}, "'a' needs at least one word"),
        ({"topics": {"a": {"x": -1}}}, "weights above 0"),
        ({"topics": {"a": ["x"]}, "beta": 1}, "`beta` cannot be set"),
        ({"topics": 10_000, "words": 100_000_000}, "memory"),
    ],
)
def test_simulate_rejects_invalid_options(options, message):
    with pytest.raises(tf.UserError, match=message):
        tf.call("simulate", **options)
