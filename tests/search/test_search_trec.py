import pytest

import topicflow as tf
from topicflow_search.trec import format_run_lines, read_judgments, read_queries

TREC_TOPIC = "<top>\n<num> Number: {}\n<title> {}\n\n<desc> Description:\nAny animal.\n</top>\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("qrels.txt", "\ufeff007 0 a 2\r\n\r\n007\tQ0\tb\t0\r\n"),
        ("test.tsv", "query-id\tcorpus-id\tscore\n007\ta\t2\n007\tb\t0\n"),
        ("qrels.csv", "Query Id;Corpus Id;Score\n007;a;2E+00\n007;b;0\n"),
        ("qrels.csv", "Query,Document,Relevance\n007,a,2.0\n007,b,0\n"),
    ],
)
def test_read_judgments_accepts_common_formats(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_judgments(tmp_path / name, print) == {"007": {"a": 2, "b": 0}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("qrels.txt", "1 0 a 1\n1 0 b\n", "line 2: expected"),
        ("qrels.txt", "1 0 a 1\n1 0 a 2\n", "line 2: .* earlier line gives grade 1"),
        ("qrels.csv", "query,document,relevance\n1,a,high\n", "line 2: the grade 'high'"),
        ("qrels.csv", "query,document,relevance\n1,a,1\n1,,1\n", "line 3: the document id is empty"),
        ("qrels.csv", "query,document,verdict\n1,a,0\n", "expected a column named relevance"),
    ],
)
def test_read_judgments_reports_invalid_line(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(tf.UserError, match=message):
        read_judgments(tmp_path / name, print)


@pytest.mark.parametrize(
    ("name", "content", "query_ids"),
    [
        ("q.txt", "red fox\nblue, hen\n", ["1", "2"]),
        ("q.csv", 'QID,Query\n007,red fox\n7,"blue, hen"\n', ["007", "7"]),
        ("q.tsv", "007\tred fox\n7\tblue, hen\n", ["007", "7"]),
        ("q.tsv", "PLAIN-1\tred fox\t\nPLAIN-2\tblue, hen\t\n", ["PLAIN-1", "PLAIN-2"]),
        ("q.txt", "q7\tred fox\n\nq9\tblue, hen\n", ["q7", "q9"]),
        ("topics.txt", TREC_TOPIC.format(301, "red fox") + TREC_TOPIC.format(302, "blue,\nhen"), ["301", "302"]),
        ("q.jsonl", '{"_id": "a", "text": "red fox"}\n{"_id": "b", "text": "blue, hen"}\n', ["a", "b"]),
    ],
)
def test_read_queries_accepts_common_formats(tmp_path, name, content, query_ids):
    (tmp_path / name).write_text(content)
    assert read_queries(tmp_path / name, print) == dict(zip(query_ids, ["red fox", "blue, hen"], strict=True))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "id,text\n1,fox\n1,hen\n", "line 3: .* twice"),
        ("q.csv", "id,text\n1,fox\n,hen\n", "line 3: the query has no id"),
        ("q.txt", "1 fox\n2 hen\n4 owl\n", "begins with a number"),
    ],
)
def test_read_queries_rejects_invalid_ids(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(tf.UserError, match=message):
        read_queries(tmp_path / name, print)


def test_format_run_lines_preserves_order_and_field_count():
    lines = [line.split() for line in format_run_lines("q 1", [("my notes", 2.0), ("z\n", 2.0)], "bm25")]
    assert lines == [
        ["q%201", "Q0", "my%20notes", "1", "2.0", "bm25"],
        ["q%201", "Q0", "z%0A", "2", "1.9999999", "bm25"],
    ]


@pytest.mark.parametrize(
    ("reader", "content"),
    [
        (read_judgments, "1 0 a 2\n1 0 b 0\n2 Q0 a -1\n"),
        (read_queries, TREC_TOPIC.format(1, "cats") + TREC_TOPIC.format(7, "dogs")),
        (read_queries, ".I 1\n.W\ncats\n.I 7\n.W\ndogs\n"),
        (read_queries, "1\tcats\n7\tdogs\n"),
    ],
)
def test_readers_reject_corrupt_files_without_crashing(tmp_path, read_corrupted_copies, reader, content):
    (path := tmp_path / "file.txt").write_text(content)
    assert all("" not in parsed for parsed in read_corrupted_copies(path, lambda path: reader(path, [].append)))


def test_read_judgments_accepts_comments_and_fractional_iterations(tmp_path):
    (path := tmp_path / "qrels.txt").write_text("# judged in two rounds\n1 4.5 005b2j4b 2\n  # second\n2 0.5 x 0\n")
    assert read_judgments(path, print) == {"1": {"005b2j4b": 2}, "2": {"x": 0}}


def test_evaluation_rejects_judgments_numbered_by_position(result, tmp_path):
    (queries := tmp_path / "smart.qry").write_text(".I 001\n.W\nanchor\n.I 002\n.W\nloan\n.I 008\n.W\nnurse\n")
    (qrels := tmp_path / "qrels.txt").write_text("1 0 sailing-1 1\n2 0 banking-1 1\n3 0 medicine-1 1\n")
    with pytest.raises(tf.UserError, match="query ids do not match: queries has 8, which qrels lacks"):
        result.then("evaluate-search", queries=queries, qrels=qrels)
