"""Sentence embeddings for topics, search and similarity."""

lazy from click import Command

import topicflow as tf
lazy from topicflow_embeddings.commands import download_models
lazy from topicflow_embeddings.dense_ranker import DenseRanker
lazy from topicflow_embeddings.embedding import embed_documents
lazy from topicflow_embeddings.fusion import FusedRanker
lazy from topicflow_embeddings.measures import DenseMeasure, FusedMeasure
lazy from topicflow_embeddings.reranking import add_reranker
lazy from topicflow_embeddings.topics.stage import train_embedding_topics
lazy from topicflow_embeddings.vectors import Embeddings
lazy from topicflow_search import Ranker
lazy from topicflow_similarity import Measure

__all__ = ["Embeddings", "FusedRanker"]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [embed_documents, train_embedding_topics, add_reranker]


@tf.hookimpl
def topicflow_rankers() -> list[Ranker]:
    return [DenseRanker(), FusedRanker()]


@tf.hookimpl
def topicflow_measures() -> list[Measure]:
    return [DenseMeasure(), FusedMeasure()]


@tf.hookimpl
def topicflow_commands() -> list[Command]:
    return [download_models]
