"""Automatic topic names, from each topic's most relevant words, as its typical passages write them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from topicflow.artifacts.corpus import Corpus
from topicflow.artifacts.models import TopicModel
from topicflow.topics.passages import find_typical_rows, iterate_row_texts
from topicflow.topics.word_ranking import top_words

TERMS_PER_NAME = 3
CANDIDATE_WORDS = 12
PHRASE_PARTNER_WORDS = 30
MIN_PHRASE_COUNT = 4
MAX_PHRASE_WORDS = 4
MAX_OCCURRENCES = 60
SAMPLE_ROWS_PER_TOPIC = 30
MAX_SAMPLE_ROWS = 3000
SAMPLE_CHARACTERS_PER_ROW = 1000
MIN_STEM_LENGTH = 4
MIN_CAPITALIZED_FRACTION = 0.75
MAX_ACRONYM_LENGTH = 6

_PHRASE_SEPARATOR = re.compile("[_ ]")
_INFLECTION = re.compile(r"\D{1,3}")
_CONNECTOR = r"(?:of|de|del|der|von|van|of the) "
_WORD_AFTER = re.compile(rf"[ -](?:{_CONNECTOR})?(\w+)")
_WORD_BEFORE = re.compile(rf"(?<![\w'’])(\w+)[ -](?:{_CONNECTOR})?\Z")
_LETTER = re.compile(r"(?=\w)[\0-\u2e7f]")  # Chinese and Japanese letters do not continue a word
_AFTER_LETTER = re.compile(rf"(?<={_LETTER.pattern})")
_MID_SENTENCE = re.compile(r"(?<=[\w,][ -])")
_CONTEXT_LENGTH = 40

type Span = tuple[int, int]


def generate_topic_names(model: TopicModel, corpus: Corpus | None = None) -> list[str]:
    """Return a distinct name for each topic: its seed name, or else its most relevant terms.

    Args:
        model: The topics.
        corpus: The model's documents. With them, a word has its usual capitals and is extended to its usual phrase.
    """
    names = list(model.names)
    used_names, samples = set(names), _sample_texts(model, corpus)
    for topic, words in list(enumerate(top_words(model, PHRASE_PARTNER_WORDS, "relevance")))[len(names) :]:
        sample = _Sample(samples[topic], words)
        terms = _remove_repeats(map(sample.get_term, words[:CANDIDATE_WORDS]))
        name = ", ".join(terms[:TERMS_PER_NAME])
        if name in used_names:
            name = ", ".join(terms[: TERMS_PER_NAME + 1])
        while not name or name in used_names:
            name = f"{name} (topic {topic})".lstrip()
        names.append(name)
        used_names.add(name)
    return names


def _sample_texts(model: TopicModel, corpus: Corpus | None) -> list[str]:
    """Return some typical text of each topic. With very many topics the samples are empty."""
    row_count = min(SAMPLE_ROWS_PER_TOPIC, MAX_SAMPLE_ROWS // model.topics)
    if corpus is None or not row_count or len(corpus) != len(model.rows.ids):
        return [""] * model.topics
    rows = np.unique(np.concatenate(rows_by_topic := find_typical_rows(model, row_count)))
    texts = (text[:SAMPLE_CHARACTERS_PER_ROW] for text in iterate_row_texts(model, corpus, rows))
    text_by_row = dict(zip(rows.tolist(), texts, strict=True))
    return ["\n".join(text_by_row[row] for row in topic_rows.tolist()) for topic_rows in rows_by_topic]


class _Sample:
    """The typical text of a topic with the best words `topic_words`."""

    def __init__(self, text: str, topic_words: list[str]) -> None:
        self._text, self._topic_words = text, set(topic_words)
        self._lowercase = text.replace("İ", "I").lower()  # İ alone has a longer lowercase form

    def get_term(self, word: str) -> str:
        """Return the phrase that most occurrences of `word` belong to, or else `word`, in its usual spelling."""
        spans = self._find_occurrences(word)
        if word.isupper() or not spans:
            return word.replace("_", " ").strip()
        step = len(spans) // MAX_OCCURRENCES + 1
        spans = spans[::step]
        min_count = max(MIN_PHRASE_COUNT, len(spans) / 2)
        for _ in range(MAX_PHRASE_WORDS - 1):
            if not (extended := self._extend_phrase(spans, min_count, step)):
                break
            spans = extended
        return self._get_spelling(spans).replace("_", " ").strip()

    def _find_occurrences(self, term: str) -> list[Span]:
        """Return the occurrences of `term`. The tokenizer folds ß to ss, and joins phrases with underscores."""
        pattern = re.escape(term.lower()).replace("ss", "(?:ss|ß)").replace("_", rf"[_ -](?:{_CONNECTOR})?")
        # The boundaries are not in the pattern, because compiling their character class takes milliseconds.
        spans, text = (match.span() for match in re.finditer(pattern, self._lowercase)), self._lowercase
        return [span for span in spans if not (_LETTER.match(text, span[1]) or _AFTER_LETTER.match(text, span[0]))]

    def _extend_phrase(self, spans: list[Span], min_count: float, step: int) -> list[Span] | None:
        """Return the `spans` that have the most frequent adjacent word, extended by it, if they form a phrase.

        `spans` holds every `step`-th occurrence.
        """
        spans_by_phrase: dict[tuple[str, str], list[Span]] = {}
        for span in spans:
            for neighbor, (start, end) in self._iter_neighbors(*span):
                spans_by_phrase.setdefault((neighbor, self._lowercase[start:end]), []).append((start, end))
        for (neighbor, _), extended in sorted(spans_by_phrase.items(), key=lambda item: -len(item[1])):
            if len(extended) < min_count:
                break
            # "the" precedes many words, but few of its occurrences belong to any one of them.
            is_bound = step * len(extended) >= len(self._find_occurrences(neighbor)) / 4
            if is_bound and (neighbor in self._topic_words or self._is_proper_name(extended)):
                return extended
        return None

    def _iter_neighbors(self, start: int, end: int) -> Iterator[tuple[str, Span]]:
        if before := _WORD_BEFORE.search(self._lowercase, max(0, start - _CONTEXT_LENGTH), start):
            yield before[1], (before.start(), end)
        if after := _WORD_AFTER.match(self._lowercase, end):
            yield after[1], (start, after.end())

    def _is_proper_name(self, spans: list[Span]) -> bool:
        words = re.split("[ -]", self._get_spelling(spans))
        is_titled = all(word.istitle() and len(word) > 2 for word in (words[0], words[-1]))
        return is_titled and len(self._select_mid_sentence(spans)) > len(spans) / 2

    def _get_spelling(self, spans: list[Span]) -> str:
        """Return the most frequent spelling at `spans`, in lower case unless it nearly always has capitals."""
        mid_sentence_spans = self._select_mid_sentence(spans)
        spellings = Counter(self._text[start:end] for start, end in mid_sentence_spans or spans)
        spelling = spellings.most_common(1)[0][0]
        if spelling.isupper() and max(map(len, spelling.split())) > MAX_ACRONYM_LENGTH:
            spelling = spelling.title()
        lowercase_count = sum(count for form, count in spellings.items() if form.islower())
        is_ordinary = lowercase_count > (1 - MIN_CAPITALIZED_FRACTION) * spellings.total()
        return spelling.lower() if is_ordinary or (not mid_sentence_spans and spelling[1:].islower()) else spelling

    def _select_mid_sentence(self, spans: list[Span]) -> list[Span]:
        """Return the `spans` that do not begin a sentence, where a capital would be no evidence of a name."""
        return [span for span in spans if _MID_SENTENCE.match(self._text, span[0])]


def _remove_repeats(terms: Iterator[str]) -> list[str]:
    """Drop terms that repeat an earlier one, such as `games` after `game`. A phrase replaces its single word."""
    kept: list[str] = []
    for term in terms:
        repeated = [old for old in kept if _share_stem(old, term)]
        if not repeated:
            kept.append(term)
        elif " " in term and " " not in repeated[0]:
            kept = [term if old is repeated[0] else old for old in kept if old not in repeated[1:]]
        if len(kept) > TERMS_PER_NAME:
            break
    return kept


def _share_stem(first_term: str, second_term: str) -> bool:
    first_words, second_words = (_PHRASE_SEPARATOR.split(term.casefold()) for term in (first_term, second_term))
    return any(_has_same_stem(first, second) for first in first_words for second in second_words)


def _has_same_stem(first: str, second: str) -> bool:
    """Return whether two words differ only in a short suffix, as `company` and `companies` do."""
    stem_length = sum(takewhile(bool, map(str.__eq__, first, second, strict=False)))
    short, long = sorted((first[stem_length:], second[stem_length:]), key=len)
    is_inflected = len(short) <= 1 and stem_length >= MIN_STEM_LENGTH + len(short) and _INFLECTION.fullmatch(long)
    return bool(is_inflected) or not long or (long in ("s", "'s") and not short and stem_length > 1)
