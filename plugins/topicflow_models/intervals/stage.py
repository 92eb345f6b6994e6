"""The `credible-intervals` stage."""

from collections.abc import Iterator
from math import ceil
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Interval
lazy import pyarrow as pa

import topicflow as tf
from topicflow_kernels.inference import infer_topics
from topicflow_models.validation import require_integer_counts, require_prior
lazy from topicflow_evaluate import build_table
lazy from topicflow_models.intervals.exact_gibbs import GibbsChain

CHAIN_COUNT = 2
_BURN_IN_ROUNDS = 20  # a round is `spacing` sweeps
_MIN_EXPORTED_UPPER_BOUND = 0.05
_SHARD_CELLS = 1 << 21
_TRAINING_BOW_HINT = "pass the bow that the model was trained on"


class Intervals(tf.Artifact, tf.ExportsTables, stored_name="topicflow_models.Intervals"):
    """Equal-tailed credible intervals. The last axis of `doc_topic` and `topic_word` is (lower, upper)."""

    ids: tf.Strings
    vocabulary: tf.Strings
    level: float
    doc_topic: tf.Array
    """Shape (documents, topics, 2)."""
    words: tf.Array
    """Shape (entries,): the vocabulary indices of the top words, ordered by topic and then by rank."""
    word_topics: tf.Array
    """Shape (entries,): the topic of each entry of `words`."""
    topic_word: tf.Array
    """Shape (entries, 2)."""

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        model_step = workflow.steps[step].inputs["model"]
        model, names = workflow[model_step], tf.Strings.of(workflow.get_topic_names(model_step).names)
        documents, topics = np.nonzero(self.doc_topic[..., 1] >= _MIN_EXPORTED_UPPER_BOUND)
        document_columns: dict[str, Any] = {
            "id": self.ids.take(documents),
            "topic": topics,
            "name": names.take(topics),
            **_build_interval_columns("share", model.doc_topic[documents, topics], self.doc_topic[documents, topics]),
        }
        word_columns: dict[str, Any] = {
            "topic": self.word_topics,
            "name": names.take(self.word_topics),
            "word": self.vocabulary.take(self.words),
            **_build_interval_columns("probability", model.topic_word[self.word_topics, self.words], self.topic_word),
        }
        return {f"{step}_documents": build_table(document_columns), f"{step}_words": build_table(word_columns)}

    def get_alignment(self) -> dict[str, tf.Strings]:
        return {"documents": self.ids, "vocabulary": self.vocabulary}

    def format_summary(self) -> str:
        documents, words = tf.format_count(len(self.ids), "document"), tf.format_count(len(self.words), "word")
        return f"{100 * self.level:g}% intervals for {documents} and {words}"


def _build_interval_columns(name: str, estimates: tf.Array, bounds: tf.Array) -> dict[str, tf.Array]:
    return {name: estimates.round(6), "lower": bounds[:, 0].round(6), "upper": bounds[:, 1].round(6)}


class _PosteriorSamples(NamedTuple):
    row_counts: list[tf.Csr]
    """For each sample, shape (rows, topics)."""
    n_wk: tf.Array
    """Shape (samples, entries): the count of each top word in its topic."""
    n_k: tf.Array
    """Shape (samples, entries): the total count of that topic."""


@tf.stage("credible-intervals")
def compute_credible_intervals(
    model: tf.TopicModel,
    bow: tf.Bow,
    ctx: tf.Context,
    *,
    level: Annotated[float, Interval(gt=0, lt=1)] = 0.9,
    words: tf.Count = 10,
    samples: Annotated[int, Interval(ge=10, le=100_000)] = 100,
    spacing: tf.Count = 3,
    seed: tf.Seed = 0,
) -> Intervals:
    """Compute credible intervals for each document's topic shares and each topic's top word probabilities.

    Args:
        level: Posterior probability that an interval contains the true value.
        words: Number of top words per topic that get an interval.
        samples: Number of posterior samples. More lower the variance of the bounds.
        spacing: Number of Gibbs sweeps between samples.
        seed: Random seed.
    """
    require_prior(model)
    require_integer_counts(bow)
    if samples < (min_samples := ceil(round(2 / (1 - level), 6)) - 1):
        raise tf.UserError(f"`level` {level} needs at least {min_samples:,} samples, but `samples` is {samples:,}")
    if len(model.rows) != len(bow.rows):
        raise tf.UserError(
            f"`bow` has {len(bow.rows):,} rows, but `model` has {len(model.rows):,}; {_TRAINING_BOW_HINT}"
        )
    if not len(bow.counts.data):
        raise tf.UserError(f"`bow` has no tokens; {_TRAINING_BOW_HINT}")
    token_count = int(bow.counts.data.sum(dtype=np.int64))
    chain_bytes = 12 * token_count + 4 * CHAIN_COUNT * (model.topics + 16) * len(model.vocabulary)
    sample_bytes = 32 * model.topics * min(words, len(model.vocabulary)) + 24 * len(bow.rows)
    ctx.require_memory(chain_bytes + samples * sample_bytes, "use fewer topics, `words` or `samples`")
    top_words = tf.rank_words(model, words)
    posterior = _sample_posterior(model, bow, top_words, samples, spacing, seed, ctx)
    quantiles = (1 - level) / 2, (1 + level) / 2
    return Intervals(
        ids=model.rows.ids,
        vocabulary=model.vocabulary,
        level=level,
        doc_topic=_compute_share_bounds(model, posterior.row_counts, quantiles, seed, ctx),
        words=top_words.items,
        word_topics=top_words.topics,
        topic_word=_compute_word_bounds(model, posterior.n_wk, posterior.n_k, quantiles, seed),
    )


