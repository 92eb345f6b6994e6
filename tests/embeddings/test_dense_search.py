import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf

pytest.importorskip("sklearn")
RANKERS = ["dense", "fused", "rerank"]


@pytest.fixture
def reranked_result(theme_model, make_texts):
    texts = make_texts(300) | {"rare": "loan zeppelin", "empty": "", "long": "boat " * 200 + "blume garten " * 16}
    frame = pa.table({"id": list(texts), "text": list(texts.values()), "batch": np.arange(len(texts)) % 5})
    workflow = tf.standard_workflow(frame, topics=3, embed=True, text="text", id="id")
    workflow["steps"]["rerank"] = {"use": "rerank", "weight": 1.0}
    return tf.run(workflow)


def list_themes(hits):
    return {hit.id.partition("-")[0] for hit in hits}


def test_dense_ranking_equals_brute_force(reranked_result, theme_model):
    embeddings, (query,) = reranked_result["embed"], theme_model.encode_query(["garten blume"])
    rows, cosines, expected = embeddings.rows, embeddings.get_passage_vectors() @ query, {}
    for id, original, vector in zip(rows.ids, rows.original, embeddings.get_vectors(), strict=True):
        if id != "empty":
            expected[id] = (cosines[rows.document == original].max() + vector @ query) / 2
    hits = reranked_result.search("garten blume", 1000, ranker="dense", details=False)
    assert hits.total == len(hits) == len(expected)
    assert [hit.score for hit in hits[:10]] == pytest.approx(sorted(expected.values())[:-11:-1], abs=1e-5)
    assert [hit.score for hit in hits[:10]] == pytest.approx([expected[hit.id] for hit in hits[:10]], abs=1e-5)


def test_default_ranker_finds_meaning_and_rare_words(theme_model, make_texts):
    tf.fit(make_texts(300) | {"rare": "rose soil leaf zeppelin"}, topics=3, embed=True).save("out")
    result = tf.load("out")
    assert result.search("geld zinsen", ranker="hybrid") == []
    assert list_themes(result.search("geld zinsen")) == {"money"}
    assert result.search("zeppelin")[0].id == "rare"
    assert result.search(" ") == []


@pytest.mark.parametrize("ranker", RANKERS)
def test_larger_k_only_appends(reranked_result, ranker):
    short, long = (reranked_result.search("river loan rose", k, ranker=ranker, details=False) for k in (7, 250))
    assert [hit.id for hit in short] == [hit.id for hit in long[:7]]
    assert len({hit.id for hit in long}) == len(long) > 100
    assert [hit.score for hit in long] == sorted((hit.score for hit in long), reverse=True)


@pytest.mark.parametrize("ranker", RANKERS)
def test_filters_apply(reranked_result, ranker):
    hits = reranked_result.search("fluss boat", 15, ranker=ranker, where={"batch": 2})
    assert [hit.metadata["batch"] for hit in hits] == [2] * 15
    assert list_themes(hits) <= {"river", "long"}
    assert reranked_result.search("fluss boat", ranker=ranker, where={"batch": {">": 9}}) == []


def test_rerank_reorders_top_hits_after_update(reranked_result):
    reranked_result.save("out")
    result = tf.update("out", {"new": "rose"}, remove=["rare"])
    first_stage, reranked = (result.search("rose", 30, ranker=ranker) for ranker in ("fused", None))
    texts = result["docs"].texts
    expected_lengths = sorted(len(texts[hit.document]) for hit in first_stage[:20])
    assert [len(texts[hit.document]) for hit in reranked[:20]] == expected_lengths
    assert reranked[0].id == "new"
    assert [hit.id for hit in reranked[20:]] == [hit.id for hit in first_stage[20:]]


@pytest.mark.parametrize("measure", ["dense", None])
def test_similarity(theme_result, measure):
    assert list_themes(theme_result.similar(text="wasser fluss", measure=measure)) == {"river"}
    hits = theme_result.similar("money-0-1", measure=measure)
    assert list_themes(hits) == {"money"}
    assert "money-0-1" not in [hit.id for hit in hits]
    copy = theme_result.similar(text=theme_result["docs"].texts[1], measure=measure)[0]
    assert (copy.id, copy.score) == ("money-0-1", pytest.approx(1, abs=0.01))
    assert theme_result.similar(text="", measure=measure) == []
    assert len(theme_result.then("neighbours", k=2, measure=measure).table) == 120


