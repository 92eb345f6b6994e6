"""The `phrases` stage, which joins collocations such as "new york" into one token.

A pair of word indices (a, b) is represented by the int64 key `a << 32 | b`.
"""

from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval

import topicflow as tf
from topicflow_text.counting import TokenShard, count_word_totals, iter_token_shards
from topicflow_text.multilingual import get_language_state

Scoring = Literal["npmi", "likelihood-ratio"]
type PhraseTable = dict[str, tf.Array]
"""The phrases of one pass, as stored: sorted keys in `pairs`, with their `counts` and `scores`."""

_SEPARATOR = "_"
_DEFAULT_THRESHOLDS = {"npmi": 0.5, "likelihood-ratio": 200.0}
_MAX_PAIRS_PER_PARTITION = 1 << 23


def _apply_phrases(fitted: tf.Tokens, tokens: tf.Tokens, ctx: tf.Context) -> tf.Tokens:
    for table in fitted.learned["passes"]:
        tokens = _join_pairs(tokens, table, fitted.vocabulary, ctx)
    return tokens.replace(learned={"languages": fitted.learned["languages"]})


def _select_phrases(tokens: tf.Tokens, words: tf.Array) -> tf.Tokens:
    """Select `words`, but only the phrases that a document still has, with their parts. Renumber the pairs."""
    vocabulary, is_needed = tokens.vocabulary.tolist(), count_word_totals(tokens) > 0
    is_kept, tables = np.isin(np.arange(len(vocabulary)), words), list[PhraseTable]()
    for table in reversed(tokens.learned["passes"]):
        left, right = np.divmod(table["pairs"], 1 << 32)
        pairs = zip(left.tolist(), right.tolist(), strict=True)
        phrases = tokens.vocabulary.find(vocabulary[a] + _SEPARATOR + vocabulary[b] for a, b in pairs)
        is_valid = (phrases >= 0) & is_needed[phrases]
        is_kept[phrases[(phrases >= 0) & ~is_valid]] = False
        is_needed[left[is_valid]] = is_needed[right[is_valid]] = True
        tables.insert(0, {name: column[is_valid] for name, column in table.items()})
    is_kept |= is_needed
    new_indices = np.cumsum(is_kept) - 1
    for table in tables:
        table["pairs"] = new_indices[table["pairs"] >> 32] << 32 | new_indices[table["pairs"] & 0xFFFFFFFF]
    return tokens.select_words(np.flatnonzero(is_kept)).replace(learned=tokens.learned | {"passes": tables})


@tf.stage("phrases", apply=_apply_phrases, select_words=_select_phrases)
def join_phrases(
    tokens: tf.Tokens,
    ctx: tf.Context,
    *,
    scoring: Scoring = "npmi",
    threshold: float | Literal["auto"] = "auto",
    min_count: tf.Count = 5,
    passes: Annotated[int, Interval(ge=1, le=5)] = 2,
) -> tf.Tokens:
    """Join adjacent words that co-occur far more often than by chance, as in `new_york`.

    Args:
        scoring: `npmi` ranges from -1 to 1. `likelihood-ratio` is Dunning's G-squared, which favors frequent pairs.
        threshold: The minimum score of a phrase. `auto` is 0.5 for `npmi` and 200 for `likelihood-ratio`.
        min_count: The minimum number of occurrences of a pair.
        passes: Each pass joins pairs, so two passes find phrases of up to four words.
    """
    min_score = _DEFAULT_THRESHOLDS[scoring] if threshold == "auto" else threshold
    if scoring == "npmi" and not -1 <= min_score <= 1:
        raise tf.UserError(f"threshold is {min_score:g}, but must be in [-1, 1] for scoring: npmi; the default is 0.5")
    learned: dict[str, Any] = get_language_state(tokens) | {"passes": []}
    word_count = len(tokens.vocabulary)
    for _ in range(passes):
        table = _find_phrases(tokens, scoring, min_score, min_count, ctx)
        if not len(table["pairs"]):
            break
        learned["passes"].append(table)
        tokens = _join_pairs(tokens, table, tokens.vocabulary, ctx)
    phrase_totals = count_word_totals(tokens)[word_count:]
    ranking = np.argsort(-phrase_totals, kind="stable")[: np.count_nonzero(phrase_totals)]
    phrases = tokens.vocabulary.take(word_count + ranking)
    ctx.note(f"Phrases: {tf.format_list(phrases)}." if len(phrases) else "No pair reaches min_count and threshold.")
    return tokens.replace(learned=learned)


