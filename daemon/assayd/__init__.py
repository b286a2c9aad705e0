"""A prediction daemon for spectrometers."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from assayd.errors import AssaydError

if TYPE_CHECKING:
    from assayd.calibration import Calibration

__all__ = ["AssaydError", "load"]


def load(folder: str | PathLike[str]) -> Calibration:
    """Open a calibration folder, after checking its checksums and its stored answers."""
    from assayd.calibration import read_calibration  # NumPy is not needed for `assayd --help`

    return read_calibration(folder)
