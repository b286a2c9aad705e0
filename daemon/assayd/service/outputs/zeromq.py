"""Results and health on a ZeroMQ PUB socket. Sending never waits, so each stream's thread does it."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
import zmq

from assayd.service.config import Config, OutputSettings
from assayd.service.journal import Record
from assayd.service.messages import Status
from assayd.service.sockets import Curve, Endpoint, Socket

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

HELD_PER_SUBSCRIBER = 20_000
_MORE = int(zmq.SNDMORE)


class Settings(OutputSettings, frozen=True, tag="zmq"):
    """An `[[output]]` of type "zmq"."""

    bind: str | None = None
    connect: str | None = None
    curve: Curve | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        self.endpoint()

    def endpoint(self) -> Endpoint:
        """Where the socket goes."""
        return Endpoint(self.bind, self.connect, self.curve, self.insecure)

    def check(self, config: Config, targets: Mapping[str, Mapping[str, str]], running: bool) -> list[str]:
        return [self.endpoint().check(running), *(f"result/{name}/  status/{name}/" for name in targets)]

    def open(self, daemon: Daemon, label: str) -> Publisher:
        return Publisher(self, daemon)


class Publisher:
    """Sends a topic frame, then the JSON."""

    def __init__(self, settings: Settings, daemon: Daemon) -> None:
        options = {zmq.SNDHWM: HELD_PER_SUBSCRIBER, zmq.MAXMSGSIZE: 4096, zmq.LINGER: 500}
        self._socket = Socket(zmq.PUB, settings.endpoint(), options)
        self._lock = threading.Lock()
        daemon.on_results.append(self._send_results)
        daemon.on_status.append(self._send_status)

    def start(self) -> None:
        """Bind or connect."""
        self._socket.attach()

    def stop(self) -> None:
        """Give subscribers a moment for the last messages, and close."""
        with self._lock:
            self._socket.close()

    def _send_results(self, records: Sequence[Record]) -> None:
        self._send(f"result/{records[0].result.stream}/", [record.body for record in records])

    def _send_status(self, status: Status) -> None:
        self._send(f"status/{status.stream}/", [msgspec.json.encode(status)])

    def _send(self, topic: str, bodies: list[bytes]) -> None:
        frame, send = topic.encode(), self._socket.raw.send
        with self._lock:
            for body in bodies:
                send(frame, _MORE)
                send(body)
