"""Spectra that are posted. The answer comes after the commit, so a sender that has one has lost nothing."""

import threading

import msgspec

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.journal import Journal
from assayd.service.messages import Arrival, Result
from assayd.service.sources.message import decode_message
from assayd.service.sources.numbering import Numbering
from assayd.service.stream import Stream
from assayd.spectra import ReadOptions, Spectrum, Unreadable

MAX_FILE_BYTES = 64 * 2**20
MAX_SPECTRA = 10_000


class Intake:
    """One stream's door for HTTP."""

    def __init__(self, stream: Stream, journal: Journal) -> None:
        self._stream, self._lock = stream, threading.Lock()
        self._numbering = Numbering(stream, journal, b"\0http")

    def take_message(self, body: bytes) -> Result | None:
        """The result for a message, or None if it is a resend."""
        arrival, number = decode_message([body], self._stream.fresh_from())
        with self._lock:
            try:
                admitted = self._numbering.admit(arrival, number, body)
                return self._stream.process([admitted], self._numbering.marks)[0] if admitted else None
            finally:
                self._numbering.marks.clear()

    def take_file(self, data: bytes, name: str, grade: str | None) -> list[Result]:
        """The results for an instrument's file, committed as one."""
        from assayd.service.sources.folder_files import read_or_explain

        # Where the stream watches a folder, its settings for ambiguous files hold here too.
        options = msgspec.convert(self._stream.settings.source or {}, ReadOptions, from_attributes=True)
        reading = read_or_explain(data, name, options)
        entries = [reading] if isinstance(reading, Unreadable) else reading.entries
        if len(entries) > MAX_SPECTRA:
            raise AssaydError(
                f"{name} holds {len(entries):,} spectra, and the limit is {MAX_SPECTRA:,}. Post it in parts.",
                "too_large",
            )
        fresh_from, now, arrivals = self._stream.fresh_from(), clock.now(), []
        for entry in entries:
            stated = entry.measured_at if isinstance(entry, Spectrum) else None
            at = clock.milliseconds(stated) if stated else now
            arrivals.append(Arrival(entry, at, at < fresh_from, grade, name))
        return self._stream.process(arrivals)
