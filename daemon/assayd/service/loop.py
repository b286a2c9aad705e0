"""An event loop on a thread of its own, for a server that is written with asyncio."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_THREADS = 8


class LoopThread:
    """Each server has its own, so that one which is stuck holds up no other."""

    def __init__(self, name: str) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(ThreadPoolExecutor(_THREADS, name))
        self._thread = threading.Thread(target=self.loop.run_forever, name=name, daemon=True)

    def start(self, opening: Coroutine[Any, Any, T]) -> T:
        """Begin running, and wait for a coroutine's outcome."""
        self._thread.start()
        return asyncio.run_coroutine_threadsafe(opening, self.loop).result()

    def stop(self, closing: Coroutine[Any, Any, None]) -> None:
        """Wait for a coroutine, cancel whatever else is left, and end."""
        asyncio.run_coroutine_threadsafe(_finish(closing), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


async def _finish(closing: Coroutine[Any, Any, None]) -> None:
    await closing
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


class Bell:
    """Lets any thread wake coroutines. Ringing costs next to nothing unless one is waiting."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.rings = 0
        self._loop, self._event, self._awaited = loop, asyncio.Event(), False

    def ring(self, _news: object = None) -> None:
        """Wake those who wait. It fits `Daemon.on_results` and `Daemon.on_status`."""
        self.rings += 1
        if self._awaited:
            self._awaited = False
            with suppress(RuntimeError):  # the loop has been closed
                self._loop.call_soon_threadsafe(self._event.set)

    async def wait(self, heard: int) -> int:
        """Wait until `rings` has moved on from `heard`, and return it."""
        while self.rings == heard:
            self._event.clear()
            self._awaited = True
            if self.rings == heard:  # a ring before the line above has woken nobody
                await self._event.wait()
        return self.rings
