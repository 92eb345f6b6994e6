"""The evaluation of a parsed query: the documents or passages that it allows, and the terms that rank them."""

from functools import reduce

import numpy as np

import topicflow as tf
from topicflow import Array
from topicflow_search.collection import Collection
from topicflow_search.excerpts import read_passage
from topicflow_search.query_syntax import Clause, create_syntax_error
from topicflow_search.term_hashing import find_sorted, hash_term
lazy from topicflow_text import Analyzer, encode_search_terms, find_search_terms

MAX_PREFIX_TERMS = 10_000
_TOKENS_PER_BATCH = 1 << 22
_MIN_PASSAGE_TERMS = 16  # assumed when bounding the number of passages that a phrase spans
_MIN_STEM_LENGTH = 3
_MAX_SUFFIX_LENGTH = 8
_SAMPLED_PASSAGES = 50


class Matcher:
    """Evaluates the clauses of one query.

    Args:
        text: The query, for error messages.
        collection: The indexed documents.
        texts: Their texts.
        analyzer: The tokenization of the index.
        by_passage: Whether a mask has an entry for each passage, and not for each document.
    """

    def __init__(
        self, text: str, collection: Collection, texts: tf.Strings, analyzer: Analyzer, by_passage: bool
    ) -> None:
        self._text, self._collection, self._texts, self._analyzer = text, collection, texts, analyzer
        self._by_passage, self._terms = by_passage, dict[Clause, Array]()

    def get_terms(self, clause: Clause) -> Array:
        """Return the terms of a word or phrase, with -1 for an unknown one, or all terms that a prefix matches."""
        if clause not in self._terms:
            terms = self._expand_prefix(clause) if clause.type == "prefix" else self._find_terms(clause.text)
            self._terms[clause] = terms
        return self._terms[clause]

    def match(self, clause: Clause) -> Array:
        """Return the boolean mask of `clause`.

        Raises:
            UserError: If a required or excluded clause has no word, or a prefix matches too many terms.
        """
        if clause.type == "group":
            return self._match_group(clause.children)
        collection, terms = self._collection, self.get_terms(clause)
        if clause.type == "prefix":
            passages = collection.passage_impacts.find_rows(terms, len(collection.passage_sizes))
        elif not len(terms) and clause.occurrence != "optional":
            raise create_syntax_error(self._text, clause.position, "this has no word to search for")
        else:
            passages = self._find_phrase(terms)
        if clause.field is not None:
            passages &= collection.passages.fields == clause.field
        elif self._by_passage:
            return passages
        documents = np.zeros(collection.size, bool)
        documents[collection.passage_documents[passages]] = True
        return documents[collection.passage_documents] if self._by_passage else documents

    def _match_group(self, clauses: tuple[Clause, ...]) -> Array:
        """Require the required clauses, or else any optional one, and none of the excluded ones."""
        if required := [clause for clause in clauses if clause.occurrence == "required"]:
            mask = reduce(np.logical_and, map(self.match, required))
        else:
            nothing = np.zeros(len(self._collection.passage_sizes) if self._by_passage else self._collection.size, bool)
            mask = reduce(np.logical_or, (self.match(c) for c in clauses if c.occurrence == "optional"), nothing)
        return reduce(np.logical_and, (~self.match(c) for c in clauses if c.occurrence == "excluded"), mask)

    def _find_terms(self, text: str) -> Array:
        (keys,) = encode_search_terms([text], self._analyzer, hash_term)
        return find_sorted(self._collection.keys, np.array(keys, np.int64))

    def _find_phrase(self, terms: Array) -> Array:
        """Return a mask of the passages in which the sequence `terms` begins. It may continue within the field."""
        collection = self._collection
        mask = np.zeros(len(collection.passage_sizes), bool)
        if not len(terms) or terms.min() < 0:
            return mask
        mask[collection.passage_impacts.get(terms[0])[0]] = True
        if len(terms) == 1:
            return mask
        documents, fields = collection.passage_documents, collection.passages.fields
        field_ids = tf.compute_offsets((documents[1:] != documents[:-1]) | (fields[1:] != fields[:-1]))
        reach, last_passage = 1 + len(terms) // _MIN_PASSAGE_TERMS, len(mask) - 1
        for term in np.unique(terms[1:]):
            following = np.append(collection.passage_impacts.get(term)[0], last_passage + reach + 1)
            candidates = np.flatnonzero(mask)
            mask[candidates] = following[following.searchsorted(candidates)] <= candidates + reach
        candidates, matches = np.flatnonzero(mask), np.zeros(len(mask), bool)
        for start, stop in tf.compute_shard_bounds(
            tf.compute_offsets(collection.passage_sizes[candidates]), _TOKENS_PER_BATCH
        ):
            batch = candidates[start:stop]
            passages = np.unique(np.minimum(batch[:, None] + np.arange(reach + 1), last_passage))
            sequence, offsets = collection.read_passages(passages)
            starts = np.flatnonzero(sequence[: max(len(sequence) - len(terms) + 1, 0)] == terms[0])
            for shift, term in enumerate(terms[1:], 1):
                starts = starts[sequence[starts + shift] == term]
            first, last = (offsets.searchsorted(starts + shift, "right") - 1 for shift in (0, len(terms) - 1))
            is_contiguous = passages[last] - passages[first] == last - first
            matches[passages[first[is_contiguous & (field_ids[passages[first]] == field_ids[passages[last]])]]] = True
        return matches

    def _expand_prefix(self, clause: Clause) -> Array:
        """Return the terms that have a spelling with the prefix, including those whose stem is shorter than it."""
        collection, prefix = self._collection, clause.text.lower()
        terms = {term for term, spelling in enumerate(collection.spellings) if spelling.startswith(prefix)}
        if len(terms) > MAX_PREFIX_TERMS:
            cause = f"this prefix matches {len(terms):,} words, and the limit is {MAX_PREFIX_TERMS:,}; lengthen it"
            raise create_syntax_error(self._text, clause.position, cause)
        if len(own_terms := self._find_terms(prefix)) == 1:
            terms.update(own_terms[own_terms >= 0].tolist())
        lengths = range(max(_MIN_STEM_LENGTH, len(prefix) - _MAX_SUFFIX_LENGTH), len(prefix) + 1)
        stems = set(collection.find([prefix[:length] for length in lengths]).tolist()) - terms - {-1}
        return np.array(sorted(terms | {term for term in stems if self._has_spelling(term, prefix)}), np.int64)

    def _has_spelling(self, term: int, prefix: str) -> bool:
        """Return whether `term` is spelled with `prefix` in an evenly spaced sample of its passages."""
        collection, passages = self._collection, self._collection.passage_impacts.get(term)[0]
        for passage in passages[:: -(-len(passages) // _SAMPLED_PASSAGES) or 1].tolist():
            text = read_passage(collection, self._texts, passage)
            if prefix in text.lower():
                matches = find_search_terms(text, {int(collection.keys[term])}, self._analyzer, hash_term)
                if any(text[start:end].lower().startswith(prefix) for start, end, _ in matches):
                    return True
        return False
