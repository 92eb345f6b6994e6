import pickle
import sys
from copy import deepcopy
from importlib import import_module

import numpy as np
import pytest

import topicflow as tf
from topicflow_gensim import corpora, matutils, models, similarities
from topicflow_gensim.test.utils import common_corpus, common_dictionary


def count_themes(model, corpus):
    """Return the number of distinct (theme, main topic) pairs, and of main topics."""
    main_topics = [max(shares, key=lambda pair: pair[1])[0] for shares in model[corpus[1:]]]
    return len({(index % 3, topic) for index, topic in enumerate(main_topics)}), len(set(main_topics))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": "auto", "eta": "auto", "chunksize": 10, "iterations": 400, "eval_every": None},
        {"alpha": "asymmetric", "dtype": np.float64},
        {"decay": 0.6, "offset": 2.0, "chunksize": 30},
        {"update_every": 0},
    ],
)
def test_lda_recovers_themes_from_a_generator(corpus, dictionary, options):
    model = models.LdaModel(iter(corpus), np.int64(3), dictionary, passes=30, random_state=0, **options)
    assert count_themes(model, corpus) == (3, 3)
    assert model.state.sstats.sum() == pytest.approx(dictionary.num_pos, rel=1e-4)


def test_lda_is_repeatable_with_any_number_of_workers(corpus, dictionary, lda):
    model = models.LdaMulticore(corpus, 3, dictionary, workers=3, passes=20, random_state=0)
    np.testing.assert_array_equal(model.get_topics(), lda.get_topics())


def test_lda_separates_the_nine_titles():
    def is_separated(seed):
        gamma = models.LdaModel(common_corpus, 2, common_dictionary, passes=20, random_state=seed).inference(
            common_corpus
        )[0]
        return gamma[0].argmax() != gamma[7].argmax() and gamma[7].max() > 0.8 * gamma[7].sum()

    assert sum(map(is_separated, range(10))) >= 6


def test_matrix_eta_places_topics(corpus, dictionary):
    eta = np.full((3, len(dictionary)), 0.01)
    eta[[0, 1, 2], [dictionary.token2id[word] for word in ("space1", "river1", "money1")]] = 50
    model = models.LdaModel(corpus, 3, dictionary, passes=10, eta=eta, random_state=0)
    model.update(corpus)
    assert [model.show_topic(topic)[0][0] for topic in range(3)] == ["space1", "river1", "money1"]
    assert model.state.sstats.sum() == pytest.approx(2 * dictionary.num_pos, rel=1e-3)


@pytest.mark.parametrize("options", [{}, {"decay": 0.7, "offset": 30}])
def test_update_learns_new_words_and_keeps_topics(corpus, dictionary, lda, options):
    model, words = deepcopy(lda), [dictionary.token2id[word] for word in ("river1", "england")]
    topic = model.get_topics()[:, words[0]].argmax()
    model.update([[(words[0], 20), (words[1], 20)]] * 10, **options)
    assert model.get_topics()[topic, words[1]] > 2 * lda.get_topics()[topic, words[1]]
    assert count_themes(model, corpus) == (3, 3)


def test_inference_agrees_for_one_document_and_a_chunk(corpus, dictionary, lda):
    gamma, statistics = lda.inference(corpus, collect_sstats=True)
    shares = lda.get_document_topics(corpus, minimum_probability=0)
    np.testing.assert_allclose(matutils.corpus2dense(shares, 3).T, gamma / gamma.sum(1, keepdims=True), rtol=1e-6)
    assert shares[5] == pickle.loads(pickle.dumps(lda)).get_document_topics(corpus[5], 0)
    np.testing.assert_allclose(statistics.sum(0), [dictionary.cfs[word] for word in range(len(dictionary))], rtol=1e-4)


@pytest.mark.parametrize("bow", [[(10_000, 1)], [(-1, 1)], [(0, -1)], [(0, np.nan)], ["river1"]])
def test_inference_rejects_invalid_documents(lda, bow):
    with pytest.raises(ValueError, match=r"word id|doc2bow"):
        lda[bow]


def test_training_names_the_invalid_document(texts, corpus, dictionary):
    with pytest.raises(ValueError, match=r"document 3 of the corpus.*doc2bow"):
        models.LdaModel([*corpus[:3], texts[3]], 2, dictionary)


@pytest.mark.parametrize(
    ("module", "name", "message"),
    [
        ("models", "Word2Vec", "word embeddings are out of scope"),
        ("models.doc2vec", "Doc2Vec", "word embeddings are out of scope"),
        ("models.ldaseqmodel", "LdaSeqModel", "stage `dtm`"),
        ("models.wrappers.ldamallet", "LdaMallet", "Gibbs sampling"),
        ("downloader", "load", "from a file"),
    ],
)
def test_unsupported_name_imports_and_raises_on_use(module, name, message):
    placeholder = getattr(import_module(f"topicflow_gensim.{module}"), name)
    with pytest.raises(NotImplementedError, match=message):
        placeholder([["a"]])
    with pytest.raises(NotImplementedError, match=message):
        placeholder.load("model")


