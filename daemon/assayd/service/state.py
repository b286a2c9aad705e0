"""The state folder: the journal, copies of calibrations, the token, and the running daemon's address."""

import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from assayd.errors import AssaydError


class StateFolder:
    """The places of a daemon's files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = path / "journal.sqlite"
        self.calibrations = path / "calibrations"
        self.token = path / "token"
        self.address = path / "address"
        self._lock = path / "lock"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for one daemon. The system frees it however the process ends."""
        self.path.mkdir(mode=0o750, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._lock, timeout=1.0)) as lock:
            if not _locks(lock):
                raise AssaydError(
                    f"Another daemon is already running with the state folder {self.path}. Stop it, or give "
                    "this config its own `state`."
                )
            self.address.unlink(missing_ok=True)
            try:
                yield
            finally:
                self.address.unlink(missing_ok=True)

    def in_use(self) -> bool:
        """Whether a daemon holds the folder now."""
        if not self._lock.exists():
            return False
        with closing(sqlite3.connect(self._lock, timeout=0)) as lock:
            try:
                lock.execute("PRAGMA schema_version")  # reading needs only a shared lock
            except sqlite3.OperationalError as error:
                return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False

    def make_token(self) -> str:
        """The secret that the HTTP API asks for, made at the first start."""
        if not self.token.exists() or not self.token.read_text("ascii").strip():
            _replace(self.token, secrets.token_urlsafe(32), 0o600)
        return self.token.read_text("ascii").strip()

    def announce(self, url: str) -> None:
        """Tell the commands where the daemon listens."""
        _replace(self.address, url, 0o644)


def _locks(connection: sqlite3.Connection) -> bool:
    """Take a lock on an empty database: SQLite's file locks work alike on every system."""
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise AssaydError(f"The state folder cannot be locked: {error}.") from None
        return False
    return True


def _replace(path: Path, line: str, mode: int) -> None:
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with open(draft, "w", encoding="ascii", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(line + "\n")
    draft.replace(path)
