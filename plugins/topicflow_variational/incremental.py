"""Incremental training on new documents, without access to the earlier ones.

The model's counts act as the prior (Broderick et al. 2013, "Streaming variational Bayes"), so all documents have
equal weight regardless of their order. Only words that occur in the new documents are updated.
"""

from dataclasses import replace

import numpy as np

import topicflow as tf
from topicflow_kernels.cvb0 import pad_to_lanes
from topicflow_kernels.inference import infer_topic_counts
from topicflow_variational.coordinator import start_coordinator
from topicflow_variational.e_step import ConvergenceCriteria
from topicflow_variational.minibatches import Minibatch
from topicflow_variational.state import CorpusStatistics, VariationalState

_COVARIATE_METHODS = "get_document_priors", "predict_words"
_CRITERIA = ConvergenceCriteria(max_sweeps=6, tolerance=0.0)


def update_model(model: tf.TopicModel, bow: tf.Bow, ctx: tf.Context, pass_count: int) -> tf.TopicModel:
    """Return `model` with the expected counts of `bow` added, and with the rows of `bow` in place of its own.

    Args:
        model: A trained LDA model.
        bow: The new documents. Its vocabulary is the model's, followed by any new words.
        ctx: Supplies the workers.
        pass_count: The number of passes over `bow`.

    Raises:
        UserError: If `model` depends on metadata, or the vocabulary of `bow` does not start with that of `model`.
    """
    if any(getattr(type(model), name) is not getattr(tf.TopicModel, name) for name in _COVARIATE_METHODS):
        raise tf.UserError(f"lda-continue needs an LDA model, but {type(model).__name__} depends on metadata; refit it")
    old_size, new_size = len(model.vocabulary), len(bow.vocabulary)
    if new_size < old_size or not bow.vocabulary.take(np.arange(old_size)).equals(model.vocabulary):
        raise tf.UserError("the vocabulary of bow must be the model's, followed by any new words")
    word_counts = model.word_counts.replace(indptr=np.pad(model.word_counts.indptr, (0, new_size - old_size), "edge"))
    if len(bow.counts.data):
        added_counts = _estimate_added_counts(model, word_counts, bow.counts, ctx, pass_count)
        word_counts = tf.Csr.of((word_counts.matrix + added_counts.matrix).astype(np.float32))
    model = model.replace(rows=bow.rows, vocabulary=bow.vocabulary, word_counts=word_counts, assignments=None)
    return model.replace(row_counts=infer_topic_counts(model, bow.counts, ctx))


def _estimate_added_counts(
    model: tf.TopicModel, word_counts: tf.Csr, counts: tf.Csr, ctx: tf.Context, pass_count: int
) -> tf.Csr:
    """Return the expected counts of the new rows, of shape (words, topics), with `word_counts` as their prior."""
    is_used = counts.sum_columns() > 0
    used_offsets, prior = np.cumsum(is_used, dtype=np.int32), word_counts.take(np.flatnonzero(is_used))
    counts = counts.replace(indices=used_offsets[counts.indices] - 1, columns=len(prior))
    corpus_statistics = replace(
        CorpusStatistics.of(counts, prior), pseudo_totals=model.topic_totals, vocabulary_size=len(is_used)
    )
    beta, key = max(model.beta, tf.MIN_PRIOR), np.uint64(0)
    with start_coordinator(counts, corpus_statistics, 1, ctx) as coordinator:
        # A new word starts equally probable in every topic, so the words that co-occur with it determine its topic.
        new_word_totals = corpus_statistics.word_totals * (np.diff(prior.indptr) == 0)
        coordinator.update_state(
            VariationalState.initialize_counts, new_word_totals, pad_to_lanes(model.trained_shares), 0.0, key
        )
        for _ in range(pass_count):
            coordinator.run_e_step(Minibatch(key, 0, 1, True, _CRITERIA, model.alpha, beta))
            coordinator.run_m_step(1.0, 1)
        added_counts = tf.Csr.concat(coordinator.query_state(VariationalState.export_word_counts, beta))
    return added_counts.replace(indptr=added_counts.indptr[np.append(0, used_offsets)])
