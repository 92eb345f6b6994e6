import numpy as np
import pytest
from scipy.spatial.distance import cdist

import topicflow as tf
from topicflow_similarity import Similarity, all_pairs, exact_search

THEMES = [
    "bank loan rates credit mortgage savings inflation deposit lender currency",
    "goal striker league referee stadium keeper penalty trophy coach season",
    "planet orbit comet galaxy telescope rocket nebula lunar asteroid gravity",
    "flour oven butter recipe dough sugar yeast pastry kitchen spoon",
]
MEASURES = ["hybrid", "hellinger", "jensen-shannon", "cosine", "tf-idf"]
EMPTY_DOCUMENTS, DUPLICATE_DOCUMENTS = [7, 8], [3, 150, 151]


def generate_themed_texts(size, seed=0):
    rng = np.random.default_rng(seed)
    texts = [" ".join(rng.choice(THEMES[d % 4].split(), 4 + d % 9)) for d in range(size)]
    return [f"{text} {rng.choice(' '.join(THEMES).split())}" for text in texts]


def fit_index(texts, model=None, threads=1, cache=True, **steps):
    default_steps = {
        "docs": tf.Corpus.of(texts),
        "tokens": {"use": "tokenize", "language": "en"},
        "bow": {"use": "bag-of-words"},
        "model": model or {"use": "lda-gibbs", "topics": 6, "sweeps": 20},
        "similar": {"use": "similarity"},
    }
    return tf.run({"version": 1, "steps": default_steps | steps}, threads=threads, cache=cache)


@pytest.fixture(scope="module")
def texts():
    texts = generate_themed_texts(200)
    texts[7], texts[8] = "the of", ""
    texts[150] = texts[151] = texts[3]
    return texts


@pytest.fixture(scope="module")
def result(texts):
    return fit_index(texts)


def get_scores(hits):
    return [hit.score for hit in hits]


def compute_reference_scores(result, measure):
    theta = result.doc_topic
    if measure == "hellinger":
        return 1 - cdist(np.sqrt(theta), np.sqrt(theta)) / np.sqrt(2)
    if measure == "jensen-shannon":
        return 1 - np.nan_to_num(cdist(theta, theta, "jensenshannon")) / np.sqrt(np.log(2))
    return 1 - cdist(theta, theta, "cosine")


def assert_exact_neighbors(result, measure, expected, k=5, empty=()):
    np.fill_diagonal(expected, -np.inf)
    expected[:, list(empty)] = -np.inf
    table = tf.call("neighbours", result["similar"], measure=measure, k=k).table.to_pydict()
    sources, neighbors = (np.array(table[column], int) for column in ("id", "neighbour"))
    assert sources.tolist() == [d for d in range(len(expected)) if d not in empty for _ in range(k)]
    assert table["score"] == pytest.approx(expected[sources, neighbors], abs=1.1e-3)
    sorted_scores = -np.sort(-expected, axis=1)
    assert expected[sources, neighbors] == pytest.approx(
        sorted_scores[sources, np.array(table["rank"]) - 1], abs=1.1e-3
    )


@pytest.mark.parametrize("measure", ["hellinger", "jensen-shannon", "cosine"])
def test_topic_measures_match_scipy(result, measure):
    assert_exact_neighbors(result, measure, compute_reference_scores(result, measure), empty=EMPTY_DOCUMENTS)


def build_planted_result(counts, alpha):
    """Return a result whose model has exactly these topic counts."""
    corpus = tf.Corpus.of(generate_themed_texts(len(counts)))
    words = tf.Csr.of(np.ones((1, len(alpha)), np.float32))
    model = tf.TopicModel(
        rows=tf.Rows.from_ids(corpus.ids),
        vocabulary=tf.Strings.of(["word"]),
        word_counts=words,
        row_counts=tf.Csr.of(counts),
        alpha=alpha,
        beta=0.01,
    )
    return tf.run({"version": 1, "steps": {"docs": corpus, "model": model, "similar": {"use": "similarity"}}})


