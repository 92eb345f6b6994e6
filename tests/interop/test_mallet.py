import shutil
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from tests.peers import run_mallet
from topicflow_interop import from_mallet
from topicflow_interop.mallet import read_state

# MALLET wrote this for TEXTS, with its stop list.
STATE = Path(__file__).with_name("mallet-state.txt")
TEXTS = ["cats purr and cats nap", "dogs bark and dogs dig", "the of", "#kittens purr while puppies bark"]


def test_from_mallet_preserves_shares_and_assignments():
    result = from_mallet(STATE, ids="abcd")
    assert result.ids == ["a", "b", "c", "d"]
    assert result.doc_topic[:, 0] == pytest.approx([13 / 18, 7 / 18, 0.5, 0.5])
    words = np.repeat(result["bow"].counts.indices, result["bow"].counts.data)
    last_assignments = {
        result.vocabulary[word]: topic for word, topic in zip(words[-4:], result.model.assignments[-4:], strict=True)
    }
    assert last_assignments == {"kittens": 1, "purr": 0, "puppies": 0, "bark": 1}


def test_from_mallet_with_texts_supports_save_and_search(tmp_path):
    from_mallet(STATE, texts=TEXTS, ids="abcd").save(tmp_path / "out")
    result = tf.load(tmp_path / "out")
    assert result.search("dig")[0].id == "b"
    assert result.infer(["Cats PURR.", "Dogs bark!"]).argmax(1).tolist() == [0, 1]


def test_from_mallet_rejects_too_few_ids():
    with pytest.raises(tf.UserError, match="has 4 documents, but there are only 2"):
        from_mallet(STATE, ids="ab")


def test_read_state_parses_or_rejects_corrupted_files(tmp_path, read_corrupted_copies):
    for bow, model in read_corrupted_copies(Path(shutil.copy(STATE, tmp_path)), lambda path: read_state(path, None)):
        assert bow.counts.data.sum() == model.topic_totals.sum() == len(model.assignments)
        assert np.allclose(model.doc_topic.sum(1), 1)


def test_from_mallet_matches_mallet_output(tmp_path, sentences):
    (directory := tmp_path / "docs").mkdir()
    for index, text in enumerate(sentences):
        (directory / f"note {index}.txt").write_text(text)
    for command in (
        "import-dir --input docs --output docs.mallet --keep-sequence",
        "train-topics --input docs.mallet --num-topics 3 --num-iterations 60 --optimize-interval 10 --random-seed 1"
        " --optimize-burn-in 10 --output-state state.gz --output-doc-topics shares --topic-word-weights-file weights",
    ):
        run_mallet(*command.split(), cwd=tmp_path)
    result = from_mallet(tmp_path / "state.gz")
    assert np.allclose(result.doc_topic, np.loadtxt(tmp_path / "shares", usecols=(2, 3, 4), delimiter="\t"))
    weights = np.zeros_like(result.topic_word)
    for topic, word, weight in map(str.split, (tmp_path / "weights").read_text().splitlines()):
        weights[int(topic), result.vocabulary.index(word)] = float(weight)
    assert np.allclose(result.topic_word, tf.normalize_rows(weights))


STATE_HEADER = "#doc source pos typeindex type topic\n#alpha : 0.1 0.1\n#beta : 0.01\n"


def write_state(path, sources):
    tokens = [(0, "cats", 0), (0, "purr", 0), (1, "dogs", 1), (1, "bark", 1)]
    lines = (f"{document} {sources[document]} 0 0 {word} {topic}\n" for document, word, topic in tokens)
    path.write_text(STATE_HEADER + "".join(lines))
    return path


def test_from_mallet_matches_documents_by_source(tmp_path):
    state = write_state(tmp_path / "state", ["file:/my data/a.txt", "file:/my data/b.txt"])
    result = from_mallet(state, texts=["Dogs bark.", "", "Cats purr."], ids=["b.txt", "empty.txt", "a.txt"])
    assert result.doc_topic[[0, 2]].argmax(1).tolist() == [1, 0]
    assert result.model.assignments.tolist() == [1, 1, 0, 0]


def test_from_mallet_rejects_texts_in_another_order(tmp_path):
    state = write_state(tmp_path / "state", ["NA", "NA"])
    with pytest.raises(tf.UserError, match="document 0 of state has the words of text 1"):
        from_mallet(state, texts=["Dogs bark.", "Cats purr."])
    assert from_mallet(state, texts=["A cat purred.", "Dogs barked."]).doc_topic.argmax(1).tolist() == [0, 1]
