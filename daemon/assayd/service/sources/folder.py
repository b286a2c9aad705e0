"""Spectra from the files that an instrument's software writes into a folder, each exactly once."""

from __future__ import annotations

import os
import queue
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta, structs

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.config import SourceSettings
from assayd.service.messages import Arrival
from assayd.service.sources.folder_access import content, has_writer
from assayd.service.sources.folder_events import Notice
from assayd.service.sources.folder_files import (
    Entry,
    Mark,
    News,
    Stamp,
    digest_of,
    examine,
    stamp_of,
)
from assayd.service.sources.folder_ledger import Ledger
from assayd.service.sources.folder_patterns import Patterns, named_like_a_log
from assayd.service.sources.folder_watch import LATE_SECONDS, Backlog, Watcher
from assayd.service.stream import Stream
from assayd.service.worker import Worker
from assayd.spectra import ReadOptions, Spectrum, Unreadable

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

_OPEN_FILE_SETTLES = 5
_DECEPTIVE_SECONDS = 60.0
_MAX_NOTICES = 100_000  # beyond this events are dropped, and scans find the files
_FILES_PER_BATCH = 64
_BATCH_SECONDS = 0.01
_ROWS_PER_COMMIT = 500
_TABLE_PAUSE_SECONDS = 0.05
_SIMULTANEOUS_NANOSECONDS = 100_000_000


class Settings(SourceSettings, frozen=True, tag="folder"):
    """A source of type "folder". The keys from `column` on settle how an ambiguous file is read."""

    path: Path
    include: tuple[str, ...] | str = ()
    exclude: tuple[str, ...] | str = ()
    recursive: bool = True
    existing: Literal["predict", "skip"] = "predict"
    settle: Annotated[float, Meta(gt=0, le=3600)] = 2.0
    events: bool = True
    max_file_mb: Annotated[float, Meta(gt=0, le=500)] = 128.0
    column: str | int | None = None
    block: str | int | None = None
    axis_unit: Literal["nm", "cm-1", "raman_cm-1"] | None = None
    kind: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | int | None = None

    def check(self, running: bool) -> str:
        try:
            os.scandir(self.path).close()
        except OSError as error:
            raise AssaydError(f"The folder {self.path} cannot be read: {error.strerror}.") from None
        return f"folder {self.path}"

    def open(self, daemon: Daemon, stream: Stream) -> Folder:
        return Folder(self, daemon, stream)

    def watches(self, folder: Path) -> bool:
        inner, watched = folder.resolve(), self.path.resolve()
        if inner == watched or not (self.recursive and inner.is_relative_to(watched)):
            return inner == watched
        return Patterns([], self.exclude).reaches(f"{inner.relative_to(watched).as_posix()}/")


@dataclass(slots=True)
class _Pending:
    """A file that is to be looked at when it is `due`. Times are monotonic.

    One that is `behind` has just changed, but all its new spectra except the last have been waiting.
    """

    due: float
    changed: float
    writer: Literal["writing", "finished", "unknown"] = "unknown"
    late: bool = False
    behind: bool = False
    stamp: Stamp | None = None
    renamed_from: str | None = None


@dataclass(slots=True)
class _Batch:
    """What goes into one commit."""

    arrivals: list[Arrival] = field(default_factory=list)
    marks: dict[bytes, bytes | None] = field(default_factory=dict)
    finished: list[str] = field(default_factory=list)


