import contextlib
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings, strategies as st

import topicflow as tf
from topicflow.yaml_files import parse_yaml


def replace_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("use: guess", "use: gues", r"toy.yaml:8: step 'model': unknown stage 'gues'; did you mean 'guess'"),
        ("topics: 3", "topcs: 3", r"toy.yaml:9: .*unknown option 'topcs'; did you mean 'topics'"),
        *(("topics: 3", f"topics: {bad}", "toy.yaml:9: .*'topics' should be") for bad in (0, 2.5, "true", 10**9, "x")),
        *(("topics: 3", f"alpha: {bad}", "toy.yaml:9: .*'alpha' should be") for bad in (0, -1, ".nan", "yes")),
        ("topics: 3", "topics: 3\n    topics: 4", "toy.yaml:10: not valid YAML: found duplicate key"),
        ("    topics: 3", "\ttopics: 3", "toy.yaml:9: .*spaces, not tabs"),
        ("topics: 3", "topics:\xa03\n    seed: 1", "toy.yaml:.*non-breaking spaces"),
        ("docs.txt", "doc.txt", r"toy.yaml:4: .*does not exist.*did you mean 'docs.txt'"),
        (", path: docs.txt", "", "toy.yaml:4: .*needs the option 'path'"),
        ("  bow: {use: count}\n", "", "toy.yaml:6: .*needs a Bow.*count"),
        ("{use: count}", "{use: count, inputs: {tokens: docs}}", "toy.yaml:6: .*must be a Tokens.*makes a Corpus"),
        ("  bow:", "  other: {use: split}\n  bow:", "toy.yaml:7: .*could come from tokens, other"),
        ("version: 1", "version: 2", "toy.yaml:1: .*version 1"),
        ("steps:", "step:", "toy.yaml:3: unknown key 'step'; did you mean 'steps'"),
        ("sizes: {", "../sizes: {", "toy.yaml:10: .*a step's name"),
        ("[toy.py]", "[toy.py, stop.txt]", r"toy.yaml:2: plugin 'stop.txt' failed to load: NameError.*line 1"),
    ],
)
def test_planner_reports_error_with_location(toy_workflow, old, new, message):
    replace_text(toy_workflow, old, new)
    with pytest.raises(tf.UserError, match=message):
        tf.run(toy_workflow)
    assert not Path("../cache").exists()


def test_planner_reports_all_errors(toy_workflow):
    replace_text(toy_workflow, "topics: 3", "topics: 0\n    beta: 1")
    replace_text(toy_workflow, "use: split", "use: spilt")
    with pytest.raises(tf.UserError) as error:
        tf.run(toy_workflow)
    assert [line.split(":")[1] for line in str(error.value).splitlines()] == ["5", "9", "10"]


def test_overrides_apply_and_report_their_target(toy_workflow):
    assert tf.run(toy_workflow, set={"model.topics": 5, "seed": 4})["model"].topics == 5
    with pytest.raises(tf.UserError, match=r"--set model\.topics: .*should be"):
        tf.run(toy_workflow, set={"model.topics": -1})
    with pytest.raises(tf.UserError, match="did you mean 'model'"):
        tf.run(toy_workflow, set={"modle.topics": 1})


