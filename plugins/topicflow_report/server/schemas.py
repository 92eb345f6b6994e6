"""The API's request and response models. A response contains only the fields that are declared here."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, Json

Index = Annotated[int, Field(ge=0, le=2**31)]
ResultCount = Annotated[int, Field(ge=1, le=100)]
Text = Annotated[str, Field(max_length=100_000)]
FilterValue = str | bool | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float
Conditions = dict[str, FilterValue | Annotated[list[FilterValue], Field(max_length=100)] | dict[str, FilterValue]]
NewDocument = Text | Annotated[list[Annotated[str, Field(max_length=1000)]], Field(max_length=100_000)]
Record = dict[str, NewDocument | FilterValue | None]
Name = Annotated[str, Field(max_length=200)]
TopicSpans = Annotated[list[int], Field(description="Flattened (start, end, topic) triples, in code points.")]
TopicShares = Annotated[list[tuple[int, float]], Field(description="The top topics, as (topic, share) pairs.")]


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TopicsQuery(RequestModel):
    words: ResultCount = 10
    by: Literal["probability", "relevance", "frex"] = "probability"


class PassagesQuery(RequestModel):
    topic: Index | None = None
    column: str | None = Field(None, description="A column of /api/trends.")
    group: Index | None = Field(None, description="An index into that column's labels.")
    groups: Json[dict[str, str]] | None = Field(None, description='Labels by column, such as {"party": "Whig"}.')
    text: str = Field("", max_length=200, description="A case-insensitive substring that each passage must contain.")
    offset: Index = 0
    k: ResultCount = 10


class DocumentSelector(RequestModel):
    id: str | None = None
    document: Index | None = Field(None, description="The document's zero-based index, as an alternative to `id`.")


class DocumentQuery(DocumentSelector):
    start: Index = 0
    length: int = Field(1200, ge=0, le=100_000)


class FilteredQuery(RequestModel):
    k: ResultCount = 10
    offset: Index = 0
    topic: Index | None = None
    step: str | None = None
    where: Json[Conditions] | None = Field(
        None, description='Conditions on shown columns, such as {"year": {">=": 1990}}.'
    )


class SearchQuery(FilteredQuery):
    q: str = Field(max_length=2000)
    ranker: str | None = None
    syntax: Literal["plain", "operators"] = "plain"
    unit: Literal["document", "passage"] = "document"
    fields: Json[dict[str, float]] | None = Field(None, description='Weights of text columns, such as {"title": 3}.')
    facets: list[str] = Field([], max_length=20, description="Shown columns whose values are counted; repeatable.")


class SimilarQuery(DocumentSelector, FilteredQuery):
    measure: str | None = None


class SimilarOptions(RequestModel):
    k: ResultCount = 10
    offset: Index = 0
    topic: Index | None = None
    where: Conditions | None = None
    measure: str | None = None
    step: str | None = None


class NewText(SimilarOptions):
    text: NewDocument = Field(description="A text, or a list of tokens.")


class NewTexts(RequestModel):
    texts: Annotated[list[NewDocument] | dict[str, NewDocument], Field(min_length=1, max_length=100)] | None = Field(
        None, description="Texts or token lists, as a list or by id."
    )
    records: Annotated[list[Record], Field(min_length=1, max_length=100)] | None = Field(
        None, description="Instead of `texts`: rows with the corpus's text and metadata columns."
    )


class SimilarBatch(SimilarOptions, NewTexts):
    ids: Annotated[list[str], Field(min_length=1, max_length=100)] | None = None


class Edit(RequestModel):
    version: str = Field(description="The result's version, from /api/status, to which the topic numbers refer.")
    merge: list[list[Index]] = []
    drop: list[Index] = []
    split: dict[Index, int] = {}
    rename: dict[Index, Name] = {}
    group: dict[Name, list[Index]] = {}
    undo: bool = False


class Status(BaseModel):
    version: str = Field(description="Changes whenever the saved result does.")
    names: list[str]


class Topic(BaseModel):
    topic: int
    name: str
    share: float
    documents: int
    words: list[str]
    weights: list[float]
    group: str | None = None


class Trend(BaseModel):
    column: str
    labels: list[str]
    ordered: bool
    documents: list[int]
    confidence: float
    topics: dict[str, dict[Literal["share", "low", "high"], list[float | None]]]


class Document(BaseModel):
    document: int
    id: str | None = None
    metadata: dict[str, str]
    topics: TopicShares
    text: str | None = None
    start: int = Field(0, description="The offset of `text` in the document.")
    cut: tuple[bool, bool] = Field(
        (False, False), description="Whether `text` is truncated at its start and at its end."
    )
    words: TopicSpans = []


class Passages(BaseModel):
    passages: list[Document]
    total: int


class Hit(Document):
    score: float
    marks: list[tuple[int, int]] = Field([], description="The start and end offsets of each match in `text`.")


class Hits(BaseModel):
    hits: list[Hit]
    unknown: list[str] = Field(description="The query terms that occur in no document.")
    total: int | None = Field(None, description="For a search, the number of hits on all pages.")
    suggestions: list[str] = Field([], description="The query with its spelling corrected, best first.")
    hint: str = ""
    facets: dict[str, list[dict[Literal["value", "count"], Any]]] = {}


class Inference(BaseModel):
    shares: list[float] = Field(description="The share of each topic.")
    topics: TopicShares
    known: int = Field(description="The number of in-vocabulary tokens. If it is 0, `shares` is the prior.")
    words: TopicSpans


class Problem(BaseModel):
    detail: str