@pytest.mark.parametrize("topics", [1, 3, 70, 10_000])
@pytest.mark.parametrize("measure", ["hellinger", "jensen-shannon", "cosine"])
def test_topic_measures_handle_any_topic_count_and_asymmetric_prior(topics, measure):
    rng = np.random.default_rng(topics)
    proportions = rng.dirichlet(np.full(topics, 2 / topics), 90)
    counts = rng.multinomial(rng.integers(1, 60, 90), (proportions + rng.dirichlet(np.full(topics, 5 / topics))) / 2)
    result = build_planted_result(counts.astype(np.int32), rng.gamma(1, 3 / topics, topics))
    assert result["similar"].store.segment_vectors[0].topics.indptr[-1] <= np.count_nonzero(counts) + 2 * 90
    assert_exact_neighbors(result, measure, compute_reference_scores(result, measure), k=2)


def test_jensen_shannon_widens_hellinger_candidates():
    # Mass on a topic that the query lacks costs more by Hellinger than by Jensen-Shannon.
    counts = np.array([[500, 500, 0], [465, 465, 70], *[[735, 265, 0]] * 20, [800, 200, 0]], np.int32)
    result = build_planted_result(counts, np.full(3, 1e-6))
    assert result.similar("0", 1, measure="hellinger")[0].id == "2"
    assert np.argmax(compute_reference_scores(result, "jensen-shannon")[0, 1:]) == 0
    assert result.similar("0", 1, measure="jensen-shannon")[0].id == "1"


def test_tfidf_matches_formula(texts, result):
    words = " ".join(THEMES).split()
    counts = np.array([[text.split().count(word) for word in words] for text in texts])
    weights = np.where(counts, 1 + np.log(np.maximum(counts, 1)), 0) * np.log((len(texts) + 1) / (counts > 0).sum(0))
    assert_exact_neighbors(
        result, "tf-idf", np.nan_to_num(1 - cdist(weights, weights, "cosine")), empty=EMPTY_DOCUMENTS
    )


def test_hybrid_relates_documents_without_shared_terms(texts):
    result = fit_index(
        [*texts, "bank loan", "credit mortgage", "comet orbit"], {"use": "lda-gibbs", "topics": 1, "sweeps": 2}
    )
    scores = {hit.id: hit.score for hit in result.similar("200", 1000)}
    assert scores["201"] > scores["202"] + 0.3
    assert "201" not in [hit.id for hit in result.similar("200", 1000, measure="tf-idf")]


@pytest.mark.parametrize("measure", MEASURES)
def test_similar_excludes_empty_documents(result, measure):
    assert result.similar("7", measure=measure) == result.similar("8", measure=measure) == []
    assert not {"0", "7", "8"} & {hit.id for hit in result.similar("0", 10**9, measure=measure)}


@pytest.mark.parametrize("measure", MEASURES)
def test_similar_breaks_ties_by_document_order(result, measure):
    hits = [hit for hit in result.similar("151", 200, measure=measure) if hit.document in DUPLICATE_DOCUMENTS]
    assert [hit.document for hit in hits] == [3, 150]
    assert hits[0].score == hits[1].score == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("measure", MEASURES)
def test_similar_mask_only_removes_hits(result, measure):
    def find_similar(k, allowed):
        return result["similar"].similar([1], result.workflow, k=k, allowed=allowed, measure=measure, details=False)[0]

    assert (
        find_similar(5, np.arange(200) % 3 == 0)
        == [hit for hit in find_similar(200, None) if hit.document % 3 == 0][:5]
    )
    assert find_similar(5, np.zeros(200, bool)) == []


@pytest.mark.parametrize("measure", MEASURES)
def test_similar_matches_new_text_to_theme(result, measure):
    hits = result.similar(text="Comets and planets in the zzzz telescope, orbit and galaxy", k=5, measure=measure)
    assert [hit.document % 4 for hit in hits] == [2] * 5
    assert hits.unknown == ["zzzz"]
    assert result.similar(text="zzzz the", measure=measure) == result.similar(text="", measure=measure) == []


def test_similar_explains_shared_words_and_topics(texts, result):
    for hit in result.similar(text="Comets and Planets, a telescope", k=5):
        surface_forms = {"comet": "Comets", "planet": "Planets", "telescope": "telescope"}
        assert set(hit.words) == {surface_forms[word] for word in texts[hit.document].split() if word in surface_forms}
    [hit] = result.similar("2", 1)
    assert hit.topics[0] == np.minimum(*result.model.get_document_counts([2, hit.document])).argmax()


