"""Clocks. A time is milliseconds since 1970 in the journal, and ISO 8601 in UTC on the wire."""

import sys
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST = (datetime(9999, 1, 1, tzinfo=UTC) - _EPOCH) // _MILLISECOND


def now() -> int:
    """The present time. It may step, so ages are measured with `uptime`."""
    return time.time_ns() // 1_000_000


def uptime() -> float:
    """Seconds that never step, and go on while the machine sleeps, as `time.monotonic` does not on Linux."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


def milliseconds(moment: datetime) -> int:
    """A moment as a number, held within 1970 to 9999. One without a zone is local time."""
    if not 1970 < moment.year < 3000:  # Windows knows local time only for these years
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
    zoned = moment if moment.tzinfo else moment.astimezone()
    return min(max((zoned - _EPOCH) // _MILLISECOND, 0), _LAST)


def moment(at: int) -> datetime:
    """The inverse of `milliseconds`."""
    return _EPOCH + at * _MILLISECOND


@lru_cache(maxsize=16)  # a batch's spectra share a few milliseconds
def text(at: int) -> str:
    """A time as messages spell it: 2027-01-02T10:15:00.120Z."""
    return moment(at).isoformat(timespec="milliseconds")[:-6] + "Z"
