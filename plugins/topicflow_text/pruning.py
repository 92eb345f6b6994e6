"""Select the words that can distinguish topics: those that are neither too rare nor too common."""

from typing import Literal

import numpy as np

import topicflow as tf
from topicflow_text.counting import count_document_frequencies, count_word_totals, iter_token_shards
from topicflow_text.diagnostics import format_percent
from topicflow_text.spelling import find_words
lazy from topicflow_text.token_kernels import count_rows_with_other_words

_MAX_AUTO_MIN_DOCS = 5
_SMALL_CORPUS_ROWS = 100
# The largest fraction of all tokens that each automatic threshold may remove.
_MAX_RARE_FRACTION = 0.2
_MAX_SINGLETON_FRACTION = 0.4
_MAX_COMMON_FRACTION = 0.1
_MAX_FUNCTION_WORD_FRACTION = 0.5
# Common words are treated as function words if they are at most this fraction of the vocabulary.
_FUNCTION_WORD_VOCABULARY_FRACTION = 0.01
_EXAMPLE_COUNT = 5
_MAX_EMPTIED_FRACTION = 0.05  # of the rows; a common word that is all they say is a frequent answer


def select_vocabulary(
    tokens: tf.Tokens,
    word_languages: tf.Array,
    ctx: tf.Context,
    *,
    min_docs: int | Literal["auto"],
    max_share: float | Literal["auto"],
    max_words: int | None,
    keep_words: list[str],
) -> tf.Array:
    """Return the indices of the words that `bag-of-words` keeps with these options, sorted by code point.

    Raises:
        UserError: No word is kept.
    """
    rows, totals = tokens.rows, count_word_totals(tokens)
    row_frequencies = count_document_frequencies(tokens, tokens.offsets, ctx)
    row_count, copy_counts = (
        int(np.count_nonzero(np.diff(tokens.offsets))),
        np.bincount(rows.original, minlength=len(rows.ids)),
    )
    row_unit = rare_unit = "passage" if np.diff(rows.row_offsets).max(initial=0) > 1 else "document"
    if min_docs != "auto" and row_unit == "passage":
        offsets, rare_unit = tokens.offsets[rows.row_offsets], "document"
        frequencies = count_document_frequencies(tokens, offsets, ctx) + _count_copies(tokens, offsets, copy_counts)
    else:
        frequencies = row_frequencies + _count_copies(tokens, tokens.offsets, copy_counts[rows.document])
    thresholds = [
        _choose_min_docs(frequencies, totals * (word_languages == language), row_count)
        if min_docs == "auto"
        else min_docs
        for language in range(word_languages.max(initial=0) + 1)
    ]
    if max_share == "auto":
        max_share = _choose_max_share(row_frequencies, totals, row_count, tokens, ctx)

    is_exempt = np.isin(np.arange(len(totals)), find_words(tokens.vocabulary, keep_words) if keep_words else [])
    is_rare = (frequencies < np.take(thresholds, word_languages)) & (totals > 0) & ~is_exempt
    is_common = (row_frequencies > max_share * row_count) & ~is_rare & ~is_exempt
    candidates = np.flatnonzero((totals > 0) & ~is_rare & ~is_common)
    words = tokens.vocabulary.take(candidates).tolist()
    candidates = candidates[sorted(range(len(words)), key=words.__getitem__)]
    is_excess = _find_excess_words(candidates, row_frequencies, is_exempt, max_words)
    rare_reason = " or ".join(f"{count:,}" for count in np.unique(np.take(thresholds, word_languages[is_rare])))
    mask_by_reason = {
        f"in fewer than {rare_reason} {rare_unit}s": is_rare,
        f"in over {max_share:.0%} of the {row_unit}s": is_common,
        "beyond max_words": is_excess,
    }
    dropped = "; ".join(
        _format_dropped_words(reason, mask, tokens.vocabulary, totals)
        for reason, mask in mask_by_reason.items()
        if mask.any()
    )
    if not len(kept := candidates[~is_excess[candidates]]):
        advice = "lower min_docs or raise max_share"
        cause = f"bag-of-words dropped {dropped}; {advice}" if dropped else "the input has no tokens"
        raise tf.UserError(f"the vocabulary is empty: {cause}")
    ctx.note(f"Kept {tf.format_count(len(kept), 'word')}." + (f" Dropped {dropped}." if dropped else ""))
    return kept


