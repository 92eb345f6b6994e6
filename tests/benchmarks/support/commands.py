"""Wall-clock timing of whole processes, for the current code and for the previous release."""

import os
import sys
from pathlib import Path

from tests.benchmarks.support.harness import SINGLE_THREAD_ENVIRONMENT, is_available, measure_seconds
from tests.peers import RELEASE_PYTHON, run_command

EXECUTABLE = Path(sys.executable).with_name("topicflow")


def find_release_executable() -> Path | None:
    """Return the previous release's `topicflow`. For its Python API, use `tests.peers.call_in_interpreter`."""
    return Path(os.environ[RELEASE_PYTHON]).with_name("topicflow") if is_available("release") else None


def measure_command(*command: object, repeats: int = 1, **variables: str) -> float:
    """Return the minimum wall time of a command that may use every core, with `variables` in its environment."""
    environment = {name: value for name, value in os.environ.items() if name not in SINGLE_THREAD_ENVIRONMENT}
    return measure_seconds(lambda: run_command(command, env=environment | variables), repeats=repeats, wall=True)


def build_fit_command(
    source: Path, output_directory: Path, *options: object, executable: Path = EXECUTABLE
) -> list[object]:
    return [executable, "fit", source, "--text", "text", "--id", "id", "--out", output_directory, *options]