def test_dense_needs_embeddings(make_texts):
    result = tf.fit(make_texts(30), topics=3)
    with pytest.raises(tf.UserError, match="ranker 'dense' needs embeddings; fit with --embed"):
        result.search("river", ranker="dense")
    with pytest.raises(tf.UserError, match="measure 'dense' needs embeddings"):
        result.similar(text="river", measure="dense")


def test_approximate_index_agrees_with_exact_search_after_update(theme_model, make_texts):
    pytest.importorskip("faiss")
    rankings = []
    for limit in 100, 10_000:
        tf.fit(make_texts(900), topics=3, embed=True, set={"embed.max_exact_passages": limit}).save(f"out-{limit}")
        result = tf.update(f"out-{limit}", {"new": "geld zinsen"}, remove=["river-0-0"])
        assert (result["embed"].approximate_index is None) == (limit == 10_000)
        rankings.append([[hit.id for hit in result.search(query, ranker="dense")] for query in ("geld", "boat")])
        assert ("passage_vectors" in vars(result["embed"])) == (limit == 10_000)
    assert rankings[0] == rankings[1]
    assert rankings[0][0][0] == "new"


@pytest.mark.parametrize("ranker", RANKERS)
def test_operators_paging_and_passages(reranked_result, ranker):
    def search(query, k=10, **options):
        return reranked_result.search(query, k, ranker=ranker, **options)

    hits = search("water -boat", syntax="operators")
    assert list_themes(hits) == {"river"}
    assert not [hit for hit in hits if "boat" in reranked_result["docs"].texts[hit.document]]
    assert [hit.id for hit in search("geld", 5, offset=5)] == [hit.id for hit in search("geld")[5:]]
    passages = search("geld", unit="passage")
    assert len(passages) == 10
    assert all(
        hit.passage == reranked_result["docs"].texts[hit.document][hit.start : hit.end] != "" for hit in passages
    )


@pytest.mark.parametrize("ranker", RANKERS)
def test_passage_without_query_term_is_selected_by_embedding(theme_model, make_texts, ranker):
    texts = make_texts(30) | {"long": "boat stream. " * 160 + "loan price. " * 80 + "rose hedge. " * 180, "blank": " "}
    workflow = tf.standard_workflow(texts, topics=3, embed=True)
    workflow["steps"]["rerank"] = {"use": "rerank"}
    hits = tf.run(workflow).search("geld", 50, ranker=ranker, unit="passage")
    assert next(hit for hit in hits if hit.id == "long").passage.count("loan") > 70


def test_rerank_without_embeddings_reads_best_passage(theme_model, monkeypatch):
    monkeypatch.setattr(theme_model, "predict", lambda pairs, **_: np.array([text.count("rose") for _, text in pairs]))
    corpus = tf.Corpus.of(["rose", "boat stream. " * 900 + "rose hedge. " * 3, "rose rose"], ["one", "three", "two"])
    steps = {"docs": corpus, "search": {"use": "search-index"}, "rerank": {"use": "rerank", "weight": 1.0}}
    result = tf.run({"steps": steps})
    assert [hit.id for hit in result.search("rose")] == ["three", "two", "one"]
    assert [hit.id for hit in result.search("rose -boat", syntax="operators")] == ["two", "one"]


def test_evaluate_search_accepts_reranker(reranked_result, work_directory):
    (work_directory / "queries.txt").write_text("zeppelin\n")
    (work_directory / "qrels.txt").write_text("1 0 rare 1\n")
    scores = reranked_result.then("evaluate-search", queries="queries.txt", qrels="qrels.txt").table.to_pylist()
    assert [(row["ranker"], row["recall"]) for row in scores] == [("bm25", 1), ("rerank", 1)]
