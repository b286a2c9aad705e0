"""A sender's own message numbers, which show gaps and resends."""

import hashlib
import time

from assayd.service.journal import Journal
from assayd.service.stream import Stream

RESEND_WINDOW = 100_000
_EVENT_PAUSE_SECONDS = 10.0


class Numbering:
    """`marks` go into the commit of the messages that were found new, and are then cleared by the caller.

    Their keys begin with `prefix`, and so with a byte that no file's name has.
    """

    def __init__(self, stream: Stream, journal: Journal, prefix: bytes = b"\0") -> None:
        self.marks: dict[bytes, bytes | None] = {}
        self._stream, self._journal, self._prefix = stream, journal, prefix
        last = journal.archive.mark(stream.name, prefix + b"last")
        self._last = None if last is None else int(last)
        self._next_event = 0.0

    def is_new(self, number: int, payload: bytes) -> bool:
        """Count a gap, or find a resend: a number seen before, on the same message.

        A sender that restarts uses its numbers again, but on other messages.
        """
        stream, last = self._stream, self._last
        key = b"%s%d" % (self._prefix, number % RESEND_WINDOW)
        digest = hashlib.sha256(payload).digest()[:12]
        earlier = self.marks.get(key) or self._journal.archive.mark(stream.name, key)
        if digest == earlier:
            stream.counts["resent"] += 1
            return False
        if last is not None and (missed := number - last - 1) > 0:
            stream.counts["missed"] += missed
            if time.monotonic() >= self._next_event:  # a lossy link must not crowd out all other events
                self._next_event = time.monotonic() + _EVENT_PAUSE_SECONDS
                self._journal.note(stream.name, "gap", f"{missed} messages before {number} did not come.")
        self.marks[key] = digest
        fills_gap = last is not None and not earlier and max(1, last - RESEND_WINDOW) < number < last
        if not fills_gap:
            self._last, self.marks[self._prefix + b"last"] = number, b"%d" % number
        return True
