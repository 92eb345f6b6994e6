import csv

import numpy as np
import pandas as pd
import pytest

import topicflow as tf
from tests.covariates import planted

MODELS = {
    "dmr": {"use": "dmr", "formula": "party + bs(age, df=4)"},
    "stm": {"use": "stm", "formula": "party", "content": "party"},
    "dtm": {"use": "dtm", "time": "year", "formula": "party + period"},
}
TABLES = {"dmr": ["coefficients"], "stm": ["coefficients", "correlations", "content"], "dtm": ["coefficients", "drift"]}


@pytest.fixture(scope="module")
def frame():
    data = planted.generate_corpus("dmr", 300)
    words = np.array([f"x{chr(97 + index // 20)}{chr(97 + index % 20)}o" for index in range(planted.WORD_COUNT)])
    texts = [" ".join(words.repeat(row)) for row in data.bow.counts.dense(int)]
    frame = data.corpus.metadata.to_pandas().assign(text=texts, id=[f"d{index}" for index in range(len(texts))])
    frame.loc[5, ["party", "text"]] = "whigmaleerie", f"{texts[5]} zyzzyva"
    frame.loc[6, ["party", "age", "year"]] = None
    return frame


def fit_result(frame, model_type, topics=6, **steps):
    workflow = tf.standard_workflow(frame, text="text", id="id")
    workflow["steps"]["model"] = {**MODELS[model_type], "topics": topics, "initial_passes": 8, "passes": 4}
    workflow["steps"] |= steps
    return tf.run(workflow, threads=1)


@pytest.fixture(params=MODELS)
def saved(request, frame, tmp_path):
    fit_result(frame, request.param).save(tmp_path / "result")
    return request.param, tmp_path / "result"


def test_saved_result_has_tables_and_answers_queries(saved, frame):
    model_type, directory = saved
    for name in TABLES[model_type]:
        with (directory / f"model_{name}.csv").open(encoding="utf-8-sig") as file:
            assert len({row["topic"] for row in csv.DictReader(file)}) >= 5
    result, text = tf.load(directory), frame.text[0]
    assert np.abs(np.asarray(result.infer(frame[:50])) - result["model"].doc_topic[:50]).sum(1).mean() < 0.1
    assert result.search(text, 1)[0].id == result.similar(text=text, k=1)[0].id == "d0"
    [words] = tf.assign_word_topics(result.workflow, [text])
    assert np.bincount([word.topic for word in words]).argmax() == result["model"].doc_topic[0].argmax()


def test_identical_texts_are_inferred_with_their_own_metadata(saved, frame):
    result = tf.load(saved[1])
    new = pd.DataFrame(
        {"id": ["a", "b"], "text": frame.text[0][:14], "party": ["left", "right"], "age": 50, "year": 2003}
    )
    together = np.asarray(result.infer(new))
    np.testing.assert_allclose(together[1], np.asarray(result.infer(new[1:]))[0], atol=1e-4)
    assert np.abs(together[0] - together[1]).sum() > 0.05


def test_update_adds_and_erases_documents(saved, frame):
    directory, new = saved[1], frame[:3].assign(id=["a", "b", "c"], text=frame.text[:3].str[10:])
    before = tf.load(directory)
    shares, expected = before["model"].doc_topic, np.asarray(before.infer(new))
    assert any(b"whigmaleerie" in path.read_bytes() for path in directory.glob("model*.csv"))
    np.testing.assert_allclose(tf.update(directory, new)["model"].doc_topic, np.vstack([shares, expected]), atol=1e-5)
    result = tf.update(directory, remove=["d5"])
    np.testing.assert_allclose(result["model"].doc_topic, np.vstack([np.delete(shares, 5, 0), expected]), atol=1e-5)
    np.testing.assert_allclose(np.asarray(result.infer(new)), expected, atol=0.02)
    assert not [path for path in directory.rglob("*") if path.is_file() and b"whigmaleerie" in path.read_bytes()]


@pytest.mark.parametrize("model_type", MODELS)
def test_evaluate_and_select_topics_use_metadata(frame, model_type):
    result = fit_result(frame, model_type, evaluate={"use": "evaluate"})
    assert 50 < result["evaluate"].overall["perplexity"] < 140
    settings = {name: value for name, value in MODELS[model_type].items() if name != "use"} | {"initial_passes": 8}
    selection = result.then("select-topics", topics=[2, 6], seeds=1, trainer=model_type, settings=settings)
    assert selection.recommended == 6


def test_topics_are_edited_and_refitted(saved, frame):
    result = tf.load(saved[1]).edit_topics(merge=[[0, 1]], split={4: 2})
    assert result["model"].topics == 6
    assert np.abs(np.asarray(result.infer(frame[:50])) - result["model"].doc_topic[:50]).sum(1).mean() < 0.2
    learned = tf.update(saved[1], frame[:40].assign(id=frame.id[:40] + "new", party="green"), learn=True)
    assert "party[T.left]" in learned["model"].coefficients


@pytest.mark.parametrize("stage", ["credible-intervals", "probability", "simulate"])
def test_stages_that_assume_one_prior_refuse(frame, stage):
    with pytest.raises(tf.UserError, match="prior or topics differ by document"):
        fit_result(frame, "dmr").then(stage)
