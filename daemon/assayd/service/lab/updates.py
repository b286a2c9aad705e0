"""A learned calibration in the journal: the trained one that is its parent, plus a lesson."""

from assayd.calibration import Calibration
from assayd.calibration.learning.lesson import Lesson, apply
from assayd.service.journal import Archive
from assayd.service.lab.store import spectra_of


def rebuild(parent: Calibration, change: bytes, archive: Archive) -> Calibration:
    """The calibration that a stored change makes of its parent."""
    lesson = Lesson.decoded(change)
    return apply(parent, lesson, {key: parent.align(spectra_of(archive, key)[0]) for key in lesson.keys})


def origin(archive: Archive, id: str) -> tuple[str, Lesson | None]:
    """The id of the trained calibration behind any calibration, and what this one has learned since."""
    rows = archive.query("SELECT parent, change FROM updates WHERE id = ?", (id,))
    return (rows[0][0], Lesson.decoded(rows[0][1])) if rows else (id, None)