def test_similar_is_invariant_to_batching(result, monkeypatch):
    single_results = [result.similar(id, details=False) for id in result.ids[:70]]
    monkeypatch.setattr(exact_search, "_ENTRIES_PER_CALL", 999)
    assert (
        result["similar"].similar(range(70), result.workflow, k=10, allowed=None, measure=None, details=False)
        == single_results
    )


def test_stages_are_invariant_to_thread_count(monkeypatch):
    monkeypatch.setattr(all_pairs, "BLOCK_COST", 9000)
    steps = {
        "near": {"use": "neighbours"},
        "topical": {"use": "neighbours", "measure": "hellinger"},
        "copies": {"use": "near-duplicates"},
    }
    serial, parallel = (
        fit_index(generate_themed_texts(2500), threads=threads, cache=False, **steps) for threads in (1, 3)
    )
    assert all(serial[name].table == parallel[name].table for name in steps)


def test_saved_index_returns_same_hits(result, tmp_path):
    result.save(tmp_path / "saved")
    loaded = tf.load(tmp_path / "saved")
    assert loaded.similar("5") == result.similar("5")
    assert loaded.similar(text="bank rates") == result.similar(text="bank rates")


def test_similar_uses_cosine_for_signed_model(texts):
    result = fit_index(texts, {"use": "lsi", "topics": 5})
    assert_exact_neighbors(
        result, "cosine", np.nan_to_num(compute_reference_scores(result, "cosine")), empty=EMPTY_DOCUMENTS
    )
    assert [hit.document % 4 for hit in result.similar(text="oven and flour", k=3)] == [3] * 3
    with pytest.raises(tf.UserError, match="signed coordinates"):
        result.similar("0", measure="hellinger")


def test_similar_suggests_measure_name(result):
    with pytest.raises(tf.UserError, match="hellinger"):
        result.similar("0", measure="helinger")


def test_similar_handles_three_documents():
    result = fit_index(["cats purr", "the of", "dogs bark"])
    assert [hit.id for hit in result.similar("0")] == ["2"]
    assert result.similar("1") == []
    assert result.similar(text="a cat")[0].id == "0"


@pytest.mark.parametrize("measure", MEASURES)
def test_added_segments_score_like_new_text(result, measure):
    batches = [["wombat burrow comet", "", "oven dough"], ["quokka bank", "a wombat in its burrow, a quokka"]]
    added = [
        result.workflow.replay(tf.Corpus.of(batch, [f"{n}-{i}" for i in batch]))["similar"]
        for n, batch in enumerate(batches)
    ]
    joined = Similarity.concat([result["similar"], *added])
    assert joined.segments[0] is result["similar"].segments[0]

    def find_similar(query, allowed=None):
        return joined.similar(
            tf.Corpus.of([query]) if isinstance(query, str) else [query],
            result.workflow,
            k=4,
            allowed=allowed,
            measure=measure,
            details=False,
        )[0]

    as_text = result.similar(text="oven dough", k=4, measure=measure)
    assert get_scores(find_similar(202, np.arange(205) < 200)) == pytest.approx(get_scores(as_text))
    assert find_similar(201) == []
    if measure in ("hybrid", "tf-idf"):
        assert [hit.document for hit in find_similar(204)[:2]] == [200, 203]
        assert find_similar("quokkas")[0].document in (203, 204)
        assert find_similar("quokkas numbat").unknown == ["numbat"]


@pytest.mark.parametrize("measure", MEASURES)
def test_neighbors_stage_equals_single_queries(result, measure, monkeypatch):
    monkeypatch.setattr(all_pairs, "BLOCK_COST", 1000)
    table = tf.call("neighbours", result["similar"], measure=measure, k=7).table.to_pylist()
    single_results = result["similar"].similar(
        range(200), result.workflow, k=7, allowed=None, measure=measure, details=False
    )
    expected = [(str(d), hit.id, np.float32(hit.score)) for d, hits in enumerate(single_results) for hit in hits]
    assert [(row["id"], row["neighbour"], row["score"]) for row in table] == expected
