"""Cosine similarity to all documents of a dense, a sparse or a sharded index."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
lazy from scipy import sparse

import topicflow as tf

from ..matutils import any2sparse, compute_norm, full2sparse_clipped, scipy2scipy_clipped
from ..unsupported import create_package_getattr
from ..utils import SaveLoad, is_corpus
from ..vectors import Corpus, check_ids, read_matrix, split_vector

_MIN_DENSE_FRACTION = 0.3  # of nonzero cells, from which dense products are faster
__getattr__ = create_package_getattr(__name__)


class SimilarityABC(SaveLoad):
    """`index[query]` has a score for each document, or the `num_best` (document, score) pairs of largest magnitude.

    A query is a sparse vector or a 1-d array. A corpus or a matrix of rows gives one result for each.
    """

    num_features: int
    num_best: int | None
    chunksize: int
    dtype: Any = np.dtype(np.float32)
    normalize = True
    """Whether queries are divided by their norm."""
    norm = "l2"
    maintain_sparsity = False

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, query: Any) -> Any:
        return self._select_best(self._score_query(query, self.normalize))

    def __iter__(self) -> Iterator[Any]:
        """Yield the result of each indexed document as a query."""
        for rows in self.iter_chunks():
            yield from self._select_best(self.get_similarities(rows))

    def iter_chunks(self, chunksize: int | None = None) -> Iterator[Any]:
        """Yield the indexed documents, as matrices of up to `chunksize` rows."""
        for matrix in self._get_matrices():
            for start in range(0, matrix.shape[0], step := chunksize or self.chunksize or 1):
                yield matrix[start : start + step]

    def get_similarities(self, query: Any) -> Any:
        """Return the dot products of `query` with all documents."""
        return self._score_query(query, False)

    def score_vector(self, ids: tf.Array, weights: tf.Array) -> Any:
        """Return the dot products of one vector, of shape (documents,)."""
        raise NotImplementedError

    def score_rows(self, rows: Any) -> Any:
        """Return the dot products of the rows of a CSR matrix, of shape (rows, documents)."""
        raise NotImplementedError

    def _get_matrices(self) -> list[Any]:
        raise NotImplementedError

    def _score_query(self, query: Any, normalize: bool) -> Any:
        if isinstance(query, np.ndarray) or (not isinstance(query, list) and sparse.issparse(query)):
            if query.shape[-1] != self.num_features and query.shape != (self.num_features, 1):
                raise ValueError(f"the query has the shape {query.shape}, but num_features is {self.num_features}")
            scores = self.score_rows(
                self._read_rows(sparse.csc_matrix(query.reshape(-1, self.num_features).T), normalize)
            )
            return scores[0] if query.ndim == 1 else scores
        has_documents, query = is_corpus(query)
        if has_documents:
            return self.score_rows(self._read_rows(query, normalize))
        ids, weights = split_vector(query, self.dtype)
        check_ids(ids, self.num_features)
        return self.score_vector(ids, weights / (compute_norm(weights, self.norm) or 1) if normalize else weights)

    def _read_rows(self, corpus: Corpus, normalize: bool) -> Any:
        rows = read_matrix(corpus, self.num_features, np.result_type(self.dtype, np.float32))
        return _to_csr_matrix(rows, self.norm if normalize else None)

    def _select_best(self, scores: Any) -> Any:
        if self.num_best is None:
            return scores
        if self.maintain_sparsity:
            return scipy2scipy_clipped(scores, self.num_best)
        if scores.ndim == 1:
            return full2sparse_clipped(scores, self.num_best)
        return [full2sparse_clipped(row, self.num_best) for row in scores]


class MatrixSimilarity(SimilarityABC):
    """A dense `index` of unit rows. It is stored by column, so that a sparse query reads only its own features."""

    def __init__(
        self,
        corpus: Corpus | None,
        num_best: int | None = None,
        dtype: Any = np.float32,
        num_features: int | None = None,
        chunksize: int = 256,
        corpus_len: int | None = None,
    ) -> None:
        self.num_best, self.dtype, self.chunksize = num_best, np.dtype(dtype), chunksize
        rows = _read_documents(corpus, num_features, self.dtype, "l2", corpus_len)
        self.num_features, self.index = rows.shape[1], rows.toarray(order="F").astype(self.dtype, copy=False)

    def __len__(self) -> int:
        return len(self.index)

    def __str__(self) -> str:
        return f"MatrixSimilarity<{len(self)} docs, {self.num_features} features>"

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        self.dtype = self.index.dtype

    def score_vector(self, ids: tf.Array, weights: tf.Array) -> tf.Array:
        if len(ids) < _MIN_DENSE_FRACTION * self.num_features:
            return weights @ self.index.T[ids]
        return self.index @ np.bincount(ids, weights, self.num_features).astype(self.dtype)

    def score_rows(self, rows: Any) -> tf.Array:
        return (rows.toarray() if _is_dense(rows, _MIN_DENSE_FRACTION / 10) else rows) @ self.index.T

    def _get_matrices(self) -> list[Any]:
        return [self.index]


class SparseMatrixSimilarity(SimilarityABC):
    """A sparse `index`. Queries use its transpose, so they read only the documents that share a feature."""

    def __init__(
        self,
        corpus: Corpus | None,
        num_features: int | None = None,
        num_terms: int | None = None,
        num_docs: int | None = None,
        num_nnz: int | None = None,
        num_best: int | None = None,
        chunksize: int = 500,
        dtype: Any = np.float32,
        maintain_sparsity: bool = False,
        normalize_queries: bool = True,
        normalize_documents: bool = True,
    ) -> None:
        self.num_best, self.dtype, self.chunksize = num_best, np.dtype(dtype), chunksize
        self.maintain_sparsity, self.normalize = maintain_sparsity, normalize_queries
        norm = "l2" if normalize_documents else None
        self.index = _read_documents(corpus, num_features or num_terms, self.dtype, norm, num_docs)
        self.num_features = self.index.shape[1]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "index":
            vars(self).pop("_postings", None)
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return int(self.index.shape[0])

    @cached_property
    def _postings(self) -> Any:
        return sparse.csr_matrix(self.index.T)

    def score_vector(self, ids: tf.Array, weights: tf.Array) -> Any:
        scores = weights @ self._postings[ids]
        return sparse.csr_matrix(scores) if self.maintain_sparsity else scores

    def score_rows(self, rows: Any) -> Any:
        scores = rows @ self._postings
        return scores if self.maintain_sparsity else scores.toarray()

    def _get_matrices(self) -> list[Any]:
        return [self.index]


class Similarity(SimilarityABC):
    """An index that grows by `add_documents`. Each full shard is mapped from the file `output_prefix.NUMBER`.

    `save` writes all shards into its own file, so that file can be moved alone.
    """

    def __init__(
        self,
        output_prefix: Any,
        corpus: Corpus | None,
        num_features: int,
        num_best: int | None = None,
        chunksize: int = 256,
        shardsize: int = 32768,
        norm: str = "l2",
    ) -> None:
        compute_norm(np.zeros(0), norm)
        self.output_prefix, self.num_features, self.num_best = output_prefix, num_features, num_best
        self.chunksize, self.shardsize, self.norm = int(chunksize), shardsize, norm
        self.shards: list[MatrixSimilarity | SparseMatrixSimilarity] = []
        self._pending_rows: list[Any] = []
        if corpus is not None:
            self.add_documents(corpus)

    @cached_property
    def _shard_paths(self) -> list[str]:
        """Not saved, so that a loaded file cannot make `destroy` delete other files."""
        return []

    def __len__(self) -> int:
        return sum(map(len, self.shards)) + sum(rows.shape[0] for rows in self._pending_rows)

    def __str__(self) -> str:
        return f"Similarity<{len(self)} documents in {len(self.shards)} shards stored under {self.output_prefix}>"

    def add_documents(self, corpus: Corpus) -> None:
        for documents in batched(corpus, self.shardsize, strict=False):
            self._pending_rows.append(self._read_rows(map(_to_pairs, documents), normalize=True))
            if len(documents) == self.shardsize:
                self.close_shard()

    def close_shard(self) -> None:
        """Index the documents added since the last query, together with the last shard unless that is full."""
        if not self._pending_rows:
            return
        reopened = [self.shards.pop().index] if self.shards and len(self.shards[-1]) < self.shardsize else []
        rows, self._pending_rows = sparse.vstack([*map(sparse.csr_matrix, reopened), *self._pending_rows], "csr"), []
        for start in range(0, rows.shape[0], self.shardsize):
            self.shards.append(self._create_shard(rows[start : start + self.shardsize]))

    def _create_shard(self, rows: Any) -> MatrixSimilarity | SparseMatrixSimilarity:
        shard_class = MatrixSimilarity if _is_dense(rows, _MIN_DENSE_FRACTION) else SparseMatrixSimilarity
        shard = shard_class(None, num_features=self.num_features)
        shard.index = rows.toarray(order="F") if shard_class is MatrixSimilarity else rows
        if len(shard) < self.shardsize:
            return shard
        self.output_prefix = self.output_prefix or str(Path(tempfile.mkdtemp(), "index"))
        shard.save(path := f"{self.output_prefix}.{len(self.shards)}")
        self._shard_paths.append(path)
        return shard.load(path, mmap="r")

    def score_vector(self, ids: tf.Array, weights: tf.Array) -> tf.Array:
        self.close_shard()
        return np.concatenate([np.zeros(0, self.dtype), *(shard.score_vector(ids, weights) for shard in self.shards)])

    def score_rows(self, rows: Any) -> tf.Array:
        self.close_shard()
        return np.hstack([np.zeros((rows.shape[0], 0), self.dtype), *(shard.score_rows(rows) for shard in self.shards)])

    def vector_by_id(self, docpos: int) -> Any:
        """Return the normalized document at an index, as an array or a one-row sparse matrix."""
        row = docpos
        for matrix in self._get_matrices():
            if 0 <= row < matrix.shape[0]:
                return matrix[row]
            row -= matrix.shape[0]
        raise ValueError(f"docpos must be from 0 to {len(self) - 1}; it is {docpos}")

    def similarity_by_id(self, docpos: int) -> Any:
        """Return the result of the document at an index as a query."""
        return self._select_best(self.get_similarities(self.vector_by_id(docpos)).ravel())

    def _get_matrices(self) -> list[Any]:
        self.close_shard()
        return [shard.index for shard in self.shards]

    def save(self, fname: Any = None, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        """Write the index to `fname`, by default `output_prefix`."""
        self.close_shard()
        super().save(self.output_prefix if fname is None else fname, *args, **kwargs)

    def check_moved(self) -> None:
        """Do nothing, since a saved index holds its shards and does not depend on `output_prefix`."""

    def destroy(self) -> None:
        """Empty the index, and delete the shard files that this object wrote."""
        self.shards, self._pending_rows = [], []
        for path in self._shard_paths:
            Path(path).unlink(missing_ok=True)


def _read_documents(
    corpus: Any, feature_count: int | None, dtype: Any, norm: str | None, document_count: int | None
) -> Any:
    """Return the documents as a `csr_matrix`, each divided by its `norm` unless that is None."""
    if isinstance(corpus, np.ndarray) or sparse.issparse(corpus):
        corpus = sparse.csc_matrix(corpus.T)
    feature_count = feature_count or getattr(corpus, "num_terms", None)
    rows = read_matrix(() if corpus is None else corpus, feature_count, np.result_type(dtype, np.float32))
    if corpus is not None and not rows.columns:
        raise ValueError("the corpus has no features; pass a corpus with words, or num_features")
    if document_count not in (None, len(rows)):
        raise ValueError(f"the given number of documents is {document_count}, but the corpus has {len(rows)}")
    return _to_csr_matrix(rows, norm)


def _to_csr_matrix(rows: tf.Csr, norm: str | None) -> Any:
    if norm is not None:
        power = {"l1": 1, "l2": 2, "unique": 0}[norm]
        norms = rows.replace(data=np.abs(rows.data, dtype=np.float64) ** power).sum_rows() ** (1 / max(power, 1))
        rows = rows.replace(data=(rows.data / np.repeat(norms, np.diff(rows.indptr))).astype(rows.data.dtype))
    return sparse.csr_matrix(rows.matrix)


def _is_dense(rows: Any, min_fraction: float) -> bool:
    return rows.nnz >= min_fraction * rows.shape[0] * rows.shape[1]


def _to_pairs(document: Any) -> Any:
    return document if isinstance(document, list) else any2sparse(document)
