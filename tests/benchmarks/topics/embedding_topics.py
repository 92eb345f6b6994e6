"""Topics from embeddings against BERTopic with the same vectors, and topics that two languages share."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

import topicflow as tf
from tests.benchmarks.support import corpora
from tests.benchmarks.support.harness import Options, Row, Timer, compare_times, is_available

SLOW = True
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOPIC_COUNT = 20
SAMPLE_SIZE = 400


def run_benchmark(options: Options) -> Iterator[Row]:
    if not is_available("sentence_transformers"):
        return
    for name in options.select_corpora("stackoverflow"):
        corpus, labels = tf.Corpus.of(corpora.load_texts(name)), np.array(corpora.load_labels(name))
        embeddings = tf.call("embed", corpus, model=MODEL)
        samples = [np.random.default_rng(seed).permutation(len(corpus))[:SAMPLE_SIZE] for seed in range(options.seeds)]
        for title, subsets, goal in (f"{SAMPLE_SIZE} of {name}", samples, 0.78), (name, [np.arange(len(corpus))], 0.75):
            trials = [run_trial(corpus.take(rows), embeddings.take(rows), labels[rows]) for rows in subsets]
            scores = {engine: fmean(trial[engine][0] for trial in trials) for engine in trials[0]}
            # The minimum excludes the first trial's imports and compilation.
            seconds = {engine: min(trial[engine][1] for trial in trials) for engine in trials[0]}
            our_score, our_seconds = scores.pop("topicflow"), seconds.pop("topicflow")
            yield Row("NMI", title, our_score, {"goal": goal}, target=1)
            for peer, score in scores.items():
                yield Row("NMI", title, our_score, {peer: score}, target=1)
            yield compare_times("training, given the embeddings", title, our_seconds, seconds, target=1)
    if options.select_corpora("bbc", "gnad-de"):
        yield from measure_shared_topic()


def run_trial(corpus: tf.Corpus, embeddings: tf.DocumentVectors, labels: np.ndarray) -> dict[str, tuple[float, float]]:
    """Return each engine's NMI with `labels`, and its CPU seconds, tokenization included."""
    from sklearn.metrics import normalized_mutual_info_score

    steps = {"docs": corpus, "tokens": {"use": "tokenize"}, "bow": {"use": "bag-of-words"}, "embed": embeddings}
    steps["model"] = {"use": "embedding-topics", "topics": TOPIC_COUNT}
    with Timer() as timer:
        topics = tf.run({"steps": steps}, threads=1, cache=False).doc_topic.argmax(1)
    results = {"topicflow": (normalized_mutual_info_score(labels, topics), timer.seconds)}
    for peer in ("BERTopic", "BERTopic with k-means") if is_available("bertopic") else ():
        with Timer() as timer:
            topics = fit_bertopic(corpus.texts.tolist(), embeddings.get_vectors(), use_k_means=peer != "BERTopic")
        results[peer] = normalized_mutual_info_score(labels, topics), timer.seconds
    return results


def fit_bertopic(texts: list[str], vectors: np.ndarray, use_k_means: bool) -> list[int]:
    """Return the topic of each text. BERTopic is told the number of topics, and its outliers are reassigned."""
    from bertopic import BERTopic
    from sklearn.cluster import KMeans

    model = BERTopic(hdbscan_model=KMeans(TOPIC_COUNT)) if use_k_means else BERTopic(nr_topics=TOPIC_COUNT + 1)
    model.language = None  # otherwise it loads an embedding model, which it does not need
    topics, _ = model.fit_transform(texts, vectors)
    return model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors) if -1 in topics else topics


def measure_shared_topic() -> Iterator[Row]:
    """Fit 8 topics to the first 50 words of 250 English and 250 German articles, and compare their sport topics."""
    texts, sport_rows = [], {}
    for index, name in enumerate(["bbc", "gnad-de"]):
        documents = corpora.load_documents(name)
        sample = [documents[row] for row in np.random.default_rng(0).permutation(len(documents))[:250]]
        texts += [" ".join(document["text"].split()[:50]) for document in sample]
        sport_rows[name] = 250 * index + np.flatnonzero([document["label"].lower() == "sport" for document in sample])
    topics = tf.fit(texts, topics=8, embed=True).doc_topic.argmax(1)
    distributions = [np.bincount(topics[rows], minlength=8) / len(rows) for rows in sport_rows.values()]
    yield Row("overlap of the sport articles' topics", "bbc, gnad-de", np.minimum(*distributions).sum(), {})
