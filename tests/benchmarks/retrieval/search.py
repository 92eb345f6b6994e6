"""Search quality against bm25s, ablations of the default ranker, and query latency."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from statistics import fmean

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import (
    Options,
    Row,
    compare_times,
    compare_to_limit,
    is_available,
    measure_seconds,
)
from topicflow_search import Hybrid, Ranker

SLOW = True
COLLECTIONS = (
    "cranfield",
    "cisi",
    "medline",
    "scifact",
    "nfcorpus",
    "cacm",
    "time",
    "cystic-fibrosis",
    "cosqa",
    "xquad-de",
    "cmrc-zh",
)
MAX_QUERIES = 300
TUNED_WEIGHTS = [
    "passages",
    "coverage",
    "opening",
    "pairs",
    "likelihood",
    "latent",
    "feedback",
    "latent_feedback",
    "neighbours",
]
SAMPLED_SETTINGS, AVERAGED_SETTINGS = 40, 5
ABLATIONS = {
    "the topic model": {"topics": 0, "focus": 0},
    "LSI": {"latent": 0, "latent_feedback": 0},
    "the topic model and LSI": {"topics": 0, "focus": 0, "latent": 0, "latent_feedback": 0},
    "the likelihood": {"likelihood": 0},
    "feedback": {"feedback": 0, "latent_feedback": 0},
    "neighbours": {"neighbours": 0},
    "passages": {"passages": 0},
    "coverage": {"coverage": 0},
    "openings": {"opening": 0},
    "word pairs": {"pairs": 0},
    "burstiness": {"burstiness": 0},
}
RANKERS: dict[str, str | Ranker] = {
    **{name: name for name in ("bm25", "likelihood", "lda-likelihood", "topics")},
    **{f"hybrid without {component}": replace(Hybrid(), **weights) for component, weights in ABLATIONS.items()},
}


def run_benchmark(options: Options) -> Iterator[Row]:
    if names := options.select_corpora(*COLLECTIONS):
        results = {name: tf.fit(build_texts(name), ids=corpora.load_ids(name)) for name in names}
        yield from compare_quality(results)
        if len(names) > 1:
            yield from cross_validate_weights(results)
    for name in options.select_corpora("nips", "sotu"):
        result = tf.fit(corpora.get_path(name), text="text", id="id")
        yield measure_latency(name, result, sample_queries(corpora.load_texts(name), 301), details=True, limit=10)
    for name in options.select_corpora("imdb"):
        yield from compare_speed(name)


def build_texts(name: str) -> list[str]:
    """Return each title and text joined. The titles of xquad-de name the article, not the sentence, and are omitted."""
    documents = corpora.load_documents(name)
    return [f"{'' if name == 'xquad-de' else document.get('title', '')}\n{document['text']}" for document in documents]


@cache
def select_queries(name: str) -> dict[str, str]:
    """Return at most MAX_QUERIES judged queries, taken evenly."""
    queries = list(corpora.load_queries(name).items())
    return dict(queries[index] for index in np.linspace(0, len(queries) - 1, MAX_QUERIES).astype(int))


def compute_ndcg(name: str, rankings: list[list[str]]) -> float:
    judgments = corpora.load_judgments(name)
    return fmean(
        compute_dcg([judgments[query].get(document, 0) for document in ranking])
        / compute_dcg(sorted(judgments[query].values(), reverse=True))
        for query, ranking in zip(select_queries(name), rankings, strict=True)
    )


def compute_dcg(grades: list[int]) -> float:
    """Return the discounted cumulative gain at rank 10, with linear gains as in trec_eval."""
    return sum(grade / np.log2(rank + 1) for rank, grade in enumerate(grades[:10], 1))


def compute_our_ndcg(name: str, result: tf.Result, ranker: str | Ranker | None = None) -> float:
    results = result.search_many(select_queries(name).values(), ranker=ranker)
    return compute_ndcg(name, [[hit.id for hit in hits] for hits in results])


def build_bm25s_search(name: str, documents: list[str]) -> Callable[[list[str]], np.ndarray]:
    """Build a bm25s index and return a function from queries to the ids of their top 10 documents."""
    import bm25s
    import Stemmer

    def tokenize(texts):
        if name.endswith("-zh"):
            return [list(map("".join, pairwise(text))) for text in texts]
        return bm25s.tokenize(texts, stopwords=language, stemmer=Stemmer.Stemmer(language), show_progress=False)

    language, ids = "german" if name.endswith("-de") else "english", corpora.load_ids(name)
    index, names = bm25s.BM25(backend="numba"), np.array(ids)
    index.index(tokenize(documents), show_progress=False)
    return lambda queries: index.retrieve(tokenize(queries), names, k=10, show_progress=False, n_threads=1).documents


def compare_quality(results: dict[str, tf.Result]) -> Iterator[Row]:
    rows = []
    for name, result in results.items():
        peers = {}
        if is_available("bm25s"):
            rankings = build_bm25s_search(name, build_texts(name))([*select_queries(name).values()])
            peers["bm25s"] = compute_ndcg(name, rankings.tolist())
        rows.append(Row("nDCG@10", name, compute_our_ndcg(name, result), peers, target=0.995))
        yield rows[-1]
    mean, corpus = fmean(row.ours for row in rows), f"mean of {len(rows)}"
    yield Row("nDCG@10", corpus, mean, {peer: fmean(row.peers[peer] for row in rows) for peer in peers}, target=1.06)
    for label, ranker in RANKERS.items():
        ndcg = fmean(compute_our_ndcg(name, result, ranker) for name, result in results.items())
        yield Row(f"nDCG@10, {label}", corpus, ndcg, {"hybrid": mean})


def cross_validate_weights(results: dict[str, tf.Result]) -> Iterator[Row]:
    """Score each collection with the geometric mean of the random settings that are best on the other collections."""
    defaults = np.array([getattr(Hybrid(), weight) for weight in TUNED_WEIGHTS])
    exponents = np.random.default_rng(0).uniform(-1, 1, (SAMPLED_SETTINGS, len(defaults)))

    def evaluate(name, exponent):
        ranker = Hybrid(**dict(zip(TUNED_WEIGHTS, defaults * 2**exponent, strict=True)))
        return compute_our_ndcg(name, results[name], ranker)

    scores, held_out = np.array([[evaluate(name, exponent) for name in results] for exponent in exponents]), []
    for column, name in enumerate(results):
        best = np.argsort(-np.delete(scores, column, 1).mean(1))[:AVERAGED_SETTINGS]
        held_out.append(evaluate(name, exponents[best].mean(0)))
        yield Row("nDCG@10, left out of the tuning", name, held_out[-1], {})
    yield Row("nDCG@10, left out of the tuning", f"mean of {len(results)}", fmean(held_out), {})


def sample_queries(documents: list[str], count: int) -> list[str]:
    """Return queries of four words from a random document each, so that they follow the corpus's word frequencies."""
    rng = np.random.default_rng(0)
    words = (corpora.tokenize_text(documents[index]) for index in rng.integers(len(documents), size=count))
    return [" ".join(rng.choice(choices, 4)) for choices in words if choices]