def test_override_paths_are_relative_to_working_directory(toy_workflow, monkeypatch):
    monkeypatch.chdir("..")
    assert tf.run("work/toy.yaml").ids == ["a", "b", "c"]
    Path("docs.txt").write_text("z:other words\n")
    assert tf.run("work/toy.yaml", set={"docs.path": "docs.txt"}).ids == ["z"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_workflow_file_accepts_windows_encodings(toy_workflow, encoding):
    toy_workflow.write_text(toy_workflow.read_text().replace("sizes: {", "größe: {"), encoding, newline="\r\n")
    assert "größe" in tf.run(toy_workflow).workflow.steps


@given(st.text(st.characters(categories=["L"]), min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example("晋盔敌凑" * 20, "utf-8")
@settings(derandomize=True, deadline=None, max_examples=60)
def test_parse_yaml_round_trips_any_script(word, encoding):
    assert parse_yaml(f'- name: "{word}"\n'.encode(encoding), "")[0] == {"name": word}


def test_resolver_selects_last_step_of_chain(work_directory):
    @tf.stage("shout", per_document=True)
    def shout(corpus: tf.Corpus) -> tf.Corpus:
        return corpus.map_text(lambda text: text + "!")

    result = tf.run({"steps": {"docs": tf.Corpus.of(["a"]), "one": {"use": shout}, "two": {"use": shout}}})
    assert list(result["two"].texts) == ["a!!"]
    assert list(result.workflow.replay(["b"])["two"].texts) == ["b!!"]


def test_per_document_stage_runs_in_shards(work_directory):
    sizes = []

    @tf.stage("initials", per_document=True)
    def initials(corpus: tf.Corpus) -> tf.Corpus:
        sizes.append(len(corpus))
        return corpus.map_text(lambda text: text[0])

    corpus = tf.Corpus.of(letter * 2_500_000 for letter in "abcd")
    assert list(tf.run({"steps": {"docs": corpus, "short": {"use": initials}}})["short"].texts) == list("abcd")
    assert sizes == [2, 2]


def test_job_rejects_misaligned_vocabularies(toy_workflow):
    result = tf.run(toy_workflow)
    other = result["bow"].replace(vocabulary=result["bow"].vocabulary[::-1])
    steps = {"model": result["model"], "bow": other, "sizes": {"use": "sizes"}}
    with pytest.raises(tf.UserError, match="'model' and 'bow' differ in their vocabulary"):
        tf.run({"plugins": ["toy.py"], "steps": steps})


FRAGMENTS = ["\n", "  ", ": ", "- ", "{", "}", "[", "]", "&x ", "*x", "!!python/object:os.system ", "!!binary ", "<<: "]
FRAGMENTS += [
    "use",
    "inputs",
    "steps",
    "seed",
    "null",
    "1e999",
    "2020-13-45",
    "2020-01-01",
    "0x",
    "'",
    "? ",
    "\0",
    "!t ",
]


@settings(
    derandomize=True,
    max_examples=150,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 8), st.sampled_from(FRAGMENTS)), min_size=1, max_size=3))
def test_fuzzed_workflow_raises_only_user_errors(toy_workflow, changes):
    text = toy_workflow.read_text()
    for index, length, fragment in changes:
        text = text[:index] + fragment + text[index + length :]
    Path("fuzzed.yaml").write_text(text)
    with contextlib.suppress(tf.UserError):
        assert not any(step.cached for step in tf.dry_run("fuzzed.yaml"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs links and pipes")
@pytest.mark.parametrize("location", ["notes", "notes/*"])
def test_source_lists_links_but_not_pipes_or_dangling_links(work_directory, location):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("cats purr")
    Path("notes/b.txt").symlink_to("a.txt")
    Path("notes/c.txt").symlink_to("gone.txt")
    os.mkfifo("notes/d.txt")
    assert [(file.name, file.size) for file in tf.Source(location).list_files()] == [("a.txt", 9), ("b.txt", 9)]


def test_inputs_follow_named_model(toy_workflow):
    steps = {
        "docs": {"use": "lines", "path": "docs.txt"},
        "all": {"use": "split"},
        "few": {"use": "split", "stop": "stop.txt"},
        "all_counts": {"use": "count", "inputs": {"tokens": "all"}},
        "few_counts": {"use": "count", "inputs": {"tokens": "few"}},
        "small": {"use": "guess", "topics": 2, "inputs": {"bow": "few_counts"}},
        "large": {"use": "guess", "topics": 4, "inputs": {"bow": "all_counts"}},
        "sizes": {"use": "sizes", "inputs": {"model": "small"}},
    }
    result = tf.run({"plugins": ["toy.py"], "steps": steps})
    assert result.workflow.steps["sizes"].inputs == {"model": "small", "bow": "few_counts"}
    assert result.workflow.get_upstream("sizes").resolve_step(tf.Tokens) == "few"
    assert result.then("sizes").table.num_rows == 4
    assert result.then("sizes", inputs={"model": "small"}).table.num_rows == 2


@pytest.mark.parametrize(("threads", "expected_thread_count"), [(2, 1), (3, 2)])
def test_independent_steps_run_concurrently_with_enough_threads(toy_workflow, threads, expected_thread_count):
    Path("threads.py").write_text(
        "import threading\nimport topicflow as tf\n"
        "@tf.stage('thread-name', concurrent=True)\n"
        "def get_thread_name(corpus: tf.Corpus, *, copy: int) -> tf.Table:\n"
        "    '''Name the thread.'''\n"
        "    return tf.Table.of({'name': [threading.current_thread().name]})\n"
        "@tf.hookimpl\ndef topicflow_stages(): return [get_thread_name]\n"
    )
    replace_text(toy_workflow, "[toy.py]", "[toy.py, threads.py]")
    steps = "".join(f"  copy{index}: {{use: thread-name, copy: {index}}}\n" for index in range(2))
    toy_workflow.write_text(toy_workflow.read_text() + steps)
    result = tf.run(toy_workflow, threads=threads)
    assert len({result[f"copy{index}"].table["name"][0].as_py() for index in range(2)}) == expected_thread_count
