"""The daemon: builds its parts from a config, starts them, and reports on them until it is stopped."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import TypeVar

from assayd.errors import AssaydError
from assayd.service import systemd
from assayd.service.config import Config, Part, chosen_stream
from assayd.service.control import Control
from assayd.service.health import Conditions
from assayd.service.journal import Journal, Record
from assayd.service.journal.cursor import Cursor
from assayd.service.journal.pruning import Pruner
from assayd.service.lab.loop import Lab
from assayd.service.messages import Overview, Status
from assayd.service.state import StateFolder
from assayd.service.stream import Stream
from assayd.service.web import Server
from assayd.service.worker import Worker

TICK_SECONDS = 0.2
HEARTBEAT_SECONDS = 1.0
_HOUSEKEEPING_SECONDS = 0.5
T = TypeVar("T")
_log = logging.getLogger(__name__)


class Daemon:
    """What sources, outputs, the HTTP server and the lab loop are given to work with.

    Listeners must not wait. `on_results` ones get each committed batch on its stream's thread, in that
    stream's order. `on_status` ones get a stream's status when it changes, and as a heartbeat.
    """

    def __init__(self, config: Config, state: StateFolder, journal: Journal) -> None:
        self.config, self.state, self.journal, self.archive = config, state, journal, journal.archive
        self.conditions = Conditions("daemon")  # these show in the health of every stream
        self.on_results: list[Callable[[Sequence[Record]], None]] = []
        self.on_status: list[Callable[[Status], None]] = []
        self.cursors: list[Cursor] = []
        self.pruner = Pruner(journal, config.storage, self.cursors)
        self.streams = {
            settings.name: Stream(settings, journal, self._publish, self.conditions)
            for settings in config.streams
        }
        self.controls = {name: Control(stream, journal, state) for name, stream in self.streams.items()}
        for control in self.controls.values():
            control.resume()
        self.lab = Lab(self)
        self.server = Server(self)
        self._housekeeper = Worker("housekeeping", self._keep_house, self.conditions, "maintenance_required")
        self._reported: dict[str, tuple[Status, float]] = {}

    def stream(self, name: str | None) -> Stream:
        """A stream by the name that a user gave, which may be left out where there is only one."""
        return self.streams[chosen_stream(name, list(self.streams))]

    def cursor(self, label: str) -> Cursor:
        """A durable output's place in the journal. Ask for it while the output is being opened."""
        self.cursors.append(Cursor(self.journal, label))
        return self.cursors[-1]

    def overview(self) -> Overview:
        """Every stream's status."""
        return Overview(True, [stream.status() for stream in self.streams.values()])

    def serve(self, stopped: Callable[[], bool]) -> None:
        """Run until `stopped` says so. Parts stop in the reverse of this order: sources before outputs."""
        parts: list[Part] = [each.open(self, label) for label, each in self.config.labelled_outputs().items()]
        parts += [self._housekeeper, self.lab]
        parts += [
            each.settings.source.open(self, each) for each in self.streams.values() if each.settings.source
        ]
        with ExitStack() as running:
            running.callback(self._save_cursors)
            self.server.bind()  # so that a port in use is found before any spectrum is taken in
            for part in (*parts, self.server):
                part.start()
                running.callback(part.stop)
            self.state.announce(self.server.url)
            self.journal.note(None, "start", "The daemon started.")
            _log.info("ready at %s with %s", self.server.url, ", ".join(self.streams))
            systemd.notify("READY=1")
            self._watch(stopped)
            systemd.notify("STOPPING=1")
            self.conditions.set("stop", "failure", "stopped", "The daemon is stopping.", log=False)
            for stream in self.streams.values():
                self._report(stream)
        self.journal.note(None, "stop", "The daemon stopped.")

    def _watch(self, stopped: Callable[[], bool]) -> None:
        patience = systemd.watchdog_seconds()
        while not stopped():
            for stream in self.streams.values():
                self._report(stream)
            # A silent instrument or a full disk is no reason for a restart; a batch that never ends is.
            now = time.monotonic()
            if patience and all(
                now - (each.busy_since or now) < patience / 2 for each in self.streams.values()
            ):
                systemd.notify("WATCHDOG=1")
            time.sleep(min(TICK_SECONDS, (patience or 1) / 4))

    def _report(self, stream: Stream) -> None:
        status, now = stream.status(), time.monotonic()
        before, reported_at = self._reported.get(stream.name, (None, 0.0))
        if before and before.health != status.health:
            causes = " ".join(reason.message for reason in status.reasons)
            message = f"Health is {status.health.replace('_', ' ')}. {causes}".strip()
            _log.info("%s: %s", stream.name, message)
            self.journal.note(stream.name, "health", message)
        if (
            not before
            or _gist(before) != _gist(status)
            or now - reported_at > HEARTBEAT_SECONDS - TICK_SECONDS / 2
        ):
            self._reported[stream.name] = (status, now)
            _tell(self.on_status, status)

    def _publish(self, records: Sequence[Record]) -> None:
        if records:
            _tell(self.on_results, records)

    def _keep_house(self) -> None:
        self._housekeeper.stopping.wait(_HOUSEKEEPING_SECONDS)
        if fault := self.journal.lasting_fault():
            self.conditions.set("storage", "failure", fault.code, str(fault))
            return
        for cursor in self.cursors:
            cursor.save()
        self.pruner.tidy()
        if refusal := self.journal.refusal:
            self.conditions.set("storage", "failure", refusal.code, str(refusal))
        else:
            self.conditions.clear("storage")
        self.journal.write_events()

    def _save_cursors(self) -> None:
        with suppress(AssaydError):
            for cursor in self.cursors:
                cursor.save()


def _gist(status: Status) -> object:
    """What in a status is worth a message of its own."""
    codes = [reason.code for reason in status.reasons]
    return status.health, codes, status.quality, status.calibration, status.grade, status.maintenance


def _tell(listeners: Sequence[Callable[[T], None]], news: T) -> None:
    for listener in listeners:
        try:
            listener(news)
        except Exception:  # the results are committed, so the source must not see a failure and send again
            _log.exception("an output failed")


def run(config: Config, stopped: Callable[[], bool]) -> None:
    """Claim the state folder and serve."""
    state = StateFolder(config.state)
    with state.claimed(), closing(Journal(state.journal)) as journal:
        Daemon(config, state, journal).serve(stopped)
