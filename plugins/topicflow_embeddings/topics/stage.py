"""The `embedding-topics` stage."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval
lazy from scipy.sparse import csr_array, diags_array, eye_array
lazy from scipy.special import softmax
lazy from threadpoolctl import threadpool_limits

import topicflow as tf
from topicflow_embeddings.topics.model import Clusters, EmbeddingTopicModel, center_vectors, compute_overlaps
from topicflow_embeddings.vectors import Embeddings
from topicflow_kernels.inference import align_counts
from topicflow_kernels.validation import check_corpus, report_unused_topics
from topicflow_similarity import normalize_l2
lazy from topicflow_embeddings.topics.clustering import (
    Features,
    compute_keyword_weights,
    find_centroids,
    weight_keywords,
)

_MAX_TRAINING_ROWS = 50_000
_MIN_LANGUAGE_ROWS = 20  # the mean of fewer rows reflects their subjects more than their language
_MEDIAN_MAIN_SHARE = 0.9
_CONCENTRATIONS = np.geomspace(1, 2000, 60)
_CALIBRATION_ROWS = 1000
_ALPHA_SUM = 0.1
_BETA = 0.01
_WORD_ITERATIONS = 2
_SHARD_CELLS = 1 << 22


def _infer_topics(
    model: EmbeddingTopicModel, bow: tf.Bow, embeddings: Embeddings, ctx: tf.Context
) -> EmbeddingTopicModel:
    counts = align_counts(model, bow, ctx)
    shares = model.clusters.compute_shares(counts, compute_overlaps(bow.rows, embeddings), embeddings)
    row_counts = _scale_to_counts(shares, model.cluster_topics, counts)
    assignments = _assign_tokens(model, counts, row_counts) if counts is bow.counts else None
    return model.replace(rows=bow.rows, row_counts=row_counts, assignments=assignments)


@tf.stage("embedding-topics", apply=_infer_topics, role="embedded-model")
def train_embedding_topics(
    bow: tf.Bow,
    embeddings: Embeddings,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    *,
    topics: tf.TopicCount = 20,
    word_weight: Annotated[float, Interval(ge=0, le=10)] | Literal["auto"] = "auto",
    seed: tf.Seed = 0,
) -> EmbeddingTopicModel:
    """Find topics as clusters of embeddings and keywords. It suits short texts, and corpora in several languages.

    Args:
        topics: Number of topics.
        word_weight: The weight of shared keywords beside the embeddings. `auto` is 1, or 0 if the corpus has several
            languages, which words would separate. With 0, the language is also removed from the embeddings.
        seed: Random seed.
    """
    check_corpus(bow, topics, ctx)
    tokens = pipeline.find_artifact(tf.Tokens)
    learned = {} if tokens is None else tokens.learned
    if word_weight == "auto":
        word_weight = 0 if len(learned.get("languages", ())) > 1 else 1
    languages = learned.get("document_languages", ())
    is_cross_lingual = word_weight == 0 and len(languages) == len(bow.rows.ids)
    row_languages = languages[bow.rows.document] if is_cross_lingual else np.full(len(bow.rows), -1)
    ctx.require_memory(topics * (16 * len(bow.vocabulary) + 12 * _MAX_TRAINING_ROWS), "lower `topics`")
    overlaps = compute_overlaps(bow.rows, embeddings)
    clusters = _fit_clusters(
        bow.counts, overlaps, embeddings, row_languages, topics, word_weight, np.random.default_rng(seed)
    )
    cluster_topics = tf.Csr.of(eye_array(len(clusters.vector_centroids), topics, dtype=np.float32))
    row_counts = _scale_to_counts(clusters.compute_shares(bow.counts, overlaps, embeddings), cluster_topics, bow.counts)
    model = EmbeddingTopicModel(
        rows=bow.rows,
        vocabulary=bow.vocabulary,
        word_counts=_count_topic_words(bow.counts, row_counts),
        row_counts=row_counts,
        alpha=np.full(topics, _ALPHA_SUM / topics),
        beta=_BETA,
        learned={"word_weight": word_weight},
        clusters=clusters,
        cluster_topics=cluster_topics,
    )
    report_unused_topics(model, ctx)
    return model.replace(assignments=_assign_tokens(model, bow.counts, row_counts))


def _fit_clusters(
    counts: tf.Csr,
    overlaps: csr_array,
    embeddings: Embeddings,
    row_languages: tf.Array,
    cluster_count: int,
    word_weight: float,
    rng: np.random.Generator,
) -> Clusters:
    rows = np.sort(rng.permutation(np.flatnonzero(np.diff(overlaps.indptr)))[:_MAX_TRAINING_ROWS])
    passages = np.unique(overlaps[rows].indices)
    vectors = normalize_l2(overlaps[rows][:, passages] @ embeddings.get_passage_vectors(passages))
    center, row_words = vectors.mean(0), counts.take(rows).matrix
    language_axes = _find_language_axes(vectors, row_languages[rows])
    vectors = center_vectors(vectors, center, language_axes)
    keyword_weights = word_weight * compute_keyword_weights(vectors, row_words, cluster_count)
    points = Features(vectors, weight_keywords(row_words, keyword_weights)).normalize()
    with threadpool_limits(1):  # the rounding of BLAS and of k-means depends on their number of threads
        centroids = find_centroids(points, cluster_count, rng)
        cosines = points.take(rng.permutation(len(rows))[:_CALIBRATION_ROWS]).compute_dot_products(centroids)
    return Clusters(
        center=center,
        keyword_weights=keyword_weights,
        vector_centroids=centroids.vectors,
        keyword_centroids=tf.Csr.of(centroids.keywords),
        concentration=_calibrate_concentration(cosines),
        language_axes=language_axes,
    )


def _find_language_axes(vectors: tf.Array, languages: tf.Array) -> tf.Array | None:
    """Return a basis of the differences between the languages' mean vectors. A language of -1 is unknown."""
    frequent = np.flatnonzero(np.bincount(languages[languages >= 0]) >= _MIN_LANGUAGE_ROWS)
    if len(frequent) < 2:
        return None
    means = np.array([vectors[languages == language].mean(0) for language in frequent])
    return np.ascontiguousarray(np.linalg.qr((means[1:] - means[0]).T).Q.T)


