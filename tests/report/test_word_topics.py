import numpy as np

import topicflow as tf
from topicflow_report.word_topics import assign_word_topics


def test_word_topics_match_planted_themes(result_directory, parse_page_data):
    result, data = tf.load(result_directory), parse_page_data((result_directory / "report.html").read_text("utf-8"))
    topic_by_word = {word: topic["topic"] for topic in result.topics() for word in topic["words"] if word != "bank"}
    for passage in data["passages"]:
        spans = np.reshape(passage["words"], (-1, 3))
        tokens = [(passage["text"][start:end].lower(), topic) for start, end, topic in spans]
        assert tokens
        assert all(word in result.vocabulary for word, _ in tokens)
        assert all(topic_by_word.get(word, topic) == topic for word, topic in tokens)
        dominant_topic, share = passage["topics"][0]
        if share > 0.9:  # "bank" is in two themes, so its topic depends on the passage
            assert {topic for word, topic in tokens if word == "bank"} <= {dominant_topic}


def test_assign_word_topics_equals_argmax_for_dense_counts():
    rng, vocabulary = np.random.default_rng(0), [f"w{index}" for index in range(40)]
    bow = tf.Bow.of(rng.poisson(20, (3, 40)), vocabulary)
    model = tf.TopicModel.of(bow, rng.dirichlet(np.full(40, 0.5), 5) + 1e-9, rng.dirichlet(np.full(5, 5), 3))
    tokens = tf.Tokens.of("abc", [["unknown", *vocabulary[::-1]], [], vocabulary])
    tokens = tokens.replace(spans=np.arange(2 * len(tokens.words)).reshape(-1, 2))
    reversed_spans, empty_spans, ordered_spans = assign_word_topics(model, tokens, model.row_counts)
    expected = (model.doc_topic[:, :, None] * model.topic_word).argmax(1)
    assert reversed_spans[0, :2].tolist() == [2, 3]
    assert reversed_spans[::-1, 2].tolist() == expected[0].tolist()
    assert len(empty_spans) == 0
    assert ordered_spans[:, 2].tolist() == expected[2].tolist()
