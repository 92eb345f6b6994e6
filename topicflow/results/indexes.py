"""The interfaces of the search and similarity indexes that plugins build."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.base import Artifact
from topicflow.artifacts.corpus import Corpus
from topicflow.engine.pipeline import Pipeline

Syntax = Literal["plain", "operators"]
Unit = Literal["document", "passage"]


@dataclass(slots=True)
class Hit:
    """A document that a query found. The fields after `document` are its details, which may be omitted for speed."""

    id: str
    score: float
    document: int
    """Its index in `result.ids`."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """Filled in by the result, not by the index."""
    passage: str = ""
    marks: Sequence[tuple[int, int]] = ()
    """The start and end of each match in `passage`, in characters."""
    words: Sequence[str] = ()
    """The words that it matched, strongest first."""
    topics: Sequence[int] = ()
    """The topics that it shares with the query, strongest first."""
    start: int = 0
    end: int = 0
    """`passage` is `text[start:end]` of the document."""


class Matches(Protocol):
    """The entire answer to a query, of which `Hits` is one page. Each method is called only on demand."""

    def find_documents(self) -> Array:
        """Return the document index of every hit that paging can reach, in any order."""
        ...

    def suggest_queries(self) -> list[str]:
        """Return the query with its misspelled words corrected, best first."""
        ...


class Hits(list[Hit]):
    """The hits of one query, best first.

    Attributes:
        unknown: The query's words that no document contains.
        hint: Advice for the user about the query, or an empty string.
        facets: For each requested metadata column, the number of matches by value, in descending order.
        matches: Computes `total` and `suggestions`.
    """

    hint = ""
    facets: Mapping[str, dict[Any, int]] = frozendict()

    def __init__(self, hits: Iterable[Hit] = (), unknown: Iterable[str] = (), matches: Matches | None = None) -> None:
        super().__init__(hits)
        self.unknown, self.matches = list(unknown), matches

    @cached_property
    def total(self) -> int:
        """The number of hits on all pages."""
        return len(self if self.matches is None else self.matches.find_documents())

    @cached_property
    def suggestions(self) -> list[str]:
        """The query with its unknown words replaced by similarly spelled words of the corpus, best first."""
        return self.matches.suggest_queries() if self.matches and self.unknown else []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"total": self.total, "suggestions": self.suggestions, "matches": None}


class SearchIndex(Artifact, stored_name="topicflow.SearchIndex"):
    """Base class of the artifacts that rank documents for a query."""

    @property
    def default_ranker(self) -> str:
        """The name of the ranker that `search` uses unless it is given one."""
        return str(getattr(self, "ranker", "default"))

    def search(self, queries: Sequence[str], pipeline: Pipeline, **options: Any) -> list[Hits]:
        """Return the hits of each of `queries`.

        Args:
            queries: The query texts.
            pipeline: The steps of the workflow. Lookups by type follow the index's own inputs.
            **options: `allowed`, a boolean mask of the documents that may be returned or None; and `k`, `offset`,
                `ranker`, `details`, `syntax`, `unit` and `fields`, as in docs/search.md. Any may be omitted.
        """
        raise NotImplementedError

    def score_documents(self, query: str, pipeline: Pipeline, **options: Any) -> Array:
        """Return the score of every document, with -inf for those that are not hits."""
        raise NotImplementedError


class SimilarityIndex(Artifact, stored_name="topicflow.SimilarityIndex"):
    """Base class of the artifacts that find the nearest neighbors of a document."""

    def similar(
        self,
        queries: Array | Corpus,
        pipeline: Pipeline,
        *,
        k: int,
        allowed: Array | None,
        measure: Any,
        details: bool,
    ) -> list[Hits]:
        """Return the `k` most similar documents for each query.

        Args:
            queries: New documents, or the indices of indexed ones, which are not their own hits.
            pipeline: The steps of the workflow. Lookups by type follow the index's own inputs.
            k: The maximum number of hits per query.
            allowed: A boolean mask of the documents that may be returned, or None for all.
            measure: A measure or its name, or None for the index's default.
            details: Whether to fill in the words and topics that each hit shares with the query.
        """
        raise NotImplementedError

    def score_documents(self, queries: Array | Corpus, pipeline: Pipeline, measure: Any) -> Array:
        """Return the similarities as queries x documents, with -inf where the measure does not apply."""
        raise NotImplementedError