def test_unsupported_parameters_are_errors(corpus, dictionary):
    with pytest.raises(ValueError, match="distributed=True is not supported"):
        models.LdaModel(corpus, distributed=True)
    with pytest.raises(ValueError, match=r"kappa=0\.5 is not supported"):
        models.HdpModel(corpus, dictionary, kappa=0.5)


def test_hdp_separates_themes(corpus, dictionary):
    model = models.HdpModel(corpus, dictionary, T=20, random_state=0)
    assert {model.show_topic(topic)[0][0] for topic in range(model.m_T)} >= {"river1", "money1", "space1"}
    assert model.suggested_lda_model()[corpus[1]] == model[corpus[1]]


def test_lsi_decay_weights_old_documents(corpus, dictionary):
    model = models.LsiModel(corpus, 100, dictionary, chunksize=70, decay=0.5)
    matrix = matutils.corpus2dense(corpus, len(dictionary)) * np.where(np.arange(len(corpus)) < 70, 0.5, 1)
    np.testing.assert_allclose(model.projection.s[:10], np.linalg.svdvals(matrix)[:10], rtol=1e-4)


def test_similarity_grows_across_shards(corpus, dictionary, tmp_path):
    index = similarities.Similarity(tmp_path / "index", corpus[:30], len(dictionary), shardsize=50)
    index[corpus[1]]
    index.add_documents(iter(corpus[30:]))
    index.save()
    expected = [matutils.cossim(corpus[1], bow) for bow in corpus]
    np.testing.assert_allclose(index[corpus[1]], expected, atol=1e-6)
    index.destroy()
    assert [path.name for path in tmp_path.iterdir()] == ["index"]
    np.testing.assert_allclose(similarities.Similarity.load(tmp_path / "index", "r")[corpus[1]], expected, atol=1e-6)


@pytest.mark.parametrize("has_corpus", [True, False])
def test_to_result_has_search_and_a_report(texts, corpus, lda, has_corpus, tmp_path):
    lda.to_result(corpus if has_corpus else None, texts=texts).save(tmp_path / "result")
    result = tf.load(tmp_path / "result")
    np.testing.assert_allclose(result.topic_word, lda.get_topics(), rtol=1e-4)
    assert int(result.search("space3")[0].id) % 3 == 0
    assert result.infer([texts[1]]).argmax() == lda.inference([corpus[1]])[0].argmax()
    assert (tmp_path / "result/report.html").exists()


def test_pyldavis_prepares_a_model_without_gensim(corpus, dictionary, lda):
    pyldavis = pytest.importorskip("pyLDAvis")
    prepared = import_module("pyLDAvis.gensim_models").prepare(
        lda, corpus, dictionary, n_jobs=1, mds=lambda topics: pyldavis.js_PCoA(topics).real
    )
    del sys.modules["gensim"], sys.modules["pyLDAvis.gensim_models"]
    assert "river1" in pyldavis.prepared_data_to_html(prepared)


def test_doc2bow_rejects_tokens_that_are_not_text(dictionary):
    assert dictionary.doc2bow([b"the", "the", "unknown"]) == [(dictionary.token2id["the"], 2)]
    with pytest.raises(TypeError):
        dictionary.doc2bow([1, 2])


def test_directory_corpus_selects_files_and_names_an_undecodable_one(tmp_path):
    (tmp_path / "later").mkdir()
    for name, text in {
        "b.txt": "river boats",
        "a.txt": "Money\nloans",
        "c.log": "noise",
        "later/d.txt": "orbit",
    }.items():
        (tmp_path / name).write_text(text)
    corpus = corpora.TextDirectoryCorpus(tmp_path, pattern=r".*\.txt")
    assert list(corpus.get_texts()) == [["money", "loans"], ["river", "boats"], ["orbit"]]
    assert list(corpus.sample_texts(3, seed=0)) == list(corpus.get_texts())
    assert len(corpora.TextDirectoryCorpus(tmp_path, max_depth=0, lines_are_documents=True)) == 4
    (tmp_path / "e.txt").write_bytes("café".encode("latin1"))
    with pytest.raises(ValueError, match=r"e\.txt is not in the encoding 'utf-8'"):
        corpora.TextDirectoryCorpus(tmp_path)


def test_random_projection_preserves_lengths(corpus, dictionary):
    projected = models.RpModel(corpus, dictionary, num_topics=5000)[corpus[1]]
    assert matutils.veclen(projected) == pytest.approx(matutils.veclen(corpus[1]), rel=0.1)
