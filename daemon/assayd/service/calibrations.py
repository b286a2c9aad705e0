"""The state folder's own copy of every calibration that has been in use."""

import shutil
import threading
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from assayd.calibration import Calibration, read_calibration, write_calibration
from assayd.errors import AssaydError
from assayd.service.journal import Archive, Journal
from assayd.service.lab.updates import origin, rebuild

_copying = threading.Lock()


class Update(Struct, frozen=True):
    """How a learned calibration follows from the one with the id `parent`."""

    parent: str
    change: bytes


def keep(calibration: Calibration, update: Update | None, folder: Path, journal: Journal) -> Calibration:
    """Make sure that `restore` can bring a calibration back, whatever happens to its original.

    Use the calibration that this gives: it reads its training rows from the copy.
    """
    if update is not None:
        with journal.transaction() as database:
            row = (calibration.id, update.parent, update.change)
            database.execute("INSERT OR IGNORE INTO updates VALUES (?, ?, ?)", row)
    if origin(journal.archive, calibration.id)[1]:  # a learned one lives in the journal alone
        return calibration
    copy = folder / calibration.id
    with _copying:
        with suppress(AssaydError):
            if (kept := read_calibration(copy)).id == calibration.id:
                return kept
        shutil.rmtree(copy, ignore_errors=True)
        try:
            write_calibration(calibration, copy)
        except OSError as error:
            raise AssaydError(f"The calibration cannot be copied to {copy}: {error.strerror}.") from None
        return read_calibration(copy)


def restore(id: str, folder: Path, archive: Archive) -> Calibration:
    """A calibration by its id: read from its copy, or rebuilt from that of its parent."""
    if (folder / id).exists():
        calibration = read_calibration(folder / id)
    elif rows := archive.query("SELECT parent, change FROM updates WHERE id = ?", (id,)):
        calibration = rebuild(read_calibration(folder / rows[0][0]), rows[0][1], archive)
    else:
        raise AssaydError(f"There is no calibration {id} in {folder}.", "calibration_missing")
    if calibration.id != id:
        raise AssaydError(
            f"Calibration {id} cannot be restored from {folder}: {calibration.id} came out instead."
        )
    return calibration
