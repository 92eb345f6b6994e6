"""Terms as 64-bit keys. An index stores sorted keys, so it has no string dictionary to load."""

from collections.abc import Iterable

import numpy as np
import xxhash

import topicflow as tf
from topicflow import Array
from topicflow_similarity import mask_function_words
lazy from topicflow_text import FUNCTION_WORD_PREFIX, Analyzer, encode_search_terms


def hash_term(term: str) -> int:
    """Return the key of `term`: a 63-bit hash, complemented to a negative number for a function word."""
    bits = xxhash.xxh3_64_intdigest(term.encode()) >> 1
    return ~bits if term[0] == FUNCTION_WORD_PREFIX else bits


def hash_terms(terms: Iterable[str]) -> Array:
    """Return the int64 key of each term."""
    if not isinstance(terms, tf.Strings):
        return np.fromiter(map(hash_term, terms), np.int64)
    digests = np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, terms)), np.uint64, len(terms))
    bits = (digests >> 1).view(np.int64)
    return np.where(mask_function_words(terms), ~bits, bits)


def hash_queries(texts: Iterable[str], analyzer: Analyzer) -> list[list[int]]:
    """Return the keys of each text's terms, in text order. Function words are omitted unless it has no other terms."""
    return [[key for key in keys if key >= 0] or keys for keys in encode_search_terms(texts, analyzer, hash_term)]


def find_sorted(sorted_keys: Array, query_keys: Array) -> Array:
    """Return the position in `sorted_keys` of each of `query_keys`, with -1 for a missing key."""
    if not len(sorted_keys):
        return np.full(len(query_keys), -1)
    indices = np.minimum(np.searchsorted(sorted_keys, query_keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[indices] == query_keys, indices, -1)
