"""Split long documents into passages of about equal length, at sentence boundaries where possible."""

from typing import NamedTuple

import numpy as np

import topicflow as tf
from topicflow_text.batch_tokenizer import TokenizedBatch
from topicflow_text.passage_rule import PassageRule, compute_passage_spans


class Passages(NamedTuple):
    """The passages of a batch, which together cover each text."""

    text_indices: tf.Array  # each passage's text in the batch, shape (passage_count,)
    offsets: tf.Array  # into the batch's tokens, shape (passage_count + 1,)
    spans: tf.Array  # in characters, shape (passage_count, 2)


def split_passages(batch: TokenizedBatch, text_lengths: tf.Array, rule: PassageRule | None) -> Passages:
    """Split the texts of `batch` by `rule`. Every other text is one passage.

    Args:
        batch: The tokenized texts.
        text_lengths: The length of each text in characters.
        rule: None splits no text.
    """
    text_indices, offsets = np.arange(len(text_lengths)), batch.text_offsets
    starts = np.zeros(len(text_lengths), np.int64)
    if rule:
        chunks = _find_boundary_chunks(batch, rule)
        chunk_texts = np.searchsorted(offsets, batch.chunk_offsets[chunks], "right") - 1
        is_interior = (batch.chunk_offsets[chunks] > offsets[chunk_texts]) & (chunk_texts < len(text_lengths))
        chunks, chunk_texts = chunks[is_interior], chunk_texts[is_interior]
        text_indices = np.insert(text_indices, chunk_texts + 1, chunk_texts)
        offsets = np.insert(offsets, chunk_texts + 1, batch.chunk_offsets[chunks])
        starts = np.insert(starts, chunk_texts + 1, batch.scan.get_character_offsets(chunks))
    return Passages(text_indices, offsets, compute_passage_spans(starts, text_lengths[text_indices]))


def _find_boundary_chunks(batch: TokenizedBatch, rule: PassageRule) -> tf.Array:
    """Return the index of the first chunk of each passage, except for the first passage of a text."""
    _, target_offsets = rule.compute_boundaries(batch.text_offsets)
    target_chunks = np.searchsorted(batch.chunk_offsets, target_offsets.astype(np.int32), "right") - 1
    segment_offsets = batch.scan.segment_offsets
    sentence_starts = segment_offsets[np.searchsorted(segment_offsets, target_chunks, "right") - 1]
    is_near_sentence_start = target_offsets - batch.chunk_offsets[sentence_starts] < rule.passage_words / 2
    chunks = np.where(is_near_sentence_start, sentence_starts, target_chunks)
    return chunks[np.unique(batch.chunk_offsets[chunks], return_index=True)[1]]
