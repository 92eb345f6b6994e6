import csv

import pytest

import topicflow as tf

ASCII_BLOCK = "plain words " * 100_000


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Un café très serré", "cp1252"),
        ("It’s fine – “really”, and costs £3 or €4", "cp1252"),
        ("Кошки мурлычут, а собаки лают", "cp1251"),
        ("Zażółć gęślą jaźń, to jest zdanie", "cp1250"),
        ("猫はゴロゴロと喉を鳴らし、犬は吠える", "shift_jis"),
        ("猫はゴロゴロと喉を鳴らし、犬は吠える", "iso2022_jp"),
        ("猫在打呼噜，狗在叫，今天天气很好", "gbk"),
        ("cats purr and dogs bark", "utf-16-le"),
        ("Кошки", "utf-16"),
    ],
)
def test_encoding_is_detected(read_corpus, write_file, text, encoding):
    assert read_corpus(write_file("a.txt", text.encode(encoding))).texts == [text]


def test_encoding_is_detected_from_first_non_ascii_block(read_corpus, write_file):
    corpus = read_corpus(write_file("a.txt", f"{ASCII_BLOCK}\nUn café très serré".encode("cp1252")))
    assert corpus.texts[1] == "Un café très serré"


@pytest.mark.parametrize("text", ["\u200bid", "charset=windows-1252, and a café costs £3", "It was great…\x85 really"])
def test_valid_utf8_is_read_as_utf8(read_corpus, write_file, text):
    assert read_corpus(write_file("a.txt", text)).texts == [text]


@pytest.mark.parametrize("stray_byte", [b"\xe9", b"\x92", b"\xff", b"\xc3"])
@pytest.mark.parametrize(
    ("before", "after"),
    [("café", ""), ("plain", "café"), ("猫は鳴く", "Кошки"), ("plain", f"{ASCII_BLOCK}café"), (f"é{ASCII_BLOCK}", "")],
    ids=["after UTF-8", "before UTF-8", "between scripts", "UTF-8 in a later block", "UTF-8 in an earlier block"],
)
def test_stray_byte_in_utf8_error_names_line(read_corpus, write_file, stray_byte, before, after):
    content = f"{before}\nit".encode() + stray_byte + f"s here\n{after}".encode()
    with pytest.raises(tf.UserError, match=r"a\.txt, line 2: this is not utf-8"):
        read_corpus(write_file("a.txt", content))


def test_encoding_option_overrides_detection(read_corpus, write_file):
    path = write_file("a.txt", b"fine\ncaf\xe9 au lait")
    assert read_corpus(path, encoding="cp1251").texts == ["fine", "cafй au lait"]
    with pytest.raises(tf.UserError, match=r"a\.txt, line 2: this is not utf-8"):
        read_corpus(path, encoding="utf-8")
    with pytest.raises(tf.UserError, match="no encoding named 'zlib'"):
        read_corpus(path, encoding="zlib")


def test_binary_content_error_names_file(read_corpus, write_file):
    with pytest.raises(tf.UserError, match=r"a\.csv: the content is binary data"):
        read_corpus(write_file("a.csv", b"\1\0\0\2" * 9))


def test_long_line_is_read_under_default_csv_field_limit(read_corpus, write_file):
    csv.field_size_limit(131_072)  # Python's default; reading any CSV file raises it for the process
    lines = ["plain words " * 20_000 + "end", "second line"]
    assert read_corpus(write_file("a.txt", "\n".join(lines))).texts == lines
