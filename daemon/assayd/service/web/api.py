"""The API for status, results and changes to streams, and who may use it."""

from __future__ import annotations

import asyncio
import hmac
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from assayd.errors import AssaydError
from assayd.service.commands import Command, carry_out
from assayd.service.config import is_loopback, split_address

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

MAX_RESULTS = 10_000
DAEMON: web.AppKey[Daemon] = web.AppKey("daemon")
TOKEN = web.AppKey("token", str)
_STATUS_BY_CODE = {"unknown_stream": 404, "journal": 503, "journal_damaged": 503, "storage_full": 503}
routes = web.RouteTableDef()


def application(daemon: Daemon) -> web.Application:
    """The routes behind their guard."""
    app = web.Application(middlewares=[_guard])
    app[DAEMON], app[TOKEN] = daemon, daemon.state.make_token()
    app.add_routes(routes)
    return app


def json_response(value: object, status: int = 200) -> web.Response:
    """Any value that msgspec can encode."""
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    given = request.headers.get("Authorization", "").removeprefix("Bearer ").encode(errors="replace")
    if not hmac.compare_digest(given, request.app[TOKEN].encode()):
        host, _ = split_address(request.app[DAEMON].config.http.listen)
        # A foreign page can point its own name at loopback, so the name that was asked for counts too.
        local = is_loopback(host) and is_loopback(request.url.host or "")
        if not local or request.method not in ("GET", "HEAD"):
            message = "Send the state folder's token, as `Authorization: Bearer TOKEN`."
            return json_response({"error": message, "code": "token"}, 401)
    try:
        return await handler(request)
    except AssaydError as error:
        return json_response({"error": str(error), "code": error.code}, _STATUS_BY_CODE.get(error.code, 400))


def _count(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not text.isdecimal() or len(text) > 18:
        raise AssaydError(f"`{name}` must be a whole number, 0 or more.")
    return int(text)


@routes.get("/api/status")
async def _status(request: web.Request) -> web.Response:
    return json_response(request.app[DAEMON].overview())


@routes.get("/api/results")
async def _results(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    stream = daemon.stream(request.query.get("stream"))
    after, limit = _count(request, "after", 0), min(_count(request, "limit", MAX_RESULTS), MAX_RESULTS)
    page = await asyncio.to_thread(daemon.archive.after, stream.name, after, limit)
    return json_response([msgspec.Raw(stored.body) for stored in page])


@routes.post("/api/streams/{stream}/{action:activate|shadow|rollback|maintenance}")
async def _change(request: web.Request) -> web.Response:
    daemon = request.app[DAEMON]
    stream = daemon.stream(request.match_info["stream"])
    try:
        command = msgspec.json.decode(await request.read() or b"{}", type=Command)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise AssaydError(f"The request cannot be read: {error}.") from None
    await asyncio.to_thread(carry_out, daemon.controls[stream.name], request.match_info["action"], command)
    return json_response(stream.status())
