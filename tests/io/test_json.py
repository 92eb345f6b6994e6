import gzip
import json

import pytest
from hypothesis import given, settings, strategies as st

import topicflow as tf
from topicflow_io import decoding

ROWS = [{"id": "a", "text": "cats purr"}, {"id": "b", "text": "dogs bark"}]
LAYOUTS = {
    "lines": "\n".join(map(json.dumps, ROWS)),
    "indented lines": "\n\n".join(json.dumps(row, indent=2) for row in ROWS),
    "array": json.dumps(ROWS),
    "wrapped": json.dumps({"count": 2, "data": ROWS}),
    "wrapped twice": json.dumps({"header": {"status": 0}, "response": {"count": 2, "docs": ROWS}}),
    "by id, with lists": json.dumps({row["id"]: {"text": row["text"], "by": [{"n": 1}]} for row in ROWS}),
    "with a schema": json.dumps({"schema": {"fields": [{"name": x} for x in "abc"]}, "data": ROWS}),
    "by id": json.dumps({row["id"]: {"text": row["text"]} for row in ROWS}),
    "columns": json.dumps({"id": ["a", "b"], "text": ["cats purr", "dogs bark"]}),
    "split frame": json.dumps({"columns": ["id", "text"], "index": [0, 1], "data": [[*x.values()] for x in ROWS]}),
    "data frame": json.dumps({"id": {"0": "a", "1": "b"}, "text": {"0": "cats purr", "1": "dogs bark"}}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_layouts_give_same_corpus(read_corpus, write_file, layout):
    corpus = read_corpus(write_file("a.json", LAYOUTS[layout]))
    assert (corpus.ids, corpus.texts) == (["a", "b"], ["cats purr", "dogs bark"])


@pytest.mark.parametrize("layout", ["lines", "array"])
def test_json_is_detected_in_txt_file(read_corpus, write_file, layout):
    assert read_corpus(write_file("export.txt", LAYOUTS[layout])).texts == ["cats purr", "dogs bark"]


def test_numeric_ids_keep_notation(read_corpus, write_file):
    ids = ["7", "7.0", "1e5", "12345678901234567890123"]
    assert read_corpus(write_file("a.jsonl", "".join(f'{{"id": {name}, "text": "x"}}\n' for name in ids))).ids == ids


def test_missing_values_keep_rows_and_nested_keys_are_flattened(read_corpus, write_file):
    lines = '{"text": "a", "user": {"age": 3}}\n{"text": null, "tags": ["x", "y"]}\n{"text": NaN}\n{}\n'
    corpus = read_corpus(write_file("a.jsonl", lines))
    assert corpus.texts == ["a", "", "", ""]
    assert corpus.metadata == {"user.age": [3, None, None, None], "tags": [None, "x; y", None, None]}


def test_late_column_is_padded(read_corpus, write_file):
    corpus = read_corpus(write_file("a.jsonl", '{"text": "a"}\n' * 5000 + '{"text": "b", "late": 1}\n'))
    assert corpus.metadata["late"] == [None] * 5000 + [1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n\n{"text": b}\n', "line 3: not valid JSON"),
        ('{"text": "a"}\n{"text": "cut\n{"text": "c"}\n', "line 3: .*starts on line 2"),
        ('{"text": "a"}\n{"text": "b",}\n', "line 2: .*comma"),
        ('[{"text": "a"},\n{"text": "b"}', "line 2: the JSON array is not closed"),
        ('[{"text": "a"}]\n[{"text": "b"}]\n', "line 2: unexpected content after"),
        ('// note\n{"text": "a"}\n', "line 1: .*'// note'"),
        ('{"text": "a"}\n{"x": ' + "[" * 40 + "]" * 40 + "}", "line 2: JSON nesting exceeds the limit of 32"),
        ('{"text": "a"}\n' + "[" * 200_000, "line 2: JSON nesting exceeds the limit of 32"),
    ],
    ids=range(8),
)
def test_malformed_json_error_names_line(read_corpus, write_file, content, message):
    with pytest.raises(tf.UserError, match=rf"a\.jsonl, {message}"):
        read_corpus(write_file("a.jsonl", content))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text(max_size=20), min_size=2, max_size=5), st.booleans(), st.integers(3, 40))
def test_block_size_does_not_change_corpus(read_corpus, tmp_path_factory, texts, as_array, block_size):
    rows = [{"text": text, "n": -1.25e-7, "ok": False} for text in texts]
    path = tmp_path_factory.getbasetemp() / "property.json"
    lines = (json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows)
    path.write_bytes((json.dumps(rows) if as_array else "".join(lines)).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_BLOCK_BYTES", block_size)
        corpus = read_corpus(path, encoding="utf-8")
    assert (corpus.texts, corpus.metadata) == (texts, {"n": [-1.25e-7] * len(rows), "ok": [False] * len(rows)})


def test_real_corpus_matches_json_module(read_corpus, corpora_directory):
    path = corpora_directory / "gnad-de" / "docs.jsonl.gz"
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    corpus = read_corpus(path)
    assert (corpus.ids, corpus.texts) == ([row["id"] for row in rows], [row["text"] for row in rows])
    assert corpus.metadata["label"] == [row["label"] for row in rows]


def test_single_record_is_not_unwrapped(read_corpus, write_file):
    assert read_corpus(write_file("a.json", '{"story": "cats purr", "tags": ["a", "b"]}'), text="story").texts == [
        "cats purr"
    ]
    texts = {f"d{number}": "cats purr" for number in range(30)}
    assert read_corpus(write_file("a.json", json.dumps(texts))).ids == list(texts)


def test_nested_text_list_gives_one_document_per_item(read_corpus, write_file):
    assert read_corpus(write_file("a.json", '{"documents": ["cats purr", "dogs"], "version": 1}')).texts == [
        "cats purr",
        "dogs",
    ]


def test_lone_surrogate_is_replaced(read_corpus, write_file):
    corpus = read_corpus(write_file("a.jsonl", r'{"text": "cut \ud83d", "\ud83d": "x"}'))
    assert (corpus.texts, corpus.metadata) == (["cut ?"], {"?": ["x"]})
