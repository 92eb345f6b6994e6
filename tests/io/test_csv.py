import csv
import io

import pytest
from hypothesis import given, settings, strategies as st

import topicflow as tf

COMMA_CSV = 'id,text,section\n007,"Cats purr, café cats too",pets\n7,"Dogs ""bark""",pets\n1e5,Rates rose,money\n'
TEXTS = ["Cats purr, café cats too", 'Dogs "bark"', "Rates rose"]
SEMICOLON_CSV = 'id;text;section\n007;Cats purr, café cats too;pets\n7;"Dogs ""bark""";pets\n1e5;Rates rose;money\n'
VARIANTS = {
    "plain": COMMA_CSV,
    "byte-order mark": COMMA_CSV.encode("utf-8-sig"),
    "windows": COMMA_CSV.replace("\n", "\r\n").encode("cp1252"),
    "carriage returns": COMMA_CSV.replace("\n", "\r"),
    "unicode text": SEMICOLON_CSV.replace(";", "\t").encode("utf-16"),
    "semicolons": SEMICOLON_CSV,
    "pipes": SEMICOLON_CSV.replace(";", "|"),
    "declared separator": "sep=;\n" + SEMICOLON_CSV,
    "title": "Animals, money, and more\n\n" + SEMICOLON_CSV,
    "export details": "Exported:,2024-05-01,\nBy:,the archive,\n,,\n" + COMMA_CSV,
    "group names": "Key,Content,\n" + COMMA_CSV,
    "header case": COMMA_CSV.replace("id,text", " ID , Text"),
    "zero-width space in the header": "\u200b" + COMMA_CSV,
    "empty rows": COMMA_CSV.replace("pets\n", "pets\n\n  \n,,\n"),
    "trailing separator": COMMA_CSV.replace("\n", ",\n"),
    "space after separator": SEMICOLON_CSV.replace(";", "; "),
    "backslash escapes": COMMA_CSV.replace('""bark""', r"\"bark\""),
    "no final newline": COMMA_CSV.rstrip(),
}


@pytest.mark.parametrize("options", [{}, {"text": "text", "id": "id"}], ids=["detected", "named"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_csv_variants_give_same_corpus(read_corpus, write_file, variant, options):
    corpus = read_corpus(write_file("news.csv", VARIANTS[variant]), **options)
    assert (corpus.ids, corpus.texts) == (["007", "7", "1e5"], TEXTS)
    assert corpus.metadata == {"section": ["pets", "pets", "money"]}


def test_separator_is_detected_without_known_column_names(read_corpus, write_file):
    corpus = read_corpus(
        write_file("umfrage.csv", "Nr;Antwort\n1;sehr gut, danke, gern\n2;zu teuer, zu laut, zu spät\n")
    )
    assert corpus.texts == ["sehr gut, danke, gern", "zu teuer, zu laut, zu spät"]
    assert "'Antwort'" in corpus.notes


def test_quoted_newline_and_large_field_are_read(read_corpus, write_file):
    large_text = "word " * 600_000
    corpus = read_corpus(write_file("a.csv", f'\ufeffid,text\na,"one\r\ntwo"\nb,{large_text}\n'))
    assert corpus.texts == ["one\ntwo", large_text]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,short", "a.csv, line 5 has 2 fields where the header has 3"),
        ("c,one, two,x", "a.csv, line 5 has 4 fields"),
        ('c,"never closed,x', "a.csv, line 5: a quoted field"),
        ("a,again,x", "'a': a.csv, line 2 and a.csv, line 5"),
        (",no id,x", "a.csv, line 5 has no id"),
    ],
)
def test_malformed_row_error_names_line(read_corpus, write_file, row, message):
    with pytest.raises(tf.UserError, match=message):
        read_corpus(write_file("a.csv", f'id,text,tag\na,"two\nlines",x\nb,fine,x\n{row}\nd,fine,x\n'))


