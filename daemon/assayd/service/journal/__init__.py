"""The journal: one SQLite file that holds every spectrum, result and change.

`Journal` is its one writer. `Archive` reads it, from any thread or process.
"""

from assayd.service.journal.archive import Archive, Stored
from assayd.service.journal.writer import Journal, Record

__all__ = ["Archive", "Journal", "Record", "Stored"]
