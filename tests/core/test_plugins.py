import contextlib
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from ruamel.yaml import YAML

import topicflow as tf
from topicflow.testing import check_stage

STAGE = """
import topicflow as tf

@tf.stage("{name}", per_document=True)
def same(corpus: tf.Corpus) -> tf.Corpus:
    return corpus

@tf.hookimpl
def {hook}():
    return [same]
"""


def install_plugin(directory, package, plugin, source):
    (info := directory / f"{package}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[topicflow]\n{plugin} = {package}\n")
    (directory / f"{package}.py").write_text(source)


def test_registry_reports_broken_and_clashing_plugins(tmp_path):
    install_plugin(tmp_path, "crashing", "crashing", "import a_missing_library")
    install_plugin(tmp_path, "misspelt", "misspelt", STAGE.format(name="lost", hook="topicflow_stage"))
    install_plugin(tmp_path, "a_rival", "rival", STAGE.format(name="tokenize", hook="topicflow_stages"))
    install_plugin(tmp_path, "a_namesake", "text", STAGE.format(name="shadow", hook="topicflow_stages"))
    install_plugin(tmp_path, "sound", "sound", STAGE.format(name="fine", hook="topicflow_stages"))
    command = [sys.executable, "-m", "topicflow", "stages"]
    completed = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True, check=True
    )
    output_types = dict(line.split()[:2] for line in completed.stdout.splitlines())
    assert (output_types["fine"], output_types["tokenize"]) == ("Corpus", "Tokens")
    for expected in (
        "'crashing' failed to load: ModuleNotFoundError",
        "'topicflow_stage'",
        "'rival' has a stage 'tokenize'",
        "a_namesake",
    ):
        assert expected in completed.stderr


def test_plugin_loading_imports_no_heavy_library():
    program = "import sys, topicflow as tf; tf.collect('topicflow_stages'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "scipy", "pyarrow", "nltk", "chardet", "pandas", "distributed", "fastapi"} & set(loaded)


def test_invalid_stage_signature_is_reported(work_directory):
    Path("bad.py").write_text(
        STAGE.format(name="bad", hook="topicflow_stages").replace("tf.Corpus)", "tf.Corpus, n: int)")
    )
    with pytest.raises(tf.UserError, match=r"n must be an artifact type; options go after a `\*`"):
        tf.run({"plugins": ["bad.py"], "steps": {"docs": tf.Corpus.of(["a"])}})


def test_run_events_survive_failing_listener(toy_workflow, caplog):
    Path("tracker.py").write_text(
        "import topicflow as tf\n"
        "log = lambda line: print(line, file=open('events', 'a'), flush=True)\n"
        "@tf.hookimpl\n"
        "def topicflow_run_started(workflow): log(workflow['steps']['model']['alpha'])\n"
        "@tf.hookimpl\n"
        "def topicflow_step_finished(name, cached): log(name)\n"
        "@tf.hookimpl\n"
        "def topicflow_run_finished(result, error): log(len(result.ids)); 1 / 0\n"
    )
    toy_workflow.write_text(toy_workflow.read_text().replace("[toy.py]", "[toy.py, tracker.py]"))
    assert tf.run(toy_workflow).ids
    assert Path("events").read_text().split() == ["auto", "docs", "tokens", "bow", "model", "sizes", "3"]
    assert "'tracker.py' failed in topicflow_run_finished" in caplog.text


def test_stage_docs_follow_signature(toy_workflow, run_cli):
    description = run_cli("stages", "guess", "--plugin", "toy.py", "--json").json
    assert (description["summary"], description["inputs"], description["output"]) == (
        "Draw topics at random.",
        {"bow": "Bow"},
        "TopicModel",
    )
    assert [description["options"][0][key] for key in ("type", "default", "description")] == [
        "integer >= 1, <= 10000",
        2,
        "How many to draw.",
    ]
    assert "guess" in run_cli("plugins", "--plugin", "toy.py").out


