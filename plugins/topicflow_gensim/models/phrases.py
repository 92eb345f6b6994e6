"""Collocation detection by gensim's rules: a greedy scan from the left, with connector words and pluggable scores."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from topicflow_text import compute_npmi

from ..interfaces import TransformationABC
from ..storage.encoding import trust
from ..utils import peek_first, to_unicode
from .basemodel import logger

type Candidate = tuple[str, float] | tuple[None, None]

_ARTICLES, _CONJUNCTIONS = ("a", "an", "the"), ("and", "or")
_PREPOSITIONS = "at", "by", "for", "from", "in", "of", "on", "to", "with", "without"
ENGLISH_CONNECTOR_WORDS = frozenset((*_ARTICLES, *_CONJUNCTIONS, *_PREPOSITIONS))


@trust
def original_scorer(
    worda_count: int, wordb_count: int, bigram_count: int, len_vocab: int, min_count: int, corpus_word_count: int
) -> float:
    """Return the score of Mikolov et al. 2013, multiplied by the number of counted words and pairs."""
    if not worda_count * wordb_count:
        return -math.inf
    return (bigram_count - min_count) / (worda_count * wordb_count) * len_vocab


@trust
def npmi_scorer(
    worda_count: int, wordb_count: int, bigram_count: int, len_vocab: int, min_count: int, corpus_word_count: int
) -> float:
    """Return the normalized pointwise mutual information, or -inf below `min_count`."""
    if bigram_count < min_count:
        return -math.inf
    return float(compute_npmi(bigram_count, worda_count, wordb_count, corpus_word_count))  # type: ignore[arg-type]


_SCORERS = {"default": original_scorer, "npmi": npmi_scorer}


class _PhrasesTransformation(TransformationABC):
    """`model[tokens]` joins the phrases in a sentence, and `model[sentences]` lazily does so in each."""

    delimiter: str
    scoring: Callable[..., float]

    def __init__(self, connector_words: Iterable[str]) -> None:
        self.connector_words = frozenset(connector_words)

    def __getitem__(self, sentence: Any) -> Any:
        first, sentence = peek_first(sentence, "")
        return self.transform_document(sentence) if isinstance(first, str) else self._apply(sentence)

    def score_candidate(self, word_a: str, word_b: str, in_between: list[str]) -> Candidate:
        """Return the phrase and its score if that exceeds the threshold, or else (None, None)."""
        raise NotImplementedError

    def transform_document(self, bow: Any) -> list[str]:
        tokens = list(bow)
        for start, stop, phrase, _ in reversed(list(self._find_spans(tokens))):
            tokens[start:stop] = [phrase]
        return tokens

    def analyze_sentence(self, sentence: Iterable[str]) -> Iterator[tuple[str, float | None]]:
        """Yield each phrase with its score, and each other token with None."""
        tokens, position = list(sentence), 0
        for start, stop, phrase, score in self._find_spans(tokens):
            yield from ((token, None) for token in tokens[position:start])
            yield phrase, score
            position = stop
        yield from ((token, None) for token in tokens[position:])

    def find_phrases(self, sentences: Iterable[Iterable[str]]) -> dict[str, float]:
        """Return the score of each phrase that is joined in `sentences`."""
        return {phrase: score for tokens in sentences for _, _, phrase, score in self._find_spans(list(tokens))}

    def _get_content_positions(self, tokens: list[str]) -> Any:
        if not self.connector_words:
            return range(len(tokens))
        return [position for position, token in enumerate(tokens) if token not in self.connector_words]

    def _find_spans(self, tokens: list[str]) -> Iterator[tuple[int, int, str, Any]]:
        """Yield the start, stop, text and score of the leftmost phrases that do not overlap."""
        stop, score_candidate = 0, self.score_candidate
        for left, right in pairwise(self._get_content_positions(tokens)):
            if left >= stop:
                phrase, score = score_candidate(tokens[left], tokens[right], tokens[left + 1 : right])
                if phrase is not None:
                    yield left, (stop := right + 1), phrase, score

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        # gensim 3 stored bytes, and had other attribute names.
        attributes = vars(self)
        words = attributes.pop("common_terms", attributes.get("connector_words", ()))
        self.connector_words, self.delimiter = frozenset(map(to_unicode, words)), to_unicode(self.delimiter)
        self.scoring = _SCORERS.get(scoring := attributes.get("scoring", "default"), scoring)


class Phrases(_PhrasesTransformation):
    """Counts words and adjacent pairs, and joins the pairs whose score exceeds `threshold`.

    Args:
        sentences: Lists of tokens.
        min_count: Passed to the scorer. Rarer pairs are not joined.
        threshold: Positive for `default` scoring, and in [-1, 1] for `npmi`.
        max_vocab_size: The maximum number of counted words and pairs. Beyond it, the rarest are dropped.
        delimiter: Joins the tokens of a phrase.
        progress_per: The number of sentences between log messages.
        scoring: `default`, `npmi`, or a function with the parameters of `original_scorer`.
        connector_words: Tokens that may occur inside a phrase, but not at its ends.
    """

    def __init__(
        self,
        sentences: Iterable[Iterable[str]] | None = None,
        min_count: int = 5,
        threshold: float = 10.0,
        max_vocab_size: int = 40_000_000,
        delimiter: str = "_",
        progress_per: int = 10_000,
        scoring: Any = "default",
        connector_words: Iterable[str] = frozenset(),
    ) -> None:
        super().__init__(connector_words)
        if min_count <= 0:
            raise ValueError(f"min_count must be at least 1; it is {min_count}")
        if (scoring == "default" and threshold <= 0) or (scoring == "npmi" and not -1 <= threshold <= 1):
            raise ValueError(f"threshold must be positive for 'default' and in [-1, 1] for 'npmi'; it is {threshold}")
        if not (callable(scoring) or scoring in _SCORERS):
            raise ValueError(f"scoring must be 'default', 'npmi' or a function; it is {scoring!r}")
        self.min_count, self.threshold, self.max_vocab_size = min_count, threshold, max_vocab_size
        self.delimiter, self.progress_per, self.scoring = (
            to_unicode(delimiter),
            progress_per,
            _SCORERS.get(scoring, scoring),
        )
        self.vocab: dict[str, int] = {}
        self.min_reduce, self.corpus_word_count = 1, 0
        if sentences is not None:
            self.add_vocab(sentences)

    def __str__(self) -> str:
        return (
            f"Phrases<{len(self.vocab)} vocab, min_count={self.min_count}, threshold={self.threshold}, "
            f"max_vocab_size={self.max_vocab_size}>"
        )

    def add_vocab(self, sentences: Iterable[Iterable[str]]) -> None:
        """Count the words and pairs of more sentences."""
        counts, join = Counter(self.vocab), self.delimiter.join
        for index, sentence in enumerate(sentences):
            if isinstance(sentence, str):
                raise TypeError(f"sentence {index} is a string, but must be a list of tokens; split it first")
            if index % self.progress_per == 0:
                logger.info("sentence %i: %i distinct words and pairs", index, len(counts))
            tokens = list(sentence)
            if self.connector_words:
                positions = self._get_content_positions(tokens)
                counts.update(
                    [tokens[i] for i in positions] + [join(tokens[i : j + 1]) for i, j in pairwise(positions)]
                )
            else:
                counts.update(chain(tokens, map(join, pairwise(tokens))))
            self.corpus_word_count += len(tokens)
            while len(counts) > self.max_vocab_size:
                self.min_reduce += 1
                counts = Counter({key: count for key, count in counts.items() if count >= self.min_reduce})
        self.vocab = dict(counts)

    def score_candidate(self, word_a: str, word_b: str, in_between: list[str]) -> Candidate:
        vocab, phrase = self.vocab, self.delimiter.join((word_a, *in_between, word_b))
        if (pair_count := vocab.get(phrase)) and (a_count := vocab.get(word_a)) and (b_count := vocab.get(word_b)):
            score = self.scoring(
                worda_count=a_count,
                wordb_count=b_count,
                bigram_count=pair_count,
                len_vocab=len(vocab),
                min_count=self.min_count,
                corpus_word_count=self.corpus_word_count,
            )
            if score > self.threshold:
                return phrase, score
        return None, None

    def export_phrases(self) -> dict[str, float]:
        """Return the score of each counted phrase. As in gensim, its two words are its first and last parts."""
        min_count = self.min_count if self.scoring in _SCORERS.values() else 0
        splits = (key.split(self.delimiter) for key, count in self.vocab.items() if count >= min_count)
        candidates = (self.score_candidate(parts[0], parts[-1], parts[1:-1]) for parts in splits if len(parts) > 1)
        return {phrase: score for phrase, score in candidates if phrase is not None}  # type: ignore[misc]

    def freeze(self) -> FrozenPhrases:
        return FrozenPhrases(self)

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        super().adapt_gensim_attributes(path, mmap)
        self.vocab = {to_unicode(key): count for key, count in self.vocab.items()}
        vars(self).setdefault("corpus_word_count", 0)


class FrozenPhrases(_PhrasesTransformation):
    """The phrases of a `Phrases` model, without its counts."""

    def __init__(self, phrases_model: Phrases) -> None:
        super().__init__(phrases_model.connector_words)
        self.threshold, self.min_count = phrases_model.threshold, phrases_model.min_count
        self.delimiter, self.scoring = phrases_model.delimiter, phrases_model.scoring
        self.phrasegrams = phrases_model.export_phrases()

    def __str__(self) -> str:
        return f"FrozenPhrases<{len(self.phrasegrams)} phrases, min_count={self.min_count}, threshold={self.threshold}>"

    def score_candidate(self, word_a: str, word_b: str, in_between: list[str]) -> Candidate:
        phrase = self.delimiter.join((word_a, *in_between, word_b))
        score = self.phrasegrams.get(phrase, -math.inf)
        return (phrase, score) if score > self.threshold else (None, None)

    def adapt_gensim_attributes(self, path: Path | None, mmap: str | None) -> None:
        super().adapt_gensim_attributes(path, mmap)
        stored: dict[Any, Any] = self.phrasegrams
        self.phrasegrams = {}
        for key, value in stored.items():
            phrase = key if isinstance(key, str) else self.delimiter.join(map(to_unicode, key))
            self.phrasegrams[phrase] = value[1] if isinstance(value, tuple) else value


Phraser = FrozenPhrases
