from datetime import UTC, date, datetime

import openpyxl
import pyarrow as pa
import pytest

import topicflow as tf
from topicflow_io import read, read_table


@pytest.fixture
def read_both(write_file):
    """Return a function that reads a file, and then a second one as further documents."""

    def read_files(first, second, *, names=("a.csv", "b.csv"), overrides=None, **options):
        fitted = read(tf.Context(), path=tf.Source(str(write_file(names[0], first))), **options)
        path = tf.Source(str(write_file(names[1], second)))
        return fitted, read.apply(fitted, tf.Context(), path=path, **options | (overrides or {}))

    return read_files


def test_generated_ids_are_marked(read_both, write_file):
    fitted, new = read_both("id,text\n1,a\n1,b\n", "id,text\n1,c\n", id=False)
    assert (fitted.generated_ids.tolist(), new.generated_ids.tolist()) == ([True, True], [True])
    assert read_both("id,text\n1,a\n", "id,text\n1,c\n")[1].generated_ids is None
    assert read(tf.Context(), path=tf.Source(str(write_file("docs/1", "a").parent))).generated_ids is None


def test_columns_keep_fitted_names_and_types(read_both):
    fitted, new = read_both(
        'text,price,day,zip,weight\na,5,20/01/2024,A1,"1,5"\n',
        'TEXT,Price,Day,ZIP,weight\nb,ask us,03/07/2024,10115,"1,250"\nc,2.5,pending,,2\n',
    )
    assert tf.Corpus.concat([fitted, new]).metadata.to_pydict() == {
        "price": [5, None, 2.5],
        "day": [date(2024, 1, 20), date(2024, 7, 3), None],
        "zip": ["A1", "10115", None],
        "weight": [1.5, 1.25, 2],
    }


def test_dates_and_times_are_concatenated_as_times(read_both):
    parts = read_both("text,day\na,2024-01-20\n", "text,day\nb,2024-01-21T12:00:00+02:00\n")
    expected = [datetime(2024, 1, 20, tzinfo=UTC), datetime(2024, 1, 21, 10, tzinfo=UTC)]
    assert tf.Corpus.concat(list(parts)).metadata["day"].to_pylist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("key,title,body\n9,a,b\n9,c,d\n", "Two rows have the id '9'"),
        ("key,body\n9,b\n", "unknown column 'title'"),
        ("key,title,body,day\n9,a,b,03/07/2024\n", "day_first"),
        ("key,title,body,day\n9,a,b,week 3\n", "'week 3' is not one"),
    ],
)
def test_read_error_is_raised(read_both, content, message):
    with pytest.raises(tf.UserError, match=message):
        read_both("key,title,body,day\n1,a,b,2024-01-20\n", content, id="key", text=["title", "body"])


def test_lines_are_read_for_table_corpus(read_both):
    options = {"text": "story", "id": "key", "format": "csv"}
    _, new = read_both("key,story\n1,a\n", "cats purr\n\ndogs bark\n", names=("a.dat", "b.txt"), **options)
    assert (list(new.texts), new.generated_ids.all()) == (["cats purr", "dogs bark"], True)


@pytest.mark.parametrize(
    ("name", "content"),
    [("b.txt", "cats\npurr"), ("b.srt", "1\n00:00:01,000 --> 00:00:02,000\nAnn: cats\nBo: purr\n")],
)
def test_file_added_to_directory_of_documents_is_one_document(write_file, name, content):
    fitted = read(tf.Context(), path=tf.Source(str(write_file("docs/a.txt", "dogs\nbark").parent)))
    new = read.apply(fitted, tf.Context(), path=tf.Source(str(write_file(name, content))))
    assert (list(new.ids), list(new.texts), new.generated_ids) == ([name], ["cats\npurr"], None)


def test_text_file_added_to_directory_of_tables_is_read_as_lines(write_file):
    fitted = read(tf.Context(), path=tf.Source(str(write_file("tables/a.csv", "text\ndogs").parent)))
    assert len(read.apply(fitted, tf.Context(), path=tf.Source(str(write_file("b.txt", "cats\npurr"))))) == 2


