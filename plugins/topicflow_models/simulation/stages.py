"""The `simulate` and `simulated-counts` stages."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Gt, Interval, Le, Len
from numpy.typing import ArrayLike
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow.csv import CSVWriter
lazy from scipy.sparse import coo_array

import topicflow as tf
from topicflow_models.simulation.generative_process import GenerativeProcess, escape_spaces, parse_topics, sample_topics
from topicflow_models.validation import require_prior

PositiveFloat = Annotated[float, Gt(0), Le(1e6)]
Size = Annotated[int, Interval(ge=1, le=100_000_000)]
TopicDefinitions = Annotated[dict[str, list[str] | dict[str, float]], Len(1, tf.MAX_TOPICS)]

_TOP_WORD_COUNT = 10


class Simulation(tf.Corpus, tf.ExportsTables, stored_name="topicflow_models.Simulation"):
    """A simulated corpus, with its generative process and its true topic shares."""

    process: GenerativeProcess
    doc_topic: tf.Array
    """theta, shape (documents, topics)."""

    @classmethod
    def concat(cls, parts: Iterable[tf.Corpus]) -> tf.Corpus:  # type: ignore[override]
        """Return a plain `Corpus`, since added documents have no ground truth."""
        return tf.Corpus.concat(parts)

    def take(self, documents: ArrayLike) -> Simulation:
        corpus, doc_topic = super().take(documents), self.doc_topic[np.asarray(documents, np.int64)]
        return self.replace(
            ids=corpus.ids,
            texts=corpus.texts,
            metadata=corpus.metadata,
            generated_ids=corpus.generated_ids,
            doc_topic=doc_topic,
        )

    def write(self, path: str | Path, documents: int | None = None, threads: int = 1) -> None:
        """Stream documents to a CSV file with the columns `id` and `text`.

        Args:
            path: The output file.
            documents: Sample this many documents from `process`; memory does not grow with their number. By default,
                write the documents of this corpus.
            threads: Number of sampling threads.
        """
        shards: Iterable[Any] = (
            self.split_shards() if documents is None else self.process.sample_documents(documents, tf.Context(threads))
        )
        schema = pa.schema({"id": pa.large_string(), "text": pa.large_string()})
        with CSVWriter(str(path), schema) as writer:
            for shard in shards:
                writer.write(pa.RecordBatch.from_arrays([shard.ids.to_arrow(), shard.texts.to_arrow()], schema=schema))

    def tables(self, step: str, workflow: tf.FittedWorkflow) -> dict[str, pa.Table]:
        process, shares = self.process, self.doc_topic.T.round(7).astype(np.float32)
        top_words = (
            np.argsort(-phi, kind="stable")[: min(_TOP_WORD_COUNT, (phi > 0).sum())] for phi in process.topic_word
        )
        topic_columns = {
            "topic": np.arange(len(process.alpha)),
            "name": process.topic_names,
            "alpha": process.alpha,
            "words": [", ".join(process.vocabulary.take(words)) for words in top_words],
        }
        document_columns = {"id": self.ids.to_arrow(), "text": self.texts.to_arrow()}
        document_columns |= {f"true_topic_{topic}": column for topic, column in enumerate(shares)}
        return {f"{step}_documents": pa.table(document_columns), f"{step}_topics": pa.table(topic_columns)}

    def format_summary(self) -> str:
        return f"{super().format_summary()} from {tf.format_count(len(self.process.alpha), 'topic')}"


@tf.stage("simulate", aligned=False)
def simulate_corpus(
    ctx: tf.Context,
    model: tf.TopicModel | None = None,
    *,
    documents: Size = 1000,
    length: PositiveFloat | None = None,
    alpha: PositiveFloat | list[PositiveFloat] | None = None,
    topics: tf.TopicCount | TopicDefinitions | None = None,
    words: Size | None = None,
    beta: PositiveFloat | None = None,
    zipf: Annotated[float, Interval(ge=0, le=3)] | None = None,
    seed: tf.Seed = 0,
) -> Simulation:
    """Sample a corpus from LDA's generative process, with given priors or a fitted model, and keep the ground truth.

    Args:
        documents: Number of documents.
        length: Mean number of words per document. By default the model's, or 100.
        alpha: Prior on topic shares: one number, or one per topic. By default the model's, or 0.1.
        topics: Without a model: the number of topics to sample (by default 10), or a mapping from each topic's name
            to its words or word weights.
        words: For sampled topics: the size of the synthetic vocabulary, by default 1,000.
        beta: For sampled topics: the mean prior weight of a word, by default 0.05.
        zipf: For sampled topics: the prior of the n-th word is proportional to n ^ -zipf. By default 0; 1 resembles
            natural text.
        seed: Random seed.
    """
    if model is not None:
        _reject_options("the topics come from `model`", topics=topics, words=words, beta=beta, zipf=zipf)
        if alpha is None:
            require_prior(model, "set `alpha` to simulate LDA with its topics")
        vocabulary, phi, names = model.vocabulary.tolist(), model.topic_word, tf.resolve_names(model, None).names
        alpha = alpha or model.alpha.tolist()
        length = length or model.row_counts.data.sum() / max(1, len(model.rows))
    elif isinstance(topics, dict):
        _reject_options("`topics` lists the words", words=words, beta=beta, zipf=zipf)
        vocabulary, phi = parse_topics(topics)
        names = list(topics)
    else:
        topics, words = topics or 10, words or 1000
        ctx.require_memory(words * (24 * topics + 100), "lower `topics` or `words`")
        vocabulary, phi = sample_topics(topics, words, beta or 0.05, zipf or 0, seed)
        names = [f"topic {topic}" for topic in range(topics)]
    if isinstance(alpha, list) and len(alpha) != len(phi):
        raise tf.UserError(f"`alpha` has {len(alpha):,} values, but there are {len(phi):,} topics")
    ctx.require_memory(40 * documents, "lower `documents`; Simulation.write streams any number to a file")
    process = GenerativeProcess(
        vocabulary=tf.Strings.of(map(escape_spaces, vocabulary)),
        topic_word=phi,
        alpha=np.full(len(phi), alpha or 0.1, np.float64),
        topic_names=names,
        mean_length=float(length or 100),
        seed=seed,
    )
    return _build_simulation(process, documents, ctx)


def _reject_options(reason: str, **options: Any) -> None:
    if names := [f"`{name}`" for name, value in options.items() if value is not None]:
        raise tf.UserError(f"{tf.format_list(names)} cannot be set, because {reason}")


def _build_simulation(process: GenerativeProcess, document_count: int, ctx: tf.Context) -> Simulation:
    theta = tf.ArrayBuilder(np.float64)

    def iter_corpora() -> Iterator[tf.Corpus]:
        for shard in process.sample_documents(document_count, ctx):
            theta.append(shard.theta)
            yield tf.Corpus(ids=shard.ids, texts=shard.texts)

    corpus = tf.Corpus.concat(iter_corpora())
    return Simulation(ids=corpus.ids, texts=corpus.texts, process=process, doc_topic=theta.finish())


def _apply_counting(fitted: tf.Bow, corpus: tf.Corpus) -> tf.Bow:
    return _count_words(corpus, fitted.vocabulary)


@tf.stage("simulated-counts", apply=_apply_counting)
def count_simulated_words(simulation: Simulation) -> tf.Bow:
    """Count the words of a simulated corpus exactly as sampled, with no cleaning or pruning."""
    return _count_words(simulation, simulation.process.vocabulary)


def _count_words(corpus: tf.Corpus, vocabulary: tf.Strings) -> tf.Bow:
    def count_shard(shard: tf.Corpus) -> tf.Csr:
        token_lists = pc.split_pattern(shard.texts.to_arrow(), " ")
        word_indices = pc.index_in(token_lists.flatten(), vocabulary.to_arrow())
        rows, words = pc.list_parent_indices(token_lists).filter(word_indices.is_valid()), word_indices.drop_null()
        coordinates = np.from_dlpack(rows), np.from_dlpack(words)
        return tf.Csr.of(coo_array((np.ones(len(words), np.int32), coordinates), (len(shard), len(vocabulary))))

    counts = tf.Csr.concat(map(count_shard, corpus.split_shards()))
    return tf.Bow(rows=tf.Rows.from_ids(corpus.ids), vocabulary=vocabulary, counts=counts)
