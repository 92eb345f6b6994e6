"""`format-1` holds results that release 0.1.0 stored, and its answers. Never regenerate them."""

import copy
import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf

FIXTURES = Path(__file__).with_name("format-1")
RELEASE_ANSWERS = json.loads((FIXTURES / "answers.json").read_text("utf-8"))
RESULTS_WITH_TEXT = ["all-stages", *RELEASE_ANSWERS]
# Every artifact class of the release that a result can hold. Checkpoints exist only in the cache.
RELEASE_TYPES = {
    "topicflow": "Attachments Bow Corpus Csr Projection Rows Strings Table Tokens TopicModel",
    "topicflow_evaluate": "Evaluation Quality Selection Trend Trends",
    "topicflow_interop": "CountFiles",
    "topicflow_models": "Intervals Lsi Probabilities Process Recovery Simulation",
    "topicflow_report": "Report",
    "topicflow_search": "Bm25 SearchRun SearchScores Segment Space TextIndex",
    "topicflow_similarity": "Basis Segment Similarity TermSpace Vectors",
    "topicflow_text": "Weights",
}


@pytest.fixture
def copy_fixture(tmp_path):
    return lambda name: shutil.copytree(FIXTURES / name, tmp_path / name)


def test_fixtures_cover_all_released_artifact_types():
    content = b"".join(path.read_bytes() for path in FIXTURES.rglob("*.segment"))
    stored_types = {name.decode() for name in re.findall(rb'"artifact": "([\w.]+)"', content)}
    assert stored_types == {f"{package}.{name}" for package, names in RELEASE_TYPES.items() for name in names.split()}


@pytest.mark.parametrize("name", [*RESULTS_WITH_TEXT, "projection"])
def test_load_decodes_all_steps_and_tables(name, copy_fixture):
    result = tf.load(directory := copy_fixture(name))
    assert all(type(copy.deepcopy(result[step])) is result.workflow.steps[step].output for step in result)
    exported = {f"{table}.csv" for table in result.table_names() if result.table(table).num_columns}
    assert exported >= {path.name for path in directory.glob("*.csv")}
    with (directory / "doc_topics.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert result.ids == [row["id"] for row in rows]
    expected = [[float(value) for key, value in row.items() if key.startswith("topic_")] for row in rows]
    assert np.allclose(result.doc_topic, expected, atol=1e-6)


@pytest.mark.parametrize("name", RELEASE_ANSWERS)
def test_queries_match_release_answers(name, copy_fixture):
    result, expected = tf.load(copy_fixture(name)), RELEASE_ANSWERS[name]
    assert result.ids == expected["ids"]
    assert result.topic_names == expected["topic_names"]
    assert result.infer("river boat loan")[0] == pytest.approx(expected["inferred"], abs=1e-4)
    hits = result.search("river boat", 5, ranker="bm25")
    assert {hit.id: hit.score for hit in hits} == pytest.approx(expected["bm25"], abs=1e-3)
    neighbors = result.similar(result.ids[1], 3, measure="hellinger")
    assert [hit.score for hit in neighbors] == pytest.approx(list(expected["hellinger"].values()), abs=1e-3)


@pytest.mark.parametrize(("name", "added_id"), [("all-stages", "added"), ("standard", "new-1")])
def test_load_keeps_user_names_and_updates(name, added_id, copy_fixture):
    result = tf.load(copy_fixture(name))
    assert result.topic_names[result.infer("Boats and fish by the bridge")[0].argmax()] == "Waterways"
    assert added_id in [hit.id for hit in result.search("kayaks", 2)]
    assert result.similar("doc-1")[0].metadata["theme"] == "money"


@pytest.mark.parametrize("name", ["all-stages", "standard", "terms"])
def test_update_adds_and_removes_documents(name, copy_fixture):
    previous_ids = tf.load(directory := copy_fixture(name)).ids
    assert tf.update(directory, {"later": "an overdraft from the bank"}).search("overdraft")[0].id == "later"
    assert tf.update(directory, remove=["doc-2"]).ids == [*(id for id in previous_ids if id != "doc-2"), "later"]


@pytest.mark.parametrize("name", ["all-stages", "standard"])
def test_update_rewrites_report_with_user_names(name, copy_fixture):
    tf.update(directory := copy_fixture(name), {"later": "an overdraft from the bank"})
    assert "Waterways" in (directory / "report.html").read_text("utf-8")
