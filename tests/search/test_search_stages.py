import json

import numpy as np
import pytest
from scipy import stats

import topicflow as tf
from topicflow.testing import check_stage, sample_corpus

TREC_NAMES = {
    "ndcg@10": "ndcg_cut_10",
    "map": "map",
    "recall@10": "recall_10",
    "recall": "recall_1000",
    "mrr": "recip_rank",
}


def test_search_index_satisfies_stage_contract():
    assert check_stage("search-index").collection.has_topics


def test_query_stages_satisfy_stage_contract(tmp_path):
    (queries := tmp_path / "queries.txt").write_text("river bank\nzzzz\n")
    (qrels := tmp_path / "qrels.txt").write_text("1 0 doc-0 1\n2 0 doc-1 1\n")
    assert len(check_stage("search-queries", queries=queries).table) == 10
    assert check_stage("evaluate-search", queries=queries, qrels=qrels).table["queries"].to_pylist() == [2, 2]


def test_search_index_runs_outside_workflow():
    assert tf.call("search-index", sample_corpus()).collection.size == 60


@pytest.mark.parametrize("language", ["en", "de"])
def test_indexes_use_tokenizer_language(language):
    result = tf.fit(sample_corpus(), 3, set={"tokens.language": language})
    assert result["search"].languages == result["similar"].vectorizer.languages == [language]


@pytest.fixture
def evaluate_queries(build_index, themed_texts, tmp_path):
    def evaluate_queries(queries, qrels, **options):
        (tmp_path / "q.jsonl").write_text("\n".join(json.dumps({"id": q, "text": x}) for q, x in queries.items()))
        (tmp_path / "qrels.txt").write_text(qrels)
        step = {"use": "evaluate-search", "queries": str(tmp_path / "q.jsonl"), "qrels": str(tmp_path / "qrels.txt")}
        return build_index(themed_texts.values(), ids=themed_texts, extra_steps={"scores": step | options})

    return evaluate_queries


def test_evaluate_search_matches_trec_eval_on_run_files(evaluate_queries, themed_texts, tmp_path):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    rng = np.random.default_rng(0)
    queries = {"1": "doctor", "2": "boat loan", "3": "physician", "4": "zzzz", "5": "tide"}
    qrels = {q: {str(d): int(rng.integers(4)) * (q != "5") for d in rng.choice([*themed_texts], 90)} for q in queries}
    result = evaluate_queries(queries, "".join(f"{q} 0 {d} {grade}\n" for q in qrels for d, grade in qrels[q].items()))
    result.save(tmp_path / "saved")
    evaluator = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut", "map", "recall", "recip_rank"})
    by_ranker = {}
    for row in result["scores"].table.to_pylist():
        with (tmp_path / "saved" / f"scores_{row['ranker']}.run").open() as file:
            reference = evaluator.evaluate(pytrec_eval.parse_run(file))
        for column, name in TREC_NAMES.items():
            assert row[column] == pytest.approx(sum(metrics[name] for metrics in reference.values()) / len(queries))
        by_ranker[row["ranker"]] = [reference.get(query, {"map": 0})["map"] for query in queries]
    expected = stats.ttest_rel(by_ranker["hybrid"], by_ranker["bm25"]).pvalue
    assert result["scores"].table["p_map"].to_pylist() == [None, pytest.approx(expected)]


def test_evaluate_search_reports_mismatched_ids(evaluate_queries):
    with pytest.raises(tf.UserError, match="no query is judged"):
        evaluate_queries({"q1": "doctor"}, "1 0 empty 1")
    with pytest.raises(tf.UserError, match="no judged document is in the corpus"):
        evaluate_queries({"1": "doctor"}, "1 0 d7 1")
    notes = evaluate_queries({"1": "doctor", "2": "tide"}, "1 0 d7 1\n1 0 empty 1\n3 0 empty 1").notes["scores"]
    assert [note.rpartition(": ")[2] for note in notes] == ["2.", "3.", "d7."]


def test_search_queries_exports_table_and_run_file(build_index, tmp_path):
    (tmp_path / "q.txt").write_text("hen\nzzzz\nfox\n")
    result = build_index(
        ["red fox", "blue hen"], extra_steps={"hits": {"use": "search-queries", "queries": str(tmp_path / "q.txt")}}
    )
    result.save(tmp_path / "saved")
    lines = (tmp_path / "saved" / "hits.run").read_text().splitlines()
    assert [line.split()[:4] for line in lines] == [["1", "Q0", "1", "1"], ["3", "Q0", "0", "1"]]
    assert (tmp_path / "saved" / "hits.csv").exists()
    expected = {"query": "hen", "score>": f"{float(lines[0].split()[4]):.2f}", "document": "1", "text": "blue hen"}
    assert result["hits"].get_preview_rows("hits", result.workflow)[0] == expected
    assert result.notes["hits"] == ["hybrid found nothing for query 2."]
