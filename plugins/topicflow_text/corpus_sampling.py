"""Inspect a corpus before tokenization: check document sizes, and draw a sample for fitting."""

import numpy as np

import topicflow as tf
lazy from topicflow_io import check_document_size

_SAMPLE_BYTES = 4 << 20
_EXCERPT_BYTES = 32 << 10  # sampled from each end of a long document


def check_document_sizes(corpus: tf.Corpus) -> None:
    """Raise `UserError` if a document of `corpus` exceeds the size limit."""
    if len(corpus):
        longest = int(corpus.texts.byte_lengths.argmax())
        check_document_size(f"document {corpus.ids[longest]!r}", corpus.texts.byte_lengths[longest])


def select_sample(texts: tf.Strings, hashes: tf.Array) -> tf.Array:
    """Return the indices of up to `_SAMPLE_BYTES` of distinct texts: those with the lowest `hashes`."""
    candidates = np.unique(hashes, return_index=True)[1]
    return candidates[np.cumsum(np.minimum(texts.byte_lengths[candidates], 2 * _EXCERPT_BYTES)) <= _SAMPLE_BYTES]


def decode_excerpts(texts: tf.Strings, sampled: tf.Array) -> list[str]:
    """Return the texts at the indices `sampled`, or both ends of a long one."""
    starts, stops = texts.offsets[sampled], texts.offsets[sampled + 1]
    utf8 = texts.utf8.get_verified(starts, stops).data
    return [_decode_excerpt(utf8[start:stop]) for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]


def _decode_excerpt(utf8: memoryview) -> str:
    """Decode a text, or only its first and last `_EXCERPT_BYTES` if it is longer than both together."""
    if len(utf8) <= 2 * _EXCERPT_BYTES:
        return str(utf8, "utf-8")
    return str(utf8[:_EXCERPT_BYTES], "utf-8", "ignore") + "\n" + str(utf8[-_EXCERPT_BYTES:], "utf-8", "ignore")
