import csv
import json
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import THEMES, sample_corpus

TEXTS = ["boat fish stream", "loan credit tax", "rose hedge compost"]


def find_topics(result):
    return result.infer(TEXTS).argmax(1).tolist()


def test_merged_shares_are_sums_in_tables_inference_and_updates(saved):
    original = tf.load(saved)
    original.edit_topics(merge=[[0, 2]], rename={2: "Both"}).save(saved)
    result, weights = tf.update(saved, {"new": TEXTS[0]}), np.array([[1, 0], [0, 1], [1, 0]])
    assert result.topic_names == ["Both", original.topic_names[1]]
    assert np.allclose(result.doc_topic, np.vstack([original.doc_topic, original.infer(TEXTS[0])]) @ weights)
    assert np.allclose(result.infer(TEXTS), original.infer(TEXTS) @ weights)
    assert [word.topic for word in result.word_topics(TEXTS[0])] == [find_topics(result)[0]] * 3
    with (saved / "doc_topics.csv").open(encoding="utf-8") as file:
        assert csv.DictReader(file).fieldnames[-3:] == ["main_topic_name", "topic_0", "topic_1"]
    themes = {hit.metadata["theme"] for hit in result.search("bank compost", 100, topic="Both")}
    assert themes - {None} == {theme for theme, topic in zip(THEMES, find_topics(original), strict=True) if topic != 1}


def test_documents_of_dropped_topic_are_unassigned(fitted):
    original = tf.load(fitted)
    result = original.edit_topics(drop=[garden := find_topics(original)[2]])
    assert result.topic_names == [name for topic, name in enumerate(original.topic_names) if topic != garden]
    rows = result.table("doc_topics").to_pylist()[:-3]
    assert {row["main_topic"] is None for row in rows if row["theme"] == "garden"} == {True}
    assert {row["main_topic"] is None for row in rows if row["theme"] != "garden"} == {False}
    assert result.word_topics(TEXTS[2]) == []


@pytest.mark.parametrize("is_merged", [False, True])
def test_split_separates_themes_and_undo_restores_model(work_directory, is_merged):
    original = tf.fit(sample_corpus(90), 2 if is_merged else 1)
    whole = original.edit_topics(merge=[[0, 1]]) if is_merged else original
    whole.edit_topics(split={0: 3}).save("out")
    result = tf.load("out")
    assert sorted(find_topics(result)) == [0, 1, 2]
    assert np.array_equal(result.doc_topic[:87].argmax(1), np.tile(find_topics(result), 29))
    restored = result.edit_topics(undo=True)
    restored = restored.edit_topics(undo=True) if is_merged else restored
    assert np.allclose(restored.topic_word, original.topic_word, atol=1e-6)
    assert np.allclose(restored.doc_topic, original.doc_topic, atol=1e-6)


def test_command_line_edits_and_undoes_with_names_and_groups(saved, run_cli):
    names = tf.load(saved).topic_names
    run_cli("edit", saved, "--rename", "1=Second", "--group", "Outdoors=1,2")
    topics = run_cli("edit", saved, "--drop", 0, "--rename", "Second=First", "--json").json
    assert [topic["name"] for topic in topics] == ["First", names[2]]
    assert tf.load(saved).table("topics")["group"].to_pylist() == ["Outdoors"] * 2
    assert [topic["name"] for topic in run_cli("edit", saved, "--undo", "--json").json] == [
        names[0],
        "Second",
        names[2],
    ]
    assert [topic["name"] for topic in run_cli("edit", saved, "--undo", "--json").json] == names
    assert "no edit to undo" in run_cli("edit", saved, "--undo").err


def test_edits_follow_their_topics_through_refit(saved):
    river, money, garden = find_topics(original := tf.load(saved))
    original.edit_topics(merge=[[river, garden]], rename={river: "Outdoors"}, group={"Work": [money]}).save(saved)
    for seed in (1, 2):
        river, money, garden = find_topics(result := tf.refit(saved, {"seed": seed}))
        assert river == garden != money
        assert (result.topic_names[river], result.workflow.get_topic_groups()[money]) == ("Outdoors", "Work")
    assert result.edit_topics(undo=True).model.topics == 3


def test_stale_result_cannot_undo_edit(saved):
    stale = tf.load(saved)
    tf.load(saved).edit_topics(drop=[0]).save(saved)
    with pytest.raises(tf.UserError, match="would undo"):
        stale.edit_topics(drop=[1]).save(saved)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "name topics"),
        ({"merge": [0, 1]}, "lists of topics"),
        ({"merge": [[1, 1]]}, "at least two"),
        ({"merge": [[0, 1]], "drop": [1]}, "more than once"),
        ({"drop": [0, 1, 2]}, "every topic"),
        ({"drop": [3]}, "from 0 to 2"),
        ({"drop": [0], "rename": {0: "Gone"}}, "is dropped"),
        ({"split": {0: 1}}, "2 to 100 parts"),
    ],
)
def test_invalid_edit_is_rejected(fitted, changes, message):
    with pytest.raises(tf.UserError, match=message):
        tf.load(fitted).edit_topics(**changes)


def test_edit_of_stale_result_cannot_undo_refit(saved):
    stale = tf.load(saved)
    tf.refit(saved, {"model.topics": 4})
    with pytest.raises(tf.UserError, match="load it again"):
        stale.edit_topics(drop=[0]).save(saved)


def test_edit_file_follows_topics_and_is_refused_when_stale(saved, run_cli):
    river, money, garden = find_topics(original := tf.load(saved))
    words = dict(enumerate(tf.get_signature_words(original.model)))
    Path("edits.json").write_text(json.dumps([{"merge": [[river, garden]], "rename": {money: "Work"}, "words": words}]))
    tf.refit(saved, {"seed": 5})
    assert run_cli("edit", saved, "--file", "edits.json").status == 0
    river, money, garden = find_topics(result := tf.load(saved))
    assert (river, result.topic_names[money]) == (garden, "Work")
    assert "no current topic matches" in run_cli("edit", saved, "--file", "edits.json").err
    Path("edits.json").write_text('[{"marge": []}]')
    assert "not a file of topic edits" in run_cli("edit", saved, "--file", "edits.json").err
