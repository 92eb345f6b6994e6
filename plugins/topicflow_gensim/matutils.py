"""Conversions between sparse vectors and matrices, norms, and distances."""

import math
import numbers
from collections.abc import Iterable, Iterator, Set
from typing import Any

import numpy as np
lazy from scipy import sparse as scipy_sparse, special

import topicflow as tf

from .storage.encoding import trust
from .vectors import Corpus, Vector, iter_vectors, read_matrix, split_vector


def argsort(x: Any, topn: int | None = None, reverse: bool = False) -> tf.Array:
    """Return the indices of the `topn` smallest values in order, or the largest if `reverse`. Ties keep their order."""
    keys = -np.asarray(x) if reverse else np.asarray(x)
    if topn is None or not 0 < topn < len(keys):
        return np.argsort(keys, kind="stable")[: None if topn is None else max(topn, 0)]
    candidates = np.flatnonzero(~(keys > np.partition(keys, topn - 1)[topn - 1]))
    return candidates[np.argsort(keys[candidates], kind="stable")[:topn]]


def ismatrix(m: Any) -> bool:
    """Return whether `m` is a 2-d array or a SciPy sparse matrix."""
    return m.ndim == 2 if isinstance(m, np.ndarray) else bool(scipy_sparse.issparse(m))


def isbow(vec: Any) -> bool:
    """Return whether `vec` is empty or starts with an (id, weight) pair."""
    try:
        for feature_id, weight in _to_dense_if_sparse(vec)[:1]:
            int(feature_id), float(weight)
    except TypeError, ValueError:
        return False
    return True


def corpus2csc(
    corpus: Corpus,
    num_terms: int | None = None,
    dtype: Any = np.float64,
    num_docs: int | None = None,
    num_nnz: int | None = None,
    printprogress: int = 0,
) -> Any:
    """Return a `csc_matrix` with a column for each document. `num_nnz` and `printprogress` do not affect it."""
    matrix = read_matrix(corpus, getattr(corpus, "num_terms", None) if num_terms is None else num_terms, dtype)
    if num_docs not in (None, len(matrix)):
        raise ValueError(f"num_docs is {num_docs}, but the corpus has {len(matrix)} documents")
    return scipy_sparse.csc_matrix(matrix.matrix.T, copy=True)


def corpus2dense(corpus: Corpus, num_terms: int, num_docs: int | None = None, dtype: Any = np.float32) -> tf.Array:
    """Return an array of shape (num_terms, documents)."""
    return (
        corpus2csc(corpus, num_terms, np.result_type(dtype, np.float32), num_docs).toarray().astype(dtype, copy=False)
    )


def sparse2full(doc: Iterable[Any], length: int) -> tf.Array:
    """Return a sparse vector as a float32 array of shape (length,)."""
    ids, weights = split_vector(doc)
    dense = np.zeros(length, np.float32)
    dense[ids] = weights
    return dense


def full2sparse(vec: Any, eps: float = 1e-9) -> Vector:
    """Return the entries of a dense vector whose magnitude exceeds `eps`."""
    dense = np.asarray(vec, np.float64)
    ids = np.flatnonzero(np.abs(dense) > eps)
    return list(zip(ids.tolist(), dense[ids], strict=True))


dense2vec = full2sparse


def full2sparse_clipped(vec: Any, topn: int, eps: float = 1e-9) -> Vector:
    """Return the `topn` entries of largest magnitude, in descending order, if it exceeds `eps`."""
    dense = np.asarray(vec, np.float64)
    ids = np.flatnonzero(np.abs(dense) > eps)
    ids = ids[argsort(np.abs(dense[ids]), topn, reverse=True)]
    return list(zip(ids.tolist(), dense[ids], strict=True))


def scipy2sparse(vec: Any, eps: float = 1e-9) -> Vector:
    """Return the entries of a one-row sparse matrix whose magnitude exceeds `eps`."""
    if (row := scipy_sparse.csr_matrix(vec)).shape[0] != 1:
        raise ValueError(f"vec must have one row, but its shape is {row.shape}")
    return [(i, weight) for i, weight in zip(row.indices.tolist(), row.data.tolist(), strict=True) if abs(weight) > eps]


def scipy2scipy_clipped(matrix: Any, topn: int, eps: float = 1e-9) -> Any:
    """Return a `csr_matrix` that keeps each row's `topn` entries of largest magnitude, in descending order."""
    matrix = scipy_sparse.csr_matrix(matrix)
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    order = np.lexsort((matrix.indices, -np.abs(matrix.data), rows))
    kept = order[(np.arange(len(rows)) - matrix.indptr[rows] < topn) & (np.abs(matrix.data[order]) > eps)]
    indptr = np.searchsorted(rows[kept], np.arange(matrix.shape[0] + 1))
    return scipy_sparse.csr_matrix((matrix.data[kept], matrix.indices[kept], indptr), matrix.shape)


def any2sparse(vec: Any, eps: float = 1e-9) -> Vector:
    """Return an array, a one-row sparse matrix or a sequence of pairs as a sparse vector."""
    if isinstance(vec, np.ndarray):
        return full2sparse(vec, eps)
    if scipy_sparse.issparse(vec):
        return scipy2sparse(vec, eps)
    return [(int(feature_id), float(weight)) for feature_id, weight in vec if abs(weight) > eps]


class Dense2Corpus:
    """A corpus whose documents are the columns of `dense`, or its rows."""

    def __init__(self, dense: Any, documents_columns: bool = True) -> None:
        self.dense = dense.T if documents_columns else dense

    def __iter__(self) -> Iterator[Vector]:
        return map(full2sparse, np.asarray(self.dense))

    def __len__(self) -> int:
        return len(self.dense)


