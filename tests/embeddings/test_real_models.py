"""Tests with small pretrained models, which are downloaded on first use."""

import json
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from topicflow_embeddings import model_loading
from topicflow_embeddings.embedding import ENGLISH_MODEL

pytestmark = [pytest.mark.usefixtures("work_directory"), pytest.mark.xdist_group("embeddings")]

HEADLINES = {
    "sport-0": "Striker scores twice in the cup final",
    "sport-1": "Tennis champion wins the final in three sets",
    "sport-2": "Goalkeeper saves a penalty and his team wins",
    "sport-3": "Sprinter takes gold at the Olympic games",
    "money-0": "Central bank raises interest rates",
    "money-1": "Shares fall as inflation worries investors",
    "money-2": "Lender reports higher profits from mortgages",
    "money-3": "Bond yields climb after the bank's budget forecast",
}


@pytest.fixture(scope="module", autouse=True)
def require_extra():
    # Imported here and not at collection, which would cost every test process several seconds.
    pytest.importorskip("sentence_transformers")


@pytest.fixture
def model_directory():
    model_loading.ModelReference.resolve(ENGLISH_MODEL, "SentenceTransformer").load().save("model")
    return Path("model")


def test_topics_search_and_reranking(run_cli):
    workflow = tf.standard_workflow(HEADLINES, topics=2, embed=True)
    workflow["steps"]["rerank"] = {"use": "rerank"}
    tf.run(workflow).save("out")
    result = tf.update("out", {"pet": "A puppy sleeps in its basket"})
    topics = result.doc_topic.argmax(1).tolist()
    assert topics[:8] == [topics[0]] * 4 + [1 - topics[0]] * 4
    assert result.infer("football match").argmax() == topics[0]
    for ranker in "dense", "fused", "rerank":
        assert result.search("dog", ranker=ranker)[0].id == "pet"
    assert result.search("dog \udcff")[0].id == "pet"
    assert result.similar(text="home loans")[0].id == "money-2"
    assert len(result["embed"].encoder.model.revision) == 40
    assert run_cli("download-models", "out").out.count("is on this machine") == 2


def test_vectors_match_library_on_any_thread_count():
    corpus = tf.Corpus.of([" ".join([*HEADLINES.values()] * 12), *HEADLINES.values()])
    first, second = (tf.call("embed", corpus, model=ENGLISH_MODEL, threads=threads) for threads in (1, 3))
    assert np.array_equal(first.codes, second.codes)
    model = first.encoder.model.load()
    passages = [first.rows.get_text(corpus, row) for row in range(len(first.rows))]
    assert len(passages) > len(corpus)
    assert max(len(model.tokenizer(passage).input_ids) for passage in passages) < model.max_seq_length
    assert (first.get_passage_vectors() * model.encode(passages)).sum(1).min() > 0.9995


def test_static_model():
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    model = model_loading.ModelReference.resolve(ENGLISH_MODEL, "SentenceTransformer").load()
    weights = model[0].auto_model.embeddings.word_embeddings.weight.detach()
    SentenceTransformer(modules=[StaticEmbedding(deepcopy(model.tokenizer), weights)]).save("static")
    result = tf.fit(HEADLINES | {"long": "rain " * 600}, topics=2, embed="static")
    assert len(result["embed"].rows) == len(HEADLINES) + 3
    assert result.search("mortgage", ranker="dense")[0].id == "money-2"


def test_opening_result_never_downloads(monkeypatch, tmp_path):
    tf.fit(HEADLINES, topics=2, embed=True).save("out")
    model_loading._load_model.cache_clear()
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(empty_cache := tmp_path / "models"))
    result = tf.load("out")
    assert result.similar("sport-0")[0].id.startswith("sport")
    assert result.search("penalty", ranker="hybrid")[0].id == "sport-2"
    with pytest.raises(tf.UserError, match=r"is not on this machine; `topicflow download-models"):
        result.search("penalty")
    assert not list(empty_cache.rglob("*.safetensors"))


def test_network_failure_is_explained(monkeypatch):
    def refuse_connection(*arguments, **options):
        raise ConnectionError("connection refused")

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse_connection)
    with pytest.raises(tf.UserError, match=r"'absent/model' is not a directory, and cannot be downloaded.*refused"):
        tf.fit(HEADLINES, embed="absent/model")


def test_moved_or_changed_model_directory(model_directory, monkeypatch):
    tf.fit(HEADLINES, topics=2, embed="model").save("out")
    shutil.copytree(model_directory, "moved/model")
    (model_directory / "README.md").write_text("changed")
    model_loading._load_model.cache_clear()
    with pytest.raises(tf.UserError, match="has changed since the result was fitted"):
        tf.load("out").search("football")
    monkeypatch.setenv("TOPICFLOW_MODELS", "moved")
    assert tf.load("out").search("football")[0].id.startswith("sport")


def test_model_code_does_not_run_unasked(model_directory):
    (model_directory / "custom.py").write_text("open('executed', 'w').close()\nclass Layer: ...\n")
    modules = json.loads((model_directory / "modules.json").read_text())
    modules[-1]["type"] = "custom.Layer"
    (model_directory / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(tf.UserError, match=r"needs to run its own code.*TOPICFLOW_TRUST_MODEL_CODE=1"):
        tf.fit(HEADLINES, embed="model")
    assert not Path("executed").exists()
