"""The routes. Each takes the current commit once, asks the Python API, and returns the rows that it gives."""

from collections.abc import Callable
from typing import Annotated, get_args

import pandas as pd
import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from tide.queries.feed import Page, feed
from tide.queries.neighbors import neighbors
from tide.queries.path import path
from tide.serve import parameters, schemas
from tide.serve.activities import CONTEXT, collection, collection_page
from tide.serve.commit import Commit
from tide.serve.graphs import as_kinds
from tide.serve.limits import Refusal
from tide.serve.responses import ACTIVITY_JSON, JSON, answered, moment
from tide.serve.schemas import Rows

_PROBLEM = {"content": {JSON: {"schema": schemas.Problem.model_json_schema()}}}
router = APIRouter(
    responses={
        "4XX": _PROBLEM | {"description": "The request is refused."},
        503: _PROBLEM | {"description": "There is no commit to answer from, as just after an erasure."},
    }
)


class ActivityResponse(JSONResponse):
    media_type = ACTIVITY_JSON


@router.get("/feed", response_model=schemas.Feed, response_class=ActivityResponse)
async def get_feed(request: Request, query: Annotated[parameters.FeedQuery, Query()]) -> Response:
    """The newest events by those whom a vertex follows, as an Activity Streams 2.0 collection with its first page."""
    commit = _current(request)
    document = collection(str(request.base_url), query, await _feed_page(request, commit, query, None))
    return answered(commit.manifest.number, CONTEXT | document, ACTIVITY_JSON)


@router.get("/feed/page", response_model=schemas.FeedPage, response_class=ActivityResponse)
async def get_feed_page(request: Request, query: Annotated[parameters.FeedPageQuery, Query()]) -> Response:
    """One page of a feed. A link to the next page holds across commits."""
    commit = _current(request)
    page = await _feed_page(request, commit, query, query.cursor)
    document = collection_page(str(request.base_url), query, query.cursor, page)
    return answered(commit.manifest.number, CONTEXT | document, ACTIVITY_JSON)


@router.get("/top", response_model=Rows[schemas.Score])
async def get_top(request: Request, query: Annotated[parameters.TopQuery, Query()]) -> Response:
    """An algorithm's ranked table at one time."""
    commit = _current(request)
    tables, model = commit.tables, commit.model(query.model)
    name = tables.algorithm(query.algorithm)
    if query.at is None:
        return _rows(commit, tables.latest(name, model), query, tables.last_times[model], model=model, algorithm=name)
    time = parameters.parse_time(commit.clock, query.at, "at")
    if not len(await _slowly(request, lambda: tables.rows("summary", time, time, model))):
        raise Refusal(404, f"Nothing was published for {model} at {commit.clock.show(time)}.")
    found = await _slowly(request, lambda: tables.rows(name, time, time, model))
    return _rows(commit, found, query, time, model=model, algorithm=name)


@router.get("/scores", response_model=Rows[schemas.NamedScore])
async def get_scores(request: Request, query: Annotated[parameters.ScoresQuery, Query()]) -> Response:
    """A vertex's row at the last time, from each algorithm's table that has one."""
    commit = _current(request)
    tables, model = commit.tables, commit.model(query.model)
    time = tables.last_times[model]
    found = await _slowly(request, lambda: tables.scores(model, query.vertex))
    return answered(commit.manifest.number, _about(commit, time) | {"model": model, "total": len(found), "rows": found})


@router.get("/history", response_model=Rows[schemas.Score])
async def get_history(request: Request, query: Annotated[parameters.HistoryQuery, Query()]) -> Response:
    """A vertex's rows in one algorithm's table, oldest first."""
    commit = _current(request)
    tables, model = commit.tables, commit.model(query.model)
    name, (start, end) = tables.algorithm(query.algorithm), query.times(commit.clock, commit.manifest.time)
    found = await _slowly(request, lambda: tables.rows(name, start, end, model, query.vertex))
    return _rows(commit, found, None, end, model=model, algorithm=name)


@router.get("/changes", response_model=Rows[schemas.Change])
async def get_changes(request: Request, query: Annotated[parameters.ChangesQuery, Query()]) -> Response:
    """The surges and lulls, newest first."""
    commit = _current(request)
    start, end = query.times(commit.clock, commit.manifest.time)
    return _rows(commit, await _slowly(request, lambda: commit.tables.changes(start, end, query.vertex)), query, end)


