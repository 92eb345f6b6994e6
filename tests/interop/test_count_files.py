import gzip

import numpy as np
import pytest
import scipy.io

import topicflow as tf
from topicflow_interop import save_counts
from topicflow_interop.stages import read_counts

COUNTS = np.array([[2, 0, 1, 0], [0, 0, 0, 0], [0, 5, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
WORDS = ["cat", "dog", "café", "unused"]
FORMATS = ["lda-c", "uci", "matrix-market"]
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def read_bow(path, **files):
    sources = {option: tf.Source(str(file)) for option, file in files.items()}
    return read_counts(tf.Context(), path=tf.Source(str(path)), **sources)


def get_corpus_class(gensim, format):
    corpora = gensim.corpora
    return {"lda-c": corpora.BleiCorpus, "uci": corpora.UciCorpus, "matrix-market": corpora.MmCorpus}[format]


@pytest.mark.parametrize("format", FORMATS)
def test_count_files_round_trip(tmp_path, format):
    save_counts(tf.Bow.of(COUNTS, WORDS, ["007", "7", "c", "d", "e"]), path := tmp_path / "counts", format)
    bow = read_bow(path, vocabulary=f"{path}.vocab", ids=f"{path}.ids")
    assert (list(bow.vocabulary), list(bow.rows.ids)) == (WORDS, ["007", "7", "c", "d", "e"])
    assert bow.counts.data.dtype == np.int32
    assert np.array_equal(bow.counts.dense(), COUNTS)


@pytest.mark.parametrize("format", FORMATS)
def test_count_files_are_compatible_with_gensim(gensim, tmp_path, format):
    save_counts(tf.Bow.of(COUNTS, WORDS), our_path := tmp_path / "our_path", format)
    corpus = list(get_corpus_class(gensim, format)(str(our_path)))
    assert np.array_equal(gensim.matutils.corpus2dense(corpus, 4).T, COUNTS)
    get_corpus_class(gensim, format).serialize(
        gensim_path := str(tmp_path / "gensim_path"), corpus, dict(enumerate(WORDS))
    )
    assert np.array_equal(read_bow(gensim_path, vocabulary=f"{our_path}.vocab").counts.dense(), COUNTS)


def test_vocabulary_accepts_gensim_text_dictionary(gensim, tmp_path):
    dictionary = gensim.corpora.Dictionary([["zebra"], ["cat", "dog"]])
    dictionary.save_as_text(words := str(tmp_path / "words.txt"))
    (path := tmp_path / "a.lda-c").write_text("1 0:2\n")
    assert list(read_bow(path, vocabulary=words).vocabulary) == ["zebra", "cat", "dog"]


def test_matrix_market_accepts_column_order_and_transposed_matrices(tmp_path):
    scipy.io.mmwrite(path := tmp_path / "a.mtx", scipy.sparse.csc_array(COUNTS.T / 2))
    assert np.array_equal(read_bow(path).counts.dense(), COUNTS.T / 2)
    (words := tmp_path / "words").write_text("\n".join(WORDS), encoding="utf-8")
    assert np.array_equal(read_bow(path, vocabulary=words).counts.dense(), COUNTS / 2)
    scipy.io.mmwrite(path, scipy.sparse.csc_array(COUNTS[:2].T))
    assert np.array_equal(read_bow(path, vocabulary=words).counts.dense(), COUNTS[:2])


def test_save_counts_writes_one_row_per_document(tmp_path):
    rows = tf.Rows(ids=tf.Strings.of("abc"), document=np.int32([0, 0, 2]), original=np.int32([0, 0, 2]))
    bow = tf.Bow.of(np.array([[1, 2], [3, 0], [0, 4]])).replace(rows=rows)
    save_counts(bow, path := tmp_path / "a", "lda-c")
    assert path.read_text() == "2 0:4 1:2\n2 0:4 1:2\n1 1:4\n"
    assert bow.counts.dense().tolist() == [[1, 2], [3, 0], [0, 4]]


def test_write_counts_exports_files_on_save(tmp_path):
    steps = {"bow": tf.Bow.of(COUNTS, WORDS), "counts": {"use": "write-counts", "format": "uci"}}
    tf.run({"steps": steps}).save(tmp_path / "out")
    bow = tf.call("read-counts", path=tmp_path / "out/counts.uci", vocabulary=tmp_path / "out/counts.uci.vocab")
    assert list(bow.vocabulary) == WORDS
    assert np.array_equal(bow.counts.dense(), COUNTS)


def test_save_counts_rejects_fractions_in_integer_formats(tmp_path):
    with pytest.raises(tf.UserError, match="use matrix-market"):
        save_counts(tf.Bow.of(COUNTS / 2), tmp_path / "a", "lda-c")


@pytest.mark.parametrize(
    ("name", "counts", "words", "format", "shape", "tokens"),
    [
        ("ap", "ap.dat.gz", "vocab.txt.gz", "lda-c", (2246, 10473), 435_838),
        ("kos", "docword.kos.txt.gz", "vocab.kos.txt.gz", "uci", (3430, 6906), 467_714),
    ],
)
def test_published_files_match_gensim(gensim, corpora_directory, tmp_path, name, counts, words, format, shape, tokens):
    bow = read_bow(corpora_directory / name / counts, vocabulary=corpora_directory / name / words)
    assert (bow.counts.shape, bow.counts.data.sum()) == (shape, tokens)
    for source, target in ((counts, "a"), (words, "a.vocab")):
        (tmp_path / target).write_bytes(gzip.decompress((corpora_directory / name / source).read_bytes()))
    expected = gensim.matutils.corpus2csc(get_corpus_class(gensim, format)(str(tmp_path / "a")), shape[1])
    assert (bow.counts.matrix != expected.T).nnz == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 0:1\n2 0:1\n", "line 2: expected the number of distinct words, then exactly that many"),
        ("1 0:1\n\n1 0:1\n", "line 2 is blank"),
        ("1 0:1\n1 0:nan\n", "line 2: expected the number of distinct words"),
        ("1 0:1\n" * 63 + "\n1 0:1\n", "line 64 is blank"),
        ("9\n9\n901\n" + "1 1 1\n\n" * 450 + "1 1 x\n" + "1 1 1\n" * 450, "line 904: .* found '1 1 x'"),
        ("1 2000000000:1\n", "the limit is 2,000,000"),
        ("2\n2\n2\n1 1 1\n3 1 1\n", "line 5: expected a document from 1 to 2"),
        ("2\n2\n2\n1 1 1\n2 1\n", "line 5: expected a document"),
        ("2\n2\n3\n1 1 1\n2 1 1\n", "declares 3 entries but has 2"),
        ("1\n1\n2\n1 1 2e9\n1 1 2e9\n", "sum to more"),
        ("999999999999\n2\n1\n1 1 1\n", "the limit is 2,000,000"),
        (BANNER + "% note\n1 1 1\n1 1 -1\n", "line 4: expected a document"),
        (BANNER.replace("general", "symmetric") + "1 1 0\n", "line 1: expected '%%MatrixMarket"),
    ],
    ids=lambda text: text[:30],
)
def test_read_counts_reports_invalid_input(tmp_path, content, message):
    (path := tmp_path / "a").write_text(content)
    with pytest.raises(tf.UserError, match=message):
        read_bow(path)


@pytest.mark.parametrize("format", FORMATS)
def test_read_counts_parses_or_rejects_corrupted_files(tmp_path, read_corrupted_copies, format):
    save_counts(tf.Bow.of(COUNTS), path := tmp_path / "a", format)
    accepted = read_corrupted_copies(path, read_bow)
    for bow in accepted:
        bow.counts.matrix.check_format(full_check=True)
        assert (bow.counts.data > 0).all()
        assert bow.counts.shape == (len(bow.rows.ids), len(bow.vocabulary))
