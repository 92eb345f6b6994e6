import json
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import THEMES, check_stage, sample_corpus


def render_report(result):
    return result["report"].render_page("report", result.workflow)


def test_report_satisfies_stage_contract():
    assert check_stage("report", columns=["theme", "year"]).complete


def test_report_includes_only_selected_columns(fit_report):
    assert "PRIVATE" not in render_report(fit_report())
    assert "PRIVATE" not in render_report(fit_report(columns="year"))
    assert "PRIVATE1" in render_report(fit_report(columns="patient"))


def test_report_charts_trends_steps_within_selected_columns(fit_report, parse_page_data):
    extra_steps = {"trends": {"use": "trends", "by": ["patient", "year"], "width": 5}}
    assert [
        facet["column"] for facet in parse_page_data(render_report(fit_report(extra_steps=extra_steps)))["facets"]
    ] == ["patient", "year"]
    page = render_report(fit_report(extra_steps=extra_steps, columns="year"))
    assert "PRIVATE" not in page
    assert [facet["labels"] for facet in parse_page_data(page)["facets"]] == [["2000–2004", "2005–2009"]]


def test_report_rejects_unknown_column(fit_report):
    with pytest.raises(tf.UserError, match=r"'yaer'.*year"):
        fit_report(columns="yaer")


@pytest.mark.parametrize(("excerpts", "ids"), [(False, True), (True, False), (False, False)])
def test_report_omits_disabled_excerpts_and_ids(fit_report, excerpts, ids):
    page = render_report(fit_report(excerpts=excerpts, ids=ids))
    assert ("doc-" in page) == ids
    assert ("lighthouse" in page or "łódź" in page.lower()) == excerpts


def test_report_contains_no_absolute_path(work_directory, corpus, run_cli):
    (work_directory / "news.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in corpus.texts))
    (work_directory / "stop.txt").write_text("hedge")
    stop_words = f"tokens.stop_words={work_directory / 'stop.txt'}"
    assert run_cli("fit", work_directory / "news.jsonl", "--topics", 3, "--set", stop_words, "--out", "out").status == 0
    page = Path("out/report.html").read_text("utf-8")
    assert "Topics in news.jsonl" in page
    assert "stop.txt" in page
    assert work_directory.parent.name not in page


def test_report_excludes_removed_document(work_directory, corpus, fit_report):
    private_document = tf.Corpus.of(
        [f"{THEMES['river']} zanzibar confession"], ["whistle"], corpus.metadata.slice(0, 1)
    )
    fit_report(tf.Corpus.concat([private_document, corpus]), columns="year").save("out")
    assert all(word in Path("out/report.html").read_text("utf-8") for word in ("zanzibar confession", "whistle"))
    tf.update("out", remove=["whistle"])
    assert not any(word in Path("out/report.html").read_text("utf-8") for word in ("zanzibar", "confession", "whistle"))


def test_report_includes_metrics_of_sibling_steps(fit_report, parse_page_data):
    selection_step = {"use": "select-topics", "topics": [2, 3], "seeds": 1, "settings": {"sweeps": 20}}
    data = parse_page_data(
        render_report(fit_report(extra_steps={"scores": {"use": "evaluate"}, "selection": selection_step}))
    )
    assert data["scores"]["overall"][0]["label"] == "Perplexity"
    assert [curve["label"] for curve in data["curves"]][:2] == ["Convergence", "Perplexity by number of topics"]


def test_report_without_corpus_has_no_excerpts(parse_page_data):
    steps = {"bow": tf.Bow.of(np.eye(6) * 5), "model": {"use": "lda-gibbs", "topics": 2}, "report": {"use": "report"}}
    data = parse_page_data(render_report(tf.run({"steps": steps})))
    assert not data["holds"]["excerpts"]
    assert {passage["id"] for passage in data["passages"]} == set("012345")


def test_report_sample_covers_every_topic_and_group(fit_report, parse_page_data):
    data = parse_page_data(render_report(fit_report(sample_corpus(2500), columns="year")))
    assert not data["complete"]
    assert len(data["passages"]) < 400
    assert len({(passage["topic"], *passage["groups"]) for passage in data["passages"]}) == 3 * 7
