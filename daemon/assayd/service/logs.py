"""Logging that suits journald: a line per record, with a priority, and no floods."""

import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Callable

BURST = 10
PERIOD_SECONDS = 60.0
_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    """Users' text with line breaks and terminal controls spelled out, so that it stays on its line."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


class RateLimit(logging.Filter):
    """Passes `BURST` records a period from each line of code about each subject, and counts the rest."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._periods: dict[tuple[str, int, str], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        # The daemon's own records name their stream or part first, so one cannot silence another.
        own = record.name.startswith("assayd") and isinstance(record.args, tuple)
        key = (record.pathname, record.lineno, str(next(iter(record.args or ()), "")) if own else "")
        now = self._clock()
        began, count = self._periods.get(key, (now, 0))
        if now - began >= PERIOD_SECONDS:
            if count > BURST:
                record.msg, record.args = f"{record.getMessage()} ({count - BURST} like it were left out)", ()
            began, count = now, 0
        self._periods[key] = (began, count + 1)
        return count < BURST


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Only a fault in assayd gets a traceback. The servers' libraries give one for any stray client."""
        _, error, trace = record.exc_info or (None, None, None)
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(trace))
        if error and not any(module.startswith("assayd.") for module in modules):
            record.msg, record.args, record.exc_info = f"{record.getMessage()}: {error!r:.200}", (), None
        return super().format(record)

    def formatMessage(self, record: logging.LogRecord) -> str:
        message = printable(record.message)
        if "JOURNAL_STREAM" in os.environ:  # journald adds the time, and reads the prefix
            return f"<{_PRIORITIES.get(record.levelno, 7)}>{message}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname.lower()}: {message}"


def log_to_stderr() -> None:
    """Send the daemon's records, and its libraries' warnings, to stderr."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    handler.addFilter(RateLimit())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("assayd").setLevel(logging.INFO)
    logging.raiseExceptions = False  # the log's own disk may be the one that is full
