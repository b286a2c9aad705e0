"""Calibrations: steps, models, the checks on each result, and the folder that holds them."""

from assayd.calibration.folder import read_calibration, write_calibration
from assayd.calibration.result import Diagnostics, Prediction, Quality, Reason, Value
from assayd.calibration.runtime import Calibration

__all__ = [
    "Calibration",
    "Diagnostics",
    "Prediction",
    "Quality",
    "Reason",
    "Value",
    "read_calibration",
    "write_calibration",
]
