import bz2
import gzip
import lzma
import os
import random
import shutil
import subprocess
import sys

import fsspec
import pyarrow as pa
import pytest

import topicflow as tf
import topicflow_io
from topicflow.testing import check_stage
from topicflow_io import limits

TABLE = b"id,text\na,cats purr\nb,dogs bark\n"


@pytest.fixture
def directory(write_file):
    for file_name in (".DS_Store", "._notes.txt", "Thumbs.db", "photo.jpg"):
        write_file(f"docs/{file_name}", b"\0\1\xff")
    write_file("docs/pets/cats.txt", "Cats purr\r\nsoftly")
    write_file("docs/pets/12345", "Dogs bark")
    return write_file("docs/Łódź.txt", "Łódź").parent


@pytest.mark.parametrize("archive_format", [None, "zip", "gztar"])
def test_directory_gives_one_document_per_file(read_corpus, directory, archive_format):
    corpus = read_corpus(shutil.make_archive(directory, archive_format, directory) if archive_format else directory)
    assert sorted(zip(corpus.ids, corpus.texts, corpus.metadata["folder"], strict=True)) == [
        ("pets/12345", "Dogs bark", "pets"),
        ("pets/cats.txt", "Cats purr\nsoftly", "pets"),
        ("Łódź.txt", "Łódź", None),
    ]
    assert "photo.jpg" in corpus.notes


def test_ascii_locale_preserves_names_and_text(directory):
    script = (
        "import sys, topicflow as tf, topicflow_io as io; c = io.read(tf.Context(), path=tf.Source(sys.argv[1]));"
        "print(ascii([c.ids[-1], c.texts[-1]]), [x for x in ('pandas', 'chardet', 'numba') if x in sys.modules])"
    )
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output([sys.executable, "-c", script, directory], env=ascii_locale, text=True)
    assert output.strip() == f"{['Łódź.txt', 'Łódź']!a} []"


def test_unknown_binary_file_is_skipped_with_notice(read_corpus, write_file):
    write_file("docs/objects.inv", b"index\n\x78\0\xda")
    corpus = read_corpus(write_file("docs/notes", "Cats purr".encode("utf-16")).parent)
    assert corpus.texts == ["Cats purr"]
    assert "Skipped binary files: 'objects.inv'" in corpus.notes


def test_single_xml_file_raises(read_corpus, write_file):
    with pytest.raises(tf.UserError, match="XML does not define document boundaries"):
        read_corpus(write_file("a.xml", "<posts>\n<post>cats purr</post>\n</posts>"))


def test_glob_and_url_are_read(read_corpus, directory):
    assert read_corpus(directory / "**" / "c*.txt").ids == ["pets/cats.txt"]
    fsspec.filesystem("memory").pipe("/reading/a.csv.gz", gzip.compress(TABLE))
    assert read_corpus("memory://reading/a.csv.gz").ids == ["a", "b"]


def test_tables_are_stacked_by_column_name(read_corpus, write_file):
    write_file("all/a.csv", "text,Year\ncats purr,2020\n")
    directory = write_file("all/b.jsonl", '{"year": 2021, "Text": "dogs bark"}').parent
    corpus = read_corpus(directory)
    assert (corpus.ids, corpus.texts) == (["a.csv:1", "b.jsonl:1"], ["cats purr", "dogs bark"])
    assert corpus.metadata == {"Year": [2020, 2021], "file": ["a.csv", "b.jsonl"]}
    write_file("all/c.csv", "story,year\nhens cluck,2022\n")
    with pytest.raises(tf.UserError, match=r"c\.csv: unknown column 'Text'"):
        read_corpus(directory)


def test_text_file_gives_one_document_per_line(read_corpus, write_file):
    corpus = read_corpus(write_file("a.txt", "cats, they purr\n\ndogs\u2028bark \n"))
    assert (corpus.ids, corpus.texts) == (["1", "3"], ["cats, they purr", "dogs\u2028bark"])
    assert "1 skipped" in corpus.notes
    assert read_corpus(write_file("a.txt", "pictures, text, and more\nsound")).texts == [
        "pictures, text, and more",
        "sound",
    ]


