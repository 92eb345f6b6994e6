from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf
from topicflow.results.filters import build_metadata_mask

TIMES = [datetime(2024, 1, 29, 23, 30), datetime(2024, 1, 30, 12), datetime(2024, 2, 1), None]
COLUMNS = {
    "price": [5, 100, 2**62 + 1, None],
    "ratio": pa.array([0.1, 0.2, float("nan"), None], pa.float32()),
    "day": [date(1790, 1, 8), date(2024, 1, 30), date(2024, 12, 31), None],
    "time": TIMES,
    "utc": pa.array(TIMES, pa.timestamp("ns", "UTC")),
    "tokyo": pa.array(TIMES, pa.timestamp("us", "Asia/Tokyo")),
    "paid": [True, False, True, None],
    "answer": ["Yes", "no", "TRUE", "maybe"],
    "Section": ["café", "river", "2020", None],
    "price_text": ["9", "100", "ask us", "sold"],
    "day_text": ["2024-01-30 10:00", "2024-02", "pending", None],
    "mixed": ["1", "about 3", "4", "5"],
    "tags": [["a", "b"], ["ab"], [], None],
    "size": pa.DictionaryArray.from_arrays([2, 0, 1, None], ["small", "medium", "large"], ordered=True),
}
CORPUS = tf.Corpus.of(["text"] * 4, ["007", "7", "10", "x"], pa.table(COLUMNS))


def select_rows(corpus, where):
    return np.flatnonzero(build_metadata_mask(corpus, where)).tolist()


@pytest.mark.parametrize(
    ("name", "condition", "expected"),
    [
        ("price", {">=": "100"}, [1, 2]),
        ("price", {">": 4.5, "<": "1e2"}, [0]),
        ("price", 2**62, []),
        ("price", {"<": 10**30}, [0, 1, 2]),
        ("price", {"!=": [5, 100]}, [2]),
        ("price", {"<": 10**400}, [0, 1, 2]),
        ("price", None, [3]),
        ("price", np.array([5, 100]), [0, 1]),
        ("ratio", "0.1", [0]),
        ("ratio", {"!=": 0.1}, [1]),
        ("day", {"<": 2024}, [0]),
        ("day", {"<=": "2024"}, [0, 1, 2]),
        ("day", "2024-12", [2]),
        ("day", {"<=": "9999"}, [0, 1, 2]),
        ("answer", True, [0, 2]),
        ("time", "2024-01-30", [1]),
        ("time", {"<=": date(2024, 1, 30)}, [0, 1]),
        ("time", {">": "2024-01-30"}, [2]),
        ("time", {"!=": "2024-01-30"}, [0, 2]),
        ("time", {">=": "2024-01-30 12:00"}, [1, 2]),
        ("time", np.array(["2024-01-30T12:00"], "datetime64[ns]"), [1]),
        ("utc", {">=": "2024-01-30"}, [1, 2]),
        ("utc", {">=": "2024-01-30T00:00+01:00"}, [0, 1, 2]),
        ("tokyo", "2024-01-30", [0, 1]),
        ("tokyo", datetime(2024, 2, 1, tzinfo=UTC), [2]),
        ("paid", "TRUE", [0, 2]),
        ("section", ["cafe\u0301", 2020], [0, 2]),
        ("section", {"!=": "river"}, [0, 2]),
        ("section", [], []),
        ("price_text", {">=": "50"}, [1]),
        ("day_text", {"<=": "2024-01-30"}, [0]),
        ("tags", "a", [0]),
        ("tags", {"!=": "a"}, [1, 2]),
        ("size", {">=": "medium"}, [0, 2]),
        ("id", [7, "x"], [1, 3]),
        ("id", {">": 8}, [2]),
    ],
    ids=str,
)
def test_condition_selects_rows(name, condition, expected):
    assert select_rows(CORPUS, {name: condition}) == expected


@pytest.mark.parametrize(
    ("name", "condition", "message"),
    [
        ("price", {">": "cheap"}, "holds numbers"),
        ("price", "nan", "holds numbers"),
        ("day", "01/02/2024", "holds dates"),
        ("day", "2024-13", "holds dates"),
        ("time", {">": "2024-01-30T00:00Z"}, "without a time zone"),
        ("paid", {">": True}, "no order"),
        ("tags", {">": "a"}, "no order"),
        ("mixed", {">": 2}, "not all numbers"),
        ("size", {">": "huge"}, "small, medium, large"),
        ("prize", 1, "did you mean 'price'"),
    ],
    ids=str,
)
def test_undefined_comparison_raises(name, condition, message):
    with pytest.raises(tf.UserError, match=message):
        select_rows(CORPUS, {name: condition})


def test_list_items_are_filtered_after_saving_and_concatenation(write_file, tmp_path):
    lines = '{"ref": "a", "text": "cats purr", "tags": ["Lee, K", "x"]}\n{"ref": "b", "text": "dogs", "tags": ["Lee"]}'
    step = {"use": "read", "path": str(write_file("a.jsonl", lines)), "id": "ref"}
    tf.run({"steps": {"docs": step}}).save(tmp_path / "result")
    corpus = tf.Corpus.concat([tf.load(tmp_path / "result")["docs"], tf.Corpus.of(["hens"])]).take([2, 1, 0])
    assert select_rows(corpus, {"tags": "Lee"}) == [1]
    assert select_rows(corpus, {"tags": "Lee, K", "ref": "a"}) == [2]
