"""`refit`, `refresh`, and the protection of an existing result."""

import gc
import shutil
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from tests.product.conftest import find_files_containing
from topicflow.testing import sample_corpus

ANIMALS = "cats purr softly\ndogs bark loudly\ncats chase dogs\n"


def find_topic(result, text):
    return int(result.infer(text)[0].argmax())


def test_refit_trains_on_current_documents_of_moved_result(work_directory, news, run_cli):
    shutil.copy(news, "news.csv")
    Path("stop.txt").write_text("the\nbridge\n")
    result = tf.fit("news.csv", 3, text="text", id="id", set={"tokens.stop_words": "stop.txt"})
    result.edit_topics(rename={find_topic(result, "rose compost"): "Gardens"}).save("out")
    space = {f"s{n}": f"rocket orbit planet comet {'star ' * (n % 7)}{'moon ' * (n % 5)}" for n in range(30)}
    ids = tf.update("out", space, remove=["doc-5"]).ids
    for name in ("news.csv", "stop.txt"):
        Path(name).unlink()
    Path("out").rename("moved")
    assert run_cli("refit", "moved", "--set", "model.topics=4", "--set", "model.use=lda-variational").status == 0
    for result in (tf.load("moved"), tf.refit("moved", {"seed": 3})):
        gc.collect()
        assert "bridge" not in result.workflow.refit(set={"tokens.min_length": 3})["tokens"].vocabulary.tolist()
        assert (result.ids, result.model.topics) == (ids, 4)
        assert "rocket" in result.vocabulary
        assert "bridge" not in result.vocabulary
        assert result.topic_names[find_topic(result, "rose compost")] == "Gardens"
    assert find_files_containing("xylograph", "moved") == find_files_containing("/topicflow-", "moved") == []


def test_refit_rejects_reader_options(saved):
    with pytest.raises(tf.UserError, match="stored documents"):
        tf.refit(saved, {"docs.text": "theme"})


@pytest.mark.parametrize("out", ["out", "again"])
def test_saved_workflow_runs_on_current_documents(work_directory, news, run_cli, out):
    tf.fit(news, 3, text="text", id="id").save("out")
    workflow = Path("out/workflow.yaml")
    workflow.write_text(workflow.read_text().replace("topics: 3", "topics: 2"))
    ids = tf.update("out", {"new": "a kayak on the river"}, remove=["doc-5"]).ids
    assert run_cli("run", workflow, "--out", out).status == 0
    assert (tf.load(out).ids, tf.load(out).model.topics) == (ids, 2)
    assert "would undo the updates" in run_cli("run", workflow, "--set", "docs.text=theme").err


def test_refresh_applies_typed_names(saved, run_cli):
    names = saved / tf.NAMES_FILE
    names.write_text(names.read_text().replace('name: ""', 'name: "Mine"', 1))
    (saved / "topics.csv").unlink()
    assert run_cli("refresh", saved).status == 0
    assert all("Mine" in (saved / name).read_text("utf-8") for name in ("topics.csv", "doc_topics.csv", "report.html"))


def test_different_inputs_get_different_directories(work_directory, run_cli):
    Path("other").mkdir()
    paths = ["poll.wave1.txt", "poll.wave2.txt", "other/poll.wave1.txt"]
    for number, path in enumerate(paths):
        Path(path).write_text(ANIMALS * (number + 1))
    directories = [run_cli("fit", path, "--topics", 2, "--json").json["out"] for path in paths * 2]
    assert directories == ["poll.wave1-topics", "poll.wave2-topics", "poll.wave1-2-topics"] * 2


def test_result_of_another_input_needs_overwrite(saved, run_cli):
    Path("animals.txt").write_text(ANIMALS)
    assert "--overwrite" in run_cli("fit", "animals.txt", "--out", saved).err
    for source in ("animals.txt", ANIMALS.splitlines()):
        with pytest.raises(tf.UserError, match="another input"):
            tf.fit(source, 2).save(saved)
    assert len(tf.load(saved).ids) == 90
    assert run_cli("fit", "animals.txt", "--out", saved, "--overwrite").status == 0
    Path("animals.txt").write_text("owls hoot\nhens cluck\n")
    assert run_cli("fit", "animals.txt", "--out", saved).status == 0
    assert len(tf.load(saved).ids) == 2


def test_new_version_of_same_texts_replaces_result(work_directory):
    tf.fit(sample_corpus(), 3).save("out")
    tf.fit(sample_corpus().take(np.arange(50)), 2).save("out")
    assert len(tf.load("out").ids) == 50