def compute_npmi(n_ab: tf.Array, n_a: tf.Array, n_b: tf.Array, n: int) -> tf.Array:
    """Return ln(p(a,b) / p(a) p(b)) / -ln p(a,b) (Bouma 2009, "Normalized (Pointwise) Mutual Information").

    Args:
        n_ab: Count of each pair, shape (pair_count,).
        n_a: Count of each pair's left word.
        n_b: Count of each pair's right word.
        n: Number of tokens.
    """
    return np.log(n_ab / n_a * (n / n_b)) / -np.log(n_ab / n)


def compute_likelihood_ratio(n_ab: tf.Array, n_a: tf.Array, n_b: tf.Array, n: int) -> tf.Array:
    """Return G2 = 2 sum O ln(O / E) over the 2 x 2 table, negated for a pair that is rarer than chance.

    The arguments are those of `compute_npmi`. See Dunning 1993, "Accurate Methods for the Statistics of Surprise and
    Coincidence".
    """
    observed = np.array([n_ab, n_a - n_ab, n_b - n_ab, n - n_a - n_b + n_ab], np.float64)
    p_a = n_a / n
    expected = np.array([p_a * n_b, p_a * (n - n_b), (1 - p_a) * n_b, (1 - p_a) * (n - n_b)])
    ratio = np.divide(observed, expected, out=np.ones_like(observed), where=observed > 0)
    return 2 * (observed * np.log(ratio)).sum(0) * np.sign(observed[0] - expected[0])


def _find_phrases(
    tokens: tf.Tokens, scoring: Scoring, min_score: float, min_count: int, ctx: tf.Context
) -> PhraseTable:
    """Return the pairs that reach both minimums. To bound memory, pairs are counted in partitions by left word."""
    totals, token_count = count_word_totals(tokens), len(tokens.words)
    compute_scores = compute_npmi if scoring == "npmi" else compute_likelihood_ratio
    is_frequent = totals >= min_count
    partitions = np.cumsum(totals) // _MAX_PAIRS_PER_PARTITION
    parts = []
    for partition in np.unique(partitions):
        is_left = is_frequent & (partitions == partition)
        shards = iter_token_shards(tokens.words, tokens.offsets)
        pairs, counts = _merge_pair_counts(list(ctx.map(_count_pairs, shards, is_left, is_frequent)))
        pairs, counts = pairs[counts >= min_count], counts[counts >= min_count]
        scores = compute_scores(counts, totals[pairs >> 32], totals[pairs & 0xFFFFFFFF], token_count)
        parts.append([column[scores >= min_score] for column in (pairs, counts, scores)])
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)] or [np.zeros(0, np.int64)] * 3
    return dict(zip(("pairs", "counts", "scores"), columns, strict=True))


def _find_pair_positions(shard: TokenShard, is_left: tf.Array, is_right: tf.Array) -> tf.Array:
    """Return the positions of the `is_left` words that are followed in their row by a different `is_right` word."""
    words, offsets = shard
    is_pair_end = np.zeros(len(words) + 1, bool)
    is_pair_end[1:-1] = is_left.take(words[:-1]) & is_right.take(words[1:]) & (words[:-1] != words[1:])
    is_pair_end[offsets] = False
    return np.flatnonzero(is_pair_end[1:])


def _get_pair_keys(words: tf.Array, positions: tf.Array) -> tf.Array:
    return words[positions].astype(np.int64) << 32 | words[positions + 1]


def _count_pairs(shard: TokenShard, is_left: tf.Array, is_right: tf.Array) -> tuple[tf.Array, tf.Array]:
    return np.unique(_get_pair_keys(shard[0], _find_pair_positions(shard, is_left, is_right)), return_counts=True)


