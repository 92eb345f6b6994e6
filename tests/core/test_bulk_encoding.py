import csv

import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf
from topicflow.engine.executors import ThreadExecutor
from topicflow.results.table_writers import write_csv
from topicflow.storage.segment import Segment


def round_trip_csv(columns, path):
    write_csv(pa.table(columns).to_reader(max_chunksize=300), path, ThreadExecutor(2))
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def test_csv_shares_have_seven_decimals(tmp_path):
    units = np.append(np.random.default_rng(0).integers(10**7, size=1000), [0, 1, 999, 1000, 10**7 - 1, 10**7])
    shares = (units / 1e7).astype(np.float32)
    columns = round_trip_csv({"id": units, "topic_0": shares, "topic_1": shares[::-1].copy()}, tmp_path / "t.csv")
    assert columns["topic_0"] == columns["topic_1"][::-1] == [f"{unit / 1e7:.7f}" for unit in units]


@pytest.mark.parametrize("value", [-0.25, 1.5, 1e-9, np.nan, np.inf, None])
def test_csv_keeps_floats_that_are_not_shares(tmp_path, value):
    columns = round_trip_csv({"id": [1, 2], "score": pa.array([0.5, value], pa.float32())}, tmp_path / "t.csv")
    np.testing.assert_equal([float(cell) if cell else None for cell in columns["score"]], [0.5, value])


def test_csv_quotes_text_and_leaves_nulls_empty(tmp_path):
    texts = ['say "no"', "a,b\r\nc", "", None, "naïve"]
    columns = round_trip_csv({"first": texts, "last": texts}, tmp_path / "t.csv")
    assert columns["first"] == columns["last"] == [text or "" for text in texts]


@pytest.mark.parametrize("special", ["", "é漢", "a\0b", "\n"])
def test_many_short_strings_decode_unchanged(special):
    strings = [special, *map(str, range(5000)), special, special]
    assert tf.Strings.of(strings).tolist() == strings


def test_compressed_copy_is_independent_of_thread_count(tmp_path):
    strings = list(map(str, range(200_000)))
    segment = Segment.write(tmp_path / "source", tf.Strings.of(strings), {})
    segment.copy_to(tmp_path / "serial", compress=True)
    segment.copy_to(tmp_path / "parallel", compress=True, map_tasks=ThreadExecutor(3).map)
    assert (tmp_path / "serial").read_bytes() == (tmp_path / "parallel").read_bytes()
    assert Segment(tmp_path / "parallel").load_artifact().tolist() == strings
