"""`dmr`, `stm` and `dtm` against each peer, on one thread: held-out perplexity, and the time to reach the peer's.

Every engine is scored from its topics alone, by the same inference; a document gets the topics of its period.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.curves import MARGIN, Curve, Point, get_time_to_goal
from tests.benchmarks.support.harness import Options, Row, Timer, compare_times, filter_available, log_message
from tests.benchmarks.support.peer_trainers import Snapshot
from tests.benchmarks.support.scoring import compute_perplexity
from tests.peers import call_in_gensim

SLOW = True
TOPICS, PERIODS = 20, 10
TARGETS = {"dmr": 10, "stm": 5, "dtm": 10}
CORPORA = {"dmr": ["bbc", "20newsgroups"], "stm": ["bbc", "20newsgroups"], "dtm": ["sotu-tiny", "sotu-sample", "nips"]}
PEER_EFFORTS = {  # the last is the peer's default, or that of its examples
    "dmr": {"tomotopy": [25, 50, 100, 200, 400, 700, 1000], "topica": [100, 300, 1000]},
    "stm": {"topica": [3, 10, 500]},
    "dtm": {"tomotopy": [25, 50, 100, 200, 400, 700, 1000], "topica": [2, 20], "gensim": [1]},
}
OUR_EFFORTS = [{"initial_passes": initial, "passes": passes} for initial, passes in [(1, 1), (2, 2), (4, 3), (8, 5)]]
PASSAGE_LENGTH = 150
SAMPLES = {"sotu-sample": (5, None), "sotu-tiny": (20, 150)}
"""The step between a sample's passages, and its vocabulary limit. gensim's DTM is practical only on the tiny one."""


@dataclass(frozen=True)
class LabeledSplit:
    """A split, and the index of each document's label or period."""

    split: corpora.Split
    train_groups: np.ndarray
    held_out_groups: np.ndarray

    def score_topics(self, topic_word: np.ndarray) -> float:
        """Return the perplexity of topics x words, or of periods x topics x words."""
        if topic_word.ndim == 2:
            return compute_perplexity(topic_word, self.split)
        log_perplexities, token_counts = [], []
        for group in np.unique(self.held_out_groups):
            documents = [self.split.held_out[index] for index in np.flatnonzero(self.held_out_groups == group)]
            part = corpora.Split(self.split.vocabulary, [], documents)
            log_perplexities.append(np.log(compute_perplexity(topic_word[group], part)))
            token_counts.append(sum(len(document) // 2 for document in documents))
        return float(np.exp(np.average(log_perplexities, weights=token_counts)))


def run_benchmark(options: Options) -> Iterator[Row]:
    for stage, names in CORPORA.items():
        for corpus in options.select_corpora(*names):
            data = load_labeled_split(corpus)
            ours = measure_curve(train_ours(stage, data), data)
            for peer in filter_available(PEER_EFFORTS[stage]) if options.peer_seeds else ():
                if peer == "gensim" and corpus != "sotu-tiny":
                    continue
                theirs = measure_curve(train_peer(peer, stage, data), data)
                yield from compare_curves(stage, corpus, ours, peer, theirs)


def compare_curves(stage: str, corpus: str, ours: Curve, peer: str, theirs: Curve) -> Iterator[Row]:
    task, target = f"{stage} with defaults", TARGETS[stage]
    yield Row(f"{task}, perplexity", corpus, ours[-1].perplexity, {peer: theirs[-1].perplexity}, "", 1, True)
    yield compare_times(f"{task}, time", corpus, ours[-1].seconds, {peer: theirs[-1].seconds}, target)
    goal = MARGIN * min(point.perplexity for point in theirs)
    times = get_time_to_goal(goal, ours), {peer: get_time_to_goal(goal, theirs)}
    yield compare_times(f"{stage}, time to within 1% of the peer's best perplexity", corpus, *times, target)


def measure_curve(snapshots: Iterator[Snapshot], data: LabeledSplit) -> Curve:
    return [Point(effort, seconds, data.score_topics(topic_word)) for effort, seconds, topic_word in snapshots]


@cache
def load_labeled_split(name: str) -> LabeledSplit:
    """Hold out a tenth of the documents. Years form equal periods."""
    passage_step, max_words = SAMPLES.get(name, (None, None))
    documents, rng = corpora.load_documents("sotu" if passage_step else name), np.random.default_rng(corpora.SPLIT_SEED)
    if "label" in documents[0]:
        groups = np.unique([document["label"] for document in documents], return_inverse=True)[1]
    else:
        years = np.array([document["year"] for document in documents])
        groups = (years - years.min()) * PERIODS // (np.ptp(years) + 1)
    is_held_out = rng.permutation(len(documents)) < len(documents) // 10
    texts = [corpora.tokenize_text(document["text"]) for document in documents]
    rows = list(zip(texts, groups, is_held_out, strict=True))
    if passage_step:
        rows = [
            (words[start : start + PASSAGE_LENGTH], *rest)
            for words, *rest in rows
            for start in range(0, len(words), PASSAGE_LENGTH * passage_step)
        ]
    frequencies = Counter(word for words, _, is_test in rows if not is_test for word in set(words))
    eligible = sorted((-count, word) for word, count in frequencies.items() if 5 <= count <= len(rows) // 2)
    vocabulary = sorted(known := {word for _, word in eligible[:max_words]})
    rows = [row for row in rows if sum(word in known for word in row[0]) >= 2]
    train, held_out = ([row for row in rows if row[2] == is_test] for is_test in (False, True))
    encoded = [corpora.encode_documents([row[0] for row in part], vocabulary) for part in (train, held_out)]
    split = corpora.Split(vocabulary, encoded[0], list(map(rng.permutation, encoded[1])))
    return LabeledSplit(split, *(np.array([row[1] for row in part]) for part in (train, held_out)))


def train_ours(stage: str, data: LabeledSplit) -> Iterator[Snapshot]:
    """Time a complete call for each effort and for the defaults, after a call that loads the kernels."""
    bow, metadata = tf.Bow.of(data.split.counts), pa.table({"group": data.train_groups})
    corpus = tf.Corpus.of([""] * len(metadata), metadata=metadata)
    options = {"topics": TOPICS, "seed": 1} | ({"time": "group"} if stage == "dtm" else {"formula": "C(group)"})
    tf.call(stage, bow, corpus, threads=1, **options, **OUR_EFFORTS[1])
    for effort in [*OUR_EFFORTS, {}]:
        with Timer() as timer:
            model = tf.call(stage, bow, corpus, threads=1, **options, **effort)
        topic_word = np.array(list(map(model.get_topic_word, model.groups))) if model.groups else model.topic_word
        yield Snapshot(len(model.trace["step"]), timer.seconds, topic_word)


def train_peer(peer: str, stage: str, data: LabeledSplit) -> Iterator[Snapshot]:
    log_message(f"Training {peer}'s {stage}.")
    trainer = {"tomotopy": train_tomotopy, "topica": train_topica, "gensim": train_gensim}[peer]
    for effort, seconds, topic_word, words in trainer(stage, data, PEER_EFFORTS[stage][peer]):
        aligned = data.split.align_columns(np.reshape(topic_word, (-1, len(words))), words)
        yield Snapshot(effort, seconds, aligned.reshape(np.shape(topic_word)))


def train_tomotopy(stage, data, efforts):
    from tomotopy import DMRModel, DTModel

    model, timer = DMRModel(k=TOPICS, seed=1) if stage == "dmr" else DTModel(k=TOPICS, t=PERIODS, seed=1), Timer()
    for words, group in zip(data.split.decode_words(data.split.train), data.train_groups.tolist(), strict=True):
        model.add_doc(words, str(group) if stage == "dmr" else group)
    for sweeps in efforts:
        with timer:
            model.train(sweeps - model.global_step, workers=1)
        if stage == "dmr":
            topic_word = [model.get_topic_word_dist(k) for k in range(TOPICS)]
        else:
            topic_word = [[model.get_topic_word_dist(k, t) for k in range(TOPICS)] for t in range(PERIODS)]
        yield sweeps, timer.seconds, topic_word, list(model.used_vocabs)


def train_topica(stage, data, efforts):
    import topica

    documents, groups = data.split.decode_words(data.split.train), data.train_groups
    covariates = groups.tolist() if stage == "dtm" else np.eye(groups.max() + 1)[groups, 1:]
    for iterations in efforts:
        model = getattr(topica, stage.upper())(TOPICS, seed=1)
        with Timer() as timer:
            model.fit(documents, covariates, iters=iterations, **({} if stage == "dtm" else {"num_threads": 1}))
        topic_word = [model.topic_word(t) for t in range(PERIODS)] if stage == "dtm" else model.topic_word
        yield iterations, timer.seconds, topic_word, list(model.vocabulary)


def train_gensim(stage, data, efforts):
    order = np.argsort(data.train_groups, kind="stable")
    documents = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in data.split.counts[order]]
    sizes, words = np.bincount(data.train_groups).tolist(), data.split.vocabulary
    for iterations in efforts:
        yield iterations, *call_in_gensim(fit_lda_sequence, documents, sizes, len(words), TOPICS, iterations), words


def fit_lda_sequence(documents, sizes, word_count, topic_count, iterations):
    import time

    import numpy as np
    from gensim.models import LdaSeqModel

    start, words = time.process_time(), {word: str(word) for word in range(word_count)}
    limits = {"em_min_iter": min(6, iterations), "em_max_iter": iterations}
    model = LdaSeqModel(documents, sizes, words, num_topics=topic_count, random_state=1, **limits)
    return time.process_time() - start, np.exp([chain.e_log_prob for chain in model.topic_chains]).transpose(2, 0, 1)
