import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

import topicflow as tf


@pytest.fixture(params=["dense", "sparse"])
def kernel(request):
    return request.param


@pytest.fixture(scope="session")
def planted_corpus():
    """180,000 tokens sampled from LDA, enough for batches and blocks, and the 10 generating topics."""
    rng = np.random.default_rng(0)
    topic_word = rng.dirichlet(np.full(1000, 0.03), 10)
    doc_topic = rng.dirichlet(np.geomspace(0.05, 0.4, 10), 2000)
    counts = rng.multinomial(rng.integers(0, 180, 2000), doc_topic @ topic_word)
    return tf.Bow.of(csr_array(counts)), topic_word


@pytest.fixture(scope="session")
def planted_bow(planted_corpus):
    return planted_corpus[0]


@pytest.fixture(scope="session")
def planted_topic_word(planted_corpus):
    return planted_corpus[1]


@pytest.fixture(scope="session")
def match_topics():
    def match_topics(expected, actual):
        """Return the index in `actual` that matches each expected topic, and their total variation distances."""
        distances = np.abs(expected[:, None] - actual).sum(2) / 2
        expected_indices, actual_indices = linear_sum_assignment(distances)
        return actual_indices, distances[expected_indices, actual_indices]

    return match_topics


@pytest.fixture(scope="session")
def are_identical():
    def are_identical(left, right):
        names = "topic_word", "doc_topic", "assignments", "alpha"
        arrays_are_equal = all(np.array_equal(getattr(left, name), getattr(right, name)) for name in names)
        return arrays_are_equal and left.trace == right.trace

    return are_identical


@pytest.fixture(scope="session")
def counts_match_assignments():
    def counts_match_assignments(bow, model):
        """Return whether both count tables equal a recount of the model's assignments."""
        z, counts = model.assignments, bow.counts
        for table, entry_indices in (model.word_counts, counts.indices), (model.row_counts, counts.get_entry_rows()):
            expected = csr_array((np.ones(len(z)), (np.repeat(entry_indices, counts.data), z)), table.shape)
            if (table.matrix != expected).nnz:
                return False
        return True

    return counts_match_assignments
