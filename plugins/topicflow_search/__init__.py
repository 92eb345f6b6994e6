"""Search by terms and topics: the index, the rankers, and their evaluation."""

import topicflow as tf
lazy from topicflow_search.collection import Collection, Query, Ranking
lazy from topicflow_search.hybrid import Hybrid
lazy from topicflow_search.index import TextIndex
lazy from topicflow_search.indexing import build_search_index
lazy from topicflow_search.metrics import compute_ranking_metrics
lazy from topicflow_search.rankers import Bm25Ranker, LikelihoodRanker, Ranker, TopicRanker, get_ranker, rank_by_score
lazy from topicflow_search.runs import SearchRun, SearchScores
lazy from topicflow_search.stages import evaluate_search, search_queries

__all__ = [
    "Collection",
    "Hybrid",
    "Query",
    "Ranker",
    "Ranking",
    "SearchRun",
    "SearchScores",
    "TextIndex",
    "compute_ranking_metrics",
    "get_ranker",
    "rank_by_score",
]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [build_search_index, search_queries, evaluate_search]


@tf.hookimpl
def topicflow_rankers() -> list[Ranker]:
    return [
        Hybrid(),
        Bm25Ranker(),
        LikelihoodRanker("likelihood"),
        LikelihoodRanker("lda-likelihood", topic_weight=0.2),
        TopicRanker(),
    ]
