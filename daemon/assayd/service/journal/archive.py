"""Reading the journal, with the daemon up or down. Every query is short: a long one makes the log grow."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from assayd.service import clock
from assayd.service.journal import schema
from assayd.service.messages import Change, Event, Result
from assayd.spectra import Spectrum

T = TypeVar("T")
PAGE = 1000
_RESULTS = "SELECT position, stream, sequence, measured_at, CAST(body AS BLOB) FROM results"
_decoder = msgspec.json.Decoder(Result)


class Stored(Struct, frozen=True):
    """A result in the journal. `body` is the JSON that was published."""

    position: int
    stream: str
    sequence: int
    measured_at: int
    body: bytes

    @property
    def result(self) -> Result:
        """The body, decoded."""
        return _decoder.decode(self.body)


class Archive:
    """Read-only queries. Each thread gets a connection of its own, which ends with it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()

    def close(self) -> None:
        """Close this thread's connection."""
        if database := vars(self._local).pop("database", None):
            database.close()

    def query(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        """All the rows of one statement."""
        try:
            if not hasattr(self._local, "database"):
                self._local.database = schema.open_to_read(self.path)
                self._local.database.execute("PRAGMA cache_size = -256")
            rows: list[Any] = self._local.database.execute(statement, parameters).fetchall()
        except sqlite3.Error as error:
            raise schema.explained(self.path, error) from None
        return rows

    def verify(self) -> None:
        """Read the whole file, and raise if it is damaged."""
        verdict = self.query("PRAGMA quick_check(1)")[0][0]
        if verdict != "ok":
            raise schema.damaged(self.path, verdict.splitlines()[-1])

    def _stored(self, condition: str, *parameters: object) -> list[Stored]:
        return [Stored(*row) for row in self.query(f"{_RESULTS} WHERE {condition}", parameters)]

    def following(self, position: int, limit: int = PAGE) -> list[Stored]:
        """The results of all streams after a position, in the order of their commits."""
        return self._stored("position > ? ORDER BY position LIMIT ?", position, limit)

    def after(self, stream: str, sequence: int, limit: int = PAGE) -> list[Stored]:
        """One stream's results after a sequence number."""
        return self._stored("stream = ? AND sequence > ? ORDER BY sequence LIMIT ?", stream, sequence, limit)

    def latest(self, stream: str, limit: int = 1) -> list[Stored]:
        """One stream's last results, newest first."""
        return self._stored("stream = ? ORDER BY sequence DESC LIMIT ?", stream, limit)

    def between(self, stream: str, start: int, end: int, limit: int = -1) -> list[Stored]:
        """One stream's results measured from `start` to `end`, both included, in order of time."""
        condition = "stream = ? AND measured_at BETWEEN ? AND ? ORDER BY measured_at LIMIT ?"
        return self._stored(condition, stream, start, end, limit)

    def with_id(self, stream: str, id: str, limit: int = PAGE) -> list[Stored]:
        """One stream's last results for a sample id, oldest first."""
        return self._stored("stream = ? AND id = ? ORDER BY position DESC LIMIT ?", stream, id, limit)[::-1]

    def everything(self, stream: str | None = None, after: int = 0) -> Iterator[Stored]:
        """Page through the results stored by now, of one stream or all, whose sequence is over `after`."""
        end = self.query("SELECT coalesce(max(position), 0) FROM results")[0][0]
        page = self.after(stream, after) if stream else self.following(0)
        while page and page[0].position <= end:
            yield from (stored for stored in page if stored.sequence > after and stored.position <= end)
            page = self.after(stream, page[-1].sequence) if stream else self.following(page[-1].position)

    def targets(self, stream: str | None = None) -> list[str]:
        """The targets that one stream or any has results for, those of the last results first."""
        streams = [stream] if stream else self._distinct("stream", "results", "1")
        last = [name for each in streams for stored in self.latest(each) for name in stored.result.values]
        ever = [name for each in streams for name in self._distinct("target", "points", "stream = ?", each)]
        return list(dict.fromkeys(last + ever))

    def _distinct(self, column: str, table: str, condition: str, *parameters: object) -> list[str]:
        """Hop along an index; SELECT DISTINCT may read all of it."""
        found = [""]
        statement = f"SELECT min({column}) FROM {table} WHERE {condition} AND {column} > ?"
        while following := self.query(statement, (*parameters, found[-1]))[0][0]:
            found.append(following)
        return found[1:]

    def spectrum(self, position: int) -> Spectrum | None:
        """The spectrum behind a result, unless it was unreadable or has been pruned."""
        rows = self.query(
            "SELECT spectra.data, axes.data, axis_unit, kind, id, measured_at FROM spectra "
            "JOIN results USING (position) LEFT JOIN axes ON axes.position = axis WHERE spectra.position = ?",
            (position,),
        )
        if not rows:
            return None
        values, axis, unit, kind, id, measured_at = rows[0]
        positions = None if axis is None else np.frombuffer(axis, "<f8")
        return Spectrum(np.frombuffer(values, "<f8"), positions, unit, kind, id, clock.moment(measured_at))

    def mark(self, stream: str, key: bytes) -> bytes | None:
        """What a source stored under a key along with its results."""
        rows = self.query("SELECT mark FROM seen WHERE stream = ? AND key = ?", (stream, key))
        return rows[0][0] if rows else None

    def fact(self, key: str, type: type[T]) -> T | None:
        """A value kept by `Journal.remember`. There is none before the daemon's first start."""
        rows = self.query("SELECT value FROM facts WHERE key = ?", (key,)) if self.path.exists() else []
        return msgspec.json.decode(rows[0][0], type=type) if rows else None

    def events(self, stream: str | None = None, limit: int = 100) -> list[Event]:
        """The last events of one stream and the daemon itself, or of all; newest first."""
        rows = self.query(
            "SELECT * FROM events WHERE ? IS NULL OR coalesce(stream = ?, 1) ORDER BY number DESC LIMIT ?",
            (stream, stream, limit),
        )
        return [Event(number, clock.text(at), *rest) for number, at, *rest in rows]

    def audit(self, stream: str | None = None) -> list[Change]:
        """The audit trail of one stream or all, oldest first."""
        rows = self.query(
            "SELECT * FROM audit WHERE ? IS NULL OR stream = ? ORDER BY number", (stream, stream)
        )
        return [Change(number, clock.text(at), *rest) for number, at, *rest in rows]
