"""The lab loop of all streams: a table comes in, is matched and stored, and then teaches the calibrations."""

from __future__ import annotations

import hashlib
import logging
import os
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from assayd.errors import AssaydError
from assayd.service.lab import MAX_TABLE_BYTES
from assayd.service.lab.desk import Desk
from assayd.service.lab.folder import ExportFolder, Stamp
from assayd.service.lab.intake import FOLDER
from assayd.service.lab.messages import Pair, Receipt
from assayd.service.lab.table import by_stream, rows_of, table_of_json
from assayd.service.worker import Worker
from assayd.spectra import ReadOptions, parse_sheet
from assayd.spectra.reading import DEFAULTS, load

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

_LOOK_SECONDS = 0.5
_LOGGED = 20  # problems and notes of one table
_log = logging.getLogger(__name__)


class Lab:
    """Takes one table at a time, from any thread, and returns once it has been applied."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon, self._journal = daemon, daemon.journal
        self._lock = threading.Lock()
        self._desks = {
            name: Desk(each, daemon.controls[name], daemon.journal) for name, each in daemon.streams.items()
        }
        # The last run may have ended between storing a value and learning it.
        self._unsettled = dict.fromkeys(self._desks, "before the start")
        self._workers = [Worker("lab", self._tend, daemon.conditions, "maintenance_required")]
        self._folders: dict[Path, list[str]] = {}
        for name, stream in daemon.streams.items():
            if stream.settings.lab.folder:
                self._folders.setdefault(stream.settings.lab.folder, []).append(name)
        for path, names in self._folders.items():
            folder = ExportFolder(path, partial(self._take_file, names), partial(self._late, names))
            step = partial(self._look, folder)
            self._workers.append(
                Worker(f"lab folder {path}", step, daemon.conditions, "maintenance_required")
            )

    def start(self) -> None:
        """Begin watching the folders."""
        for path in self._folders:
            with suppress(OSError):  # a share may come later; until then the health says so
                path.mkdir(exist_ok=True)
        for worker in self._workers:
            worker.start()

    def stop(self) -> None:
        """Finish the work in hand."""
        for worker in self._workers:
            worker.stopping.set()
        for worker in self._workers:
            worker.stop()

    def pairs(self, stream: str, limit: int) -> list[Pair]:
        """The points of a stream's control charts."""
        return self._desks[stream].pairs(limit)

    def follow(self, stream: str) -> None:
        """Take note of a command at once, so that its answer is up to date. What fails is tried again."""
        with self._lock, suppress(AssaydError):
            self._desks[stream].follow()

    def hand_in_json(self, body: bytes, stream: str | None, who: str) -> Receipt:
        """Take rows as JSON objects. They are always meant, even if the same came before."""
        return self._hand_in(table_of_json(body), "the request", stream, who, DEFAULTS, [])

    def hand_in_table(
        self,
        data: bytes,
        name: str,
        stream: str | None,
        who: str,
        modified: str = "",
        options: ReadOptions = DEFAULTS,
    ) -> Receipt:
        """Take a file. One with the same name, time and content as an earlier one undoes no correction."""
        return self._hand_in(data, name, stream, who, options, [_digest(name, stream, modified, data)])

    def _hand_in(
        self, data: bytes, name: str, stream: str | None, who: str, options: ReadOptions, digests: list[bytes]
    ) -> Receipt:
        given = stream and self._daemon.stream(stream).name
        sheet = parse_sheet(data, name, options)
        receipt = Receipt(len(sheet))
        with self._lock:
            fresh, intakes = not any(map(self._has_come, digests)), {}
            for each, own in list(by_stream(sheet, list(self._desks), given, receipt.problems)):
                own_stream, intakes[each] = self._daemon.streams[each], self._desks[each].intake()
                try:
                    rows = rows_of(own, own_stream.targets, own_stream.settings.lab, receipt)
                except AssaydError as error:
                    if len(own) == len(sheet):
                        raise
                    receipt.problems.append(f'Stream "{each}": {error}')
                else:
                    intakes[each].take(rows, receipt, fresh, who)
            if not receipt.problems and not receipt.taken:
                receipt.problems.append(f"{name} holds no lab value.")
            changed = [each for each, intake in intakes.items() if intake.values]
            self._unsettled |= dict.fromkeys(changed, who)
            for each in changed:
                intakes[each].write(self._journal, name, who)
            if digests:
                with self._journal.transaction() as database:
                    database.executemany("INSERT OR IGNORE INTO lab_files VALUES (?)", zip(digests))
            for each in changed:
                self._settle(each, receipt.notes)
            self._report(list(intakes) or ([given] if given else list(self._desks)), name, who, receipt)
        return receipt

    def _has_come(self, digest: bytes) -> bool:
        return bool(self._journal.archive.query("SELECT 1 FROM lab_files WHERE digest = ?", (digest,)))

    def _settle(self, stream: str, notes: list[str]) -> None:
        self._desks[stream].settle(self._unsettled[stream], notes)
        del self._unsettled[stream]

    def _report(self, streams: list[str], name: str, who: str, receipt: Receipt) -> None:
        for stream in streams:
            self._desks[stream].report(receipt.problems)
        messages = [
            f"{receipt.summary()} Source: {name}, from {who}.",
            *receipt.problems[:_LOGGED],
            *receipt.notes[:_LOGGED],
        ]
        only = streams[0] if len(streams) == 1 else None
        for message in messages:
            _log.log(
                logging.WARNING if message in receipt.problems[:_LOGGED] else logging.INFO, "%s", message
            )
            self._journal.note(only, "lab", message.removeprefix(f"{only}: "))

    def _tend(self) -> None:
        """Learn what is stored and not yet learned, and notice calibrations that were changed by command."""
        with self._lock:
            for stream in list(self._unsettled):
                self._settle(stream, [])
            for desk in self._desks.values():
                desk.follow()
        self._workers[0].stopping.wait(_LOOK_SECONDS)

    def _late(self, streams: list[str]) -> int:
        return sum(self._daemon.streams[name].counts["late"] for name in streams)

    def _look(self, folder: ExportFolder) -> None:
        folder.look(time.monotonic())
        self._workers[0].stopping.wait(_LOOK_SECONDS)

    def _take_file(self, streams: list[str], path: Path, stamp: Stamp) -> None:
        """Raises only where another try may succeed. The stamp spares reading old files at each start."""
        stream, stamped = streams[0] if len(streams) == 1 else None, _digest(os.fsencode(path), stamp)
        if self._has_come(stamped) or self._workers[0].stopping.is_set():
            return
        name = os.fsencode(path.name).decode(errors="replace")
        problem = f"{name} is over {MAX_TABLE_BYTES // 2**20} MB. Split it into smaller files."
        if stamp[1] <= MAX_TABLE_BYTES:
            data = load(path)
            try:
                digests = [stamped, _digest(name, stream, data)]
                self._hand_in(data, name, stream, FOLDER, DEFAULTS, digests)
                return
            except AssaydError as error:
                if error.code.startswith("journal"):
                    raise
                problem = str(error)
        with self._lock:
            self._report(streams, name, FOLDER, Receipt(problems=[problem]))


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).digest()[:16]