def test_schema_accepts_template_and_rejects_invalid_option(work_directory, run_cli):
    assert run_cli("init").status == 0
    assert run_cli("init").status == 2
    schema, workflow = run_cli("stages", "--schema").json, YAML().load(Path("workflow.yaml"))
    jsonschema.validate(workflow, schema)
    workflow["steps"]["model"]["topics"] = "many"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(workflow, schema)


def test_plugin_template_passes_its_tests(work_directory, run_cli):
    assert run_cli("init", "--plugin", "tidy-up").status == 0
    completed = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd="tidy-up", capture_output=True, text=True, check=False
    )
    assert "2 passed" in completed.stdout, completed.stdout


def draw_without_seed(corpus: tf.Corpus) -> tf.Corpus:
    return corpus.map_text(lambda text: str(np.random.default_rng().random()))


def reverse_documents(corpus: tf.Corpus) -> tf.Corpus:
    return corpus.take(np.arange(len(corpus))[::-1])


def modify_input(corpus: tf.Corpus) -> tf.Corpus:
    if corpus.texts.offsets.flags.writeable:
        corpus.texts.offsets[1] -= 1
    return corpus.replace(texts=corpus.ids)


def truncate_by_batch_size(corpus: tf.Corpus) -> tf.Corpus:
    return corpus.map_text(lambda text: text[: len(corpus)])


@pytest.mark.parametrize(
    ("function", "failure"),
    [
        (draw_without_seed, "run again"),
        (reverse_documents, "in their order"),
        (modify_input, "changed its input"),
        (truncate_by_batch_size, "alone"),
    ],
)
def test_check_stage_detects_contract_violation(work_directory, function, failure):
    with pytest.raises(AssertionError, match=failure):
        check_stage(tf.stage("faulty", per_document=True)(function))


class Lengths(tf.Artifact):
    ids: tf.Strings
    vectors: tf.Array


class SelectableLengths(Lengths, tf.SupportsTake):
    def get_alignment(self):
        return {"documents": self.ids}

    def take(self, documents):
        return self.replace(ids=self.ids.take(documents), vectors=self.vectors[: len(documents)])


@pytest.mark.parametrize(
    ("artifact_type", "transform", "failure"),
    [
        (Lengths, lambda lengths: lengths, None),
        (Lengths, lambda lengths: lengths - lengths.mean(), "alone and in a batch"),
        (Lengths, lambda lengths: lengths[::-1], "alone and in a batch"),
        (Lengths, lambda lengths: lengths[1:], "5 rows for 6 documents"),
        (SelectableLengths, lambda lengths: lengths, "`take` changes the data"),
    ],
)
def test_check_stage_inspects_custom_artifact(work_directory, artifact_type, transform, failure):
    @tf.stage("lengths", per_document=True)
    def measure_lengths(corpus: tf.Corpus) -> Lengths:
        return artifact_type(ids=corpus.ids, vectors=transform(corpus.texts.byte_lengths[:, None] * 1.0))

    with pytest.raises(AssertionError, match=failure) if failure else contextlib.nullcontext():
        assert len(check_stage(measure_lengths).vectors) == 60


def test_source_digest_invalidates_cache(work_directory):
    Path("database.py").write_text(
        "from pathlib import Path\n"
        "import topicflow as tf\n"
        "@tf.stage('database', source_digest=lambda options: Path('journal').read_text())\n"
        "def read_database() -> tf.Corpus: return tf.Corpus.of([Path('journal').read_text()])\n"
        "@tf.hookimpl\n"
        "def topicflow_stages(): return [read_database]\n"
    )
    for text, is_cached in [("old", False), ("old", True), ("new", False)]:
        Path("journal").write_text(text)
        result = tf.run({"plugins": ["database.py"], "steps": {"docs": {"use": "database"}}})
        assert (result["docs"].texts[0], result.runs[0].cached) == (text, is_cached)
