import numpy as np
import pytest

import topicflow as tf

PLUGIN = """
import numpy as np
import topicflow as tf
from topicflow_search import Ranker
from topicflow_similarity import DenseVectors, Measure

class Lengths(DenseVectors):
    values: tf.Array
    ranker = measure = "length"

    def get_vectors(self, documents=None):
        return self.values if documents is None else self.values[documents]

@tf.stage("lengths", per_document=True)
def measure_lengths(corpus: tf.Corpus) -> Lengths:
    return Lengths(rows=tf.Rows.from_ids(corpus.ids), values=corpus.texts.byte_lengths[:, None])

@tf.stage("singular", per_document=True)
def tokenize_singular(corpus: tf.Corpus) -> tf.Tokens:
    return tf.Tokens.of(corpus.ids, (text.replace("mice", "mouse").split() for text in corpus.texts))

class LengthRanker(Ranker):
    name, requires_terms = "length", False

    def scores(self, collection, query):
        return -abs(query.pipeline.get_artifact(Lengths).values[:, 0] - len(query.text))

class LengthMeasure(Measure):
    name = "length"

    def scores(self, queries):
        return -abs(queries.get_vectors(Lengths) - queries.pipeline.get_artifact(Lengths).values.T)

@tf.hookimpl
def topicflow_stages():
    return [measure_lengths, tokenize_singular]

@tf.hookimpl
def topicflow_rankers():
    return [LengthRanker()]

@tf.hookimpl
def topicflow_measures():
    return [LengthMeasure()]
"""
TEXTS = ["red fox", "red mice run", "blue mouse runs far", "blue hen"]


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    (plugin := tmp_path_factory.mktemp("plugin") / "length_plugin.py").write_text(PLUGIN)
    steps = {
        "docs": tf.Corpus.of(TEXTS),
        "tokens": {"use": "singular"},
        "bow": {"use": "bag-of-words", "min_docs": 1},
        "small": {"use": "lda-gibbs", "topics": 2, "sweeps": 5},
        "words": {"use": "search-index", "tokenizer": "tokens", "ranker": "bm25"},
        "large": {"use": "lda-gibbs", "topics": 3, "sweeps": 5},
        "lengths": {"use": "lengths"},
        "search": {"use": "search-index", "inputs": {"model": "large"}},
        "similar": {"use": "similarity", "inputs": {"model": "small"}},
    }
    return tf.run({"steps": steps, "plugins": [str(plugin)]}, threads=1, cache=False)


def list_documents(hits):
    return [hit.document for hit in hits]


def test_vectors_name_default_ranker_which_sees_unknown_words(extended):
    hits = extended.search("zzzzzzzzzzz", 2)
    assert (list_documents(hits), hits.total, hits.unknown) == ([1, 3], 4, ["zzzzzzzzzzz"])


def test_vectors_name_default_measure(extended):
    assert list_documents(extended.similar("0")) == [3, 1, 2]
    assert list_documents(extended.similar(text="x" * 18, k=1)) == [2]
    assert extended.then("neighbours", k=1).table["neighbour"].to_pylist() == ["3", "3", "1", "0"]


@pytest.mark.parametrize("step", ["words", "small"])
def test_step_selects_index_with_plugin_tokenizer(extended, step):
    hits = extended.search("mice", step=step)
    assert [(hit.document, hit.words) for hit in hits] == [(1, ["mice"]), (2, ["mouse"])]


def test_queries_follow_model_of_their_index(extended):
    assert extended.similar(text="red fox", measure="hellinger")
    with pytest.raises(tf.UserError, match="from 0 to 1"):
        extended.search("red", step="words", topic=2)
    with pytest.raises(tf.UserError, match="did you mean 'words'"):
        extended.search("red", step="wordz")


@pytest.mark.parametrize("measure", ["hybrid", "hellinger", "jensen-shannon", "cosine", "tf-idf", "length"])
def test_batches_and_all_scores_agree_with_similar(extended, measure):
    for document_id, hits in zip("21", extended.similar_many(["2", "1"], measure=measure), strict=True):
        assert hits == extended.similar(document_id, measure=measure, details=False)
        scores = extended.similarities(document_id, measure=measure)
        assert scores[list_documents(hits)] == pytest.approx([hit.score for hit in hits], abs=2e-3)
    assert extended.similar("2", offset=1, measure=measure) == extended.similar("2", measure=measure)[1:]


def test_similar_rejects_several_texts(extended):
    with pytest.raises(tf.UserError, match="text must be one document, but it holds 2"):
        extended.similar(text=["river", "boat"])


def test_token_lists_are_searched_as_they_are():
    result = tf.fit([["new_york", "tax"], ["new", "york", "taxes"], ["tax", "law"]] * 3, topics=2, cache=False)
    assert list_documents(result.search("new_york", ranker="bm25")) == [0, 3, 6]
    assert result.similar(text=[["new_york", "tax"]], measure="tf-idf")[0].score == pytest.approx(1)
    assert np.isfinite(result.search_scores("new_york", ranker="topics")).all()
