"""Results and statuses as server-sent events. Each client reads the journal at its own pace."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web

from assayd.errors import AssaydError
from assayd.service.journal import Stored
from assayd.service.loop import Bell
from assayd.service.web.exchange import DAEMON, filter_of, stream_of, whole_number

MAX_CLIENTS = 100
_GATHER_SECONDS = 0.02
_STALLED_SECONDS = 30.0
_PAGE = 200


def install(app: web.Application, loop: asyncio.AbstractEventLoop) -> None:
    """Add the route, and listen to the daemon."""
    feed = _Feed(loop)
    app[DAEMON].on_results.append(feed.bell.ring)
    app[DAEMON].on_status.append(feed.bell.ring)
    app.on_shutdown.append(feed.end)
    app.router.add_get("/api/live", feed.serve, allow_head=False)


class _Feed:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.bell = Bell(loop)
        self._clients, self._ending = 0, False

    async def end(self, _app: web.Application) -> None:
        self._ending = True
        self.bell.ring()

    async def serve(self, request: web.Request) -> web.StreamResponse:
        follower = _Follower(request)
        if self._clients >= MAX_CLIENTS:
            raise AssaydError(f"The live feed has its limit of {MAX_CLIENTS} clients. Close one.", "busy")
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        self._clients += 1
        try:
            with suppress(ConnectionError, TimeoutError, AssaydError):  # a client then connects again
                await response.prepare(request)
                while not self._ending:
                    heard = self.bell.rings
                    page = await follower.next_results()
                    async with asyncio.timeout(_STALLED_SECONDS):
                        await response.write(follower.events(page))
                    if len(page) < _PAGE:
                        await self.bell.wait(heard)
                        await asyncio.sleep(_GATHER_SECONDS)
                await response.write(follower.events([]))
                return response
            if request.transport:
                request.transport.abort()
            return response
        finally:
            self._clients -= 1


class _Follower:
    """One client's place: a sequence number if it follows one stream, else a position in the journal."""

    def __init__(self, request: web.Request) -> None:
        self._daemon, self._name = request.app[DAEMON], filter_of(request)
        if "after" in request.query:
            self._name = stream_of(request).name
        resumed = request.headers.get("Last-Event-ID") or request.query.get("after")
        self._place = min(whole_number(resumed, "after"), self._newest()) if resumed else self._newest()

    def _newest(self) -> int:
        return self._daemon.streams[self._name].sequence if self._name else self._daemon.journal.position

    async def next_results(self) -> list[Stored]:
        archive = self._daemon.archive
        if self._place >= self._newest():
            return []
        if self._name:
            return await asyncio.to_thread(archive.after, self._name, self._place, _PAGE)
        return await asyncio.to_thread(archive.following, self._place, _PAGE)

    def events(self, page: list[Stored]) -> bytes:
        """Some results, then the statuses as they are now."""
        events = []
        for stored in page:
            self._place = stored.sequence if self._name else stored.position
            events.append(b"event: result\nid: %d\ndata: %b\n\n" % (self._place, stored.body))
        for name, stream in self._daemon.streams.items():
            if self._name in (None, name):
                status = msgspec.json.encode(stream.status())
                events.append(b"event: status\nid: %d\ndata: %b\n\n" % (self._place, status))
        return b"".join(events)
