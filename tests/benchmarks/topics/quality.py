"""Time to quality at 100 topics on one thread, and the defaults' quality. A full run updates the docs' figure."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora, trainers
from tests.benchmarks.support.curves import (
    EFFORTS,
    MARGIN,
    TOPICS,
    Curve,
    Point,
    build_curve,
    get_time_to_goal,
    measure_peer_curves,
)
from tests.benchmarks.support.harness import Options, Row, Timer, compare_times, filter_available, is_available
from tests.benchmarks.support.peer_trainers import Job, Snapshot

SLOW = True
FIGURE_PATH = Path(__file__).parents[3] / "docs" / "time-to-quality.png"
TARGET = 15
SAMPLERS = ["mallet", "tomotopy", "topica-sparse", "topica-warp"]
OUR_EFFORTS = {
    "Gibbs": [12, 25, 50, 75, 100, 150, 200, 300, 500, 1000, 2000],
    "plain Gibbs": [12, 25, 50, 100, 200, 400, 800, 1600],
    "collapsed": [2, 3, 4, 5, 6, 8, 12, 20, 40],
    "online": [1, 2, 3, 5, 8, 12, 20, 40],
    "batch": [2, 3, 5, 8, 12, 20, 40],
}


def run_benchmark(options: Options) -> Iterator[Row]:
    peers = filter_available(EFFORTS) if is_available("mallet") else []
    comparisons = []
    for corpus in options.select_corpora("20newsgroups", "nips", "stackoverflow"):
        peer_results = {peer: curves for peer in peers if (curves := measure_peer_curves(peer, corpus, options))}
        if "mallet" not in peer_results:  # it sets the goal
            continue
        comparison = Comparison(corpus, peer_results, options.seeds)
        comparisons.append(comparison)
        yield comparison.compare_to_mallet("Gibbs", SAMPLERS, TARGET)
        yield comparison.compare_to_mallet("plain Gibbs", SAMPLERS, None)
        yield comparison.compare_to_mallet("collapsed", [*SAMPLERS, "topica-cvb0"], TARGET)
        for method in ("online", "batch"):
            yield from comparison.compare_to_variational(method)
        if "mallet-optimised" in peer_results:
            yield from comparison.compare_defaults("lda-gibbs")
            yield from comparison.compare_defaults("lda-variational")
    if comparisons and not options.corpus_names and is_available("matplotlib"):
        plot_curves(comparisons)


def average_final_points(curves: list[Curve]) -> Point:
    return Point(*np.mean([curve[-1] for curve in curves], axis=0))


class Comparison:
    """The curves on one corpus, one for each trainer and seed."""

    def __init__(self, corpus: str, peer_results: dict[str, list[Curve]], seeds: int) -> None:
        self.corpus, self.split, self.seeds = corpus, corpora.load_split(corpus), range(1, seeds + 1)
        self.peer_curves = peer_results
        self.our_curves: dict[str, list[Curve]] = {}
        self.goal = MARGIN * average_final_points(self.peer_curves["mallet"]).perplexity

    def train(self, trainer: str, goal: float) -> None:
        jobs = (Job(self.split, TOPICS, OUR_EFFORTS[trainer], seed) for seed in self.seeds)
        self.our_curves[trainer] = [
            build_curve(trainers.iter_snapshots(trainer, job), self.split, goal) for job in jobs
        ]

    def format_peer(self, peer: str) -> str:
        return f"{peer}, n={len(self.peer_curves[peer])}"

    def compare_to_goal(self, trainer: str, level: str, goal: float, peers: list[str], target: float | None) -> Row:
        """Compare times to `goal`. If a peer reaches it with any seed, its other runs count with their full time."""
        times = {
            self.format_peer(peer): fmean(min(get_time_to_goal(goal, curve), curve[-1].seconds) for curve in curves)
            for peer, curves in self.peer_curves.items()
            if peer in peers and any(get_time_to_goal(goal, curve) < math.inf for curve in curves)
        }
        our_result = fmean(get_time_to_goal(goal, curve) for curve in self.our_curves[trainer])
        return compare_times(
            f"{trainer}, time to perplexity {goal:,.0f} ({level})", self.corpus, our_result, times, target
        )

    def compare_to_mallet(self, trainer: str, peers: list[str], target: float | None) -> Row:
        self.train(trainer, self.goal)
        return self.compare_to_goal(trainer, "MALLET's + 1%", self.goal, peers, target)

    def compare_to_variational(self, method: str) -> Iterator[Row]:
        """Use each peer's minimum perplexity as a goal. It may precede the last pass, because of overfitting."""
        peers = [peer for peer in self.peer_curves if peer.endswith(method)]
        goals = {
            peer: fmean(min(point.perplexity for point in curve) for curve in self.peer_curves[peer]) for peer in peers
        }
        if goals:
            self.train(method, min(goals.values()))
        for peer, goal in goals.items():
            yield self.compare_to_goal(method, f"the best of {peer} in {EFFORTS[peer][-1]} passes", goal, peers, TARGET)

    def compare_defaults(self, stage: str) -> Iterator[Row]:
        our_result = average_final_points(
            [build_curve(self.train_with_defaults(stage, seed), self.split) for seed in self.seeds]
        )
        peer_results, peer = (
            average_final_points(self.peer_curves["mallet-optimised"]),
            self.format_peer("mallet-optimised"),
        )
        task = f"{stage} defaults"
        yield Row(
            f"{task}, perplexity", self.corpus, our_result.perplexity, {peer: peer_results.perplexity}, "", 1, True
        )
        yield Row(f"{task}, NPMI", self.corpus, our_result.npmi, {peer: peer_results.npmi}, target=1)
        yield compare_times(f"{task}, time", self.corpus, our_result.seconds, {peer: peer_results.seconds})

    def train_with_defaults(self, stage: str, seed: int) -> Iterator[Snapshot]:
        with Timer() as timer:
            model = tf.train(self.split.counts, stage, topics=TOPICS, seed=seed, threads=1)
        yield Snapshot(0, timer.seconds, model.topic_word)


def plot_curves(comparisons: list[Comparison]) -> None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    palette = colormaps["tab10"].colors + colormaps["tab20b"].colors[::4]
    colors = dict(zip([*OUR_EFFORTS, *EFFORTS], palette, strict=True))
    figure, lines = Figure((13, 5), layout="constrained"), {}
    for axes, comparison in zip(figure.subplots(1, len(comparisons), squeeze=False)[0], comparisons, strict=True):
        for name, curves in (comparison.our_curves | comparison.peer_curves).items():
            label, style, width = (
                (f"topicflow {name}", "o-", 2.2) if name in comparison.our_curves else (name, ".--", 1)
            )
            _, times, perplexities, _ = zip(*curves[0], strict=True)
            (lines[label],) = axes.plot(times, perplexities, style, color=colors[name], linewidth=width, markersize=4)
        lines["MALLET's 1,000 sweeps + 1%"] = axes.axhline(comparison.goal, color="black", linewidth=0.6)
        axes.set(
            title=comparison.corpus, xscale="log", xlabel="seconds", ylim=(0.9 * comparison.goal, 1.8 * comparison.goal)
        )
    figure.supylabel("held-out perplexity, 100 topics, one thread, seed 1", fontsize="medium")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(FIGURE_PATH, dpi=110)
