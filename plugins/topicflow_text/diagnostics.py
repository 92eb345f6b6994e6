"""Notices about removed text, empty documents, duplicates and passages."""

from collections import Counter

import numpy as np

import topicflow as tf

TOTAL_KEY = "all"
"""The key under which a counter of removed characters holds the size of the input."""


def format_percent(part: float, total: float) -> str:
    """Format `part / total` with one decimal. A small positive value is never shown as zero."""
    return "under 0.1%" if 0 < part < total / 1000 else f"{part / max(total, 1):.1%}"


def format_removed_text(removed_counts: Counter[str]) -> str:
    """Format each category of removed characters with its percentage of the input, largest first."""
    return ", ".join(
        f"{category} ({format_percent(count, removed_counts[TOTAL_KEY])})"
        for category, count in (+removed_counts).most_common()
        if category not in ("", TOTAL_KEY)
    )


def find_empty_documents(rows: tf.Rows, row_lengths: tf.Array) -> tf.Array:
    """Return the indices of the documents whose rows all have length 0."""
    return np.flatnonzero(rows.sum_by_document(row_lengths) == 0)


def report_empty_documents(ctx: tf.Context, rows: tf.Rows, documents: tf.Array, cause: str) -> None:
    """Add a notice that lists the ids of the empty `documents`, if there are any."""
    if len(documents):
        ids = tf.format_list(map(repr, rows.ids.take(documents)))
        verb = "is" if len(documents) == 1 else "are"
        ctx.note(f"{tf.format_count(len(documents), 'document')} {verb} empty {cause}: {ids}.")


def report_duplicates_and_passages(ctx: tf.Context, rows: tf.Rows) -> None:
    """Add notices with the number of duplicate documents, and of documents that were split into passages."""
    row_counts = np.diff(rows.row_offsets)
    is_duplicate = rows.original != np.arange(len(rows.ids))
    if duplicate_count := int(np.count_nonzero(is_duplicate)):
        ctx.note(f"Exact duplicates train once and keep their rows: {tf.format_count(duplicate_count, 'document')}.")
    if answer_count := len(np.unique(rows.original[is_duplicate & (row_counts > 0)])):
        ctx.note(
            f"A short text that many documents repeat trains several times: {tf.format_count(answer_count, 'text')}."
        )
    if split_count := int(np.count_nonzero(row_counts > 1)):
        passage_count = row_counts[row_counts > 1].sum()
        ctx.note(f"Long texts train as passages: {tf.format_count(split_count, 'document')} as {passage_count:,}.")
