"""The state folder's own copy of every calibration that has been in use."""

import shutil
from pathlib import Path

from msgspec import Struct

from assayd.calibration import Calibration, read_calibration, write_calibration
from assayd.errors import AssaydError
from assayd.service.journal import Archive, Journal
from assayd.service.lab.updates import rebuild


class Update(Struct, frozen=True):
    """How a learned calibration follows from the one with the id `parent`."""

    parent: str
    change: bytes


def keep(calibration: Calibration, update: Update | None, folder: Path, journal: Journal) -> None:
    """Make sure that `restore` can bring a calibration back, whatever happens to its original."""
    if update is not None:
        with journal.transaction() as database:
            row = (calibration.id, update.parent, update.change)
            database.execute("INSERT OR IGNORE INTO updates VALUES (?, ?, ?)", row)
        return
    copy = folder / calibration.id
    try:
        if read_calibration(copy).id == calibration.id:
            return
    except AssaydError:
        shutil.rmtree(copy, ignore_errors=True)
    try:
        folder.mkdir(exist_ok=True)
        write_calibration(calibration, copy)
    except OSError as error:
        raise AssaydError(f"The calibration cannot be copied to {copy}: {error.strerror}.") from None


def restore(id: str, folder: Path, archive: Archive) -> Calibration:
    """A calibration by its id: read from its copy, or rebuilt from the nearest ancestor that has one."""
    changes: dict[str, bytes] = {}
    ancestor = id
    while not (folder / ancestor).exists() and ancestor not in changes:
        rows = archive.query("SELECT parent, change FROM updates WHERE id = ?", (ancestor,))
        if not rows:
            break
        changes[ancestor], ancestor = rows[0][1], rows[0][0]
    calibration = read_calibration(folder / ancestor)
    for change in reversed(changes.values()):
        calibration = rebuild(calibration, change)
    if calibration.id != id:
        raise AssaydError(
            f"Calibration {id} cannot be restored from {folder}: {calibration.id} came out instead."
        )
    return calibration
