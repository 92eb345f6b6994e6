"""Quality of the default similarity measure, and the speed of all-pairs nearest-neighbor search."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import Options, Row, Timer, compare_times, is_available, measure_seconds

SLOW = True
GOALS = {"20newsgroups": 0.80, "stackoverflow": 0.75, "lee": 0.70}
COMPONENT_MEASURES = ("tf-idf", "hellinger")
QUERY_COUNT = 4000
K = 10


def run_benchmark(options: Options) -> Iterator[Row]:
    for name in options.select_corpora(
        "20newsgroups", "stackoverflow", "lee", "bbc", "gnad-de", "thucnews-zh", "knbc-ja"
    ):
        yield from compare_quality(name)
    for name in options.select_corpora("imdb"):
        for topics in (20, 100):
            yield from compare_speed(name, topics)


def fit_similarity_index(name: str, topics: int | None = None) -> tf.Result:
    """Run the standard workflow up to the similarity index. knbc-ja's titles are omitted: they leak its labels."""
    titles = [document.get("title", "") if name != "knbc-ja" else "" for document in corpora.load_documents(name)]
    texts = [f"{title}\n\n{text}".strip() for title, text in zip(titles, corpora.load_texts(name), strict=True)]
    workflow = tf.standard_workflow(texts, topics, ids=corpora.load_ids(name))
    del workflow["steps"]["search"], workflow["steps"]["report"]
    return tf.run(workflow)


def compare_quality(name: str) -> Iterator[Row]:
    task = "correlation with human ratings" if name == "lee" else f"share of the {K} nearest with the same label"
    score = partial(compute_correlation if name == "lee" else compute_label_precision, name, fit_similarity_index(name))
    our_result = score(None)
    if name in GOALS:
        yield Row(task, name, our_result, {"goal": GOALS[name]}, target=1)
    for component in COMPONENT_MEASURES:
        yield Row(task, name, our_result, {f"{component} alone": score(component)})


def compute_label_precision(name: str, result: tf.Result, measure: str | None) -> float:
    """Return the precision at K over a seeded sample of documents. A missing neighbor counts as incorrect."""
    labels = corpora.load_labels(name)
    queries = np.random.default_rng(0).permutation(len(labels))[:QUERY_COUNT].tolist()
    results = result["similar"].similar(queries, result.workflow, k=K, allowed=None, measure=measure, details=False)
    correct = sum(
        labels[hit.document] == labels[query] for query, hits in zip(queries, results, strict=True) for hit in hits
    )
    return correct / (K * len(queries))


def compute_correlation(name: str, result: tf.Result, measure: str | None) -> float:
    lines = (corpora.get_directory(name) / "similarities.tsv").read_text(encoding="utf-8").splitlines()
    ratings = [line.split() for line in lines[1:]]
    scores = {
        (first, hit.id): hit.score
        for first in {first for first, _, _ in ratings}
        for hit in result.similar(first, len(result.ids), measure=measure, details=False)
    }
    return np.corrcoef([(scores.get((a, b), 0), float(rating)) for a, b, rating in ratings], rowvar=False)[0, 1]


def compare_speed(name: str, topics: int) -> Iterator[Row]:
    if not is_available("faiss"):
        return
    import faiss

    result = fit_similarity_index(name, topics)
    result.similar(result.ids[0])
    with Timer() as our_result:
        table = tf.call("neighbours", result["similar"], measure="hellinger", k=K, threads=1).table
    roots = np.sqrt(result.doc_topic).astype(np.float32)
    faiss_index = faiss.IndexFlatIP(topics)
    faiss_index.add(roots)
    with Timer() as peer_timer:
        products, _ = faiss_index.search(roots, K + 1)
    yield compare_times(
        f"every top {K} by Hellinger, {topics} topics",
        name,
        our_result.seconds,
        {"faiss": peer_timer.seconds},
        target=3,
    )

    # Duplicate texts tie, so a neighbor is correct if it is at least as similar as faiss's last one.
    sources, results = (result["docs"].ids.find(table[column].to_pylist()) for column in ("id", "neighbour"))
    correct = np.einsum("ij,ij->i", roots[sources], roots[results]) >= products[sources, K] - 1e-6
    yield Row(f"recall of those, {topics} topics", name, correct.sum() / (K * len(roots)), {"goal": 0.99}, target=1)
    query_seconds = measure_seconds(partial(result.similar, result.ids[1]), repeats=5)
    yield Row(f"one `similar` with its reasons, {topics} topics", name, 1000 * query_seconds, {}, "ms")
