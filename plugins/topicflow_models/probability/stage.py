"""The `probability` stage."""

from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from annotated_types import Interval, MinLen
lazy import pyarrow as pa

import topicflow as tf
from topicflow_kernels.tfidf import iter_document_counts
from topicflow_models.validation import require_integer_counts, require_prior
lazy from topicflow_evaluate import build_table
lazy from topicflow_models.probability.particle_filter import estimate_log_probability
lazy from topicflow_text import count_mapped_words, count_word_totals

DEFAULT_PARTICLES = 128
_SHARD_ENTRIES = 1 << 14
_PREVIEW_ROW_COUNT = 10


class Probabilities(tf.Artifact, tf.ExportsTables, tf.ExportsPreview, stored_name="topicflow_models.Probabilities"):
    """The probabilities of documents. Each array has shape (documents,)."""

    ids: tf.Strings
    words: tf.Array
    """The number of scored tokens."""
    new_words: tf.Array
    """The number of scored tokens that are not in the model's vocabulary."""
    log_probability: tf.Array
    """The natural logarithm of p(tokens)."""

    @property
    def perplexity(self) -> tf.Array:
        """exp(-log_probability / words), which is comparable across document lengths. NaN if `words` is 0."""
        return np.exp(-self.log_probability / np.where(self.words, self.words, np.nan))

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        columns: dict[str, Any] = {
            "id": self.ids,
            "words": self.words,
            "new_words": self.new_words,
            "log_probability": np.where(self.words, self.log_probability.round(3), np.nan),
            "perplexity": self.perplexity.round(3),
        }
        return {step: build_table(columns)}

    def get_preview_rows(self, step: str, workflow: tf.FittedWorkflow) -> list[dict[str, Any]]:
        return self.tables(step, workflow)[step].slice(0, _PREVIEW_ROW_COUNT).to_pylist()

    def format_summary(self) -> str:
        documents = tf.format_count(len(self.ids), "document")
        return f"{documents}, {self.new_words.sum():,} of {self.words.sum():,} words new"


@tf.stage("probability", aligned=False)
def score_corpus(
    model: tf.TopicModel,
    corpus: tf.Corpus,
    ctx: tf.Context,
    pipeline: tf.Pipeline,
    *,
    texts: Annotated[list[str], MinLen(1)] | None = None,
    particles: Annotated[int, Interval(ge=1, le=100_000)] = DEFAULT_PARTICLES,
    seed: tf.Seed = 0,
) -> Probabilities:
    """Estimate the probability of each document under a model, with unknown words smoothed by the prior.

    Args:
        texts: Texts to score instead of the corpus.
        particles: Number of particles. More lower the variance, and the time grows in proportion.
        seed: Random seed.
    """
    if pipeline is None:
        raise tf.UserError("scoring text needs the model's workflow; use result.then or topicflow_models.probabilities")
    require_prior(model)
    model_steps = pipeline.find_steps(tf.TopicModel)
    upstream = pipeline.get_upstream(next((name for name in model_steps if pipeline[name] is model), model_steps[-1]))
    corpus_steps = upstream.find_steps(tf.Corpus)
    source_steps = [name for name in corpus_steps if not upstream.get_upstream(name).find_steps(tf.Corpus)]
    if not source_steps:
        raise tf.UserError("`model` was not trained on text; pass counts to topicflow_models.probabilities")
    replayed = upstream.replay(dict.fromkeys(source_steps, corpus if texts is None else tf.Corpus.of(texts)))
    if (training_tokens := upstream.find_artifact(tf.Tokens)) is not None:
        bow = _count_with_unknown_words(replayed.get_artifact(tf.Tokens), training_tokens, model.vocabulary, ctx)
    else:
        bow = replayed.get_artifact(tf.Bow)
    return probabilities(model, bow, particles=particles, seed=seed, ctx=ctx)


def probabilities(
    model: tf.TopicModel,
    bow: tf.Bow,
    *,
    particles: int = DEFAULT_PARTICLES,
    seed: int = 0,
    ctx: tf.Context | None = None,
) -> Probabilities:
    """Estimate the probability of each document of a bag of words.

    Args:
        model: A model with a prior on topic shares.
        bow: Integer counts. Its words are matched to the model's vocabulary by spelling.
        particles: Number of particles.
        seed: Random seed.
        ctx: Runs the shards; by default a new context.

    Returns:
        The log probability and the token counts of each document.

    Raises:
        UserError: If `model` has no prior, `bow` has fractional counts, or `particles` exceed the available memory.
    """
    ctx = ctx or tf.Context()
    require_prior(model)
    require_integer_counts(bow)
    ctx.require_memory(8 * particles * model.topics * ctx.threads, "lower `particles`")
    model_words, counts = model.vocabulary.find(bow.vocabulary), tf.Csr.concat(iter_document_counts(bow))
    topic_totals = model.topic_totals + len(model.vocabulary) * model.beta
    parameters = model.word_counts, topic_totals, model.alpha, model.beta
    log_probabilities = tf.ArrayBuilder(np.float64)
    with ctx.progress("Scoring", len(counts), "documents") as advance:
        shards = counts.split_shards(_SHARD_ENTRIES)
        for scores in ctx.map(_score_shard, shards, model_words, *parameters, particles, seed):
            log_probabilities.append(scores)
            advance(len(scores))
    unknown_counts = counts.replace(data=counts.data * (model_words < 0)[counts.indices])
    return Probabilities(
        ids=bow.rows.ids,
        words=counts.sum_rows().astype(np.int64),
        new_words=unknown_counts.sum_rows().astype(np.int64),
        log_probability=log_probabilities.finish(),
    )


def _score_shard(
    counts: tf.Csr,
    model_words: tf.Array,
    n_wk: tf.Csr,
    topic_totals: tf.Array,
    alpha: tf.Array,
    beta: float,
    particle_count: int,
    seed: int,
) -> list[float]:
    scores = []
    for start, stop in pairwise(counts.indptr.tolist()):
        words, frequencies = model_words[counts.indices[start:stop]], counts.data[start:stop].astype(np.int64)
        order = np.lexsort((frequencies, words))  # makes the estimate independent of the batch's vocabulary order
        words, frequencies = words[order], frequencies[order]
        phi = (n_wk.take(words.clip(0)).dense() * (words >= 0)[:, None] + beta) / topic_totals
        scores.append(estimate_log_probability(phi, frequencies, alpha, particle_count, seed))
    return scores


def _count_with_unknown_words(
    tokens: tf.Tokens, training_tokens: tf.Tokens, model_vocabulary: tf.Strings, ctx: tf.Context
) -> tf.Bow:
    """Count every word of `tokens`, except those that were pruned from the model's vocabulary as too frequent."""
    training_totals = np.append(count_word_totals(training_tokens), 0)  # index -1, an unseen word, gives 0
    median_total = np.median(training_totals[training_tokens.vocabulary.find(model_vocabulary)])
    is_rare = training_totals[training_tokens.vocabulary.find(tokens.vocabulary)] <= median_total
    kept_words = np.flatnonzero((model_vocabulary.find(tokens.vocabulary) >= 0) | is_rare)
    word_to_column = np.full(len(tokens.vocabulary), -1, np.int32)
    word_to_column[kept_words] = np.arange(len(kept_words))
    counts = count_mapped_words(tokens, word_to_column, len(kept_words), ctx)
    return tf.Bow(rows=tokens.rows, vocabulary=tokens.vocabulary.take(kept_words), counts=counts)
