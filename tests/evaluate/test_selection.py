import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import THEMES, check_stage, sample_corpus
from topicflow_evaluate.topic_count_search import find_best_count, find_plausible_counts, propose_candidates

FAST_OPTIONS = {"settings": {"sweeps": 60}}


def test_select_topics_satisfies_stage_contract_and_finds_three_themes():
    assert check_stage("select-topics", max_topics=6, seeds=2).recommended == 3


@pytest.mark.parametrize(("trainer", "topics"), [("lda-gibbs", 7), ("lda-variational", 4)])
def test_auto_topics_finds_true_topic_count(work_directory, sample_bow, trainer, topics):
    model = {"use": trainer, "topics": "auto"}
    result = tf.run({"steps": {"bow": sample_bow(topics, 250), "model": model}}, {"model-select-topics.seeds": 3})
    assert result.model.topics == topics
    assert not result["model-select-topics"].at_edge

    result.save("out")
    stability = result.table("model-select-topics_stability")
    assert stability["name"].to_pylist() == result.topic_names
    assert np.median(stability["stability"]) > 0.9
    assert f"Recommended: {topics} topics" in "".join(
        ElementTree.parse("out/model-select-topics.svg").getroot().itertext()
    )


@pytest.mark.parametrize(("candidates", "hint"), [([2, 3], "more may be better"), ([12, 20], "fewer may be better")])
def test_select_topics_reports_best_count_at_range_edge(sample_bow, candidates, hint):
    steps = {
        "bow": sample_bow(6, 150),
        "choice": {"use": "select-topics", "topics": candidates, "seeds": 1, **FAST_OPTIONS},
    }
    result = tf.run({"steps": steps}, cache=False)
    assert result["choice"].at_edge
    assert hint in result.notes["choice"][0]


def test_auto_topics_uses_explicit_selection_step(sample_bow):
    choice = {"use": "select-topics", "topics": [2, 3], "seeds": 1, **FAST_OPTIONS}
    steps = {"bow": sample_bow(6, 150), "choice": choice, "model": {"use": "lda-gibbs", "topics": "auto", "sweeps": 5}}
    result = tf.run({"steps": steps}, cache=False)
    assert (list(result), result.model.topics) == (list(steps), 3)


def test_select_topics_reuses_cached_fits_for_wider_range(work_directory, sample_bow):
    (work_directory / "counting.py").write_text(COUNTING_PLUGIN)
    for candidates in [2, 3], [2, 3, 4]:
        choice = {"use": "select-topics", "topics": candidates, "seeds": 2, "trainer": "counting"}
        tf.run({"plugins": ["counting.py"], "steps": {"bow": sample_bow(3, 60), "choice": choice}})
    assert (work_directory / "fits").read_text().split() == ["2/0", "2/1", "3/0", "3/1", "4/0", "4/1"]


COUNTING_PLUGIN = """
import topicflow as tf

@tf.stage("counting")
def log_and_train(bow: tf.Bow, *, topics: int, seed: int = 0) -> tf.TopicModel:
    with open("fits", "a") as fits:
        print(f"{topics}/{seed}", file=fits)
    return tf.train(bow, topics=topics, seed=seed, sweeps=5)

@tf.hookimpl
def topicflow_stages():
    return [log_and_train]
"""


@pytest.mark.parametrize("best", [2, 3, 9, 33, 150, 320])
def test_propose_candidates_finds_sharp_minimum_in_few_fits(best):
    costs = {}
    while pending := propose_candidates(costs, 2, 320):
        costs |= {topics: abs(topics - best) for topics in pending}
    assert find_best_count(costs) == best
    assert len(costs) <= 22


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_topics": 9, "max_topics": 3}, "is above"),
        ({"topics": [2], "max_topics": 3}, "give either"),
        ({"settings": {"topics": 3}}, "cannot contain 'topics'"),
        ({"settings": {"sweps": 3}}, "sweeps"),
    ],
)
def test_select_topics_rejects_invalid_options(sample_bow, options, message):
    with pytest.raises(tf.UserError, match=message):
        tf.call("select-topics", sample_bow(3, 30), **options)


def test_held_out_scores_use_trainer_inference_and_metadata():
    calls = []

    def infer_from_metadata(fitted: tf.TopicModel, bow: tf.Bow, corpus: tf.Corpus) -> tf.TopicModel:
        assert bow.rows.ids.equals(corpus.ids)
        themes = np.array([list(THEMES).index(theme) for theme in corpus.metadata["theme"].to_pylist()])
        return fitted.replace(rows=bow.rows, row_counts=tf.Csr.of(np.eye(fitted.topics)[themes % fitted.topics]))

    def apply(fitted: tf.TopicModel, bow: tf.Bow, corpus: tf.Corpus) -> tf.TopicModel:
        calls.append(set(corpus.ids).isdisjoint(fitted.rows.ids))
        return infer_from_metadata(fitted, bow, corpus)

    @tf.stage("by-theme", apply=apply)
    def train_by_theme(bow: tf.Bow, corpus: tf.Corpus, *, topics: int) -> tf.TopicModel:
        assert {word for word in bow.vocabulary if word.startswith("only")} == {own_words[id] for id in corpus.ids}
        blank = tf.TopicModel.of(bow, np.ones((topics, len(bow.vocabulary))), np.ones((len(bow.rows), topics)))
        shares = infer_from_metadata(blank, bow, corpus).row_counts.dense()
        return tf.TopicModel.of(bow, shares.T @ bow.counts.dense(), shares, beta=0.01)

    corpus = sample_corpus().take(range(45))
    own_words = {id: f"only{chr(97 + index // 26)}{chr(97 + index % 26)}" for index, id in enumerate(corpus.ids)}
    texts = tf.Strings.of(f"{text} {word}" for text, word in zip(corpus.texts, own_words.values(), strict=True))
    steps = {
        "docs": corpus.replace(texts=texts),
        "tokens": {"use": "tokenize"},
        "bow": {"use": "bag-of-words", "min_docs": 1},
        "model": {"use": train_by_theme, "topics": "auto"},
        "scores": {"use": "evaluate"},
    }
    result = tf.run(
        {"steps": steps}, {"model-select-topics.max_topics": 4, "model-select-topics.seeds": 2}, cache=False
    )
    assert result.model.topics == 3
    assert calls == [True] * (2 * len(result["model-select-topics"].candidates) + 1)


def test_table_shows_cost_that_decided_and_advice_works(sample_bow):
    workflow = {"steps": {"bow": sample_bow(6, 150), "model": {"use": "lda-gibbs", "topics": "auto", "sweeps": 30}}}
    overrides = {"model-select-topics.max_topics": 3, "model-select-topics.seeds": 2}
    result = tf.run(workflow, overrides, cache=False)
    rows = result["model-select-topics"].get_preview_rows("model-select-topics", result.workflow)
    assert min(rows, key=lambda row: row["cost"])["choice"] == "recommended"
    advice = json.loads(re.search(r"set=(\{.*\})", result.notes["model-select-topics"][0])[1])
    assert tf.run(workflow, overrides | advice, cache=False).model.topics > 3


def test_plausible_counts_are_those_within_noise_of_best():
    noise = np.array([1.02, 0.98, 1.01, 0.99])
    perplexities = {2: 120 * noise, 3: np.full(4, 100.0), 4: 101 * noise, 5: np.full(4, 101.0)}
    costs = {count: np.log(values).mean() for count, values in perplexities.items()}
    assert find_plausible_counts(costs, perplexities) == [3, 4]
