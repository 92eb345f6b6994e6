"""Documents, ids, conditions and edits in the forms that pandas, polars and NumPy give them."""

from datetime import time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import topicflow as tf
from topicflow.testing import sample_corpus


@pytest.fixture(scope="module")
def frame():
    numbers = np.arange(30)
    return pd.DataFrame(
        {
            "id": numbers * 10,
            "body": sample_corpus(30).texts.tolist(),
            "title": "note",
            "score": pd.array([None, *numbers[1:]], "Int64"),
            "wait": pd.to_timedelta(numbers, "h"),
            "opened": [time(number % 24, 30) for number in numbers],
            "paid": numbers < 4,
        }
    )


@pytest.fixture(scope="module")
def result(frame):
    return tf.fit(frame, 3, text=["title", "body"], id="id")


def test_infer_reads_records_and_columns_like_frame(result, frame, caplog):
    rows = frame[["title", "body"]].head(3)
    expected = result.infer(frame.head(3))
    for documents in rows, rows.to_dict("list"), rows.to_dict("records"), pl.DataFrame(rows.to_dict("list")).lazy():
        assert np.array_equal(result.infer(documents), expected)
    for document in frame.iloc[0], dict(rows.iloc[0]):
        assert np.array_equal(result.infer(document), expected[:1])
    assert "id column" not in caplog.text
    assert len(result.infer({"title": "river", "body": "loan", "another id": "rose"})) == 3
    with pytest.raises(tf.UserError, match="do not form a table"):
        result.infer({"title": ["a"], "body": ["b", "c"]})


def test_update_takes_one_record_and_numpy_id(result, frame, tmp_path):
    result.save(tmp_path)
    updated = tf.update(tmp_path, {"id": 10, "title": "kayak", "body": "river"}, remove=frame.id.iloc[0])
    assert updated.ids == [*map(str, frame.id[2:]), "10"]


def test_record_is_one_document_for_corpus_of_texts(frame, tmp_path):
    tf.fit(list(frame.body), 3).save(tmp_path)
    assert tf.update(tmp_path, {"id": "new", "text": "river", "author": "unknown"}).ids[30:] == ["new"]


@pytest.mark.parametrize(
    ("where", "expected_count"),
    [
        ({"score": pd.NA}, 1),
        ({"score": [float("nan"), 2]}, 2),
        ({"wait": {">": pd.Timedelta(hours=26)}}, 3),
        ({"wait": timedelta(days=1)}, 1),
        ({"wait": {"<=": "25:00"}}, 26),
        ({"opened": "2:30"}, 2),
        ({"opened": {">": time(21, 30)}}, 2),
        ({"paid": "yes"}, 4),
    ],
)
def test_filter_compares_by_type(result, where, expected_count):
    assert tf.build_document_mask(result.workflow, where, None).sum() == expected_count


@pytest.mark.parametrize("where", ["score>3", {"wait": "soon"}])
def test_invalid_filter_is_user_error(result, where):
    with pytest.raises(tf.UserError):
        result.search("river", where=where)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"split": [1]}, "split takes a mapping"),
        ({"merge": 1}, "merge takes lists"),
        ({"group": {"A": [0, 1], "B": [1]}}, "topic 1 is in more than one group"),
        ({"drop": ["Same"]}, "topics 0, 1 are all named 'Same'"),
    ],
)
def test_ambiguous_edit_is_refused(result, changes, message):
    with pytest.raises(tf.UserError, match=message):
        result.edit_topics(rename={0: "Same", 1: "Same"}).edit_topics(**changes)


def test_edit_takes_numpy_integers_and_none(result):
    assert result.edit_topics(split={np.int64(0): np.int64(2)}).model.topics == 4
    assert result.edit_topics(rename={0: "A"}).edit_topics(rename={0: None}).topic_names == result.topic_names
