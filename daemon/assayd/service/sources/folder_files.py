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
_END_POINTS = 8  # too many for noise to repeat
_SMALL_TABLE_BYTES = 2**17
_HEAD_LINES = 40  # enough for a title, the header and a few rows
_log = logging.getLogger(__name__)


class Mark(Struct, frozen=True, omit_defaults=True):
    """What has been handed in from a file.

    `size` and `digest` are those of the last content that was finished with, and `stamp` too unless more
    is under way. `rows` joins the digests of the spectra that have their results. If that content was a
    whole table, the first `table_rows` of them are its rows. `ends` are those of its last spectrum.
    """

    stamp: Stamp | None = None
    size: int = 0
    digest: bytes = b""
    rows: bytes = b""
    table_rows: int = 0
    unreadable: bool = False
    skipped: bool = False
    ends: tuple[bytes, ...] = ()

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
    file is evidently whole. `mark` is for when all have been handed in, and `earlier` for before.
    `mixed`: the file has kept its size and an end of its last spectrum, as when it is partly written over.
    """

    entries: list[tuple[Entry, bytes]]
    sure: int
    complete: bool
    mark: Mark
    earlier: Mark = Mark()
    mid_line: bool = False
    table: bool = False
    mixed: bool = False


def examine(
    data: bytes, name: str, stamp: Stamp, mark: Mark, options: ReadOptions, fits: Callable[[Spectrum], bool]
) -> News:
    """Read a file's content, and keep what the mark does not already cover."""
    finished = Mark(stamp, len(data), digest_of(data), mark.rows)
    if finished.digest == mark.digest:
        return News([], 0, True, structs.replace(mark, stamp=stamp))
    grown = mark.begins(data)
    appended = _appended_rows(data, name, mark, options) if grown else None
    reading = appended or read_or_explain(data, name, options)
    if isinstance(reading, Unreadable):
        # A writer that stalls again and again has still made only one bad file.
        entries: list[tuple[Entry, bytes]] = [] if mark.unreadable and grown else [(reading, b"")]
        return News(entries, 0, False, structs.replace(finished, unreadable=True), mark)

    earlier = mark.rows
    if mark.skipped and grown:
        skipped = read_or_explain(data[: mark.size], name, options)
        earlier = b"" if isinstance(skipped, Unreadable) else b"".join(_digests(skipped, name))
    unread = earlier[: mark.table_rows * _DIGEST_BYTES] if appended else b""
    digests = _digests(reading, name)
    # A file of one spectrum that is written again is a new measurement, even with the same values.
    starts = range(len(unread), len(earlier), _DIGEST_BYTES) if grown or reading.table or digests[1:] else ()
    known = Counter(earlier[at : at + _DIGEST_BYTES] for at in starts)
    if digests[1:] and [earlier] == _digests(Reading("", [structs.replace(reading.entries[0], id="")]), name):
        known = Counter(digests[:1])  # while it stood alone, the first spectrum went by the file's name
    entries = []
    for entry, digest in zip(reading.entries, digests, strict=True):
        known[digest] -= 1
        if known[digest] < 0:
            entries.append((entry, digest))

    last = next(iter(reading.spectra[-1:]), None)
    fitting = last is not None and fits(last)
    ends_well = reading.whole and all(isinstance(entry, Spectrum) for entry in reading.entries[-1:])
    sure = 0
    if reading.table and fitting and entries:
        sure = len(entries) - (not ends_well and entries[-1][0] is reading.entries[-1])
    rows = unread + b"".join(digests)
    if entries or rows == earlier:
        table_rows = len(rows) // _DIGEST_BYTES if reading.table and reading.whole else 0
        finished = structs.replace(finished, rows=rows, table_rows=table_rows)
    else:  # a table that is being written again from its start has lost no rows for good
        finished = structs.replace(finished, rows=earlier)
    before = Mark(None, mark.size, mark.digest, earlier, mark.table_rows)
    finished = structs.replace(finished, ends=() if last is None else _ends(last))
    mixed = len(data) == mark.size and not set(finished.ends).isdisjoint(mark.ends)
    complete = ends_well and fitting
    return News(entries, sure, complete, finished, before, not reading.whole, reading.table, mixed)


def _ends(spectrum: Spectrum) -> tuple[bytes, ...]:
    """Digests of both ends. A level end may be padding, and has none."""
    ends = spectrum.values[:_END_POINTS], spectrum.values[-_END_POINTS:]
    return tuple(digest_of(end.tobytes()) for end in ends if end.min() < end.max())


def _appended_rows(data: bytes, name: str, mark: Mark, options: ReadOptions) -> Reading | None:
    """The rows after a large table's marked content, read behind its first lines alone; None if in doubt."""
    if not mark.table_rows or mark.size < _SMALL_TABLE_BYTES:
        return None
    end = 0
    for _ in range(_HEAD_LINES):
        end = data.find(b"\n", end, mark.size) + 1 or mark.size
    end += data[end : end + 1] == b"\0" and end % 2  # the second byte of a UTF-16 newline
    head, joined = (
        read_or_explain(part, name, options) for part in (data[:end], data[:end] + data[mark.size :])
    )
    if isinstance(head, Unreadable) or isinstance(joined, Unreadable) or not (head.entries and joined.table):
        return None
    count, base = len(head.entries), PurePosixPath(name).name
    if not mark.rows.startswith(b"".join(_digests(joined, name)[:count])):
        return None
    rows: list[Entry] = []
    for number, entry in enumerate(joined.entries[count:], 1):
        if isinstance(entry, Unreadable):  # its message would name the wrong line
            return None
        nameless = entry.id == f"{base}#{count + number}"
        rows.append(structs.replace(entry, id=f"{base}#{mark.table_rows + number}") if nameless else entry)
    return structs.replace(joined, entries=rows)


def read_or_explain(data: bytes, name: str, options: ReadOptions) -> Reading | Unreadable:
    """A file's spectra, or why it is unreadable. A file with only a background has none."""
    try:
        return read_bytes(data, name, options)
    except MemoryError:
        return Unreadable(
            PurePosixPath(name).name, "too_large", f"There is not enough memory to read {name}."
        )
    except AssaydError as error:
        if error.code == "no_spectrum":
            _log.info("%s: %s", "a file is passed over", error)
            return Reading("", [])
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
