"""Reading a request's parts, and answering in JSON."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.stream import Stream

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

DAEMON: web.AppKey[Daemon] = web.AppKey("daemon")


def json_response(value: object, status: int = 200) -> web.Response:
    """Any value that msgspec can encode."""
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


def stream_of(request: web.Request) -> Stream:
    """The stream named in the path or the query, or else the only one."""
    return request.app[DAEMON].stream(request.match_info.get("stream") or request.query.get("stream"))


def filter_of(request: web.Request) -> str | None:
    """The name of the stream that the query narrows an answer to, if it does."""
    return stream_of(request).name if "stream" in request.query else None


def whole_number(text: str, name: str) -> int:
    """A number from a query or a header."""
    if not text.isdecimal() or len(text) > 18:
        raise AssaydError(f"`{name}` must be a whole number, 0 or more.")
    return int(text)


def count(request: web.Request, name: str, default: int, most: int = 10**18) -> int:
    """A whole number in the query, held to `most`."""
    return min(whole_number(request.query.get(name, str(default)), name), most)


def moment(request: web.Request, name: str) -> int | None:
    """A time in the query, in milliseconds since 1970 or ISO 8601, as milliseconds."""
    if (text := request.query.get(name)) is None:
        return None
    if text.isdecimal():
        return whole_number(text, name)
    try:
        return clock.milliseconds(datetime.fromisoformat(text))
    except ValueError:
        raise AssaydError(
            f'`{name}` must be a time such as "2027-01-02T10:15:00Z" (write + as %2B), or milliseconds.'
        ) from None


async def body_of(request: web.Request, limit: int) -> bytes:
    """The body, which is refused as soon as it is known to be over `limit` bytes."""
    body = bytearray()
    if (request.content_length or 0) <= limit:
        try:
            while len(body) <= limit:
                if not (chunk := await request.content.readany()):
                    return bytes(body)
                body += chunk
        except (ConnectionError, web.RequestPayloadError):
            raise AssaydError("The request's body is cut off or damaged, so nothing was done.") from None
    raise AssaydError(f"The request is larger than the limit of {limit:,} bytes.", "too_large")
