import numpy as np
import pytest

import topicflow as tf

NEW_TEXT = "river bank flood water loan money quokka"


@pytest.mark.parametrize(
    ("trainer", "steps"),
    [
        ("lsi", {}),
        ("plsi", {}),
        ("lda-variational", {"intervals": {"use": "credible-intervals", "samples": 20}, "p": {"use": "probability"}}),
        ("lda-variational", {"simulation": {"use": "simulate", "documents": 5}}),
    ],
)
def test_update_keeps_topics_and_removal_erases_document(run_workflow, tmp_path, trainer, steps):
    result = run_workflow({"use": trainer}, **steps)
    result.save(directory := tmp_path / "result")
    vectors = result["model"].get_vectors()
    updated = tf.update(directory, {"wombat": NEW_TEXT})
    np.testing.assert_allclose(updated["model"].get_vectors()[:-1], vectors, atol=1e-6)
    assert all(updated[name].ids[-1] == "wombat" for name in steps.keys() - {"simulation"})
    np.testing.assert_allclose(tf.update(directory, remove=["wombat"])["model"].get_vectors(), vectors, atol=1e-6)
    contents = b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())
    assert b"wombat" not in contents
    assert b"quokka" not in contents


def test_plsi_learns_without_priors(run_workflow, tmp_path):
    run_workflow({"use": "plsi", "passes": 20}).save(directory := tmp_path / "result")
    new = {f"new-{index}": f"{NEW_TEXT} {'river ' * index}" for index in range(8)}
    updated = tf.update(directory, new, learn=True)
    model, expected = updated["model"], tf.train(updated["bow"], "plsi", topics=3, passes=20)
    assert "quokka" in model.vocabulary.tolist()
    assert model.alpha.max() == model.beta == expected.beta
    np.testing.assert_allclose(np.sort(model.topic_word, 0), np.sort(expected.topic_word, 0), atol=1e-6)
