"""Held-out splits, and perplexity by document completion."""

from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Gt, Le

import topicflow as tf
lazy from topicflow_kernels.inference import align_counts, infer_topics

HeldOutFraction = Annotated[float, Gt(0), Le(0.5)]

MAX_HELD_OUT_DOCUMENTS = 10_000


class DocumentSplit(NamedTuple):
    """Sorted document indices."""

    training: tf.Array
    held_out: tf.Array


class Completion(NamedTuple):
    """Held-out rows for document completion. Each appears twice, once with each half observed."""

    observed: tf.Bow
    """The counts from which theta is inferred, with each row as a document of its own."""
    scored: tf.Csr
    """The same shape: the counts that each row's theta predicts."""
    documents: tf.Array
    """Shape (rows,): the held-out document that each row comes from."""


def split_documents(bow: tf.Bow, fraction: float, seed: int, fold_index: int = 0) -> DocumentSplit:
    """Hold out a random `fraction` of the distinct documents, at most `MAX_HELD_OUT_DOCUMENTS`.

    Documents with identical counts count as one: if it is held out, its first copy is scored and none is trained on.
    The held-out sets of `fold_index` 0, 1, ... are disjoint until they have covered the corpus.

    Returns:
        The split. `held_out` is empty unless at least two distinct documents have more than one token.
    """
    rng = np.random.default_rng(seed)
    # A random projection of the counts identifies duplicates.
    projection = rng.random(bow.counts.columns)
    row_keys = [
        np.bincount(shard.get_entry_rows(), shard.data * projection[shard.indices], len(shard))
        for shard in bow.counts.split_shards()
    ]
    document_keys = bow.rows.sum_by_document(np.concatenate(row_keys))
    _, first_copies, distinct_indices = np.unique(document_keys, return_index=True, return_inverse=True)
    eligible = np.flatnonzero(bow.rows.sum_by_document(bow.counts.sum_rows())[first_copies] > 1)
    held_out_count = min(max(1, round(fraction * len(eligible))), MAX_HELD_OUT_DOCUMENTS, max(0, len(eligible) - 1))
    selected = np.roll(rng.permutation(eligible), -fold_index * held_out_count)[:held_out_count]
    return DocumentSplit(np.flatnonzero(~np.isin(distinct_indices, selected)), np.sort(first_copies[selected]))


def split_rows(bow: tf.Bow, is_known: tf.Array, seed: int) -> Completion:
    """Split each row of `bow` into two random halves, without the words for which `is_known` is false."""
    observed, scored = tf.split_for_completion(bow.counts, is_known, seed)
    documents = np.tile(bow.rows.document, 2)
    rows = tf.Rows.from_ids(bow.rows.ids.take(documents))
    return Completion(tf.Bow(rows=rows, vocabulary=bow.vocabulary, counts=observed), scored, documents)


def compute_perplexity(inferred: tf.TopicModel, scored: tf.Csr) -> float:
    """Compute perplexity by document completion (Wallach et al., 2009).

    Args:
        inferred: A model whose documents are the observed halves.
        scored: Shape (documents, vocabulary): the other halves.

    Returns:
        exp(-mean log p(w | document)) over the tokens w of `scored`, or NaN if it has none.
    """
    return float(np.exp(-tf.compute_log_likelihood(inferred, scored)))


def score_documents(model: tf.TopicModel, bow: tf.Bow, ctx: tf.Context | None = None, seed: int = 0) -> float:
    """Compute the document-completion perplexity of unseen documents, with the inference of LDA.

    Args:
        model: The model to score.
        bow: The documents. Words that do not occur in the model's training data are ignored.
        ctx: Runs the inference; by default a new context.
        seed: Random seed for splitting each row into halves.

    Returns:
        The perplexity, or NaN if no row has two known tokens.
    """
    ctx = ctx or tf.Context()
    aligned = tf.Bow(rows=bow.rows, vocabulary=model.vocabulary, counts=align_counts(model, bow, ctx))
    observed, scored, _ = split_rows(aligned, model.word_counts.sum_rows() > 0, seed)
    return compute_perplexity(infer_topics(model, observed, ctx), scored)
