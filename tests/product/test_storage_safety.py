"""Durability, compression, and file systems on which a mapped file cannot be deleted."""

import gc
import os
import stat
from pathlib import Path

import numpy as np
import psutil
import pytest

import topicflow as tf
from tests.product.conftest import find_files_containing
from topicflow.engine import runner
from topicflow.results import saving
from topicflow.storage import segment
from topicflow.storage.segment import Segment


@pytest.fixture
def map_all_segments(monkeypatch):
    for module in (segment, saving):
        monkeypatch.setattr(module, "MIN_MAPPED_BYTES", 0)


@pytest.fixture
def windows_rules(monkeypatch, map_all_segments):
    """Deleting or replacing a file that this process has mapped raises PermissionError."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs /proc")

    def refuse_if_mapped(function):
        def guarded(*paths, **options):
            mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
            if os.path.realpath(paths[-1]) in mapped:
                raise PermissionError(13, "the file is in use", paths[-1])
            return function(*paths, **options)

        return guarded

    for name in ("unlink", "replace"):
        monkeypatch.setattr(os, name, refuse_if_mapped(getattr(os, name)))


def test_remove_erases_mapped_files(work_directory, news, windows_rules):
    tf.fit(news, 3, text="text", id="id").save("out")
    gc.collect()
    tf.update("out", remove="doc-5")
    assert find_files_containing("xylograph", "out", "../cache") == []


def test_files_mapped_by_another_result_are_deleted_later(work_directory, news, windows_rules, caplog):
    (earlier := tf.fit(news, 3, text="text", id="id")).save("out")
    loaded = tf.load("out")
    tf.update("out", remove="doc-5")
    assert "will be deleted" in caplog.text
    assert loaded.search("xylograph")[0].id == earlier.search("xylograph")[0].id == "doc-5"
    del earlier, loaded
    gc.collect()
    tf.refit("out")
    assert find_files_containing("xylograph", "out", "../cache") == []


def test_checkpoint_and_corrupt_entry_are_replaced_while_in_use(work_directory, windows_rules, monkeypatch):
    monkeypatch.setattr(runner, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(runner, "MAX_CHECKPOINT_OVERHEAD", np.inf)
    failures = [KeyboardInterrupt]

    @tf.stage("resuming")
    def resume_once(ctx: tf.Context) -> tf.Strings:
        state = ctx.resume() or tf.Strings.of(["halfway"])
        ctx.checkpoint(lambda: state)
        if failures:
            raise failures.pop()
        return state

    workflow = {"steps": {"only": {"use": resume_once}}}
    with pytest.raises(KeyboardInterrupt):
        tf.run(workflow)
    assert list(tf.run(workflow)["only"]) == ["halfway"]
    gc.collect()
    (entry,) = Path("../cache").rglob("*.segment")
    entry.write_bytes(b"?" + entry.read_bytes()[1:])
    assert list(tf.run(workflow)["only"]) == ["halfway"]


@pytest.mark.skipif(os.name != "posix", reason="needs directory descriptors")
def test_directories_are_synced_before_old_segments_are_deleted(saved, monkeypatch):
    events, fsync, unlink = [], os.fsync, os.unlink

    def record_sync(descriptor):
        if stat.S_ISDIR((status := os.fstat(descriptor)).st_mode):
            events.append(status.st_ino)
        fsync(descriptor)

    def record_unlink(path, **options):
        if Path(path).parent.name == "segments" and not Path(path).name.startswith("."):
            events.append("delete")
        unlink(path, **options)

    monkeypatch.setattr(os, "fsync", record_sync)
    monkeypatch.setattr(os, "unlink", record_unlink)
    tf.update(saved, remove="doc-5")
    assert {saved.stat().st_ino, (saved / "segments").stat().st_ino} <= set(events[: events.index("delete")])


@pytest.mark.skipif(os.name != "posix", reason="needs num_fds")
def test_open_result_holds_no_descriptor(fitted, map_all_segments):
    tf.load(fitted).search("river")
    descriptor_count = psutil.Process().num_fds()
    results = [tf.load(fitted) for _ in range(3)]
    assert all(result.search("river") for result in results)
    assert psutil.Process().num_fds() <= descriptor_count


def test_compressed_segment_keeps_digest_and_detects_corruption(tmp_path):
    texts = [f"document {number} " * 50 for number in range(400)]
    plain = Segment.write(tmp_path / "plain", tf.Corpus.of(texts), {})
    plain.copy_to(path := tmp_path / "compressed", compress=True)
    assert path.stat().st_size < plain.size / 4
    assert (Segment(path).digest, Segment(path).load_artifact().texts.tolist()) == (plain.digest, texts)
    content = bytearray(path.read_bytes())
    content[(len(content) - len(Segment(path).footer)) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(tf.CorruptDataError, match="has changed"):
        Segment(path).verify()
