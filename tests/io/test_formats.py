import random
import sqlite3
import sys
from compression import zstd
from contextlib import suppress
from datetime import date, datetime
from email.message import EmailMessage
from pathlib import Path

import openpyxl
import pytest

import topicflow as tf
from topicflow.engine.registry import get_installed_registry

REFERENCES = {
    "ris": "TY  - JOUR\nTI  - Café cats\n"
    "AU  - Lee, K\nAU  - Ng, B\nPY  - 2020/01//\nJO  - Pets\nAB  - Cats\npurr\nER  -\n",
    "wos": "FN Export\nPT J\nAU Lee, K\n   Ng, B\nTI Café\n   cats\nSO Pets\nAB Cats purr\nPY 2020\nER\n\nEF\n",
    "pubmed": "PMID- 1\nDP  - 2020 Jan\n"
    "TI  - Café\n      cats\nAB  - Cats purr\nFAU - Lee, K\nFAU - Ng, B\nJT  - Pets\n\n",
    "endnote": "%0 Journal Article\n%A Lee, K\n%A Ng, B\n%T Café cats\n%J Pets\n%D 2020\n%X Cats purr\n\n",
    "refworks": "RT Journal Article\nA1 Lee, K\nA1 Ng, B\nT1 Café cats\nJF Pets\nYR 2020\nAB Cats purr\n\n",
    "pubmed-text": "1. Pets. 2020 Jan;1:2.\n\nCafé\ncats\n\nLee K(1), Ng B.\n\nAuthor information:\n(1)Zoo.\n\n"
    "Cats\npurr\n\nCopyright 2020\n\nDOI: 10.1/a\nPMID: 1\n\nConflict of interest statement: None\n\n\n",
    "scopus-text": "Scopus\nEXPORT DATE: 1 May 2021\n\nLee K., Ng B.\nAUTHOR FULL NAMES: Lee, K (1)\n1; 2\nCafé cats\n"
    "(2020) Pets, 5 (2), pp. 1 - 9, Cited 3 times.\n\nABSTRACT: Cats purr © 2020 Zoo\nSOURCE: Scopus\n\n",
    "ieee-text": 'K. Lee and B. Ng, "Café cats," in Pets, vol. 1, pp. 1999-2001, May 2020, doi: 10.1/a.\n'
    "Abstract: Cats purr\nkeywords: {Cats;Cafés},\nURL: https://example.org/1\n\n",
    "bibtex": "@article{k, Title={{Caf\\'e} cats}, author={Lee, K and Ng, B}, journal={Pets}, year=2020,\n"
    'abstract="Cats purr"}\n',
}
AUTHORS = {"pubmed-text": "Lee K; Ng B", "scopus-text": "Lee K.; Ng B.", "ieee-text": "K. Lee; B. Ng"}
XML_REFERENCES = {
    "pubmed": (
        '<!DOCTYPE PubmedArticleSet PUBLIC "-//NLM//DTD" "pubmed.dtd"><PubmedArticleSet>',
        "<PubmedArticle><Journal><PubDate><MedlineDate>2020 Jan</MedlineDate></PubDate><Title>Pets</Title></Journal>"
        "<ArticleTitle><i>Café</i> cats</ArticleTitle><Abstract><AbstractText>Cats</AbstractText>"
        "<AbstractText>purr</AbstractText></Abstract><AuthorList><Author><LastName>Lee</LastName>"
        "<ForeName>K</ForeName></Author></AuthorList></PubmedArticle>",
        "</PubmedArticleSet>",
    ),
    "endnote": (
        "<xml><records>",
        "<record><contributors><authors><author><style>Lee, K</style></author></authors></contributors><titles>"
        "<title>Café cats</title><secondary-title>Pets</secondary-title></titles><dates><year>2020</year></dates>"
        "<abstract>Cats purr</abstract></record>",
        "</records></xml>",
    ),
}
NEWS = {
    "nexis": "Cats\nThe Post\nMarch 1, 2021 Monday\nLength: 2 words\nBody\n"
    "They purr\nLoad-Date: May 2\nEnd of Document\n",
    "classic": "  1 of 2 DOCUMENTS\n\n The Post\n\n March 1, 2021 Monday\n\nCats\n\nLENGTH: 2 words\n\nThey purr\n\n"
    "LOAD-DATE: May 2\n\n Copyright 2021\n",
    "factiva": "Cats\n2 words\n1 March 2021\nThe Post\nTP\nEnglish\nCopyright 2021\nThey purr\n"
    "Document TP00000020210301eh3100001\n",
    "timed": "Cats\nThe Post\nMarch 1, 2021 9:00 AM EST\nCopyright 2021\nLength: 2 words\nBody\nThey purr\n"
    "End of Document\n",
    "edition": "1 of 2 DOCUMENTS\nThe Post\nMarch 1, 2021 Monday\nEdition 1;\nWales\nCats\nLENGTH: 2 words\n"
    "They purr\n",
    "tagged": "HD Cats\nWC 2 words\nPD 1 March 2021\nSN The Post\nLP\nThey purr\nNS\ngcat : News\nAN\n"
    "Document TP00000020210301eh3100001\n",
}
MAILBOX = (
    "From a@example.org Mon Mar  1 10:00:00 2021\nFrom: a@example.org\nSubject: Cats\n\nFrom now on\n>From here\n\n"
)
PLUGIN = """
import topicflow as tf
from topicflow_io import Format

@tf.hookimpl
def topicflow_formats():
    read = lambda stream: stream.read().decode().split("|")[1:]
    return [Format("pets", read, (".pets",), lambda prefix: prefix.startswith(b"PETS"))]
"""
TRANSCRIPTS = {
    "vtt": "WEBVTT\n\nNOTE x\n\n"
    "00:01.000 --> 00:02.000\n<v Ann>Cats <i>purr</i>\n\nb\n00:02.000 --> 00:03.000\n<v Bo>Yes\n\n",
    "srt": "1\n00:00:01,000 --> 00:00:02,000\nAnn: Cats purr\n\n2\n00:00:02,000 --> 00:00:03,000\nBo: [laughs] Yes\n\n",
    "teams-cues": "0:0:0.0 --> 0:0:1.25\nAnn\nCats purr\n0:0:2.90 --> 0:0:4.480\nBo\nYes\n",
    "teams": "Ann started transcription\nAnn   0:01\nCats purr\nBo   0:02\nYes\n",
    "zoom": "[Ann] 10:00:01\nCats purr\n\n[Bo] 10:00:02\nYes\n\n",
    "no-break-spaces": "Ann:\xa0Cats\xa0purr\nBo:\xa0Yes\n",
    "whisper": "[00:01.000 --> 00:02.000]  Ann: Cats purr\n[00:02.000 --> 00:03.000]  Bo: Yes\n",
    "sbv": "0:00:01.000,0:00:02.000\n>> Ann: Cats purr\n\n0:00:02.000,0:00:03.000\n>> Bo: Yes\n\n",
    "android-chat": "13/03/2024, 09:11 - Ann: Cats purr\n13/03/2024, 09:12 - Bo: Yes <Media omitted>\n",
    "ios-chat": "[3/13/24, 9:11:02\u202fAM] Ann: Cats purr\n[3/13/24, 9:12:02\u202fAM] Bo: Yes\n",
    "f4": "Ann: Cats purr #00:00:01-3#\nBo: Yes #00:00:02-1#\n",
    "labels": "[00:01] Ann: Cats purr\nBo (00:02): Yes\n",
    "headings": "Ann  0:01\nCats purr\n\nBo  0:02\nYes\n\n",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", REFERENCES)
def test_references_are_detected_by_content(read_corpus, write_file, name, encoding):
    corpus = read_corpus(write_file("a.txt", (REFERENCES[name] * 2).replace("\n", "\r\n").encode(encoding)))
    assert corpus.texts == ["Café cats\n\nCats purr"] * 2
    authors = AUTHORS.get(name, "Lee, K; Ng, B")
    assert [corpus.metadata[key][1] for key in ("year", "authors", "venue")] == [2020, authors, "Pets"]


@pytest.mark.parametrize("name", XML_REFERENCES)
def test_xml_references_are_read(read_corpus, write_file, name):
    prefix, record, suffix = XML_REFERENCES[name]
    corpus = read_corpus(write_file("a.xml", f'<?xml version="1.0"?>\n{prefix}{record * 2}{suffix}'))
    assert corpus.texts == ["Café cats\n\nCats purr"] * 2
    assert [corpus.metadata[key][1] for key in ("year", "authors", "venue")] == [2020, "Lee, K", "Pets"]
    with pytest.raises(tf.UserError, match=r"a\.xml cannot be read: .* line 1"):
        read_corpus(write_file("a.xml", prefix + record))


def test_truncated_pubmed_text_error_names_line(read_corpus, write_file):
    with pytest.raises(tf.UserError, match="line 23 has no PMID"):
        read_corpus(write_file("a.txt", REFERENCES["pubmed-text"] + "\n2. Pets. 2021.\n\nDogs"))


@pytest.mark.parametrize("title", ["Update on cats", "Copyright for cats", "Conflict of interest in cats"])
def test_pubmed_title_that_resembles_a_note_is_kept(read_corpus, write_file, title):
    content = REFERENCES["pubmed-text"].replace("Café\ncats", title)
    content = content.replace("Cats\npurr", "Comment in\n    Pets. 2021.\n\nUpdate of what cats do")
    assert read_corpus(write_file("a.txt", content)).texts == [f"{title}\n\nUpdate of what cats do"]


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("pubmed-text", "Pets. 2021.\n\nDogs\n\nPMID: 2\n"),
        ("scopus-text", "Dogs\n\nABSTRACT: Dogs bark\n"),
        ("ieee-text", "K. Lee, Dogs, 2021.\nAbstract: Dogs bark\n"),
    ],
)
def test_record_without_recognized_citation_is_an_error(read_corpus, write_file, name, record):
    with pytest.raises(tf.UserError, match=r"line \d+ .* no \w+ citation"):
        read_corpus(write_file("a.txt", REFERENCES[name] + record))


