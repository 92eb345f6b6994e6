import numpy as np
import pytest

import topicflow as tf
from topicflow_interop import from_gensim, from_gensim_corpus, to_gensim, to_gensim_corpus


@pytest.fixture(scope="module")
def gensim_corpus(gensim, sentences):
    dictionary = gensim.corpora.Dictionary([text.split() for text in sentences])
    return [dictionary.doc2bow(text.split()) for text in sentences], dictionary


@pytest.fixture(scope="module")
def lda(gensim, gensim_corpus):
    return gensim.models.LdaModel(
        gensim_corpus[0], 2, gensim_corpus[1], passes=5, alpha="auto", eta="auto", random_state=1
    )


def test_corpus_round_trips_in_one_pass(gensim_corpus):
    corpus, dictionary = gensim_corpus
    streamed, exported = to_gensim_corpus(from_gensim_corpus(iter([*corpus, []]), dictionary))
    assert list(streamed) == list(streamed) == [*corpus, []]
    assert (exported.token2id, exported.dfs, exported.cfs) == (dictionary.token2id, dictionary.dfs, dictionary.cfs)


@pytest.mark.parametrize(("document", "message"), [(["cat", "dog"], "doc2bow"), ([(99, 1)], r"has \(99, 1\)")])
def test_from_gensim_corpus_reports_invalid_document(gensim_corpus, document, message):
    with pytest.raises(tf.UserError, match=f"document 1 .*{message}"):
        from_gensim_corpus([[], document], gensim_corpus[1])


def test_model_round_trip_preserves_topics(lda, gensim_corpus):
    result = from_gensim(lda, gensim_corpus[0])
    assert result.vocabulary == [lda.id2word[index] for index in range(lda.num_terms)]
    assert np.allclose(result.topic_word, lda.get_topics(), atol=1e-7)
    assert np.allclose(result.doc_topic, tf.normalize_rows(lda.inference(gensim_corpus[0])[0]), atol=0.02)
    exported = to_gensim(result)
    assert np.allclose(exported.get_topics(), lda.get_topics(), atol=1e-7)
    assert np.allclose(exported.inference(gensim_corpus[0])[0], lda.inference(gensim_corpus[0])[0], atol=0.01)


def test_imported_model_infers_raw_text_after_saving(lda, tmp_path):
    from_gensim(lda).save(tmp_path / "out")
    expected = tf.normalize_rows(lda.inference([lda.id2word.doc2bow(["bank", "loan", "rate"])])[0])
    assert np.allclose(tf.load(tmp_path / "out").infer(["The Bank's loan-rate."]), expected, atol=0.02)


def test_from_gensim_accepts_texts_without_corpus(lda, gensim_corpus, sentences):
    result = from_gensim(lda, texts=sentences)
    assert np.array_equal(result.doc_topic, from_gensim(lda, gensim_corpus[0]).doc_topic)
    assert all(int(hit.id) % 2 for hit in result.similar("1", k=5))


@pytest.fixture(scope="module")
def gibbs_result(gensim_corpus):
    model = {"use": "lda-gibbs", "topics": 4, "sweeps": 30, "alpha": 0.1}
    return tf.run({"steps": {"bow": from_gensim_corpus(*gensim_corpus), "model": model}})


def test_exported_model_supports_gensim_update(gibbs_result, gensim_corpus):
    lda = to_gensim(gibbs_result)
    assert np.allclose(lda.get_topics(), gibbs_result.topic_word, atol=1e-7)
    lda.update(to_gensim_corpus(gibbs_result["bow"])[0])
    assert np.isfinite(lda.get_topics()).all()
