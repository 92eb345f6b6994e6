"""Conversion between gensim's sparse vectors, which are lists of (id, weight), and arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import chain, pairwise
from typing import Any

import numpy as np
lazy from scipy.sparse import issparse

import topicflow as tf

type Vector = list[tuple[int, Any]]
type Corpus = Iterable[Any]

_SHARD_ENTRIES = 1 << 18
_MAX_IDS = 2**31 - 1


def split_vector(vector: Iterable[Any], dtype: Any = np.float64) -> tuple[tf.Array, tf.Array]:
    """Return the int32 ids and the weights of a sparse vector."""
    try:
        ids, weights = tuple(zip(*vector, strict=True)) or ((), ())
        return np.array(ids, np.int32), np.array(weights, dtype)
    except TypeError, ValueError, OverflowError:
        raise ValueError(
            f"expected a list of (id, weight), as from dictionary.doc2bow, but got {vector!r:.80}"
        ) from None


def check_ids(ids: tf.Array, id_count: int) -> None:
    """Raise IndexError unless all `ids` are in [0, id_count)."""
    if len(ids) and not 0 <= ids.min() <= ids.max() < id_count:
        invalid_id = ids[(ids < 0) | (ids >= id_count)][0]
        raise IndexError(f"id {invalid_id:.0f} is outside the {id_count:,} features; use the training dictionary")


def iter_shards(corpus: Corpus, column_count: int | None = None, dtype: Any = np.float64) -> Iterator[tf.Csr]:
    """Read `corpus` once, and yield at least one matrix of consecutive documents. Repeated ids are summed.

    Args:
        corpus: Sparse vectors, or a SciPy matrix with a column for each document.
        column_count: The number of features. By default, each shard is as wide as its largest id requires.
        dtype: The type of the weights.
    """
    if issparse(corpus):
        shard = tf.Csr.of(corpus.T.astype(dtype))  # type: ignore[attr-defined]
        check_ids(shard.indices, column_count or _MAX_IDS)
        yield shard.replace(columns=column_count or shard.columns)
        return
    documents, entry_count, start_index = [], 0, 0
    for document in corpus:
        documents.append(document if isinstance(document, Sized) else list(document))
        entry_count += len(documents[-1]) + 1
        if entry_count >= _SHARD_ENTRIES:
            yield _build_shard(documents, start_index, column_count, dtype)
            documents, entry_count, start_index = [], 0, start_index + len(documents)
    yield _build_shard(documents, start_index, column_count, dtype)


def read_matrix(corpus: Corpus, column_count: int | None = None, dtype: Any = np.float64) -> tf.Csr:
    """Return `corpus` as one matrix with a row for each document. See `iter_shards`."""
    return tf.Csr.concat(iter_shards(corpus, column_count, dtype))


def iter_vectors(matrix: tf.Csr) -> Iterator[Vector]:
    """Yield each row of `matrix` as a sparse vector."""
    for start, stop in pairwise(matrix.indptr.tolist()):
        yield list(zip(matrix.indices[start:stop].tolist(), matrix.data[start:stop], strict=True))


def count_ids(id2word: Mapping[int, Any]) -> int:
    """Return the largest id plus one."""
    return int(max(id2word.keys(), default=-1)) + 1


def to_bow(counts: tf.Csr) -> tf.Bow:
    """Return a bag of words whose words and document ids are their indices."""
    ids, words = (tf.Strings.of(map(str, range(size))) for size in counts.shape)
    return tf.Bow(rows=tf.Rows.from_ids(ids), vocabulary=words, counts=counts)


def _build_shard(documents: list[Any], start_index: int, column_count: int | None, dtype: Any) -> tf.Csr:
    indptr = tf.compute_offsets(list(map(len, documents)))
    try:
        values = np.fromiter(chain.from_iterable(chain.from_iterable(documents)), np.float64)
        ids, weights = values.reshape(indptr[-1], 2).T
    except TypeError, ValueError:
        for index, document in enumerate(documents, start_index):
            try:
                split_vector(document)
            except ValueError as error:
                raise ValueError(f"document {index} of the corpus: {error}") from None
        raise
    if not (is_valid := (np.floor(ids) == ids) & np.isfinite(weights)).all():
        entry = is_valid.argmin()
        raise ValueError(
            f"document {start_index + indptr.searchsorted(entry, 'right') - 1} of the corpus has "
            f"({ids[entry]:g}, {weights[entry]:g}); ids must be integers, and weights finite"
        )
    check_ids(ids, _MAX_IDS if column_count is None else column_count)
    column_count = int(ids.max(initial=-1)) + 1 if column_count is None else column_count
    return tf.Csr.of(
        tf.Csr(indptr=indptr, indices=ids.astype(np.int32), data=weights.astype(dtype), columns=column_count).matrix
    )
