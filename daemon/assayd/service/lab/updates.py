"""A learned calibration as its parent plus a change."""

from assayd.calibration import Calibration
from assayd.errors import AssaydError


def rebuild(parent: Calibration, change: bytes, archive: object = None) -> Calibration:
    """The calibration that a stored change makes of its parent."""
    raise AssaydError(
        f"The journal holds an update to calibration {parent.id} that this release cannot apply."
    )
