from types import SimpleNamespace

import pytest

import topicflow as tf
import topicflow_io


@pytest.fixture(scope="session")
def read_corpus():
    """Return a function that runs the `read` stage and returns its corpus and notices as plain Python values."""

    def run_stage(path, **options):
        ctx = tf.Context()
        corpus = topicflow_io.read(ctx, path=tf.Source(str(path)), **options)
        metadata = {} if corpus.metadata is None else corpus.metadata.to_pydict()
        notes = "\n".join(ctx.notes)
        return SimpleNamespace(ids=list(corpus.ids), texts=list(corpus.texts), metadata=metadata, notes=notes)

    return run_stage


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes bytes or UTF-8 text under `tmp_path` and returns the path."""

    def write_content(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content
