"""What the default text processing does to a model: answers, reprints, passages and languages."""

import random

import numpy as np
import pytest

import topicflow as tf
from topicflow_text import train_by_language

THEMES = [
    "violin cello concert melody choir tempo rhythm piano",
    "comet planet orbit galaxy telescope nebula lunar rocket",
    "flour butter oven dough sugar yeast pastry crust",
]


def make_sentences(rng, theme, count, length=8):
    return " ".join(" ".join(rng.choices(theme.split(), k=length)) + "." for _ in range(count))


def fit_model(texts, topics, **tokenize_options):
    steps = {
        "docs": tf.Corpus.of(texts),
        "tokens": {"use": "tokenize", **tokenize_options},
        "bow": {"use": "bag-of-words"},
    }
    return tf.run({"steps": steps | {"model": {"use": "lda-gibbs", "topics": topics}}}, cache=False)


def build_bow(texts):
    return tf.call("bag-of-words", tf.call("tokenize", tf.Corpus.of(texts)))


def test_frequent_answer_is_largest_topic():
    rng = random.Random(0)
    texts = ["Parking is scarce"] * 160 + [make_sentences(rng, THEMES[index % 2], 1, 4) for index in range(40)]
    model = fit_model(rng.sample(texts, len(texts)), 3)["model"]
    largest = model.topic_shares.argmax()
    assert set(tf.top_words(model, 2)[largest]) == {"parking", "scarce"}
    answer_shares = model.doc_topic[model.doc_topic.argmax(1) == largest]
    assert len(answer_shares) == 160
    assert (answer_shares == answer_shares[0]).all()


def test_copies_count_towards_min_docs():
    rng = random.Random(0)
    texts = [make_sentences(rng, THEMES[0], 3) for _ in range(50)] + ["parking"] * 5 + ["queue"] * 4
    vocabulary = build_bow(texts).vocabulary.tolist()
    assert "parking" in vocabulary
    assert "queue" not in vocabulary


def test_common_word_is_kept_if_it_is_a_whole_answer():
    rng, words = random.Random(0), " ".join(f"word{index}" for index in range(150))
    answers = [f"Price{'!' * index}" for index in range(300)]
    assert "price" in build_bow(answers + [make_sentences(rng, words, 1) for _ in range(200)]).vocabulary.tolist()


@pytest.mark.parametrize("reprint_count", [4, 15])
def test_reprinted_story_stays_and_footer_goes(reprint_count):
    rng, footer = (
        random.Random(0),
        "Subscribe today for unlimited access to our award winning journalism and newsletters.",
    )
    story = make_sentences(rng, THEMES[1], 6)
    texts = [make_sentences(rng, THEMES[index % 3], 4) for index in range(40)]
    texts += [f"{story} {make_sentences(rng, THEMES[2], 1, 5)}" for _ in range(reprint_count)]
    tokens = tf.call("tokenize", tf.Corpus.of(f"{text} {footer}" for text in texts))
    assert tokens.row(len(texts) - 1) == texts[-1].replace(".", "").split()


def test_repeating_a_text_keeps_its_shares():
    rng = random.Random(0)

    def make_speech(section_count):
        sections = rng.choices(THEMES, [6, 3, 1], k=section_count)
        return " ".join(make_sentences(rng, f"{theme} nation people year", 15) for theme in sections)

    result = fit_model([make_speech(12) for _ in range(20)], 4)
    for section_count in 1, 5, 9:
        texts = [make_speech(section_count) for _ in range(20)]
        repeated = [f"{text} {text}" for text in texts]
        assert np.abs(result.infer(texts).mean(0) - result.infer(repeated).mean(0)).max() < 0.005


@pytest.mark.parametrize(
    ("short_count", "passage_words", "expected"),
    [(5, "auto", [2, 5, 10]), (100, "auto", [1, 1, 1]), (100, 120, [2, 5, 10])],
)
def test_corpus_has_all_documents_split_or_none(short_count, passage_words, expected):
    rng = random.Random(0)
    texts = [make_sentences(rng, THEMES[0], count) for count in (30, 75, 150, *[10] * short_count)]
    assert (
        np.diff(tf.call("tokenize", tf.Corpus.of(texts), passage_words=passage_words).rows.row_offsets)[:3].tolist()
        == expected
    )


def test_pruning_notice_names_passages():
    result = fit_model([make_sentences(random.Random(0), THEMES[0], 150) + " zebra"], 2)
    assert "fewer than 5 passages" in " ".join(result.workflow.notes["bow"])


MINOR_LANGUAGES = {
    "fr": (
        "{} est dans {}, {} mais nous avons une {} qui sont pour les aux cette leur",
        "grève usine salaire syndicat retraite marché",
    ),
    "zh": ("{}，{}，{}，{}", "基金 股票 市场 银行 投资 期货"),
}


@pytest.mark.parametrize("language", MINOR_LANGUAGES)
def test_language_of_short_texts_has_own_topics(language):
    rng, (template, words) = random.Random(0), MINOR_LANGUAGES[language]
    themes = [" ".join(f"{word}{index}" for word in THEMES[0].split()) for index in range(8)]
    function_words = "the and of with which that from this were they have been"
    texts = [make_sentences(rng, f"{themes[index % 8]} {function_words}", 40) for index in range(80)]
    texts += list(dict.fromkeys(template.format(*rng.choices(words.split(), k=4)) for _ in range(40)))
    bow = build_bow(texts)
    model = train_by_language(bow, tf.Context(), 6, lambda part, _, topics: tf.train(part, topics=topics))
    topic_words = tf.top_words(model, 4)
    assert all(set(topic_words[topic]) <= set(words.split()) for topic in model.doc_topic[80:].argmax(1))
    assert np.allclose(model.row_counts.sum_rows(), bow.counts.sum_rows(), atol=0.01)
    assert np.allclose(model.word_counts.sum_rows(), bow.counts.sum_columns(), rtol=0.01)
    topics_of_minor_rows = model.assignments[-int(bow.counts.sum_rows()[80:].sum()) :]
    assert set(topics_of_minor_rows) == set(model.row_counts.slice(80, len(texts)).indices)


@pytest.mark.parametrize(
    ("sentence", "words", "expected"),
    [
        (
            "Trade with Latin America grew, and Cuba sold sugar.",
            "america trade cuba latin",
            "Latin America, trade, Cuba",
        ),
        (
            "Loans from the Bank of England beat inflation.",
            "bank loans england inflation",
            "Bank of England, loans, inflation",
        ),
        ("She read the New York Times on her iPhone at NASA.", "york iphone nasa", "New York Times, iPhone, NASA"),
        ("Im Stadion wird Fußball gespielt, und es fällt ein Tor.", "fussball tor stadion", "Fußball, Tor, Stadion"),
    ],
)
def test_automatic_names_have_whole_phrases_and_capitals(make_topic_model, sentence, words, expected):
    words = words.split()
    model = make_topic_model([list(range(9, 9 - len(words), -1))], words, row_topic=[[4]] * 5)
    assert tf.generate_topic_names(model, tf.Corpus.of([sentence] * 5)) == [expected]
