"""Exact search for the document pairs whose cosine reaches a threshold, by prefix filtering.

Terms are ordered by ascending document frequency. If t is the first term that x and y share, then
x . y <= |x[t:]| |y[t:]|. So only the prefix of a row in which |x[t:]| >= threshold has to be indexed and looked up:
a few rare terms with short postings (Bayardo, Ma and Srikant 2007; Anastasiu and Karypis 2014).
"""

import numpy as np

import topicflow as tf
from topicflow_kernels.jit import jit
from topicflow_kernels.tfidf import compute_idf, compute_tfidf
from topicflow_similarity.row_operations import ColumnCounts
from topicflow_text import count_document_frequencies, count_mapped_words

_THRESHOLD_TOLERANCE = 1e-6
_DOCUMENTS_PER_TASK = 512


def find_earliest_matches(ctx: tf.Context, tokens: tf.Tokens, threshold: float) -> tuple[tf.Array, tf.Array]:
    """Find, for each document, the earliest one whose TF-IDF cosine with it reaches `threshold`.

    Args:
        ctx: Runs the tasks and reports progress.
        tokens: The search terms of the documents.
        threshold: The minimum cosine.

    Returns:
        The index of each document's match and their cosine, each of shape (document_count,). A document without an
        earlier match has its own index and a cosine of 0.
    """
    threshold -= _THRESHOLD_TOLERANCE
    frequencies = count_document_frequencies(tokens, tokens.offsets, ctx)
    rarest_first = np.argsort(frequencies, kind="stable")
    counts = count_mapped_words(tokens, np.argsort(rarest_first), len(tokens.vocabulary), ctx)
    # Adding 1 to the idf keeps one changed name or number from outweighing all the terms that two texts share.
    rows = compute_tfidf(ctx, counts, 1 + compute_idf(frequencies[rarest_first], len(counts)))
    prefixes = tf.Csr.concat(ctx.map(_extract_prefixes, rows.split_shards(), threshold))
    postings = ColumnCounts(prefixes, ctx).transpose(np.arange(prefixes.columns))
    starts = range(0, len(rows), _DOCUMENTS_PER_TASK)
    matches, scores = tf.ArrayBuilder(np.int64), tf.ArrayBuilder(np.float32)
    with ctx.progress("Comparing", len(rows), "documents") as advance:
        for block_matches, cosines in ctx.map(_match_block, starts, rows, prefixes, postings, threshold):
            matches.append(block_matches)
            scores.append(np.minimum(cosines, 1))
            advance(len(block_matches))
    return matches.finish(), scores.finish()


def _extract_prefixes(rows: tf.Csr, threshold: float) -> tf.Csr:
    """Return the prefix of each row x, with the suffix norm |x[t:]| as the value of term t."""
    cumulative = np.concatenate([[0], np.cumsum(np.square(rows.data, dtype=np.float64))])
    suffix_norms = np.sqrt(cumulative[rows.indptr[1:]][rows.get_entry_rows()] - cumulative[:-1])
    in_prefix = suffix_norms >= threshold
    indptr = tf.compute_offsets(in_prefix)[rows.indptr]
    return rows.replace(indptr=indptr, indices=rows.indices[in_prefix], data=suffix_norms[in_prefix])


def _match_block(
    start: int, rows: tf.Csr, prefixes: tf.Csr, postings: tf.Csr, threshold: float
) -> tuple[tf.Array, tf.Array]:
    matches = np.arange(start, min(start + _DOCUMENTS_PER_TASK, len(rows)))
    scores, last_probe = np.zeros(len(matches)), np.zeros(len(rows), np.int32)
    arrays = tuple((matrix.indptr, matrix.indices, matrix.data) for matrix in (rows, prefixes, postings))
    _probe_prefixes(arrays[0], arrays[1], arrays[2], threshold, np.zeros(rows.columns), last_probe, matches, scores)
    return matches, scores


@jit(allocates=False)
def _probe_prefixes(
    rows: tuple[tf.Array, ...],
    prefixes: tuple[tf.Array, ...],
    postings: tuple[tf.Array, ...],
    threshold: float,
    dense_row: tf.Array,
    last_probe: tf.Array,
    matches: tf.Array,
    scores: tf.Array,
) -> None:
    """Replace each document index in `matches` with the index of its earliest match.

    A postings scan stops at the current match, so a large group of copies does not cost quadratic time.
    `last_probe[y]` is the last document that was compared with y.
    """
    indptr, terms, weights = rows
    prefix_indptr, prefix_terms, x_suffix_norms = prefixes
    posting_indptr, posting_documents, y_suffix_norms = postings
    for query in range(len(matches)):
        x = matches[query]
        for i in range(indptr[x], indptr[x + 1]):
            dense_row[terms[i]] = weights[i]
        for entry in range(prefix_indptr[x], prefix_indptr[x + 1]):
            term = prefix_terms[entry]
            for posting in range(posting_indptr[term], posting_indptr[term + 1]):
                y = posting_documents[posting]
                if y >= matches[query]:
                    break
                if last_probe[y] != x and x_suffix_norms[entry] * y_suffix_norms[posting] >= threshold:
                    # cosine^2 <= 1 - unshared_mass, the squared norm of y on the terms that x lacks.
                    cosine, unshared_mass = 0.0, 0.0
                    for i in range(indptr[y], indptr[y + 1]):
                        cosine += dense_row[terms[i]] * weights[i]
                        unshared_mass += weights[i] ** 2 * (dense_row[terms[i]] == 0)  # branchless
                        if 1 - unshared_mass < threshold**2:
                            break
                    if cosine >= threshold:
                        matches[query], scores[query] = y, cosine
                last_probe[y] = x
        for i in range(indptr[x], indptr[x + 1]):
            dense_row[terms[i]] = 0
