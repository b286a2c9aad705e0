"""Predicting so that no spectrum, however strange, can stop its stream, and no stream another."""

import logging
import threading
import time

from assayd.calibration import Calibration, Prediction
from assayd.spectra import Spectrum

_SHORT_SECONDS = 0.02
_LONGEST_WAIT_SECONDS = 0.1
_turn = threading.Lock()
_log = logging.getLogger(__name__)


class Assessor:
    """Predicts for one stream, taking turns with the others while its jobs are short.

    A prediction lets go of the interpreter hundreds of times, so several at once spend most of their time
    handing it over. A long job takes no turn, and so holds up nobody.
    """

    def __init__(self) -> None:
        self._seconds = 0.0  # of CPU time for each spectrum of the last job

    def __call__(self, calibration: Calibration, spectra: list[Spectrum]) -> list[Prediction]:
        short = self._seconds * len(spectra) < _SHORT_SECONDS
        has_turn = short and _turn.acquire(timeout=_LONGEST_WAIT_SECONDS)
        try:
            began = time.thread_time()
            predictions = _assess_safely(calibration, spectra)
            self._seconds = (time.thread_time() - began) / max(len(spectra), 1)
            return predictions
        finally:
            if has_turn:
                _turn.release()


def _assess_safely(calibration: Calibration, spectra: list[Spectrum]) -> list[Prediction]:
    """A spectrum on which the calibration fails gets a bad result; raising would have it tried for ever."""
    try:
        return calibration.assess_many(spectra)
    except Exception as error:
        if len(spectra) > 1:
            return [_assess_safely(calibration, [spectrum])[0] for spectrum in spectra]
        _log.exception("calibration %s failed", calibration.id)
        return [calibration.reject("internal", f"The calibration failed on this spectrum: {error!r}.")]
