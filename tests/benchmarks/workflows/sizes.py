"""Wall time of every step and command of the standard workflow, on small, medium and large corpora."""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.benchmarks.support import corpora
from tests.benchmarks.support.commands import EXECUTABLE, build_fit_command, measure_command
from tests.benchmarks.support.harness import Options, is_available
from tests.serving import serve_result

SLOW = True
SIZES = [100, 20_000, 100_000]
HEADER = f"| seconds | {' | '.join(f'{size:,} documents' for size in SIZES)} |\n| --- |{' ---: |' * len(SIZES)}"
QUERY = "a detective story set in Venice"
FIT_SCRIPT = "import sys, topicflow as tf; tf.fit(sys.argv[1], 100).save(sys.argv[2])"

STAGE_SCRIPT = "import json, sys, topicflow as tf; tf.load(sys.argv[1]).then(sys.argv[2], **json.loads(sys.argv[3]))"
STAGE_OPTIONS = {
    "topic-hierarchy": {},
    "effects": {"formula": "section + bs(year, df=4)"},
    "topic-wording": {"by": "section"},
    "report": {"columns": ["year", "section"]},
}


def run_benchmark(options: Options) -> Iterator[str]:
    for corpus in options.select_corpora("imdb"):
        columns = []
        for size in SIZES:
            with tempfile.TemporaryDirectory() as directory:
                columns.append(dict(measure_commands(corpora.load_texts(corpus)[:size], Path(directory))))
        for task in columns[0]:
            yield f"| {task} | {' | '.join(f'{column[task]:.1f}' for column in columns)} |"


def measure_commands(texts: list[str], directory: Path) -> Iterator[tuple[str, float]]:
    source, output_directory = write_documents(texts, directory / "docs.jsonl.gz"), directory / "out"
    fit = build_fit_command(source, output_directory, "--topics", 100)
    steps = json.loads(subprocess.run([*map(str, fit), "--json"], capture_output=True, check=True).stdout)["steps"]
    yield from ((f"step `{step['name']}`", step["seconds"]) for step in steps)
    jobs = {
        "`fit`": build_fit_command(source, directory / "fit", "--topics", 100),
        "`run`": [EXECUTABLE, "run", output_directory / "workflow.yaml", "--out", directory / "run"],
        "`tf.fit` and `save`": [sys.executable, "-c", FIT_SCRIPT, source, directory / "python"],
    }
    for index, (job, command) in enumerate(jobs.items()):
        for state in ("empty cache", "cached"):
            yield f"{job}, {state}", measure_command(*command, TOPICFLOW_CACHE=str(directory / f"cache-{index}"))
    (new_documents := directory / "more.txt").write_text("\n".join(f"{QUERY}, part {part}" for part in range(100)))
    for stage, options in STAGE_OPTIONS.items():
        command = sys.executable, "-c", STAGE_SCRIPT, output_directory, stage, json.dumps(options)
        yield f"`tf.load` and `then('{stage}')`", measure_command(*command, repeats=2)
    if is_available("fastapi"):
        start_time = time.perf_counter()
        with serve_result(output_directory):
            startup_seconds = time.perf_counter() - start_time
        yield "`serve`, until it answers", startup_seconds
    query_commands = {
        "topics": [],
        "quotes": [],
        "infer": [QUERY],
        "search": [QUERY],
        "search --syntax operators": ['"detective story" +set -Venice'],
        "similar": ["7"],
    }
    write_commands = {
        "export": ["doc_topics", directory / "shares.parquet"],
        "plot": ["topics", directory / "topics.png"],
        "edit --rename 0=Mine": [],
        "edit --merge 1,2": [],
        "edit --split 3:2": [],
        "edit --undo": [],
        "refresh": [],
        "update": [new_documents],
        "update --remove 7": [],
        "refit": [],
    }
    for name, arguments in (query_commands | write_commands).items():
        command = EXECUTABLE, *name.split(), output_directory, *arguments
        repeats = 1 + (name in query_commands)
        yield f"`{name}`", measure_command(*command, repeats=repeats, TOPICFLOW_CACHE=str(directory / "cache-0"))


def write_documents(texts: list[str], path: Path) -> Path:
    """Write `texts` as gzipped JSON Lines, with their indices as ids, and with an arbitrary year and section."""
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8") as file:
        for index, text in enumerate(texts):
            record = {"id": str(index), "text": text, "year": 2000 + index % 25, "section": "abc"[index % 3]}
            print(json.dumps(record), file=file)
    return path
