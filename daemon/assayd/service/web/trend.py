"""A target's values over any span, as each bucket's extremes, so that no peak is lost."""

from typing import get_args

import msgspec
from msgspec import Struct

from assayd.calibration.result import Quality
from assayd.service.journal import Archive
from assayd.service.journal.writer import QUALITY_CODES
from assayd.service.stream import Stream

MAX_BUCKETS = 5000
_QUALITIES: dict[int, Quality] = {QUALITY_CODES[quality]: quality for quality in get_args(Quality)}
_AT_ONCE = 100  # buckets a statement: few statements, and none long enough to make the journal's log grow
_SERIES = "FROM points WHERE stream = ?1 AND target = ?2"
_BUCKET = f"{_SERIES} AND at >= edge.value AND at < min(edge.value + ?3, ?4)"
# A range of the primary key for each bucket is faster than GROUP BY, which would sort.
_SUMMARIES = f"""
SELECT (SELECT min(at) {_BUCKET}),
       (SELECT json_array(count(*), min(value), max(value), min(low), max(high), max(quality)) {_BUCKET})
FROM json_each(?5) AS edge ORDER BY edge.key
"""


class Bucket(Struct, frozen=True):
    """The results from `at`, the time of the first, to the bucket's end. `quality` is the worst."""

    at: int
    count: int
    least: float | None
    most: float | None
    low: float | None
    high: float | None
    quality: Quality


class Trend(Struct, frozen=True):
    """The buckets that hold results. Each spans `step` milliseconds; the limits are those of the alarms."""

    stream: str
    target: str
    unit: str
    start: int = msgspec.field(name="from")
    end: int = msgspec.field(name="to")
    step: int
    timeout: float
    low_limit: float | None
    high_limit: float | None
    buckets: list[Bucket]


def summarize(archive: Archive, stream: Stream, target: str, start: int, end: int, most: int) -> Trend:
    """The trend from `start`, or the first result if that is later, to `end`, in up to `most` buckets."""
    first = archive.query(f"SELECT min(at) {_SERIES}", (stream.name, target))[0][0]
    start = max(start, min(end if first is None else first, end))
    step = max((end - start) // most + 1, 1)
    edges, buckets = range(start, end + 1, step), []
    for index in range(0, len(edges), _AT_ONCE):
        some = msgspec.json.encode(list(edges[index : index + _AT_ONCE])).decode()
        for at, summary in archive.query(_SUMMARIES, (stream.name, target, step, end + 1, some)):
            if at is not None:
                count, least, greatest, low, high, quality = msgspec.json.decode(summary)
                buckets.append(Bucket(at, count, least, greatest, low, high, _QUALITIES[quality]))
    limits = stream.settings.targets.get(target)
    low, high = (limits.low, limits.high) if limits else (None, None)
    unit = stream.targets.get(target, "")
    return Trend(stream.name, target, unit, start, end, step, stream.settings.timeout, low, high, buckets)
