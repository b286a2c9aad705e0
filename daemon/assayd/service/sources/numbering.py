"""A sender's own message numbers, which show gaps and resends."""

import hashlib
import time
from collections import deque

from msgspec import structs

from assayd.service.journal import Journal
from assayd.service.messages import Arrival
from assayd.service.stream import Stream
from assayd.spectra import Spectrum

RESEND_WINDOW = 100_000
_EVENT_PAUSE_SECONDS = 10.0
_REMEMBERED_GAPS = 1000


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
        self._gaps: deque[range] = deque(maxlen=_REMEMBERED_GAPS)

    def admit(self, arrival: Arrival, number: int | None, payload: bytes) -> Arrival | None:
        """Count a gap, make late what fills one, and give None for a resend: the same number and spectrum.

        A sender that restarts uses its numbers again, but on other spectra.
        """
        if number is None:
            return arrival
        stream, last = self._stream, self._last
        key = b"%s%d" % (self._prefix, number % RESEND_WINDOW)
        entry = arrival.entry
        content = _digest(
            f"{entry.id}".encode(), entry.values.tobytes() if isinstance(entry, Spectrum) else payload
        )
        digest = content + _digest(payload)
        earlier = self.marks.get(key) or self._journal.archive.mark(stream.name, key)
        # A resend may be stamped anew. A simulator that starts again repeats its spectra too, but from 1.
        if digest == earlier or (earlier and earlier.startswith(content) and 1 < number <= (last or 0)):
            stream.counts["resent"] += 1
            return None
        if last is not None and (missed := number - last - 1) > 0:
            stream.counts["missed"] += missed
            self._gaps.append(range(last + 1, number))
            if time.monotonic() >= self._next_event:  # a lossy link must not crowd out all other events
                self._next_event = time.monotonic() + _EVENT_PAUSE_SECONDS
                self._journal.note(stream.name, "gap", f"{missed} messages before {number} did not come.")
        self.marks[key] = digest
        fills_gap = last is not None and not earlier and max(1, last - RESEND_WINDOW) < number < last
        if not fills_gap:
            self._last, self.marks[self._prefix + b"last"] = number, b"%d" % number
        # Outside the gaps that were seen, a lower number may as well come from a sender that has restarted.
        overtaken = fills_gap and any(number in gap for gap in self._gaps)
        return structs.replace(arrival, late=True) if overtaken else arrival


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()[:12]
