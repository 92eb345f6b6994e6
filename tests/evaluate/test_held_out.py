import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import sample_corpus
from topicflow_evaluate.held_out import score_documents, split_documents

TEXT_STEPS = {"tokens": {"use": "tokenize"}, "bow": {"use": "bag-of-words", "min_docs": 1}}


def test_perplexity_of_single_topic_document_equals_topic_perplexity(make_topic_model):
    model = make_topic_model([[500, 250, 250, 0, 0], [0, 0, 0, 500, 500]])
    assert score_documents(model, tf.Bow.of([[4, 2, 2, 0, 0]])) == pytest.approx(2**1.5, rel=1e-4)
    assert score_documents(model, tf.Bow.of([[0, 0, 0, 3, 5]])) == pytest.approx(2, rel=1e-4)


def test_perplexity_infers_shares_from_observed_half_only(make_topic_model):
    # Each half has one word, whose topic gets (1 + alpha) / (1 + 2 alpha) = 2/3; the other word gets 1/3.
    model = make_topic_model([[1000, 0], [0, 1000]], alpha=1.0)
    assert score_documents(model, tf.Bow.of([[1, 1]])) == pytest.approx(3, rel=1e-3)


def test_perplexity_is_invariant_to_repeating_documents(sample_bow):
    bow = sample_bow(4, 105)
    model, five = tf.train(bow.take(range(100)), topics=4, sweeps=20), bow.take(range(100, 105))
    repeated = tf.Bow.of(np.tile(five.counts.dense(), (100, 1)))
    assert score_documents(model, repeated) == pytest.approx(score_documents(model, five), rel=1e-6)


@pytest.mark.parametrize("trainer", ["lda-gibbs", "lda-variational"])
def test_perplexity_decreases_up_to_true_topic_count(sample_bow, trainer):
    bow = sample_bow(10, 500)
    training, held_out = map(bow.take, split_documents(bow, 0.1, seed=0))
    two, five, ten = (score_documents(tf.train(training, trainer, topics=k), held_out) for k in (2, 5, 10))
    assert two > 1.1 * five > 1.2 * ten


def test_completion_split_scores_each_known_token_once(sample_bow):
    counts, known = sample_bow(3, 20).counts, np.arange(300) % 7 > 0
    observed, scored = tf.split_for_completion(counts, known, seed=0)
    assert np.array_equal(scored.dense()[:20] + scored.dense()[20:], counts.dense() * known)
    assert np.array_equal(observed.dense()[:20], scored.dense()[20:])


def test_split_documents_excludes_held_out_duplicates_from_training(sample_bow):
    training, held_out = split_documents(tf.Bow.of(np.tile(sample_bow(3, 50).counts.dense(), (3, 1))), 0.2, seed=0)
    assert len(set(held_out % 50)) == len(held_out) == 10
    assert sorted(set(training % 50) | set(held_out % 50)) == list(range(50))
    assert len(training) == 120


def test_evaluate_hides_held_out_documents_from_trainer_and_vocabulary():
    received_bows = []

    @tf.stage("spy")
    def record_and_train(bow: tf.Bow) -> tf.TopicModel:
        received_bows.append(bow)
        return tf.train(bow, topics=3, sweeps=10)

    corpus = sample_corpus().take(range(50))
    unique_words = {name: f"only{chr(97 + index // 26)}{chr(97 + index % 26)}" for index, name in enumerate(corpus.ids)}
    docs = tf.Corpus.of(
        (f"{text} {word}" for text, word in zip(corpus.texts, unique_words.values(), strict=True)), unique_words
    )
    steps = {
        "docs": docs,
        **TEXT_STEPS,
        "model": {"use": record_and_train},
        "scores": {"use": "evaluate", "held_out": 0.2},
    }
    overall = tf.run({"steps": steps}, cache=False)["scores"].overall

    original, refitted = received_bows
    assert set(unique_words.values()) <= set(original.vocabulary)
    assert overall["held_out_documents"] == 10 == len(unique_words) - len(refitted.rows.ids)
    assert set(unique_words.values()) & set(refitted.vocabulary) == {unique_words[name] for name in refitted.rows.ids}
    assert 8 < overall["perplexity"] < 20  # a theme has ten words, and all three have 29


def test_evaluate_skips_perplexity_for_external_model(sample_bow):
    bow = sample_bow(3, 60)
    steps = {"bow": bow, "model": tf.train(bow, topics=3, sweeps=10), "scores": {"use": "evaluate"}}
    result = tf.run({"steps": steps}, cache=False)
    assert list(result["scores"].overall) == ["npmi", "umass", "exclusivity", "diversity"]
    assert "no perplexity" in result.notes["scores"][0]
    assert tf.call("evaluate", result["model"], bow).overall == result["scores"].overall


def test_evaluate_skips_perplexity_for_single_document():
    steps = {"docs": tf.Corpus.of(["cats purr softly"]), **TEXT_STEPS, "model": {"use": "lda-gibbs", "topics": 1}}
    result = tf.run({"steps": steps | {"scores": {"use": "evaluate"}}}, cache=False)
    assert "too few documents" in result.notes["scores"][0]
