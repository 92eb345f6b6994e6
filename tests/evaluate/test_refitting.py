import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import sample_corpus
from topicflow_evaluate import iterate_aligned_fits


@pytest.mark.parametrize("edit", [{"drop": [0]}, {"merge": [[0, 2]]}])
def test_fits_with_other_seeds_get_the_same_edit(edit):
    edited = tf.fit(sample_corpus(90), 3).edit_topics(**edit)
    [other] = iterate_aligned_fits(edited.model, edited.workflow, 2)
    np.testing.assert_allclose(other.topic_word, edited.topic_word, atol=0.01)