def compare_speed(name: str) -> Iterator[Row]:
    result, documents = tf.fit(corpora.get_path(name), text="text", id="id"), corpora.load_texts(name)
    queries, peers = sample_queries(documents, 5000), {}
    if is_available("bm25s"):
        peers["bm25s"] = measure_seconds(partial(build_bm25s_search(name, documents), queries), repeats=4)
    our_seconds = measure_seconds(partial(result.search_many, queries, ranker="bm25"), repeats=4)
    yield compare_times(f"{len(queries):,} bm25 queries", name, our_seconds, peers, target=4)
    # With k equal to the corpus size, no document can be pruned.
    ranking_pairs = (
        [result.search(query, k, ranker="bm25", details=False)[:10] for k in (10, len(documents))]
        for query in queries[:50]
    )
    yield Row(
        "bm25 top 10 equal to a full ranking's", name, fmean(a == b for a, b in ranking_pairs), {"goal": 1}, target=1
    )
    yield measure_latency(name, result, queries[:301], details=False, limit=3)
    yield measure_latency(name, result, queries[:301], details=True, limit=10)


def measure_latency(name: str, result: tf.Result, queries: list[str], details: bool, limit: float) -> Row:
    result.search(queries[0])
    duration = measure_seconds(partial(search_sequentially, result, queries[1:], details))
    task = "a hybrid query with passages and reasons" if details else "a hybrid query"
    return compare_to_limit(task, name, 1000 * duration / len(queries[1:]), limit, "ms")


def search_sequentially(result: tf.Result, queries: list[str], details: bool) -> None:
    for query in queries:
        result.search(query, details=details)
