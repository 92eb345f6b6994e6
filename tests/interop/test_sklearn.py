import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import topicflow as tf
from topicflow.sklearn import LDA


def test_lda_passes_estimator_checks():
    check_results = check_estimator(LDA(3, max_iter=5), on_skip=None, on_fail=None)
    assert len(check_results) > 40
    assert {row["check_name"]: row["exception"] for row in check_results if row["status"] == "failed"} == {}


@pytest.mark.parametrize("vectorizer", [CountVectorizer, TfidfVectorizer])
def test_lda_works_in_classification_pipeline(sentences, vectorizer):
    labels = np.arange(len(sentences)) % 2
    pipeline = make_pipeline(vectorizer(), LDA(2, max_iter=30), LogisticRegression()).fit(sentences[:40], labels[:40])
    assert pipeline.score(sentences[40:], labels[40:]) == 1
    assert pipeline[:-1].get_feature_names_out().tolist() == ["lda0", "lda1"]


def test_grid_search_recovers_planted_topic_count(sentences):
    pipeline = make_pipeline(CountVectorizer(), LDA(max_iter=50, doc_topic_prior=0.1))
    search = GridSearchCV(pipeline, {"lda__n_components": [1, 2, 12]}, cv=2).fit(sentences)
    assert search.best_params_ == {"lda__n_components": 2}
    assert np.exp(-search.best_score_) == pytest.approx(8, rel=0.1)  # Each topic has eight equally likely words.


def test_lda_matches_train(sentences):
    counts = CountVectorizer().fit_transform(sentences)
    lda = LDA(3, doc_topic_prior=0.2, topic_word_prior=0.05, max_iter=20, random_state=4).fit(counts)
    model = tf.train(counts, topics=3, alpha=0.2, beta=0.05, sweeps=20, seed=4)
    assert np.allclose(tf.normalize_rows(lda.components_), model.topic_word)
    assert lda.n_iter_ == 20


def test_lda_accepts_only_probabilistic_trainers(sentences):
    counts = CountVectorizer().fit_transform(sentences)
    assert LDA(2, trainer="plsi", max_iter=50).fit_transform(counts).max(1).min() > 0.99
    with pytest.raises(tf.UserError, match="probabilities"):
        LDA(2, trainer="lsi").fit(counts)
