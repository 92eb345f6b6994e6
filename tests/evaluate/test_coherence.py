from itertools import product
from math import log, sqrt

import numpy as np
import pytest

import topicflow as tf
from tests.peers import call_in_gensim
from topicflow_evaluate.coherence import compute_c_v, compute_npmi, compute_umass
from topicflow_evaluate.cooccurrence import count_row_cooccurrences, count_window_cooccurrences

EXAMPLE_TEXTS = [["cat", "dog"], ["cat", "dog", "cat"], ["cat", "fish"], ["fish"]]


def make_tokens(texts):
    return tf.Tokens.of(map(str, range(len(texts))), texts)


def make_bow(texts):
    words = sorted({word for text in texts for word in text})
    return tf.Bow.of([[text.count(word) for word in words] for text in texts], words)


def compute_scores(topics, texts):
    rows, windows = (
        count_row_cooccurrences(topics, make_bow(texts)),
        count_window_cooccurrences(topics, make_tokens(texts), 110),
    )
    return np.array([compute_npmi(rows), compute_umass(rows), compute_npmi(windows), compute_c_v(windows)])


@pytest.fixture(scope="module")
def random_texts():
    rng, words = np.random.default_rng(0), [f"w{number}" for number in range(60)]
    distributions = rng.dirichlet(np.full(60, 0.3), 4)
    texts = [rng.choice(words, rng.integers(0, 200), p=distributions[index % 4]).tolist() for index in range(70)]
    return [[words[index] for index in np.argsort(-row)[:8]] for row in distributions], [*texts, []]


def test_coherence_matches_documented_example():
    # p(cat) = 3/4, and p(dog) = p(cat, dog) = 1/2.
    npmi = log((1 / 2) / (3 / 4 * 1 / 2)) / -log(1 / 2)
    c_v = (1 + npmi) / sqrt(2 * (1 + npmi**2))
    assert compute_scores([["cat", "dog"]], EXAMPLE_TEXTS)[:, 0] == pytest.approx([npmi, log(2 / 3), npmi, c_v])
    assert [round(npmi, 3), round(c_v, 3)] == [0.415, 0.924]


@pytest.mark.parametrize("size", [1, 2, 10, 110])
def test_window_counts_match_enumeration(random_texts, size):
    topics, texts = random_texts
    windows = [
        set(text[index : index + size]) for text in texts if text for index in range(max(1, len(text) - size + 1))
    ]
    stats = count_window_cooccurrences(topics, make_tokens(texts), size)
    for joint, words in zip(stats.joint, topics, strict=True):
        counts = [sum(one in window and other in window for window in windows) for one, other in product(words, words)]
        assert joint.ravel() * len(windows) == pytest.approx(counts)


def compute_with_gensim(topics, texts):
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    def compute(measure, texts):
        model = CoherenceModel(topics=topics, texts=texts, dictionary=Dictionary(texts), coherence=measure, processes=1)
        return [float(value) for value in model.get_coherence_per_topic()]

    non_empty = [text for text in texts if text]  # gensim counts an empty text as a document
    return [compute("u_mass", non_empty), compute("c_npmi", texts), compute("c_v", texts)]


def test_coherence_matches_gensim(random_texts):
    topics, texts = random_texts
    tokens = make_tokens(texts)
    actual = [
        compute_umass(count_row_cooccurrences(topics, make_bow(texts))),
        compute_npmi(count_window_cooccurrences(topics, tokens, 10, gensim_compatible=True)),
        compute_c_v(count_window_cooccurrences(topics, tokens, 110, gensim_compatible=True)),
    ]
    np.testing.assert_allclose(actual, call_in_gensim(compute_with_gensim, topics, texts), rtol=0, atol=1e-6)


def test_coherence_is_invariant_to_repeating_texts(random_texts):
    topics, texts = random_texts
    assert compute_scores(topics, texts[:5] * 100) == pytest.approx(compute_scores(topics, texts[:5]))


def test_coherence_penalizes_absent_words_and_ignores_empty_texts():
    pair, (npmi, umass, _, c_v) = (
        compute_scores([["cat", "dog"]], EXAMPLE_TEXTS)[:, 0],
        compute_scores([["cat", "dog", "zebra"]], [*EXAMPLE_TEXTS, []])[:, 0],
    )
    assert npmi == pytest.approx((pair[0] - 1 - 1) / 3)
    assert umass == pytest.approx((pair[1] + 2 * log(1e-12)) / 3)
    assert c_v == pytest.approx(2 * pair[3] / 3)


def test_coherence_accepts_topics_of_different_lengths():
    ragged = compute_scores([["cat", "dog"], ["cat", "dog", "fish"], ["cat"], []], EXAMPLE_TEXTS)
    assert ragged[:, 0] == pytest.approx(compute_scores([["cat", "dog"]], EXAMPLE_TEXTS)[:, 0])
    assert np.isfinite(ragged).all()


def test_npmi_is_one_for_words_in_every_text():
    assert compute_scores([["a", "b"]], [["a", "b"]] * 3)[0] == pytest.approx([1])


def test_windows_do_not_join_a_repeated_text_to_the_preceding_document():
    texts = [
        text
        for index in range(100)
        for text in (f"river boat code{'x' * (index % 9)} {'ab' * index}", "thank everyone")
    ]
    tokens = tf.call("tokenize", tf.Corpus.of(texts))
    assert np.diff(tokens.rows.row_offsets)[3::2].any(), "some copies must have rows of their own"
    joint = count_window_cooccurrences([["river", "thank"]], tokens, 110).joint[0]
    assert joint[0, 1] == 0 < joint[1, 1]
