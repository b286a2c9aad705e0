"""The HTTP server: the API, the metrics and the operator page."""

from __future__ import annotations

import socket
from typing import TYPE_CHECKING

from aiohttp import web

from assayd.service.config import split_address
from assayd.service.loop import LoopThread
from assayd.service.ports import listening_socket
from assayd.service.web import changes, files, guard, live, metrics, queries
from assayd.service.web.exchange import DAEMON
from assayd.service.web.intake import Intake

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon


class Server:
    """Serves on a thread of its own. Handlers hand whatever may wait to `asyncio.to_thread`."""

    def __init__(self, daemon: Daemon) -> None:
        self.url = ""
        self._daemon = daemon
        self._socket: socket.socket | None = None
        self._thread = LoopThread("http")

    def bind(self) -> None:
        """Take the port."""
        self._socket = listening_socket(*split_address(self._daemon.config.http.listen), "[http] listen")
        host, port = self._socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def start(self) -> None:
        """Begin answering."""
        assert self._socket is not None
        app = web.Application()
        app[DAEMON] = self._daemon
        app[changes.INTAKES] = {
            name: Intake(stream, self._daemon.journal) for name, stream in self._daemon.streams.items()
        }
        guard.install(app)
        live.install(app, self._thread.loop)
        for module in (queries, changes, metrics, files):
            app.add_routes(module.routes)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=2.0)
        self._thread.start(self._serve(self._socket))

    async def _serve(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    def stop(self) -> None:
        """Finish the requests in hand, and close."""
        self._thread.stop(self._runner.cleanup())