def _sample_posterior(
    model: tf.TopicModel,
    bow: tf.Bow,
    top_words: tf.Ranking,
    sample_count: int,
    spacing: int,
    seed: int,
    ctx: tf.Context,
) -> _PosteriorSamples:
    z = model.assignments if model.assignments is not None else infer_topics(model, bow, ctx).assignments
    offsets = tf.compute_offsets(bow.counts.sum_rows().astype(np.int64))
    words = np.repeat(bow.counts.indices, bow.counts.data)
    if z is None or len(z) != len(words):
        raise tf.UserError(f"the {len(words):,} tokens of `bow` do not match those of `model`; {_TRAINING_BOW_HINT}")
    chains = [GibbsChain(model, offsets, words, z, f"{seed} {index}") for index in range(CHAIN_COUNT)]
    rounds = range(-_BURN_IN_ROUNDS, ceil(sample_count / CHAIN_COUNT))
    n_wk, n_k = [], []

    def iter_row_counts() -> Iterator[tf.Csr]:
        with tf.Context(ctx.threads).crew(chains) as pool, ctx.progress("Sampling", len(rounds), "rounds") as advance:
            for round_index in rounds:
                for batches in zip(*(chain.iter_batches(spacing) for chain in chains), strict=True):
                    pool.map(GibbsChain.sample_batch, batches)
                if round_index >= 0:
                    for chain in chains:
                        n_wk.append(chain.state.n_wk[top_words.items, top_words.topics])
                        n_k.append(chain.state.n_k[top_words.topics])
                        yield chain.count_row_topics()
                advance(1)

    stacked, row_count = tf.Csr.concat(iter_row_counts()), len(bow.rows)  # one matrix, which can spill to disk
    row_counts = [stacked.slice(start, start + row_count) for start in range(0, len(stacked), row_count)]
    return _PosteriorSamples(row_counts, np.array(n_wk), np.array(n_k))


def _compute_share_bounds(
    model: tf.TopicModel, row_counts: list[tf.Csr], quantiles: tuple[float, float], seed: int, ctx: tf.Context
) -> tf.Array:
    """Return bounds of shape (documents, topics, 2) from theta_d | z ~ Dirichlet(n_d + alpha)."""
    samples = [model.replace(row_counts=counts) for counts in row_counts]
    document_count, shard_size = len(model.rows.ids), max(1, _SHARD_CELLS // (len(samples) * model.topics))

    def compute_shard(start: int) -> tf.Array:
        documents = np.arange(start, min(start + shard_size, document_count))
        concentrations = np.stack([sample.get_document_counts(documents) for sample in samples]) + model.alpha
        theta = tf.normalize_rows(np.random.default_rng([seed, 0, start]).standard_gamma(concentrations))
        return _compute_quantiles(theta, quantiles)

    return tf.concatenate(tf.Context(ctx.threads).map(compute_shard, range(0, document_count, shard_size)), np.float64)


def _compute_word_bounds(
    model: tf.TopicModel, n_wk: tf.Array, n_k: tf.Array, quantiles: tuple[float, float], seed: int
) -> tf.Array:
    """Return bounds of shape (entries, 2) from phi_kw | z ~ Beta(n_wk + beta, n_k - n_wk + (V - 1) beta)."""
    beta, other_word_count = max(model.beta, tf.MIN_PRIOR), max(len(model.vocabulary) - 1, tf.MIN_PRIOR)
    phi = np.random.default_rng([seed, 1]).beta(n_wk + beta, n_k - n_wk + other_word_count * beta)
    return _compute_quantiles(phi, quantiles)


def _compute_quantiles(draws: tf.Array, quantiles: tuple[float, float]) -> tf.Array:
    """Use Weibull's estimator, for which a further draw lies between the bounds with the nominal probability."""
    return np.moveaxis(np.quantile(draws, quantiles, 0, method="weibull"), 0, -1)
