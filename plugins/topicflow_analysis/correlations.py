"""The `topic-correlations` stage."""

import numpy as np
lazy import pyarrow as pa
lazy from scipy.special import stdtrit

import topicflow as tf
from topicflow_analysis.sample import exclude_documents
from topicflow_evaluate import (
    Confidence,
    TopicAnalysis,
    build_table,
    describe_coverage,
    describe_intervals,
    note_cluster_column,
    read_clusters,
)

_BYTES_PER_CELL = 32
_BYTES_PER_PAIR = 160
_BATCH_CELLS = 1 << 19


class Correlations(TopicAnalysis):
    """Pearson correlations between the documents' shares of two topics. The arrays are topics x topics."""

    correlation: tf.Array
    """NaN for a topic whose share is constant."""
    low: tf.Array
    high: tf.Array
    baseline: tf.Array
    """The correlation of unrelated topics with these mean shares, which is negative because shares sum to 1."""
    confidence: float
    coverage: str
    """The sources of uncertainty that the intervals cover."""

    @property
    def table(self) -> pa.Table:
        """A row for each pair of topics, by descending correlation."""
        pairs = np.array(np.triu_indices(len(self.correlation), 1))
        first, second = pairs[:, np.argsort(-self.correlation[*pairs], kind="stable")]
        others = {f"other_{name}": column for name, column in self.build_topic_columns(second).items()}
        values = {name: getattr(self, name)[first, second] for name in ("correlation", "low", "high", "baseline")}
        return build_table(self.build_topic_columns(first) | others | values)

    def format_summary(self) -> str:
        return tf.format_count(len(self.correlation) * (len(self.correlation) - 1) // 2, "pair")


@tf.stage("topic-correlations")
def correlate_topics(
    model: tf.TopicModel,
    ctx: tf.Context,
    corpus: tf.Corpus | None = None,
    *,
    cluster: str | None = None,
    confidence: Confidence = 0.95,
) -> Correlations:
    """Compute the correlation between the shares of each pair of topics, with confidence intervals.

    Args:
        cluster: A column, such as an author, whose documents are not independent of each other.
        confidence: Confidence level of the intervals.
    """
    document_count = len(model.rows.ids)
    size = model.topics * (document_count * _BYTES_PER_CELL + model.topics * _BYTES_PER_PAIR)
    ctx.require_memory(size, "use fewer documents or topics")
    mask = exclude_documents(np.ones(document_count, bool), model.document_lengths == 0, "have no modelled word", ctx)
    if cluster and corpus is None:
        raise tf.UserError("option 'cluster' needs the input 'corpus'")
    clusters = None if corpus is None else read_clusters(corpus, cluster, ctx)
    clusters = np.arange(document_count) if clusters is None else clusters
    documents = np.flatnonzero(mask & (clusters >= 0))
    documents = documents[np.argsort(clusters[documents], kind="stable")]
    _, starts, sizes = np.unique(clusters[documents], return_index=True, return_counts=True)
    if len(sizes) < 4:
        raise tf.UserError(
            f"correlations need at least 4 {'clusters' if cluster else 'documents'}; there are {len(sizes)}"
        )
    scores, means = standardize_shares(model.get_vectors(documents))
    correlation = (scores.T @ scores).clip(-1, 1)
    is_constant = correlation.diagonal() < 0.5
    correlation[is_constant] = correlation[:, is_constant] = np.nan
    variance = _sum_squared_influence(scores, correlation, starts, sizes) * len(sizes) / (len(sizes) - 3)
    inner = correlation.clip(-1 + 1e-12, 1 - 1e-12)
    margin = stdtrit(len(sizes) - 1, (1 + confidence) / 2) * np.sqrt(variance.clip(0)) / (1 - inner**2)
    odds = np.sqrt(means / (1 - means).clip(1e-12))
    coverage = describe_coverage(cluster)
    ctx.note(describe_intervals(confidence, coverage))
    if corpus is not None and cluster is None:
        note_cluster_column(model, corpus, (), ctx)
    return Correlations(
        names=tf.generate_topic_names(model),
        correlation=correlation,
        low=np.tanh(np.arctanh(inner) - margin),
        high=np.tanh(np.arctanh(inner) + margin),
        baseline=-np.outer(odds, odds),
        confidence=confidence,
        coverage=coverage,
    )


def standardize_shares(shares: tf.Array) -> tuple[tf.Array, tf.Array]:
    """Return the centered columns of `shares` at unit length, or zero if they are constant, and their means."""
    means = shares.mean(0)
    norms = np.linalg.norm(centered := shares - means, axis=0)
    centered /= np.where(norms > 1e-10, norms, np.inf)
    return centered, means


def _sum_squared_influence(scores: tf.Array, correlation: tf.Array, starts: tf.Array, sizes: tf.Array) -> tf.Array:
    """Return the delta-method variance of each r: the sum over the clusters of (sum z_i z_j - r (z_i^2 + z_j^2) / 2)^2.

    Args:
        scores: Documents x topics: z, from `standardize_shares`.
        correlation: Topics x topics: r.
        starts: The first document of each cluster.
        sizes: The number of documents of each cluster.
    """
    squares = (singles := scores[starts[sizes == 1]]) ** 2
    cubic, fourth = (squares * singles).T @ singles, np.square(squares).sum(0)
    total = (1 + correlation**2 / 2) * (squares.T @ squares) - correlation * (cubic + cubic.T)
    total += correlation**2 / 4 * (fourth + fourth[:, None])
    for size in np.unique(sizes[sizes > 1]):
        rows = starts[sizes == size, None] + np.arange(size)
        step = max(1, _BATCH_CELLS // total.size)
        for start in range(0, len(rows), step):
            products = (blocks := scores[rows[start : start + step]]).mT @ blocks
            halves = products.diagonal(axis1=1, axis2=2) / 2
            products -= correlation * (halves[:, :, None] + halves[:, None])
            total += np.einsum("gij,gij->ij", products, products)
    return total
