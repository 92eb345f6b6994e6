"""The stages `dmr`, `stm` and `dtm`. docs/covariates.md describes the models."""

from typing import Annotated, Literal

from annotated_types import Interval, MinLen

import topicflow as tf
from topicflow_covariates.groups import MAX_GROUPS, Groups, Periods
from topicflow_covariates.inference import infer_documents
from topicflow_covariates.model import CovariateModel
from topicflow_kernels.validation import check_corpus, report_unused_topics
lazy from topicflow_covariates.training import TrainingOptions, train_model

DEFAULT_PASSES = 12


@tf.stage("dmr", apply=infer_documents)
def train_dmr(
    bow: tf.Bow,
    corpus: tf.Corpus,
    ctx: tf.Context,
    *,
    formula: Annotated[str, MinLen(1)],
    topics: tf.TopicCount = 20,
    beta: tf.Prior = "auto",
    initial_passes: tf.Count | Literal["auto"] = "auto",
    passes: tf.Count = DEFAULT_PASSES,
    seed: tf.Seed = 0,
) -> CovariateModel:
    """Dirichlet-multinomial regression: LDA in which a document's metadata determines its prior.

    Args:
        formula: The covariates, as the right side of an R-style formula, such as `party + bs(year, df=5)`.
        topics: The number of topics.
        beta: The prior weight of each word in a topic. `auto` learns it.
        initial_passes: The `passes` of the `lda-variational` fit from which training starts.
        passes: The number of EM passes with the covariates.
        seed: The random seed.
    """
    return _train(bow, corpus, ctx, TrainingOptions(topics, formula, None, False, initial_passes, passes, beta, seed))


@tf.stage("stm", apply=infer_documents)
def train_stm(
    bow: tf.Bow,
    ctx: tf.Context,
    corpus: tf.Corpus | None = None,
    *,
    formula: str | None = None,
    content: str | None = None,
    topics: tf.TopicCount = 20,
    beta: tf.Prior = "auto",
    initial_passes: tf.Count | Literal["auto"] = "auto",
    passes: tf.Count = DEFAULT_PASSES,
    seed: tf.Seed = 0,
) -> CovariateModel:
    """The structural topic model: correlated topics whose prevalence and wording depend on metadata.

    Without `formula` and `content`, it is the correlated topic model.

    Args:
        formula: The prevalence covariates, as the right side of an R-style formula, such as `party + s(year)`.
        content: A column whose levels each get their own wording of every topic.
        topics: The number of topics.
        beta: The prior weight of each word in a topic. `auto` learns it.
        initial_passes: The `passes` of the `lda-variational` fit from which training starts.
        passes: The number of EM passes with the covariates.
        seed: The random seed.
    """
    table = None if corpus is None else corpus.metadata
    groups = Groups.from_levels(table, content.strip("~ ")) if content else None
    return _train(bow, corpus, ctx, TrainingOptions(topics, formula, groups, True, initial_passes, passes, beta, seed))


@tf.stage("dtm", apply=infer_documents)
def train_dtm(
    bow: tf.Bow,
    corpus: tf.Corpus,
    ctx: tf.Context,
    *,
    time: str,
    periods: Annotated[int, Interval(ge=2, le=MAX_GROUPS)] | Literal["auto"] = "auto",
    formula: str = "C(period)",
    topics: tf.TopicCount = 20,
    beta: tf.Prior = "auto",
    initial_passes: tf.Count | Literal["auto"] = "auto",
    passes: tf.Count = DEFAULT_PASSES,
    seed: tf.Seed = 0,
) -> CovariateModel:
    """The dynamic topic model: each topic's word probabilities follow a random walk over time.

    Args:
        time: A column of numbers or dates.
        periods: The largest number of periods. With more distinct times than that, periods are intervals of equal
            length. `auto` makes at most 30, of a round length such as a month or a decade.
        formula: The covariates of the documents' Dirichlet prior. `period` is the index of a document's period.
        topics: The number of topics.
        beta: The prior weight of each word in a topic. `auto` learns it.
        initial_passes: The `passes` of the `lda-variational` fit from which training starts.
        passes: The number of EM passes with the covariates.
        seed: The random seed.
    """
    groups = Periods.from_times(corpus.metadata, time, periods)
    return _train(bow, corpus, ctx, TrainingOptions(topics, formula, groups, False, initial_passes, passes, beta, seed))


def _train(bow: tf.Bow, corpus: tf.Corpus | None, ctx: tf.Context, options: TrainingOptions) -> CovariateModel:
    check_corpus(bow, options.topics, ctx)
    model = train_model(bow, None if corpus is None else corpus.metadata, ctx, options)
    report_unused_topics(model, ctx)
    return model
