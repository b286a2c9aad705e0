"""Why a result has its quality: its spectrum and residual beside those of the calibration's training rows."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec import Struct

from assayd.arrays import Matrix, Vector
from assayd.calibration import Calibration
from assayd.calibration.domain import Gauge
from assayd.calibration.steps import Chain
from assayd.errors import AssaydError
from assayd.service.stream import Stream

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

_RESIDUAL_ROWS = 300  # of a large library, so many show the usual residual well enough


class Curve(Struct, frozen=True):
    """Values along an axis. `low` and `high` are the training rows' extremes; what is not finite is null."""

    axis: list[float]
    values: list[float]
    low: list[float] | None = None
    high: list[float] | None = None


class Explanation(Struct, frozen=True):
    """`spectrum` is missing if it was unreadable or has been pruned, `residual` if it was bad."""

    result: msgspec.Raw
    axis_unit: str | None = None
    kind: str | None = None
    spectrum: Curve | None = None
    residual: Curve | None = None


class _Usual:
    """What a calibration's training rows look like, as measured and as one member's domain leaves them."""

    def __init__(self, calibration: Calibration, target: str | None) -> None:
        judges = [(each, each.domain) for each in calibration.definition.members if each.domain is not None]
        member, domain = next((judge for judge in judges if target in judge[0].targets), judges[0])
        self.chain, self._gauge = Chain(member.steps, calibration.axis), Gauge(domain)
        spectra = calibration.rows.spectra
        self.envelope = _extremes(spectra[:, calibration.used])
        self.residual_envelope = _extremes(self.residuals(spectra[:: len(spectra) // _RESIDUAL_ROWS + 1]))

    def residuals(self, spectra: Matrix) -> Matrix:
        with np.errstate(all="ignore"):
            return self._gauge.residuals(self.chain(spectra))


def _extremes(rows: Matrix) -> tuple[list[float], list[float]]:
    return np.fmin.reduce(rows).tolist(), np.fmax.reduce(rows).tolist()


_usual = lru_cache(maxsize=4)(_Usual)


def explain(daemon: Daemon, stream: Stream, sequence: int, target: str | None) -> Explanation:
    """One stored result, seen through the calibration that made it and the domain that judged `target`."""
    page = daemon.archive.after(stream.name, sequence - 1, 1)
    if not page or page[0].sequence != sequence:
        raise AssaydError(f'Stream "{stream.name}" has no result {sequence} in the journal.', "not_found")
    result, body = page[0].result, msgspec.Raw(page[0].body)
    spectrum = daemon.archive.spectrum(page[0].position)
    if spectrum is None:
        return Explanation(body)
    if result.calibration:
        with suppress(AssaydError):  # a spectrum that does not fit the calibration is shown as it came
            in_use = {each.id: each for each in stream.in_use.calibrations.values()}
            calibration = in_use.get(result.calibration) or daemon.controls[stream.name].restore(
                result.calibration
            )
            return _compared(body, calibration, calibration.align(spectrum), target, result.quality != "bad")
    axis = np.arange(1.0, len(spectrum.values) + 1) if spectrum.axis is None else spectrum.axis
    return Explanation(
        body, spectrum.axis_unit, spectrum.kind, Curve(axis.tolist(), spectrum.values.tolist())
    )


def _compared(
    body: msgspec.Raw, calibration: Calibration, aligned: Vector, target: str | None, sound: bool
) -> Explanation:
    usual, used = _usual(calibration, target), calibration.used
    spectrum = Curve(calibration.axis[used].tolist(), aligned[used].tolist(), *usual.envelope)
    residual = None
    if sound:
        left = usual.residuals(aligned[None])[0]
        residual = Curve(usual.chain.axis.tolist(), left.tolist(), *usual.residual_envelope)
    return Explanation(body, calibration.axis_unit, calibration.kind, spectrum, residual)
