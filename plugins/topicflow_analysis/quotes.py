"""The `topic-quotes` stage: short, clean excerpts that are typical of each topic."""

import re
import textwrap
from collections.abc import Iterator
from itertools import islice, repeat
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Ge, Interval
lazy import pyarrow as pa

import topicflow as tf
from topicflow_evaluate import TopicAnalysis, build_table
lazy from topicflow_text import strip_markup

MAX_SCANNED_CHARACTERS = 20_000
"""Of a longer passage, only the start is searched for an excerpt."""
ELLIPSIS = "…"
_QUOTE_PREFIX = re.compile(r"^[ \t]*(?:\w{0,3}>[ \t]?)+|[-=_*~^#]{4,}", re.MULTILINE)
_SENTENCE_END = re.compile(
    r"""(?<=[.!?؟।])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)["'”’)]*\s+(?![a-z])|[。！？]”?|\n\s*\n"""
)


class Quotes(TopicAnalysis):
    """Excerpts by topic, best first. The arrays have an entry for each."""

    topics: tf.Array
    excerpts: tf.Corpus
    """The id and metadata of each excerpt's document, with the excerpt as its text."""

    @property
    def table(self) -> pa.Table:
        """A row for each excerpt, with the metadata as further columns."""
        texts = {"id": self.excerpts.ids.tolist(), "text": self.excerpts.texts.tolist()}
        table, metadata = build_table(self.build_topic_columns(self.topics) | texts), self.excerpts.metadata
        for name, column in zip(metadata.column_names, metadata.columns, strict=True) if metadata is not None else ():
            while name in table.column_names:
                name += "_"
            table = table.append_column(name, column)
        return table

    def format_summary(self) -> str:
        return tf.format_count(len(self.topics), "quote")


class _Sentence(NamedTuple):
    text: str
    continues: bool
    """Whether this is a part of a longer sentence that goes on after it."""


@tf.stage("topic-quotes", role="quotes")
def select_quotes(
    model: tf.TopicModel,
    corpus: tf.Corpus,
    pipeline: tf.Pipeline,
    *,
    topics: list[Annotated[int, Ge(0)]] | None = None,
    count: tf.Count = 3,
    length: Annotated[int, Interval(ge=40, le=MAX_SCANNED_CHARACTERS)] = 300,
    where: dict[str, Any] | None = None,
) -> Quotes:
    """Select short excerpts without markup that are typical of each topic, with their ids and metadata.

    Args:
        topics: The topic numbers; by default all.
        count: Maximum number of excerpts for each topic. Each is from a different document.
        length: Maximum length of an excerpt, in characters.
        where: Conditions on the metadata, as for search, such as `{party: Whig, year: {">=": 1850}}`.
    """
    if topics and max(topics) >= model.topics:
        raise tf.UserError(f"there is no topic {max(topics)}; the numbers go from 0 to {model.topics - 1}")
    candidates = list(_find_passages(model, topics, count, tf.build_document_mask(pipeline, where, None)))
    passages = [_split_sentences(model.rows.get_text(corpus, row), length) for _, row, _ in candidates]
    documents = np.array([document for _, _, document in candidates], np.int64)
    quote_topics = np.array([topic for topic, _, _ in candidates], np.int64)
    sizes = list(map(len, passages))
    sentences = [sentence.text for passage in passages for sentence in passage]
    scores = _score_sentences(sentences, quote_topics.repeat(sizes), model, pipeline)
    texts = map(_build_excerpt, passages, np.split(scores, np.cumsum(sizes)[:-1]), repeat(length), strict=False)
    metadata = None if corpus.metadata is None else tf.take_rows(corpus.metadata, documents)
    excerpts = tf.Corpus(ids=corpus.ids.take(documents), texts=tf.Strings.of(texts), metadata=metadata)
    return Quotes(names=tf.generate_topic_names(model), topics=quote_topics, excerpts=excerpts)


