import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import check_stage

COUNTS = np.random.default_rng(0).poisson(np.random.default_rng(1).gamma(0.3, size=(150, 4)) @ np.eye(4).repeat(30, 1))


@pytest.mark.parametrize("passes", [3, "exact"])
def test_lsi_satisfies_stage_contract(passes):
    check_stage("lsi", topics=3, passes=passes)


@pytest.mark.parametrize(("passes", "topics"), [(3, 4), (30, 20), ("exact", 20), ("exact", 110)])
def test_lsi_matches_truncated_svd(passes, topics):
    model = tf.train(COUNTS, "lsi", topics=topics, passes=passes, weighting="counts")
    U, S, Vt = np.linalg.svd(COUNTS, full_matrices=False)
    np.testing.assert_allclose(model.singular_values, S[:topics], rtol=1e-3)
    expected = U[:, :topics] * S[:topics] @ Vt[:topics]
    np.testing.assert_allclose(model.document_vectors @ model.word_vectors.T, expected, atol=0.02)
    assert model.explained.sum() == pytest.approx((S[:topics] ** 2).sum() / (S**2).sum(), rel=1e-4)
    assert (model.word_vectors.max(0) >= -model.word_vectors.min(0)).all()


def test_lsi_uses_tfidf_by_default():
    X = np.log(np.maximum(COUNTS, 1)) + (COUNTS > 0)
    X *= np.log((len(X) + 1) / (X > 0).sum(0))
    X /= np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-9)
    model = tf.train(COUNTS, "lsi", topics=4)
    np.testing.assert_allclose(model.singular_values, np.linalg.svd(X)[1][:4], rtol=1e-3)


@pytest.mark.parametrize("passes", [3, "exact"])
@pytest.mark.parametrize("copies", [1, 50])
def test_lsi_component_count_is_limited_by_rank(passes, copies):
    counts = np.tile([[1, 2, 0], [0, 1, 3], [1, 3, 3]], (copies, copies))
    assert tf.train(counts, "lsi", topics=10, passes=passes, weighting="counts").topics == 2


def test_lsi_finds_weak_components_beside_very_long_document():
    counts = np.vstack([COUNTS, COUNTS[0] * 1000])
    model = tf.train(counts, "lsi", topics=4, weighting="counts")
    np.testing.assert_allclose(model.singular_values, np.linalg.svd(counts)[1][:4], rtol=1e-2)


def test_lsi_inference_reproduces_training_vectors(run_workflow):
    result = run_workflow({"use": "lsi"})
    np.testing.assert_allclose(result.infer(list(result["docs"].texts)), result.doc_topic, atol=1e-6)
    assert not result.infer("zzzz").any()
    top_words = result.table("model_directions")["positive_words"].to_pylist()
    assert len(top_words) == 3
    assert "bank" in ", ".join(top_words)


def test_lsi_supports_adding_and_removing_documents(run_workflow, tmp_path):
    run_workflow({"use": "lsi"}, similar={"use": "similarity"}, search={"use": "search-index"}).save(tmp_path / "saved")
    result = tf.update(tmp_path / "saved", {"new": "rose soil seed"}, remove=["doc-1"])
    assert int(result.similar("new")[0].id[4:]) % 3 == 2
    np.testing.assert_allclose(result.infer("rose soil seed")[0], result.doc_topic[-1])


@pytest.mark.parametrize("stage", ["report", "evaluate", "credible-intervals", "probability"])
def test_probabilistic_stages_reject_lsi(run_workflow, stage):
    with pytest.raises(tf.UserError, match="TopicModel"):
        run_workflow({"use": "lsi"}, last={"use": stage})
