"""The journal's tables, and opening it. Times are milliseconds since 1970; arrays are `<f8` bytes."""

import sqlite3
from contextlib import closing
from pathlib import Path

from assayd.errors import AssaydError
from assayd.service.lab import tables as lab

APPLICATION_ID = int.from_bytes(b"asyd")
VERSION = 1

TABLES = """
-- `position` orders the results of all streams; `body` is the JSON that was published.
CREATE TABLE results (
    position INTEGER PRIMARY KEY, stream TEXT NOT NULL, sequence INTEGER NOT NULL,
    measured_at INTEGER NOT NULL, id TEXT, body TEXT NOT NULL);
CREATE UNIQUE INDEX results_by_sequence ON results (stream, sequence);
CREATE INDEX results_by_time ON results (stream, measured_at);
CREATE INDEX results_by_id ON results (stream, id) WHERE id IS NOT NULL;

-- Spectra as they came. An axis is stored at the position of one spectrum and shared by later ones.
CREATE TABLE spectra (
    position INTEGER PRIMARY KEY, axis INTEGER, axis_unit TEXT, kind TEXT, data BLOB NOT NULL);
CREATE TABLE axes (position INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE pins (position INTEGER PRIMARY KEY);

-- The values again, in the order that a trend reads them. Quality is 0 good, 1 uncertain, 2 bad.
CREATE TABLE points (
    stream TEXT, target TEXT, at INTEGER, position INTEGER, value REAL, low REAL, high REAL, quality INTEGER,
    PRIMARY KEY (stream, target, at, position)) WITHOUT ROWID;

-- What each source has already handed in, in that source's own terms.
CREATE TABLE seen (stream TEXT, key BLOB, mark BLOB NOT NULL, PRIMARY KEY (stream, key)) WITHOUT ROWID;

-- Small JSON values: each stream's setup, the outputs' cursors, how far pruning has come.
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Calibrations that were learned from another, and so have no folder of their own.
CREATE TABLE updates (id TEXT PRIMARY KEY, parent TEXT NOT NULL, change BLOB NOT NULL);

CREATE TABLE events (
    number INTEGER PRIMARY KEY, at INTEGER NOT NULL, stream TEXT, kind TEXT NOT NULL, message TEXT NOT NULL);

CREATE TABLE audit (
    number INTEGER PRIMARY KEY, at INTEGER NOT NULL, stream TEXT NOT NULL, action TEXT NOT NULL,
    grade TEXT, old TEXT, new TEXT, who TEXT NOT NULL, why TEXT NOT NULL);
CREATE TRIGGER audit_keeps_its_rows BEFORE DELETE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
CREATE TRIGGER audit_keeps_its_text BEFORE UPDATE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
"""


def create(path: Path) -> None:
    """Make an empty journal beside its place and rename it in, so that none is ever half made."""
    draft = path.with_suffix(".new")
    # A log left by a journal that was moved away would be replayed into the new one.
    if (log := Path(f"{path}-wal")).exists() and log.stat().st_size:
        raise AssaydError(f"{log} belongs to a journal that is no longer there. Move it away too.", "journal")
    for leftover in (draft, Path(f"{draft}-journal"), Path(f"{draft}-wal"), Path(f"{draft}-shm")):
        leftover.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft)) as database:
        database.executescript(
            f"BEGIN; {TABLES} {lab.TABLES} PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {VERSION}; COMMIT; PRAGMA journal_mode = WAL;"
        )
    draft.replace(path)


def open_to_read(path: Path) -> sqlite3.Connection:
    """A connection that cannot write, to a file that is known to be a journal of this release."""
    if not path.exists():
        raise AssaydError(f"There is no journal at {path}: this config's daemon has not run yet.", "journal")
    if not path.stat().st_size:  # SQLite would take it for a new file, and delete its log
        raise damaged(path, "it is empty")
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)
    try:
        if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise damaged(path, "it does not begin as a journal does")
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise AssaydError(
                f"{path} has format {version}, and this release reads up to {VERSION}. Upgrade assayd.",
                "journal",
            )
    except BaseException:
        database.close()
        raise
    return database


def damaged(path: Path, cause: str) -> AssaydError:
    """The error for a journal that must not be written to again."""
    return AssaydError(
        f"The journal {path} is damaged ({cause}), and is left as it is. Stop the daemon, move the journal's "
        "files away, and put a backup in their place or start afresh.",
        "journal_damaged",
    )


def explained(path: Path, error: sqlite3.Error) -> AssaydError:
    """What a user can do about one of SQLite's errors."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damaged(path, str(error))
    return AssaydError(
        f"The journal {path} cannot be used: {error}. Check its disk's free space and its permissions.",
        "journal",
    )
