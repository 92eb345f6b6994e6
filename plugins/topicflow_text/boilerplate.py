"""Detect lines and sentences that many documents repeat verbatim, such as signatures, disclaimers and footers."""

import numpy as np
from numpy.typing import NDArray

lazy from topicflow_text.scanner import Segments, is_in_sorted

_MIN_REPEATED_DOCUMENTS = 4
_MIN_UBIQUITOUS_DOCUMENTS = 10
_MIN_UBIQUITOUS_FRACTION = 0.1
# Sizes count the bytes of words. The minimums exclude short sentences that authors repeat by chance.
_MIN_RUN_BYTES = 50
_MIN_UBIQUITOUS_BYTES = 12
_MIN_REMAINING_BYTES = 20
# Above this fraction of repeated text, a corpus is template-generated and the repeated segments are its content.
_MAX_REPEATED_FRACTION = 2 / 3
_MAX_REPRINT_OWN_FRACTION = 1 / 3


def fit_boilerplate(segments: Segments) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Return the sorted hashes of the repeated segments, and those of the subset that is ubiquitous."""
    text_count = len(segments.text_offsets) - 1
    order = np.argsort(segments.hashes, kind="stable")
    hashes, text_indices, sizes = segments.hashes[order], _get_text_indices(segments)[order], segments.sizes[order]
    is_first_in_text = _mark_run_starts(hashes, text_indices)
    hashes, first_indices, frequencies = np.unique(hashes[is_first_in_text], return_index=True, return_counts=True)
    sizes = sizes[is_first_in_text][first_indices]
    is_repeated = frequencies >= _MIN_REPEATED_DOCUMENTS
    total_sizes = frequencies * sizes
    if total_sizes[is_repeated].sum() > _MAX_REPEATED_FRACTION * total_sizes.sum():
        is_repeated &= frequencies > text_count / 2
    min_frequency = max(_MIN_UBIQUITOUS_DOCUMENTS, _MIN_UBIQUITOUS_FRACTION * text_count)
    is_ubiquitous = (frequencies >= min_frequency) & (sizes >= _MIN_UBIQUITOUS_BYTES)
    is_repeated[is_repeated] = ~_find_reprints(segments, hashes[is_repeated], frequencies[is_repeated] >= min_frequency)
    return hashes[is_repeated], hashes[is_repeated & is_ubiquitous]


def _find_reprints(
    segments: Segments, repeated_hashes: NDArray[np.uint64], is_widespread: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return a mask of the `repeated_hashes` that belong to a reprinted story.

    A story is the bulk of the texts that contain it, whereas boilerplate accompanies texts of the usual length.
    """
    text_indices, is_repeated = _get_text_indices(segments), is_in_sorted(segments.hashes, repeated_hashes)
    if not is_repeated.any():
        return np.zeros(0, bool)
    own_sizes = np.bincount(text_indices, segments.sizes * ~is_repeated)
    own_fractions = own_sizes / np.maximum(np.bincount(text_indices, segments.sizes), 1)
    groups, texts = np.searchsorted(repeated_hashes, segments.hashes[is_repeated]), text_indices[is_repeated]

    def holds_for_most_texts(is_true: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.bincount(groups, is_true[texts]) > np.bincount(groups) / 2

    is_remnant = (own_fractions < 1 / 2) & (own_sizes < np.median(own_sizes) / 2)
    is_rare = ~is_widespread & (np.bincount(groups) <= len(own_sizes) / 2)
    return holds_for_most_texts(is_remnant) | (
        is_rare & holds_for_most_texts(own_fractions < _MAX_REPRINT_OWN_FRACTION)
    )


def find_boilerplate(
    segments: Segments, repeated_hashes: NDArray[np.uint64], ubiquitous_hashes: NDArray[np.uint64]
) -> NDArray[np.bool_]:
    """Return a mask of the segments to remove, given the result of `fit_boilerplate`.

    Nothing is removed from a text that would have fewer than `_MIN_REMAINING_BYTES` left.
    """
    text_indices, sizes = _get_text_indices(segments), segments.sizes
    is_repeated = is_in_sorted(segments.hashes, repeated_hashes)
    run_ids = np.cumsum(_mark_run_starts(is_repeated, text_indices))
    is_in_long_run = is_repeated & (np.bincount(run_ids, sizes)[run_ids] >= _MIN_RUN_BYTES)
    is_boilerplate = is_in_long_run | is_in_sorted(segments.hashes, ubiquitous_hashes)
    return is_boilerplate & (np.bincount(text_indices, sizes * ~is_boilerplate)[text_indices] >= _MIN_REMAINING_BYTES)


def _get_text_indices(segments: Segments) -> NDArray[np.int64]:
    """Return the index of the text that contains each segment."""
    return np.repeat(np.arange(len(segments.text_offsets) - 1), np.diff(segments.text_offsets))


def _mark_run_starts(values: NDArray[np.generic], text_indices: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return a mask of the elements whose value or text differs from that of the previous element."""
    is_start = np.ones(len(values), bool)
    is_start[1:] = (values[1:] != values[:-1]) | (text_indices[1:] != text_indices[:-1])
    return is_start
