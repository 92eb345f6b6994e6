import csv
import shutil
from pathlib import Path

import pytest

import topicflow as tf
from topicflow.storage.segment import Segment
from topicflow.testing import sample_corpus


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="session")
def news(tmp_path_factory):
    """A CSV file of 90 documents on rivers, money and gardens. doc-5 alone holds the word `xylograph`."""
    corpus = sample_corpus(90)
    rows = [
        [name, text + " xylograph" * (name == "doc-5"), *corpus.get_metadata(index).values()]
        for index, (name, text) in enumerate(zip(corpus.ids, corpus.texts, strict=True))
    ]
    return write_csv(tmp_path_factory.mktemp("news") / "news.csv", [["id", "text", "theme", "year"], *rows])


@pytest.fixture(scope="session")
def fitted(news):
    """The directory of the standard workflow's result on `news`, not to be changed."""
    tf.fit(news, topics=3, text="text", id="id").save(directory := news.with_name("news-topics"))
    return directory


@pytest.fixture
def saved(fitted, work_directory):
    """A copy of `fitted` to change."""
    return shutil.copytree(fitted, work_directory / "saved")


def find_files_containing(word, *directories):
    """Return the names of the files that contain `word` in any letter case, also inside compressed segments."""
    names = []
    for path in (path for directory in directories for path in Path(directory).rglob("*") if path.is_file()):
        body = b"".join(Segment(path).iterate_body()) if path.suffix == ".segment" else b""
        if word.lower().encode() in (path.read_bytes() + body).lower():
            names.append(path.name)
    return names
