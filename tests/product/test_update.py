from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import topicflow as tf
from tests.product.conftest import find_files_containing, write_csv
from topicflow.testing import sample_corpus


def test_update_appends_documents_and_keeps_segments(saved, run_cli):
    before, segments = tf.load(saved), {path.name for path in (saved / "segments").iterdir()}
    Path("more.csv").write_text("id,text,theme\nnew,The kayak drifts on the river stream past the bridge,river\n")
    assert run_cli("update", saved, "more.csv", "--json").json == {
        "added": 1,
        "replaced": 0,
        "removed": 0,
        "documents": 91,
    }
    after = tf.load(saved)
    assert after.ids == [*before.ids, "new"]
    assert np.allclose(after.doc_topic, [*before.doc_topic, *before.infer(after["docs"].texts[90])], atol=1e-6)
    assert after.search("kayak")[0].id == "new"
    assert after.search("kayak")[0].metadata == {"theme": "river", "year": None}
    assert after.similar("new")[0].metadata["theme"] == "river"
    assert '"new"' in (saved / "doc_topics.csv").read_text("utf-8")
    assert len(segments - {path.name for path in (saved / "segments").iterdir()}) <= 1  # only the report is remade


def test_row_numbers_do_not_replace_documents(work_directory):
    tf.fit(["cats purr softly", "dogs bark loudly", "cats chase dogs"], 2).save("out")
    assert tf.update("out", ["hens cluck"]).ids == ["0", "1", "2", "3"]
    assert tf.update("out", ["owls hoot"], ids=["0"]).ids == ["1", "2", "3", "0"]


@pytest.mark.parametrize("column", ["id", None])
@pytest.mark.parametrize(
    ("name", "content", "ids"),
    [
        ("more.txt", "hens cluck\n", ["1", "2", "3"]),
        ("more.csv", "text,kind\nhens cluck,bird\n", ["1", "2", "3"]),
        ("more.csv", "id,text\n1,hens cluck\n", ["2", "1"]),
    ],
)
def test_update_replaces_only_by_explicit_ids(work_directory, column, name, content, ids):
    Path("first.csv").write_text("id,text\n1,cats purr softly\n2,dogs bark loudly\n")
    tf.fit("first.csv", 2, text="text", id=column).save("out")
    Path(name).write_text(content)
    assert tf.update("out", name).ids == ids


def test_remove_erases_document_from_result_and_cache(work_directory, news):
    (before := tf.fit(news, topics=3, text="text", id="id")).save("out")
    assert find_files_containing("xylograph", "out")
    assert find_files_containing("xylograph", "../cache")
    after = tf.update("out", remove=["doc-5", "doc-0"])
    assert find_files_containing("xylograph", "out", "../cache") == []
    assert after.search("xylograph") == []
    kept = [before.ids.index(name) for name in after.ids]
    assert len(kept) == 88
    assert np.allclose(after.doc_topic, before.doc_topic[kept])  # doc-88 was a duplicate of doc-0


def test_update_replaces_document_by_id(saved):
    result = tf.update(saved, {"doc-5": "a loan with interest and a mortgage"})
    assert len(result.ids) == 90
    assert result.search("mortgage")[0].id == "doc-5"
    assert result.similar("doc-5")[0].metadata["theme"] == "money"
    assert find_files_containing("xylograph", saved) == []


def test_learn_extends_vocabulary_and_keeps_topic_names(saved):
    before = tf.load(saved)
    river = before.infer("boat fish stream")[0].argmax()
    after = tf.update(saved, {f"k{n}": f"kayak paddle river boat {'stream ' * n}" for n in range(9)}, learn=True)
    assert after.vocabulary == [*before.vocabulary, *after.vocabulary[len(before.vocabulary) :]]
    assert after.topic_names == before.topic_names
    assert after.infer("kayak")[0].argmax() == after.doc_topic[-1].argmax() == river
    assert after.search("kayak")[0].id.startswith("k")
    assert tf.update(saved, {"later": "a kayak"}).doc_topic[-1].argmax() == river


def test_rerun_refuses_to_discard_update(saved, news, run_cli):
    tf.update(saved, {"new": "river"})
    completed = run_cli("fit", news, "--out", saved)
    assert completed.status == 2
    assert "topicflow update" in completed.err