def test_excel_97_export_is_read(read_corpus):
    corpus = read_corpus(Path(__file__).with_name("savedrecs.xls"))
    assert corpus.texts == ["Cats\n\nCats purr a lot", "Dogs\n\nDogs bark a lot"]
    assert (corpus.metadata["year"], corpus.metadata["Date"][0]) == ([2020, 2021], date(2020, 1, 3))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '[["new york", "tax"],\n["Tax"]]'),
        ("a.jsonl", '["new york", "tax"]\n["Tax"]\n'),
        ("a.csv", "n,tokens\n1,\"['new york', 'tax']\"\n2,['Tax']\n"),
    ],
)
def test_saved_token_lists_are_read_as_lists(write_file, name, content):
    corpus = tf.call("read", path=str(write_file(name, content)))
    assert corpus.token_lists["tokens"].to_pylist() == [["new york", "tax"], ["Tax"]]


def test_subtitles_without_timing_are_rejected(read_corpus, write_file):
    with pytest.raises(tf.UserError, match="has no subtitle"):
        read_corpus(write_file("a.srt", "cats purr and dogs bark\n" * 3))


@pytest.mark.parametrize("suffix", ["txt", "html", "rtf"])
@pytest.mark.parametrize("name", NEWS)
def test_news_download_is_split(read_corpus, write_file, name, suffix):
    text = NEWS[name] * 2
    content = {"txt": text, "html": text.replace("\n", "<p>"), "rtf": "{\\rtf1 " + text.replace("\n", "\\par ") + "}"}
    corpus = read_corpus(write_file(f"a.{suffix}", content[suffix]))
    assert corpus.texts == ["Cats\n\nThey purr"] * 2
    assert (corpus.metadata["date"][1], corpus.metadata["source"][1]) == (date(2021, 3, 1), "The Post")


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_transcript_has_no_labels_or_times(read_corpus, write_file, name):
    path = write_file("talks/a.txt", TRANSCRIPTS[name] + TRANSCRIPTS[name].removeprefix("WEBVTT"))
    corpus = read_corpus(path)
    assert (corpus.texts, corpus.metadata["speaker"]) == (["Cats purr", "Yes"] * 2, ["Ann", "Bo"] * 2)
    assert read_corpus(path.parent).texts == ["Cats purr\nYes\nCats purr\nYes"]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_mailbox_is_split_at_separators_only(read_corpus, write_file, line_ending):
    corpus = read_corpus(write_file("Inbox", MAILBOX.replace("\n", line_ending) * 2))
    assert (corpus.texts, corpus.metadata["sender"][1]) == (["Cats\n\nFrom now on\nFrom here"] * 2, "a@example.org")


