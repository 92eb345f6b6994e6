import numpy as np
import pytest

import topicflow as tf
from topicflow_kernels.matmul import multiply_rows
from topicflow_similarity import context_vectors, row_operations
from topicflow_similarity.row_operations import ColumnCounts, invert_indices


def build_term_space(documents):
    return tf.call("term-space", tf.Tokens.of(map(str, range(len(documents))), documents))


def generate_planted_documents(size):
    rng = np.random.default_rng(0)
    return [[f"w{d % 6 * 80 + word}" for word in rng.integers(100, size=40)] for d in range(size)]


def test_multiply_rows_matches_numpy():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(30, 50)) * (rng.random((30, 50)) < 0.2)).astype(np.float32)
    table = rng.normal(size=(50, 128)).astype(np.float32)
    assert multiply_rows(rows, table) == pytest.approx(rows @ table, abs=1e-4)
    slots = np.where(np.arange(50) % 2, -1, np.arange(50) // 2).astype(np.int32)
    assert multiply_rows(tf.Csr.of(rows), table, slots) == pytest.approx(rows[:, ::2] @ table[:25], abs=1e-4)


@pytest.mark.parametrize("threads", [1, 5])
def test_sharded_transpose_matches_numpy(monkeypatch, threads):
    monkeypatch.setattr(row_operations, "_MIN_SHARD_ENTRIES", 1)
    matrix, columns = np.random.default_rng(0).integers(3, size=(90, 12)).astype(np.float32), np.array([1, 4, 11])
    counts = ColumnCounts(tf.Csr.of(matrix), tf.Context(threads))
    assert counts.totals.tolist() == np.count_nonzero(matrix, axis=0).tolist()
    transposed, expected = counts.transpose(columns), tf.Csr.of(matrix[:, columns].T)
    for name in "indptr", "indices", "data":
        assert np.array_equal(getattr(transposed, name), getattr(expected, name))


def test_term_space_is_identical_on_any_thread_count():
    documents = generate_planted_documents(5000)
    tokens = tf.Tokens.of(map(str, range(len(documents))), documents)
    assert np.array_equal(*(tf.call("term-space", tokens, threads=threads).vectors for threads in (1, 3)))


@pytest.mark.parametrize("document_count", [420, 600])  # fewer and more than the 500 terms
def test_term_space_matches_exact_svd(document_count):
    space = build_term_space(generate_planted_documents(document_count))
    exact = np.linalg.svd(space.tfidf.dense()[:, space.embedded_terms], full_matrices=False)[2][:6]
    assert abs(np.diag(exact @ space.vectors[:, :6])) == pytest.approx(1, abs=1e-3)
    assert space.vectors.T @ space.vectors == pytest.approx(np.eye(128), abs=1e-3)


@pytest.mark.parametrize(
    ("documents", "rank"),
    [([[]], 0), ([["a"], ["b"]], 0), ([["a", "b"]] * 300, 1), ([["a", "b"], ["b", "c"], ["c", "a"], []], 3)],
)
def test_term_space_is_zero_beyond_rank(documents, rank):
    norms = np.linalg.norm(build_term_space(documents).vectors, axis=0)
    assert norms == pytest.approx([1] * rank + [0] * (128 - rank), abs=1e-3)


def test_term_space_samples_large_corpus_and_weights_all_documents(monkeypatch):
    monkeypatch.setattr(context_vectors, "MAX_SAMPLE_DOCUMENTS", 200)
    monkeypatch.setattr(context_vectors, "MAX_SAMPLE_TERMS", 400)
    space = build_term_space(generate_planted_documents(600))
    assert (len(space.tfidf), len(space.embedded_terms)) == (600, 400)
    assert len(context_vectors.TfidfSample(space.tfidf, tf.Context()).by_document) == 200
    vectors = multiply_rows(space.tfidf, space.vectors, invert_indices(space.embedded_terms, len(space.idf)))[:, :6]
    assert (np.argmax(vectors @ vectors[:6].T, axis=1) == np.arange(600) % 6).mean() > 0.95