def _count_copies(tokens: tf.Tokens, offsets: tf.Array, copy_counts: tf.Array) -> tf.Array:
    """Return what each word's frequency gains if range i of `offsets` counts `copy_counts[i]` times instead of once."""
    ranges = np.flatnonzero(copy_counts != 1)
    token_indices, range_offsets = tf.gather_ranges(offsets, ranges)
    keys = np.sort(np.repeat(ranges, np.diff(range_offsets)) << 32 | tokens.words[token_indices])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.bincount(keys & 0xFFFFFFFF, copy_counts[keys >> 32] - 1, len(tokens.vocabulary)).astype(np.int64)


def _choose_min_docs(row_frequencies: tf.Array, totals: tf.Array, nonempty_row_count: int) -> int:
    """Return the automatic `min_docs`. A word in one row links no rows, so more of those may be removed."""
    removed_fractions = {
        min_docs: totals[row_frequencies < min_docs].sum() / max(totals.sum(), 1)
        for min_docs in range(2, _MAX_AUTO_MIN_DOCS + 1)
    }
    drop_singletons = nonempty_row_count >= _SMALL_CORPUS_ROWS and removed_fractions[2] <= _MAX_SINGLETON_FRACTION
    allowed = (min_docs for min_docs, fraction in removed_fractions.items() if fraction <= _MAX_RARE_FRACTION)
    return max(allowed, default=2 if drop_singletons else 1)


def _choose_max_share(
    row_frequencies: tf.Array, totals: tf.Array, nonempty_row_count: int, tokens: tf.Tokens, ctx: tf.Context
) -> float:
    """Return the automatic `max_share`. It is higher for passages, which repeat their document's topical words."""
    max_share = 0.75 if np.count_nonzero(np.diff(tokens.rows.row_offsets) == 1) < len(tokens.rows) / 2 else 0.5
    is_common = row_frequencies > max_share * nonempty_row_count
    # The function words of a language without a stop list are many of the tokens, but few of the distinct words.
    vocabulary_size = np.count_nonzero(row_frequencies > 1)
    are_function_words = np.count_nonzero(is_common) <= _FUNCTION_WORD_VOCABULARY_FRACTION * vocabulary_size
    max_fraction = _MAX_FUNCTION_WORD_FRACTION if are_function_words else _MAX_COMMON_FRACTION
    is_within_limit = totals[is_common].sum() <= max_fraction * totals.sum()
    if not is_within_limit or nonempty_row_count < _SMALL_CORPUS_ROWS or not is_common.any():
        return 1.0
    shards = iter_token_shards(tokens.words, tokens.offsets)
    remaining_count = sum(ctx.map(count_rows_with_other_words, shards, is_common))
    return max_share if remaining_count >= (1 - _MAX_EMPTIED_FRACTION) * nonempty_row_count else 1.0


def _find_excess_words(
    candidates: tf.Array, row_frequencies: tf.Array, is_exempt: tf.Array, max_words: int | None
) -> tf.Array:
    """Return a mask of the `candidates` ranked below the top `max_words` by row frequency. Ties keep the earlier."""
    is_excess = np.zeros(len(row_frequencies), bool)
    if max_words and len(candidates) > max_words:
        ranking = np.lexsort((-row_frequencies[candidates], ~is_exempt[candidates]))
        is_excess[candidates[ranking[max_words:]]] = True
    return is_excess & ~is_exempt


def _format_dropped_words(reason: str, is_dropped: tf.Array, vocabulary: tf.Strings, totals: tf.Array) -> str:
    indices = np.flatnonzero(is_dropped)
    examples = ", ".join(vocabulary.take(indices[np.argsort(-totals[indices], kind="stable")[:_EXAMPLE_COUNT]]))
    percent = format_percent(totals[indices].sum(), totals.sum())
    separator = ", such as" if len(indices) > _EXAMPLE_COUNT else ":"
    return f"{tf.format_count(len(indices), 'word')} {reason} ({percent} of the tokens{separator} {examples})"