def test_mail_keeps_all_inline_text(read_corpus, write_file):
    message = EmailMessage()
    message.set_content("“one”".encode("cp1252"), "text", "plain", params={"charset": "iso-8859-1"})
    message.add_attachment(b"x", "image", "png", disposition="inline")
    message.add_attachment("two", disposition="inline")
    assert read_corpus(write_file("a.eml", bytes(message))).texts == ["“one”\n\ntwo"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.html", "<title>Coding 850 é</title><meta charset=utf-8>", ["Coding 850 é"]),
        ("a.html", "\ufeff<meta charset=koi8-r>é", ["é"]),
        ("a.html", "<meta charset=gb2312>朱镕基".encode("gbk"), ["朱镕基"]),
        ("a.xhtml", '<html><script src="x"/><p>cats', ["cats"]),
        ("a.md", "---\nCats purr\n\n---\nDogs", ["Cats purr\nDogs"]),
        ("a.md", "--- \nlayout: post \n--- \nCats", ["Cats"]),
        ("a.nbib", "PMID- 1\nTI  – Cats\nAB  – They purr", ["Cats\n\nThey purr"]),
        (
            "a.txt",
            "Source: a cat\nA <b>bold</b> dog\nSource: a hen\n",
            ["Source: a cat", "A <b>bold</b> dog", "Source: a hen"],
        ),
        ("a.txt", "<p>cats</p>\n" * 4, ["<p>cats</p>"] * 4),
        ("a.txt", "0:01\ncats\n0:05\npurr\n" * 2, ["cats purr cats purr"]),
        ("a.txt", "[00:00:01] cats\n[00:00:05] purr\n" * 2, ["cats purr cats purr"]),
        ("a.ass", "[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,A,Ann,0,0,0,,{\\i1}cats,\\Npurr", ["cats, purr"]),
        ("message", "Received: by a\nFrom: a@example.org\nSubject: Cats\n\nThey purr", ["Cats\n\nThey purr"]),
        ("a.ris", "1.\nTY  - JOUR\nT1  - Cats\nER  -\nNL  - Pets\n\nLink to the full text\n", ["Cats"]),
        ("a.csv", "Title,Abstract\nA,Cats. (PsycInfo Database Record (c) 2019 APA)\n", ["A\n\nCats."]),
        ("a.csv", "TITLE,SELFTEXT\nKayak,[removed]\n", ["Kayak"]),
        ("a.jsonl", '{"rawContent": "a cat", "renderedContent": "a cat", "retweetCount": 1}\n' * 2, ["a cat"] * 2),
        ("a.rtf", r"{\rtf1\ansi caf\'e9}", ["café"]),
        ("a.csv.zst", zstd.compress(b"text\ncats"), ["cats"]),
        ("a.json", '{"a": "cats purr", "b": "dogs bark"}', ["cats purr", "dogs bark"]),
        ("a.jsonl", '{"text": "c…", "extended_tweet": {"full_text": "c &amp; d"}}\n{"delete": {"a": 1}}', ["c & d"]),
        ("a.csv", "title,selftext\nKayak,[removed]\nCats,purr\n", ["Kayak", "Cats\n\npurr"]),
        ("a.txt", "PT\tTI\tID\tAB\nJ\tCats\t\tThey purr\n", ["Cats\n\nThey purr"]),
        ("a.csv", 'Title,Abstract,Funding Text 1,Year\nCats,They purr,"A","B",2020\n', ["Cats\n\nThey purr"]),
        ("a.csv", 'text,n\n"a so-called "cat", no less",1\n', ['a so-called "cat", no less']),
        ("a.csv", "Spring survey\n\ntext\ncats purr\ndogs\n", ["cats purr", "dogs"]),
        ("a.csv", "Survey,Spring,Draft\nref,remark,n,m\nr1,cats purr,1,2\nr2,a dog,3,4\n", ["cats purr", "a dog"]),
        ("a.csv", "text,weight\n,kg\ncats,4\ndogs,5\n", ["cats", "dogs"]),
        ("a.csv", "text,rank\n,-\ncats,4\ndogs,5\n", ["cats", "dogs"]),
        ("a.csv", "text,weight\ncats,ask\ndogs,5\n", ["cats", "dogs"]),
        ("a.csv", 'Q1\nWhy?\n"{""ImportId"":""QID1""}"\ncats purr\n', ["cats purr"]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_file_gives_expected_texts(read_corpus, write_file, name, content, expected):
    assert read_corpus(write_file(name, content)).texts == expected


@pytest.mark.parametrize(
    "record",
    [
        "Title: Cats\nAbstract: They purr\n\n",
        "Record #1 of 3\nID: CN-1\nTI: Cats\nAB: They purr\n\n",
        "<DOC>\n<DOCNO>1</DOCNO>\nCats purr\n</DOC>\n",
        ".I 1\n.W\ncats purr\nall day\n",
        "- title: Cats\n  text: They purr\n",
    ],
    ids=["labels", "cochrane", "trec", "smart", "yaml"],
)
def test_unknown_records_are_not_read_as_lines(read_corpus, write_file, record):
    with pytest.raises(tf.UserError, match="records of several lines"):
        read_corpus(write_file("a.txt", record * 3))


def test_dates_with_short_years_and_dotted_times(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", "text,a,b\nx,1/31/68,24-02-2015 11.35\n"))
    assert corpus.metadata == {"a": [date(1968, 1, 31)], "b": [datetime(2015, 2, 24, 11, 35)]}


def test_serial_dates_are_converted_in_camel_case_column(read_corpus, write_file):
    corpus = read_corpus(write_file("a.csv", "text,StartDate,candidate\nx,44276,44276\n"))
    assert corpus.metadata == {"StartDate": [date(2021, 3, 21)], "candidate": [44276]}


def test_uncalculated_formula_is_named(read_corpus, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["text", "n"])
    workbook.active.append(["cats", "=1+1"])
    workbook.save(tmp_path / "a.xlsx")
    assert "formulas in B2" in read_corpus(tmp_path / "a.xlsx").notes


def test_sqlite_includes_write_ahead_log(tmp_path):
    database = sqlite3.connect(tmp_path / "a.db", autocommit=True)
    database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE a(n); CREATE TABLE posts(text)")
    for count in (1, 2):
        database.execute("INSERT INTO posts VALUES ('cats')")
        assert len(tf.run({"steps": {"docs": {"use": "read", "path": str(tmp_path / "a.db")}}})["docs"]) == count
    database.close()


def test_unreadable_documents_can_be_skipped(read_corpus, write_file):
    write_file("docs/a.txt", "cats")
    write_file("docs/b.doc", b"\xd0\xcf\0\1")
    corpus = read_corpus(write_file("docs/c.docx", "corrupt").parent, skip_unreadable=True)
    assert (corpus.ids, "b.doc" in corpus.notes, "c.docx" in corpus.notes) == (["a.txt"], True, True)


@pytest.fixture
def installed_plugin(write_file, tmp_path, monkeypatch):
    write_file("site/pet_format.py", PLUGIN)
    write_file("site/pet_format-1.0.dist-info/METADATA", "Name: pet_format\nVersion: 1.0\n")
    write_file("site/pet_format-1.0.dist-info/entry_points.txt", "[topicflow]\npets = pet_format\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    get_installed_registry.cache_clear()
    yield
    get_installed_registry.cache_clear()
    sys.modules.pop("pet_format", None)


@pytest.mark.usefixtures("installed_plugin")
@pytest.mark.parametrize("source", ["all", "all/a.pets", "unnamed"])
def test_plugin_format_is_read_by_fit_and_update(write_file, tmp_path, source):
    for name in ("all/a.pets", "unnamed"):
        write_file(name, "PETS|cats purr|dogs bark|cats nap|dogs dig")
    tf.fit(tmp_path / source, 2, cache=False).save(tmp_path / "result")
    result = tf.update(tmp_path / "result", write_file("b.pets", "PETS|cats dig"))
    assert list(result["docs"].texts) == ["cats purr", "dogs bark", "cats nap", "dogs dig", "cats dig"]


@pytest.mark.parametrize(
    "content",
    [*REFERENCES.values(), *NEWS.values(), *TRANSCRIPTS.values(), MAILBOX],
    ids=[*REFERENCES, *NEWS, *TRANSCRIPTS, "mbox"],
)
def test_mutated_file_is_read_or_raises_user_error(read_corpus, write_file, content):
    generator, read_count = random.Random(0), 0
    for _ in range(15):
        lines = (content * 3).split("\n")
        for index in generator.sample(range(len(lines)), 3):
            lines[index] = generator.choice(["", lines[index][: generator.randrange(9)], generator.choice(lines)])
        with suppress(tf.UserError):
            corpus = read_corpus(write_file("a.txt", "\n".join(lines)))
            assert {len(corpus.texts), *map(len, corpus.metadata.values())} == {len(corpus.ids)}
            read_count += 1
    assert read_count
