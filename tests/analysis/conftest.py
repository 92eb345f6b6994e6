import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf
from topicflow.testing import sample_corpus


@pytest.fixture(scope="session")
def run_on_counts(make_topic_model):
    """Returns a function that runs a stage on documents x topics counts and metadata columns."""

    def run(stage, row_topic, columns, alpha=1e-9, **options):
        model = make_topic_model(100 * np.eye(np.shape(row_topic)[1]), row_topic=row_topic, alpha=alpha)
        corpus = tf.Corpus.of([""] * len(row_topic), metadata=pa.table(columns))
        return tf.call(stage, model, corpus, **options)

    return run


@pytest.fixture(scope="session")
def analyzed_directory(tmp_path_factory):
    """A saved result on three themes with a step for each analysis, not to be changed."""
    workflow = tf.standard_workflow(sample_corpus(90), 3)
    workflow["steps"] = dict(list(workflow["steps"].items())[:4]) | {
        "effects": {"use": "effects", "formula": "theme + year"},
        "outcome": {"use": "topic-outcome", "outcome": "year"},
        "trends": {"use": "trends", "within": "theme"},
        "wording": {"use": "topic-wording", "min_score": 0},
        "pairs": {"use": "topic-correlations"},
        "tree": {"use": "topic-hierarchy"},
        "quotes": {"use": "topic-quotes"},
    }
    tf.run(workflow).save(directory := tmp_path_factory.mktemp("analysis") / "result")
    return directory
