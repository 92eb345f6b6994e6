import subprocess
import sys

import topicflow as tf
from topicflow.testing import sample_corpus


def test_applied_model_infers_in_a_new_process(tmp_path):
    corpus = sample_corpus(30)
    tf.fit(corpus, 3).save(source := tmp_path / "source")
    tf.run({"steps": {"docs": corpus, "model": {"use": "apply-model", "path": str(source)}}}).save(tmp_path / "applied")
    code = "import topicflow as tf; print(tf.load('applied').infer(['rose compost']).argmax())"
    output = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert output.stdout == f"{tf.load(source).infer(['rose compost']).argmax()}\n", output.stderr