@pytest.mark.parametrize(("change", "message"), [({"remove": ["none"]}, "no document 'none'"), ({}, "name the files")])
def test_invalid_update_changes_nothing(saved, change, message):
    manifest = (saved / "topicflow.json").read_bytes()
    with pytest.raises(tf.UserError, match=message):
        tf.update(saved, **change)
    assert (saved / "topicflow.json").read_bytes() == manifest


def test_update_numbers_lines_despite_blank_ones_and_never_reuses_a_number(work_directory):
    Path("first.txt").write_text("cats purr softly\ndogs bark loudly\ncats chase dogs\n")
    Path("more.txt").write_text("hens cluck\n\nowls hoot\n")
    tf.fit("first.txt", 2).save("out")
    assert tf.update("out", "more.txt").ids == ["1", "2", "3", "4", "5"]
    tf.update("out", remove=[5])
    assert tf.update("out", ["geese honk"]).ids == ["1", "2", "3", "4", "6"]


def test_detected_id_column_does_not_replace_numbered_documents(work_directory):
    tf.fit(["cats purr softly", "dogs bark loudly"], 2).save("out")
    more = write_csv(Path("more.csv"), [["id", "text"], [1, "hens cluck"]])
    with pytest.raises(tf.UserError, match=r"'1' are row numbers.*--id"):
        tf.update("out", more)
    assert tf.update("out", more, set={"docs.id": False}).ids == ["0", "1", "2"]
    assert tf.update("out", more, id="id")["docs"].texts[-1] == "hens cluck"


def test_read_error_is_not_retried_with_other_columns(work_directory):
    write_csv(Path("first.csv"), [["key", "subject", "body"], ["a", "cats", "purr"], ["b", "dogs", "bark"]])
    write_csv(Path("more.csv"), [["key", "subject", "body"], ["c", "hens", "cluck"], ["c", "owls", "hoot"]])
    tf.fit("first.csv", 2, id="key", text=["subject", "body"]).save("out")
    with pytest.raises(tf.UserError, match="'c'"):
        tf.update("out", "more.csv")


def test_all_entry_points_read_documents_like_the_corpus(work_directory):
    corpus = sample_corpus()
    frame = pd.DataFrame({"key": corpus.ids.tolist(), "subject": "note", "body": corpus.texts.tolist()})
    (result := tf.fit(frame, 3, id="key", text=["subject", "body"])).save("out")
    new = pd.DataFrame({"key": ["x", "y"], "subject": ["rose compost", "loan credit"], "body": ["hedge", "kayak"]})
    new.to_csv("new.csv", index=False)
    texts = result.workflow.replay(tf.update("out", new)["docs"].take([60, 61]))["docs"].texts.tolist()
    assert texts[0].split() == ["rose", "compost", "hedge"]
    for source in (new, Path("new.csv"), dict(zip("xy", texts, strict=True))):
        assert np.array_equal(result.infer(source), result.infer(texts))
    assert result.infer("new.csv").shape == (1, 3)


def test_shares_and_counts_describe_current_documents(saved):
    result = tf.update(saved, {f"r{n}": f"river boat fish stream flood {'shore ' * (n % 30)}" for n in range(200)})
    river = result.topics()[result.infer("boat fish stream")[0].argmax()]
    counts = result.model.get_document_counts()
    assert river["share"] == pytest.approx(counts[:, river["topic"]].sum() / counts.sum())
    assert river["share"] > 0.7
    assert river["documents"] == result.table("doc_topics")["main_topic"].to_pylist().count(river["topic"]) > 200


def test_remove_erases_entries_of_other_runs_and_keeps_unrelated_ones(work_directory, news):
    unrelated = {"steps": {"docs": tf.Corpus.of(["owls hoot", "hens cluck"]), "tokens": {"use": "tokenize"}}}
    tf.run(unrelated)
    tf.fit(news, 3, text=["theme", "text"], id="id")
    tf.fit(pd.read_csv(news), 3, text="text")
    tf.fit(news, 3, text="text", id="id").save("out")
    tf.update("out", remove="doc-5")
    assert find_files_containing("xylograph", "out", "../cache") == []
    assert tf.run(unrelated).runs[-1].cached


