import gc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import topicflow as tf
from topicflow_search import Hybrid

RANKERS = ["hybrid", "bm25", "likelihood", "lda-likelihood", "topics"]


def get_ids(hits):
    return [hit.id for hit in hits]


def generate_zipf_texts(count, seed, max_length=20):
    rng = np.random.default_rng(seed)
    return [" ".join(f"w{w % 300}" for w in rng.zipf(1.3, rng.integers(1, max_length))) for _ in range(count)]


def build_count_matrix(texts):
    counts = np.zeros((len(texts), 300))
    for row, text in enumerate(texts):
        for word, count in Counter(text.split()).items():
            counts[row, int(word[1:])] = count
    return counts


@pytest.mark.parametrize("filtered", [False, True])
def test_bm25_top_k_is_exact_across_windows(build_index, filtered):
    texts, queries = generate_zipf_texts(10_000, 0), generate_zipf_texts(150, 1, max_length=9)
    result, counts = build_index(texts, latent=False, k1=1.2, b=0.75), build_count_matrix(texts)
    lengths, df = counts.sum(1, keepdims=True), (counts > 0).sum(0)
    weights = counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
    allowed = np.arange(len(texts)) % 7 < (2 if filtered else 7)
    expected_scores = (
        (build_count_matrix(queries) * np.log(1 + (len(texts) - df + 0.5) / (df + 0.5))) @ weights.T * allowed
    )
    results = result["search"].search(queries, result.workflow, k=10, allowed=allowed, ranker="bm25", details=False)
    for hits, scores in zip(results, expected_scores, strict=True):
        top_scores = np.sort(scores[scores > 0])[::-1][:10]
        assert [hit.score for hit in hits] == pytest.approx(top_scores, rel=1e-5)
        assert scores[[hit.document for hit in hits]] == pytest.approx(top_scores, rel=1e-5)


def test_bm25_matches_bm25s(build_index):
    bm25s = pytest.importorskip("bm25s")
    texts = generate_zipf_texts(200, 2)
    peer = bm25s.BM25(k1=1.5, b=0.8)
    peer.index([text.split() for text in texts], show_progress=False)
    expected = 2.5 * peer.get_scores(["w3", "w7"])  # bm25s leaves out the constant k1 + 1
    hits = build_index(texts, latent=False).search("w3 w7", 200, ranker="bm25")
    assert {hit.document: hit.score for hit in hits} == pytest.approx(
        {document: expected[document] for document in np.flatnonzero(expected)}, rel=1e-5
    )


@pytest.mark.parametrize(("ranker", "topic_weight"), [("likelihood", 0), ("lda-likelihood", 0.2)])
def test_likelihood_rankers_match_wei_and_croft(result, themed_texts, ranker, topic_weight):
    documents = [text.split() for text in themed_texts.values()]
    lengths, expected = np.array(list(map(len, documents))), 0
    for word in "anchor", "loan":
        counts = np.array([document.count(word) for document in documents])
        background = counts.sum() / lengths.sum()
        p_lda = result.doc_topic @ result.topic_word[:, result.vocabulary.index(word)]
        expected += np.log(
            ((1 - topic_weight) * (counts + 300 * background) / (lengths + 300) + topic_weight * p_lda) / background
        )
    hits = result.search("anchor loan", 50, ranker=ranker)
    assert [hit.score for hit in hits] == pytest.approx(np.sort(expected)[::-1][:50], abs=2e-3)


def test_collection_counts_recovers_large_counts(build_index):
    collection = build_index(["echo " * 3000, "echo fox"])["search"].collection
    assert collection.counts(collection.find(["echo"])[0]).tolist() == [3000, 1]


@pytest.mark.parametrize("ranker", RANKERS)
def test_rankers_find_theme_and_exclude_empty_document(result, ranker):
    hits = result.search("harbour tide", 1000, ranker=ranker)
    assert all(hit_id.startswith("sailing") for hit_id in get_ids(hits)[:20])
    assert "empty" not in get_ids(hits)


@pytest.mark.parametrize("ranker", RANKERS)
def test_rankers_are_invariant_to_k_and_batching(result, ranker):
    all_hits = result.search_many(["fever", "", "doctor loan anchor"], 1000, ranker=ranker)[2]
    assert [hit.score for hit in all_hits] == sorted((hit.score for hit in all_hits), reverse=True)
    assert len(set(get_ids(all_hits))) == len(all_hits)
    for k in 1, 10, 150:
        assert result.search("doctor loan anchor", k, ranker=ranker, details=False) == all_hits[:k]


@pytest.mark.parametrize("ranker", ["hybrid", "bm25", "likelihood"])
def test_rankers_break_ties_by_document_order(build_index, ranker):
    result = build_index(["red fox den", "blue hen coop"] * 150)
    assert [hit.document for hit in result.search("fox", 130, ranker=ranker)] == list(range(0, 260, 2))


