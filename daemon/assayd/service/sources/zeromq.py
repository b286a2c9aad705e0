"""Spectra from a ZeroMQ PULL or SUB socket."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import zmq
from msgspec import structs
from zmq.utils.monitor import recv_monitor_message

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.config import SourceSettings
from assayd.service.messages import Arrival
from assayd.service.sockets import Curve, Endpoint, Socket
from assayd.service.sources.message import MAX_MESSAGE_BYTES, decode_message, too_large
from assayd.service.sources.numbering import Numbering
from assayd.service.stream import Stream
from assayd.service.worker import Worker
from assayd.spectra import Unreadable

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

# ZeroMQ holds up to _HELD messages of a peer, and drops a peer whose frame is over MAX_FRAME_BYTES
# before it allocates anything. Their product bounds the memory that a peer can take.
MAX_FRAME_BYTES = 3 * MAX_MESSAGE_BYTES
_HELD = 16
_BATCH = 256
_STALL_SECONDS = 5.0
_LAST_SECONDS = 2.0
_IDLE_MILLISECONDS = 250
_NO_WAIT = int(zmq.NOBLOCK)
_log = logging.getLogger(__name__)


class Settings(SourceSettings, frozen=True, tag="zmq"):
    """A source of type "zmq". A SUB socket takes the messages whose first frame starts with `topic`."""

    socket: Literal["pull", "sub"] = "pull"
    bind: str | None = None
    connect: str | None = None
    topic: str = ""
    curve: Curve | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        self.endpoint()

    def endpoint(self) -> Endpoint:
        """Where the socket goes."""
        return Endpoint(self.bind, self.connect, self.curve, self.insecure)

    def check(self, running: bool) -> str:
        return f"ZeroMQ {self.socket.upper()}, {self.endpoint().check(running)}"

    def open(self, daemon: Daemon, stream: Stream) -> Receiver:
        return Receiver(self, daemon, stream)


class Receiver:
    """Takes no message while it holds uncommitted ones, which is what pushes back on a sender."""

    def __init__(self, settings: Settings, daemon: Daemon, stream: Stream) -> None:
        self._stream = stream
        self._topic_frames = int(settings.socket == "sub")
        options: dict[zmq.SocketOption, int | bytes] = {zmq.MAXMSGSIZE: MAX_FRAME_BYTES, zmq.RCVHWM: _HELD}
        if settings.socket == "sub":
            options[zmq.SUBSCRIBE] = settings.topic.encode()
        self._socket = Socket(zmq.SUB if settings.socket == "sub" else zmq.PULL, settings.endpoint(), options)
        self._monitor = self._socket.raw.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED
        )
        self._poller = zmq.Poller()
        self._poller.register(self._socket.raw, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        self._dropped_at: float | None = None
        self._held: list[Arrival] = []
        self._numbering = Numbering(stream, daemon.journal)
        self._progressed_at = clock.uptime()
        self._catching_up = False
        self._worker = Worker(f"source of {stream.name}", self._step, stream.conditions)

    def start(self) -> None:
        """Bind or connect, and begin receiving."""
        self._socket.attach()
        self._worker.start()

    def stop(self) -> None:
        """Commit what has already been received, and close."""
        if not self._worker.stop():
            return  # its thread still has the socket
        deadline = time.monotonic() + _LAST_SECONDS
        with suppress(AssaydError):
            while time.monotonic() < deadline and (self._held or self._socket.raw.poll(10)):
                self._step()
        self._socket.raw.disable_monitor()
        self._monitor.close(0)
        self._socket.close()

    def _step(self) -> None:
        drained = False
        if not self._held:
            ready = dict(self._poller.poll(_IDLE_MILLISECONDS))
            drained = self._socket.raw not in ready or self._receive()
            if self._monitor in ready or self._dropped_at:
                self._follow_connection(drained)
        # What piled up while the stream stood still is no longer the state of the process.
        self._catching_up |= clock.uptime() - self._progressed_at > _STALL_SECONDS
        if self._held:
            if self._catching_up:
                self._held = [structs.replace(arrival, late=True) for arrival in self._held]
            self._stream.process(self._held, self._numbering.marks)
            self._held, self._numbering.marks = [], {}
        self._catching_up &= not drained
        self._progressed_at = clock.uptime()

    def _receive(self) -> bool:
        """Take the messages that are waiting, up to a batch; whether that was all of them."""
        socket, size, fresh_from = self._socket.raw, 0, self._stream.fresh_from()
        for count in range(_BATCH):
            try:
                frame = socket.recv(_NO_WAIT, copy=False)
            except zmq.Again:
                # In a flood the socket is only being refilled, and a larger batch is worth the wait.
                if count >= _HELD and socket.poll(20 if self._catching_up else 1):
                    continue
                return True
            frames = [frame.bytes]
            while frame.more:
                frame = socket.recv(copy=False)
                frames.append(frame.bytes if len(frames) < 3 else b"")  # more make it unreadable anyway
            message = frames[self._topic_frames :]
            if arrival := self._numbering.admit(*decode_message(message, fresh_from), b"".join(message)):
                self._held.append(arrival)
            if (size := size + sum(map(len, frames))) > MAX_MESSAGE_BYTES:
                break
        return False

    def _follow_connection(self, drained: bool) -> None:
        """Connect again after an oversized frame, the one disconnection that ZeroMQ does not retry."""
        while self._monitor.poll(0):
            dropped = recv_monitor_message(self._monitor)["event"] == zmq.EVENT_DISCONNECTED
            if dropped:
                _log.info("%s: a peer has gone, or was cut off for an oversized frame", self._stream.name)
            self._dropped_at = time.monotonic() if dropped and self._socket.endpoint.connect else None
        if drained and self._dropped_at and time.monotonic() - self._dropped_at > 0.2:
            self._dropped_at = None
            error = too_large("was cut off as too large, or broke the protocol")
            self._held.append(Arrival(Unreadable("", error.code, str(error)), clock.now()))
            self._socket.raw.disconnect(self._socket.endpoint.address)
            self._socket.attach()
