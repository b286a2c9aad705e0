"""The marks that a folder's files have left in the journal."""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from assayd.service.journal import Archive
from assayd.service.sources.folder_files import Mark, decode_mark

REMEMBERED_DAYS = 90
_SWEEP_EVERY = 100
_FIRST_KEY = b"\1"  # those before it belong to other sources


class Ledger:
    """Finds a file's mark, and the marks that may go."""

    def __init__(self, folder: Path, stream: str, archive: Archive) -> None:
        self._folder, self._stream, self._archive = folder, stream, archive
        self._swept_to, self._unswept = _FIRST_KEY, 0

    def mark(self, name: str, uncommitted: Mapping[bytes, bytes | None] | None = None) -> Mark:
        """What has been handed in from a file."""
        key = os.fsencode(name)
        if uncommitted and key in uncommitted:
            return decode_mark(uncommitted[key])
        return decode_mark(self._archive.mark(self._stream, key))

    def sweep(self, new_files: int) -> list[bytes]:
        """The keys of some files that are old and gone, found at twice the pace at which new ones come.

        New files show that the folder is really there: an empty mount point must not erase what is known.
        """
        self._unswept += new_files
        if self._unswept < _SWEEP_EVERY:
            return []
        rows = self._archive.query(
            "SELECT key, mark FROM seen WHERE stream = ? AND key > ? ORDER BY key LIMIT ?",
            (self._stream, self._swept_to, 2 * _SWEEP_EVERY),
        )
        self._swept_to, self._unswept = rows[-1][0] if rows else _FIRST_KEY, 0
        cutoff = time.time_ns() - REMEMBERED_DAYS * 86_400 * 10**9
        old = (key for key, mark in rows if (stamp := decode_mark(mark).stamp) and max(stamp[1:]) < cutoff)
        return [key for key in old if self._is_gone(os.fsdecode(key))]

    def _is_gone(self, name: str) -> bool:
        try:
            (self._folder / name).stat()
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return False