CHUNKER = """
import topicflow as tf

@tf.stage("halves", per_document=True)
def split_halves(corpus: tf.Corpus) -> tf.Corpus:
    halves = [(f"{id}#{n}", " ".join(text.split()[n::2])) for id, text in zip(corpus.ids, corpus.texts) for n in (0, 1)]
    return tf.Corpus.of([text for _, text in halves], IDS)

@tf.hookimpl
def topicflow_stages():
    return [split_halves]
"""


def save_chunked_result(news, ids):
    Path("chunker.py").write_text(CHUNKER.replace("IDS", ids))
    docs, *others = tf.standard_workflow(news, 3, text="text", id="id")["steps"].items()
    tf.run({"plugins": ["chunker.py"], "steps": dict([docs, ("chunks", {"use": "halves"}), *others])}).save("out")


def test_remove_and_replace_reach_derived_chunks(work_directory, news):
    save_chunked_result(news, "[id for id, _ in halves]")
    result = tf.update("out", {"doc-5": "kayak paddle"}, remove=["doc-1"], plugins=["chunker.py"])
    assert len(result.ids) == 178
    assert [id for id in result.ids if id.startswith(("doc-1#", "doc-5#"))] == ["doc-5#0", "doc-5#1"]
    assert find_files_containing("xylograph", "out") == []


@pytest.mark.parametrize("change", [{"remove": ["doc-5"]}, {}])
def test_update_refuses_chunks_with_positional_ids(work_directory, news, change):
    save_chunked_result(news, "None")
    with pytest.raises(tf.UserError, match=r"step 'chunks'.*nothing was changed"):
        tf.update("out", *([] if change else [{"new": "kayak paddle"}]), plugins=["chunker.py"], **change)


def test_update_changes_only_the_corpus_of_the_model(work_directory):
    steps = {
        "train": sample_corpus(),
        "tokens": {"use": "tokenize"},
        "bow": {"use": "bag-of-words"},
        "model": {"use": "lda-gibbs", "topics": 3},
        "test": sample_corpus(9, seed=1),
    }
    tf.run({"steps": steps}).save("out")
    result = tf.update("out", {"new": "river boat"}, remove=["doc-1", "doc-2"])
    assert (len(result["train"]), len(result.doc_topic), len(result["test"])) == (59, 59, 9)


def test_supplied_model_infers_and_updates(fitted, work_directory):
    trained = tf.load(fitted)
    steps = {"docs": trained["docs"], "tokens": {"use": "tokenize"}, "bow": {"use": "bag-of-words"}}
    (result := tf.run({"steps": steps | {"model": trained.model}})).save("out")
    assert np.array_equal(result.infer(["rose compost"]), trained.infer(["rose compost"]))
    updated = tf.update("out", {"new": "rose compost"}, remove=["doc-5"])
    assert updated.ids == updated["docs"].ids.tolist()
    assert np.allclose(updated.doc_topic[-1], trained.infer(["rose compost"])[0])
    assert tf.run({"steps": {"model": trained.model}}).infer("rose compost").argmax() == updated.doc_topic[-1].argmax()


def test_many_updates_keep_two_parts_and_few_descriptors(saved):
    for number in range(14):
        result = tf.update(saved, {f"new-{number}": f"river boat word{chr(97 + number)}"})
        assert max(len(result.workflow.get_parts(step)) for step in result) <= 2
    assert len(list((saved / "segments").glob("*.segment"))) <= 2 * len(list(result))
    assert [result.search(f"word{letter}")[0].id for letter in "an"] == ["new-0", "new-13"]


def test_records_columns_and_path_lists_are_read_as_tables(work_directory, run_cli):
    records = [{"id": "a", "text": "cats purr softly", "year": 1}, {"id": "b", "text": "dogs bark loudly", "year": 2}]
    columns = {key: [record[key] for record in records] for key in records[0]}
    paths = [write_csv(Path(f"{record['id']}.csv"), [record, record.values()]) for record in records]
    results = [tf.fit(source, 2) for source in (records, columns, paths)]
    results.append(tf.load(run_cli("fit", *paths, "--topics", 2, "--json").json["out"]))
    for result in results:
        assert (result.ids, result["docs"].metadata["year"].to_pylist()) == (["a", "b"], [1, 2])
        assert np.array_equal(result.infer(records), result.infer(columns["text"]))
