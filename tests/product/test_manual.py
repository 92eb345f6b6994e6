"""Checks that the manual's examples and the example workflows run, and that its links and reference are current."""

import csv
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import topicflow as tf
from tests.gensim_proxy import import_gensim
from tests.peers import GENSIM_PYTHON, require_peer
from topicflow.testing import sample_corpus

ROOT = Path(__file__).parents[2]
PAGES = sorted(ROOT.glob("docs/*.md"))
CODE_BLOCK = re.compile(r'^```(sh|python|yaml)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """A directory with the files that every page assumes: `news.csv` and its result, `news-topics`."""
    directory, corpus = tmp_path_factory.mktemp("examples"), sample_corpus(90)
    with (directory / "news.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "title", "text", "date", "section"])
        for document_id, text, metadata in zip(corpus.ids, corpus.texts, corpus.metadata.to_pylist(), strict=True):
            writer.writerow(
                [document_id, " ".join(text.split()[1:4]), text, f"{metadata['year']}-06-15", metadata["theme"]]
            )
    tf.fit(directory / "news.csv", topics=3, text="text", id="id").save(directory / "news-topics")
    return directory


@pytest.fixture
def optional_imports(page):
    """Provides gensim and pyLDAvis to the page whose examples use them."""
    if page.name == "embeddings.md":
        pytest.importorskip("sentence_transformers")
    if page.name == "other-tools.md":
        pytest.importorskip("pyLDAvis")
        with import_gensim(require_peer(GENSIM_PYTHON)):
            yield
    else:
        yield


@pytest.mark.usefixtures("optional_imports")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if CODE_BLOCK.search(page.read_text("utf-8"))], ids=lambda path: path.name
)
def test_page_examples_run(page, example_directory, work_directory, run_cli):
    shutil.copytree(example_directory, work_directory, dirs_exist_ok=True)
    site, namespace = str(work_directory / "site"), {}
    environment = os.environ | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        # pip installs into the page's directory and contacts no index. It reads the last setting inverted.
        "PYTHONPATH": site,
        "PIP_TARGET": site,
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "0",
    }
    for index, (language, title, code) in enumerate(CODE_BLOCK.findall(page.read_text("utf-8"))):
        if title or language == "yaml":
            Path(title := title or f"example-{index}.yaml").write_text(code, "utf-8")
        if language == "yaml":
            process = run_cli("run", title, "--out", f"example-{index}")
            assert process.status == 0, code + process.err
        elif language == "sh":
            process = subprocess.run(["bash", "-ec", code], env=environment, capture_output=True, text=True)
            assert process.returncode == 0, code + process.stdout + process.stderr
        elif not title:
            exec(compile(code, f"{page.name}, example {index}", "exec"), namespace)


@pytest.mark.parametrize("workflow", sorted(ROOT.glob("workflows/**/*.yaml")), ids=lambda path: path.name)
def test_example_workflow_runs(workflow, work_directory, run_cli):
    steps = run_cli("run", workflow, "--out", "out", "--json").json["steps"]
    assert list(tf.load("out")) == [step["name"] for step in steps]


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *PAGES], ids=lambda path: path.name)
def test_page_links_resolve(page):
    for file, heading in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.+)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_readme_lists_every_page():
    assert not [page.name for page in PAGES if f"(docs/{page.name})" not in (ROOT / "README.md").read_text("utf-8")]


def test_stage_reference_is_current(run_cli):
    assert (ROOT / "docs/stages.md").read_text("utf-8") == run_cli("stages", "--markdown").out
