"""Incremental training with `lda-continue`."""

import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import check_stage


@pytest.fixture(scope="module", params=["lda-variational", "lda-gibbs"])
def initial_model(request, planted_corpus):
    return tf.train(planted_corpus[0].take(range(300)), request.param, topics=10, seeds={"first": ["3"]})


def test_update_keeps_topic_indices_and_improves_recovery(planted_corpus, initial_model, match_topics):
    bow, true_topic_word, _ = planted_corpus
    updated_model = tf.call("lda-continue", initial_model, new_bow := bow.take(range(300, 1200)))
    (indices_before, before) = match_topics(true_topic_word, initial_model)
    (indices_after, after) = match_topics(true_topic_word, updated_model)
    assert (indices_after.tolist(), updated_model.names) == (indices_before.tolist(), ["first"])
    assert np.median(after / before) < 0.6
    assert updated_model.rows.ids.equals(new_bow.rows.ids)
    assert updated_model.word_counts.sum_rows() == pytest.approx(bow.counts.sum_columns(), rel=1e-3)


def test_update_assigns_new_word_by_context_and_preserves_other_words(initial_model):
    topic = int(initial_model.topic_totals.argmax())
    context_words = np.argsort(-initial_model.topic_word[topic])[:4]
    counts = np.zeros((5, 602))
    counts[:, [*context_words, 601]] = 1
    updated_model = tf.call("lda-continue", initial_model, tf.Bow.of(counts))
    before, after = initial_model.word_counts.dense(), updated_model.word_counts.dense()
    assert after[601, topic] > 4.5
    assert not after[600].any()
    assert np.array_equal(np.delete(after[:600], context_words, 0), np.delete(before, context_words, 0))


def test_update_with_empty_documents_preserves_topics(initial_model):
    updated_model = tf.call("lda-continue", initial_model, tf.Bow.of(np.zeros((2, 600))))
    assert np.array_equal(updated_model.topic_word, initial_model.topic_word)
    assert updated_model.doc_topic.shape == (2, 10)


@pytest.mark.parametrize("words", [["0", "1"], [str(word) for word in reversed(range(600))]])
def test_update_rejects_incompatible_vocabulary(initial_model, words):
    with pytest.raises(tf.UserError, match="must be the model's"):
        tf.call("lda-continue", initial_model, tf.Bow.of(np.ones((1, len(words))), words))


def test_lda_continue_satisfies_stage_contract():
    check_stage("lda-continue")
