"""`format-2` holds updated results that release 0.2.0 stored, and its answers. Never regenerate them."""

import copy
import json
import shutil
from pathlib import Path

import pytest

import topicflow as tf

FIXTURES = Path(__file__).with_name("format-2")
RELEASE_ANSWERS = json.loads((FIXTURES / "answers.json").read_text("utf-8"))


@pytest.mark.parametrize("name", RELEASE_ANSWERS)
def test_result_matches_release_answers_and_updates(name, tmp_path):
    directory, expected = shutil.copytree(FIXTURES / name, tmp_path / name), RELEASE_ANSWERS[name]
    result = tf.load(directory)
    assert all(isinstance(copy.deepcopy(result[step]), result.workflow.steps[step].output) for step in result)
    assert (result.ids, result.topic_names) == (expected["ids"], expected["topic_names"])
    assert result.infer([expected["record"]])[0] == pytest.approx(expected["inferred"], abs=1e-4)
    hits = result.search("river boat", 5, ranker="bm25")
    assert {hit.id: hit.score for hit in hits} == pytest.approx(expected["bm25"], abs=1e-3)
    assert tf.update(directory, remove=["added"]).ids == expected["ids"][:-1]