class Sparse2Corpus:
    """A corpus whose documents are the columns of the SciPy matrix `sparse`, or its rows."""

    def __init__(self, sparse: Any, documents_columns: bool = True) -> None:
        self.sparse = scipy_sparse.csc_matrix(sparse if documents_columns else sparse.T)

    def __iter__(self) -> Iterator[Vector]:
        return iter_vectors(tf.Csr.of(self.sparse.T))

    def __len__(self) -> int:
        return int(self.sparse.shape[1])

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, numbers.Integral):
            return next(iter(self[[key]]))
        return Sparse2Corpus(self.sparse[:, slice(None) if key is ... else key])


class Scipy2Corpus:
    """A corpus whose documents are the dense or sparse vectors `vecs`."""

    def __init__(self, vecs: Any) -> None:
        self.vecs = vecs

    def __iter__(self) -> Iterator[Vector]:
        return map(any2sparse, self.vecs)

    def __len__(self) -> int:
        return len(self.vecs)


def compute_norm(values: tf.Array, norm: str) -> float:
    """Return the `l1` or `l2` norm of `values`, or for `unique` the number of nonzero values."""
    match norm:
        case "l2":
            return math.sqrt(np.vdot(values, values))
        case "l1":
            return float(np.abs(values).sum())
        case "unique":
            return float(np.count_nonzero(values))
    raise ValueError(f"norm must be 'l1', 'l2' or 'unique'; it is {norm!r}")


def veclen(vec: Iterable[Any]) -> float:
    """Return the Euclidean length of a sparse vector."""
    return math.hypot(*(weight for _, weight in vec))


@trust
def unitvec(vec: Any, norm: str = "l2", return_norm: bool = False) -> Any:
    """Return an array, SciPy matrix or sparse vector divided by its norm. A zero vector has the norm 1."""
    if isinstance(vec, np.ndarray) or (not isinstance(vec, list) and scipy_sparse.issparse(vec)):
        values = vec if isinstance(vec, np.ndarray) else (vec := vec.tocsr()).data
        length = compute_norm(values.astype(np.float64), norm) or 1.0
        scaled = (vec / length).astype(vec.dtype if vec.dtype.kind == "f" else np.float64)
    else:
        ids, weights = split_vector(vec)
        length = compute_norm(weights, norm) or 1.0
        scaled = list(zip(ids.tolist(), (weights / length).tolist(), strict=True))
    return (scaled, length) if return_norm else scaled


def cossim(vec1: Iterable[Any], vec2: Iterable[Any]) -> float:
    """Return the cosine similarity of two sparse vectors, or 0 if either is zero."""
    first, second = dict(vec1), dict(vec2)
    lengths = math.hypot(*first.values()) * math.hypot(*second.values())
    return float(sum(first[i] * second[i] for i in first.keys() & second.keys()) / lengths) if lengths else 0.0


def kullback_leibler(vec1: Any, vec2: Any, num_features: int | None = None) -> float:
    """Return the divergence of `vec2` from `vec1` in nats, after normalizing both."""
    p, q = _align_vectors(vec1, vec2, num_features)
    return special.rel_entr(p / p.sum(), q / q.sum()).sum()


def jensen_shannon(vec1: Any, vec2: Any, num_features: int | None = None) -> float:
    """Return the mean divergence of two distributions from their mean, in nats."""
    p, q = _align_vectors(vec1, vec2, num_features)
    return (kullback_leibler(p, p + q) + kullback_leibler(q, p + q)) / 2


def hellinger(vec1: Any, vec2: Any) -> float:
    """Return the Hellinger distance of two distributions, in [0, 1]."""
    p, q = _align_vectors(vec1, vec2)
    return np.sqrt(np.square(np.sqrt(p) - np.sqrt(q)).sum() / 2)


def jaccard(vec1: Any, vec2: Any) -> float:
    """Return 1 - sum(min(a, b)) / (sum(a) + sum(b)) for sparse vectors, or else the Jaccard distance of two sets."""
    if isbow(vec1) and isbow(vec2):
        p, q = _align_vectors(vec1, vec2)
        return 1 - float(np.minimum(p, q).sum()) / float(p.sum() + q.sum())
    return jaccard_distance(set(vec1), set(vec2))


def jaccard_distance(set1: Set[Any], set2: Set[Any]) -> float:
    """Return 1 - |intersection| / |union|, or 1 if both sets are empty."""
    return 1 - len(set1 & set2) / max(len(set1 | set2), 1)


def dirichlet_expectation(alpha: tf.Array) -> tf.Array:
    """Return E[log theta] for theta ~ Dirichlet(alpha), along the last axis."""
    return (special.digamma(alpha) - special.digamma(alpha.sum(-1, keepdims=True))).astype(alpha.dtype, copy=False)


def logsumexp(x: tf.Array) -> float:
    return special.logsumexp(x)


def mean_absolute_difference(a: tf.Array, b: tf.Array) -> float:
    return np.abs(a - b).mean()


def _to_dense_if_sparse(vec: Any) -> Any:
    if scipy_sparse.issparse(vec):
        return vec.toarray() if vec.shape[-1] else []
    return vec


def _align_vectors(vec1: Any, vec2: Any, length: int | None = None) -> tuple[tf.Array, tf.Array]:
    """Return two sparse or two dense vectors as float64 arrays of equal length."""
    vec1, vec2 = _to_dense_if_sparse(vec1), _to_dense_if_sparse(vec2)
    if not (isbow(vec1) and isbow(vec2)):
        return np.asarray(vec1, np.float64).ravel(), np.asarray(vec2, np.float64).ravel()
    first, second = read_matrix([vec1, vec2], length).dense()
    return first, second