def test_single_member_archive_is_read_as_file(read_corpus, write_file):
    directory = write_file("one/a.txt", "cats\ndogs").parent
    write_file("one/__MACOSX/._a.txt", b"\0")
    assert read_corpus(shutil.make_archive(directory, "zip", directory)).texts == ["cats", "dogs"]


def test_txt_with_header_is_read_as_table(read_corpus, write_file):
    assert read_corpus(write_file("a.txt", TABLE.decode().replace(",", "\t").encode("utf-16"))).ids == ["a", "b"]


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_file_is_read_and_truncation_raises(read_corpus, write_file, suffix, codec):
    compressed = codec.compress(TABLE)
    assert read_corpus(write_file(f"a.CSV.{suffix}", compressed)).texts == ["cats purr", "dogs bark"]
    with pytest.raises(tf.UserError, match=rf"cut\.csv\.{suffix} cannot be read"):
        read_corpus(write_file(f"cut.csv.{suffix}", compressed[:-12]))


@pytest.mark.parametrize("name", ["a.txt", "a.xls", "a.xlsx", "a.parquet", "a.zip"])
def test_unreadable_file_error_names_file(read_corpus, write_file, name):
    with pytest.raises(tf.UserError, match=name):
        read_corpus(write_file(f"docs/{name}", b"\1\0\0\2" * 9).parent)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.jsonl", "a.md"])
def test_document_size_limit_is_enforced(read_corpus, write_file, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_JSON_VALUE_BYTES", 1000)
    with pytest.raises(tf.UserError, match=rf"{name}.*exceeds the limit of 0.001 MB"):
        read_corpus(write_file(name, '"' + "a" * 3000))


def test_decompression_bomb_raises(read_corpus, write_file, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_CHECK_THRESHOLD_BYTES", 1000)
    directory = write_file("bomb/a.txt", b"\n" * 3_000_000).parent
    compressed = write_file("a.txt.gz", gzip.compress(b"\n" * 3_000_000))
    for path in (
        compressed,
        shutil.make_archive(directory, "zip", directory),
        shutil.make_archive(directory, "gztar", directory),
    ):
        with pytest.raises(tf.UserError, match="decompresses to more than 200 times"):
            read_corpus(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b'Title\nid,text,date\n1,"a, ""b""",31/01/2024\n2,c d,1 Feb 2024 10:00\n'),
        ("a.json", b'{"data": [{"id": 1, "text": "a\\u00e9", "x": {"y": [1.5]}}, {"id": 2, "text": "b"}]}'),
        ("a.json", b'{"columns": ["text", "n"], "data": [["a b", "1,5"], ["c d", null]]}'),
        ("a.json", b'{"id": {"0": "a", "1": "b"}, "text": {"0": "cats", "1": "dogs"}, "n": {"0": 1e5}}'),
    ],
)
def test_corrupt_file_is_read_or_raises_user_error(read_corpus, write_file, name, content):
    generator = random.Random(0)
    error_count = 0
    for _ in range(150):
        corrupted = bytearray(content)
        for _ in range(generator.randint(1, 3)):
            offset = generator.randrange(len(corrupted))
            corrupted[offset : offset + generator.randint(0, 3)] = generator.choices(
                b'",\n{}[]:\\\0\xff9 ', k=generator.randint(0, 2)
            )
        try:
            corpus = read_corpus(write_file(name, bytes(corrupted)), separator=",", quoting="double")
        except tf.UserError:
            error_count += 1
        else:
            assert {len(corpus.texts), *map(len, corpus.metadata.values())} == {len(corpus.ids)}
    assert 0 < error_count < 150


def test_read_records_returns_unparsed_cells_with_locations(write_file):
    path = write_file("queries.csv", "My queries\nqid;Query\n007;cats, mostly\n")
    rows = topicflow_io.read_records(path, note=[].append, expect=["query"])
    assert rows == [("queries.csv, line 3", {"qid": "007", "Query": "cats, mostly"})]


def test_stages_pass_check_stage(write_file):
    check_stage("read", path=str(write_file("a.csv", TABLE)))
    check_stage("read-table", tf.Table(table=pa.table({"text": ["cats purr", None]})))
