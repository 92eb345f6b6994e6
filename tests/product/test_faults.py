"""Whatever goes wrong, the end is the right result or a clear error, and an earlier result is never lost."""

import itertools
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import topicflow as tf
from tests.product.children import command, resource, run_with_limit, start_forked, wait_for_exit
from topicflow import progress

FILE_CALLS = {"open", "write", "writelines", "fsync", "replace", "unlink", "mkdir"}
MAX_KILL_POINTS = 50


def run_and_kill_at(call_index, action):
    """Do the work, but kill -9 this process at one of its calls on files. Otherwise record how many there were."""
    calls = itertools.count()

    def count_file_calls(_, event, function):
        if event == "c_call" and function.__name__ in FILE_CALLS and next(calls) == call_index:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count_file_calls)
    action()
    sys.setprofile(None)
    Path("calls").write_text(str(next(calls)))


def get_answers(directory):
    result = tf.load(directory)
    return result.ids, result.doc_topic.tolist(), [hit.id for hit in result.search("xylograph loan")]


def read_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("job", ["run", "save", "update"])
def test_killed_process_leaves_consistent_result_and_retry_succeeds(job, fitted, news, work_directory):
    other = tf.fit(news, topics=2, threads=1, cache=False)
    action = {
        "run": lambda: tf.fit(news, topics=2, threads=1).save("out"),
        "save": lambda: other.save("out"),
        "update": lambda: tf.update("out", {"doc-5": "a loan for a kayak", "new": "rose hedge"}, threads=1),
    }[job]

    def reset_directories():
        for directory in ("out", "../cache"):
            shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(fitted, "out")

    reset_directories()
    action()  # so that no child has kernels to load
    old, new, files = get_answers(fitted), get_answers("out"), read_files("out")
    reset_directories()
    assert wait_for_exit(start_forked(run_and_kill_at, -1, action)) == 0
    calls, outcomes = int(Path("calls").read_text()), []
    for call_index in sorted({calls - 1, *random.Random(0).sample(range(calls), min(MAX_KILL_POINTS, calls))}):
        reset_directories()
        assert wait_for_exit(start_forked(run_and_kill_at, call_index, action)) == -signal.SIGKILL
        outcomes.append([old, new].index(get_answers("out")))
        action()
        assert get_answers("out") == new
        assert read_files("out").keys() == files.keys()
        assert read_files("out")["doc_topics.csv"] == files["doc_topics.csv"]
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}


@pytest.mark.parametrize("size_limit", [0, 3_000, 10_000, 100_000])
def test_full_disk_is_reported_and_keeps_previous_result(saved, news, size_limit):
    before = read_files(saved)
    status, message = run_with_limit(resource.RLIMIT_FSIZE, size_limit, "fit", news, "--topics", 2, "--out", saved)
    assert status in (1, 2)
    assert "too large" in message
    assert read_files(saved) == before


def test_concurrent_runs_share_cache_and_output_directory(fitted, news, work_directory):
    arguments = "fit", news, "--text", "text", "--id", "id", "--topics", 3, "--out"
    children = [start_forked(command, *arguments, out) for out in ("a", "b", "c", "c")]
    assert list(map(wait_for_exit, children)) == [0] * 4
    assert get_answers("a") == get_answers("b") == get_answers("c") == get_answers(fitted)


READ_ONLY = """
import errno, os, sys

def refuse_writes(event, arguments):
    writes = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and not isinstance(arguments[0], int):
        if not os.path.abspath(arguments[0]).startswith((os.getcwd(), os.devnull)):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), arguments[0])

sys.addaudithook(refuse_writes)
from topicflow.cli import main
main()
"""


def test_fit_succeeds_with_read_only_install_and_home(fitted, news, work_directory):
    """File modes do not bind root, so the process refuses its own writes outside the working directory."""
    environment = {
        **os.environ,
        "TMPDIR": str(work_directory),
        "HOME": str(work_directory.parent),
        "XDG_CACHE_HOME": "",
    }
    del environment["TOPICFLOW_CACHE"]
    arguments = "fit", news, "--text", "text", "--id", "id", "--topics", "3", "--out", "out"
    completed = subprocess.run([sys.executable, "-c", READ_ONLY, *arguments], env=environment, capture_output=True)
    assert completed.returncode == 0, completed.stderr
    assert b"Running without a cache" in completed.stderr
    assert get_answers("out") == get_answers(fitted)


@pytest.mark.parametrize("endless", ["model.sweeps=100000000", "model.use=lda-variational model.passes=100000000"])
def test_interrupt_stops_fit_without_partial_entries(fitted, news, work_directory, run_cli, endless):
    def fit():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tf.Context.progress = lambda *_: Path("started").touch() or progress.show_progress("", 1, "")
        command("fit", news, "--threads", 2, *(f"--set={setting}" for setting in endless.split()))

    tf.fit(news, set={"model.use": "lda-variational"})  # the steps before the model are now cached
    child = start_forked(fit)
    while child.is_alive() and not Path("started").exists():
        time.sleep(0.05)
    time.sleep(0.5)
    os.kill(child.pid, signal.SIGINT)
    assert wait_for_exit(child) == 130
    assert not list(work_directory.parent.rglob(".partial-*"))
    assert run_cli("cache", "verify", "--json").json["removed"] == 0


def test_kernels_pass_bounds_checks(news, work_directory):
    steps = {
        "nearest": {"use": "neighbours", "measure": "hellinger"},
        "copies": {"use": "near-duplicates"},
        "scores": {"use": "evaluate"},
        "sure": {"use": "credible-intervals", "samples": 20},
        "likely": {"use": "probability"},
        "aspects": {"use": "plsi", "topics": 3},
        "process": {"use": "hdp", "sweeps": 20},
        "collapsed": {"use": "lda-variational", "topics": 17},
        "batch": {"use": "lda-variational", "topics": 5, "method": "batch"},
    }
    program = f"""
import topicflow as tf
workflow = tf.standard_workflow({str(news)!r}, 17)
result = tf.run({{"steps": workflow["steps"] | {steps!r}}})
result.save("out")
for topics in (1, 12, 16, 30, 33):  # spare topics take some of these across the edge of a vector
    for trainer in ("lda-gibbs", "lda-variational"):
        tf.train(result["bow"], trainer, topics=topics)
print(result.search("river loan zzzz")[0].id, result.similar("doc-1")[0].id, result.infer(["", "rose"]).shape)
"""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    completed = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert completed.returncode == 0, completed.stderr
    assert completed.stdout.endswith("(2, 5)\n")


def test_progress_bar_shows_rate_and_remaining_time(fitted, news, work_directory):
    def fit():
        sys.stderr = os.fdopen(terminal, "w", 1)
        os.environ |= {"TERM": "xterm", "COLUMNS": "100"}
        command("fit", news, "--set", "model.sweeps=100000000")

    screen, terminal = os.openpty()
    child, output = start_forked(fit), b""
    os.close(terminal)
    try:
        while not re.search(rb"[\d.]+ sweeps/s.*\d:\d\d:\d\d", output[-500:]):
            output += os.read(screen, 500)
            assert len(output) < 1e5
    finally:
        child.kill()
