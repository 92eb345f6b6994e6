import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf

STEPS = ["docs", "tokens", "bow", "model", "similar", "search", "report"]


def test_fit_saves_result_and_reuses_cache(work_directory, news, run_cli):
    first, second = (
        run_cli("fit", news, "--text", "text", "--id", "id", "--topics", 3, "--json").json for _ in range(2)
    )
    assert [(step["name"], step["cached"]) for step in first["steps"]] == [(name, False) for name in STEPS]
    assert all(step["cached"] and step["seconds"] >= 0 for step in second["steps"])
    with Path("news-topics/doc_topics.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 90
    assert len({(row["theme"], row["main_topic"]) for row in rows[:-3]}) == 3  # each theme has its topic
    assert Path("news-topics/report.html").stat().st_size
    swapped = run_cli(
        "run", "news-topics/workflow.yaml", "--set", "model.use=lda-variational", "--dry-run", "--json"
    ).json
    assert [step["name"] for step in swapped["steps"] if not step["cached"]] == STEPS[3:]


def test_topics_and_inference_agree_on_numbers_and_names(fitted, run_cli, caplog):
    (garden,) = (topic for topic in run_cli("topics", fitted, "--json").json if "compost" in topic["words"])
    known, unknown = run_cli("infer", fitted, "Roses bloom in compost", "zzzz", "--words", "--json").json
    assert known["top"][0]["topic"] == known["words"][-1]["topic"] == garden["topic"]
    assert known["top"][0]["name"] == garden["name"]
    assert sum(known["shares"]) == pytest.approx(1)
    assert unknown["empty"]
    assert "knows no word of text 1" in caplog.text
    assert garden["name"] in run_cli("topics", fitted, "--passages", 1).out


def test_infer_file_keeps_its_ids(fitted, news, run_cli):
    rows = run_cli("infer", fitted, "--file", news, "--json").json
    assert [row["id"] for row in rows] == tf.load(fitted).ids


def test_search_finds_rare_word_and_applies_filters(fitted, run_cli):
    assert run_cli("search", fitted, "xylograph", "--json").json[0]["id"] == "doc-5"
    conditions = "--where", "theme=money", "--where", "year>=2004", "--where", "year!=2005"
    hits = run_cli("search", fitted, "bank", "-k", 50, *conditions, "--json").json
    assert {(hit["metadata"]["theme"], hit["metadata"]["year"]) for hit in hits} == {("money", 2004), ("money", 2006)}
    river = next(topic["name"] for topic in run_cli("topics", fitted, "--json").json if "boat" in topic["words"])
    assert {hit["metadata"]["theme"] for hit in run_cli("search", fitted, "bank", "--topic", river, "--json").json} == {
        "river"
    }


def test_search_queries_file_prints_trec_run(fitted, work_directory, run_cli):
    Path("queries.txt").write_text("xylograph\nloan\n")
    lines = [line.split() for line in run_cli("search", fitted, "--queries", "queries.txt", "-k", 2).out.splitlines()]
    assert lines[0][:4] == ["1", "Q0", "doc-5", "1"]
    assert lines[-1][0] == "2"


def test_search_queries_file_applies_filters(fitted, work_directory, run_cli):
    Path("smart.qry").write_text(".I 007\n.T\nroses\n.W\nthe\nbank\n.B\n1960\n.I 8\n.W\nzzzz, a bank\n")
    for condition in (["--where", "theme=money"], ["--topic", tf.load(fitted).infer("boat")[0].argmax()]):
        rows = run_cli("search", fitted, "--queries", "smart.qry", *condition, "--json").json
        alone = [hit["id"] for hit in run_cli("search", fitted, "bank", *condition, "--json").json]
        assert [(row["query"], row["id"]) for row in rows] == [(query, id) for query in "78" for id in alone]


def test_similar_takes_an_id_or_a_text(fitted, run_cli):
    hits = run_cli("similar", fitted, "doc-1", "-k", 5, "--json").json
    assert [hit["metadata"]["theme"] for hit in hits] == ["money"] * 5
    assert "doc-1" not in [hit["id"] for hit in hits]
    assert "garden" in run_cli("similar", fitted, "--text", "a hedge in bloom", "-k", 1).out


def test_export_lists_tables_and_does_not_overwrite(fitted, work_directory, run_cli):
    assert run_cli("export", fitted, "--json").json[:2] == ["doc_topics", "topics"]
    assert run_cli("export", fitted, "topics", "topics.xlsx").status == 0
    assert "exists" in run_cli("export", fitted, "topics", "topics.xlsx").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "none.yaml"], "none.yaml is not a file"),
        (["fit", "none.csv"], "none.csv does not exist"),
        (["fit", "NEWS", "--topics", "2.5"], "'topics' should be"),
        (["fit", "NEWS", "--text", "txet"], "'text'"),
        (["fit", "NEWS", "--set", "model.topics"], "STEP.OPTION=VALUE"),
        (["fit", "NEWS", "--out", "NEWS"], "is a file"),
        (["topics", "."], "not a saved result"),
        (["similar", "DIR", "doc-999"], "unknown document id"),
        (["search", "DIR", "bank", "--where", "yaer=1"], "did you mean 'year'"),
        (["search", "DIR", "bank", "--where", "year=soon"], "cannot compare"),
        (["search", "DIR", "bank", "--topic", "7"], "from 0 to 2"),
        (["search", "DIR", "bank", "-k", "0"], "-k"),
        (["export", "DIR", "topics", "a.ods"], ".xlsx"),
        (["stages", "lda-gibs"], "did you mean 'lda-gibbs'"),
        (["serach"], "search"),
    ],
)
def test_invalid_input_exits_with_status_2(fitted, news, work_directory, run_cli, arguments, message):
    completed = run_cli(*({"NEWS": news, "DIR": fitted}.get(argument, argument) for argument in arguments))
    assert (completed.status, completed.out) == (2, "")
    assert message in completed.err


