import topicflow as tf


def test_match_words_finds_longest_match_in_any_script():
    words = tf.Strings.of(["new", "new_york", "covid-19", "don't", "Café", "主题", "模型", "भारत", "york_minster"])
    corpus = tf.Corpus.of([text := "New York, new COVID-19? Don’t! cafe\u0301 主题模型 भारत york"])
    tokens = tf.call("match-words", corpus, words)
    assert tokens.row(0) == ["new_york", "new", "covid-19", "don't", "Café", "主题", "模型", "भारत"]
    assert text[slice(*tokens.spans[0])] == "New York"
