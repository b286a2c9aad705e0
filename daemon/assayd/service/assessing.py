"""Predicting so that no spectrum, however strange, can stop its stream."""

import logging

from assayd.calibration import Calibration, Prediction
from assayd.spectra import Spectrum

_log = logging.getLogger(__name__)


def assess_safely(calibration: Calibration, spectra: list[Spectrum]) -> list[Prediction]:
    """A spectrum on which the calibration fails gets a bad result; raising would have it tried for ever."""
    try:
        return calibration.assess_many(spectra)
    except Exception as error:
        if len(spectra) > 1:
            return [assess_safely(calibration, [spectrum])[0] for spectrum in spectra]
        _log.exception("calibration %s failed", calibration.id)
        return [calibration.reject("internal", f"The calibration failed on this spectrum: {error!r}.")]
