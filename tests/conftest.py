import contextlib
import json
import os
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import topicflow as tf

CORRUPTIONS = [b"", b"\xff", *map(str.encode, [*' \n:-.07%\0²"', "1e99", "9" * 12, "nan"])]


@pytest.fixture(scope="session", autouse=True)
def _use_private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPICFLOW_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def corpora_directory():
    """The directory of real corpora; docs/performance.md gives its layout."""
    if "TOPICFLOW_DATA" not in os.environ:
        pytest.skip("TOPICFLOW_DATA does not name a directory of corpora")
    return Path(os.environ["TOPICFLOW_DATA"])


@pytest.fixture
def run_cli(capsys):
    """Runs the command line in this process, and returns its status, standard output and standard error."""
    from topicflow.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return CliResult(stop.value.code or 0, *capsys.readouterr())

    return run


class CliResult(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def work_directory(tmp_path, monkeypatch):
    """An empty working directory, with a cache of its own."""
    monkeypatch.setenv("TOPICFLOW_CACHE", str(tmp_path / "cache"))
    (directory := tmp_path / "work").mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def read_corrupted_copies():
    """Returns a reader's output for each seeded corruption of a file that does not raise UserError."""

    def read_copies(path, reader):
        original, generator, accepted = path.read_bytes(), random.Random(0), []
        attempts = 200
        for _ in range(attempts):
            content = bytearray(original)
            for _ in range(generator.randint(1, 2)):
                index = generator.randrange(len(content))
                content[index : index + generator.randint(0, 2)] = generator.choice(CORRUPTIONS)
            path.write_bytes(content)
            with contextlib.suppress(tf.UserError):
                accepted.append(reader(path))
        assert 0 < len(accepted) < attempts
        return accepted

    return read_copies


@pytest.fixture(scope="session")
def make_topic_model():
    """Returns a function that builds a model from counts of shape (topics, words) and (rows, topics)."""

    def make(topic_word, vocabulary=None, row_topic=None, alpha=1e-9, beta=0.0):
        topic_word = np.array(topic_word, np.float32)
        row_topic = np.diag(topic_word.sum(1)) if row_topic is None else np.array(row_topic, np.float32)
        return tf.TopicModel(
            rows=tf.Rows.from_ids(tf.Strings.of(map(str, range(len(row_topic))))),
            vocabulary=tf.Strings.of(vocabulary or map(str, range(topic_word.shape[1]))),
            word_counts=tf.Csr.of(topic_word.T),
            row_counts=tf.Csr.of(row_topic),
            alpha=np.full(len(topic_word), alpha),
            beta=beta,
        )

    return make