class Folder:
    """One thread takes the watcher's notices, decides when each file is ready, and hands it in."""

    def __init__(self, settings: Settings, daemon: Daemon, stream: Stream) -> None:
        self._settings, self._stream, self._journal = settings, stream, daemon.journal
        self._options = msgspec.convert(settings, ReadOptions, from_attributes=True)
        self._notices: queue.SimpleQueue[Notice | Backlog | None] = queue.SimpleQueue()
        self._pending: dict[str, _Pending] = {}
        self._backlog: dict[str, None] = {}  # an ordered set
        self._started_key = f"started/{stream.name}"
        self._first_start = daemon.archive.fact(self._started_key, int)  # 0 once its files are dealt with
        if self._first_start is None:
            self._first_start = time.time_ns() if settings.existing == "skip" else 0
            daemon.journal.remember(self._started_key, self._first_start)
        self._scanned = False
        self._last_table = ""
        self._live = 0.0, 0  # the monotonic time of the last live spectrum, and when its file was written
        self._ledger = Ledger(settings.path, stream.name, daemon.archive)
        patterns = Patterns(settings.include, settings.exclude)
        self._watcher = Watcher(
            settings.path, settings.recursive, settings.events, patterns, stream.conditions, self
        )
        self._worker = Worker(f"source of {stream.name}", self._step, stream.conditions)

    def start(self) -> None:
        """Begin watching and reading."""
        self._watcher.start()
        self._worker.start()

    def stop(self) -> None:
        """End; files that are not yet committed are found again at the next start."""
        self._worker.stopping.set()
        self._notices.put(None)
        self._watcher.stop()
        self._worker.stop()

    def tell(self, news: Notice | Backlog) -> None:
        """Take news from the watcher's threads."""
        if isinstance(news, Backlog) or self._notices.qsize() + len(self._pending) < _MAX_NOTICES:
            self._notices.put(news)
        else:
            self._watcher.scan_soon()

    def in_hand(self, name: str) -> bool:
        """Whether a file is going to be looked at anyway."""
        return name in self._pending or name in self._backlog

    def is_done(self, name: str, stamp: Stamp) -> bool:
        """Whether a file has had all its results, and has not been touched since."""
        return self._ledger.mark(name).stamp == stamp

    def _step(self) -> None:
        self._take_notices()
        now, batch = time.monotonic(), _Batch()
        for name in self._due(now):
            self._look(name, self._pending[name], batch)
            if time.monotonic() - now > _BATCH_SECONDS:
                break
        live = sum(not arrival.late for arrival in batch.arrivals)
        self._commit(batch)
        if forgotten := self._ledger.sweep(live):
            self._stream.process([], dict.fromkeys(forgotten))
        skipping = self._first_start and self._scanned and not self._backlog
        if skipping and not any(pending.late for pending in self._pending.values()):
            self._journal.remember(self._started_key, 0)
            self._first_start = 0

    def _take_notices(self) -> None:
        """Wait until a file is due or there is news, and take all the news."""
        soonest = min((pending.due for pending in self._pending.values()), default=None)
        wait = 0 if self._backlog else None if soonest is None else max(soonest - time.monotonic(), 0)
        with suppress(queue.Empty):
            self._note(self._notices.get(timeout=wait))
            for _ in range(self._notices.qsize()):
                self._note(self._notices.get_nowait())

    def _note(self, news: Notice | Backlog | None) -> None:
        if isinstance(news, Backlog):
            names = news.names
            if self._first_start:  # the few that are due a result must not wait for the many that are skipped
                names = [*takewhile(self._is_recent, reversed(names))][::-1] + names
            self._backlog |= dict.fromkeys(name for name in names if name not in self._pending)
            self._scanned = True
        elif news and not (news.found and self.in_hand(news.name)):
            self._note_change(news, time.monotonic())

    def _note_change(self, notice: Notice, now: float) -> None:
        name, renamed_from = notice.name, notice.renamed_from
        # The next file under the old name must come after this one, which needs that name's mark.
        if renamed_from and (unread := self._pending.pop(renamed_from, None)):
            self._stream.conditions.clear(f"file/{renamed_from}")
            renamed_from = unread.renamed_from or renamed_from
        # A file that keeps changing is still looked at now and then: it may be a growing table.
        pending = self._pending.setdefault(name, _Pending(now + self._settings.settle, now))
        if pending.late or name in self._backlog or (not self._scanned and self._ledger.mark(name).rows):
            pending.behind = True
        self._backlog.pop(name, None)
        pending.changed, pending.late, pending.stamp = now, False, None
        if notice.writer == "unknown":
            with suppress(OSError):
                pending.stamp = stamp_of((self._settings.path / name).stat())
        else:
            pending.writer = notice.writer
        if notice.writer == "finished":
            pending.due, pending.renamed_from = min(pending.due, now), renamed_from or pending.renamed_from
        elif name == self._last_table:
            pending.due = min(pending.due, now + _TABLE_PAUSE_SECONDS)

    def _due(self, now: float) -> list[str]:
        """The files to look at now: live ones first, then some of the backlog."""
        due = [name for name, pending in self._pending.items() if pending.due <= now]
        live = [name for name in due if not self._pending[name].late]
        if len(live) > 1 and now - self._pending[live[0]].due > LATE_SECONDS:
            for name in live[:-1]:
                if self._pending[name].renamed_from is None and self._pending[name].writer != "writing":
                    del self._pending[name]
                    self._backlog[name] = None
            live = [name for name in live if name in self._pending]
        if live:
            return live[:_FILES_PER_BATCH]
        for name in list(islice(self._backlog, max(_FILES_PER_BATCH - len(due), 0))):
            self._pending[name] = _Pending(now, now, late=True)
            del self._backlog[name]
            due.append(name)
        return due[:_FILES_PER_BATCH]

    def _look(self, name: str, pending: _Pending, batch: _Batch) -> None:
        """Read a file, hand in what is ready of it, and set when to look again if that was not all."""
        path, settle, now = self._settings.path / name, self._settings.settle, time.monotonic()
        try:
            data, stamp, steady = content(path, self._settings.max_file_mb * 1e6)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            batch.finished.append(name)
            return
        except OSError as error:
            pending.due = now + min(settle, 1.0)
            if now - pending.changed > settle:
                message = f"{path} cannot be opened: {error.strerror}. It is tried again until it can."
                self._stream.conditions.set(f"file/{name}", "maintenance_required", "file_locked", message)
            return
        if not steady or pending.stamp not in (None, stamp):
            pending.changed = now
        pending.stamp = stamp
        news = self._news(name, pending, data, stamp, batch)

        patience = settle
        quiet = now - pending.changed >= settle
        mixed = news.mixed and pending.writer != "finished"
        complete = news.complete and not mixed
        if not complete and (pending.writer == "writing" or (quiet and has_writer(path))):
            deceptive = news.mid_line or mixed  # read now, it could give a wrong value that looks good
            patience = max(settle, _DECEPTIVE_SECONDS) if deceptive else settle * _OPEN_FILE_SETTLES
        closed = pending.writer == "finished" or (pending.late and time.time() - stamp[1] / 1e9 > settle)
        # A table's whole rows are final, whatever its writer does next, unless it is writing over them.
        torn = mixed or (pending.writer == "writing" and stamp[0] == news.earlier.size)
        closed |= (news.table and not torn) or data is None
        ready = now - pending.changed >= patience or (steady and closed and complete)
        waited = now - pending.changed
        if pending.writer == "finished" and os.name == "posix":
            # The event may have queued while the daemon stood still. The timeout allows for a share's clock.
            waited = max(waited, time.time() - stamp[2] / 1e9 - self._stream.settings.timeout)
        late = pending.late or waited > patience + settle + LATE_SECONDS or self._overtaken(pending, stamp)
        if news.table:
            self._last_table = name
        count = len(news.entries) if ready else 0 if torn else news.sure
        self._hand_in(name, news, count, count if late else (count - 1) * pending.behind, batch)
        pending.behind &= not count
        if count and not late:
            self._live = now, max(stamp[1:])
        if ready:
            batch.marks[os.fsencode(name)] = news.mark.encode()
            batch.finished.append(name)
            self._watcher.follow(name, stamp)
        else:
            pending.due = min(pending.changed + patience, now + settle)

    def _overtaken(self, pending: _Pending, stamp: Stamp) -> bool:
        """Whether a newer file gave the live value while this one waited, which must then not replace it."""
        at, written = self._live
        return pending.changed < at and max(stamp[1:]) < written - _SIMULTANEOUS_NANOSECONDS

    def _news(self, name: str, pending: _Pending, data: bytes | None, stamp: Stamp, batch: _Batch) -> News:
        shown = _shown(name)
        mark, limit = self._ledger.mark(name, batch.marks), self._settings.max_file_mb
        skip = self._first_start and pending.late and mark == Mark() and not self._came_later(stamp)
        if data is None:
            message = f"{shown} has {stamp[0]:,} bytes, and the source's max_file_mb is {limit:g}."
            entry = Unreadable(shown.rpartition("/")[2], "too_large", message)
            again = skip or (mark.unreadable and limit * 1e6 < mark.size <= stamp[0])
            return News([] if again else [(entry, b"")], 0, True, Mark(stamp, stamp[0], unreadable=True))
        if skip:
            return News([], 0, True, Mark(stamp, len(data), digest_of(data), skipped=True))
        if pending.renamed_from:
            # A file that has had its results does not get them again for a new name.
            before = self._ledger.mark(pending.renamed_from, batch.marks)
            if before.begins(data):
                mark, batch.marks[os.fsencode(pending.renamed_from)] = before, None
                batch.marks[os.fsencode(name)] = structs.replace(before, stamp=None).encode()
        news = examine(data, shown, stamp, mark, self._options, self._fits)
        if news.mark.unreadable and not mark.rows and named_like_a_log(name):
            return structs.replace(news, entries=[])
        return news

    def _is_recent(self, name: str) -> bool:
        try:
            return self._came_later(stamp_of((self._settings.path / name).stat()))
        except OSError:
            return True

    def _came_later(self, stamp: Stamp) -> bool:
        return (self._first_start or 0) <= max(stamp[1:]) <= time.time_ns()

    def _fits(self, spectrum: Spectrum) -> bool:
        """Whether a spectrum covers the axis. One that does not may be the start of a longer file."""
        try:
            if calibration := self._stream.calibration:
                calibration.align(spectrum)
        except AssaydError:
            return False
        return True

    def _hand_in(self, name: str, news: News, count: int, late_count: int, batch: _Batch) -> None:
        """Add the first `count` entries to the batch, of which the first `late_count` are late."""
        rows, shown, modified = news.earlier.rows, _shown(name), news.mark.stamp
        assert modified is not None
        for start in range(0, count, _ROWS_PER_COMMIT):
            if start:
                self._commit(batch)
            chunk = news.entries[start : min(start + _ROWS_PER_COMMIT, count)]
            batch.arrivals += [
                Arrival(entry, _measured_at(entry, modified), at < late_count, file=shown)
                for at, (entry, _) in enumerate(chunk, start)
            ]
            rows += b"".join(digest for _, digest in chunk)
            batch.marks[os.fsencode(name)] = structs.replace(news.earlier, rows=rows).encode()

    def _commit(self, batch: _Batch) -> None:
        try:
            if batch.marks:
                self._stream.process(batch.arrivals, batch.marks)
        except AssaydError:
            for pending in self._pending.values():
                pending.behind = True
            raise
        for name in batch.finished:
            del self._pending[name]
            self._stream.conditions.clear(f"file/{name}")
        batch.arrivals, batch.marks, batch.finished = [], {}, []


def _shown(name: str) -> str:
    """A file's name as valid Unicode, whatever bytes it has on disk."""
    return name.encode(errors="replace").decode()


def _measured_at(entry: Entry, stamp: Stamp) -> int:
    stated = entry.measured_at if isinstance(entry, Spectrum) else None
    return clock.milliseconds(stated) if stated else max(stamp[1] // 1_000_000, 0)
