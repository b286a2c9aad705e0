"""What is new in one file, given the mark that its last results left. No clocks and no threads."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct, structs

from assayd.errors import AssaydError
from assayd.spectra import Reading, ReadOptions, Spectrum, Unreadable, read_bytes

Entry = Spectrum | Unreadable
Stamp = tuple[int, int, int]
_DIGEST_BYTES = 12
_log = logging.getLogger(__name__)


class Mark(Struct, frozen=True, omit_defaults=True):
    """What has been handed in from a file.

    `stamp`, `size` and `digest` are those of the content that was finished with; while a table is only
    partly handed in, they are empty. `rows` joins the digests of the spectra that have their results.
    """

    stamp: Stamp | None = None
    size: int = 0
    digest: bytes = b""
    rows: bytes = b""
    unreadable: bool = False
    skipped: bool = False

    def encode(self) -> bytes:
        """The mark as the journal holds it."""
        return msgspec.json.encode(self)

    def begins(self, data: bytes) -> bool:
        """Whether the marked content is the start of `data`."""
        return len(data) >= self.size and digest_of(memoryview(data)[: self.size]) == self.digest


_decoder = msgspec.json.Decoder(Mark)


def decode_mark(stored: bytes | None) -> Mark:
    """A stored mark, or that of a file which has never been seen."""
    return _decoder.decode(stored) if stored else Mark()


def stamp_of(status: os.stat_result) -> Stamp:
    """What changes when a file is written. A change only makes the file be read: its content decides."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest_of(data: bytes | memoryview) -> bytes:
    """A short hash."""
    return hashlib.sha256(data).digest()[:_DIGEST_BYTES]


class News(Struct, frozen=True):
    """A file's entries that have no result yet, each with its digest, in the file's order.

    The first `sure` of them cannot change any more, even if the writer goes on. `complete` says that the
    file is evidently whole. `mark` is for when all have been handed in, and `earlier_rows` for before.
    """

    entries: list[tuple[Entry, bytes]]
    sure: int
    complete: bool
    mark: Mark
    earlier_rows: bytes = b""
    mid_line: bool = False


def examine(
    data: bytes, name: str, stamp: Stamp, mark: Mark, options: ReadOptions, fits: Callable[[Spectrum], bool]
) -> News:
    """Read a file's content, and keep what the mark does not already cover."""
    finished = Mark(stamp, len(data), digest_of(data), mark.rows)
    if finished.digest == mark.digest:
        return News([], 0, True, structs.replace(mark, stamp=stamp))
    reading = _read(data, name, options)
    if isinstance(reading, Unreadable):
        # A writer that stalls again and again has still made only one bad file.
        entries: list[tuple[Entry, bytes]] = [] if mark.unreadable and mark.begins(data) else [(reading, b"")]
        return News(entries, 0, False, structs.replace(finished, unreadable=True), mark.rows)

    earlier = mark.rows
    if mark.skipped and mark.begins(data):
        skipped = _read(data[: mark.size], name, options)
        earlier = b"" if isinstance(skipped, Unreadable) else b"".join(_digests(skipped, name))
    digests = _digests(reading, name)
    several = reading.table or len(digests) > 1
    known = Counter(
        earlier[at : at + _DIGEST_BYTES] for at in range(0, len(earlier), _DIGEST_BYTES) if several
    )
    entries = []
    for entry, digest in zip(reading.entries, digests, strict=True):
        known[digest] -= 1
        if known[digest] < 0:
            entries.append((entry, digest))

    fitting = any(map(fits, reading.spectra[-1:]))
    ends_well = reading.whole and all(isinstance(entry, Spectrum) for entry in reading.entries[-1:])
    sure = 0
    if reading.table and fitting and entries:
        sure = len(entries) - (not ends_well and entries[-1][0] is reading.entries[-1])
    # A table that is being written again from its start has lost no rows for good.
    finished = structs.replace(finished, rows=b"".join(digests) if entries else earlier)
    return News(entries, sure, ends_well and fitting, finished, earlier, mid_line=not reading.whole)


def _read(data: bytes, name: str, options: ReadOptions) -> Reading | Unreadable:
    try:
        return read_bytes(data, name, options)
    except AssaydError as error:
        return Unreadable(PurePosixPath(name).name, error.code, str(error))
    except Exception as error:  # one strange file must not stop its stream for good
        _log.exception("a reader failed")
        return Unreadable(PurePosixPath(name).name, "unreadable", f"{name} cannot be read: {error!r}.")


def _digests(reading: Reading, name: str) -> list[bytes]:
    """A digest of each entry that does not depend on the file's name or on the entry's place in it."""
    base, digests = PurePosixPath(name).name, []
    for entry in reading.entries:
        id = "" if (entry.id or "").rpartition("#")[0] == base or entry.id == base else entry.id
        if isinstance(entry, Spectrum):
            moment = entry.measured_at and entry.measured_at.replace(tzinfo=None)
            digests.append(digest_of(f"{id}\0{moment}\0".encode() + entry.values.tobytes()))
        else:
            digests.append(digest_of(f"{id}\0{entry.message.replace(name, '')}".encode()))
    return digests