def _calibrate_concentration(cosines: tf.Array) -> float:
    """Return the lowest concentration at which the median row has `_MEDIAN_MAIN_SHARE` in its nearest cluster."""
    main_shares = [np.median(softmax(value * cosines, axis=1).max(1)) for value in _CONCENTRATIONS[:-1]]
    return float(_CONCENTRATIONS[np.searchsorted(main_shares, _MEDIAN_MAIN_SHARE)])


def _scale_to_counts(shares: tf.Csr, cluster_topics: tf.Csr, counts: tf.Csr) -> tf.Csr:
    """Return rows x topics: the tokens of each row, or one if it has none, divided by its cluster `shares`."""
    lengths = np.maximum(counts.sum_rows(), 1).astype(np.float32)
    return tf.Csr.of(diags_array(lengths) @ shares.matrix @ cluster_topics.matrix)


def _count_topic_words(counts: tf.Csr, row_counts: tf.Csr) -> tf.Csr:
    """Return vocabulary x topics, by EM with fixed theta: p(k | row r, word w) is proportional to theta_rk phi_kw."""
    phi = np.ones((counts.columns, row_counts.columns), np.float32)
    for _ in range(1 + _WORD_ITERATIONS):
        word_counts = np.zeros_like(phi)
        for shard, theta in _iterate_entry_weights(counts, row_counts):
            posteriors = theta * phi[shard.indices]
            scales = shard.data / np.maximum(posteriors.sum(1), 1e-30)
            words, entry_words = np.unique(shard.indices, return_inverse=True)
            entries = csr_array((scales, (entry_words, np.arange(len(scales)))), (len(words), len(scales)))
            word_counts[words] += entries @ posteriors
        phi = (word_counts + _BETA) / (word_counts.sum(0) + _BETA * len(phi))
    word_counts[word_counts < np.minimum(_BETA, word_counts.max(1, keepdims=True))] = 0
    return tf.Csr.of(word_counts)


def _assign_tokens(model: tf.TopicModel, counts: tf.Csr, row_counts: tf.Csr) -> tf.Array | None:
    """Return the most probable topic of each token, or None if `counts` are fractional."""
    if counts.data.dtype.kind == "f":
        return None
    totals = model.topic_totals + model.beta * len(model.vocabulary)
    topics = (
        ((theta + model.alpha) * (model.word_counts.take(shard.indices).dense() + model.beta) / totals).argmax(1)
        for shard, theta in _iterate_entry_weights(counts, row_counts)
    )
    return np.repeat(tf.concatenate(topics, np.uint16), counts.data)


def _iterate_entry_weights(counts: tf.Csr, row_counts: tf.Csr) -> Iterator[tuple[tf.Csr, tf.Array]]:
    """Yield shards of `counts`, each with entries x topics: the topic counts of each entry's row."""
    work = counts.indptr + np.arange(len(counts) + 1)
    for start, stop in tf.compute_shard_bounds(work, _SHARD_CELLS // row_counts.columns):
        shard = counts.slice(start, stop)
        yield shard, row_counts.slice(start, stop).dense(np.float32)[shard.get_entry_rows()]
