import numpy as np
import pytest
from scipy.spatial.distance import cdist

import topicflow as tf
from topicflow_similarity.prefix_filter import find_earliest_matches


def find_near_duplicates(texts, **options):
    return tf.call("near-duplicates", tf.Corpus.of(texts), **options).table.to_pylist()


@pytest.mark.parametrize("threshold", [0.5, 0.75, 0.9, 1])
def test_find_earliest_matches_equals_brute_force(threshold):
    rng = np.random.default_rng(0)
    documents = [rng.zipf(1.3, rng.integers(1, 40)) % 300 for _ in range(200)]
    for _ in range(500):
        source = documents[rng.integers(len(documents))]
        documents.append(np.where(rng.random(len(source)) < 0.12, rng.integers(300, size=len(source)), source))
    counts = np.array([np.bincount(document, minlength=300) for document in documents])
    idf = 1 + np.log(701 / np.maximum((counts > 0).sum(0), 1))
    weights = np.where(counts, 1 + np.log(np.maximum(counts, 1)), 0) * idf
    cosines = 1 - cdist(weights, weights, "cosine")
    expected = np.argmax(cosines >= threshold - 1e-6, axis=1)

    tokens = tf.Tokens.of(map(str, range(700)), (map(str, document) for document in documents))
    matches, scores = find_earliest_matches(tf.Context(), tokens, threshold)
    duplicates = np.flatnonzero(expected != np.arange(700))
    assert len(duplicates) > 20
    assert matches.tolist() == expected.tolist()
    assert scores[duplicates] == pytest.approx(cosines[duplicates, expected[duplicates]], abs=1e-5)


def test_near_duplicates_groups_transitive_matches():
    words = [f"w{number}" for number in range(200)]
    texts = [" ".join(words[start : start + 100]) for start in (0, 100, 4, 8)]
    rows = find_near_duplicates(texts)
    assert [(row["id"], row["duplicate_of"], row["group"]) for row in rows] == [("2", "0", "0"), ("3", "2", "0")]


def test_near_duplicates_lists_each_copy_once():
    rows = find_near_duplicates(["Please unsubscribe me."] * 5000)
    assert [row["duplicate_of"] for row in rows] == ["0"] * 4999


def test_near_duplicates_ignores_blank_and_negated_documents():
    assert find_near_duplicates(["", "", "the film is good", "the film is not good"]) == []
