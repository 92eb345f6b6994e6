"""Each test stores an artifact with one class, and loads it with a later class of the same stored name."""

from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from topicflow.storage.segment import Segment


@pytest.fixture
def load_stored(tmp_path):
    class Original(tf.Artifact, stored_name="example.Scores"):
        values: tf.Array
        scale: float = 1.0

    Segment.write(tmp_path / "scores", Original(values=np.arange(3), scale=10.0), {})
    return lambda: Segment(tmp_path / "scores").load_artifact()


def test_renamed_class_and_field_load_by_stored_names(load_stored):
    class Renamed(tf.Artifact, stored_name="example.Scores"):
        values: tf.Array
        factor: float = tf.stored_field("scale", default=1.0)
        added: int = 7

    assert (type(load_stored()), load_stored().factor, load_stored().added) == (Renamed, 10.0, 7)


def test_undeclared_rename_is_rejected(load_stored):
    class Renamed(tf.Artifact, stored_name="example.Scores"):
        values: tf.Array
        factor: float = 1.0

    with pytest.raises(tf.UserError, match="no field for the stored scale"):
        load_stored()


def test_missing_required_field_is_rejected(load_stored):
    class Extended(tf.Artifact, stored_name="example.Scores"):
        values: tf.Array
        scale: float
        offset: float

    with pytest.raises(tf.UserError, match="lacks field 'offset'"):
        load_stored()


def test_earlier_version_is_migrated_and_later_version_is_rejected(load_stored, tmp_path):
    class Scaled(tf.Artifact, stored_name="example.Scores", version=2):
        scaled: tf.Array

        @classmethod
        def migrate(cls, stored, version):
            return cls(scaled=stored["values"] * stored["scale"])

    assert load_stored().scaled.tolist() == [0, 10, 20]
    Segment.write(tmp_path / "scores", load_stored(), {})
    assert load_stored().scaled.tolist() == [0, 10, 20]

    class Downgraded(tf.Artifact, stored_name="example.Scores"):
        scaled: tf.Array

    with pytest.raises(tf.UserError, match=r"version 2.*upgrade"):
        load_stored()


def test_renamed_stored_option_is_rejected(work_directory):
    source = """
import topicflow as tf

@tf.stage("truncate", per_document=True)
def truncate(corpus: tf.Corpus, *, OPTION: int = 9) -> tf.Corpus:
    return corpus.map_text(lambda text: text[:OPTION])

@tf.hookimpl
def topicflow_stages():
    return [truncate]
"""
    Path("truncating.py").write_text(source.replace("OPTION", "size"))
    steps = {"docs": tf.Corpus.of(["abcdef"]), "short": {"use": "truncate", "size": 2}}
    tf.run({"plugins": ["truncating.py"], "steps": steps}).save("out")
    Path("truncating.py").write_text(source.replace("OPTION", "length"))
    with pytest.raises(tf.UserError, match="option 'size' of stage 'truncate'"):
        tf.load("out", plugins=["truncating.py"]).workflow.replay(["uvwxyz"])["short"]
