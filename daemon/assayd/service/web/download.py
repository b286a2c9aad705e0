"""Stored results as a CSV file of any length, a piece at a time."""

import codecs
from collections.abc import Iterator
from urllib.parse import quote

from assayd.service import result_table
from assayd.service.journal import Archive, Stored
from assayd.service.stream import Stream

_ROWS_AT_ONCE = 200
_RESULTS = (
    "SELECT position, stream, sequence, measured_at, CAST(body AS BLOB) "
    "FROM results INDEXED BY results_by_time WHERE stream = ?"
)
# Two ranges of the index, since a whole table of rows may share one time.
_SAME_TIME = f"{_RESULTS} AND measured_at = ? AND position > ? ORDER BY position LIMIT ?"
_LATER = f"{_RESULTS} AND measured_at > ? AND measured_at <= ? ORDER BY measured_at, position LIMIT ?"


def disposition(stream: str) -> str:
    """The header that names the file."""
    return f"attachment; filename*=UTF-8''{quote(stream)}.csv"


def csv_pieces(archive: Archive, stream: Stream, start: int, end: int) -> Iterator[bytes]:
    """The results measured from `start` to `end` that are stored by now, in order of time."""
    targets = list(dict.fromkeys([*stream.targets, *archive.targets(stream.name)]))
    newest = stream.sequence
    yield codecs.BOM_UTF8 + result_table.lines([result_table.header(targets)])  # Excel needs the mark
    rows = archive.query(_LATER, (stream.name, start - 1, end, _ROWS_AT_ONCE))
    while page := [Stored(*row) for row in rows]:
        if results := [stored.result for stored in page if stored.sequence <= newest]:
            yield result_table.lines(result_table.cells(result, targets) for result in results)
        at, position = page[-1].measured_at, page[-1].position
        rows = archive.query(_SAME_TIME, (stream.name, at, position, _ROWS_AT_ONCE)) or archive.query(
            _LATER, (stream.name, at, end, _ROWS_AT_ONCE)
        )
