"""The stages on degenerate, extreme and invalid inputs."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

import topicflow as tf
from topicflow_gibbs.chain import Chain
from topicflow_gibbs.stages import train_lda

CONSTANT_DRAWS_SCRIPT = """
import pickle, sys
import numpy as np
import topicflow as tf
from topicflow_gibbs import dense_kernel, shard, sparse_kernel
from topicflow_kernels import simd
from topicflow_kernels.jit import inline

@inline
def draw_constant(key, counter):
    return simd.splat(np.float32(key) * np.float32(2.0**-24))

dense_kernel.draw_uniform_vector = sparse_kernel.draw_uniform_vector = draw_constant
bow, models = pickle.load(sys.stdin.buffer), []
for key in 0, 2**24 - 1:
    shard.make_key = lambda *_: np.uint64(key)
    for kernel in "dense", "sparse":
        for topics, shards in (1, 1), (16, 2), (21, 30), (62, 1):
            models.append(tf.train(bow, topics=topics, sweeps=3, kernel=kernel, shards=shards, average=False))
pickle.dump(models, sys.stdout.buffer)
"""


@pytest.mark.parametrize(("topics", "shards"), [(1, 1), (7, 3), (64, 2), (300, 5)])
def test_lda_counts_match_assignments(planted_bow, kernel, counts_match_assignments, topics, shards):
    bow = planted_bow.take(range(400))
    assert counts_match_assignments(
        bow, tf.train(bow, topics=topics, sweeps=4, kernel=kernel, shards=shards, average=False)
    )


def test_kernels_stay_in_bounds_with_extreme_draws(planted_bow, counts_match_assignments):
    bow, environment = planted_bow.take(range(100)), os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    process = subprocess.run(
        [sys.executable, "-c", CONSTANT_DRAWS_SCRIPT], input=pickle.dumps(bow), env=environment, capture_output=True
    )
    assert process.returncode == 0, process.stderr.decode()
    assert [counts_match_assignments(bow, model) for model in pickle.loads(process.stdout)] == [True] * 16


def test_lda_counts_above_float32_range_are_exact(kernel):
    counts = np.array([[2**24 + 3, 2], [4, 1]])
    model = tf.train(counts, topics=1, sweeps=1, kernel=kernel, shards=1)
    assert model.word_counts.dense().ravel().tolist() == counts.sum(0).tolist()
    assert model.row_counts.dense().ravel().tolist() == counts.sum(1).tolist()


def test_chain_uses_topic_totals_above_uint32_range(kernel):
    """The totals simulate billions of tokens in other shards. A topic with 3 times the total is 1/3 as likely."""
    external_totals = np.array([2**33, 3 * 2**33])
    chain = Chain(tf.Csr.of(np.eye(2000, dtype=np.int32)), csr_array((2000, 2), dtype=np.int64), kernel, 2)
    with chain.open_shards(tf.Context(), 2, [1.0]):
        chain.n_k += external_totals
        for sweep in range(2):
            chain.run_sweep(np.ones(2), 1.0, str(sweep))
        chain.accumulate_sample()
        local_totals = np.bincount(chain.get_results()[2])
    assert (chain.n_k - external_totals).tolist() == local_totals.tolist()
    assert local_totals[0] == pytest.approx(1500, abs=70)


def test_lda_supports_ten_thousand_topics(planted_bow, counts_match_assignments):
    bow = planted_bow.take(range(300))
    assert counts_match_assignments(bow, tf.train(bow, topics=10_000, sweeps=3, average=False))


@pytest.mark.parametrize(
    "counts", [[[1]], [[0, 0], [0, 3], [0, 0]], [[5000, 0, 1]], [[1]] * 3000, [[9000] * 3, [0, 0, 1], [0, 0, 0]]]
)
def test_lda_handles_unbalanced_corpora(counts, kernel, counts_match_assignments):
    bow = tf.Bow.of(np.array(counts))
    model = tf.train(bow, topics=3, sweeps=11, kernel=kernel, shards=3, average=False)
    assert counts_match_assignments(bow, model)
    np.testing.assert_allclose(model.doc_topic.sum(1), 1)


@pytest.mark.parametrize("prior", [1e-300, 1e6])
def test_lda_is_finite_with_extreme_priors(planted_bow, kernel, prior):
    model = tf.train(planted_bow.take(range(50)), topics=5, sweeps=10, alpha=prior, beta=prior, kernel=kernel)
    assert np.isfinite(model.trace["log_likelihood"]).all()
    np.testing.assert_allclose(model.topic_word.sum(1), 1)


@pytest.mark.parametrize("counts", [[[1]], [[0, 0], [0, 3], [0, 0]], [[1, 1], [2, 0]]])
@pytest.mark.parametrize(("stage", "options"), [("lda-gibbs", {"topics": 1}), ("lda-gibbs", {}), ("hdp", {})])
def test_default_options_handle_minimal_corpora(counts, stage, options):
    model = tf.train(np.array(counts), stage, **options)
    assert model.topic_totals.sum() == pytest.approx(np.sum(counts))
    np.testing.assert_allclose(model.doc_topic.sum(1), 1)


@pytest.mark.parametrize(
    ("option", "value"),
    [*(("alpha", value) for value in (0, -1, np.nan)), *(("topics", value) for value in (0, 2.5, True, 10**9))],
)
def test_invalid_option_error_names_option(option, value):
    with pytest.raises(tf.UserError, match=option):
        tf.train(np.ones((2, 2)), **{option: value})


def test_lda_reports_more_topics_than_documents():
    train_lda(tf.Bow.of(np.ones((2, 2))), ctx := tf.Context(), topics=3, sweeps=1)
    assert "more topics (3) than documents (2)" in ctx.notes[0]


def test_lda_rejects_fractional_counts():
    with pytest.raises(tf.UserError, match=r"row 1, column 0 is 0\.5.*lda-variational"):
        tf.train(np.array([[1, 2], [0.5, 1]]))


def test_lda_rejects_word_frequency_above_limit():
    with pytest.raises(tf.UserError, match="4,000,000,000 tokens"):
        tf.train(np.full((2, 1), 2_000_000_000))


def test_seeds_match_acronyms_and_spelling_variants():
    bow = tf.Bow.of(np.ones((2, 3))).replace(vocabulary=tf.Strings.of(["WHO", "color", "tax"]))
    model = train_lda(bow, ctx := tf.Context(), topics=2, sweeps=1, seeds={"health": ["who", "colour"]})
    assert model.names == ["health"]
    assert not [note for note in ctx.notes if "Seed words" in note]
