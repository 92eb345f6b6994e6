"""The stages of this plugin. The kernels are imported when a stage first runs."""

from typing import Annotated, Literal

from annotated_types import Interval

import topicflow as tf
from topicflow_kernels.inference import infer_topics
from topicflow_kernels.priors import AlphaOption, BetaOption, resolve_priors
from topicflow_kernels.seed_words import SeedWords, resolve_seed_words
from topicflow_kernels.validation import check_corpus, report_unused_topics
lazy from topicflow_text import train_by_language
lazy from topicflow_variational.incremental import update_model
lazy from topicflow_variational.schedule import TrainingOptions
lazy from topicflow_variational.training import train_model


@tf.stage("lda-variational", apply=infer_topics, learn="lda-continue", role="fractional-model")
def lda_variational(
    bow: tf.Bow,
    ctx: tf.Context,
    *,
    topics: tf.TopicCount = 20,
    method: Literal["collapsed", "online", "batch"] = "collapsed",
    passes: tf.Count | Literal["auto"] = "auto",
    alpha: AlphaOption = "auto",
    beta: BetaOption = "auto",
    seeds: SeedWords | None = None,
    batch_size: tf.Count | Literal["auto"] = "auto",
    row_sweeps: tf.Count | Literal["auto"] = "auto",
    decay: Annotated[float, Interval(ge=0, le=1)] = 0.5,
    offset: Annotated[float, Interval(ge=0, le=1e9)] = 1.0,
    seed: tf.Seed = 0,
) -> tf.TopicModel:
    """Train LDA by variational inference, in memory proportional to vocabulary size x topic count.

    Args:
        topics: The number of topics.
        method: `collapsed` converges fastest and gives the best topics. `online` is the method of gensim and
            scikit-learn, and `batch` that of LDA-C, whose likelihood bound never decreases.
        passes: The number of passes over the corpus. `auto` stops when the log likelihood converges.
        alpha: The prior weight of each topic in a document: one value, or one per topic. `auto` learns the latter.
        beta: The prior weight of each word in a topic: one value, one per word, or a topics x words matrix. `auto`
            learns one value.
        seeds: Seed words by topic name. Seeded topics come first, in this order.
        batch_size: The number of rows per update for `collapsed` and `online`. `auto` suits up to a few machines; a
            large cluster needs a larger value.
        row_sweeps: An upper limit on the sweeps over a row in one pass.
        decay: For `online`, the step size of update t is (offset + t) ^ -decay.
        offset: See `decay`. A larger value makes the first steps smaller.
        seed: The random seed of the initialization and the minibatches.
    """
    check_corpus(bow, topics, ctx)
    if method != "online" and (decay, offset) != (TrainingOptions.decay, TrainingOptions.offset):
        raise tf.UserError(f"decay and offset apply only to method: online, but method is {method}")

    def train(part: tf.Bow, part_ctx: tf.Context, topic_count: int) -> tf.TopicModel:
        priors = resolve_priors(alpha, beta, part, topic_count)
        options = TrainingOptions(
            topic_count, method, passes, priors.alpha, priors.beta, batch_size, seed, row_sweeps, decay, offset
        )
        seed_counts = resolve_seed_words(seeds, part, topic_count, part_ctx)
        return train_model(part, part_ctx, options, seed_counts, priors.beta_excess)

    is_symmetric = not (seeds or isinstance(alpha, list) or isinstance(beta, list))
    model = train_by_language(bow, ctx, topics, train) if is_symmetric else train(bow, ctx, topics)
    report_unused_topics(model, ctx)
    return model


def _infer_with_updated_model(
    updated_model: tf.TopicModel, _: tf.TopicModel, bow: tf.Bow, ctx: tf.Context
) -> tf.TopicModel:
    return infer_topics(updated_model, bow, ctx)


@tf.stage("lda-continue", apply=_infer_with_updated_model, aligned=False, learn="lda-continue")
def lda_continue(model: tf.TopicModel, bow: tf.Bow, ctx: tf.Context, *, passes: tf.Count = 8) -> tf.TopicModel:
    """Update the topics of any LDA model with new documents, and keep the topic numbers.

    The counts contain only the new documents. Their vocabulary is the model's, followed by any new words.

    Args:
        passes: The number of passes over the new documents.
    """
    return update_model(model, bow, ctx, passes)
