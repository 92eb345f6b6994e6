"""Quality as a function of training time. Peers are measured in the same run as topicflow."""

import math
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import Options, log_message
from tests.benchmarks.support.peer_trainers import PEERS, Job, Snapshot
from tests.benchmarks.support.scoring import compute_npmi, compute_perplexity

TOPICS = 100
MARGIN = 1.01
# Runs continue slightly past MARGIN, so that they also reach a goal that is averaged over other seeds.
STOP_MARGIN = 1.005
EFFORTS = {
    "mallet": range(100, 1001, 100),
    "mallet-optimised": [1000],
    "tomotopy": [10, 20, 35, *range(50, 2001, 50)],
    "topica-sparse": [30, 100, 300, 700, 1500],
    "topica-warp": [30, 100, 300, 1000, 2500],
    "topica-cvb0": [5, 12, 20, 30, 45, 70, 110, 170],
    "sklearn-online": range(1, 6),
    "sklearn-batch": range(1, 11),
    "gensim-online": range(1, 6),
    "gensim-batch": range(1, 11),
}


class Point(NamedTuple):
    effort: int
    seconds: float
    perplexity: float
    npmi: float = math.nan


Curve = list[Point]


def build_curve(
    snapshots: Iterable[Snapshot], split: corpora.Split, goal: float = 0, timeout_seconds: float = math.inf
) -> Curve:
    """Score snapshots until one reaches the perplexity `goal` or exceeds `timeout_seconds`."""
    curve = []
    for effort, seconds, topic_word in snapshots:
        curve.append(Point(effort, seconds, compute_perplexity(topic_word, split), compute_npmi(topic_word, split)))
        if curve[-1].perplexity <= goal or seconds > timeout_seconds:
            break
    return curve


def get_time_to_goal(goal: float, curve: Curve) -> float:
    """Return the seconds until the perplexity first reaches `goal`, interpolated in log time, or infinity."""
    if curve[0].perplexity <= goal:
        return curve[0].seconds
    for before, after in pairwise(curve):
        if after.perplexity <= goal:
            fraction = (before.perplexity - goal) / (before.perplexity - after.perplexity)
            return before.seconds * (after.seconds / before.seconds) ** fraction
    return math.inf


def measure_peer_curves(peer: str, corpus: str, options: Options) -> list[Curve]:
    """Return the curves of the first `options.peer_seeds` seeds."""
    return [measure_peer_curve(peer, corpus, seed) for seed in range(1, options.peer_seeds + 1)]


@cache
def measure_peer_curve(peer: str, corpus: str, seed: int) -> Curve:
    """Train a peer. tomotopy and topica stop when they match MALLET's perplexity or exceed its time."""
    log_message(f"Training {peer} on {corpus}, seed {seed}.")
    split = corpora.load_split(corpus)
    snapshots = PEERS[peer](Job(split, TOPICS, EFFORTS[peer], seed))
    if not peer.startswith(("tomotopy", "topica")):
        return build_curve(snapshots, split)
    mallet_curve = measure_peer_curve("mallet", corpus, seed)
    final_perplexity = mallet_curve[-1].perplexity
    return build_curve(
        snapshots,
        split,
        STOP_MARGIN * final_perplexity,
        timeout_seconds=get_time_to_goal(MARGIN * final_perplexity, mallet_curve),
    )
