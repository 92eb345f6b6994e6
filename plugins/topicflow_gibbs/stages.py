"""The `lda-gibbs` and `hdp` stages. docs/gibbs.md describes the algorithms."""

import numpy as np
lazy from scipy.sparse import csr_array

import topicflow as tf
from topicflow_gibbs.options import KernelName, MaxTopicCount, ShardCount, SweepCount
from topicflow_kernels.inference import infer_topics
from topicflow_kernels.priors import (
    SMALL_CORPUS_BETA,
    AlphaOption,
    BetaOption,
    Concentration,
    is_small_corpus,
    resolve_priors,
)
from topicflow_kernels.seed_words import SeedWords, resolve_seed_words
from topicflow_kernels.validation import check_corpus, report_unused_topics
lazy from topicflow_gibbs.chain import Chain
lazy from topicflow_gibbs.hdp import HdpModel
lazy from topicflow_gibbs.lda import LdaModel
lazy from topicflow_gibbs.schedule import Schedule
lazy from topicflow_gibbs.training import train_model
lazy from topicflow_text import find_words, train_by_language

_MAX_TOPICS_NOTICE_FRACTION = 0.9


@tf.stage("lda-gibbs", apply=infer_topics, learn="lda-continue", role="model")
def train_lda(
    bow: tf.Bow,
    ctx: tf.Context,
    *,
    topics: tf.TopicCount = 20,
    alpha: AlphaOption = "auto",
    beta: BetaOption = "auto",
    sweeps: SweepCount = "auto",
    seeds: SeedWords | None = None,
    ease: bool = True,
    average: bool = True,
    kernel: KernelName = "auto",
    shards: ShardCount = "auto",
    seed: tf.Seed = 0,
) -> tf.TopicModel:
    """Latent Dirichlet allocation, trained by collapsed Gibbs sampling.

    Args:
        topics: Number of topics.
        alpha: Dirichlet prior of each topic in a document, or a list of them; `auto` learns one value per topic.
        beta: Dirichlet prior of each word in a topic, a list of them, or one list per topic; `auto` learns it.
        sweeps: Number of times each token's topic is sampled; `auto` stops when the log likelihood has converged.
        seeds: Seed words or phrases by topic name. Seeded topics come first, in this order.
        ease: Anneal from smoothed priors to the target priors and over-relax the draws, for faster convergence.
        average: Average the counts over the final samples, instead of using only the last sample.
        kernel: `dense` evaluates every topic for each token; `sparse` only the topics in which its word occurs.
        shards: Number of row shards. It limits the number of threads or workers in use.
        seed: Random seed.
    """
    _validate_bow(bow, topics, ctx)

    def train(bow: tf.Bow, ctx: tf.Context, topic_count: int) -> tf.TopicModel:
        priors = resolve_priors(alpha, beta, bow, topic_count)
        seed_words = resolve_seed_words(seeds, bow, topic_count, ctx, find_words)
        excess = csr_array((bow.counts.columns, topic_count)) if priors.beta_excess is None else priors.beta_excess
        seed_counts = csr_array((seed_words.weights, (seed_words.words, seed_words.topics)), excess.shape)
        chain = Chain(bow.counts, excess + seed_counts, kernel, shards)
        fixed_alpha = None if isinstance(priors.alpha, str) else np.full(topic_count, priors.alpha, np.float64)
        schedule = Schedule(
            sweeps,
            chain.corpus_size,
            topic_count,
            anneal=ease,
            average=average,
            learn_priors=fixed_alpha is None or priors.beta == "auto",
            initial_row_fraction=chain.corpus_size.choose_row_fraction(topic_count),
        )
        allows_merges = not excess.nnz and (fixed_alpha is None or not np.ptp(fixed_alpha))
        lda = LdaModel(schedule, topic_count, fixed_alpha, priors.beta, len(seed_words.names), allows_merges)
        model = train_model(bow, ctx, chain, lda, seed).replace(names=seed_words.names)
        report_unused_topics(model, ctx)
        return model.replace(word_counts=tf.Csr.of(model.word_counts.matrix + excess)) if excess.nnz else model

    if seeds or isinstance(alpha, list) or isinstance(beta, list):  # these refer to particular topics or words
        return train(bow, ctx, topics)
    return train_by_language(bow, ctx, topics, train)


@tf.stage("hdp", apply=infer_topics, learn="lda-continue")
def train_hdp(
    bow: tf.Bow,
    ctx: tf.Context,
    *,
    max_topics: MaxTopicCount = 200,
    alpha: tf.Prior = "auto",
    gamma: Concentration = 1.0,
    beta: tf.Prior = "auto",
    sweeps: SweepCount = "auto",
    average: bool = True,
    shards: ShardCount = "auto",
    seed: tf.Seed = 0,
) -> tf.TopicModel:
    """The hierarchical Dirichlet process: LDA with an inferred number of topics, sorted by descending size.

    Args:
        max_topics: Maximum number of topics, which is also the initial number.
        alpha: Concentration of a document's topic proportions around those of the corpus; `auto` learns it.
        gamma: Corpus-level concentration. A larger value makes new topics more probable.
        beta: Dirichlet prior of each word in a topic; `auto` learns it. A larger value gives fewer, broader topics.
        sweeps: Number of times each token's topic is sampled; `auto` stops when the log likelihood has converged.
        average: Average the counts over the final samples, instead of using only the last sample.
        shards: Number of row shards. It limits the number of threads or workers in use.
        seed: Random seed.
    """
    _validate_bow(bow, 1, ctx)
    if beta == "auto" and is_small_corpus(bow):
        beta = SMALL_CORPUS_BETA
    chain = Chain(bow.counts, csr_array((bow.counts.columns, max_topics), dtype=np.int64), "auto", shards)
    schedule = Schedule(
        sweeps, chain.corpus_size, max_topics, anneal=True, average=average, learn_priors=True, anneal_alpha=False
    )
    model = train_model(bow, ctx, chain, HdpModel(schedule, max_topics, alpha, gamma, beta), seed)
    if model.topics > _MAX_TOPICS_NOTICE_FRACTION * max_topics:
        ctx.note(f"{model.topics:,} topics were found, and max_topics is {max_topics:,}; increase it to allow more.")
    return model


def _validate_bow(bow: tf.Bow, topic_count: int, ctx: tf.Context) -> None:
    counts = bow.counts
    if counts.data.dtype.kind == "f":
        entry = int(np.argmax(counts.data % 1 != 0))
        location = f"row {counts.indptr.searchsorted(entry, 'right') - 1}, column {counts.indices[entry]}"
        raise tf.UserError(
            f"Gibbs sampling requires integer counts, but the count in {location} is {counts.data[entry]:g}; "
            "`lda-variational` accepts fractional counts as weights"
        )
    check_corpus(bow, topic_count, ctx)
