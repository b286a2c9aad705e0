"""A folder that a LIMS exports to. Its files are never changed."""

import os
from collections.abc import Callable
from pathlib import Path

from assayd.errors import AssaydError

_SETTLE_SECONDS = 1.0
_CALM_SECONDS = 3.0  # without a late result, after which a backlog counts as done
_LONGEST_WAIT_SECONDS = 600.0  # a sender whose clock is wrong is late for ever
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".gz")
Stamp = tuple[int, int]


class ExportFolder:
    """Hands each table to `take` once it has stopped changing, and again after each change.

    Tables wait while the count of `late` results rises, for their spectra may still be in the backlog.
    """

    def __init__(self, path: Path, take: Callable[[Path, Stamp], None], late: Callable[[], int]) -> None:
        self._path, self._take, self._late = path, take, late
        self._late_count, self._late_at = -1, 0.0
        # Since when a file is so; None once it is taken.
        self._seen: dict[str, tuple[Stamp, float | None]] = {}

    def look(self, now: float) -> None:
        """Take what is due, oldest first, so that corrections come last. What raises is tried again."""
        if (count := self._late()) != self._late_count:
            self._late_count, self._late_at = count, now
        wait = _SETTLE_SECONDS if now - self._late_at >= _CALM_SECONDS else _LONGEST_WAIT_SECONDS
        stamps = self._stamps()
        self._seen = {
            name: self._seen[name] if name in self._seen and self._seen[name][0] == stamp else (stamp, now)
            for name, stamp in stamps.items()
        }
        failure = None
        for name in sorted(stamps, key=lambda name: (stamps[name][0], name)):
            stamp, since = self._seen[name]
            if since is not None and now - since >= wait and stamp[1]:
                try:
                    self._take(self._path / name, stamp)
                    self._seen[name] = (stamp, None)
                except AssaydError as error:
                    failure = error
        if failure:
            raise failure

    def _stamps(self) -> dict[str, Stamp]:
        """The time and size of each table. Hidden files and office programs' lock files are none."""
        try:
            with os.scandir(self._path) as entries:
                return {
                    entry.name: (entry.stat().st_mtime_ns, entry.stat().st_size)
                    for entry in entries
                    if entry.name.lower().endswith(_TABLES) and entry.name[0] not in ".~" and entry.is_file()
                }
        except OSError as error:
            raise AssaydError(
                f"The folder of lab values {self._path} cannot be read: {error.strerror}.", "lab_folder"
            ) from None
