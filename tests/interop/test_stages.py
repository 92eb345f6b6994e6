import topicflow as tf
from topicflow.testing import check_stage, sample_corpus


def test_stages_pass_check_stage(tmp_path):
    (file := tmp_path / "counts.dat").write_text("2 0:1 2:3\n0\n1 1:2\n")
    assert check_stage("read-counts", path=str(file)).counts.shape == (3, 3)
    check_stage("write-counts")
    assert check_stage("match-words", sample_corpus(), tf.Strings.of(["river", "bank loan"])).words.size
