"""Matching named word lists to the topics of a model, so that a name follows its topic through retraining."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.models import TopicModel
from topicflow.topics.top_k import Ranking
from topicflow.topics.word_ranking import DEFAULT_WEIGHTS, compute_word_mass, get_ranked_words, rank_words

SIGNATURE_WORDS = 20
SEARCH_DEPTH = 60
"""The number of a topic's words among which an entry's words are looked up."""
MIN_SCORE = 0.5
IDENTITY_SCORE = 2
"""The score of an entry whose number and words equal its topic's, which no duplicate topic can reach."""
MIN_MARGIN = 0.15
"""Scores that differ by less are treated as a tie."""

type WordIndex = dict[str, list[tuple[int, int]]]


class NameEntry(NamedTuple):
    """A name and the words that identify its topic."""

    topic: int | None
    """The number that the topic had when the entry was written."""
    name: str
    words: str


def get_signature_words(model: TopicModel) -> list[str]:
    """Return, for each topic, the `words` of its entry."""
    return [", ".join(words) for words in get_ranked_words(model, _rank_distinctive_words(model, SIGNATURE_WORDS))]


def match_entries(entries: list[NameEntry], model: TopicModel) -> dict[int, int]:
    """Return the topic of each named entry that matches one, by entry index.

    The best-scoring pairs are matched first. An entry takes only a topic whose score is close to its best. An entry
    with a number must also score clearly above the other numbered ones, so a topic that merges two takes neither name.
    """
    signatures, word_index = get_signature_words(model), _build_word_index(model)
    candidates, numbered = [], defaultdict[int, list[tuple[float, str]]](list)
    for entry_index, entry in enumerate(entries):
        scores = _score_topics(entry.words, word_index, model.topics)
        if entry.topic is not None and entry.topic < model.topics and signatures[entry.topic] == entry.words:
            scores[:], scores[entry.topic] = 0, IDENTITY_SCORE
        for topic in np.flatnonzero(scores >= max(MIN_SCORE, scores.max() - MIN_MARGIN)).tolist():
            if entry.topic is not None:
                numbered[topic].append((scores[topic], entry.name))
            if entry.name:
                candidates.append((scores[topic], entry_index, topic))
    matches, matched_topics = dict[int, int](), set[int]()
    for score, entry_index, topic in sorted(candidates, key=lambda candidate: -candidate[0]):
        entry = entries[entry_index]
        best_other = max((other for other, name in numbered[topic] if name != entry.name), default=0)
        is_ambiguous = entry.topic is not None and score - best_other < MIN_MARGIN and score < IDENTITY_SCORE
        if not (is_ambiguous or entry_index in matches or topic in matched_topics):
            matches[entry_index] = topic
            matched_topics.add(topic)
    return matches


def _rank_distinctive_words(model: TopicModel, count: int) -> Ranking:
    """Return each topic's most relevant words, except those that it uses less often than the corpus does."""
    ranking = rank_words(model, count, "relevance")
    baseline = compute_word_mass(model, model.trained_shares)[ranking.items] ** DEFAULT_WEIGHTS["relevance"]
    return ranking.select(ranking.scores > 0.99 * baseline)


def _build_word_index(model: TopicModel) -> WordIndex:
    """Return, for each word, the topics for which it is distinctive and its rank in each."""
    ranking, word_index = _rank_distinctive_words(model, SEARCH_DEPTH), defaultdict(list)
    columns = model.vocabulary.take(ranking.items), ranking.topics.tolist(), ranking.get_ranks().tolist()
    for word, topic, rank in zip(*columns, strict=True):
        word_index[word].append((topic, rank))
    return dict(word_index)


def _score_topics(entry_words: str, word_index: WordIndex, topic_count: int) -> Array:
    """Return, from 0 to 1, how many of `entry_words` each topic has and how highly. Early words weigh most."""
    words = list(dict.fromkeys(_split_words(entry_words, word_index)))
    scores, weights = np.zeros(topic_count), 1 / (np.arange(len(words)) + 3)
    for entry_rank, word in enumerate(words):
        for topic, rank in word_index.get(word, ()):
            scores[topic] += weights[entry_rank] / (1 + max(0, rank - entry_rank) / SIGNATURE_WORDS)
    return scores / (weights.sum() or 1)


def _split_words(entry_words: str, known: Container[str]) -> Iterator[str]:
    """Yield the words of an entry, which the user may have typed with capitals or other separators."""
    for term in entry_words.split(", "):
        word = next((form for form in (term, term.lower(), term.lower().replace(" ", "_")) if form in known), None)
        yield from [word] if word else filter(None, re.split(r"[\s,，、;_]+", term.lower()))