def _merge_pair_counts(parts: list[tuple[tf.Array, tf.Array]]) -> tuple[tf.Array, tf.Array]:
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(keys, kind="stable")  # the stable sort merges the sorted runs
    keys = keys[order]
    run_starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[run_starts], np.add.reduceat(counts[order], run_starts)


def _join_pairs(tokens: tf.Tokens, table: PhraseTable, table_vocabulary: tf.Strings, ctx: tf.Context) -> tf.Tokens:
    """Join the pairs of `table`, whose keys index `table_vocabulary`. Phrases are appended to the vocabulary."""
    vocabulary = tokens.vocabulary.tolist()
    pairs, scores = table["pairs"], table["scores"]
    left, right = pairs >> 32, pairs & 0xFFFFFFFF
    if table_vocabulary is not tokens.vocabulary:
        table_indices, table_to_word = table_vocabulary.find(vocabulary), np.full(len(table_vocabulary), -1)
        table_to_word[table_indices[table_indices >= 0]] = np.flatnonzero(table_indices >= 0)
        left, right = table_to_word[left], table_to_word[right]
        present = np.flatnonzero((left >= 0) & (right >= 0))
        present = present[np.argsort(left[present] << 32 | right[present])]
        left, right, scores = left[present], right[present], scores[present]
        pairs = left << 32 | right
    if not len(pairs):
        return tokens
    index_by_word = {word: index for index, word in enumerate(vocabulary)}
    phrases = (vocabulary[a] + _SEPARATOR + vocabulary[b] for a, b in zip(left.tolist(), right.tolist(), strict=True))
    phrase_ids = np.array([index_by_word.setdefault(phrase, len(index_by_word)) for phrase in phrases], np.int32)
    is_left, is_right = (np.bincount(side, minlength=len(vocabulary)) > 0 for side in (left, right))

    words, row_lengths, joined_positions, token_offset = tf.ArrayBuilder(np.int32), [], [], 0
    shards = iter_token_shards(tokens.words, tokens.offsets)
    for shard_words, offsets, positions in ctx.map(_join_shard, shards, is_left, is_right, pairs, scores, phrase_ids):
        words.append(shard_words)
        row_lengths.append(np.diff(offsets))
        if tokens.spans is not None:
            joined_positions.append(positions + token_offset)
            token_offset += len(shard_words) + len(positions)
    return tokens.replace(
        vocabulary=tf.Strings.of(index_by_word),
        words=words.finish(),
        offsets=tf.compute_offsets(np.concatenate(row_lengths)),
        spans=None if tokens.spans is None else _join_spans(tokens.spans, np.concatenate(joined_positions)),
    )


def _join_shard(
    shard: TokenShard, is_left: tf.Array, is_right: tf.Array, pairs: tf.Array, scores: tf.Array, phrase_ids: tf.Array
) -> tuple[tf.Array, tf.Array, tf.Array]:
    """Return the shard's new words and offsets, and the original positions of the joined pairs.

    Of two overlapping pairs, the one with the higher score is joined, or the earlier one on a tie.
    """
    words, offsets = shard
    positions = _find_pair_positions(shard, is_left, is_right)
    keys = _get_pair_keys(words, positions)
    pair_indices = np.minimum(np.searchsorted(pairs, keys), len(pairs) - 1)
    is_phrase = pairs[pair_indices] == keys
    positions, pair_indices = positions[is_phrase], pair_indices[is_phrase]
    overlaps = np.flatnonzero(np.diff(positions) == 1)
    is_rejected = np.zeros(len(positions), bool)
    is_rejected[overlaps + (scores[pair_indices[overlaps]] >= scores[pair_indices[overlaps + 1]])] = True
    positions, words = positions[~is_rejected], words.copy()
    words[positions] = phrase_ids[pair_indices[~is_rejected]]
    return np.delete(words, positions + 1), offsets - np.searchsorted(positions, offsets), positions


def _join_spans(spans: tf.Array, positions: tf.Array) -> tf.Array:
    return np.column_stack([np.delete(spans[:, 0], positions + 1), np.delete(spans[:, 1], positions)])
