import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse

import topicflow as tf
from topicflow.artifacts import arrays
from topicflow.storage.segment import BLOCK_BYTES, Segment, hash_artifact

fast_settings = settings(derandomize=True, max_examples=40, deadline=None, database=None)


class AllFieldTypes(tf.Artifact):
    array: tf.Array
    paged: tf.LazyArray
    table: pa.Table
    nested: list[tf.Strings]
    settings: dict


def make_artifact():
    return AllFieldTypes(
        array=np.arange(12, dtype=np.float32).reshape(3, 4).T,
        paged=tf.LazyArray(np.arange(4 * BLOCK_BYTES, dtype=np.uint8)),
        table=pa.table({"year": [1999, None]}),
        nested=[tf.Strings.of(["é", ""]), tf.Strings.of([])],
        settings={"dict": {"array": 1}, "scale": np.float64(0.5)},
    )


@fast_settings
@given(st.lists(st.text()), st.data())
def test_strings_behave_like_list(texts, data):
    strings, cut = tf.Strings.of(texts), data.draw(st.slices(len(texts)))
    half = len(texts) // 2
    assert list(strings) == strings.to_arrow().to_pylist() == texts
    assert list(strings[cut]) == texts[cut]
    assert list(tf.Strings.from_arrow(pa.array(texts, pa.string())[half:])) == texts[half:]
    assert list(tf.Strings.concat_lazily([strings[:half], strings[half:]])[cut]) == texts[cut]


def test_array_builder_spills_to_disk(monkeypatch):
    monkeypatch.setattr(arrays, "SPILL_BYTES", 64)
    parts = [np.arange(n * 2).reshape(n, 2) for n in (3, 0, 50)]
    assert np.array_equal(tf.concatenate(parts, np.int64), np.concatenate(parts))
    scratch = tf.Context().array((40, 2), np.float32)
    scratch[3] += 1
    assert scratch.sum() == 2


def test_offsets_and_shard_bounds_exceed_int32():
    offsets = tf.compute_offsets(np.full(5, 2**30, np.int32))
    assert offsets[-1] == 5 * 2**30
    assert tf.compute_shard_bounds(offsets, 2**31) == [(0, 2), (2, 4), (4, 5)]


def test_csr_agrees_with_scipy():
    matrix = sparse.random_array((30, 9), density=0.3, rng=1, format="csr")
    ours = tf.Csr.of(matrix)
    assert np.array_equal(ours.take([4, 4, 0]).dense(), matrix[[4, 4, 0]].toarray())
    assert np.array_equal(tf.Csr.concat(ours.split_shards(7)).matrix.toarray(), matrix.toarray())
    assert np.allclose(ours.sum_rows(), matrix.sum(1))
    assert np.allclose(ours.sum_columns(), matrix.sum(0))


def test_doc_topic_sums_passages_and_copies_duplicates():
    rows = tf.Rows(ids=tf.Strings.of("abc"), document=np.array([0, 0, 1]), original=np.array([0, 1, 0]))
    counts = tf.Csr.of(np.array([[3.0, 0], [0, 1], [0, 0]]))
    model = tf.TopicModel(
        rows=rows, vocabulary=tf.Strings.of("xyz"), word_counts=counts, row_counts=counts, alpha=np.ones(2), beta=1.0
    )
    assert np.allclose(model.doc_topic, [[4 / 6, 2 / 6], [0.5, 0.5], [4 / 6, 2 / 6]])
    assert np.allclose(model.topic_word, [[4 / 6, 1 / 6, 1 / 6], [1 / 4, 2 / 4, 1 / 4]])
    assert np.allclose(model.take([1, 2]).doc_topic, model.doc_topic[1:])  # the duplicate inherits the rows


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bow_rejects_invalid_count_with_location(bad):
    with pytest.raises(tf.UserError, match="row 1, column 0"):
        tf.Bow.of(np.array([[1, 2], [bad, 1]]))


def test_corpus_accepts_missing_texts_and_rejects_repeated_ids():
    assert list(tf.Corpus.of(["a", None, float("nan")]).texts) == ["a", "", ""]
    with pytest.raises(tf.UserError, match=r"texts 0 and 2 .* 'x'"):
        tf.Corpus.of("abc", ["x", "y", "x"])


def test_metadata_columns_are_joined_by_name():
    first = tf.Corpus.of(["a"], ["1"], pa.table({"n": [1], "code": [7]}))
    second = tf.Corpus.of(["b"], ["2"], pa.table({"code": ["x7"], "n": [0.5]}))
    joined = tf.Corpus.concat([first, tf.Corpus.of(["c"], ["3"]), second])
    assert joined.metadata.to_pydict() == {"n": [1.0, None, 0.5], "code": ["7", None, "x7"]}


def test_segment_round_trips_all_field_types(tmp_path):
    original = make_artifact()
    Segment.write(tmp_path / "a", original, {})
    stored = Segment(tmp_path / "a").load_artifact()
    assert np.array_equal(stored.array, original.array)
    assert stored.table == original.table
    assert [list(strings) for strings in stored.nested] == [["é", ""], []]
    assert stored.settings == {"dict": {"array": 1}, "scale": 0.5}
    assert hash_artifact(stored) == hash_artifact(original) == hash_artifact(pickle.loads(pickle.dumps(stored)))
    assert not stored.array.flags.writeable


def test_segment_rejects_object_arrays(tmp_path):
    with pytest.raises(TypeError, match="array of object"):
        Segment.write(tmp_path / "a", make_artifact().replace(array=np.array([object()])), {})
    assert not list(tmp_path.iterdir())


def test_segment_verifies_only_accessed_blocks(tmp_path):
    Segment.write(path := tmp_path / "a", make_artifact(), {})
    content = bytearray(path.read_bytes())
    content[2 * BLOCK_BYTES + 100] ^= 1
    path.write_bytes(content)
    paged = Segment(path).load_artifact().paged
    assert list(paged[5:7]) == [5, 6]
    for rows in (slice(2 * BLOCK_BYTES, 2 * BLOCK_BYTES + 1), [0, 2 * BLOCK_BYTES], slice(None)):
        with pytest.raises(tf.CorruptDataError, match="block 2"):
            paged[rows]


def test_strings_find_gives_the_same_indices_by_scan_and_by_dict():
    words = ["", "é", "repeated", *(f"{index}-a shared suffix" for index in range(3000)), *map(str, range(3000))]
    strings, queries = tf.Strings.of([*words, "repeated"]), ["repeated", "", "é", "7-a shared suffix", "2999", "absent"]
    expected = [len(words), 0, 1, 10, len(words) - 1, -1]
    assert strings.find(queries).tolist() == expected
    assert "index_by_string" not in vars(strings)
    assert [strings.find(queries).tolist() for _ in range(8)] == [expected] * 8
    assert "index_by_string" in vars(strings)
