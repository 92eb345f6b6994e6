import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import check_stage, sample_corpus
from topicflow_embeddings import Embeddings
from topicflow_embeddings.topics.model import compute_overlaps

pytest.importorskip("sklearn")


def get_theme_topics(result):
    pairs = {(id.partition("-")[0], topic) for id, topic in zip(result.ids, result.doc_topic.argmax(1), strict=True)}
    assert len(pairs) == len({topic for _, topic in pairs}) == 3
    return dict(pairs)


def test_trainer_satisfies_stage_contract(theme_model):
    steps = tf.standard_workflow(sample_corpus(), topics=3, embed=True)["steps"]
    result = tf.run({"steps": {name: steps[name] for name in ("docs", "tokens", "bow", "embed")}})
    check_stage("embedding-topics", result["bow"], result["embed"], topics=3)


def test_planted_themes_become_topics_with_their_words(theme_result):
    topics = get_theme_topics(theme_result)
    assert set(theme_result.topics(words=8)[topics["garden"]]["words"]) == {
        *["garden", "rose", "soil", "seed", "flower", "leaf", "hedge", "compost"]
    }
    assert theme_result.model.word_counts.data.sum() == pytest.approx(theme_result["bow"].counts.data.sum(), rel=0.01)
    assert [word.topic for word in theme_result.word_topics("rose hedge")] == [topics["garden"]] * 2


def test_inference_reproduces_training_shares_after_loading(theme_result, make_texts):
    theme_result.save("out")
    assert tf.load("out").infer(make_texts(60)) == pytest.approx(theme_result.doc_topic, abs=1e-6)


def test_text_without_known_word_gets_topic_from_embedding(theme_result):
    topics, shares = get_theme_topics(theme_result), theme_result.infer(["geld zinsen", "blume", ""])
    assert shares[:2].argmax(1).tolist() == [topics["money"], topics["garden"]]
    assert shares[:2].max(1).min() > 0.7
    assert shares[2] == pytest.approx(1 / 3)


def test_long_document_mixes_topics_of_its_passages(theme_result):
    topics, (shares,) = get_theme_topics(theme_result), theme_result.infer("boat " * 96 + "loan " * 32)
    assert shares[[topics["river"], topics["money"]]] == pytest.approx([0.75, 0.25], abs=0.1)


def test_inference_follows_merged_topics(theme_result, make_texts):
    merged = theme_result.model.combine_topics(np.array([[1.0, 0], [0, 1], [1, 0]]))
    steps = tf.standard_workflow(make_texts(60), embed=True)["steps"]
    steps = {name: steps[name] for name in ("docs", "tokens", "bow", "embed")}
    result = tf.run({"steps": steps | {"model": {"use": "embedding-topics", "fitted": merged}}})
    assert result.infer(make_texts(60)) == pytest.approx(merged.doc_topic, abs=1e-6)


@pytest.mark.parametrize(("text_count", "topic_count"), [(6, 20), (30, 1), (30, 29)])
def test_extreme_topic_counts(theme_model, make_texts, text_count, topic_count):
    result = tf.fit(make_texts(text_count), topics=topic_count, embed=True)
    assert result.doc_topic.shape == (text_count, topic_count)
    assert result.doc_topic.sum(1) == pytest.approx(1)


def test_languages_share_topics_although_embeddings_separate_them(theme_model, make_texts):
    suffixes = " and it is with the" * 2, " und das ist nicht mit einer" * 2  # they dominate the vectors
    texts = {id: text.split()[0] + suffixes[index % 2] for index, (id, text) in enumerate(make_texts(240).items())}
    result = tf.fit(texts, topics=3, embed=True, set={"tokens.language": ["en", "de"]})
    topics = get_theme_topics(result)
    assert result.infer(["geld" + suffix for suffix in suffixes]).argmax(1).tolist() == [topics["money"]] * 2
    separate = tf.fit(texts, topics=2, embed=True, set={"tokens.language": ["en", "de"], "model.word_weight": 0.01})
    main_topics = separate.doc_topic.argmax(1)
    assert set(main_topics[::2]).isdisjoint(main_topics[1::2])


def test_overlaps_match_enumeration():
    def build_rows(document, spans):
        ids, original = tf.Strings.of("abcd"), np.array([0, 1, 2, 0], np.int32)
        return tf.Rows(
            ids=ids, document=np.array(document, np.int32), original=original, spans=spans and np.array(spans)
        )

    passage_rows = build_rows([0, 0, 0, 2], [(0, 10), (10, 20), (20, 40), (0, 5)])
    passages = Embeddings(rows=passage_rows, encoder=None, codes=None)
    rows = build_rows([0, 0, 1, 2, 3], [(0, 20), (15, 40), (0, 0), (0, 5), (0, 40)])
    expected = [[0.5, 0.5, 0, 0], [0, 0.2, 0.8, 0], [0, 0, 0, 0], [0, 0, 0, 1], [0.25, 0.25, 0.5, 0]]
    assert compute_overlaps(rows, passages).toarray() == pytest.approx(np.array(expected))
    whole = compute_overlaps(build_rows([0, 2], None), passages).toarray()
    assert whole == pytest.approx(np.array([expected[4], expected[3]]))


def test_evaluation_and_topic_selection(theme_model, make_texts):
    workflow = tf.standard_workflow(make_texts(90), topics="auto", embed=True)
    workflow["steps"]["scores"] = {"use": "evaluate"}
    result = tf.run(workflow)
    assert len(theme_model.encoded_passages) == len(set(make_texts(90).values()))
    assert 1 < result["scores"].overall["perplexity"] < len(result.vocabulary)


def test_split_is_refused_because_inference_cannot_follow_it(theme_result):
    with pytest.raises(tf.UserError, match="cannot infer a split topic; refit with more topics"):
        theme_result.edit_topics(split={0: 2})
