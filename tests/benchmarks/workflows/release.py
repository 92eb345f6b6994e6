"""Wall time of the main commands against the previous release, which TOPICFLOW_RELEASE_PYTHON names."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.benchmarks.support import corpora
from tests.benchmarks.support.commands import EXECUTABLE, build_fit_command, find_release_executable, measure_command
from tests.benchmarks.support.harness import Options, Row, compare_times

SLOW = True


def run_benchmark(options: Options) -> Iterator[Row]:
    if not (release_executable := find_release_executable()):
        return
    for corpus in options.select_corpora("bbc", "20newsgroups"):
        current, release = measure_commands(EXECUTABLE, corpus), measure_commands(release_executable, corpus)
        for task, seconds in current.items():
            yield compare_times(task, corpus, seconds, {"release": release[task]}, target=1)


def measure_commands(executable: Path, corpus: str) -> dict[str, float]:
    """Return each command's minimum time over two runs. The first run may compile kernels or fill the cache."""
    with tempfile.TemporaryDirectory() as directory:
        output_directory, cache_directory = Path(directory, "result"), str(Path(directory, "cache"))
        fit = build_fit_command(corpora.get_path(corpus), output_directory, "--topics", 100, executable=executable)
        commands = {
            "`--help`": [executable, "--help"],
            "`fit`, no cache": [*fit, "--no-cache"],
            "`fit`, cached": fit,
            "`search`": [executable, "search", output_directory, "space shuttle launch"],
            "`infer`": [executable, "infer", output_directory, "space shuttle launch"],
        }
        return {
            task: measure_command(*command, repeats=2, TOPICFLOW_CACHE=cache_directory)
            for task, command in commands.items()
        }
