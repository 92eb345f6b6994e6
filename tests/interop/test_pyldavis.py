import json

import numpy as np
import pytest

import topicflow as tf
from topicflow_interop import to_pyldavis

pyldavis = pytest.importorskip("pyLDAvis")


@pytest.fixture(scope="module")
def result(sentences):
    bow = tf.call("bag-of-words", tf.call("tokenize", tf.Corpus.of(sentences)))
    return tf.run({"steps": {"bow": bow, "model": {"use": "lda-gibbs", "topics": 4, "sweeps": 30, "alpha": 0.1}}})


@pytest.mark.parametrize("options", [{}, {"mds": "PCoA"}, {"mds": pyldavis.js_PCoA}])
def test_to_pyldavis_coordinates_are_real(result, options):
    coordinates = json.loads(to_pyldavis(result, **options).to_json())["mdsDat"]
    assert np.allclose(np.transpose([coordinates["x"], coordinates["y"]]), pyldavis.js_PCoA(result.topic_word))


def test_to_pyldavis_preserves_topic_numbers(result):
    prepared = to_pyldavis(result)
    assert prepared.topic_coordinates["topics"].tolist() == prepared.topic_order == [0, 1, 2, 3]
    for topic, weights in enumerate(result.topic_word):
        terms = prepared.topic_info[prepared.topic_info["Category"] == f"Topic{topic}"]
        assert terms.sort_values("logprob")["Term"].iloc[-1] == result.vocabulary[weights.argmax()]
    assert "Topic0" in pyldavis.prepared_data_to_html(prepared)
    assert prepared.to_dict()["token.table"] == to_pyldavis(result, start_index=1).to_dict()["token.table"]


def test_to_pyldavis_escapes_script_tags():
    bow = tf.Bow.of(np.array([[9, 0, 1], [0, 9, 1]]), ["</script><b>", "cat", "dog"])
    result = tf.run({"steps": {"bow": bow, "model": {"use": "lda-gibbs", "topics": 2, "sweeps": 10}}})
    page = pyldavis.prepared_data_to_html(to_pyldavis(result))
    assert "</script><b>" not in page
    assert r"\u003c/script>" in page
