"""The search index."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property, lru_cache, partial
from numbers import Real
from typing import Any, Self

import topicflow as tf
from topicflow import Array
from topicflow_search.collection import Collection
from topicflow_search.inverted_index import Segment, merge_vectors
from topicflow_search.postings import Bm25
from topicflow_search.query_syntax import find_field
from topicflow_search.rankers import Ranker, get_ranker
from topicflow_search.searcher import Searcher
from topicflow_search.term_hashing import hash_terms
from topicflow_search.vector_spaces import Space
from topicflow_similarity import PassageTerms, extract_passage_terms
lazy from topicflow_text import Analyzer, StepTokenizer

MAX_FIELD_WEIGHT = 1000
_MAX_CACHED_WEIGHTINGS = 4


class TextIndex(tf.SearchIndex, tf.SupportsConcat, tf.SupportsCompact, stored_name="topicflow_search.TextIndex"):
    """Segments of documents, with the parameters that the initial build fitted."""

    segments: list[Segment]
    bm25: Bm25
    spaces: dict[str, Space]
    """Empty in the index of an update's documents."""
    languages: list[str]
    ranker: str
    """The name of the default ranker."""
    tokenizer: str | None = None
    """The step whose tokens are the terms, if they do not come from `search-terms`."""
    fields: list[str] = field(default_factory=lambda: ["text"])
    """The names of the text columns."""
    field_weights: dict[str, float] = field(default_factory=dict)
    """The default weights of `fields`."""

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        return parts[0].replace(segments=[segment for part in parts for segment in part.segments], bm25=parts[-1].bm25)

    def compact(self) -> Self:
        return self if len(self.segments) == 1 else self.replace(segments=[Segment.merge(self.segments)])

    @property
    def collection(self) -> Collection:
        """The view of this index that rankers receive."""
        return self._open_collection(resolve_field_weights(self.field_weights, self.fields))

    def get_analyzer(self, pipeline: tf.Pipeline) -> Analyzer:
        """Return the tokenization of this index, for the functions of `topicflow_text`."""
        return StepTokenizer(pipeline, self.tokenizer) if self.tokenizer else self.languages

    def search(
        self,
        queries: Sequence[str],
        pipeline: tf.Pipeline,
        *,
        k: int = 10,
        offset: int = 0,
        details: bool = False,
        **options: Any,
    ) -> list[tf.Hits]:
        return self._create_searcher(pipeline, **options).search(queries, k, offset, details)

    def score_documents(self, query: str, pipeline: tf.Pipeline, **options: Any) -> Array:
        return self._create_searcher(pipeline, **options).score_documents(query)

    def get_alignment(self) -> dict[str, tf.Strings]:
        return {"documents": tf.Strings.concat_lazily([segment.ids for segment in self.segments])}

    def format_summary(self) -> str:
        return f"{self.collection.size:,} documents, {len(self.collection.keys):,} terms"

    def _create_searcher(
        self,
        pipeline: tf.Pipeline,
        allowed: Array | None = None,
        ranker: str | Ranker | None = None,
        syntax: str = "plain",
        unit: str = "document",
        fields: Mapping[str, float] | None = None,
    ) -> Searcher:
        if not isinstance(ranker, Ranker):
            ranker = get_ranker(self.ranker if ranker is None else ranker, pipeline)
        if not isinstance(fields, Mapping | None):
            raise tf.UserError(f"fields must map text columns to weights, such as {{'title': 3}}; it is {fields!r}")
        weights = resolve_field_weights({**self.field_weights, **(fields or {})}, self.fields)
        has_operators, by_passage = syntax == "operators", unit == "passage"
        index = self._get_complete_index(pipeline) if has_operators or by_passage else self
        return Searcher(
            collection=index._open_collection(weights),
            get_complete_collection=lambda: self._get_complete_index(pipeline).collection,
            pipeline=pipeline,
            analyzer=self.get_analyzer(pipeline),
            fields=self.fields,
            ranker=ranker,
            allowed=allowed,
            has_operators=has_operators,
            by_passage=by_passage,
            requires_term=0 in weights,
        )

    @cached_property
    def _open_collection(self) -> Callable[[tuple[float, ...]], Collection]:
        """Returns the collection with these field weights. Each holds the postings that it has decoded."""
        return lru_cache(_MAX_CACHED_WEIGHTINGS)(partial(Collection, self.segments, self.bm25, self.spaces))

    def _get_complete_index(self, pipeline: tf.Pipeline) -> TextIndex:
        """Return the index with passages and spellings. A version 1 segment lacks them, and is rebuilt in memory."""
        if all(segment.spellings is not None for segment in self.segments):
            return self
        if "_complete_index" not in vars(self):
            ctx = pipeline.runner.without_cache().create_context()
            segment = encode_terms(extract_passage_terms(pipeline.get_artifact(tf.Corpus), ctx, self.languages), ctx)[0]
            vars(self)["_complete_index"] = self.replace(
                segments=[segment.replace(vectors=merge_vectors(self.segments))]
            )
        return vars(self)["_complete_index"]


def encode_terms(terms: PassageTerms, ctx: tf.Context) -> tuple[Segment, Array]:
    """Return a segment without vectors, and the key of each word of the vocabulary of `terms`."""
    tokens, keys = terms.tokens, hash_terms(terms.tokens.vocabulary)
    spellings = tf.Strings.of(tokens.learned["surface"])
    return Segment.encode(terms.ids, terms.passages, tokens.words, tokens.offsets, keys, spellings, ctx), keys


def resolve_field_weights(weights: Mapping[str, float], fields: Sequence[str]) -> tuple[float, ...]:
    """Return the weight of each of `fields`, by default 1, or an empty tuple if all are 1.

    Raises:
        UserError: If a name is not in `fields`, or a weight is out of range.
    """
    resolved = [1.0] * len(fields)
    for name, weight in weights.items():
        if (index := find_field(name, fields)) is None:
            raise tf.UserError(f"fields: {tf.format_unknown_name('text column', name, fields)}")
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= weight <= MAX_FIELD_WEIGHT:
            raise tf.UserError(f"fields: the weight of {name!r} must be from 0 to {MAX_FIELD_WEIGHT}; it is {weight!r}")
        resolved[index] = float(weight)
    return () if set(resolved) == {1} else tuple(resolved)
