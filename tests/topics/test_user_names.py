import csv
import json
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import THEMES, sample_corpus
from topicflow.topics.user_names import render_names_file

WORDS = [f"{theme}{rank}" for theme in "abcd" for rank in range(30)]
A, B, C, D = np.kron(np.eye(4), 1000 / np.arange(1, 31))


def insert_names(template, **names):
    """The names file with the entries whose first word starts so given these names."""
    for start, name in names.items():
        template = template.replace(
            f'""\n  words: "{start}', f'{json.dumps(name, ensure_ascii=False)}\n  words: "{start}'
        )
    return template


@pytest.fixture
def match_after_retraining(make_topic_model):
    """The given and the lost names, after naming three topics A, B and C and then finding these topics."""

    def match_names(*topics, **names):
        content = insert_names(
            render_names_file(make_topic_model([A, B, C], WORDS)), **names or {"a": "A", "b": "B", "c": "C"}
        )
        noise = np.random.default_rng(0).uniform(0.7, 1.3, (len(topics), len(WORDS)))
        found = tf.resolve_names(make_topic_model(topics * noise, WORDS), content.encode())
        return found.given, found.lost

    return match_names


def test_names_follow_their_topics(match_after_retraining):
    assert match_after_retraining(D, C, A, B) == ({1: "C", 2: "A", 3: "B"}, [])


def test_name_of_missing_topic_is_not_matched_by_number(match_after_retraining):
    assert match_after_retraining(A, D, C) == ({0: "A", 2: "C"}, ["B"])


def test_weak_word_overlap_does_not_match(match_after_retraining):
    assert match_after_retraining(A, D + B / 10, C) == ({0: "A", 2: "C"}, ["B"])


def test_merged_topic_takes_neither_name(match_after_retraining):
    assert match_after_retraining(A + B, C) == ({1: "C"}, ["A", "B"])
    assert match_after_retraining(A + B, C, a="A") == ({}, ["A"])
    assert match_after_retraining(A + B, C, a="Both", b="Both")[0] == {0: "Both"}


def test_split_topic_matches_name_once(match_after_retraining):
    early = np.arange(120) % 30 < 12
    assert match_after_retraining(A * ~early, A * early, B, C) == ({1: "A", 2: "B", 3: "C"}, [])


def test_resolve_names_matches_identical_topics_by_index(make_topic_model):
    model = make_topic_model([A, A, B], WORDS)
    content = render_names_file(model).replace('1\n  name: ""', '1\n  name: "Second"')
    assert tf.resolve_names(model, content.encode()).given == {1: "Second"}


def test_manual_entry_matches_with_few_words(make_topic_model):
    content = b"- {name: Bees, words: B0 b2 b1}\n- {name: Seas, words: [c1, c0]}"
    assert tf.resolve_names(make_topic_model([A, B, C], WORDS), content).given == {1: "Bees", 2: "Seas"}


EDITOR_VARIANTS = {
    "with a byte-order mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "as UTF-16": lambda text: text.encode("utf-16"),
    "as Windows-1252": lambda text: text.encode("cp1252"),
    "with curled quotes": lambda text: text.replace('"Café, €5"', "“Café, €5”").encode(),
    "with spaces and blank lines": lambda text: text.replace("\n", "  \n\n").replace("Café", " Café").encode(),
    "with numbers as text": lambda text: text.replace("topic: 1", 'topic: "1"').encode(),
}


@pytest.mark.parametrize("save", EDITOR_VARIANTS.values(), ids=EDITOR_VARIANTS)
def test_names_file_accepts_editor_variants(make_topic_model, save):
    model = make_topic_model([A, B, C], WORDS)
    assert tf.resolve_names(model, save(insert_names(render_names_file(model), b="Café, €5"))).given == {1: "Café, €5"}


@pytest.mark.parametrize("name", ["晋盔敌凑" * 8, "👩‍🔧 ✅", "no", "007", "a: #b", "=1+1"])
@pytest.mark.parametrize("escaped", [False, True])
def test_quoted_name_is_preserved(make_topic_model, name, escaped):
    content = f'- name: {json.dumps(name, ensure_ascii=escaped)}\n  words: "a0, a1"\n'
    assert tf.resolve_names(make_topic_model([A, B], WORDS), content.encode()).given == {0: name}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1: Bees", r':1: .* write `- {name: "Bees", words: "b0, b1, b2, b3, b4"}`'),
        ("- {name: A, words: a0}\n- {topic: 1, name: Bees}", ':2: .*words: "b0, b1'),
        ("topic,name,words\r\n1,Bees,b0\r\n", ":1: each entry needs a name"),
        ("- {nmae: A, words: a0}", ":1: unknown key 'nmae'.*name"),
        ("- {name: 007, words: a0}", "put it in quotes"),
        ("- {name: 2020-01-01, words: a0}", "put it in quotes"),
        ("- {topic: -1, name: A, words: a0}", "non-negative integer"),
    ],
)
def test_invalid_names_file_reports_location_and_fix(make_topic_model, content, message):
    with pytest.raises(tf.UserError, match=message):
        tf.resolve_names(make_topic_model([A, B], WORDS), content.encode())


def test_user_name_appears_in_all_outputs_after_retraining(work_directory, run_cli, caplog):
    def fit(corpus, topics, seed):
        workflow = tf.standard_workflow(corpus, topics, seed=seed)
        workflow["steps"] |= {"scores": {"use": "evaluate", "held_out": 0}, "trends": {"use": "trends"}}
        tf.run(workflow).save("out")
        return run_cli("topics", "out", "--json")

    corpus, file = sample_corpus(90), Path("out", tf.NAMES_FILE)
    gardens = next(topic for topic in fit(corpus, 3, 0).json if "rose" in topic["words"])["topic"]
    file.write_text(edited := file.read_text().replace(f'{gardens}\n  name: ""', f'{gardens}\n  name: "Gardens"'))

    for seed in 1, 2, 3:
        (topic,) = (topic for topic in fit(corpus, 3, seed).json if topic["name"] == "Gardens")
        assert set(topic["words"]) == set(THEMES["garden"].split())
    for table in "topics", "doc_topics", "scores_topics", "trends":
        with Path("out", f"{table}.csv").open(newline="") as rows:
            assert any("Gardens" in row for row in csv.reader(rows)), table
    assert '"Gardens"' in Path("out/report.html").read_text("utf-8")
    assert run_cli("infer", "out", "a rose in bloom", "--json").json[0]["top"][0]["name"] == "Gardens"

    without = fit(corpus.take([index for index in range(87) if index % 3 != 2]), 3, 0)
    assert "Gardens" not in without.out
    assert "No topic fits your name 'Gardens'" in caplog.text
    assert file.read_text() == edited


def test_fuzzed_names_file_raises_only_user_errors(tmp_path, read_corrupted_copies):
    model = tf.fit(sample_corpus(), 3).model
    (path := tmp_path / "names.yaml").write_text(render_names_file(model).replace('name: ""', "name: Mine"), "utf-8")
    assert all(
        len(x.names) == 3 for x in read_corrupted_copies(path, lambda path: tf.resolve_names(model, path.read_bytes()))
    )