def _find_passages(
    model: tf.TopicModel, topics: list[int] | None, count: int, mask: tf.Array | None
) -> Iterator[tuple[int, int, int]]:
    """Yield the topic, row and document of the most typical passage of `count` different texts for each topic."""
    allowed = np.arange(len(model.rows.ids)) if mask is None else np.flatnonzero(mask)
    # A duplicate has the rows of its original, which need not satisfy the filter itself.
    originals, first_indices = np.unique(model.rows.original[allowed], return_index=True)
    representatives = np.full(len(model.rows.ids), -1)
    representatives[originals] = allowed[first_indices]
    row_documents = representatives[model.rows.document]
    longest = int(np.diff(model.rows.row_offsets).max(initial=1))
    rows_by_topic = tf.find_typical_rows(model, min(count * longest, max(len(model.rows), 1)), row_documents >= 0)
    for topic in range(model.topics) if topics is None else dict.fromkeys(topics):
        best_rows: dict[int, int] = {}
        for row in rows_by_topic[topic].tolist():
            best_rows.setdefault(int(row_documents[row]), row)
        yield from ((topic, row, document) for document, row in islice(best_rows.items(), count))


def _split_sentences(passage: str, length: int) -> list[_Sentence]:
    """Return the sentences of `passage` without markup. One that is longer than `length` is wrapped into parts."""
    text = _QUOTE_PREFIX.sub(" ", strip_markup(passage[:MAX_SCANNED_CHARACTERS]))
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    sentences = []
    for start, stop in zip([0, *ends], [*ends, len(text)], strict=True):
        parts = textwrap.wrap(" ".join(text[start:stop].split()), length - 2 * len(ELLIPSIS), break_on_hyphens=False)
        sentences += [_Sentence(part, index < len(parts) - 1) for index, part in enumerate(parts)]
    return sentences


def _score_sentences(sentences: list[str], topics: tf.Array, model: tf.TopicModel, pipeline: tf.Pipeline) -> tf.Array:
    """Return the sum of P(topic | w) over each sentence's distinct words w; 0 if the steps cannot count new text."""
    if not (sentences and pipeline.find_steps(tf.Bow)):
        return np.zeros(len(sentences))
    upstream = pipeline.get_upstream(pipeline.resolve_step(tf.TopicModel))
    try:
        bow_step = upstream.resolve_step(tf.Bow)
        bow = upstream.replay(tf.Corpus.of(sentences))[bow_step]
    except tf.UserError:
        return np.zeros(len(sentences))
    rows, offsets = bow.rows.get_document_rows()
    counts = bow.counts.take(rows)
    entry_sentences = np.repeat(np.arange(len(sentences)), np.diff(counts.indptr[offsets]))
    words = model.vocabulary.find(bow.vocabulary.take(counts.indices))
    entry_sentences, word_counts = entry_sentences[words >= 0], model.word_counts.take(words[words >= 0])
    entries = word_counts.get_entry_rows()
    in_topic = word_counts.data * (word_counts.indices == topics[entry_sentences[entries]])
    # The 2 discounts rare words, whose topic is uncertain.
    weights = np.bincount(entries, in_topic, len(word_counts)) / (word_counts.sum_rows() + 2)
    return np.bincount(entry_sentences, weights, len(sentences))


def _build_excerpt(sentences: list[_Sentence], scores: tf.Array, length: int) -> str:
    """Join the consecutive `sentences` with the highest total score that fit in `length` characters."""
    if not sentences:
        return ""
    offsets, totals = tf.compute_offsets([len(text) + 1 for text, _ in sentences]), np.r_[0, scores.cumsum()]
    stops = np.searchsorted(offsets, offsets[:-1] + length + 1 - 2 * len(ELLIPSIS), "right") - 1
    is_cut = np.array([False, *(continues for _, continues in sentences)])
    # An excerpt that begins or ends inside a sentence must be clearly better than one that does not.
    start = int(np.argmax((totals[stops] - totals[:-1]) * 0.6 ** (1 * is_cut[:-1] + is_cut[stops])))
    stop = int(stops[start])
    if len(matches := start + np.flatnonzero(scores[start:stop] > 0)):
        start, stop = int(matches[0]), int(matches[-1]) + 1
    text = " ".join(text for text, _ in sentences[start:stop])
    return f"{ELLIPSIS if is_cut[start] else ''}{text}{ELLIPSIS if is_cut[stop] else ''}"
