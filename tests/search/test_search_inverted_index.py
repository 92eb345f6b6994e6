import numpy as np
import pytest

import topicflow as tf
from topicflow_search import TextIndex, encoding

ADDED_TEXTS = {"new-1": "The yacht Zephyr left the harbour on the tide", "new-2": "", "new-3": "loan rate"}


def get_scores(index, query, ranker, result):
    (hits,) = index.search([query], result.workflow, k=500, allowed=None, ranker=ranker, details=False)
    return {hit.id: hit.score for hit in hits}


@pytest.fixture(scope="module")
def updated_index(result):
    return TextIndex.concat(
        [result["search"], result.workflow.replay(tf.Corpus.of(ADDED_TEXTS.values(), ADDED_TEXTS))["search"]]
    )


def test_added_documents_form_new_segment(result, updated_index):
    assert updated_index.segments[0] is result["search"].segments[0]
    assert updated_index.get_alignment()["documents"].tolist() == [*result.ids, *ADDED_TEXTS]
    first, *others = get_scores(updated_index, "zephyr", "hybrid", result)
    assert first == "new-1"
    assert {name[:7] for name in others[:10]} == {"sailing"}
    assert (
        get_scores(updated_index, "mortgage", "topics", result)["new-3"]
        > get_scores(updated_index, "mortgage", "topics", result)["new-1"]
    )


@pytest.mark.parametrize("ranker", ["hybrid", "bm25", "likelihood", "lda-likelihood", "topics"])
def test_segmented_index_ranks_like_single_segment(result, ranker):
    fitted, corpus = result["search"], result["docs"]

    def build_segments(*split_indices):
        parts = [
            result.workflow.replay(corpus.take(part))["search"]
            for part in np.split(np.arange(len(corpus)), split_indices)
        ]
        return TextIndex.concat([fitted.replace(segments=[]), *parts])

    single, split = build_segments(), build_segments(2, 100)
    for query in "anchor loan", "kowalczyk":
        assert [*get_scores(split, query, ranker, result).items()] == [
            *get_scores(single, query, ranker, result).items()
        ]


def test_build_segment_is_invariant_to_shard_size(build_index, themed_texts, monkeypatch):
    single = build_index(themed_texts.values())["search"].segments[0]
    monkeypatch.setattr(encoding, "MAX_SHARD_TOKENS", 50)
    sharded = build_index(themed_texts.values())["search"].segments[0]
    for name in "keys", "totals", "frequencies", "postings", "sequences", "lengths":
        assert np.array_equal(getattr(single, name)[:], getattr(sharded, name)[:])


def test_saved_index_returns_same_hits(result, tmp_path):
    result.save(tmp_path / "saved")
    assert tf.load(tmp_path / "saved").search("physician tide") == result.search("physician tide")


def test_updated_index_scores_like_fresh_index(build_index, themed_texts):
    texts = [*themed_texts.values(), "Zephyr tide. " * 400, "", "loan zephyr"]
    corpus, base = tf.Corpus.of(texts), build_index(texts[:100])
    fresh, parts = build_index(texts), np.split(np.arange(100, len(texts)), [1, 80, 143])
    added = [base.workflow.replay(corpus.take(part))["search"] for part in parts]
    joined = TextIndex.concat([base["search"], added[0], TextIndex.concat(added[1:]).compact()])
    for index in joined, joined.compact():
        assert get_scores(index, "zephyr loan", "bm25", base) == get_scores(
            fresh["search"], "zephyr loan", "bm25", base
        )
    assert len(joined.compact().segments) == 1
    assert get_scores(joined.compact(), "tide", "hybrid", base) == get_scores(joined, "tide", "hybrid", base)
