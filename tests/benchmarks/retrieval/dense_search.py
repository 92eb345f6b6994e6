"""Search and similarity with embeddings, against each of the two rankers that they fuse."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import Options, Row, Timer, compare_times, is_available
from topicflow_embeddings.approximate_search import Partition
from topicflow_search import compute_ranking_metrics

SLOW = True
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
COLLECTIONS = "cranfield", "cisi", "medline", "cacm", "time", "cystic-fibrosis", "cosqa"
MAX_QUERIES = 300
RERANKED_COLLECTIONS, RERANKED_QUERIES = ("cranfield", "medline", "cosqa"), 25


def run_benchmark(options: Options) -> Iterator[Row]:
    if not is_available("sentence_transformers"):
        return
    scores = []
    for name in options.select_corpora(*COLLECTIONS):
        texts = [f"{document.get('title', '')}\n{document['text']}" for document in corpora.load_documents(name)]
        result = tf.fit(texts, ids=corpora.load_ids(name), embed=MODEL)
        scores.append(measure_ndcg(result, name, "fused"))
        for ranker in "hybrid", "dense":
            baseline = measure_ndcg(result, name, ranker)
            yield Row("nDCG@10", name, scores[-1], {ranker: baseline}, target=1 - 0.01 / baseline)
        if name in RERANKED_COLLECTIONS:
            yield from measure_reranking(result, name)
    if len(scores) == len(COLLECTIONS):
        yield Row("nDCG@10", f"mean of {len(scores)}", fmean(scores), {"goal": 0.615}, target=1)
    for name in options.select_corpora("stackoverflow"):
        texts = corpora.load_texts(name)
        yield from measure_approximate_search(
            tf.Corpus.of([text for i, text in enumerate(texts) if i % 100]), texts[::100]
        )
    if options.select_corpora("lee"):
        yield compare_with_ratings()


def sample_queries(name: str, count: int) -> dict[str, str]:
    """Return at most `count` evenly spaced queries."""
    queries = list(corpora.load_queries(name).items())
    return dict(queries[index * len(queries) // min(len(queries), count)] for index in range(min(len(queries), count)))


def measure_ndcg(result: tf.Result, name: str, ranker: str, query_count: int = MAX_QUERIES) -> float:
    sample, judgments = sample_queries(name, query_count), corpora.load_judgments(name)
    return fmean(
        compute_ranking_metrics([hit.id for hit in hits], judgments[query_id], 10)["ndcg@10"]
        for query_id, hits in zip(sample, result.search_many(sample.values(), ranker=ranker), strict=True)
    )


def measure_reranking(result: tf.Result, name: str) -> Iterator[Row]:
    steps = {"docs": result["docs"], "embed": result["embed"], "search": {"use": "search-index"}}
    reranked = tf.run({"steps": steps | {"rerank": {"use": "rerank"}}})
    baseline = measure_ndcg(reranked, name, "fused", RERANKED_QUERIES)
    with Timer() as timer:
        ndcg = measure_ndcg(reranked, name, "rerank", RERANKED_QUERIES)
    yield Row(f"nDCG@10 of rerank, {RERANKED_QUERIES} queries", name, ndcg, {"fused": baseline})
    yield Row("a rerank query", name, 1000 * timer.seconds / RERANKED_QUERIES, {}, "ms")


def measure_approximate_search(corpus: tf.Corpus, queries: list[str]) -> Iterator[Row]:
    """Compare the `dense` top 10 from the approximate index with the exact ones."""
    exact = tf.call("embed", corpus, model=MODEL)
    rankings, seconds = [], []
    for embeddings in exact, exact.replace(partition=Partition.fit(exact.codes)):
        result = tf.run({"steps": {"docs": corpus, "embed": embeddings, "search": {"use": "search-index"}}})
        result.search_many(queries[:1], ranker="dense")
        with Timer() as timer:
            rankings.append([{hit.id for hit in hits} for hits in result.search_many(queries, ranker="dense")])
        seconds.append(timer.seconds)
    recall = fmean(len(expected & actual) / len(expected) for expected, actual in zip(*rankings, strict=True))
    yield Row("recall@10 of the approximate index", "stackoverflow", recall, {})
    yield compare_times(f"{len(queries)} approximate dense queries", "stackoverflow", seconds[1], {"exact": seconds[0]})


def compare_with_ratings() -> Row:
    """Return the Pearson correlation of each measure with the human ratings of pairs of documents."""
    result = tf.fit(corpora.load_texts("lee"), ids=corpora.load_ids("lee"), embed=MODEL)
    _, *lines = (corpora.get_directory("lee") / "similarities.tsv").read_text("utf-8").splitlines()
    pairs, correlations = [line.split("\t") for line in lines], {}
    for measure in "fused", "hybrid", "dense":
        scores = {
            (id, hit.id): hit.score
            for id in {first for first, _, _ in pairs}
            for hit in result.similar(id, len(result.ids), measure=measure, details=False)
        }
        columns = [(scores.get((first, second), 0), float(rating)) for first, second, rating in pairs]
        correlations[measure] = np.corrcoef(columns, rowvar=False)[0, 1]
    return Row("correlation with human similarity ratings", "lee", correlations.pop("fused"), correlations)
