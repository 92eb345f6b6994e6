import json
import re
import shutil

import pyarrow as pa
import pytest

import topicflow as tf
from topicflow.testing import sample_corpus


@pytest.fixture(scope="session")
def markup():
    return "</script><script>window.ran=1</script><img src=x onerror=window.ran=1><!-- $data =1+1"


@pytest.fixture(scope="session")
def corpus(markup):
    """Three themes and a private column. The text, id and theme of doc-3 contain markup, and doc-6 is long."""
    sample = sample_corpus(90)
    texts, ids, themes = sample.texts.tolist(), sample.ids.tolist(), sample.metadata["theme"].to_pylist()
    texts[3], ids[3], themes[3] = f"😀😀 river {markup} boat flood", f"doc-3{markup}", markup
    texts[6] = f"A boat on the river. {'And so it was. ' * 400}A lighthouse on the shore. {'So it is. ' * 400}"
    patients = [f"PRIVATE{index % 4}" for index in range(90)]
    return tf.Corpus.of(texts, ids, pa.table({"theme": themes, "year": sample.metadata["year"], "patient": patients}))


@pytest.fixture(scope="session")
def fit_report(corpus):
    """A function that runs the standard workflow with `report_options` and `extra_steps`."""

    def run_workflow(documents=corpus, topic_count=3, extra_steps=None, **report_options):
        workflow = tf.standard_workflow(documents, topic_count)
        workflow["steps"]["report"] |= report_options
        workflow["steps"] |= extra_steps or {}
        return tf.run(workflow)

    return run_workflow


@pytest.fixture(scope="session")
def result_directory(fit_report, markup, tmp_path_factory):
    directory = tmp_path_factory.mktemp("result")
    fit_report(columns=["year", "theme"], title=f"Themes {markup}").save(directory)
    return directory


@pytest.fixture(scope="session")
def river_topic(result_directory):
    return next(topic["topic"] for topic in tf.load(result_directory).topics() if "river" in topic["words"])


@pytest.fixture(scope="session")
def parse_page_data():
    """A function that returns the JSON data embedded in an HTML page."""
    return lambda page: json.loads(re.search('<script type="application/json" id="data">(.*?)</script>', page)[1])


@pytest.fixture
def result_copy(result_directory, tmp_path):
    """A copy of `result_directory` that the test may change."""
    return shutil.copytree(result_directory, tmp_path / "copy")


@pytest.fixture(scope="session")
def create_client():
    """A function that returns a client of the ASGI application, which it calls in-process."""
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    from topicflow_report.server import application

    def create(result, host="127.0.0.1", token=None, client_address="127.0.0.1"):
        return TestClient(application(result, host, token), base_url="http://127.0.0.1", client=(client_address, 1))

    return create
