"""Dense term and document vectors, fitted on a sample of bounded size."""

import numpy as np

import topicflow as tf
from topicflow_kernels.matmul import PANEL_WIDTH, multiply_rows
from topicflow_kernels.simd import aligned_zeros
from topicflow_kernels.svd import DocumentTermMatrix, compute_singular_vectors
from topicflow_similarity.quantization import quantize_rows
from topicflow_similarity.row_operations import (
    ColumnCounts,
    compute_row_norms,
    get_local_context,
    invert_indices,
    normalize_l2,
)

LSI_DIMENSIONS = 2 * PANEL_WIDTH
MAX_SAMPLE_DOCUMENTS = 1 << 16
MAX_SAMPLE_ENTRIES = 3 << 20
MAX_SAMPLE_TERMS = 1 << 16
_SAMPLE_BLOCKS = 32
_SHRINKAGE = 10  # a mean over n documents is scaled by n / (n + _SHRINKAGE)
_ITERATIONS = 2  # more iterations oversmooth the contexts


class TfidfSample(DocumentTermMatrix):
    """The TF-IDF rows of a fixed sample of documents, over the terms that occur in at least two of them.

    Attributes:
        terms: The ascending int32 column indices of those terms.
    """

    def __init__(self, tfidf: tf.Csr, ctx: tf.Context) -> None:
        fraction = min(MAX_SAMPLE_DOCUMENTS / max(len(tfidf), 1), MAX_SAMPLE_ENTRIES / max(tfidf.indptr[-1], 1))
        if fraction < 1:
            sampled = np.random.default_rng(0).choice(len(tfidf), 1 + int(fraction * (len(tfidf) - 1)), replace=False)
            blocks = np.array_split(np.sort(sampled), _SAMPLE_BLOCKS)
            tfidf = tf.Csr.concat(get_local_context(ctx).map(tfidf.take, blocks))
        counts = ColumnCounts(tfidf, ctx)
        terms = np.flatnonzero(counts.totals > 1)
        if len(terms) > MAX_SAMPLE_TERMS:
            terms = np.sort(terms[np.argsort(-counts.totals[terms], kind="stable")[:MAX_SAMPLE_TERMS]])
        self.terms = terms.astype(np.int32)
        super().__init__(tfidf, counts.transpose(terms), get_local_context(ctx), invert_indices(terms, tfidf.columns))

    def compute_lsi_vectors(self) -> tf.Array:
        """Return the right singular vectors, with shape (len(terms), LSI_DIMENSIONS)."""
        return compute_singular_vectors(self, LSI_DIMENSIONS, passes=2)


def fit_term_contexts(sample: TfidfSample, lsi_vectors: tf.Array) -> tuple[tf.Array, tf.Array]:
    """Fit a context vector for each term of `sample`.

    The context of a term is the weighted mean m of the vectors of the n documents that contain it, scaled by
    |m| n / (n + 10), so its norm grows with the agreement and the number of those documents. Document vectors start
    as LSI coordinates, and in each iteration become the weighted sum of their terms' contexts.

    Args:
        sample: The documents to fit on.
        lsi_vectors: The result of `sample.compute_lsi_vectors()`.

    Returns:
        The contexts, of shape (len(sample.terms), PANEL_WIDTH), and the center vector for `embed_documents`.
    """
    frequencies, weight_sums = (
        np.diff(sample.by_term.indptr),
        np.add.reduceat(sample.by_term.data, sample.by_term.indptr[:-1]),
    )
    scales = (frequencies / (frequencies + _SHRINKAGE) / weight_sums**2).astype(np.float32)[:, None]
    term_contexts = aligned_zeros((len(sample.terms), PANEL_WIDTH), np.float32)
    document_vectors = aligned_zeros((len(sample.by_document), PANEL_WIDTH), np.float32)

    def update_documents() -> tf.Array:
        """Compute the unit document vectors, and return their shrunken mean, the component that all share."""
        sample.project_to_documents(term_contexts, document_vectors)
        total = sum(sample.map_blocks(_normalize_and_sum, document_vectors), np.zeros(PANEL_WIDTH))
        return (total / (len(document_vectors) + _SHRINKAGE)).astype(np.float32)

    sample.map_blocks(np.copyto, term_contexts, lsi_vectors[:, :PANEL_WIDTH])
    for _ in range(_ITERATIONS):
        sample.map_blocks(_subtract_center, document_vectors, center=update_documents())
        sample.project_to_terms(document_vectors, term_contexts)
        sample.map_blocks(_scale_by_norm, term_contexts, scales)
    return term_contexts, update_documents()


def embed_documents(tfidf: tf.Csr, term_contexts: tf.Array, context_rows: tf.Array, center: tf.Array) -> tf.Array:
    """Return int8 context vectors of shape (len(tfidf), PANEL_WIDTH). A row is zero if none of its terms has a context.

    Args:
        tfidf: Documents x terms.
        term_contexts: From `fit_term_contexts`.
        context_rows: For each column of `tfidf`, its row in `term_contexts`, or -1.
        center: From `fit_term_contexts`.
    """
    vectors = multiply_rows(tfidf, term_contexts, context_rows)
    _subtract_center(normalize_l2(vectors, vectors), center)
    return quantize_rows(vectors)[0]


def _normalize_and_sum(vectors: tf.Array) -> tf.Array:
    return normalize_l2(vectors, vectors).sum(0, dtype=np.float64)


def _subtract_center(vectors: tf.Array, center: tf.Array) -> None:
    """Center the nonzero rows of `vectors`, and scale them to unit length, in place."""
    vectors -= center * (compute_row_norms(vectors) > 0)
    normalize_l2(vectors, vectors)


def _scale_by_norm(vectors: tf.Array, scales: tf.Array) -> None:
    vectors *= compute_row_norms(vectors) * scales
