"""Document similarity: an index over terms and topics, all-pairs nearest neighbors, and near-duplicate detection."""

import topicflow as tf
lazy from topicflow_similarity.exact_search import Neighbors
lazy from topicflow_similarity.index import Similarity
lazy from topicflow_similarity.measures import DenseVectors, IndexedMeasure, Measure, get_measure
lazy from topicflow_similarity.passages import (
    Passages,
    PassageTerms,
    extract_passage_terms,
    mask_function_words,
    narrow_integers,
)
lazy from topicflow_similarity.quantization import quantize_rows
lazy from topicflow_similarity.queries import Queries
lazy from topicflow_similarity.row_operations import (
    count_indices,
    get_local_context,
    normalize_l2,
    split_product_shards,
)
lazy from topicflow_similarity.stages import build_similarity_index, find_near_duplicates, find_neighbors
lazy from topicflow_similarity.term_space import TermSpace, build_term_space, get_tokenizer_language
lazy from topicflow_similarity.varint import read_entry, read_varint, write_entry, write_varint

__all__ = [
    "DenseVectors",
    "Measure",
    "Neighbors",
    "PassageTerms",
    "Passages",
    "Queries",
    "Similarity",
    "TermSpace",
    "count_indices",
    "extract_passage_terms",
    "get_local_context",
    "get_measure",
    "get_tokenizer_language",
    "mask_function_words",
    "narrow_integers",
    "normalize_l2",
    "quantize_rows",
    "read_entry",
    "read_varint",
    "split_product_shards",
    "write_entry",
    "write_varint",
]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [build_similarity_index, find_neighbors, find_near_duplicates, build_term_space]


@tf.hookimpl
def topicflow_measures() -> list[Measure]:
    return [
        IndexedMeasure("hybrid"),
        IndexedMeasure("hellinger", requires_proportions=True),
        IndexedMeasure("jensen-shannon", requires_proportions=True),
        IndexedMeasure("cosine"),
        IndexedMeasure("tf-idf"),
    ]
