import csv
import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

import topicflow as tf
from topicflow.results.manifest import read_manifest, write_manifest


def read_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()
    }


def read_all_outputs(directory):
    result = tf.load(directory, plugins=["toy.py"])
    arrays = (
        result.doc_topic,
        result.topic_word,
        result.infer(["the cats"]),
        result["bow"].counts.data,
        result["tokens"].words,
    )
    return [*(array.tolist() for array in arrays), list(result["docs"].texts), result["sizes"].table]


def test_moved_result_infers_without_original_files(toy_workflow, work_directory):
    result = tf.run(toy_workflow)
    expected = result.infer(["The cats bark"])
    result.save("out")
    for deleted in ("docs.txt", "stop.txt"):
        Path(deleted).unlink()
    shutil.rmtree("../cache")
    moved = tf.load(shutil.move("out", work_directory.parent / "elsewhere"), plugins=["toy.py"])
    assert np.array_equal(moved.infer(["The cats bark"]), expected)
    assert moved.workflow.replay(["the cats"])["tokens"].row(0) == ["cats"]
    moved.save("again")
    assert np.array_equal(tf.load("again", plugins=["toy.py"]).infer(["The cats bark"]), expected)


def test_manifest_records_provenance_without_absolute_paths(toy_workflow, work_directory):
    tf.run(toy_workflow).save("out")
    manifest = read_manifest(Path("out"))
    assert manifest["workflow"]["steps"]["model"] == {
        "use": "guess",
        "inputs": {"bow": "bow"},
        "topics": 3,
        "alpha": "auto",
        "seed": 0,
    }
    assert manifest["versions"]["topicflow"] == tf.__version__
    assert len(manifest["steps"]["docs"]["recipe"]["options"]["path"]["content"]) == 32
    assert not any(os.fsencode(work_directory.parent) in content for content in read_files("out").values())


def test_saved_workflow_reruns_from_cache_without_explicit_inputs(toy_workflow):
    tf.run(toy_workflow).save("out")
    assert all(step.cached for step in tf.run("out/workflow.yaml").runs)
    assert "inputs" not in Path("out/workflow.yaml").read_text()


def test_load_does_not_execute_local_plugin(toy_workflow):
    tf.run(toy_workflow).save("out")
    Path("toy.py").write_text("raise SystemExit('it ran')")
    result = tf.load("out")
    assert result.doc_topic.shape == (3, 3)
    with pytest.raises(tf.UserError, match="--plugin"):
        result.infer(["cats"])


def test_save_keeps_user_files_and_restores_deleted_files(toy_workflow):
    Path("out").mkdir()
    Path("out/sizes.csv").write_text("mine")
    tf.run(toy_workflow).save("out")
    for name in ("topics.csv", "workflow.yaml", "notes.txt"):
        Path("out", name).write_text("# edited")
    tf.run(toy_workflow, set={"model.topics": 4}).save("out")
    Path("out/doc_topics.csv").unlink()
    tf.run(toy_workflow, set={"model.topics": 4}).save("out")
    after = read_files("out")
    assert [after[name] for name in ("sizes.csv", "topics.csv", "workflow.yaml", "notes.txt")] == [
        b"mine",
        *[b"# edited"] * 3,
    ]
    assert after["topics.new.csv"].count(b"\n") == after["sizes.new.csv"].count(b"\n") == 5
    assert b"topic_3" in after["doc_topics.csv"]
    assert sum(name.endswith(".segment") for name in after) == 6  # the old model is gone


def test_failed_save_keeps_previous_result(toy_workflow, monkeypatch):
    tf.run(toy_workflow).save("out")
    before, later, flush = read_files("out"), tf.run(toy_workflow, set={"model.topics": 4}), os.fsync
    for allowed in range(8):
        calls = iter(range(allowed))

        def fail_when_full(file, calls=calls):
            if next(calls, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            flush(file)

        monkeypatch.setattr(os, "fsync", fail_when_full)
        with pytest.raises(OSError, match="No space"):
            later.save("out")
        assert read_files("out") == before


@pytest.mark.parametrize("corruption", ["cut", "flip", "delete"])
def test_corrupt_result_file_is_harmless_or_reported(toy_workflow, corruption):
    tf.run(toy_workflow).save("out")
    expected, refused = read_all_outputs("out"), 0
    for name, content in read_files("out").items():
        for index in range(0, len(content), len(content) // 4 + 1) if corruption == "flip" else [0]:
            shutil.rmtree("copy", ignore_errors=True)
            (path := Path(shutil.copytree("out", "copy"), name)).unlink()
            if corruption != "delete":
                flipped = (
                    content[:index] + bytes(byte ^ 1 for byte in content[index : index + 1]) + content[index + 1 :]
                )
                path.write_bytes(flipped if corruption == "flip" else content[: len(content) // 2])
            try:
                assert read_all_outputs("copy") == expected
            except tf.UserError as error:
                refused += 1
                assert path.name in str(error)  # noqa: PT017
    assert refused >= 7


def test_load_rejects_later_format(toy_workflow):
    tf.run(toy_workflow).save("out")
    manifest = Path("out/topicflow.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(tf.UserError, match=r"format 99.*upgrade"):
        tf.load("out")


def test_untrusted_result_cannot_read_outside_directory(toy_workflow):
    tf.run(toy_workflow).save("out")
    manifest = read_manifest(Path("out"))
    manifest["steps"]["tokens"]["attachments"] = None
    manifest["workflow"]["steps"]["tokens"]["stop"] = str(Path("stop.txt").absolute())
    manifest["files"]["../docs.txt"] = [""]
    write_manifest(Path("out"), manifest)
    with pytest.raises(OSError, match="topicflow-"):  # it looked among its own copies, not at the path
        tf.load("out", plugins=["toy.py"]).infer(["cats"])
    write_manifest(Path("out"), manifest | {"segments": ["../../docs"]})
    with pytest.raises(tf.CorruptDataError, match="not the name of a segment"):
        tf.load("out")
    write_manifest(Path("out"), manifest)
    Path("out/topic_names.yaml").unlink()
    Path("out/topic_names.yaml").symlink_to("../docs.txt")
    with pytest.raises(tf.UserError, match="outside"):
        tf.load("out")


def test_export_escapes_formulas(toy_workflow):
    ids, metadata = ["=1+1", "-5", "007"], pa.table({"@note": ["+cmd|x", None, 'a "b"\nc'], "id": [10**17, 2, 3]})
    steps = {"docs": tf.Corpus.of(["a b", "b c", ""], ids, metadata), "tokens": {"use": "split"}}
    result = tf.run({"plugins": ["toy.py"], "steps": steps | {"bow": {"use": "count"}, "model": {"use": "guess"}}})
    for suffix in ("csv", "xlsx", "parquet"):
        result.export("doc_topics", f"table.{suffix}")
    with Path("table.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "'@note", "id_", "main_topic", "main_topic_name", "topic_0", "topic_1"]
    assert [row[:2] for row in rows] == [["'=1+1", "'+cmd|x"], ["-5", ""], ["007", 'a "b"\nc']]
    assert rows[2][3] == ""  # an empty document has no main topic
    assert np.allclose(np.array([row[-2:] for row in rows], float), result.doc_topic, atol=1e-6)
    cells = openpyxl.load_workbook("table.xlsx").active[2][:3]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=1+1", "s"), ("+cmd|x", "s"), (str(10**17), "s")]
    assert pyarrow.parquet.read_table("table.parquet")["id"].to_pylist() == ids
