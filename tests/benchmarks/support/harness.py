"""Table rows, timers, and the selection of corpora and peers."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Self

import psutil

from tests.peers import GENSIM_PYTHON, MALLET, RELEASE_PYTHON

HEADER = "| task | corpus | ours | best peer | ratio | target | met |\n| --- | --- | ---: | --- | ---: | ---: | --- |"
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
EXTERNAL_PEER_VARIABLES = {"gensim": GENSIM_PYTHON, "mallet": MALLET, "release": RELEASE_PYTHON}


@dataclass(frozen=True)
class Options:
    """The command-line options."""

    corpus_names: tuple[str, ...] = ()
    seeds: int = 3
    peer_seeds: int = 1

    def select_corpora(self, *names: str) -> list[str]:
        """Return the `names` that `--corpus` selects, or all of them if it was not given."""
        return [name for name in names if not self.corpus_names or name in self.corpus_names]


@dataclass(frozen=True)
class Row:
    """Our measurement and the peers'. The ratio is relative to the best peer, and above 1 if ours is better."""

    task: str
    corpus: str
    ours: float
    peers: Mapping[str, float]
    unit: str = ""
    target: float | None = None
    lower_is_better: bool = False

    def __str__(self) -> str:
        peer_cell = ratio_cell = target_cell = met_cell = ""
        if self.peers:
            name = (min if self.lower_is_better else max)(self.peers, key=self.peers.__getitem__)
            best = self.peers[name]
            # The second form equals ours / best for positive values, and also orders negative ones, such as NPMI.
            ratio = best / self.ours if self.lower_is_better else 1 + (self.ours - best) / abs(best)
            peer_cell = f"{self.format_value(best)} ({name})"
            ratio_cell = f"{ratio:.3f}x" if ratio < 1.2 else f"{ratio:.1f}x"
            if self.target is not None:
                target_cell, met_cell = f"{self.target:.3g}x", "yes" if ratio >= self.target else "**no**"
        cells = self.task, self.corpus, self.format_value(self.ours), peer_cell, ratio_cell, target_cell, met_cell
        return f"| {' | '.join(cells)} |"

    def format_value(self, value: float) -> str:
        if value == float("inf"):
            return "not reached"
        return f"{value:{',.0f' if value >= 100 else '.3g'}} {self.unit}".strip()


def compare_times(task: str, corpus: str, ours: float, peers: Mapping[str, float], target: float | None = None) -> Row:
    """Return a row of times in seconds. `target` is the required speedup."""
    return Row(task, corpus, ours, peers, "s", target, lower_is_better=True)


def compare_to_limit(task: str, corpus: str, ours: float, limit: float, unit: str = "s") -> Row:
    """Return a row that compares our measurement with an upper limit."""
    return Row(task, corpus, ours, {"limit": limit}, unit, 1, lower_is_better=True)


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its terminated children, which varies less than wall time under load."""
    times = psutil.Process().cpu_times()
    return time.process_time() + times.children_user + times.children_system


class Timer:
    """Accumulates the `seconds` spent inside its `with` blocks: CPU time, or wall time if `wall` is true."""

    def __init__(self, wall: bool = False) -> None:
        self._clock = time.perf_counter if wall else get_cpu_seconds
        self.seconds = 0.0

    def __enter__(self) -> Self:
        self._start_time = self._clock()
        return self

    def __exit__(self, *error: object) -> None:
        self.seconds += self._clock() - self._start_time


def measure_seconds(function: Callable[[], object], *, repeats: int = 1, wall: bool = False) -> float:
    """Return the minimum time of `repeats` calls. Set `wall` if `function` uses several threads."""
    timers = [Timer(wall) for _ in range(repeats)]
    for timer in timers:
        with timer:
            function()
    return min(timer.seconds for timer in timers)


def log_message(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def is_available(peer: str) -> bool:
    """Return whether a peer can run, and log the reason if not. `peer` is MODULE or MODULE-VARIANT."""
    name = peer.partition("-")[0]
    variable = EXTERNAL_PEER_VARIABLES.get(name)
    if os.environ.get(variable) if variable else find_spec(name):
        return True
    log_message(f"Skipping {peer}: {f'{variable} is not set' if variable else f'{name} is not installed'}.")
    return False


def filter_available(peers: Iterable[str]) -> list[str]:
    return [peer for peer in peers if is_available(peer)]
