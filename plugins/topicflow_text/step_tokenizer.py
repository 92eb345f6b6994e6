"""Use any step that makes `Tokens`, such as a plugin's tokenizer, to analyze the documents and queries of a search."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import topicflow as tf
from topicflow_text.normalization import EDGE_PUNCTUATION, LocatedTerm

_WORD = re.compile(rf"[^\s{re.escape(EDGE_PUNCTUATION)}](?:\S*[^\s{re.escape(EDGE_PUNCTUATION)}])?")


@dataclass(frozen=True)
class StepTokenizer:
    """The tokens of step `step_name` of `pipeline` as search terms.

    Raises:
        UserError: `step_name` is not a step of `pipeline` that makes `Tokens`.
    """

    pipeline: tf.Pipeline
    step_name: str

    def __post_init__(self) -> None:
        if self.step_name not in (names := self.pipeline.find_steps(tf.Tokens)):
            raise tf.UserError(
                f"tokenizer is {self.step_name!r}, but must be a step that makes Tokens and leads to this one; "
                f"those are: {tf.format_list(names) or 'none'}"
            )

    def tokenize(self, corpus: tf.Corpus) -> tf.Tokens:
        """Return the tokens of new documents, in the form that `search-terms` has."""
        return _convert_to_search_terms(self.pipeline.replay(corpus)[self.step_name])

    def list_terms(self, texts: Iterable[str]) -> list[list[str]]:
        """Return the terms of each text."""
        tokens = self.tokenize(tf.Corpus.of(texts))
        terms = tokens.vocabulary.take(tokens.words).tolist()
        return [terms[start:stop] for start, stop in pairwise(tokens.offsets.tolist())]

    def locate_terms(self, text: str) -> list[LocatedTerm]:
        """Return the terms of `text` with their spans. If the step gives none, each word is tokenized separately."""
        tokens = self.tokenize(tf.Corpus.of([text]))
        if tokens.spans is not None:
            located = zip(tokens.vocabulary.take(tokens.words), tokens.spans.tolist(), strict=True)
            return [(term, start, end) for term, (start, end) in located]
        words = list(dict.fromkeys(_WORD.findall(text)))
        terms_by_word = dict(zip(words, self.list_terms(words), strict=True))
        return [(term, *match.span()) for match in _WORD.finditer(text) for term in terms_by_word[match[0]]]


def _convert_to_search_terms(tokens: tf.Tokens) -> tf.Tokens:
    """Return `tokens` with exactly one row per document."""
    indices, offsets = tf.gather_ranges(tokens.offsets[tokens.rows.row_offsets], tokens.rows.original)
    return tf.Tokens(
        rows=tf.Rows.from_ids(tokens.rows.ids),
        vocabulary=tokens.vocabulary,
        words=tokens.words[indices],
        offsets=offsets,
        spans=None if tokens.spans is None else tokens.spans[indices],
        learned={"languages": tokens.learned.get("languages", ["en"]), "surface": tokens.vocabulary},
    )
