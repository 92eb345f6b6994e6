"""Splitting a topic by fitting a small model to the tokens that belong to it."""

import numpy as np
from scipy.sparse import hstack

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.bow import Bow
from topicflow.artifacts.models import MIN_PRIOR, TopicModel, normalize_rows
from topicflow.artifacts.sparse import Csr
from topicflow.engine.pipeline import JobRunner
from topicflow.errors import UserError


def split_topics(
    model: TopicModel, members: list[int], part_count: int, bow: Bow, runner: JobRunner, seed: int
) -> TopicModel:
    """Divide the tokens of the topics `members`, which count as one, into `part_count` parts.

    Each member keeps its share of the first part. Its shares of the other parts are appended as topics, part by part.
    The parts of a member sum to it exactly, so merging them restores `model`.

    Args:
        model: The model to split.
        members: The topics to divide.
        part_count: The number of parts.
        bow: The counts of the documents of `model`.
        runner: Runs the default trainer.
        seed: The random seed.
    """
    if not (
        bow.rows.ids.equals(model.rows.ids)
        and len(bow.rows) == len(model.rows)
        and bow.vocabulary.equals(model.vocabulary)
    ):
        raise UserError("a topic can be split only if the result has the counts that its model was trained on")
    counts = _sample_topic_tokens(model, members, bow.counts, np.random.default_rng(seed))
    if len(rows := np.flatnonzero(np.diff(counts.indptr))) < part_count:
        raise UserError(f"the topic occurs in {len(rows)} passages, which is too few for {part_count} parts")
    trainer = runner.registry.get_default_stage("model").name
    topic_bow = Bow.of(counts.take(rows).matrix, model.vocabulary)
    parts = runner.without_cache().create_context().run(trainer, topic_bow, topics=part_count, seed=seed)
    shares = np.maximum(parts.trained_shares, MIN_PRIOR)
    word_fractions = normalize_rows(parts.word_counts.dense() + parts.beta * shares)
    row_fractions = np.tile(shares, (len(model.rows), 1))
    row_fractions[rows] = normalize_rows(parts.row_counts.dense() + MIN_PRIOR)
    weights = _split_columns(Csr.of(np.eye(model.topics)), members, np.tile(shares, (model.topics, 1))).dense()
    return model.combine_topics(weights).replace(
        word_counts=_split_columns(model.word_counts, members, word_fractions),
        row_counts=_split_columns(model.row_counts, members, row_fractions),
        names=model.names,
    )


def _sample_topic_tokens(model: TopicModel, members: list[int], counts: Csr, generator: np.random.Generator) -> Csr:
    """Return rows x words: a draw of the tokens of `members`, with p(k) proportional to n[r, k] phi[k, w]."""
    normalizers = model.topic_totals + len(model.vocabulary) * max(model.beta, MIN_PRIOR)
    is_member, drawn, start = np.isin(np.arange(model.topics), members), [], 0
    for shard in counts.split_shards(max(1, (1 << 22) // model.topics)):
        row_weights = model.row_counts.slice(start, start := start + len(shard)).dense() / normalizers
        weights = row_weights[shard.get_entry_rows()] * (model.word_counts.take(shard.indices).dense() + model.beta)
        probabilities = weights[:, is_member].sum(1) / np.maximum(weights.sum(1), np.finfo(float).tiny)
        data = generator.binomial(np.ceil(shard.data).astype(np.int64), probabilities.clip(0, 1)).astype(np.int32)
        drawn.append(Csr.of(shard.replace(data=data).matrix))
    return Csr.concat(drawn)


def _split_columns(counts: Csr, members: list[int], fractions: Array) -> Csr:
    """Scale the columns `members` by `fractions[:, 0]`, and append them scaled by each other column of `fractions`."""
    matrix = counts.matrix.astype(np.float32)
    is_member = np.isin(counts.indices, members)
    first = counts.replace(data=np.where(is_member, counts.data * fractions[counts.get_entry_rows(), 0], counts.data))
    others = [matrix[:, members].multiply(fraction[:, None]) for fraction in fractions.T[1:]]
    return Csr.of(hstack([first.matrix, *others], format="csr", dtype=np.float32))
