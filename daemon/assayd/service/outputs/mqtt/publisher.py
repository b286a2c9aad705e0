"""Follow the journal to the broker. The cursor moves only over results that the broker has acknowledged.

MQTT gives a connection one last will, so each stream has a connection of its own. Then no retained status
outlives the daemon saying that a value is good.
"""

import time
from collections import deque
from contextlib import suppress

import msgspec

from assayd.calibration.result import Reason
from assayd.errors import AssaydError
from assayd.service.daemon import Daemon
from assayd.service.health import CODES
from assayd.service.messages import PublishedValue, Status
from assayd.service.outputs.mqtt import Settings
from assayd.service.outputs.mqtt.link import Broker, Link, wait
from assayd.service.worker import Worker

STATUS_SECONDS = 5.0
STATUS_EXPIRY_SECONDS = 20  # for a broker that was down itself when the daemon ended, and so sent no will
_PACE_SECONDS = 0.05  # the journal is polled: waking a thread would add to a prediction's latency
_BACKLOG = 5  # with more unsent results than this, only the broker sets the pace
CATCH_UP_RATE = 1000  # a second, beside new results; a broker drops what its subscribers cannot keep up with
_BURST = 500
_ANSWER_SECONDS = 30.0
_FLUSH_SECONDS = 2.0
_OFFLINE = Reason("offline", "The daemon's connection to the broker has ended.")


class Publisher:
    """One thread drives all the connections. When any fails, all begin anew from the cursor."""

    def __init__(self, settings: Settings, daemon: Daemon, label: str) -> None:
        self._settings, self._streams, self._journal = settings, daemon.streams, daemon.journal
        self._broker = Broker(settings, f"{label} {daemon.config.state}")
        self._cursor = daemon.cursor(label)
        self._links: dict[str, Link] = {}
        self._sent = self._cursor.position
        self._in_flight: deque[tuple[Link, int, int]] = deque()  # with the message's number and position
        self._reported: dict[str, tuple[object, float]] = {}
        self._progressed_at = 0.0
        self._allowance, self._earned = 0.0, 0.0
        self._news = False
        self._worker = Worker(f"output {label}", self._step, daemon.conditions, "maintenance_required")
        daemon.on_status.append(self._note_news)

    def start(self) -> None:
        """Begin connecting. A broker that is down shows in the health, and stops nothing."""
        self._worker.start()

    def stop(self) -> None:
        """Send what a moment allows, with the last status. The rest is sent after the next start."""
        self._worker.stop()
        deadline = time.monotonic() + _FLUSH_SECONDS
        with suppress(AssaydError):
            while len(self._links) == len(self._streams) and time.monotonic() < deadline:
                self._exchange()
                if not self._in_flight:
                    for link in self._links.values():
                        link.close()
                    return
                wait(self._links.values(), 0.05)
        self._drop()

    def _note_news(self, _status: Status) -> None:
        self._news = True

    def _step(self) -> None:
        try:
            if not self._links:
                self._connect()
            if self._news or self._in_flight or self._sent < self._journal.position:
                self._news = False
                self._exchange()
            if self._journal.position - self._sent > _BACKLOG and self._allowance > _BACKLOG:
                wait(self._links.values(), _PACE_SECONDS)
            else:
                time.sleep(_PACE_SECONDS)
        except BaseException:
            self._drop()
            self._worker.stopping.wait(1.0)
            raise

    def _connect(self) -> None:
        for name, stream in self._streams.items():
            self._links[name] = self._broker.connect(name, msgspec.json.encode(_offline(stream.status())))
        # A broker may take the connection and then refuse a topic. So the first result goes alone, and
        # until it is through, this does not count as a recovery.
        self._send(1)
        while self._in_flight and not self._worker.stopping.is_set():
            wait(self._links.values(), 0.05)
            self._receive()

    def _drop(self) -> None:
        for link in self._links.values():
            link.drop()
        self._links, self._reported = {}, {}
        self._in_flight.clear()
        self._sent = self._cursor.position

    def _exchange(self) -> None:
        self._receive()
        self._send(min(link.window for link in self._links.values()) - len(self._in_flight))

    def _receive(self) -> None:
        try:
            for link in self._links.values():
                link.exchange()
        finally:
            while self._in_flight and self._in_flight[0][1] in self._in_flight[0][0].acknowledged:
                link, number, position = self._in_flight.popleft()
                link.acknowledged.remove(number)
                self._cursor.acknowledge(position)
                self._progressed_at = time.monotonic()
        if self._in_flight and time.monotonic() - self._progressed_at > _ANSWER_SECONDS:
            raise self._broker.fault("does not acknowledge messages")

    def _send(self, room: int) -> None:
        """Send the statuses that are due, which no backlog holds up, and up to `room` results."""
        now = time.monotonic()
        if not self._in_flight:
            self._progressed_at = now
        self._send_statuses(now)
        self._send_results(now, room)

    def _send_statuses(self, now: float) -> None:
        for name, link in self._links.items():
            status = self._streams[name].status()
            codes = [reason.code for reason in status.reasons]
            gist = (status.health, codes, status.quality, status.calibration, status.result)
            before, reported_at = self._reported.get(name, (None, 0.0))
            if (gist != before or now - reported_at > STATUS_SECONDS) and link.has_room:
                expiry = None if status.quality == "bad" else STATUS_EXPIRY_SECONDS
                topic, body = self._settings.topic(name, "status"), msgspec.json.encode(status)
                self._in_flight.append((link, link.publish(topic, body, retain=True, expiry=expiry), 0))
                self._reported[name] = (gist, now)

    def _send_results(self, now: float, room: int) -> None:
        earned = self._journal.position + CATCH_UP_RATE * now
        self._allowance, self._earned = min(self._allowance + earned - self._earned, _BURST), earned
        room = min(room, int(self._allowance))
        for stored in self._cursor.read(self._sent, room) if room > 0 else ():
            # A stream that has left the config may still have results waiting.
            link = self._links.get(stored.stream) or next(iter(self._links.values()))
            if not link.has_room:
                break
            number = link.publish(self._settings.topic(stored.stream, "result"), stored.body)
            self._in_flight.append((link, number, stored.position))
            self._sent, self._allowance = stored.position, self._allowance - 1


def _offline(status: Status) -> Status:
    """The status that stands for a stream while the broker hears nothing of it."""
    values = {
        name: PublishedValue(None, each.unit, None, None, "bad") for name, each in status.values.items()
    }
    return Status(
        status.stream, status.at, "failure", CODES["failure"], (_OFFLINE,), "bad", values, status.sequence
    )
