"""Selection of the k highest scores in a stream. Ties go to the lower document index.

The heap is a binary min-heap in two arrays of length k, so an inner loop needs only
`if score >= scores[0]: heap_push(scores, documents, score, document)`.
"""

import numpy as np
from numpy.typing import NDArray

import topicflow as tf
from topicflow_kernels.jit import inline, jit

NO_DOCUMENT = -1


def select_top_documents(
    documents: NDArray[np.integer], scores: NDArray[np.floating], k: int
) -> tuple[tf.Array, tf.Array]:
    """Return the `k` highest-scoring documents and their scores, in descending order of score.

    Args:
        documents: Document indices, of shape (candidates,).
        scores: Their scores, of shape (candidates,). Candidates that score -inf or NaN are omitted.
        k: The maximum number of results.

    Returns:
        Documents (int64) and scores (float64), each of shape (at most k,).
    """
    size = min(k, len(scores))
    top_documents, top_scores = np.full(size, NO_DOCUMENT, np.int64), np.full(size, -np.inf)
    if size:
        candidates = np.ascontiguousarray(scores, np.float64), np.ascontiguousarray(documents, np.int64)
        _push_and_sort(top_scores, top_documents, *candidates)
    result_count = np.count_nonzero(top_documents != NO_DOCUMENT)
    return top_documents[:result_count], top_scores[:result_count]


@jit(allocates=False)
def _push_and_sort(top_scores: tf.Array, top_documents: tf.Array, scores: tf.Array, documents: tf.Array) -> None:
    for i in range(len(scores)):
        heap_push(top_scores, top_documents, scores[i], documents[i])
    heap_sort(top_scores, top_documents)


@inline
def heap_clear(scores: NDArray[np.float32], documents: NDArray[np.int64], min_score: np.float32) -> None:
    """Reset the heap, so that it accepts only scores above `min_score`."""
    for i in range(len(scores)):
        scores[i] = min_score
        documents[i] = NO_DOCUMENT


@inline
def heap_push(scores: NDArray[np.float32], documents: NDArray[np.int64], score: float, document: int) -> None:
    """Replace the lowest-ranked entry with (`score`, `document`) if that ranks higher."""
    if _is_worse(scores[0], documents[0], score, document):
        _sift_down(scores, documents, len(scores), score, document)


@inline
def heap_sort(scores: NDArray[np.float32], documents: NDArray[np.int64]) -> None:
    """Sort the heap in place by descending score. Unfilled entries come last and hold NO_DOCUMENT."""
    for size in range(len(scores) - 1, 0, -1):
        score, document = scores[size], documents[size]
        scores[size], documents[size] = scores[0], documents[0]
        _sift_down(scores, documents, size, score, document)


@inline
def _is_worse(score: float, document: int, other_score: float, other_document: int) -> bool:
    return score < other_score or (score == other_score and document > other_document)


@inline
def _sift_down(
    scores: NDArray[np.float32], documents: NDArray[np.int64], size: int, score: float, document: int
) -> None:
    parent, child = 0, 1
    while child < size:
        if child + 1 < size and _is_worse(scores[child + 1], documents[child + 1], scores[child], documents[child]):
            child += 1
        if not _is_worse(scores[child], documents[child], score, document):
            break
        scores[parent], documents[parent] = scores[child], documents[child]
        parent, child = child, 2 * child + 1
    scores[parent], documents[parent] = score, document
