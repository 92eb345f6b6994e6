"""Measures topicflow against its peers and prints the results as Markdown tables.

A benchmark is a file SUBJECT/NAME.py with a function `run_benchmark(options)` that yields table rows. If it sets
`SLOW = True`, it runs only when it or its subject is named. TOPICFLOW_DATA names the directory of corpora.
"""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from tests.benchmarks.support.harness import HEADER, SINGLE_THREAD_ENVIRONMENT, Options


def find_benchmarks() -> list[tuple[str, str]]:
    """Return the subject and name of every benchmark, without importing any."""
    paths = sorted(Path(__file__).parent.glob("*/[a-z]*.py"))
    return [(path.parent.name, path.stem) for path in paths if path.parent.name != "support"]


def main() -> None:
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)  # BLAS reads these when it is loaded
    benchmarks = find_benchmarks()
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        choices=sorted(set().union(*benchmarks)),
        metavar="NAME",
        help="benchmarks or subjects to run (default: all but the slow ones): %(choices)s",
    )
    parser.add_argument("--corpus", action="append", default=[], help="use only this corpus; may be repeated")
    parser.add_argument("--seeds", type=int, default=Options.seeds, help="seeds to average (default: %(default)s)")
    parser.add_argument(
        "--peer-seeds",
        type=int,
        default=Options.peer_seeds,
        help="seeds to train a slow peer on (default: %(default)s)",
    )
    arguments = parser.parse_args()
    options = Options(tuple(arguments.corpus), arguments.seeds, arguments.peer_seeds)

    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ["TOPICFLOW_CACHE"] = cache_directory  # cache hits from an earlier run would distort the times
        for subject, name in benchmarks:
            if arguments.names and {subject, name}.isdisjoint(arguments.names):
                continue
            definitions = vars(import_module(f"tests.benchmarks.{subject}.{name}"))
            if arguments.names or not definitions.get("SLOW"):
                print(f"\n### {name}\n\n{definitions.get('HEADER', HEADER)}", flush=True)
                for row in definitions["run_benchmark"](options):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
