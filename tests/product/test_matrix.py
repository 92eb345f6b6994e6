"""Takes every trainer through every operation, on raw text and with token lists, embeddings and edits."""

import numpy as np
import pytest

import topicflow as tf
from tests.embeddings.conftest import theme_model  # noqa: F401 - a fixture
from tests.loopback_cluster import start_loopback_cluster
from topicflow.testing import THEMES, sample_corpus

TRAINERS = {
    "lda-gibbs": {"topics": 3},
    "lda-variational": {"topics": 3},
    "hdp": {"max_topics": 6},
    "plsi": {"topics": 3},
    "dmr": {"topics": 3, "formula": "theme"},
    "stm": {"topics": 3, "formula": "theme"},
    "dtm": {"topics": 3, "time": "year"},
    "embedding-topics": {"topics": 3},
}
VARIANTS = {"plain": (), "combined": ("token lists", "embeddings", "edits")}


def make_frame(count, seed, features):
    corpus = sample_corpus(count + 3, seed)
    frame = corpus.metadata.to_pandas()[:count].assign(id=[f"{seed}-{index}" for index in range(count)])
    texts = [text.strip(".").removeprefix("The ") for text in corpus.texts][:count]
    return frame.assign(text=[text.split() for text in texts] if "token lists" in features else texts)


def build_workflow(trainer, features):
    embed = "embeddings" in features or trainer == "embedding-topics"
    workflow = tf.standard_workflow(make_frame(72, 0, features), text="text", id="id", embed=embed)
    workflow["steps"]["model"] = {"use": trainer, **TRAINERS[trainer]}
    return workflow


def check_result(result, features):
    corpus, topic_count = result["docs"], len(result.topic_names)
    themes = np.array(corpus.metadata["theme"].to_pylist())
    assert result.ids == corpus.ids.tolist()
    assert result.doc_topic.shape == (len(corpus), topic_count)
    assert np.allclose(result.doc_topic.sum(1), 1)
    assert sum(topic["documents"] for topic in result.topics()) > 0.9 * len(corpus)
    # New documents resemble the corpus's documents of their theme more than those of the others.
    centroids = np.array([result.doc_topic[themes == theme].mean(0) for theme in THEMES])
    distances = np.linalg.norm(result.infer(make_frame(3, 9, features))[:, None] - centroids, axis=2)
    assert (distances.diagonal() <= distances.min(1) + 0.2).all()
    assert {hit.metadata["theme"] for hit in result.search("compost hedge", 5)} == {"garden"}
    assert {hit.metadata["theme"] for hit in result.similar("0-1", 5)} == {"money"}
    assert {hit.metadata["theme"] for hit in result.similar(text="boat fish stream", k=3)} == {"river"}
    if "edits" in features:
        assert "Garden" in result.topic_names
        assert result.topic_names[centroids[2].argmax()] == "Garden"
        assert "Garden" in (result.directory / "report.html").read_text("utf-8")


@pytest.mark.usefixtures("theme_model")
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("trainer", TRAINERS)
def test_trainer_supports_all_operations(trainer, variant):
    features = VARIANTS[variant]
    result = tf.run(build_workflow(trainer, features))
    if "edits" in features:
        river, money, garden = result.infer(make_frame(3, 9, features)).argmax(1).tolist()
        result = result.edit_topics(merge=[[river, money]], rename={garden: "Garden"})
    result.save("out")
    assert np.array_equal(tf.load("out").doc_topic, result.doc_topic)
    check_result(tf.load("out"), features)
    check_result(tf.update("out", make_frame(6, 1, features), remove=["0-5"]), features)
    check_result(tf.update("out", make_frame(6, 2, features), learn=True), features)
    check_result(result := tf.refit("out", {"seed": 1}), features)
    assert len(result.ids) == 83
    assert 1 < result.then("evaluate").overall["perplexity"] < len(result.vocabulary)
    effects = result.then("effects", formula="theme").table.to_pandas()
    assert set(effects["name"]) == set(result.topic_names)
    assert effects["q_value"].min() < 0.001
    assert len(result.quotes(0, 2)) == 2
    assert str(len(result.ids)) in result.describe_methods()
    check_server(result)


def check_server(result):
    pytest.importorskip("fastapi")
    from starlette.testclient import TestClient

    from topicflow_report.server import application

    client = TestClient(application(result), base_url="http://127.0.0.1")
    assert [topic["name"] for topic in client.get("/api/topics").json()] == result.topic_names
    hits = client.get("/api/search", params={"q": "compost hedge", "k": 5}).json()["hits"]
    assert [hit["id"] for hit in hits] == [hit.id for hit in result.search("compost hedge", 5)]


@pytest.mark.usefixtures("work_directory")
def test_cluster_gives_same_model_for_all_trainers():
    pytest.importorskip("distributed")
    with start_loopback_cluster(2) as (address, _):
        for trainer in TRAINERS.keys() - {"embedding-topics"}:
            workflow = build_workflow(trainer, ["token lists"])
            remote, local = (tf.run(workflow, cache=False, scheduler=scheduler) for scheduler in (address, None))
            assert np.array_equal(remote.doc_topic, local.doc_topic), trainer
