"""The search terms of a corpus by passage. The similarity and search indexes share one tokenization."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

import topicflow as tf
lazy from topicflow_similarity.passage_kernels import split_ranges
lazy from topicflow_text import FUNCTION_WORD_PREFIX, Analyzer, StepTokenizer, is_pretokenized

PASSAGE_BYTES = 1000
_SHARD_BYTES = 1 << 20


class Passages(tf.Artifact, stored_name="topicflow_similarity.Passages"):
    """A partition of each text into passages. A passage lies in one field, and an empty text has no passage."""

    counts: tf.Array
    """The number of passages of each document."""
    fields: tf.Array
    """The index of each passage's text column."""
    byte_starts: tf.Array
    """The offset of each passage in its text, in UTF-8 bytes."""
    character_starts: tf.Array

    @classmethod
    def concat(cls, parts: Iterable[Passages]) -> Passages:
        """Return the passages of the documents of all `parts`, in order."""
        parts = list(parts)
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in cls.get_stored_field_names()
        }
        return cls(**{name: narrow_integers(values) for name, values in columns.items()})


class PassageTerms(NamedTuple):
    """The terms of a corpus, with a row of `tokens` for each passage."""

    ids: tf.Strings
    passages: Passages
    tokens: tf.Tokens

    def merge_passages(self) -> tf.Tokens:
        """Return the terms with a row for each document."""
        offsets = self.tokens.offsets[tf.compute_offsets(self.passages.counts)]
        return self.tokens.replace(rows=tf.Rows.from_ids(self.ids), offsets=offsets, spans=None, learned={})


def narrow_integers(values: tf.Array) -> tf.Array:
    """Return non-negative integers in the smallest dtype that holds them."""
    return values.astype(np.min_scalar_type(int(values.max(initial=0))), copy=False)


def mask_function_words(terms: tf.Strings) -> tf.Array:
    """Return a boolean mask of the search `terms` that are function words."""
    return terms.utf8.read_all()[terms.offsets[:-1]] == ord(FUNCTION_WORD_PREFIX)


def extract_passage_terms(corpus: tf.Corpus, ctx: tf.Context, analyzer: str | Analyzer) -> PassageTerms:
    """Split `corpus` into passages, and tokenize them with `search-terms` in a language, or with a step's tokenizer."""
    passages = Passages.concat(ctx.map(_split_shard, corpus.split_shards(_SHARD_BYTES)))
    starts = np.repeat(corpus.texts.offsets[:-1], passages.counts) + passages.byte_starts.astype(np.int64)
    texts = tf.Strings(utf8=corpus.texts.utf8, offsets=np.append(starts, corpus.texts.offsets[-1]))
    blank_ids = tf.Strings(utf8=tf.LazyArray(np.empty(0, np.uint8)), offsets=np.zeros(len(starts) + 1, np.int64))
    passage_corpus = tf.Corpus(ids=blank_ids, texts=texts)
    if isinstance(analyzer, StepTokenizer):
        return PassageTerms(corpus.ids, passages, analyzer.tokenize(passage_corpus))
    language = "none" if analyzer == "auto" and is_pretokenized(corpus) else analyzer
    return PassageTerms(corpus.ids, passages, ctx.run("search-terms", passage_corpus, language=language))


def _split_shard(corpus: tf.Corpus) -> Passages:
    offsets, ends = corpus.texts.offsets, corpus.field_ends
    field_count = 1 if ends is None else ends.num_columns
    field_starts = np.zeros((len(corpus), field_count), np.int64)
    for field, column in enumerate([] if ends is None else ends.columns[:-1], 1):
        field_starts[:, field] = column.fill_null(0).to_numpy()
    bounds = np.append(offsets[:-1, None] + np.minimum(field_starts, np.diff(offsets)[:, None]), offsets[-1])
    starts, characters = np.empty((2, len(bounds) + 2 * offsets[-1] // PASSAGE_BYTES), np.int64)
    range_counts = np.zeros(len(bounds) - 1, np.int64)
    total = split_ranges(corpus.texts.utf8.read_all(), bounds, PASSAGE_BYTES, starts, characters, range_counts)
    counts = range_counts.reshape(-1, field_count).sum(1)
    first_passages = np.repeat(tf.compute_offsets(counts)[:-1], counts)
    return Passages(
        counts=counts,
        fields=np.repeat(np.arange(len(range_counts)) % field_count, range_counts),
        byte_starts=starts[:total] - starts[first_passages],
        character_starts=characters[:total] - characters[first_passages],
    )
