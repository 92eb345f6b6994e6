"""Time and peak memory of each reader at 10,000 and 100,000 generated records. `--corpus` selects files by name."""

import multiprocessing
import resource
import sqlite3
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import docx
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

import topicflow as tf
from tests.benchmarks.support.harness import Options, measure_seconds
from topicflow_io import read

SLOW = True
RECORD_COUNTS = (10_000, 100_000)
HEADER = (
    "| file | MB at 100,000 | CPU s at 10,000 | at 100,000 | peak MB at 10,000 | at 100,000 |\n"
    "| --- | ---: | ---: | ---: | ---: | ---: |"
)
WORDS = ["river", "gravel", "bridge", "flood", "credit", "lender", "market", "garden", "compost", "roses", "the", "of"]
COLUMNS = ("id", "year", "text")
ARTICLE = "Story {0}\nThe Post\nMarch 1, {1} Monday\nLength: 30 words\nBody\n{2}\nEnd of Document\n"
DOCX_PARAGRAPH = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>"
# (prefix, record, suffix). A record is formatted with its number, year and text.
TEMPLATES = {
    "table.csv": ("id,year,text\n", "{0},{1},{2}\n", ""),
    "table.jsonl": ("", '{{"id": {0}, "year": {1}, "text": "{2}"}}\n', ""),
    "tweets.jsonl": ("", '{{"id": {0}, "text": "", "extended_tweet": {{"full_text": "{2}"}}}}\n', ""),
    "lines.txt": ("", "{2}\n", ""),
    "papers.ris": ("", "TY  - JOUR\nTI  - Study {0}\nAU  - Lee, K\nPY  - {1}\nAB  - {2}\nER  - \n\n", ""),
    "wos.txt": ("", "PT J\nAU Lee, K\nTI Study {0}\nPY {1}\nAB {2}\nER\n\n", ""),
    "pubmed.nbib": ("", "PMID- {0}\nDP  - {1}\nTI  - Study {0}\nAB  - {2}\nFAU - Lee, K\n\n", ""),
    "endnote.enw": ("", "%0 Journal Article\n%A Lee, K\n%T Study {0}\n%D {1}\n%X {2}\n\n", ""),
    "refworks.txt": ("", "RT Journal Article\nA1 Lee, K\nT1 Study {0}\nYR {1}\nAB {2}\n\n", ""),
    "pubmed.txt": ("", "{0}. Pets. {1};1:2.\n\nStudy {0}\n\nLee K.\n\n{2}\n\nPMID: {0}\n\n\n", ""),
    "scopus.txt": ("Scopus\nEXPORT DATE: 1 May\n\n", "Lee K.\nStudy {0}\n({1}) Pets\n\nABSTRACT: {2}\n\n", ""),
    "ieee.txt": ("", 'K. Lee, "Study {0}," in Pets, {1}.\nAbstract: {2}\n\n', ""),
    "endnote.xml": ("<xml><records>", "<record><abstract>{2}</abstract></record>", "</records></xml>"),
    "papers.bib": ("", "@article{{k{0},\n title={{Study {0}}},\n year={{{1}}},\n abstract={{{2} 5\\%}}\n}}\n", ""),
    "list.mbox": ("", "From a@example.org Mon Mar  1 10:00:00 {1}\nFrom: a@example.org\nSubject: {0}\n\n{2}\n\n", ""),
    "talk.vtt": ("WEBVTT\n\n", "00:01.000 --> 00:02.000\n<v Speaker {1}>{2}\n\n", ""),
    "interview.txt": ("", "Speaker {1}: {2}\n", ""),
    "news.txt": ("", ARTICLE, ""),
    "news.html": ("<html><body>", ARTICLE.replace("\n", "<p>"), ""),
    "news.rtf": ("{\\rtf1\\ansi ", ARTICLE.replace("\n", "\\par\n"), "}"),
}
FILE_NAMES = (*TEMPLATES, "news.docx", "table.xlsx", "table.parquet", "table.sqlite", "directory")


def generate_rows(record_count: int) -> list[tuple[int, int, str]]:
    """Return the number, year and 30-word text of each record."""
    word_rows = np.random.default_rng(0).choice(WORDS, (record_count, 30)).tolist()
    return [(number, 2020 + number % 2, " ".join(words)) for number, words in enumerate(word_rows, 1)]


def write_input(path: Path, rows: list[tuple[int, int, str]]) -> None:
    """Write `rows` in the format that the name of `path` has in `FILE_NAMES`."""
    if path.name in TEMPLATES:
        prefix, record, suffix = TEMPLATES[path.name]
        path.write_text(prefix + "".join(record.format(*row) for row in rows) + suffix)
    elif path.suffix == ".docx":
        write_docx(path, [line for row in rows for line in ARTICLE.format(*row).splitlines()])
    elif path.suffix == ".xlsx":
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in (COLUMNS, *rows):
            sheet.append(row)
        workbook.save(path)
    elif path.suffix == ".parquet":
        pq.write_table(pa.table(list(zip(*rows, strict=True)), COLUMNS), path)
    elif path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(f"CREATE TABLE posts {COLUMNS}")
            database.executemany("INSERT INTO posts VALUES (?, ?, ?)", rows)
    else:
        path.mkdir()
        for number, _, text in rows:
            (path / f"{number}.txt").write_text(text)


def write_docx(path: Path, paragraphs: list[str]) -> None:
    """Insert `paragraphs` into an empty document's XML, since `add_paragraph` takes linear time for each."""
    docx.Document().save(str(template_path := path.with_name("empty.docx")))
    body = f"<w:body>{''.join(map(DOCX_PARAGRAPH.format, paragraphs))}".encode()
    with zipfile.ZipFile(template_path) as template, zipfile.ZipFile(path, "w") as archive:
        for name in template.namelist():
            archive.writestr(name, template.read(name).replace(b"<w:body>", body))


def measure_reader(path: Path, warmup_path: Path, record_count: int) -> tuple[float, float]:
    """Return the CPU seconds of reading `path`, and the peak resident megabytes of this process."""

    def read_all() -> None:
        assert len(read(tf.Context(), path=tf.Source(str(path)))) == record_count

    read(tf.Context(), path=tf.Source(str(warmup_path)))
    seconds, unit_bytes = measure_seconds(read_all), 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / 1e6


def run_benchmark(options: Options) -> Iterator[str]:
    """Read each input in a new process, after a file of ten records has loaded the reader's libraries."""
    rows = generate_rows(max(RECORD_COUNTS))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    for name in options.select_corpora(*FILE_NAMES):
        with tempfile.TemporaryDirectory() as directory, context.Pool(1, maxtasksperchild=1) as pool:
            paths = {count: Path(directory, str(count), name) for count in (10, *RECORD_COUNTS)}
            for count, path in paths.items():
                path.parent.mkdir()
                write_input(path, rows[:count])
            results = [pool.apply(measure_reader, (paths[count], paths[10], count)) for count in RECORD_COUNTS]
            size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
        cells = [f"{seconds:.2f}" for seconds, _ in results] + [f"{megabytes:.0f}" for _, megabytes in results]
        yield f"| {name} | {size / 1e6:.0f} | {' | '.join(cells)} |"
