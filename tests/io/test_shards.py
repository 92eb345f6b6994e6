import json
import random

import pytest

import topicflow as tf
import topicflow_io
from topicflow_io import shards

CSV_ROWS = ['{},"a, ""b""\nc",3', "{},é,", "{},x,4"]
CSV_FAULTS = ["", ",,", "id,text,n", "Total,,5", '{},"a "b" c",1', "{}, x,1", "{},x", "7,x,1", '{},"x,1', '{},a"b,1']
JSON_ROWS = ['{{"id": {}, "text": "a\\né", "n": 1}}', '{{"text": null, "id": {}, "ok": true, "x": 0.25}}']
JSON_FAULTS = ["", "{{", '"text"', '{{"id": 7.0}}', '{{"id": 7}}', '{{"id": {}, "n": [1], "day": "2024-01-31"}}']


def describe_corpus(path, ctx):
    try:
        corpus = topicflow_io.read(ctx, path=tf.Source(str(path)), text="text")
    except tf.UserError as error:
        return str(error)
    return list(corpus.ids), list(corpus.texts), corpus.metadata.to_pydict(), sorted(ctx.notes)


@pytest.mark.parametrize(
    ("name", "header", "rows", "fault"),
    [("a.csv", ["id,text,n"], CSV_ROWS, fault) for fault in [CSV_ROWS[0], *CSV_FAULTS]]
    + [("a.jsonl", [], JSON_ROWS, fault) for fault in [JSON_ROWS[0], *JSON_FAULTS]],
)
def test_sharded_reader_equals_general_reader(write_file, monkeypatch, name, header, rows, fault):
    templates = random.Random(0).choices(rows, k=80)
    for index, newline in ((60, "\n"), (80, "\r\n")):
        lines = [line.format(number) for number, line in enumerate([*templates[:index], fault, *templates[index:]])]
        path = write_file(name, newline.join(header + lines))
        expected = describe_corpus(path, tf.Context())
        with monkeypatch.context() as patch:
            patch.setattr(shards, "SHARD_BYTES", 100)
            assert describe_corpus(path, tf.Context(threads=2)) == expected


@pytest.mark.parametrize("is_shared", [True, False])
def test_remote_workers_read_their_own_shards(write_file, monkeypatch, is_shared):
    path = write_file("a.jsonl", "".join(json.dumps({"text": f"cat {n}", "n": n}) + "\n" for n in range(50)))
    expected, ctx, ranges = describe_corpus(path, tf.Context()), tf.Context(), []
    ctx.executor.remote = True

    def read_range(file_range, read=shards._FileRange.read):
        ranges.append(file_range)
        return read(file_range) if is_shared else None

    monkeypatch.setattr(shards, "SHARD_BYTES", 100)
    monkeypatch.setattr(shards._FileRange, "read", read_range)
    assert describe_corpus(path, ctx) == expected
    assert sum(file_range.size for file_range in ranges) == path.stat().st_size
