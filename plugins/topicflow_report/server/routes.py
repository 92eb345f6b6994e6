"""The endpoints of the JSON API."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
lazy import pyarrow as pa

import topicflow as tf
from topicflow_report.server import schemas
from topicflow_report.server.live_result import LiveResult
from topicflow_report.server.middleware import authorize_write
from topicflow_report.server.service import ResultService

VERSION_HEADER = "X-Result-Version"


def create_router(live_result: LiveResult, host: str, token: str | None) -> APIRouter:
    """Return the API's routes. Each `name` determines an OpenAPI operation id, on which generated clients depend."""
    router = APIRouter()
    # More threads would only contend for the GIL. Queries that bring text take longest, so they queue separately.
    lookup_pool, text_pool = ThreadPoolExecutor(2), ThreadPoolExecutor(1)

    async def run_query(response: Response, pool: ThreadPoolExecutor, query: Callable[[ResultService], Any]) -> Any:
        def run_on_current_version() -> Any:
            response.headers[VERSION_HEADER] = (service := live_result.get_service()).version
            return query(service)

        return await asyncio.wrap_future(pool.submit(run_on_current_version))

    @router.get("/status", name="status", response_model=schemas.Status)
    async def get_status(response: Response) -> Any:
        """Return the result's version and its topics' names."""
        return await run_query(response, lookup_pool, ResultService.get_status)

    @router.get("/topics", name="topics", response_model=list[schemas.Topic], response_model_exclude_none=True)
    async def get_topics(query: Annotated[schemas.TopicsQuery, Query()], response: Response) -> Any:
        """Return the name, share, document count and top words of each topic."""
        return await run_query(response, lookup_pool, lambda service: service.get_topics(query.words, query.by))

    @router.get("/trends", name="trends", response_model=list[schemas.Trend])
    async def get_trends(response: Response) -> Any:
        """Return the topic shares, with confidence intervals, by period or group of each charted column."""
        return await run_query(response, lookup_pool, ResultService.get_trends)

    @router.get("/passages", name="passages", response_model=schemas.Passages)
    async def find_passages(query: Annotated[schemas.PassagesQuery, Query()], response: Response) -> Any:
        """Return the passages of a topic, period or group, in descending order of typicality."""
        if (query.column is None) != (query.group is None):
            raise tf.UserError("pass both `column` and `group`, or neither")
        groups = (query.groups or {}) | ({} if query.column is None else {query.column: query.group})
        options = {"groups": frozendict(groups), "text": query.text, "offset": query.offset, "k": query.k}
        pool = text_pool if query.text else lookup_pool
        return await run_query(response, pool, lambda service: service.find_passages(query.topic, **options))

    @router.get("/document", name="document", response_model=schemas.Document)
    async def get_document(query: Annotated[schemas.DocumentQuery, Query()], response: Response) -> Any:
        """Return a document's topics and a substring of its text."""

        def get_record(service: ResultService) -> Any:
            return service.get_document(service.resolve_document(query.document, query.id), query.start, query.length)

        return await run_query(response, lookup_pool, get_record)

    @router.get("/search", name="search", response_model=schemas.Hits)
    async def search_documents(query: Annotated[schemas.SearchQuery, Query()], response: Response) -> Any:
        """Return one page of the highest-scoring documents or passages for a query."""
        options = query.model_dump(exclude={"q"})
        return await run_query(response, text_pool, lambda service: service.search_documents(query.q, **options))

    @router.get("/similar", name="similar", response_model=schemas.Hits)
    async def find_similar_to_document(query: Annotated[schemas.SimilarQuery, Query()], response: Response) -> Any:
        """Return the documents that are most similar to a document of the corpus."""

        def find_hits(service: ResultService) -> Any:
            document_index = service.resolve_document(query.document, query.id)
            return service.find_similar([document_index], **query.model_dump(exclude={"document", "id"}))[0]

        return await run_query(response, lookup_pool, find_hits)

    @router.post("/similar", name="similar_to_text", response_model=schemas.Hits)
    async def find_similar_to_text(body: schemas.NewText, response: Response) -> Any:
        """Return the documents that are most similar to a new text."""
        options = body.model_dump(exclude={"text"})
        return await run_query(
            response, text_pool, lambda service: service.find_similar(None, [body.text], **options)[0]
        )

    @router.post("/similar/batch", name="similar_batch", response_model=list[schemas.Hits])
    async def find_similar_batch(body: schemas.SimilarBatch, response: Response) -> Any:
        """Return the most similar documents for each of `ids`, `texts` or `records`."""

        def find_hits(service: ResultService) -> Any:
            indices = [service.resolve_document(None, id) for id in body.ids] if body.ids else None
            texts = _convert_documents(body) if body.texts or body.records or not indices else None
            return service.find_similar(indices, texts, **body.model_dump(exclude={"ids", "texts", "records"}))

        return await run_query(response, text_pool, find_hits)

    @router.post("/infer", name="infer", response_model=list[schemas.Inference])
    async def infer_topics(body: schemas.NewTexts, response: Response) -> Any:
        """Return the topic shares of new documents, and the topic of each token."""
        texts = _convert_documents(body)
        return await run_query(response, text_pool, lambda service: service.infer_topics(texts))

    @router.post("/edits", name="edit_topics", response_model=schemas.Status)
    def edit_topics(body: schemas.Edit, request: Request) -> Any:
        """Merge, drop, split, rename or group topics, or undo the last edit, and save the result."""
        authorize_write(request, host, token)
        return live_result.save_edit(**dict(body)).get_status()

    return router


def _convert_documents(body: schemas.NewTexts) -> Any:
    """Return the documents of `body` in a form that `Result.infer` takes."""
    if (body.texts is None) == (body.records is None):
        raise tf.UserError("pass either `texts` or `records`")
    if body.records is None:
        return body.texts
    columns = {}
    for name in dict.fromkeys(name for record in body.records for name in record):
        try:
            columns[name] = pa.array([record.get(name) for record in body.records])
        except pa.ArrowException, UnicodeError:
            raise tf.UserError(f"the values of {name!r} in `records` must be valid and of one type") from None
    return pa.table(columns)
