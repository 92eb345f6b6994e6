"""The `bag-of-words` stage: vocabulary pruning and counting."""

from collections import Counter
from pathlib import Path
from typing import Literal

import numpy as np

import topicflow as tf
from topicflow_text.counting import count_mapped_words
from topicflow_text.diagnostics import find_empty_documents, report_empty_documents
from topicflow_text.multilingual import MultilingualBow, find_word_languages
from topicflow_text.normalization import normalize_word
from topicflow_text.pruning import select_vocabulary
from topicflow_text.spelling import find_words
lazy from topicflow_io import read_lines


def _apply_bag_of_words(fitted: tf.Bow, tokens: tf.Tokens, ctx: tf.Context) -> tf.Bow:
    counts = count_mapped_words(tokens, fitted.vocabulary.find(tokens.vocabulary), len(fitted.vocabulary), ctx)
    return tf.Bow(rows=tokens.rows, vocabulary=fitted.vocabulary, counts=counts)


@tf.stage("bag-of-words", apply=_apply_bag_of_words, role="bow")
def build_bag_of_words(
    tokens: tf.Tokens,
    ctx: tf.Context,
    *,
    min_docs: tf.Count | Literal["auto"] = "auto",
    max_share: tf.Fraction | Literal["auto"] = "auto",
    max_words: tf.Count | None = 100_000,
    keep_words: list[str] | None = None,
    vocabulary: list[str] | Path | None = None,
) -> tf.Bow:
    """Count the words of each row, after pruning those that are too rare or too common to distinguish topics.

    Args:
        min_docs: Drop words that occur in fewer documents, duplicates included. `auto` is the highest value up to 5
            that keeps 80% of the tokens (2 need only keep 60%) in each language, and counts passages as documents.
        max_share: Drop words that occur in more than this fraction of the rows. `auto` is 0.5, or 0.75 if most rows
            are passages; it drops nothing if the corpus is small or such words are a large fraction of its tokens.
        max_words: Keep at most this many words, those that occur in the most rows; null for no limit.
        keep_words: Words that are exempt from pruning.
        vocabulary: Count exactly these words, in this order, and prune nothing: a list, or a file of one per line.
    """
    word_languages = find_word_languages(tokens, ctx)
    if vocabulary is None:
        words = select_vocabulary(
            tokens,
            word_languages,
            ctx,
            min_docs=min_docs,
            max_share=max_share,
            max_words=max_words,
            keep_words=keep_words or [],
        )
        columns = tokens.vocabulary.take(words)
    else:
        columns = _resolve_fixed_vocabulary(tokens, vocabulary, ctx)
        words = tokens.vocabulary.find(columns)
    word_to_column = np.full(len(tokens.vocabulary), -1)
    word_to_column[words[words >= 0]] = np.flatnonzero(words >= 0)
    counts = count_mapped_words(tokens, word_to_column, len(columns), ctx)
    empty_before = find_empty_documents(tokens.rows, np.diff(tokens.offsets))
    empty_after = find_empty_documents(tokens.rows, np.diff(counts.indptr))
    emptied = np.setdiff1d(empty_after, empty_before, assume_unique=True)
    report_empty_documents(ctx, tokens.rows, emptied, "after pruning")
    if word_languages.any():
        return MultilingualBow(
            rows=tokens.rows, vocabulary=columns, counts=counts, word_languages=word_languages[words]
        )
    return tf.Bow(rows=tokens.rows, vocabulary=columns, counts=counts)


def _resolve_fixed_vocabulary(tokens: tf.Tokens, source: list[str] | Path, ctx: tf.Context) -> tf.Strings:
    """Return the words of `source`, spelled as the tokens are so that new text finds them."""
    words = [line.strip() for line in read_lines(source) if line.strip()] if isinstance(source, Path) else list(source)
    if repeated := [word for word, count in Counter(words).items() if count > 1]:
        raise tf.UserError(f"vocabulary has {tf.format_list(map(repr, repeated))} more than once; keep one of each")
    if not tokens.learned.get("pretokenized"):
        used_spellings = set(words)
        for column, index in enumerate(find_words(tokens.vocabulary, words).tolist()):
            spelling = tokens.vocabulary[index] if index >= 0 else normalize_word(words[column])
            if spelling not in used_spellings:
                words[column] = spelling
                used_spellings.add(spelling)
    absent = [word for word in words if word not in tokens.vocabulary.index_by_string]
    if len(absent) == len(words):
        examples = tf.format_list(tokens.vocabulary[:5])
        raise tf.UserError(f"no word of vocabulary is among the tokens, which begin with {examples}")
    ctx.note(f"The vocabulary is fixed at {tf.format_count(len(words), 'word')}.")
    if absent:
        ctx.note(f"These words of the vocabulary are not among the tokens: {tf.format_list(absent)}.")
    return tf.Strings.of(words)
