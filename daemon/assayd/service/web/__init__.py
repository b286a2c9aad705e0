"""The HTTP server, on a thread and an event loop of its own."""

from __future__ import annotations

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from aiohttp import web

from assayd.service.config import split_address
from assayd.service.ports import listening_socket
from assayd.service.web.api import application

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon


class Server:
    """Serves the API. Handlers hand whatever may wait to `asyncio.to_thread`."""

    def __init__(self, daemon: Daemon) -> None:
        self.url = ""
        self._daemon = daemon
        self._socket: socket.socket | None = None
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(4, "http"))
        self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)

    def bind(self) -> None:
        """Take the port."""
        self._socket = listening_socket(*split_address(self._daemon.config.http.listen), "[http] listen")
        host, port = self._socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def start(self) -> None:
        """Begin answering."""
        assert self._socket is not None
        self._runner = web.AppRunner(application(self._daemon), access_log=None, shutdown_timeout=2.0)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._serve(self._socket), self._loop).result()

    async def _serve(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    def stop(self) -> None:
        """Finish the requests in hand, and close."""
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