def test_export_of_another_service_keeps_its_title(read_both):
    _, new = read_both("Title,Abstract\na,b\n", "Document Title,Abstract\nc,d\n")
    assert list(new.texts) == ["c\n\nd"]


def test_field_ends_are_byte_offsets(read_both):
    parts = read_both("title,body\nCafé,purr\n ,dogs\n", "TITLE,Body\nhens,\n", text=["title", "body"])
    corpus = tf.Corpus.concat(list(parts))
    assert list(corpus.texts) == ["Café\n\npurr", "dogs", "hens"]
    assert corpus.field_ends.to_pydict() == {"title": [5, 0, 4], "body": [11, 4, 4]}


def test_option_overrides_remembered_column(read_both):
    _, new = read_both("title,body\na,b\n", "title,body\nc,d\n", text="title", overrides={"text": "body"})
    assert list(new.texts) == ["d"]


def test_sheet_is_remembered(tmp_path):
    workbook = openpyxl.Workbook()
    for sheet, text in ((workbook.active, "a much longer private text"), (workbook.create_sheet("Open"), "public")):
        sheet.append(["text"])
        sheet.append([text])
    workbook.save(tmp_path / "a.xlsx")
    path = tf.Source(str(tmp_path / "a.xlsx"))
    assert list(read.apply(read(tf.Context(), path=path, sheet="open"), tf.Context(), path=path).texts) == ["public"]


def test_frame_options_apply_to_files_and_frames(write_file):
    table = tf.Table(table=pa.table({"id": [1], "title": ["a"], "text": ["b"], "n": [1]}))
    fitted = read_table(table, tf.Context(), text=["title", "text"], id=False)
    from_file = read.apply(fitted, tf.Context(), path=tf.Source(str(write_file("b.csv", "id,Title,text\n7,c,d\n"))))
    assert (list(from_file.ids), list(from_file.texts)) == (["1"], ["c\n\nd"])
    table = tf.Table(table=pa.table({"title": ["e"], "text": ["f"], "N": ["3"]}))
    from_frame = read_table.apply(fitted, table, tf.Context())
    assert (list(from_frame.texts), from_frame.metadata.to_pydict()) == (["e\n\nf"], {"n": [3]})


def test_list_of_paths_is_stacked(write_file):
    paths = [
        write_file("x/a.csv", "text\ncats\n"),
        write_file("y/a.csv", "Text\ndogs\n"),
        write_file("y/b.txt", "hens"),
    ]
    corpus = tf.call("read", path=list(map(str, paths)))
    assert list(corpus.ids) == ["x/a.csv:1", "y/a.csv:1", "y/b.txt:1"]
    assert list(corpus.texts) == ["cats", "dogs", "hens"]


def test_list_column_gives_token_lists(write_file):
    path = write_file("a.jsonl", '{"text": ["new_york", "Tax"]}\n{"text": "raw text"}\n')
    corpus = tf.call("read", path=str(path))
    assert list(corpus.texts) == ["new_york Tax", "raw text"]
    assert corpus.token_lists["tokens"].to_pylist() == [["new_york", "Tax"], None]
    corpus = read_table(tf.Table(table=pa.table({"words": [["a_b", "c"], None]})), tf.Context())
    assert corpus.token_lists["tokens"].to_pylist() == [["a_b", "c"], None]


def test_list_of_paragraphs_is_raw_text(write_file):
    path = write_file("a.jsonl", '{"text": ["The cats purr all day.", "The dogs bark at night."]}\n{"text": []}')
    corpus = tf.call("read", path=str(path))
    assert (corpus.texts[0], corpus.token_lists) == ("The cats purr all day.\nThe dogs bark at night.", None)


@pytest.mark.parametrize("new_encoding", ["cp1250", "utf-8", "utf-16"])
@pytest.mark.parametrize("options", [{}, {"encoding": "cp1250"}], ids=["detected", "named"])
def test_legacy_encoding_is_remembered(read_both, options, new_encoding):
    first = "text\nŽluťoučký kůň úpěl ďábelské ódy na břehu řeky\n".encode("cp1250")
    assert list(read_both(first, "text\nčaj\n".encode(new_encoding), **options)[1].texts) == ["čaj"]
