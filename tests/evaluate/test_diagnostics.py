import numpy as np
import pyarrow as pa
import pytest

import topicflow as tf
from topicflow_evaluate import compute_quality, note_fit_problems


@tf.stage("diagnose")
def diagnose(model: tf.TopicModel, bow: tf.Bow, pipeline: tf.Pipeline, ctx: tf.Context) -> tf.Table:
    note_fit_problems(pipeline, compute_quality(model, bow), ctx)
    return tf.Table.of({"topics": [model.topics]})


def get_notes(bow, topics):
    steps = {"bow": bow, "model": {"use": "lda-gibbs", "topics": topics}, "notes": {"use": diagnose}}
    return " ".join(tf.run({"steps": steps}, cache=False).notes["notes"])


def sample_titles(theme_count):
    """Return 400 titles of Zipf-distributed words, each with the keyword and a further word of its theme, if any."""
    rng = np.random.default_rng(0)
    counts = rng.multinomial(4, tf.normalize_rows(1 / np.arange(10, 410)), 400)
    for title in range(400 if theme_count else 0):
        counts[title, 399 - 10 * (title % theme_count) - np.array([0, rng.integers(1, 10)])] += 1
    return tf.Bow.of(counts)


def test_unrelated_titles_are_reported_as_chance():
    assert "no better than chance" in get_notes(sample_titles(0), 8)


def test_titles_on_themes_are_not_reported():
    assert "chance" not in get_notes(sample_titles(8), 8)


def test_theme_divided_among_topics_is_flagged_as_duplicate(make_topic_model):
    keywords, rare_words = 30 * np.eye(4)[[0, 0, 1, 2, 3]], np.kron(np.eye(5), np.full(20, 3))
    counts = np.hstack([keywords, rare_words])
    flags = compute_quality(make_topic_model(counts), tf.Bow.of(counts)).flags
    assert ["duplicate" in topic_flags for topic_flags in flags] == [True, True, False, False, False]


@pytest.fixture
def speeches(make_topic_model):
    rng = np.random.default_rng(0)
    speakers = np.arange(40).repeat(rng.integers(3, 20, 40))
    counts = 100 * tf.normalize_rows(rng.gamma(5 * rng.dirichlet(np.ones(10), 40)[speakers]))
    columns = {"who": speakers, "shuffled": rng.permutation(speakers), "side": speakers % 2, "year": speakers}
    return make_topic_model(np.eye(10), row_topic=counts), tf.Corpus.of([""] * len(counts), metadata=pa.table(columns))


def test_notice_names_only_column_with_dependent_documents(speeches, caplog):
    model, corpus = speeches
    tf.call("trends", model, corpus.replace(metadata=corpus.metadata.drop_columns("who")), by="side")
    tf.call("trends", model, corpus, by="side", cluster="who")
    assert "too narrow" not in caplog.text
    tf.call("trends", model, corpus, by="side")
    assert "with the same who" in caplog.text


def test_random_groups_of_speakers_rarely_differ_with_clusters(speeches):
    (model, corpus), rng = speeches, np.random.default_rng(0)
    speakers = corpus.metadata["who"].to_numpy()
    splits = {f"split{index}": rng.permutation(40)[speakers] % 2 for index in range(200)}
    corpus = corpus.replace(metadata=pa.table(splits | {"who": speakers}))
    rates = {}
    for cluster in None, "who":
        trends = tf.call("trends", model, corpus, by=list(splits), cluster=cluster).trends
        rates[cluster] = np.mean([trend.low.max(0) > trend.high.min(0) for trend in trends])
    assert rates["who"] < 0.02
    assert rates[None] > 0.1


def test_compare_ranks_only_words_of_reference(make_topic_model):
    model = make_topic_model([[90, 5, 5, 0, 0], [0, 0, 0, 5, 5]], ["absent", "a", "b", "c", "d"])
    reference = tf.Bow.of([[1, 1, 0, 0], [0, 0, 1, 1]], ["b", "a", "d", "c"])
    (row,) = tf.call("compare", model, reference).table.to_pylist()
    assert (row["npmi"], row["diversity"], row["duplicate_topics"]) == (pytest.approx(1), 1, 0)
