import io
import pickle
from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
import topicflow_gensim
from topicflow_gensim import corpora, models, similarities
from topicflow_interop import to_gensim

CORPUS_CLASSES = [corpora.MmCorpus, corpora.BleiCorpus, corpora.UciCorpus, corpora.SvmLightCorpus]


@pytest.mark.parametrize("name", ["model", "model.gz", "model.bz2", "model.zst"])
def test_saved_models_give_equal_results(corpus, dictionary, lda, tmp_path, name):
    others = models.TfidfModel(corpus, wlocal=np.sqrt), models.LsiModel(corpus, 3, dictionary)
    for model in lda, *others, similarities.SparseMatrixSimilarity(corpus, num_best=3):
        model.save(tmp_path / name)
        assert type(model).load(tmp_path / name)[corpus[1]] == model[corpus[1]]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_mapped_model_can_be_updated_and_saved_in_place(corpus, lda, tmp_path):
    lda.save(tmp_path / "model")
    model = models.LdaModel.load(tmp_path / "model", mmap="r")
    model.update(corpus)
    model.save(tmp_path / "model")
    assert models.LdaModel.load(tmp_path / "model").state.numdocs == 2 * len(corpus)


def test_format_1_opens():
    model = models.LdaModel.load(Path(__file__).with_name("format-1.lda"))
    assert model.id2word.doc2bow(["b", "b"]) == [(1, 2)]
    np.testing.assert_allclose(model.get_topics(), [[0.875, 0.125], [0.25, 0.75]])
    assert model[[(1, 9)]][1][1] > 0.9


def test_failed_save_keeps_the_old_file(corpus, tmp_path):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(TypeError, match="top level"):
        models.TfidfModel(corpus, wlocal=lambda counts: counts).save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_load_runs_no_code_from_a_pickle(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "marker",)

    with pytest.raises(tf.UserError, match="not among the allowed"):
        corpora.Dictionary.load(io.BytesIO(pickle.dumps(Marker())))
    assert not (tmp_path / "marker").exists()


def test_load_rejects_arrays_of_objects():
    with pytest.raises(tf.UserError, match="not numeric"):
        corpora.Dictionary.load(io.BytesIO(pickle.dumps(np.array([{}]), 4)))


def score_pair_one(**counts):
    return 20


def score_pair_two(**counts):
    return 30


def test_load_needs_permission_for_an_unknown_function(texts):
    models.Phrases(texts, scoring=score_pair_one).save(file := io.BytesIO())
    content = file.getvalue().replace(b"score_pair_one", b"score_pair_two")
    with pytest.raises(tf.UserError, match=r"functions=\[function\]"):
        models.Phrases.load(io.BytesIO(content))
    assert models.Phrases.load(io.BytesIO(content), functions=[score_pair_two]).scoring is score_pair_two


def test_load_reports_truncated_files(lda):
    lda.save(file := io.BytesIO())
    for length in range(0, file.tell() - 64, 97):
        with pytest.raises(tf.UserError, match="cannot load"):
            models.LdaModel.load(io.BytesIO(file.getvalue()[:length]))


@pytest.mark.parametrize("corpus_class", CORPUS_CLASSES)
@pytest.mark.parametrize("name", ["corpus", "corpus.gz"])
def test_corpus_files_support_streaming_and_random_access(corpus_class, name, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(corpora.mmcorpus, "_CHUNK_BYTES", 100)
    documents = [*corpus, [], [(1, -0.1), (5, 1e-30)], [], []]
    corpus_class.serialize(tmp_path / name, iter(documents))
    corpus_class.serialize(tmp_path / name, corpus_class(tmp_path / name))
    stored = corpus_class(tmp_path / name)
    assert list(stored) == [stored[index] for index in range(len(stored))] == documents
    assert list(stored[::-7]) == documents[::-7]


@pytest.mark.parametrize("corpus_class", CORPUS_CLASSES)
@pytest.mark.parametrize(
    "rewrite", [lambda text: text.replace("\n", "\r\n"), str.rstrip, lambda text: text + "\n\n", "\ufeff{}".format]
)
def test_corpus_files_tolerate_editors(corpus_class, rewrite, corpus, tmp_path):
    corpus_class.serialize(path := tmp_path / "corpus", corpus)
    path.write_bytes(rewrite(path.read_text()).encode())
    assert list(corpus_class(path)) == list(corpus_class(path)[:]) == corpus


@pytest.mark.parametrize(
    ("body", "message"),
    [("1 1 1\n2 x 1\n", "line 4"), ("2 1 1\n1 1 1\n", "line 4"), ("1 3 1\n", "line 3"), ("1 1 1\n", "truncated")],
)
def test_matrix_market_errors_give_the_location(body, message, tmp_path):
    (path := tmp_path / "corpus").write_text(f"%%MatrixMarket matrix coordinate real general\n2 2 2\n{body}")
    with pytest.raises(ValueError, match=message):
        list(corpora.MmCorpus(path))


@pytest.mark.parametrize("protocol", [4, 5])
def test_load_opens_a_plain_pickle_of_a_model(lda, corpus, dictionary, tmp_path, protocol):
    for model in lda, models.LsiModel(corpus, 3, dictionary), models.TfidfModel(corpus):
        (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(model, protocol))
        assert type(model).load(path)[corpus[1]] == model[corpus[1]]


def test_imported_model_is_not_described_or_scored_as_fitted_here(lda, texts, tmp_path):
    lda.to_result(texts=texts).save(tmp_path / "result")
    assert "3 topics that was fitted separately" in tf.update(tmp_path / "result", [texts[1][:9]]).describe_methods()
    assert "perplexity" not in tf.load(tmp_path / "result").then("evaluate").overall


def test_result_exports_to_this_package(lda, corpus, texts):
    exported = to_gensim(lda.to_result(corpus, texts=texts), package=topicflow_gensim)
    np.testing.assert_allclose(exported.get_topics(), lda.get_topics(), atol=1e-6)
    assert exported.id2word.doc2bow(texts[1]) == corpus[1]
