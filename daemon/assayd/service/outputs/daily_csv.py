"""A CSV file per stream and UTC day, holding each result exactly once, whenever the daemon is killed."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from assayd.errors import AssaydError
from assayd.service import result_table
from assayd.service.config import Config, OutputSettings, require_writable
from assayd.service.journal import Stored
from assayd.service.worker import Worker

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

_PAUSE_SECONDS = 0.25
_LAST_SECONDS = 5.0


class Settings(OutputSettings, frozen=True, tag="csv"):
    """An `[[output]]` of type "csv"; `path` is a folder."""

    path: Path

    def check(self, config: Config, targets: Mapping[str, Mapping[str, str]], running: bool) -> list[str]:
        require_writable(self.path, "Results")
        return [str(self.path / f"{name}-YYYY-MM-DD.csv") for name in targets]

    def open(self, daemon: Daemon, label: str) -> DailyFiles:
        return DailyFiles(self.path, daemon, label)

    def written(self) -> Path:
        return self.path


class Intent(Struct, frozen=True):
    """A batch that is about to be written: its positions, and its files' sizes before it."""

    after: int
    last: int
    sizes: dict[str, int]


class DailyFiles:
    """Notes its intent in the journal before each batch, so that it can finish one that was cut short."""

    def __init__(self, folder: Path, daemon: Daemon, label: str) -> None:
        self._folder, self._journal, self._key = folder, daemon.journal, f"intent/{label}"
        self._cursor = daemon.cursor(label)
        self._intent = daemon.archive.fact(self._key, Intent) or Intent(0, 0, {})
        self._cursor.acknowledge(self._intent.after)
        self._worker = Worker(f"output {label}", self._step, daemon.conditions, "maintenance_required")

    def start(self) -> None:
        """Begin following the journal."""
        self._worker.start()

    def stop(self) -> None:
        """Catch up for a few seconds, and end. Any rest is written after the next start."""
        ended, deadline = self._worker.stop(), time.monotonic() + _LAST_SECONDS
        with suppress(AssaydError):
            while ended and self._cursor.behind and time.monotonic() < deadline:
                self._step()

    def _step(self) -> None:
        try:
            if self._cursor.behind:
                self._write_batch()
        except OSError as error:
            message = f"Results cannot be written to {error.filename or self._folder}: {error.strerror}."
            raise AssaydError(f"{message} They wait in the journal.", "output") from None
        if self._cursor.behind < 1000:
            self._worker.stopping.wait(_PAUSE_SECONDS)

    def _write_batch(self) -> None:
        batch = self._cursor.read()
        if unfinished := self._cursor.position < self._intent.last:
            batch = [stored for stored in batch if stored.position <= self._intent.last]
        if not batch:  # results were pruned while the output was not in the config
            self._cursor.acknowledge(self._intent.last)
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        texts = self._texts(batch)
        if not unfinished:
            sizes = {path.name: path.stat().st_size if path.exists() else 0 for path in texts}
            intent = Intent(self._cursor.position, batch[-1].position, sizes)
            self._journal.remember(self._key, intent)
            self._intent = intent
        for path, (header, rows) in texts.items():
            _append(path, self._intent.sizes.get(path.name, 0), header, rows)
        self._cursor.acknowledge(batch[-1].position)

    def _texts(self, batch: list[Stored]) -> dict[Path, tuple[bytes, bytes]]:
        """Each file's header, and its new rows. Other targets than a day's file has begin another file."""
        groups: dict[tuple[str, tuple[str, ...]], list[list[object]]] = {}
        for stored in batch:
            result = stored.result
            stem, targets = f"{result.stream}-{result.published_at[:10]}", tuple(result.values)
            groups.setdefault((stem, targets), []).append(result_table.cells(result, targets))
        texts: dict[Path, tuple[bytes, bytes]] = {}
        for (stem, targets), rows in groups.items():
            header = result_table.lines([result_table.header(targets)])
            paths = (
                self._folder / (f"{stem}_{n}.csv" if n > 1 else f"{stem}.csv") for n in itertools.count(1)
            )
            path = next(path for path in paths if path not in texts and _may_hold(path, header))
            texts[path] = (header, result_table.lines(rows))
        return texts


def _may_hold(path: Path, header: bytes) -> bool:
    if not path.exists():
        return True
    with path.open("rb") as file:
        return header.startswith(file.read(len(header)))


def _append(path: Path, size_before: int, header: bytes, rows: bytes) -> None:
    """Add what the file lacks of the rows. Nothing is ever cut off, since someone may have edited it."""
    with path.open("a+b") as file:
        size = file.seek(0, os.SEEK_END)
        text = rows if size_before and size else header + rows
        file.seek(min(size_before, size))
        written = file.read(len(text))
        file.write(text[len(written) :] if text.startswith(written) else b"\r\n" + rows)
        file.flush()
        os.fsync(file.fileno())
    if not size and os.name == "posix":  # a new file's name must be on disk too
        folder = os.open(path.parent, os.O_RDONLY)
        with suppress(OSError):  # some network file systems cannot
            os.fsync(folder)
        os.close(folder)
