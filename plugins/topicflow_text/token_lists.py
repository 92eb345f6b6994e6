"""Documents that are already tokenized. Their tokens are taken as they are."""

import re
from collections.abc import Container, Iterator

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

import topicflow as tf
from topicflow_text.normalization import EDGE_PUNCTUATION, LocatedTerm
from topicflow_text.passage_rule import PassageRule, compute_passage_spans

_WORD = re.compile(r"\S+")
_MAX_TOKEN_WORDS = 4


def get_token_list_mask(corpus: tf.Corpus) -> tf.Array:
    """Return a boolean mask of the documents that were given as token lists."""
    if corpus.token_lists is None:
        return np.zeros(len(corpus), bool)
    return corpus.token_lists["tokens"].is_valid().to_numpy()


def count_list_tokens(corpus: tf.Corpus) -> tf.Array:
    """Return the length of each document's token list, or 0 for raw text."""
    if corpus.token_lists is None:
        return np.zeros(len(corpus), np.int64)
    return pc.list_value_length(corpus.token_lists["tokens"]).fill_null(0).to_numpy()


def is_pretokenized(corpus: tf.Corpus) -> bool:
    """Return whether `corpus` has token lists, and no raw text other than empty documents."""
    is_list = get_token_list_mask(corpus)
    return bool(is_list.any()) and not corpus.texts.byte_lengths[~is_list].any()


def encode_token_lists(corpus: tf.Corpus) -> tf.Tokens:
    """Return the tokens of a corpus of token lists, with spans and one row per document. Empty tokens are dropped."""
    assert corpus.token_lists is not None
    lists = corpus.token_lists["tokens"]
    flattened = pc.list_flatten(lists).cast(pa.large_string()).combine_chunks().fill_null("")
    encoded, offsets = flattened.dictionary_encode(), tf.compute_offsets(count_list_tokens(corpus))
    words, lengths = encoded.indices.to_numpy(), pc.utf8_length(encoded.dictionary).to_numpy()
    starts = tf.compute_offsets(lengths[words] + 1)
    spans = np.empty((len(words), 2), np.int32)
    spans[:, 0] = starts[:-1] - np.repeat(starts[offsets[:-1]], np.diff(offsets))
    spans[:, 1] = spans[:, 0] + lengths[words]
    rows, vocabulary = tf.Rows.from_ids(corpus.ids), tf.Strings.from_arrow(encoded.dictionary)
    tokens = tf.Tokens(rows=rows, vocabulary=vocabulary, words=words, offsets=offsets, spans=spans)
    return tokens if lengths.all() else tokens.select_words(np.flatnonzero(lengths))


def match_raw_texts(corpus: tf.Corpus, known_tokens: Container[str]) -> tf.Tokens:
    """Split raw texts into `known_tokens` where possible, and otherwise at whitespace. The result has spans."""
    located = [list(_iter_matched_tokens(text, known_tokens)) for text in corpus.texts]
    tokens = tf.Tokens.of(corpus.ids, ([token for token, _, _ in document] for document in located))
    spans = [(start, end) for document in located for _, start, end in document]
    return tokens.replace(spans=np.array(spans, np.int32).reshape(-1, 2))


def _iter_matched_tokens(text: str, known_tokens: Container[str]) -> Iterator[LocatedTerm]:
    """Yield the longest known token at each position, so that "New York," becomes `new_york`."""
    words, index = list(_WORD.finditer(text)), 0
    while index < len(words):
        start, first_word = words[index].start(), words[index][0]
        candidates = (
            (token, count)
            for count in range(min(_MAX_TOKEN_WORDS, len(words) - index), 0, -1)
            for token in _list_spellings([word[0] for word in words[index : index + count]])
            if token in known_tokens
        )
        token, count = next(candidates, (first_word, 1))
        index += count
        yield token, start, words[index - 1].end()


def _list_spellings(words: list[str]) -> list[str]:
    joined = dict.fromkeys([" ".join(words), "_".join(words)])
    forms = [form for phrase in joined for form in (phrase, phrase.strip(EDGE_PUNCTUATION))]
    return forms + [form.lower() for form in forms]


def split_token_rows(tokens: tf.Tokens, corpus: tf.Corpus, rule: PassageRule | None) -> tf.Tokens:
    """Split the long rows of `tokens`, which has spans and one row per document of `corpus`."""
    documents, offsets, starts = tokens.rows.document, tokens.offsets, np.zeros(len(corpus), np.int64)
    if rule:
        assert tokens.spans is not None
        split_documents, boundaries = rule.compute_boundaries(offsets)
        documents = np.insert(documents, split_documents + 1, split_documents)
        offsets = np.insert(offsets, split_documents + 1, boundaries)
        starts = np.insert(starts, split_documents + 1, tokens.spans[boundaries, 0])
    text_lengths = np.fromiter(map(len, corpus.texts), np.int64, len(corpus))
    rows = tokens.rows.replace(document=documents, spans=compute_passage_spans(starts, text_lengths[documents]))
    return tokens.replace(rows=rows, offsets=offsets)