def test_terminal_escapes_in_documents_and_ids_stay_text(work_directory, run_cli):
    texts = ["red \x1b[2J fox [bold]den[/x]", "blue hen \x9b31m coop", "red fox cub"]
    tf.fit(texts, topics=2, ids=["\x1b]0;title\x07", "b", "c"]).save("out")
    output = "".join(
        run_cli(command, "out", *rest).out
        for command, *rest in (["search", "fox hen"], ["similar", "c"], ["topics", "--passages", 2])
    )
    assert r"\x1b]0;title" in output
    assert "[bold]den[/x]" in output
    assert not {"\x1b", "\x9b", "\x07"} & set(output)


def test_help_imports_no_numerical_library():
    program = "import sys, topicflow.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "rich", "pluggy"} & set(loaded.split())


@pytest.mark.parametrize("input_type", ["list", "mapping", "pandas", "polars"])
def test_python_takes_texts_and_frames(input_type):
    ids, texts = ["007", "7", "1e5", "x"], ["cats purr softly", None, "dogs bark loudly", "cats and dogs purr"]
    if input_type in ("list", "mapping"):
        result = tf.fit(texts, 2, ids=ids) if input_type == "list" else tf.fit(dict(zip(ids, texts, strict=True)), 2)
    else:
        result = tf.fit(
            pytest.importorskip(input_type).DataFrame({"key": ids, "body": texts}), 2, text="body", id="key"
        )
    assert result.ids == ids
    assert np.allclose(result.doc_topic.sum(1), 1)
    assert result.topic_word.shape == (2, len(result.vocabulary))
    assert result.search("bark")[0].id == "1e5"
    assert result.similar("7") == []


UNGUARDED = """
import multiprocessing, sys
from concurrent.futures import ThreadPoolExecutor
import topicflow as tf

def fit(_=None):
    result = tf.fit(sys.argv[1], topics=3, threads=2, cache=False)
    return result.doc_topic.tolist(), result.search("loan")[0].id

first = fit()
assert list(ThreadPoolExecutor(2).map(fit, range(2))) == [first, first]
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(fit).get(60) == first
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_api_works_without_main_guard_in_threads_and_after_fork(work_directory, news):
    Path("script.py").write_text(UNGUARDED)
    completed = subprocess.run([sys.executable, "script.py", news], capture_output=True, text=True, check=False)
    assert completed.returncode == 0, completed.stderr


def test_call_supplies_empty_pipeline():
    corpus = tf.Corpus.of(["red fox", "blue hen"])
    assert tf.call("search-index", corpus).format_summary().startswith("2 documents")


@pytest.mark.parametrize("extra_steps", [{}, {"choice": {"use": "select-topics", "topics": [2, 3], "seeds": 1}}])
def test_auto_option_uses_explicit_chooser_and_round_trips(news, work_directory, extra_steps):
    steps = tf.standard_workflow(news, "auto")["steps"]
    result = tf.run({"steps": {**{name: steps[name] for name in STEPS[:3]}, **extra_steps, "model": steps["model"]}})
    result.save("out")
    assert list(result)[3:] == [*(extra_steps or ["model-select-topics"]), "model"]
    assert [(step.name, step.cached) for step in tf.dry_run("out/workflow.yaml")] == [(name, True) for name in result]
