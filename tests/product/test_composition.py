"""`apply-model`, `sweep`, `graph`, and the methods of a model from `tf.train`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from tests.product.conftest import find_files_containing
from topicflow.testing import sample_corpus
from topicflow.yaml_files import dump_yaml


@pytest.fixture
def workflow_file(work_directory, news):
    Path("news.yaml").write_text(dump_yaml(tf.standard_workflow(news, 3, text="text", id="id")))
    return "news.yaml"


def test_apply_model_uses_saved_model_and_outlives_it(saved):
    corpus = sample_corpus(30, seed=4)
    steps = {"docs": corpus, "model": {"use": "apply-model", "path": str(saved)}, "search": {"use": "search-index"}}
    assert tf.run({"steps": steps}).model.topics == 3
    (source := tf.load(saved).edit_topics(merge=[[0, 1]], rename={2: "Last"})).save(saved)
    tf.run({"steps": steps | {"similar": {"use": "similarity"}, "report": {"use": "report"}}}).save("out")
    expected, first_text = source.infer([*corpus.texts, "rose compost"]), source["docs"].texts[1]
    shutil.rmtree(saved)
    result = tf.update("out", {"new": "rose compost"}, remove=["doc-0"])
    assert np.allclose(result.doc_topic, expected[1:], atol=1e-6)
    assert result.topic_names == source.topic_names
    assert find_files_containing(first_text, "out") == []


def test_sweep_scores_all_points_on_common_words(workflow_file, run_cli):
    grid = {"model.topics": [1, 3], "bow.max_words": [20, 100]}
    rows = tf.sweep(workflow_file, grid, held_out=0.3).to_pylist()
    assert [(row["model.topics"], row["words"] == 20) for row in rows] == [(1, True), (1, False), (3, True), (3, False)]
    assert {row["common_words"] for row in rows} == {20}
    # With one topic, renormalizing over the common words gives the same unigram model for both vocabularies.
    assert rows[0]["perplexity"] == pytest.approx(rows[1]["perplexity"], rel=0.02)
    assert rows[3]["perplexity"] < 0.6 * rows[1]["perplexity"]
    arguments = "--grid", "model.topics=3", "--grid", "model.use=lda-gibbs,lda-variational", "--set", "bow.max_words=20"
    rows = run_cli("sweep", workflow_file, *arguments, "--held-out", 0.3, "--out", "grid.csv", "--json").json
    assert [(row["model.use"], row["cached"]) for row in rows] == [("lda-gibbs", True), ("lda-variational", False)]
    assert len(Path("grid.csv").read_text().splitlines()) == 3


def test_sweep_validates_every_point_before_training(workflow_file):
    with pytest.raises(tf.UserError, match="'topics' should be"):
        tf.sweep(workflow_file, {"model.topics": [3, 0]})
    assert not Path("../cache").exists()


def test_graph_shows_wiring_and_cache_status(workflow_file, run_cli):
    tf.run(workflow_file)
    lines = run_cli("graph", workflow_file, "--set", "model.topics=2").out.splitlines()
    assert lines[2].split() == ["bow", "(bag-of-words)", "<-", "tokens", "cached"]
    assert lines[3].endswith("would run: topics changed from 3 to 2")
    mermaid = run_cli("graph", workflow_file, "--format", "mermaid").out
    assert 'step3["model<br>lda-gibbs, cached"]:::cached\n    step2 -->|bow| step3' in mermaid


def test_trained_model_infers_and_saves(work_directory):
    token_lists = [text.strip(".").split()[1:] for text in sample_corpus().texts][:-3]
    model = tf.train(token_lists, topics=3)
    counts = np.array([[word in ("rose", "hedge") for word in model.vocabulary]], int)
    expected = model.infer([["rose", "hedge", "unknown"]])
    assert expected.argmax() == model.doc_topic[2].argmax()
    model.save("out")
    for shares in (model.infer(counts), tf.load("out").infer(counts), tf.load("out").infer("A rose hedge")):
        assert np.array_equal(shares, expected)


def test_advised_override_reaches_inserted_chooser(work_directory, news):
    result = tf.fit(news, "auto", set={"model-select-topics.max_topics": 2})
    result.save("out")
    assert result.model.topics == tf.run("out/workflow.yaml").model.topics <= 2


def test_step_selects_model_in_every_command(news, work_directory, run_cli):
    workflow = tf.standard_workflow(news, topics=2)
    workflow["steps"]["large"] = {"use": "lda-gibbs", "topics": 4}
    tf.run(workflow).edit_topics(rename={0: "Mine"}).save("out")
    small = tf.load("out").select("model")
    assert np.array_equal(small.doc_topic, tf.fit(news, 2).doc_topic)
    assert "Mine" not in small.topic_names
    assert len(run_cli("topics", "out", "--json").json) == 4
    assert [row["name"] for row in run_cli("topics", "out", "--step", "model", "--json").json] == small.topic_names
    assert len(run_cli("infer", "out", "river", "--step", "model", "--json").json[0]["shares"]) == 2
    assert {row["topic"] for row in run_cli("quotes", "out", "--step", "model", "--json").json} == {0, 1}
    assert "unknown model step 'bow'" in run_cli("export", "out", "--step", "bow").err
    with pytest.raises(tf.UserError, match="would undo"):
        small.save("out")


def test_recomputed_steps_share_nested_job(news, monkeypatch):
    result, stage_names, run_stage = tf.fit(news, 3, seed=41, cache=False), [], tf.Stage.run
    monkeypatch.setenv("TOPICFLOW_CACHE", str(cache_directory := news.with_name("unused-cache")))
    monkeypatch.setattr(tf.Stage, "run", lambda stage, *call: stage_names.append(stage.name) or run_stage(stage, *call))
    result.edit_topics(merge=[[0, 1]])
    assert {"similarity", "search-index"} < set(stage_names)
    assert len(stage_names) == len(set(stage_names))
    assert not cache_directory.exists()


def test_sweep_applies_option_only_to_stages_that_have_it(news, caplog):
    workflow = tf.standard_workflow(news, topics=3)
    table = tf.sweep(workflow, {"model.use": ["dmr", "lda-gibbs"], "model.formula": ["theme", "year"]})
    assert table["model.formula"].to_pylist() == ["theme", "year", None]
    assert len(caplog.messages) == len(set(caplog.messages))
    with pytest.raises(tf.UserError, match="unknown option 'formla'"):
        tf.sweep(workflow, {"model.use": ["lda-gibbs"], "model.formla": ["theme"]})


def test_apply_with_keyword_parameter_gets_all_options():
    def repeat_option(fitted: tf.Corpus, corpus: tf.Corpus, **options) -> tf.Corpus:
        return corpus.map_text(lambda _: options["word"])

    @tf.stage("repeat", apply=repeat_option)
    def keep_corpus(corpus: tf.Corpus, *, word: str) -> tf.Corpus:
        return corpus

    result = tf.run({"steps": {"docs": sample_corpus(), "repeat": {"use": keep_corpus, "word": "echo"}}})
    assert result.replay(["text"])["repeat"].texts.tolist() == ["echo"]
