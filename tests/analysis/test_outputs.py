import re
import shutil
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from matplotlib.text import Text

import topicflow as tf
from topicflow.testing import check_stage, sample_corpus

STEPS = ["effects", "outcome", "trends", "wording", "pairs", "tree", "quotes"]


@pytest.mark.parametrize(
    ("stage", "options"),
    [
        ("effects", {"formula": "theme + year"}),
        ("topic-outcome", {"outcome": "year"}),
        ("topic-wording", {"min_score": 0}),
        ("topic-correlations", {}),
        ("topic-hierarchy", {}),
        ("topic-quotes", {}),
    ],
)
def test_stage_satisfies_contract(stage, options):
    assert check_stage(stage, **options).table.num_rows


def test_tables_are_exported_and_follow_updates_and_edits(analyzed_directory, work_directory, run_cli):
    shutil.copytree(analyzed_directory, "result")
    assert {*STEPS, "effects_predictions", "effects_contrasts", "tree_merges"} <= set(
        run_cli("export", "result", "--json").json
    )
    removed = tf.load("result").quotes(0, 1)[0]["id"]
    updated = tf.update("result", remove=[removed])
    assert removed not in updated.table("quotes")["id"].to_pylist()
    assert updated["effects"].document_count == tf.load(analyzed_directory)["effects"].document_count - 1
    edited = updated.edit_topics(merge=[[1, 2]], rename={0: "Mine"})
    for step in STEPS:
        assert edited[step].table.equals(edited.table(step))
        assert "Mine" in edited.table(step)["name"].to_pylist()
    assert set(edited.then("effects", formula="year", seeds=2).table["name"].to_pylist()) == set(edited.topic_names)
    assert "which left 2" in edited.describe_methods()


def test_topics_have_word_weights_and_document_counts(analyzed_directory):
    result = tf.load(analyzed_directory)
    main_topics = result.table("doc_topics")["main_topic"].to_pylist()
    for row in result.topics(4, "frex"):
        words = [result.vocabulary.index(word) for word in row["words"]]
        assert row["weights"] == pytest.approx(result.topic_word[row["topic"], words])
        assert row["documents"] == main_topics.count(row["topic"]) > 20


def test_quotes_are_short_clean_and_filtered(work_directory, run_cli):
    corpus = sample_corpus(60)
    texts = [
        f"<p>So it was, {index} times over.<br />{text}</p> {'And so on. ' * 60}&amp;"
        for index, text in enumerate(corpus.texts)
    ]
    texts.append(texts[1])
    metadata = pa.table({"year": [*corpus.metadata["year"].to_pylist(), 1900]})
    tf.fit(tf.Corpus.of(texts, [*corpus.ids, "copy"], metadata), 3).save("result")
    originals = dict(zip(corpus.ids, corpus.texts, strict=True))
    for topic in tf.load("result").topics(passages=3):
        assert len({quote["id"] for quote in topic["passages"]}) == 3
        for quote in topic["passages"]:
            assert quote["text"] == originals[quote["id"]]
    rows = run_cli("quotes", "result", 1, "--where", "year>=2005", "--length", 60, "--json").json
    assert len(rows) == 3
    assert all(row["topic"] == 1 and row["metadata"]["year"] >= 2005 and 20 < len(row["text"]) <= 60 for row in rows)
    assert {quote["id"] for quote in tf.load("result").quotes(where={"year": 1900})} == {"copy"}
    assert tf.load("result").quotes(where={"year": 1800}) == []


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(
            (kind, {})
            for kind in ("topics", "words", "trends", "effects", "outcome", "wording", "correlations", "hierarchy")
        ),
        ("effects", {"variable": "year", "formula": "bs(year, df=3)"}),
        ("effects", {"term": "year"}),
    ],
)
def test_figure_names_every_topic(analyzed_directory, kind, options):
    result = tf.load(analyzed_directory)
    texts = [text.get_text() for text in result.plot(kind, **options).findobj(Text)]
    for topic, name in enumerate(result.topic_names):
        assert any(text.startswith(f"{topic}: {name[:5]}") for text in texts)


def test_figures_draw_tabulated_values(analyzed_directory):
    result = tf.load(analyzed_directory)
    line = result.plot("trends", topics=1, within=None).axes[0].lines[0]
    assert line.get_ydata() == pytest.approx(result["trends"].trends[0].share[:, 1])
    assert line.get_xdata().tolist() == list(range(2000, 2007))
    selection = result.plot("selection", topics=[2, 3], seeds=2)
    assert "recommended 3" in selection.get_supxlabel().replace("\n", " ")


def test_plot_command_writes_each_format(analyzed_directory, work_directory, run_cli):
    for suffix in "svg", "pdf", "png":
        arguments = "--by", "theme", "--topic", 0, "--set", "title=From $5 to $6 <b>", "--set", "within=null"
        assert run_cli("plot", analyzed_directory, "trends", f"figure.{suffix}", *arguments).status == 0
    assert ElementTree.parse("figure.svg").getroot().tag.endswith("svg")
    assert b"/FontFile2" in (work_directory / "figure.pdf").read_bytes()
    assert (work_directory / "figure.png").read_bytes().startswith(b"\x89PNG")
    for arguments, message in [
        (("topics", "figure.txt"), "suffix"),
        (("topics", "figure.png"), "--force"),
        (("topcs", "new.png"), "did you mean 'topics'"),
        (("topics", "new.png", "--by", "year"), "unknown option 'by'"),
    ]:
        assert message in run_cli("plot", analyzed_directory, *arguments).err


def test_figure_reports_characters_that_no_font_has(analyzed_directory, caplog):
    tf.load(analyzed_directory).plot("topics", title="\U0010fffd")
    assert "No installed font has" in caplog.text


def test_methods_give_values_that_were_used(analyzed_directory, run_cli):
    result = tf.load(analyzed_directory)
    paragraph, references = run_cli("methods", analyzed_directory).out.split("\n\nReferences\n\n")
    for text in [
        "90 documents",
        f"{len(result.vocabulary)} words",
        f"3 topics, {result.model.trace['step'][-1]:,.0f} sweeps",
        f"(beta) was {result.model.beta:.3g}",
        "share on theme + year",
    ]:
        assert text in paragraph
    assert "auto" not in paragraph
    authors = ["Bell", "Benjamini", "Blei", "Griffiths", "Korn", "Monroe"]
    assert [line.partition(",")[0] for line in references.strip().splitlines()] == authors


def test_methods_describe_the_model_before_edits(analyzed_directory):
    result = tf.load(analyzed_directory)
    edited = result.edit_topics(split={0: 2}, merge=[[1, 2]])
    fit_sentences = re.search(r"We fitted.*?\(beta\) was", result.describe_methods())[0]
    assert "with 3 topics" in fit_sentences
    assert fit_sentences in edited.describe_methods()
    assert "We then merged and split topics, which left 3." in edited.describe_methods()


def test_panels_label_their_axes(analyzed_directory):
    panels = tf.load(analyzed_directory).plot("effects", variable="year").axes
    assert (panels[0].get_ylabel(), panels[-1].get_xlabel()) == ("Predicted share", "year")
