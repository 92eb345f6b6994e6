"""Topic inference for new text, for the LDA model of any trainer. Importing this module does not load Numba.

A row's result depends only on its words and the model: not on other rows, the thread count or a seed.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.sparse import coo_array

import topicflow as tf
lazy from topicflow_kernels.cvb0 import fit_rows, prune_small_counts

MAX_SWEEPS = 50
TOLERANCE = 0.05  # a row has converged when a sweep changes its topic shares by at most this, in L1 norm
PRUNE_THRESHOLD = 0.01

_MAX_BATCH_CELLS = 1 << 22  # rows x topics per batch; bounds memory
_ENTRIES_PER_ROW = 32  # entries that cost as much as one row; bounds the latency of Ctrl-C
_MIN_CELLS_PER_THREAD = 1 << 17  # smaller workloads do not amortize the cost of a thread


def infer_topics(model: tf.TopicModel, bow: tf.Bow, ctx: tf.Context, *, max_sweeps: int = MAX_SWEEPS) -> tf.TopicModel:
    """Return `model` with the rows of `bow` in place of its own. An LDA trainer can pass this function as `apply=`.

    Args:
        model: The trained model.
        bow: The counts. A vocabulary that differs from the model's is matched to it by word.
        ctx: Supplies the workers, and receives a note about unknown words.
        max_sweeps: The maximum number of sweeps per row.

    Returns:
        A model whose `row_counts` has shape (rows of `bow`, topics). Its `assignments`, the most probable topic of each
        token, is computed on first access, and is None for fractional counts or a different vocabulary.

    Raises:
        UserError: If `bow` and `model` have no word in common.
    """
    counts = align_counts(model, bow, ctx)
    row_counts = infer_topic_counts(model, counts, ctx, max_sweeps)
    has_tokens = counts is bow.counts and counts.data.dtype.kind != "f"
    loaders: dict[str, Any] = {name: partial(getattr, model, name) for name in model.get_stored_field_names()}
    loaders["rows"], loaders["row_counts"] = lambda: bow.rows, lambda: row_counts
    loaders["assignments"] = lambda: _compute_assignments(model, counts, max_sweeps) if has_tokens else None
    return type(model).from_loaders(loaders)


def word_topic_probabilities(model: tf.TopicModel, bow: tf.Bow, max_sweeps: int = MAX_SWEEPS) -> tf.Array:
    """Return the topic probabilities of each word in the context of its row.

    Args:
        model: The trained model.
        bow: Counts that use the model's vocabulary.
        max_sweeps: The maximum number of sweeps per row.

    Returns:
        An array of shape (entries, topics), whose row i belongs to word `bow.counts.indices[i]`.

    Raises:
        UserError: If the vocabularies of `bow` and `model` differ.
    """
    if not bow.vocabulary.equals(model.vocabulary):
        raise tf.UserError("bow and model have different vocabularies; count the text with the model's vocabulary")
    return np.concatenate(list(_iter_probabilities(model, bow.counts, max_sweeps)))


def infer_topic_counts(model: tf.TopicModel, counts: tf.Csr, ctx: tf.Context, max_sweeps: int = MAX_SWEEPS) -> tf.Csr:
    """Return the expected topic counts of each row.

    Args:
        model: The trained model.
        counts: Counts of shape (rows, the model's words).
        ctx: Supplies the workers.
        max_sweeps: The maximum number of sweeps per row.

    Returns:
        A float32 matrix of shape (rows, topics).
    """
    batches = _split_batches(counts, model.topics, ctx.threads)
    if len(batches) == 1:
        return _infer_batch(batches[0], *_get_model_parameters(model), max_sweeps)
    return tf.Csr.concat(ctx.map(_infer_batch, batches, *_get_model_parameters(model), max_sweeps))


def align_counts(model: tf.Model, bow: tf.Bow, ctx: tf.Context) -> tf.Csr:
    """Return the counts of `bow` with the model's words as columns.

    Args:
        model: Supplies the vocabulary.
        bow: Counts with any vocabulary.
        ctx: Receives a note that lists the words that the model lacks, which are dropped.

    Returns:
        A matrix of shape (rows, the model's words): `bow.counts` itself if the vocabularies are equal.

    Raises:
        UserError: If `bow` and `model` have no word in common.
    """
    if bow.vocabulary.equals(model.vocabulary):
        return bow.counts
    word_indices = model.vocabulary.find(bow.vocabulary)
    unknown_words = np.flatnonzero(word_indices < 0)
    if len(unknown_words) == len(word_indices):
        raise tf.UserError("bow and model share no word; count the text with the model's vocabulary")
    if len(unknown_words):
        ctx.note(f"Words that the model lacks were left out: {tf.format_list(bow.vocabulary.take(unknown_words))}.")
    return tf.Csr.concat(
        _remap_columns(batch, word_indices, len(model.vocabulary)) for batch in bow.counts.split_shards()
    )


def _remap_columns(counts: tf.Csr, word_indices: tf.Array, column_count: int) -> tf.Csr:
    words = word_indices[counts.indices]
    is_known = words >= 0
    return tf.Csr.of(
        coo_array(
            (counts.data[is_known], (counts.get_entry_rows()[is_known], words[is_known])), (len(counts), column_count)
        )
    )


def _split_batches(
    counts: tf.Csr, topic_count: int, thread_count: int = 1, entries_per_row: int = _ENTRIES_PER_ROW
) -> list[tf.Csr]:
    """Split `counts` into batches of equal cost, with the same number of batches for each thread."""
    cumulative_work = counts.indptr // entries_per_row + np.arange(len(counts) + 1)
    cell_count = int(cumulative_work[-1]) * topic_count
    thread_count = max(1, min(thread_count, cell_count // _MIN_CELLS_PER_THREAD))
    batch_count = max(1, -(-cell_count // (_MAX_BATCH_CELLS * thread_count))) * thread_count
    return [
        counts.slice(*bounds)
        for bounds in tf.compute_shard_bounds(cumulative_work, int(cumulative_work[-1]) // batch_count + 1)
    ]


def _get_model_parameters(model: tf.TopicModel) -> tuple[tf.Csr, tf.Array, tf.Array, float]:
    """Return the word counts, smoothed topic totals, alpha and beta: all that a worker needs of `model`."""
    beta = max(model.beta, tf.MIN_PRIOR)
    return model.word_counts, model.topic_totals + len(model.vocabulary) * beta, model.alpha, beta


def _infer_batch(
    rows: tf.Csr, word_counts: tf.Csr, totals: tf.Array, alpha: tf.Array, beta: float, max_sweeps: int
) -> tf.Csr:
    counts = fit_rows(rows, word_counts, totals, alpha, beta, (max_sweeps, TOLERANCE))
    return prune_small_counts(counts, len(alpha), PRUNE_THRESHOLD)


def _iter_probabilities(model: tf.TopicModel, counts: tf.Csr, max_sweeps: int) -> Iterator[tf.Array]:
    for rows in _split_batches(counts, model.topics, entries_per_row=1):
        yield fit_rows(rows, *_get_model_parameters(model), (max_sweeps, TOLERANCE), per_entry=True)[:, : model.topics]


def _compute_assignments(model: tf.TopicModel, counts: tf.Csr, max_sweeps: int) -> tf.Array:
    top_topics = tf.concatenate(
        (batch.argmax(1) for batch in _iter_probabilities(model, counts, max_sweeps)), np.uint16
    )
    return np.repeat(top_topics, counts.data)
