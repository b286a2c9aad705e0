"""The routes that only read."""

import asyncio

import msgspec
from aiohttp import web

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.web import download, explanation, trend
from assayd.service.web.exchange import DAEMON, count, filter_of, json_response, moment, stream_of
from assayd.settings import suggest

MAX_ROWS = 10_000
routes = web.RouteTableDef()


@routes.get("/api/status")
async def _status(request: web.Request) -> web.Response:
    return json_response(request.app[DAEMON].overview())


@routes.get("/api/results")
async def _results(request: web.Request) -> web.Response:
    archive, name = request.app[DAEMON].archive, stream_of(request).name
    if "id" in request.query:
        page = await asyncio.to_thread(archive.with_id, name, request.query["id"], MAX_ROWS)
    elif "last" in request.query:
        page = (await asyncio.to_thread(archive.latest, name, count(request, "last", 1, MAX_ROWS)))[::-1]
    else:
        after, limit = count(request, "after", 0), count(request, "limit", MAX_ROWS, MAX_ROWS)
        page = await asyncio.to_thread(archive.after, name, after, limit)
    return json_response([msgspec.Raw(stored.body) for stored in page])


@routes.get("/api/results.csv", allow_head=False)
async def _csv(request: web.Request) -> web.StreamResponse:
    archive, stream = request.app[DAEMON].archive, stream_of(request)
    start, end = moment(request, "from"), moment(request, "to")
    pieces = download.csv_pieces(archive, stream, start or 0, 10**18 if end is None else end)
    piece = await asyncio.to_thread(next, pieces, b"")
    response = web.StreamResponse(headers={"Content-Disposition": download.disposition(stream.name)})
    response.content_type, response.charset = "text/csv", "utf-8"
    await response.prepare(request)
    try:
        while piece:
            await response.write(piece)
            piece = await asyncio.to_thread(next, pieces, b"")
    except (AssaydError, ConnectionError):
        if request.transport:  # so that a part of the table cannot pass for the whole
            request.transport.abort()
    return response


@routes.get("/api/trend")
async def _trend(request: web.Request) -> web.Response:
    archive, stream = request.app[DAEMON].archive, stream_of(request)
    known = [*stream.targets, *await asyncio.to_thread(archive.targets, stream.name)]
    target = request.query.get("target", known[0] if len(set(known)) == 1 else "")
    if target not in known:
        raise AssaydError(
            f'Stream "{stream.name}" has no target "{target}". {suggest(target, known)}', "not_found"
        )
    start, end = moment(request, "from"), moment(request, "to")
    buckets = max(count(request, "buckets", 1000, trend.MAX_BUCKETS), 1)
    end = clock.now() if end is None else end
    return json_response(
        await asyncio.to_thread(trend.summarize, archive, stream, target, start or 0, end, buckets)
    )


@routes.get("/api/spectrum")
async def _spectrum(request: web.Request) -> web.Response:
    daemon, stream = request.app[DAEMON], stream_of(request)
    sequence = count(request, "sequence", stream.latest.result.sequence if stream.latest else stream.sequence)
    target = request.query.get("target")
    return json_response(await asyncio.to_thread(explanation.explain, daemon, stream, sequence, target))


@routes.get("/api/events")
async def _events(request: web.Request) -> web.Response:
    archive, limit = request.app[DAEMON].archive, count(request, "limit", 100, MAX_ROWS)
    return json_response(await asyncio.to_thread(archive.events, filter_of(request), limit))


@routes.get("/api/audit")
async def _audit(request: web.Request) -> web.Response:
    return json_response(await asyncio.to_thread(request.app[DAEMON].archive.audit, filter_of(request)))


@routes.get("/api/lab")
async def _lab_pairs(request: web.Request) -> web.Response:
    name, limit = stream_of(request).name, count(request, "limit", 100, MAX_ROWS)
    return json_response(await asyncio.to_thread(request.app[DAEMON].lab.pairs, name, limit))