@router.get("/explain", response_model=Rows[schemas.Part])
async def get_explain(request: Request, query: Annotated[parameters.ExplainQuery, Query()]) -> Response:
    """What a vertex's score is made of. The first request after a commit runs the algorithm."""
    commit = _current(request)
    model, analyzed = commit.model(query.model), commit.analyzed
    served = commit.graph(model)
    explainable = [name for name in analyzed if name in get_args(parameters.Explained)]
    name: str = query.algorithm or [*explainable, "degree"][0]
    found = await _slowly(request, lambda: _arrow(served.explain(name, analyzed.get(name, {}), query.vertex, query.by)))
    return _rows(commit, found, query, commit.manifest.time, model=model, algorithm=name)


@router.get("/neighbors", response_model=Rows[schemas.Neighbor])
async def get_neighbors(request: Request, query: Annotated[parameters.NeighborsQuery, Query()]) -> Response:
    """Those within some hops of a vertex, nearest and then firmest first."""
    commit = _current(request)
    model, kinds = commit.model(query.model), as_kinds(query.kinds)
    served, direction, other = commit.graph(model), query.direction, query.shared_with

    def find() -> pa.Table:
        with served.filtered(kinds):
            found = neighbors(
                served.graph, query.vertex, query.hops, direction=direction, kinds=kinds, shared_with=other
            )
        return _arrow(found)

    return _rows(commit, await _slowly(request, find), query, commit.manifest.time, model=model)


@router.get("/path", response_model=Rows[schemas.Distance])
async def get_path(request: Request, query: Annotated[parameters.PathQuery, Query()]) -> Response:
    """The shortest path between two vertices, and the distribution of their distance over the samples."""
    commit = _current(request)
    model, kinds = commit.model(query.model), as_kinds(query.kinds)
    served, ends = commit.graph(model), (query.source, query.target)

    def find() -> pa.Table:
        with served.filtered(kinds):
            found = path(served.graph, *ends, direction=query.direction, kinds=kinds, examples=query.examples)
        return _arrow(found.astype({"distance": "Int64"}))

    return _rows(commit, await _slowly(request, find), None, commit.manifest.time, model=model)


@router.get("/report", response_class=HTMLResponse)
async def get_report(request: Request) -> Response:
    """The HTML report."""
    commit = _current(request)
    if commit.tables.report is None:
        raise Refusal(404, "The output has no report.")
    return answered(commit.manifest.number, commit.tables.report, "text/html")


@router.get("/", response_model=schemas.Status)
async def get_status(request: Request) -> Response:
    """Which commit is being served, and what it has."""
    commit, watcher = _current(request), request.app.state.watcher
    manifest = commit.manifest
    status = _about(commit, manifest.time) | {
        "newest_commit": watcher.newest().number,
        "problem": watcher.problem,
        "every": str(commit.clock.every),
        "models": list(manifest.models),
        "algorithms": commit.published.algorithms if commit.published else [],
        "last_run": manifest.last_run,
    }
    return answered(manifest.number, status)


def _current(request: Request) -> Commit:
    return request.app.state.watcher.current()


async def _slowly[T](request: Request, work: Callable[[], T]) -> T:
    return await request.app.state.workers.run(work)


async def _feed_page(request: Request, commit: Commit, query: parameters.FeedQuery, cursor: str | None) -> Page:
    """Once a filter's lists are built, reading a page takes less time than handing it to a thread would."""
    served, wanted = commit.graph(commit.model(query.model)), (as_kinds(query.follows), as_kinds(query.kinds))

    def read() -> Page:
        with served.filtered(*wanted):
            return feed(served.graph, query.vertex, query.limit, follows=wanted[0], kinds=wanted[1], cursor=cursor)

    page = read() if wanted in served.quick_feeds else await _slowly(request, read)
    served.quick_feeds.add(wanted)
    served.asked_feeds.add(wanted)
    return page


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)


def _about(commit: Commit, time: int) -> dict[str, object]:
    manifest = commit.manifest
    return {"commit": manifest.number, "time": moment(commit.clock, time), "complete": commit.complete(time)}


def _rows(commit: Commit, table: pa.Table, paged: parameters.Paged | None, time: int, **labels: str) -> Response:
    page = table if paged is None else table[paged.offset : paged.offset + paged.limit]
    rows = {"total": len(table), "rows": page.to_pylist()}
    return answered(commit.manifest.number, _about(commit, time) | labels | rows)
