"""Corpora of several languages, each of which gets its own pruning threshold and its own topics.

A topic model allocates topics by tokens, so it would merge a language of short texts into a topic of another language.
"""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

import topicflow as tf
from topicflow_text.counting import count_mapped_words

_LANGUAGE_KEYS = "languages", "document_languages", "pretokenized"
_PROPAGATION_ROUNDS = 3
_MIN_EXCLUSIVE_FRACTION = 0.7  # of a language's tokens, in words that occur mainly in that language


class MultilingualBow(tf.Bow, stored_name="topicflow_text.MultilingualBow"):
    """A bag of words with the language of each word."""

    word_languages: tf.Array
    """int8: an index into the tokenizer's languages, for each word of the fitted vocabulary."""

    @classmethod
    def concat(cls, parts: Iterable[Any]) -> Self:
        fitted, *others = parts
        bow = tf.Bow.concat([fitted, *others])
        return fitted.replace(rows=bow.rows, vocabulary=bow.vocabulary, counts=bow.counts)

    def select_words(self, words: tf.Array) -> Self:
        bow, languages = super().select_words(words), self.word_languages[words[words < len(self.word_languages)]]
        return self.replace(vocabulary=bow.vocabulary, counts=bow.counts, word_languages=languages)


def get_language_state(tokens: tf.Tokens) -> dict[str, Any]:
    """Return the entries of `tokens.learned` that a stage from `Tokens` to `Tokens` passes on."""
    return {"languages": ["en"]} | {key: tokens.learned[key] for key in _LANGUAGE_KEYS if key in tokens.learned}


def find_word_languages(tokens: tf.Tokens, ctx: tf.Context) -> tf.Array:
    """Return each word's language, propagated from the documents that `tokenize` classified. By default it is 0."""
    word_count, document_languages = len(tokens.vocabulary), tokens.learned.get("document_languages", ())
    if len(document_languages) != len(tokens.rows.ids):
        return np.zeros(word_count, np.int8)
    counts = count_mapped_words(tokens, np.arange(word_count), word_count, ctx).matrix
    languages = np.arange(max(document_languages.max(), 0) + 1)
    is_in_language = document_languages[tokens.rows.document, None] == languages
    for _ in range(_PROPAGATION_ROUNDS):
        word_counts = counts.T @ is_in_language.astype(np.float32)
        scores = counts @ (word_counts / np.maximum(word_counts.sum(1, keepdims=True), 1))
        is_in_language = (scores.argmax(1)[:, None] == languages) & (scores > 0)
    word_counts = counts.T @ is_in_language.astype(np.float32)
    word_languages = word_counts.argmax(1)
    exclusive_counts = np.bincount(word_languages, word_counts.max(1), len(languages))
    is_separate = exclusive_counts >= _MIN_EXCLUSIVE_FRACTION * word_counts.sum(0)
    return np.where(is_separate[word_languages], word_languages, word_counts.sum(0).argmax()).astype(np.int8)


def train_by_language(
    bow: tf.Bow, ctx: tf.Context, topics: int, train: Callable[[tf.Bow, tf.Context, int], tf.TopicModel]
) -> tf.TopicModel:
    """Return `train(bow, ctx, topics)`, or for several languages, one model with the topics of a model for each.

    A language's share of the topics is the mean of its shares of the rows and of the tokens.

    Args:
        bow: The counts. Only a `MultilingualBow` is divided, and only if `topics` suffices for its languages.
        ctx: The stage's context. The runs for single languages have no checkpoints.
        topics: The total number of topics.
        train: Trains a model with a number of topics, with priors that do not depend on a word's or topic's index.
    """
    if not isinstance(bow, MultilingualBow) or len(bow.word_languages) != len(bow.vocabulary):
        return train(bow, ctx, topics)
    scores = bow.counts.matrix @ np.eye(bow.word_languages.max() + 1, dtype=np.float32)[bow.word_languages]
    row_groups = [np.flatnonzero((scores.argmax(1) == language) & scores.any(1)) for language in range(scores.shape[1])]
    row_groups = [rows for rows in row_groups if len(rows)]
    if not 1 < len(row_groups) <= topics:
        return train(bow, ctx, topics)
    row_shares = np.array(list(map(len, row_groups))) / sum(map(len, row_groups))
    token_shares = np.array([scores[rows].sum() for rows in row_groups]) / scores.sum()
    topic_counts = _allocate_topics((row_shares + token_shares) / 2, topics)
    models, columns = [], []
    for rows, topic_count in zip(row_groups, topic_counts, strict=True):
        counts = bow.counts.take(rows)
        columns.append(np.unique(counts.indices))
        part = tf.Bow.of(counts.matrix[:, columns[-1]], bow.vocabulary.take(columns[-1]))
        models.append(train(part, tf.Context(executor=ctx.executor), topic_count))
    ctx.note(f"Each language has topics of its own: {' + '.join(map(str, topic_counts))}.")
    return models[token_shares.argmax()].replace(
        rows=bow.rows,
        vocabulary=bow.vocabulary,
        word_counts=_stack_topics([model.word_counts for model in models], columns, len(bow.vocabulary)),
        row_counts=_stack_topics([model.row_counts for model in models], row_groups, len(bow.rows)),
        alpha=np.concatenate([model.alpha * share for model, share in zip(models, row_shares, strict=True)]),
        assignments=_merge_assignments(bow, models, row_groups),
    )


def _allocate_topics(shares: tf.Array, topic_count: int) -> list[int]:
    """Divide `topic_count` in proportion to `shares`, with at least one each (the Sainte-Laguë method)."""
    counts = np.ones(len(shares), np.int64)
    for _ in range(topic_count - len(shares)):
        counts[np.argmax(shares / (2 * counts + 1))] += 1
    return counts.tolist()


def _stack_topics(parts: list[tf.Csr], part_rows: list[tf.Array], row_count: int) -> tf.Csr:
    """Return `parts` side by side, with the rows of part i at the ascending indices `part_rows[i]`."""
    blocks = []
    for part, rows in zip(parts, part_rows, strict=True):
        lengths = np.bincount(rows, np.diff(part.indptr), row_count).astype(np.int64)
        blocks.append(part.replace(indptr=tf.compute_offsets(lengths)).matrix)
    return tf.Csr.of(sparse.hstack(blocks, "csr"))


def _merge_assignments(bow: tf.Bow, models: list[tf.TopicModel], row_groups: list[tf.Array]) -> tf.Array | None:
    offsets = tf.compute_offsets(bow.counts.sum_rows().astype(np.int64))
    assignments, first_topic = np.empty(offsets[-1], np.uint16), 0
    for model, rows in zip(models, row_groups, strict=True):
        if model.assignments is None:
            return None
        assignments[tf.gather_ranges(offsets, rows)[0]] = model.assignments + first_topic
        first_topic += model.topics
    return assignments
