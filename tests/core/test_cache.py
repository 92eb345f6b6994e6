import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from topicflow.engine import runner


def list_rerun_steps(workflow, **options):
    return [step.name for step in tf.run(workflow, **options).runs if not step.cached]


def get_rerun_reasons(workflow, **options):
    return {step.name: step.summary for step in tf.dry_run(workflow, **options) if not step.cached}


def edit_preserving_stat(name, old, new):
    """Edit a file, keeping its size and modification time."""
    path, before = Path(name), Path(name).stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_changed_option_reruns_only_dependents(toy_workflow):
    assert list_rerun_steps(toy_workflow) == ["docs", "tokens", "bow", "model", "sizes"]
    assert get_rerun_reasons(toy_workflow, set={"model.topics": 4}) == {
        "model": "topics changed from 3 to 4",
        "sizes": "it follows model",
    }
    assert list_rerun_steps(toy_workflow, set={"model.topics": 4}) == ["model", "sizes"]
    assert list_rerun_steps(toy_workflow) == []


def test_edited_corpus_reruns_despite_same_size_and_mtime(toy_workflow):
    tf.run(toy_workflow)
    edit_preserving_stat("docs.txt", "purr", "hiss")
    assert get_rerun_reasons(toy_workflow)["docs"] == "the content of its path changed"
    assert "hiss" in tf.run(toy_workflow).vocabulary


def test_edited_stop_list_reruns_only_dependents(toy_workflow):
    tf.run(toy_workflow)
    edit_preserving_stat("stop.txt", "the", "and")
    assert list_rerun_steps(toy_workflow) == ["tokens", "bow", "model", "sizes"]


@pytest.mark.parametrize("prefix", ["", "lazy "])
def test_edited_helper_module_reruns_plugin(toy_workflow, prefix):
    Path("toy.py").write_text(Path("toy.py").read_text().replace("from toy_helper", f"{prefix}from toy_helper"))
    steps = {"docs": {"use": "read", "path": "docs.txt"}, "tokens": {"use": "split"}}
    workflow = {"plugins": ["toy.py"], "steps": steps}
    tf.run(workflow)
    edit_preserving_stat("toy_helper.py", "lower", "upper")
    assert get_rerun_reasons(workflow) == {"tokens": "its code changed"}
    assert list_rerun_steps(workflow) == ["tokens"]
    assert "CATS" in tf.run(workflow)["tokens"].vocabulary.tolist()


def test_cache_key_ignores_location_and_thread_count(toy_workflow, work_directory):
    tf.run(toy_workflow, threads=1)
    assert (
        list_rerun_steps(shutil.copytree(work_directory, work_directory.with_name("moved")) / toy_workflow, threads=2)
        == []
    )


def test_no_cache_neither_reads_nor_writes(toy_workflow):
    assert len(list_rerun_steps(toy_workflow, cache=False)) == 5
    assert not Path("../cache").exists()


def test_cache_entry_depends_on_nested_stage_code(work_directory):
    Path("outer.py").write_text(
        "import topicflow as tf\n"
        "@tf.stage('outer')\n"
        "def outer(ctx: tf.Context) -> tf.Strings: return ctx.run('inner')\n"
        "@tf.hookimpl\n"
        "def topicflow_stages(): return [outer]\n"
    )
    for word in ("old", "new"):
        Path("inner.py").write_text(
            Path("outer.py")
            .read_text()
            .replace("ctx.run('inner')", f"tf.Strings.of(['{word}'])")
            .replace("outer", "inner")
        )
        result = tf.run({"plugins": ["outer.py", "inner.py"], "steps": {"out": {"use": "outer"}}})
        assert list(result["out"]) == [word]


@pytest.mark.parametrize("corruption", ["cut", "flip", "empty"])
def test_corrupt_cache_file_is_recomputed(toy_workflow, corruption):
    expected = tf.run(toy_workflow).doc_topic.copy()
    for path in [path for path in Path("../cache").rglob("*") if path.is_file() and path.stat().st_size]:
        content = bytearray(path.read_bytes())
        content[len(content) // 7] ^= 4
        path.unlink()
        path.write_bytes({"cut": content[: len(content) // 2], "flip": content, "empty": b""}[corruption])
    assert all(get_rerun_reasons(toy_workflow).values())
    assert np.array_equal(tf.run(toy_workflow).doc_topic, expected)
    assert list_rerun_steps(toy_workflow) == []


def test_interrupted_stage_resumes_from_checkpoint(work_directory, run_cli, monkeypatch):
    monkeypatch.setattr(runner, "CHECKPOINT_INTERVAL_SECONDS", 0)

    @tf.stage("fragile")
    def fragile(ctx: tf.Context) -> tf.Strings:
        if (state := ctx.resume()) is not None:
            return state
        ctx.checkpoint(lambda: tf.Strings.of(["halfway"]))
        raise KeyboardInterrupt

    workflow = {"steps": {"only": {"use": fragile}}}
    with pytest.raises(KeyboardInterrupt):
        tf.run(workflow)
    assert not list(Path("../cache/joblib").rglob("*.segment"))
    assert list(tf.run(workflow)["only"]) == ["halfway"]
    assert run_cli("cache", "--json").json["entries"] == 1


def test_cache_command_shows_verifies_and_prunes(toy_workflow, run_cli):
    tf.run(toy_workflow)
    assert run_cli("cache", "--json").json["entries"] == 5
    corrupt, old, *_ = Path("../cache").rglob("*.segment")
    corrupt.write_bytes(bytes([corrupt.read_bytes()[0] ^ 1]) + corrupt.read_bytes()[1:])
    os.utime(old, (0, 0))
    assert run_cli("cache", "verify", "--json").json["removed"] == 1
    assert run_cli("cache", "prune", "--json").json["removed"] == 1
    assert "3 entries" in run_cli("cache").out
    assert run_cli("cache", "prune", "--max-gb", 0, "--json").json["entries"] == 0


def test_run_continues_without_writable_cache(toy_workflow, monkeypatch, caplog):
    monkeypatch.setenv("TOPICFLOW_CACHE", "docs.txt/cache")
    assert tf.run(toy_workflow).ids == ["a", "b", "c"]
    assert "without a cache" in caplog.text


def test_joblib_backend_stores_only_segments(toy_workflow):
    """The store subclasses a private class of joblib's, so this holds it to what is assumed of it."""
    tf.run(toy_workflow)
    assert {path.name for path in Path("../cache/joblib").rglob("*") if path.is_file()} <= {
        "output.segment",
        ".gitignore",
    }