def test_hybrid_finds_and_explains_documents_without_query_terms(result, themed_texts):
    first, *others = result.search("physician")
    assert (first.id, first.words) == ("medicine-synonym", ["physician"])
    assert len(others) == 9
    for hit in others:
        assert hit.id.startswith("medicine")
        assert set(hit.words) & {"nurse", "hospital", "ward"}
        assert set(hit.words) <= set(themed_texts[hit.id].split())


@pytest.mark.parametrize("query", ["kowalczyk", "Kowalczyk mortgage", "doctor fever clinic Kowalczyk"])
def test_hybrid_ranks_rare_exact_match_first(result, query):
    assert result.search(query)[0].id == "sailing-name"


def test_hybrid_prefers_rare_term_to_common_terms(build_index):
    filler = [f"filler{n % 40} filler{n % 50}" for n in range(1500)]
    result = build_index([*["film award best"] * 300, *filler, "Kowalczyk " + " ".join(filler[:30])], latent=False)
    assert result.search("film award best Kowalczyk", 200, ranker="bm25")[0].id == "0"
    assert get_ids(result.search("film award best Kowalczyk", 2)) == ["1800", "0"]


def test_hybrid_prefers_bursty_term(build_index):
    texts = ["interested hen", "comet owl", *["interested fox den"] * 9, *["comet comet comet"] * 9, *["wren"] * 20]
    result = build_index(texts, latent=False)
    lexical_ranker = Hybrid(likelihood=0, feedback=0, neighbours=0)
    for ranker, order in (replace(lexical_ranker, burstiness=0), ["0", "1"]), (lexical_ranker, ["1", "0"]):
        assert [
            hit_id for hit_id in get_ids(result.search("interested comet", 20, ranker=ranker)) if hit_id in "01"
        ] == order


def test_hybrid_outperforms_bm25_on_medline(corpora_directory):
    directory = corpora_directory / "medline"
    workflow = tf.standard_workflow(directory / "docs.jsonl.gz", text="text", id="id")
    del workflow["steps"]["similar"], workflow["steps"]["report"]
    scores = tf.run(workflow).then(
        "evaluate-search", queries=directory / "queries.jsonl", qrels=directory / "qrels.txt"
    )
    bm25, hybrid = scores.table["ndcg@10"].to_pylist()
    assert hybrid > 1.05 * bm25 > 0.7


def test_search_is_thread_safe(result):
    queries = ["doctors and nurses", "anchored boats", "mortgages"] * 8
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(result.search, queries)) == list(map(result.search, queries))
    assert gc.isenabled()


def test_hybrid_prefers_adjacent_terms(build_index):
    texts = ["york minster looks new tonight", "minster looks new york tonight", "blue hen"]
    assert get_ids(build_index(texts).search("new york")) == ["1", "0"]


@pytest.mark.parametrize("ranker", RANKERS)
def test_rankers_apply_filters(result, ranker):
    hits = result.search("doctor anchor", 20, where={"theme": "sailing"}, ranker=ranker)
    assert [hit.metadata["theme"] for hit in hits] == ["sailing"] * 20
    topic = int(result.doc_topic[0].argmax())
    assert {hit_id[:8] for hit_id in get_ids(result.search("doctor anchor", topic=topic, ranker=ranker))} == {
        "medicine"
    }


def test_search_returns_no_hits_if_filter_excludes_all(result):
    assert result.search("doctor", where={"theme": "empty"}) == []


@pytest.mark.parametrize("ranker", ["hybrid", "topics"])
def test_rankers_accept_signed_projection(build_index, themed_texts, ranker):
    result = build_index(themed_texts.values(), {"use": "lsi", "topics": 4}, ids=themed_texts, latent=False)
    hits = result.search("harbour", ranker=ranker)
    assert [hit_id[:7] for hit_id in get_ids(hits)] == ["sailing"] * 10
    assert hits[0].topics
    with pytest.raises(tf.UserError, match="topic model"):
        result.search("harbour", ranker="lda-likelihood")


def test_rankers_report_missing_model_and_unknown_name(build_index):
    result = build_index(["red fox", "blue hen"])
    with pytest.raises(tf.UserError, match="built with a model"):
        result.search("fox", ranker="topics")
    with pytest.raises(tf.UserError, match="did you mean 'bm25'"):
        result.search("fox", ranker="bm52")
    with pytest.raises(tf.UserError, match="did you mean 'hybrid'"):
        build_index(["red fox"], ranker="hybird")


PLUGIN = """
import numpy as np
import topicflow as tf
from topicflow_search import Ranker

class Shortest(Ranker):
    name = "shortest"

    def scores(self, collection, query):
        return np.where(collection.counts(query.terms[0]) > 0, -collection.lengths, -np.inf)

@tf.hookimpl
def topicflow_rankers():
    return [Shortest()]
"""


def test_plugin_registers_ranker(build_index, tmp_path):
    (plugin := tmp_path / "shortest.py").write_text(PLUGIN)
    result = build_index(["fox fox fox", "hen", "red fox"], plugins=[str(plugin)], ranker="shortest")
    assert [(hit.id, hit.score) for hit in result.search("fox")] == [("2", -2), ("0", -3)]
