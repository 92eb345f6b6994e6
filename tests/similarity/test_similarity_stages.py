import pytest

import topicflow as tf
from topicflow.testing import check_stage, sample_corpus


@pytest.mark.parametrize("stage", ["similarity", "neighbours", "near-duplicates"])
def test_stages_satisfy_stage_contract(stage):
    check_stage(stage)


def test_term_space_satisfies_stage_contract():
    check_stage("term-space", tf.call("search-terms", sample_corpus()))
