"""The journal's one writing connection."""

import os
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.journal import schema
from assayd.service.journal.archive import Archive
from assayd.service.messages import Result
from assayd.spectra import Spectrum

QUALITY_CODES = {"good": 0, "uncertain": 1, "bad": 2}
AXIS_REACH = 10_000  # an axis is shared over this many positions at most, so that old ones can be pruned
_CHECKED_AT_START_BYTES = 64 * 2**20
_MAX_UNWRITTEN_EVENTS = 1000


class Record(Struct, frozen=True):
    """A result with its JSON and its spectrum. `trend_at` is the time at which a trend shows it."""

    result: Result
    body: bytes
    spectrum: Spectrum | None
    measured_at: int
    trend_at: int


class _Batch(Struct):
    stream: str
    records: Sequence[Record]
    seen: Mapping[bytes, bytes | None]
    tried: bool = False
    error: Exception | None = None


class Journal:
    """Every thread writes through this, one transaction at a time; each is on disk when it ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.archive = Archive(path)
        self.refusal: AssaydError | None = None  # set while the budgets leave no room for a result
        self._damage: AssaydError | None = None
        self._lock = threading.Lock()
        self._waiting: deque[_Batch] = deque()
        self._axes: dict[str, tuple[int, bytes]] = {}
        self._events: deque[tuple[int, str | None, str, str]] = deque(maxlen=_MAX_UNWRITTEN_EVENTS)
        try:
            if not path.exists():
                schema.create(path)
            # A damaged file is found without a connection that could write to it. Reading a large one
            # through would delay every start, so its damage shows when that part is used.
            with closing(Archive(path)) as archive:
                if path.stat().st_size < _CHECKED_AT_START_BYTES:
                    archive.verify()
                self.position: int = archive.query("SELECT coalesce(max(position), 0) FROM results")[0][0]
            self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 16000000;"
            )
        except sqlite3.Error as error:
            raise schema.explained(path, error) from None
        self._file = path.stat()

    def lasting_fault(self) -> AssaydError | None:
        """Why nothing more will be written in this run, if that is so."""
        if not (self._damage or (self.path.exists() and os.path.samestat(self.path.stat(), self._file))):
            # SQLite would go on writing to a file that nobody can open again.
            message = f"The journal {self.path} was deleted, moved or replaced. Restart the daemon."
            self._damage = AssaydError(message, "journal_damaged")
        return self._damage

    def close(self) -> None:
        """Write the last events and close."""
        with suppress(AssaydError):
            self.write_events()
        self.archive.close()
        with self._lock:
            with suppress(sqlite3.Error):
                if not self._damage:  # so that one file holds everything, even if a reader is still open
                    self._database.executescript(
                        "PRAGMA busy_timeout = 500; PRAGMA wal_checkpoint(TRUNCATE);"
                    )
            self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The connection, for writes that are kept together or not at all. Streams wait meanwhile."""
        with self._lock, self._committing():
            yield self._database

    @contextmanager
    def _committing(self) -> Iterator[None]:
        if self._damage:
            raise AssaydError(str(self._damage), self._damage.code)
        try:
            self._database.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._database.execute("COMMIT")
            except BaseException:
                self._axes.clear()
                self._database.rollback()
                raise
        except sqlite3.Error as error:
            explained = schema.explained(self.path, error)
            if explained.code == "journal_damaged":
                self._damage = explained
            raise explained from None

    def append(self, stream: str, records: Sequence[Record], seen: Mapping[bytes, bytes | None]) -> None:
        """Commit results, their spectra and their source's marks as one. A mark of None is removed.

        The streams that had to wait for a commit share the next, so a slow disk is asked less often.
        """
        if self.refusal:
            raise AssaydError(str(self.refusal), self.refusal.code)
        batch = _Batch(stream, records, seen)
        self._waiting.append(batch)
        with self._lock:
            if not batch.tried:
                self._commit_waiting()
        if batch.error:
            raise batch.error

    def _commit_waiting(self) -> None:
        batches = [self._waiting.popleft() for _ in range(len(self._waiting))]
        position, failure = self.position, None
        try:
            with self._committing():
                for batch in batches:
                    self._insert(batch.stream, batch.records, position)
                    self._mark(batch.stream, batch.seen)
                    position += len(batch.records)
            self.position = position
        except Exception as error:
            failure = error
        for batch in batches:
            batch.tried, batch.error = True, failure

    def _mark(self, stream: str, seen: Mapping[bytes, bytes | None]) -> None:
        if marks := [(stream, key, mark) for key, mark in seen.items() if mark is not None]:
            self._database.executemany("REPLACE INTO seen VALUES (?, ?, ?)", marks)
        if gone := [(stream, key) for key, mark in seen.items() if mark is None]:
            self._database.executemany("DELETE FROM seen WHERE stream = ? AND key = ?", gone)

    def _insert(self, stream: str, records: Sequence[Record], after: int) -> None:
        results, spectra, points = [], [], []
        for position, record in enumerate(records, after + 1):
            result, spectrum = record.result, record.spectrum
            results.append((position, stream, result.sequence, record.measured_at, result.id, record.body))
            if spectrum is not None:
                axis = self._axis_position(stream, spectrum, position)
                data = spectrum.values.astype("<f8", copy=False).tobytes()
                spectra.append((position, axis, spectrum.axis_unit, spectrum.kind, data))
            for target, each in result.values.items():
                quality = QUALITY_CODES[each.quality]
                points.append(
                    (stream, target, record.trend_at, position, each.value, each.low, each.high, quality)
                )
        self._database.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT))", results)
        self._database.executemany("INSERT INTO spectra VALUES (?, ?, ?, ?, ?)", spectra)
        self._database.executemany("INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?)", points)

    def _axis_position(self, stream: str, spectrum: Spectrum, position: int) -> int | None:
        if spectrum.axis is None:
            return None
        data = spectrum.axis.astype("<f8", copy=False).tobytes()
        known = self._axes.get(stream)
        if known is None or known[1] != data or position - known[0] >= AXIS_REACH:
            known = self._axes[stream] = (position, data)
            self._database.execute("INSERT INTO axes VALUES (?, ?)", known)
        return known[0]

    def remember(self, key: str, value: object) -> None:
        """Keep a small value for `Archive.fact`."""
        with self.transaction() as database:
            put_fact(database, key, value)

    def note(self, stream: str | None, kind: str, message: str) -> None:
        """Add an event. This neither waits nor fails; `write_events` stores it soon after."""
        self._events.append((clock.now(), stream, kind, message))

    def write_events(self) -> None:
        """Store the events noted so far."""
        if events := list(self._events):
            with self.transaction() as database:
                database.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", events)
            for _ in events:
                self._events.popleft()


def put_fact(database: sqlite3.Connection, key: str, value: object) -> None:
    """Keep a small value, within a transaction."""
    database.execute("REPLACE INTO facts VALUES (?, ?)", (key, msgspec.json.encode(value).decode()))
