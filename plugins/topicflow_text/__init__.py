"""Text preprocessing: cleaning, tokenization, stemming, phrases and counts. Other plugins import from here only."""

import topicflow as tf
from topicflow_text.bag_of_words import build_bag_of_words
from topicflow_text.cleaning import strip_markup
from topicflow_text.counting import count_document_frequencies, count_mapped_words, count_word_totals, iter_token_shards
from topicflow_text.language_detection import LanguageOption
from topicflow_text.multilingual import train_by_language
from topicflow_text.phrases import compute_npmi, join_phrases
from topicflow_text.search_terms import extract_search_terms
from topicflow_text.search_words import (
    FUNCTION_WORD_PREFIX,
    Analyzer,
    encode_search_terms,
    find_search_terms,
    located_terms,
    query_terms,
)
from topicflow_text.spelling import find_words
from topicflow_text.stages import tokenize
from topicflow_text.stemming import lemmatize, stem
from topicflow_text.step_tokenizer import StepTokenizer
from topicflow_text.stop_words import get_default_stop_words
from topicflow_text.tfidf import Weights, compute_tfidf
from topicflow_text.token_lists import is_pretokenized

__all__ = [
    "FUNCTION_WORD_PREFIX",
    "Analyzer",
    "LanguageOption",
    "StepTokenizer",
    "Weights",
    "build_bag_of_words",
    "compute_npmi",
    "compute_tfidf",
    "count_document_frequencies",
    "count_mapped_words",
    "count_word_totals",
    "encode_search_terms",
    "extract_search_terms",
    "find_search_terms",
    "find_words",
    "get_default_stop_words",
    "is_pretokenized",
    "iter_token_shards",
    "join_phrases",
    "lemmatize",
    "located_terms",
    "query_terms",
    "stem",
    "strip_markup",
    "tokenize",
    "train_by_language",
]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [tokenize, extract_search_terms, stem, lemmatize, join_phrases, build_bag_of_words, compute_tfidf]