def test_empty_text_keeps_row(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", "id,text\na,cats purr\nb,\nc,dogs bark\n"))
    assert (corpus.ids, corpus.texts) == (["a", "b", "c"], ["cats purr", "", "dogs bark"])


def test_hash_and_apostrophe_are_literal(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", "key,saying\n#1,'tis the season\n#2,for the dogs'\n"), id="key")
    assert (corpus.ids, corpus.texts) == (["#1", "#2"], ["'tis the season", "for the dogs'"])


def test_tsv_allows_stray_quotes(read_corpus, write_file):
    corpus = read_corpus(write_file("a.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"open\n3\tshut\n'))
    assert corpus.texts == ['"Hi" she said', '"open', "shut"]


def test_single_column_keeps_commas(read_corpus, write_file):
    for name in ("text", "answer"):
        assert read_corpus(write_file("a.csv", f"{name}\nred, green\nblue\n")).texts == ["red, green", "blue"]


def test_title_above_multiline_fields_keeps_columns(read_corpus, write_file):
    corpus = read_corpus(
        write_file(
            "a.csv", 'Survey\nref,answer\nr1,"fine, I\nguess\nbut slow\nand dear\nand loud\nand\nso\non\nand\non"\n'
        )
    )
    assert corpus.metadata == {"ref": ["r1"]}


def test_column_group_row_is_skipped(read_corpus, write_file):
    texts = ["the cats purr all day and most of the night too", "dogs bark"]
    corpus = read_corpus(
        write_file("a.csv", "Details,,Values\nref,opinion,stars\n" + "".join(f"r,{text},1\n" for text in texts))
    )
    assert (corpus.texts, list(corpus.metadata)) == (texts, ["ref", "stars"])


def test_headerless_table_keeps_first_row(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", "ham,see you at noon\nspam,win a prize now\nham,running a bit late\n"))
    assert corpus.texts == ["see you at noon", "win a prize now", "running a bit late"]
    assert (corpus.ids, corpus.metadata) == (["1", "2", "3"], {"column1": ["ham", "spam", "ham"]})
    assert "header: true" in corpus.notes


def test_unnamed_and_duplicate_columns_are_kept(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", ",text,tag,tag\n0,cats purr,a,b\n1,dogs bark,c,d\n"))
    assert corpus.metadata == {"column1": [0, 1], "tag": ["a", "c"], "tag_2": ["b", "d"]}


def test_skipped_rows_get_notices(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", "Sales notes\nid,text,sum\na,cats purr,1\nb,dogs bark,2\nTotal,,3\n"))
    assert corpus.ids == ["a", "b"]
    assert "'Sales notes'" in corpus.notes
    assert "line 5 is a row of totals" in corpus.notes


def test_interior_empty_rows_are_counted(read_corpus, write_file):
    assert "2 skipped, the first at a.csv, line 3" in read_corpus(write_file("a.csv", "text\ncats\n\n\ndogs\n\n")).notes
    assert not read_corpus(write_file("a.csv", "\ntext\ncats\ndogs\n\n")).notes


def test_column_limit_is_enforced(read_corpus, write_file):
    with pytest.raises(tf.UserError, match="more than 2,000 columns"):
        read_corpus(write_file("a.csv", "text" + ",x" * 2000 + "\ncats" + ",1" * 2000))


def test_text_columns_are_joined(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", "title,body\nCats,They purr\n,They bark\n"), text=["title", "body"])
    assert corpus.texts == ["Cats\n\nThey purr", "They bark"]


def test_ambiguous_or_unknown_text_column_lists_candidates(read_corpus, write_file):
    path = write_file("a.csv", "url,pros,cons\nhttp://a.example/1,very soft fur,sheds a lot\n")
    with pytest.raises(tf.UserError, match=r"candidates are 'pros', 'cons'\."):
        read_corpus(path)
    with pytest.raises(tf.UserError, match="did you mean 'pros'"):
        read_corpus(path, text="pro")


@pytest.mark.parametrize("content", ["", "id,text\n"])
def test_empty_table_raises(read_corpus, write_file, content):
    with pytest.raises(tf.UserError, match=r"a\.csv has no documents"):
        read_corpus(write_file("a.csv", content))


CELLS = st.text(st.sampled_from("ab é中😀,;|\t\"'\\\n#"), max_size=12).map(str.lstrip)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(CELLS, min_size=1, max_size=6), st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]))
def test_csv_writer_output_round_trips(read_corpus, tmp_path_factory, texts, separator, line_terminator):
    rows = [(f"0{number}", text) for number, text in enumerate(texts)]
    csv.writer(buffer := io.StringIO(), delimiter=separator, lineterminator=line_terminator).writerows(
        [("id", "text"), *rows]
    )
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(buffer.getvalue().encode())
    corpus = read_corpus(path)
    assert list(zip(corpus.ids, corpus.texts, strict=True)) == rows


def test_header_accepts_years_and_rejects_sentences(read_corpus, write_file):
    assert read_corpus(write_file("a.csv", "remark,2023,2024\na good year,1,2\n")).metadata == {
        "2023": [1],
        "2024": [2],
    }
    assert read_corpus(write_file("a.csv", "This is a sentence.\nSo is this\n")).texts == [
        "This is a sentence.",
        "So is this",
    ]


def test_label_is_not_detected_as_header(read_corpus, write_file):
    with pytest.raises(tf.UserError, match="unknown column 'text'"):
        read_corpus(write_file("a.csv", "type,body\ntext,hello there\ntext,bye now\n"), text="text")


def test_concatenated_files_skip_repeated_header(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", "\ufeffid,text\n1,a\n\ufeffid,text\n2,b\n"))
    assert (corpus.ids, corpus.texts) == (["1", "2"], ["a", "b"])
    assert "line 3 repeats the header" in corpus.notes


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("title", ["", "Spring survey\n\n"], ids=["no title", "title"])
@pytest.mark.parametrize("escape", [{}, {"doublequote": False, "escapechar": "\\"}], ids=["double", "backslash"])
def test_dialect_is_detected_from_field_counts(read_corpus, write_file, separator, title, escape):
    texts = ['slow, but "fine", thanks', "too loud; too dear\nand late", "yes | no, maybe", "good enough"]
    rows = [("ref", "answer", "stars"), *((f"r{index}", text, index) for index, text in enumerate(texts))]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC, **escape).writerows(rows)
    corpus = read_corpus(write_file("a.csv", title + buffer.getvalue()))
    assert corpus.texts == texts
    assert corpus.metadata == {"ref": ["r0", "r1", "r2", "r3"], "stars": [0, 1, 2, 3]}


def test_quoted_tsv_with_unclosed_quote_raises(read_corpus, write_file):
    with pytest.raises(tf.UserError, match=r"a\.tsv, line 3: a quoted field"):
        read_corpus(write_file("a.tsv", 'id\ttext\n1\t"cats"\n2\t"open\n3\t"dogs"\n'))


def test_oversized_multiline_field_error_names_limit(read_corpus, write_file):
    with pytest.raises(tf.UserError, match=r"a\.csv, line 3.*exceeds the limit of 50 MB"):
        read_corpus(write_file("a.csv", 'id,text\n1,cats\n2,"' + ("x" * 99_999 + "\n") * 501 + '"\n'))
