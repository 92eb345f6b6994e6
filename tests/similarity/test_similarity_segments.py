import numpy as np

import topicflow as tf
from topicflow_similarity import Similarity
from topicflow_similarity.packed_rows import PackedCounts


def test_packed_counts_round_trip():
    indices, data = np.array([0, 63, 64, 9000, 5, 2**27], np.int32), np.array([1, 2, 127, 128, 2**30, 1], np.int32)
    unpacked = PackedCounts.of(
        tf.Csr(indptr=np.array([0, 4, 4, 6]), indices=indices, data=data, columns=2**28), tf.Context()
    ).unpack()
    assert unpacked.indptr.tolist() == [0, 4, 4, 6]
    assert (unpacked.indices.tolist(), unpacked.data.tolist()) == (indices.tolist(), data.tolist())


def test_compact_preserves_scores():
    result = tf.fit(
        ["river boat fish", "bank loan rate", "river fish net", "loan bank debt"] * 3, topics=2, cache=False
    )
    batches = [["quokka river", "wombat quokka"], ["numbat loan"], ["wombat numbat quokka boat", ""]]
    parts = [result.workflow.replay(batch)["similar"] for batch in batches]
    joined = Similarity.concat([result["similar"], *parts])
    compacted = Similarity.concat([result["similar"], Similarity.concat(parts).compact()]).compact()
    assert len(compacted.segments) == 1
    scores = [index.score_documents(np.arange(17), result.workflow, None) for index in (joined, compacted)]
    np.testing.assert_allclose(*scores, atol=1e-6)
